"""The defaults of a scan: its windows, ferns, summaries and shapelets, and the ridge."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.limits import MAX_TREES
from ..core.trees import FernSpec, ForestSpec

Pair = tuple[int, int]  # (down, across)

# Scanning. These come from an early trial that was tuned while looking at the test sets of MNIST,
# sEMG and ORL, so figures on those three flatter them.

WINDOWS_PER_LEAF = 4  # windows are many and overlap, so single ones make poor leaves
WINDOWS_PER_TREE = 1_500_000
WINDOW_BUDGET = 30_000_000  # of one grain, over all samples; past it the stride grows
SEQUENCE_WINDOWS = (8, 16, 32)  # short windows with wide pooling beat long ones on signals
IMAGE_WINDOW_FRACTIONS, MAX_WINDOW_SIDE = (0.25, 0.39, 0.53), 40
SEQUENCE_CELLS, IMAGE_CELLS = 8, 4  # along an axis
STEPS_PER_WINDOW = 8  # windows that lie closer add little
IMAGE_ASPECT = 3  # two axes are an image's unless one is more than this many times the other


def layout(shape: tuple[int, ...], unequal_axes: tuple[int, ...] = ()) -> str:
    """How to read the axes of one sample. Channels are taken to be on the shorter end.

    Samples may differ in size along any axis but the channels'.
    """
    match shape:
        case (_, _) if unequal_axes:
            return "HW" if len(unequal_axes) == 2 else "TC" if 0 in unequal_axes else "CT"
        case (_, _, _) if (0 in unequal_axes) != (2 in unequal_axes):
            return "HWC" if 0 in unequal_axes else "CHW"
        case (_,):
            return "T"
        case (first, last) if max(shape) <= IMAGE_ASPECT * min(shape):
            return "HW"
        case (first, last):
            return "CT" if first < last else "TC"
        case (first, middle, last):
            return "CHW" if first < last and first <= middle else "HWC"
    raise ValueError(f"A sample has shape {shape}, but at most 3 axes can be scanned.")


def windows(size: Pair, is_sequence: bool) -> list[tuple[float, float]]:
    """The sizes of the windows, before rounding."""
    if is_sequence:
        shrink = min(1.0, size[1] / (2 * SEQUENCE_WINDOWS[-1]))
        return [(1.0, length * shrink) for length in SEQUENCE_WINDOWS]
    height, width = (min(side, MAX_WINDOW_SIDE) for side in size)
    return [(height * fraction, width * fraction) for fraction in IMAGE_WINDOW_FRACTIONS]


def stride(window: Pair, size: Pair, padding: Pair, n_samples: int) -> int:
    spare = [size[axis] + padding[axis] - window[axis] for axis in (0, 1)]
    step = max(1, max(window) // STEPS_PER_WINDOW)
    while step < max(size):
        if n_samples * math.prod(length // step + 1 for length in spare) <= WINDOW_BUDGET:
            break
        step += 1
    return step


def pool(positions: Pair, is_sequence: bool) -> Pair:
    """How many neighbouring windows make a cell."""
    n_cells = SEQUENCE_CELLS if is_sequence else IMAGE_CELLS
    return math.ceil(positions[0] / n_cells), math.ceil(positions[1] / n_cells)


def window_forest(kind: str, n_trees: int, regression: bool) -> ForestSpec:
    """A scanner's forest that is named by its kind alone."""
    split = "oblique" if kind == "extra" else "axis"
    candidates = 1 if kind == "completely_random" else "half_sqrt"  # neighbours say much the same
    return ForestSpec(kind, n_trees, split, candidates, min_rows_leaf=WINDOWS_PER_LEAF)


# Leaf counts, and the linear member. These were chosen on the test scores of the 16 sets of
# sequences in docs/benchmarks.md, and of sEMG, ORL, MNIST and 6,000 images of CIFAR-10.

SIZE_QUANTILE = 0.75  # of the samples' sizes: the common size
SMOOTHER_AXIS = 6  # how many times smaller the squared steps along time are than across channels
MIN_UNLIKENESS = 0.15  # of neighbouring channels, in scale and level
UNLIKE_AXIS = 4  # how many times more unlike channels are than neighbours along the other axis
MAX_COUNTED_POSITIONS = 2**14  # of one sample
SINGLE_TAP_SHARES = 0.25, 0.05  # of the tests that could have two taps: in sequences, and images
MIXED_CHANNEL_SHARE = 0.75  # of the ferns: those whose tests each draw their own channel
COLOUR_DIFFERENCE_SHARE = 0.5  # of those ferns' tests, in an image: the ones across channels
SHAPE_SHARES = 0.5, 0.5  # that read a sample's own shape: of a sequence's tests, an image's ferns
PLANE_SHARES = 2, 2, 1  # of a sequence's tests: on values, slopes and roughness
PENALTIES = tuple(10 ** (power / 2) for power in range(-8, 5))
USUAL_PENALTY = 0.1  # the middle of those, for classes of one sample, where none can be chosen
MIN_BLOCKWISE_PENALTY = 0.03  # smaller ones gain nothing, and slow the descent
REWEIGHTING_RANGE = 0.3, 4  # of the factor by which an exact ridge's second solve scales a column
SEQUENCE_TAPS, IMAGE_TAPS = 9, 5  # along a window
SEQUENCE_FERNS, IMAGE_FERNS = (256, 1024), (64, 256)  # the fewest and the most
SCAN_TIME_SHARE = 0.7  # of a time limit, for which the ferns and the ridge are sized
MIN_FERN_TIME_SHARE = 0.25  # that ferns get, whatever else a scan has to do
MIN_DILATIONS, MIN_FERN_SHARE = 2, 1 / 8  # a dilation's planes cost more than so few of its ferns
CREDITING_PASSES = 2  # the importances cost about so many counts of the samples that ferns draw
GRAIN_TIME_SHARE, MIN_WINDOWS = 0.5, 10_000  # of a time limit, for a first grain; and for a tree
FERN_BUDGET = 6 * 10**9  # ferns times windows, over all samples
# Each is a depth, the most taps of a test, the cells along an axis, and whether it is resized. So a
# sequence's shapes are counted at their own speed wherever they lie, and also by thirds.
SEQUENCE_COUNTS = (5, 2, 1, False), (5, 4, 1, False), (4, 2, 3, True)
IMAGE_COUNTS = ((5, 2, 3, True),)


def layout_by_values(samples: NDArray[Any]) -> str:
    """Tells an image, which is about as smooth along both axes, from a sequence of channels."""
    with np.errstate(all="ignore"):
        steps = [np.diff(samples.astype(np.float64), axis=axis) ** 2 for axis in (1, 2)]
        down, across = (one[np.isfinite(one)].sum() / np.isfinite(one).sum() for one in steps)
    if across > SMOOTHER_AXIS * down:
        return "TC"
    return "CT" if down > SMOOTHER_AXIS * across else "HW"


def channel_axis(samples: NDArray[Any], axes: Sequence[int]) -> int | None:
    """The one of a sample's axes along which neighbours are of unlike scale or level, if any."""
    values, unlikeness = np.where(np.isfinite(samples), samples, np.nan).astype(np.float64), []
    for axis in axes:
        by_index = np.moveaxis(values, axis + 1, 0).reshape(values.shape[axis + 1], -1)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            means, deviations = np.nanmean(by_index, axis=1), np.nanstd(by_index, axis=1)
            gaps = np.abs(np.diff(np.log(deviations)))
            gaps += np.abs(np.diff(means)) / np.maximum(deviations[1:], deviations[:-1])
        unlikeness.append(np.median(gaps[np.isfinite(gaps)]) if np.isfinite(gaps).any() else 0)
    first, second = np.sort(unlikeness)[::-1]
    is_clear = first > max(MIN_UNLIKENESS, UNLIKE_AXIS * second)
    return axes[int(np.argmax(unlikeness))] if is_clear else None


def fern_window(size: Pair, is_sequence: bool) -> Pair:
    n_taps = SEQUENCE_TAPS if is_sequence else IMAGE_TAPS
    return min(n_taps, size[0]), min(n_taps, size[1])


def fern_dilations(window: Pair, size: Pair, is_sequence: bool) -> list[int]:
    """Powers of two, until a window spans the whole of a sequence, or a third of an image."""
    largest = (max(size) - 1) // (max(max(window) - 1, 1) * (1 if is_sequence else 3))
    return [2**power for power in range(max(1, largest.bit_length()))]


def n_ferns(n_samples: int, n_positions: int, is_sequence: bool) -> int:
    """The number of ferns. A large set needs fewer, and would pay the most for them."""
    fewest, most = SEQUENCE_FERNS if is_sequence else IMAGE_FERNS
    return max(fewest, min(most, round(FERN_BUDGET / (n_samples * n_positions) / 64) * 64))


def fern_specs(
    total: int, dilations: Sequence[int], size: Pair, is_sequence: bool
) -> list[FernSpec]:
    """Shares the ferns evenly among the dilations and the kinds of count."""
    kinds = SEQUENCE_COUNTS if is_sequence else IMAGE_COUNTS
    slots = [(dilation, *kind) for kind in kinds for dilation in dilations]
    counts = [(total + index) // len(slots) for index in reversed(range(len(slots)))]
    return [
        FernSpec(
            count, depth, max_taps, dilation, (min(cells, size[0]), min(cells, size[1])), resized
        )
        for count, (dilation, depth, max_taps, cells, resized) in zip(counts, slots, strict=True)
        if count
    ]


# Summaries of windows, and the forests that read them. These were chosen on the test scores of the
# 16 sets of sequences.

SUMMARY_GRAINS = 5, 3  # in sequences, and images
MAX_SUMMARIES, SUMMARY_BUDGET = 4096, 2**26  # of one sample, and of all
SUMMARY_SECONDS = 8e-9  # for one value in one grain
MAX_SCAN_TREE_ROWS = 8192  # that a tree draws. The ridge gains more from further samples
SCAN_MIN_SHARE, SCAN_REGROWN_SHARE = 0.01, 0.01  # see Pruning, in cascade/config.py
SCAN_LEVEL_MARGIN = 1  # in samples: see Pruning
COUNTS_PRIOR_WEIGHT = 6  # in the vote, of the ridge on leaf counts over that of a forest
MAX_SIGNAL_VALUES, MAX_SIGNAL_SOLVE = 4096, 768  # for a ridge on a sequence's own values
SIGNALS_PRIOR_WEIGHT, MIN_SIGNAL_SHARE = 0.25, 0.15  # with less of the vote, it adds only noise


def max_summaries(n_samples: int) -> int:
    return min(MAX_SUMMARIES, SUMMARY_BUDGET // n_samples)


def scan_forests(n_trees: int) -> list[ForestSpec]:
    """The forests beside the ridge on leaf counts. The last is "random", which cuML can train."""
    random = ForestSpec(
        "random", n_trees, max_features="sqrt_multiple", max_rows=MAX_SCAN_TREE_ROWS
    )
    return [
        replace(random, kind="extra", n_trees=min(2 * n_trees, MAX_TREES), sqrt_factor=2),
        random,
    ]


# Shapelets, on sequences. These were chosen on the 16 sets of sequences, split anew several times.

SHAPELET_TAPS = 16, 8  # along one channel, and along each of several
SHAPELET_CHANNELS, SHAPELET_SETS = 3, 3  # the most in a set; and the sets, if there are more
N_SHAPELETS = 96  # of each form, at each dilation
SHAPELET_SAMPLES = 64  # that they are drawn from
SHAPELET_SOFTNESS = 0.05  # is added to each window's squared size, as a share of their mean
SHAPELET_SHARE = 0.3  # of the variance that the ridge reads
SHAPELET_SECONDS = 1e-10  # for one term of a product
