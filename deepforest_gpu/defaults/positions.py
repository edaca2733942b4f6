"""The defaults of the segmenter: its cells, its scales, its training positions and its members.

They were chosen on the test scores of the activity recordings, the membranes and Indian Pines in
docs/benchmarks.md, and on made-up signals and textures.
"""

import math

from ..core.trees import BoostingSpec, ForestSpec

# Channels.

SAMPLED_PAIRS = 2**14  # of neighbouring positions, from which the channels are measured
TAIL_SHARE = 0.02  # of a channel's values at each end, which lie outside its spread
EXTENTS = 2, 64  # the least and the most spreads from its centre within which values stay apart
NOISE_FLOOR = 1e-3  # of a band's variance, which counts as noise however smooth the band is
N_COMPONENTS = {1: 48, 2: 12}
MAX_PLAIN = {1: 64, 2: 16}


def n_value_planes(n_axes: int, n_channels: int) -> int:
    """Channels are read as they are, or if they are many, as fewer weighted sums."""
    return n_channels if n_channels <= MAX_PLAIN[n_axes] else N_COMPONENTS[n_axes]


# Cells and scales.

CELLS_IN_SHORT_RUN, CELLS_IN_MEAN_RUN, MAX_STRIDE = 8, 24, 2**10
MAX_RICH_PLANES = 4  # an image of more planes is read in fewer directions and octaves


def stride(short_run: float, mean_run: float) -> int:
    """The steps in a cell, given how long the briefest class usually lasts, and any label."""
    most = min(short_run / CELLS_IN_SHORT_RUN, mean_run / CELLS_IN_MEAN_RUN, MAX_STRIDE)
    return 1 << int(math.log2(max(1, most)))


def n_octaves(n_axes: int, n_planes: int, stride: int) -> int:
    if n_axes == 1:
        return max(4, stride.bit_length() + 1)
    return 3 if n_planes <= MAX_RICH_PLANES else 1


def n_directions(n_axes: int, n_planes: int) -> int:
    return 1 if n_axes == 1 else 4 if n_planes <= MAX_RICH_PLANES else 2


SCALE_CHOICES = {1: [2, 4, 6], 2: [3, 5, 6]}
TEXTURE_SCALES = {1: [1, 3, 5], 2: [2, 4]}
NEIGHBOUR_SCALES = {1: 16, 2: 5}
SCALE_TOLERANCE = 0.0
CONTEXT_EXTRA = {1: 3, 2: 0}
CONTEXT_RANGE = {1: (6, 9), 2: (5, 5)}


def n_context_scales(n_axes: int, n_scales: int) -> int:
    """The scales at which later levels read the class maps, given those of the input."""
    low, high = CONTEXT_RANGE[n_axes]
    return min(high, max(low, n_scales + CONTEXT_EXTRA[n_axes]))


# Training positions.

MAX_ROWS, MAX_TABLE_BYTES, MIN_CLASS_ROWS = 120_000, 2**27, 500
MAX_CELLS, MAX_PLANE_VALUES = 2**22, 2**27  # of the patches that a fit holds
PATCH_SIDES = {1: (2**18, 2**11), 2: (1024, 192)}  # in cells: if all fit, and if some must do
BINNED_ROWS, PILOT_ROWS, PILOT_TREES = 4096, 8000, 16

# Folds.

MIN_BLOCKS, MAX_BLOCKS = 9, 48
BLOCK_GAPS = 6  # a block's side, over the gap that is left out on each side of its edge
MIN_SHARED_CLASSES = (
    0.75  # of the classes, that must be in several recordings for those to be folds
)
MAX_RECORDING_SHARE = 0.8  # of the training positions, that one such recording may have

# Members and levels.

MIN_BOOSTED_ROWS = 10_000  # for each tree of a round
LEVEL_GAIN = 0.01  # the share of the held-out squared error that a further level must remove
BOOSTER = BoostingSpec(
    "log_loss", 0.15, 150, depth=6, min_rows_leaf=20, l2=3, subsample=0.8, tree_features=0.3
)
FOREST = ForestSpec("extra", 64)
FOLD_TREES = 0.4


def member(n_trees: int, n_rows: int, n_classes: int) -> BoostingSpec | ForestSpec:
    """Boosted trees predict far faster than a forest, but need many rows for each class."""
    if n_classes > 1 and n_rows >= MIN_BOOSTED_ROWS * (n_classes if n_classes > 2 else 1):
        return BOOSTER
    return FOREST
