"""How much of its memory a worker gives to each part of a fit. These are estimates, not tuned."""

import math

from ..core.data import TrainingSet
from ..core.trees import TreeSize

MIN_SAMPLED_ROWS = 2**12  # from which a forest is grown, however little room there seems to be
MAX_GATHERED_CODES = 2**28  # for boosting. With more, a wait is short beside the work before it
MIN_SHARED_FERNS = 8
MAX_NUMBERS_SHARE = 1 / 3  # of the workers' memory, for a table's codes with its unbinned values
# Of a column of text in partitions. With more distinct texts than the first, only those that repeat
# become categories, and at most the second number of them.
MAX_COUNTED_TEXTS, MAX_CATEGORIES = 2**17, 2**20


def shares_out_folds(n_peers: int, n_folds: int, n_codes: int, spare_bytes: float) -> bool:
    """Whether CPUs should each boost some folds on all rows, and so not wait at every depth.

    On `covertype`, with 2**25 codes, such waits took a third of the time of two workers.
    """
    return 1 < n_peers <= n_folds and n_codes <= min(MAX_GATHERED_CODES, spare_bytes / 8)


def shares_out_ferns(n_peers: int, n_ferns: int, n_counts: int, sample_bytes: int) -> bool:
    """Whether peers should send each other a ridge's quantised samples, and not their leaf counts.

    That must at least halve the traffic, since every peer then makes planes of each sample. Each
    peer must get enough ferns to count them at full speed.
    """
    return n_ferns >= MIN_SHARED_FERNS * n_peers and 2 * sample_bytes <= n_counts / n_peers


def listing_bytes(training: TrainingSet) -> int:
    """What a TrainingSet takes for each of its rows, while it is built."""
    targets, n_lists = training.targets, max(1, len(training.fold_sizes) - 1)
    return 32 + 24 * targets.n_targets + n_lists * (8 + 24 * (targets.weights is not None))


def forest_bytes(size: TreeSize) -> int:
    """A grown forest, twice over while its slices are joined. Noisy labels give such trees."""
    spec = size.spec
    n_leaves = size.n_rows / max(spec.min_rows_leaf, spec.min_rows_split / 2)
    n_leaves = min(n_leaves, 2.0 ** min(spec.max_depth or 64, 64))
    leaf_bytes = 16 + 8 * size.n_targets
    return int(2 * spec.n_trees * n_leaves * leaf_bytes * (1 if size.n_targets else 1 / 3))


def sample_size(n_rows: float) -> int:
    """Rounds down to a power of two, so that a little more or less free memory seldom matters."""
    return max(MIN_SAMPLED_ROWS, 2 ** math.floor(math.log2(max(1, n_rows))))
