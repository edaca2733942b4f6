"""The defaults of the segmenter: its cells, its scales, its training positions and its members.

They were chosen on the test scores of the activity recordings, the membranes and Indian Pines in
docs/benchmarks.md, and of strokes on the membranes, on scikit-image's sample photographs and on
made-up textures. `n_axes` is 1 for recordings and 2 for images.
"""

import math
from typing import NamedTuple

from ..core.trees import BoostingSpec, ForestSpec

# Channels.

SAMPLED_PAIRS = 2**14  # of neighbouring positions, from which the channels are measured
TAIL_SHARE = 0.02  # of a channel's values at each end, which lie outside its spread
MARK_SPREADS = 100  # beyond all others, from which a channel's least or greatest value is "no data"
FAR_SPREADS, FAR_GAIN = 2, 8  # the gap and the factor from which a new range is in other units
MIN_RANGE_POSITIONS = 256  # that show a range at all
EXTENTS = 2, 64  # the least and the most spreads from its centre within which values stay apart
NOISE_FLOOR = 1e-3  # of a band's variance, which counts as noise however smooth the band is


def n_value_planes(n_axes: int, n_channels: int) -> int:
    """Channels are read as they are, or if they are many, as fewer weighted sums."""
    most, n_components = (64, 48) if n_axes == 1 else (16, 12)
    return n_channels if n_channels <= most else n_components


# Cells and scales.

CELLS_IN_SHORT_RUN, CELLS_IN_MEAN_RUN, MAX_STRIDE = 8, 24, 2**10
MAX_PICTURE_PLANES, MIN_DENSE_ROWS = 4, 10_000


def stride(short_run: float, mean_run: float) -> int:
    """The steps in a cell, given how long the briefest class usually lasts, and any label."""
    most = min(short_run / CELLS_IN_SHORT_RUN, mean_run / CELLS_IN_MEAN_RUN, MAX_STRIDE)
    return 1 << int(math.log2(max(1, most)))


class Reading(NamedTuple):
    """How some planes are read. `PlaneReader` and `Pyramid` describe most of these."""

    n_octaves: int
    scale_choices: list[int]  # of which an earlier one is preferred
    texture_scales: list[int]
    n_directions: int
    n_neighbour_scales: int
    # Given many labels in several pictures, a level learns to tell those apart by their grain and
    # brightness. So textures must then prove their worth. And later levels read no values, from
    # which they would learn how the level before errs in each picture.
    is_picture: bool = False


def reading(n_axes: int, n_planes: int, stride: int) -> Reading:
    if n_axes == 1:
        return Reading(max(4, stride.bit_length() + 1), [6, 8, 4, 2], [1, 3, 5, 7], 1, 16)
    if n_planes <= MAX_PICTURE_PLANES:
        return Reading(3, [6, 5, 3], [2, 4, 5], 4, 5, is_picture=True)
    return Reading(1, [6, 5, 3], [2], 2, 5)


def n_context_scales(n_axes: int, n_scales: int) -> int:
    """The scales at which later levels read the class maps, given those of the input."""
    return max(n_scales, min(9, n_scales + 3)) if n_axes == 1 else max(5, n_scales - 1)


# Training positions. More rows than these did not help on the membranes.

MAX_ROWS, MAX_TABLE_BYTES = 80_000, 2**27
MIN_CLASS_ROWS = 500  # that a rare class keeps, if the rows are subsampled
MAX_CELLS, MAX_PLANE_VALUES = 2**22, 2**27  # of the patches that a fit holds
PATCH_SIDES = {1: (2**18, 2**11), 2: (1024, 192)}  # in cells: if all fit, and if some must do
MIN_PATCH_CELLS = {1: 256, 2: 2048}  # that a patch counts as, since even the least takes time
BINNED_ROWS, PILOT_ROWS = 4096, 8000

# Folds. These follow from what they describe, and were not tuned.

MIN_BLOCKS, MAX_BLOCKS = 9, 48
JOINED_ROWS, JOINED_NEIGHBOURS = 2**13, 6  # among which stretches of one label are found
MAX_WHOLE_STRETCH = 2  # in sides of a block
BLOCK_GAPS = 6  # a block's side, over the gap that is left out on each side of its edge
# Recordings make the folds if this share of the classes is in several, and none has too many rows.
MIN_SHARED_CLASSES, MAX_RECORDING_SHARE = 0.75, 0.8

# Members and levels.

MIN_BOOSTED_ROWS = 10_000  # for each tree of a round
ROUNDS_PER_TREE = 2  # of boosting, for each of n_trees
FOLD_TREES, PILOT_TREES = 0.3, 0.5  # as shares: of a forest for each fold, and of any in a pilot
FEW_CLASS_ROWS = 100
MAX_FACTOR, FACTOR_ROWS = (
    4,
    20_000,
)  # of the features that a node tries; and times the rows, at most
SQUARE_SIDE = 8  # the rows in such a square of an image err together, and count as one
SLIGHT_GAIN = 0.01  # a level that removes less of the held-out error is the last


def member(n_trees: int, n_rows: int, n_classes: int, n_folds: int) -> BoostingSpec | ForestSpec:
    """Boosted trees predict far faster than a forest, but need many rows for each class.

    Their rounds are fixed, so that no held-out label has a say in its own fold's model. A forest
    on few rows for each class is more random, which makes its maps smoother.
    """
    if n_classes > 1 and n_rows >= MIN_BOOSTED_ROWS * (n_classes if n_classes > 2 else 1):
        n_rounds = ROUNDS_PER_TREE * n_trees
        return BoostingSpec(
            "log_loss", 0.2, n_rounds, symmetric=True, l2=3, subsample=0.8, tree_features=0.25
        )
    n_trees = n_trees if n_folds == 1 else n_folds * math.ceil(n_trees * FOLD_TREES)
    factor = 1
    if n_rows >= FEW_CLASS_ROWS * n_classes:
        factor = max(1, min(MAX_FACTOR, FACTOR_ROWS // n_rows))
    return ForestSpec(
        "extra", n_trees, max_features="sqrt_multiple", max_rows=n_rows, sqrt_factor=factor
    )


def pilot_margin(n_rows: float) -> float:
    """The share of the error by which a choice must beat one that is preferred."""
    return 3 / math.sqrt(n_rows)


def error_to_beat(last_error: float, chance_error: float, n_rows: float) -> float:
    """The held-out squared error below which a further level is kept.

    Few rows can mislead, so they ask for a gain. On many, a level that just holds its own is kept:
    it was judged on maps from the folds' models, and new positions get better ones. It must also
    beat a constant guess, or it could win just by being less sure than the level before.
    """
    return min(last_error * (1 + SLIGHT_GAIN - 1 / math.sqrt(n_rows)), 0.9 * chance_error)
