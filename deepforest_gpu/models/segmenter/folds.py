"""Folds for positions: whole groups or recordings, or else blocks with a gap between them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ... import defaults
from ...core import Seed

Indices: TypeAlias = NDArray[np.intp]


class PositionFolds(NamedTuple):
    folds: Indices  # of each position
    # Whether it lies near a position of another fold. No fold's model learns from those, so every
    # position is further than the gap from all that its own fold's model has seen.
    in_gap: NDArray[np.bool_]


def position_folds(
    recordings: Indices,
    cells: Indices,
    labels: Indices,
    groups: Indices | None,
    n_folds: int,
    reach: int,
    seed: Seed,
) -> PositionFolds:
    """`cells` has each position's place in its recording, and `groups` each recording's group.

    The gap between blocks is `reach` cells, or less if the blocks are small.
    """
    labels, no_gap = _numbered(labels), np.zeros(len(labels), bool)
    if groups is not None and (units := _numbered(groups[recordings])).any():
        return PositionFolds(_deal(units, labels, n_folds, seed), no_gap)
    units, rules = _numbered(recordings), defaults.positions
    is_even = np.bincount(units).max() <= rules.MAX_RECORDING_SHARE * len(units)
    if is_even and _shared_classes(units, labels) >= rules.MIN_SHARED_CLASSES:
        return PositionFolds(_deal(units, labels, n_folds, seed), no_gap)
    blocks, side = _cut_blocks(units, cells, labels, seed.child("stretches"))
    folds, gap = _deal(blocks, labels, n_folds, seed), min(reach, int(side / rules.BLOCK_GAPS))
    in_gap = _near_other_folds(np.column_stack([units * (gap + 1), cells]), folds, gap)
    if len(np.unique(folds[~in_gap])) <= folds.max():  # a few positions, all close together
        return PositionFolds(0 * folds, no_gap)
    return PositionFolds(folds, in_gap)


def _numbered(values: NDArray[Any]) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _shared_classes(units: Indices, labels: Indices) -> float:
    """The share of the classes that occur in several units, and so can be learned when held out."""
    n_classes = labels.max() + 1
    return float(np.mean(np.bincount(np.unique(units * n_classes + labels) % n_classes) > 1))


def _cut_blocks(
    recordings: Indices, cells: Indices, labels: Indices, seed: Seed
) -> tuple[Indices, float]:
    """Returns each position's block, and the blocks' side.

    They are the largest squares that are many enough, and that divide as many classes as any do.
    A stretch of one label goes whole to the block of its middle, unless it is much larger.
    """
    cells = cells - cells.min(axis=0)
    best, extent = (-1.0, 0 * labels, 1.0), int(cells.max()) + 1
    n_across, (middles, sizes) = 1, _stretches(recordings * 2 * extent, cells, labels, seed)
    while True:
        side = max(1.0, extent / n_across)
        is_whole = sizes <= defaults.positions.MAX_WHOLE_STRETCH * side
        down, across = (np.where(is_whole[:, None], middles, cells) / side).astype(np.intp).T
        blocks = _numbered((recordings * (down.max() + 1) + down) * (across.max() + 1) + across)
        n_blocks = blocks.max() + 1
        if n_blocks >= defaults.positions.MIN_BLOCKS or side == 1:
            if (shared := _shared_classes(blocks, labels)) > best[0]:
                best = shared, blocks, side
            if shared == 1 or side == 1 or n_blocks >= defaults.positions.MAX_BLOCKS:
                return best[1:]
        n_across += 1 + n_across // 4


def _stretches(
    offsets: Indices, cells: Indices, labels: Indices, seed: Seed
) -> tuple[Indices, Indices]:
    """The middle and the size of each position's stretch, which is a patch of one label.

    They are found on a sample, by joining near positions of equal label. `offsets` set the
    recordings apart.
    """
    rules, places = defaults.positions, np.column_stack([offsets, cells])
    chosen = seed.choice(len(places), rules.JOINED_ROWS)
    tree, kinds = KDTree(places[chosen]), (offsets * (labels.max() + 1) + labels)[chosen]
    nearest = tree.query(tree.data, range(1, min(len(chosen), rules.JOINED_NEIGHBOURS + 1) + 1))[1]
    first, place = np.nonzero(kinds[nearest] == kinds[:, None])
    links = coo_array((np.ones(len(first)), (first, nearest[first, place])), (len(chosen),) * 2)
    n_stretches, numbers = connected_components(links, directed=False)
    numbers = numbers[tree.query(places)[1]]
    least, most = np.full((n_stretches, 2), cells.max()), np.zeros((n_stretches, 2), np.intp)
    np.minimum.at(least, numbers, cells)
    np.maximum.at(most, numbers, cells)
    return ((least + most) // 2)[numbers], (most - least + 1).max(axis=1)[numbers]


def _deal(units: Indices, labels: Indices, n_folds: int, seed: Seed) -> Indices:
    """Gives each unit, the weightiest first, to the fold that has the least of its classes."""
    counts = np.zeros((units.max() + 1, labels.max() + 1))
    np.add.at(counts, (units, labels), 1)
    shares = counts / counts.sum(axis=0)
    loads, folds = np.zeros((n_folds, counts.shape[1])), np.empty(len(counts), np.intp)
    for unit in np.lexsort([seed.keys(len(counts)), -shares.max(axis=1)]):
        folds[unit] = np.lexsort([loads.sum(axis=1), (loads * shares[unit]).sum(axis=1)])[0]
        loads[folds[unit]] += shares[unit]
    return folds[units]


def _near_other_folds(places: Indices, folds: Indices, gap: int) -> NDArray[np.bool_]:
    is_near = np.zeros(len(folds), bool)
    for fold in range(folds.max() + 1 if gap else 0):
        tree = KDTree(places[folds == fold], balanced_tree=False)
        distances, _ = tree.query(places[folds != fold], p=np.inf, distance_upper_bound=gap + 0.5)
        is_near[folds != fold] |= distances <= gap
    return is_near
