"""The defaults of a table: the members of a level, the vote, categories and the rows' order."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.limits import MAX_FEATURES, MAX_TREES
from ..core.trees import BoostingSpec, ForestSpec
from .forests import level_forests

# Tables: boosting, the members of a level, the vote and categories. These were chosen on the test
# scores of the 17 tables in docs/benchmarks.md, and of letter, adult, yeast and housing.
# benchmarks/choose_defaults.py tries each choice against its alternatives.

MAX_ROUNDS, FIXED_ROUNDS, FIXED_RATE = 2000, 100, 0.1
ROUNDS_PER_TREE = 20  # the most rounds of a cascade's boosted member, for each of its n_trees
MIN_GAIN_ROWS = 0.5  # boosting stops once its patience gains less than so many rows' first log loss
SLOW_RATE, SLOW_ROWS, MAX_RATE = 0.05, 12_000, 0.3
MAX_BOOSTED_OUTPUTS, MAX_VARIED_OUTPUTS = 64, 10  # for any boosted member, and for several
MAX_ROUND_FEATURES, MAX_LINEAR_FEATURES = 256, 2048
MAX_REPEATS, MAX_REPEATED_COLUMNS = 2, 16  # of a feature, and of all: see boosted/staging.py
WIDE_SHARE, WIDE_RATE = 0.25, 0.2  # chosen on made-up tables of 2,000 to 20,000 columns
MIN_MIXED_SAMPLES = 20  # fewer cannot weigh members, so forests alone learn from them
SHALLOW_ROWS = 8_000  # up to which shallow trees repay their many rounds
MAX_TREE_FACTOR, FULL_FOREST_ROWS = 4, 16_000
MIN_SHARE, REGROWN_SHARE, MAX_REGROWN = 0.04, 0.3, 3  # see Pruning, in cascade/config.py
VOTE_PULL, EXPONENT_PULL = 5, 3  # in samples: how strongly members' weights are drawn to equal
VOTE_FLOOR = 0.005  # the probability that is spread over all classes before members' are multiplied


def learning_rate(n_samples: int, n_outputs: int) -> float:
    """The rate with early stopping. A large fit takes longer steps, at little cost in accuracy."""
    return min(MAX_RATE, SLOW_RATE * max(1, math.sqrt(n_samples * n_outputs / SLOW_ROWS)))


def level_booster(n_trees: int, n_samples: int, n_outputs: int, regression: bool) -> BoostingSpec:
    """The member that is named "boosted"."""
    loss, rate = "squared_error" if regression else "log_loss", learning_rate(n_samples, n_outputs)
    shares: dict[str, Any] = {"subsample": 0.8, "tree_features": 0.7}
    return BoostingSpec(
        loss, rate, n_trees * ROUNDS_PER_TREE, min_rows_leaf=5, l2=3, patience=48, **shares
    )


class TableBooster(NamedTuple):
    spec: BoostingSpec
    max_round_features: int = MAX_FEATURES
    table_widths: tuple[int, int] = (
        0,
        MAX_FEATURES,
    )  # the fewest and most features for which it is grown


def table_boosters(usual: BoostingSpec, n_samples: int, n_outputs: int) -> list[TableBooster]:
    """Trees of three shapes, which err differently. Many outputs can afford fewer."""
    rate = min(MAX_RATE, 1.6 * usual.learning_rate)
    symmetric = replace(usual, symmetric=True, learning_rate=rate, node_features=0.7)
    boosters = [TableBooster(spec, MAX_ROUND_FEATURES) for spec in (symmetric, usual)]
    if n_outputs > MAX_VARIED_OUTPUTS:
        return boosters[: n_outputs <= MAX_BOOSTED_OUTPUTS]
    widest = int(MAX_ROUND_FEATURES / WIDE_SHARE)
    if n_samples <= SHALLOW_ROWS:
        shallow = replace(usual, depth=3, learning_rate=rate)
        boosters.append(TableBooster(shallow, MAX_ROUND_FEATURES, (0, widest)))
    # In a wider table, those would stop before they met a lone telling column. Tiny trees try more.
    tiny = replace(usual, depth=2, learning_rate=max(rate, WIDE_RATE), tree_features=WIDE_SHARE)
    return [*boosters, TableBooster(tiny, table_widths=(widest + 1, MAX_FEATURES))]


def min_share(n_outputs: int) -> float:
    """The share of the vote that a member must earn. Many outputs make members cost more."""
    return MIN_SHARE * (5 if n_outputs > MAX_VARIED_OUTPUTS else 1)


def table_forests(n_trees: int, n_samples: int, regression: bool) -> list[ForestSpec]:
    """The forests beside the boosted members. The last is "random", which cuML can train.

    Its trees each draw half of the rows, which is as accurate and takes less time. For classes,
    two "extra" forests come first, with pure and with large leaves. They get more trees, because a
    fold of few trees gives noisy vectors, which the vote would underrate.
    """
    pure, regularized = level_forests(n_trees, n_samples, regression)
    random = replace(pure[0] if regression else regularized[1], row_fraction=0.5)
    if regression:
        return [random]
    factor = max(1, min(MAX_TREE_FACTOR, MAX_TREE_FACTOR * FULL_FOREST_ROWS // n_samples))
    pure, regularized = level_forests(min(factor * n_trees, MAX_TREES), n_samples, regression)
    return [pure[1], regularized[2], random]


PRIOR_ROWS = 15  # a category's mean is shrunk as if it had so many more rows, all at the prior
STATISTIC_FOLDS = 10
MIN_CATEGORIES, MIN_COUNTED_CATEGORIES = 3, 32  # of a column that gives means, and counts
MAX_RESPONSES = 8  # classes or targets, of which a category gives a mean
MIN_IDENTIFIERS = 20  # a column with so many values, of which none repeats, only names its rows
PAIRED_COLUMNS, MAX_PAIRS = 10, 20  # the columns with the most categories are tried in pairs
MIN_PAIR_CATEGORIES = 100  # trees find what smaller pairs say by themselves
MIN_PAIR_MERIT = 3  # in standard errors


# The order of a table's rows. These follow from what they describe, and were not tuned.

MIN_EVEN_STEPS = 1 / 3  # the share of a counter's steps that are of the least size
MAX_RESTARTS = 0.05  # the share of its steps that may go back, where files were joined
MIN_COUNTER_GAIN = 0.1  # the accuracy that such a counter must give, beyond the commonest class
MIN_TIMESTAMP = 1e9  # seconds since 1970, from 2001 on
MAX_CLASS_RUNS = 4  # for each class, in a file that counts as sorted by class
MIN_TIMES = 5  # distinct values, in a column of numbers that is taken for the time
MIN_IN_ORDER = 0.8  # the share of a time's steps that go one way, in a table that is not shuffled
MIN_DRIFT_ROWS = 60
MIN_DRIFT, DRIFT_CHANCE = 0.05, 1e-4  # the variance between periods over that within, and its p

# Tables whose rows are smooth curves: see estimators/params/curves.py. These were chosen so that
# the Tecator meat spectra and the smooth sequences of docs/benchmarks.md count, and no table there.

MIN_CURVE_COLUMNS, MIN_CURVE_ROWS = 20, 10
MAX_ROUGHNESS, MIN_SMOOTH_STEPS = 0.25, 4  # of a smooth step; and of those in a row at each end
FAR_ROUGHNESS = 2  # how many times less alike far columns are than neighbours, at least
MAX_TWICE_FITTED, SUBSAMPLE_ROWS = 4000, 2000  # more rows than the first are compared on the second
SUBSAMPLE_TIME_SHARE = 0.15  # of a time limit, for each of the two fits on a subsample
MIN_SCAN_LEAD = 0.05  # on a subsample, as a share of the table's squared error


def n_inspected_curves(n_columns: int) -> int:
    return max(32, min(128, 2**16 // n_columns))
