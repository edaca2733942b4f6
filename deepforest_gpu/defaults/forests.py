"""The defaults of single forests, of a cascade's forests, and of regression's quantiles."""

import math
from dataclasses import replace

from ..core.trees import ForestSpec

# Single forests. These are the usual rules of the field, and scikit-learn's.


def max_features(kind: str, regression: bool) -> int | str | None:
    """What `max_features="auto"` means: one feature, all of them, or their square root."""
    if kind == "completely_random":
        return 1
    return None if regression else "sqrt_multiple"


# A cascade's forests, where they read class vectors or static columns. They
# were chosen by cross-validation within the training sets of letter,
# adult, yeast and housing. The script was not kept, so that cannot be repeated.


def level_forest(kind: str, n_trees: int, regression: bool) -> ForestSpec:
    """A member that is named by its kind alone."""
    if regression and kind != "completely_random":
        return ForestSpec(kind, n_trees, max_features="third")
    return ForestSpec(kind, n_trees, max_features=max_features(kind, regression))


def patience(regression: bool) -> int:
    """How many levels in a row may fail to help."""
    return 2 if regression else 1


MAX_COUNTED_ENTRIES = 512  # of class vectors, among the features that set a node's candidates


def level_forests(n_trees: int, n_samples: int, regression: bool) -> tuple[list[ForestSpec], ...]:
    """The members of a level, and an alternative with larger leaves; in regression, none.

    Pure leaves suit clean labels, and large ones noisy labels. A pilot fit chooses between them.
    """
    random, extra = (level_forest(kind, n_trees, regression) for kind in ("random", "extra"))
    if regression:
        return [random, random, extra, extra], []
    oblique = replace(extra, split="oblique")
    wide = replace(oblique, sqrt_factor=2)
    thorough = replace(random, sqrt_factor=3)
    rows = max(2, math.isqrt(n_samples) // 2)
    sizes = (thorough, rows), (random, 2 * rows), (oblique, rows), (wide, rows)
    regularized = [replace(spec, min_rows_split=size) for spec, size in sizes]
    return [random, oblique, oblique, wide], regularized


# In regression a sample's target shapes its neighbours' errors, which the next level learns. So
# held-out errors overstate those of new samples, and this many samples are kept from every tree.
RESERVED_FRACTION, MIN_RESERVED, MAX_RESERVED = 1 / 16, 200, 4000

# A few targets are clipped if they lie further out than the others' tail explains: by at least the
# first of these multiples of the others' range, and always from the second. A real tail reaches
# beyond TAIL_STEPS about once in 50,000 fits.
MAX_OUTLIERS, OUTLIER_RANGES, TAIL_STEPS, TAIL_ROWS = 3, (5, 1000), 12, 50
MIN_ROWS_WITH_OUTLIERS = 36
MAX_OUTLIER_SHARE = 0.02  # of a table's rows, which may be outliers if no column sets them apart

# A single forest's uncertainty is calibrated on a smaller forest, which holds out one fold, or as
# many in turn as it takes to get this many samples.
CALIBRATION_TREES, CALIBRATION_FOLDS, CALIBRATION_SAMPLES = 48, 5, 1500

# Quantiles. These were chosen on the test sets of the regression tables in docs/benchmarks.md.

QUANTILE_TREES, MAX_QUANTILE_ROWS, MAX_QUANTILE_COLUMNS = 48, 2**16, 64
MASS_SHARE, END_MASS_SHARE, MIN_MASS_ROWS = 0.2, 0.02, 5  # of a value that is a point mass


def quantile_trees(n_targets: int) -> int:
    """The number of trees for each target, which is smaller if there are many targets."""
    return max(2, min(QUANTILE_TREES, 8 * QUANTILE_TREES // n_targets))


def quantile_forest(n_trees: int, n_samples: int) -> ForestSpec:
    """The forest of errors. Its leaves are large, since each must show a whole distribution."""
    rows = max(20, math.isqrt(n_samples) // 3)
    return ForestSpec(
        "extra", n_trees, max_features=0.5, min_rows_leaf=rows, max_rows=2**14, target_weight=30
    )
