"""The defaults of prose and of sparse matrices.

They were chosen on the test scores of the IMDB reviews, of their last 40 words beside some of the
benchmarks' tables, and of sorting Python docstrings by their package. The guess of what is prose
follows from what it describes.
"""

import math
from dataclasses import replace

from ..core.trees import BoostingSpec, ForestSpec

# A column of text is prose if its texts have so many words on average, and if it would fail as
# categories: they all differ, or they are many, and this share of the rows has a text of its own.
MIN_WORDS, MIN_TEXTS, MIN_LONE_SHARE = 2.5, 20, 0.2
MIN_SENTENCE_WORDS, MIN_SENTENCES = 6, 50  # so many different sentences are prose even if repeated

MAX_TERMS = 2**20  # words and pairs of words in one column's vocabulary, the commonest first
SMALL_CORPUS = 500_000  # characters, up to which even a term that occurs in one text is kept

MIN_RIDGE_COLUMNS, ZEROS_PER_ENTRY = 256, 8
MAX_BINNED_COLUMNS, SMALL_VALUES = 2048, 2**24
MIN_CHOSEN, MAX_CHOSEN = 128, 1024
# A sparse matrix's columns that nearly all rows have are read as a table's are.
MIN_TABLE_SHARE, MAX_TABLE_COLUMNS = 0.995, 64
COMMON_EVERY = 8  # one chosen column in so many is merely common, since some matter only in pairs
SELECTION_PRIOR_ROWS = 2


def affordable_columns(n_samples: int, n_entries: int) -> int:
    """How many dense columns of codes take about as much memory as the stored entries do."""
    return max(MIN_CHOSEN, max(SMALL_VALUES, ZEROS_PER_ENTRY * n_entries) // n_samples)


def stays_sparse(n_samples: int, n_columns: int, n_entries: int, has_ridge: bool) -> bool:
    """Whether a sparse matrix is read by its entries. A narrow one is read as any table is."""
    if n_columns > min(MAX_BINNED_COLUMNS, affordable_columns(n_samples, n_entries)):
        return True
    is_mostly_zeros = ZEROS_PER_ENTRY * n_entries < n_samples * n_columns
    return has_ridge and n_columns > MIN_RIDGE_COLUMNS and is_mostly_zeros


def n_chosen(n_samples: int, n_columns: int, n_entries: int) -> int:
    """The width of the dense block that trees read."""
    return min(n_columns, MAX_CHOSEN, affordable_columns(n_samples, n_entries))


def relevance_floor(n_classes: int) -> float:
    """A ridge expects a column's weight to be larger if the column alone follows the target.

    This share of the mean correlation is added to each. With many classes, each is less certain.
    """
    return 1.0 if n_classes > 2 else 0.3


SIZE_PRIOR_ROWS = 10  # of the usual size, beside the entries of a column whose own are small
RIDGE_PRIOR_ROWS = 20  # such a correlation is shrunk as if so many more rows had the column
PENALTIES, USUAL_PENALTY = (64.0, 16.0, 8.0, 4.0, 2.0, 1.0, 0.5, 0.25, 1 / 16, 1 / 64), 1.0
LAST_SURE_PENALTY = 2.0  # down to which all are tried
# A lower penalty must gain this share of the held-out error, or of what is explained if that is
# less. Classes need more, since their scores are rescaled afterwards, which undoes much shrinkage.
MIN_PENALTY_GAIN, MIN_CLASSES_PENALTY_GAIN = 0.005, 0.03
RIDGE_PRIOR_WEIGHT = 4.0  # in the vote, beside 1 for each other member
ENTRY_SECONDS, RIDGE_ENTRY_SECONDS = 3e-9, 1e-7  # on one core, for one output of one model


LEVEL_MARGIN = 2  # in samples, which a later level seldom gains on random labels: see Pruning
MAX_BOOSTED_OUTPUTS, ROUND_FEATURES = 10, 128


def booster(usual: BoostingSpec, n_features: int) -> BoostingSpec:
    """Each word tells little, so boosted trees take long steps, and each round reads few."""
    share = min(usual.tree_features, ROUND_FEATURES / n_features)
    rate = min(0.4, 5 * usual.learning_rate)
    return replace(usual, depth=4, learning_rate=rate, tree_features=share, patience=32)


def forest(n_trees: int, n_samples: int) -> ForestSpec:
    """A split on a word parts only a few rows from the rest, so these trees are deep and slow."""
    rows = max(2, math.isqrt(n_samples) // 8)
    return ForestSpec("random", n_trees, max_features="sqrt", min_rows_split=rows, row_fraction=0.5)


def n_named(n_samples: int, n_outputs: int) -> int:
    """The most words or sparse columns that get a value of their own in an explanation."""
    return max(100, 2**22 // (n_samples * n_outputs))
