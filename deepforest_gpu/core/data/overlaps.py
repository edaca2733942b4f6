"""Finds samples that are overlapping windows of one recording, in whatever order they come.

A model that has seen a window knows much of its neighbours, so they must share a fold in runs. A
**snippet** is a few consecutive values of a flattened sample. In any layout, a later window's
first snippet also lies in the earlier window, further on by some **shift**. Windows that were
each scaled by themselves share no values, but their snippets still have the same **outline**.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse

from .. import slices, take, to_host
from .copies import hash_samples, spread, values_at
from .gathering import apply_on_one_worker
from .numbering import begins_run
from .partitioned import Partitioned
from .prose import ProseTable
from .ragged import MAX_PADDING
from .samples import Samples
from .sparse import SparseTable
from .targets import Targets

MIN_SAMPLES, MIN_VALUES = 20, 8
SHORT, LONG = 8, 32  # snippets. Only a long one tells windows apart if they have few levels
OUTLINE_LEVELS = 509  # few enough that rounding seldom changes an outline
SCREENED_SAMPLES, MIN_PROBES, MAX_SHIFTS = 2**13, 8, 64
SCREENED_VALUES, PROBED_VALUES = 2**13, 2**20  # of the probes: to see any overlap, and all shifts
HASHED_AT_ONCE = 2**16  # snippets, which are copied for that
MAX_JOINED_VALUES = 2**24  # of the screened samples, if they lie in several partitions
SCREENED_BITS = 16  # of a hash, which give the SCREENED_SAMPLES eight slots each
MIN_SHARE = 0.25  # of the probes, that must overlap another sample
MAX_CHANCE = 0.25  # the share of so many that may also match when they are read backwards
MAX_CHANGES = 0.25  # the share of neighbours that may differ in class, if runs are to end there
MAX_RUN, N_PIECES = 0.35, 5  # a run of a larger share of its class is cut into fifths of that


def find_runs(
    X: Samples, targets: Targets, originals: NDArray[np.intp] | None
) -> NDArray[np.intp] | None:
    """Numbers the runs of overlapping samples, and returns each sample's. None if there are none.

    A copy is in the run of its original, and a sample without weight is alone.
    """
    is_own = np.ones(len(X), bool) if targets.weights is None else targets.weights > 0
    if originals is not None:
        is_own &= originals == np.arange(len(X), dtype=np.int32)
    rows, n_values = np.flatnonzero(is_own), math.prod(X.shape[1:])
    if len(rows) < MIN_SAMPLES or n_values < MIN_VALUES or isinstance(X, SparseTable | ProseTable):
        return None
    short = np.arange(min(SHORT, n_values // 2))
    snippets = [_Snippet(short)]
    if n_values >= 2 * LONG:
        snippets.append(_Snippet(np.arange(LONG)))
    if n_values >= 4 * SHORT:  # the first values may be static, or a constant channel's
        snippets.append(_Snippet(short + n_values // 2))
        # An outline must stay in one channel, and a smooth signal needs a long one.
        for step in sorted({1, X.shape[-1] if X.ndim == 3 else 1}):
            length = n_values // step if step > 1 else X.shape[-1]
            if length >= 2 * SHORT and SHORT * step < PROBED_VALUES // LONG:
                snippets.append(_Snippet(short * step * min(4, max(1, length // LONG)), True))
    if (snippet := _screen(X, rows[:SCREENED_SAMPLES], snippets)) is None:
        return None
    later = _link(X, rows, snippet, _find_shifts(X, rows, snippet, PROBED_VALUES))
    runs = _number_runs(later, targets, rows)
    return runs if originals is None else runs[originals]


class _Snippet(NamedTuple):
    places: NDArray[np.intp]  # evenly spaced
    is_outline: bool = False  # whether its level and scale are ignored

    def hash_values(self, values: NDArray[Any]) -> NDArray[np.uint64]:
        """Hashes each row of an array on the host."""
        if self.is_outline:
            with np.errstate(all="ignore"):
                values = np.array(values.T, np.float64, order="C")  # a copy, to change in place
                values -= values.min(axis=0)
                # With this offset, no simple fraction lies on the edge between two levels.
                values = np.floor(values * (OUTLINE_LEVELS / values.max(axis=0)) + 0.382)
            values = np.where(np.isfinite(values), values, 0).T.astype(np.uint16)
        return np.asarray(hash_samples(values, None))

    def hash_rows(self, X: Samples, rows: NDArray[np.intp], shift: int = 0) -> NDArray[np.uint64]:
        if isinstance(X, Partitioned):
            hashes = np.empty(len(rows), np.uint64)
            needed = X if len(rows) == len(X) else X[rows]
            for own, found in needed.results(partial(self._hash_part, shift)):
                hashes[own] = found
            return hashes
        first_rows = (
            X[: rows[-1] + 1] if hasattr(X, "strides") else take(X, np.arange(rows[-1] + 1))
        )
        if self.is_outline:
            return self.hash_values(values_at(first_rows, self.places + shift)[rows])
        return np.asarray(to_host(hash_samples(first_rows, self.places + shift))[rows])

    def _hash_part(self, shift: int, part: NDArray[Any]) -> NDArray[np.uint64]:
        return self.hash_rows(part, np.arange(len(part)), shift)


class _Owners:
    """Finds the one sample, among some rows, that has a given snippet."""

    def __init__(self, X: Samples, rows: NDArray[np.intp], snippet: _Snippet) -> None:
        hashes = snippet.hash_rows(X, rows)
        owners = rows.astype(np.int32)[np.argsort(hashes)]
        hashes.sort()
        is_first = begins_run(hashes)
        owners[:-1][~is_first[1:]] = -1  # a blank margin is no one's
        self._hashes, self._rows = hashes, owners  # a search finds the first of equal hashes
        self._occurs = np.zeros(2**SCREENED_BITS, bool)
        self._occurs[_top_bits(hashes)] = True

    def find(self, hashes: NDArray[np.uint64]) -> NDArray[np.int32]:
        """Returns the sample of each hashed snippet, or -1."""
        found = np.empty(hashes.size, np.int32)
        for part in slices(hashes.size, HASHED_AT_ONCE):
            places = np.searchsorted(self._hashes[:-1], own := hashes.reshape(-1)[part])
            found[part] = np.where(self._hashes[places] == own, self._rows[places], -1)
        return found.reshape(hashes.shape)

    def are_owned(self, hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Is `find(hashes) >= 0`. Most snippets are ruled out by their top bits, with no search."""
        found = self._occurs[_top_bits(hashes)]
        found[found] = self.find(hashes[found]) >= 0
        return found


def _top_bits(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (hashes >> np.uint64(64 - SCREENED_BITS)).view(np.int64)


def _screen(X: Samples, rows: NDArray[np.intp], snippets: list[_Snippet]) -> _Snippet | None:
    """The first of the snippets by which those samples overlap."""
    if isinstance(X, Partitioned):
        screened = X[rows]
        if len(screened.parts) == 1 or math.prod(screened.shape) <= MAX_JOINED_VALUES:
            # Each search would otherwise compute their partitions anew.
            work = partial(_screen, rows=np.arange(len(rows)), snippets=snippets)
            return apply_on_one_worker(screened, work)
    return next((one for one in snippets if len(_find_shifts(X, rows, one, SCREENED_VALUES))), None)


def _find_shifts(
    X: Samples, rows: NDArray[np.intp], snippet: _Snippet, max_values: int
) -> NDArray[np.intp]:
    """Searches a few samples, the probes, for others' snippets. Returns the commonest shifts."""
    places, span = snippet.places, int(np.ptp(snippet.places)) + 1
    n_probes = max(MIN_PROBES, max_values // math.prod(X.shape[1:]))
    probed = np.arange(
        places[0], min(math.prod(X.shape[1:]), places[0] + PROBED_VALUES // MIN_PROBES)
    )
    probes = values_at(take(X, rows[spread(len(rows), n_probes)]), probed)
    usual_end = np.median(((probes == probes) * np.arange(1, len(probed) + 1)).max(axis=1))
    probes = probes[:, : max(span, MAX_PADDING * int(usual_end))]  # NaN may pad the rest
    windows = sliding_window_view(probes, span, axis=1)[..., :: places[1] - places[0]]
    known = _Owners(X, rows, snippet)

    def nearest_shifts(snippets: NDArray[np.generic]) -> NDArray[np.intp]:
        parts = slices(len(snippets), max(1, HASHED_AT_ONCE // snippets.shape[1]))
        return np.concatenate([nearest_in_block(snippets[part]) for part in parts])

    def nearest_in_block(snippets: NDArray[np.generic]) -> NDArray[np.intp]:
        hashes = snippet.hash_values(snippets.reshape(-1, len(places))).reshape(len(snippets), -1)
        at, shifts = np.nonzero(known.are_owned(hashes) & (hashes != hashes[:, :1]))
        steps = np.diff(snippets[at, shifts].astype(np.float64))
        varies = np.mean(np.abs(steps) > 0, axis=1) >= 0.25  # a flat one matches by chance
        return np.asarray(shifts[varies][np.unique(at[varies], return_index=True)[1]])

    with np.errstate(all="ignore"):
        shifts = nearest_shifts(windows)
        is_rare = len(shifts) < max(MIN_PROBES / 2, MIN_SHARE * len(probes))
        if is_rare or len(nearest_shifts(windows[..., ::-1])) > MAX_CHANCE * len(shifts):
            return shifts[:0]
    distinct, counts = np.unique(shifts, return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_SHIFTS]])


def _link(
    X: Samples, rows: NDArray[np.intp], snippet: _Snippet, shifts: NDArray[np.intp]
) -> NDArray[np.int32]:
    """Returns the nearest later window of each of those samples, or -1."""
    known, later = _Owners(X, rows, snippet), np.full(len(rows), -1, np.int32)
    for shift in shifts:
        np.copyto(later, known.find(snippet.hash_rows(X, rows, shift)), where=later < 0)
    return later


def _number_runs(
    later: NDArray[np.int32], targets: Targets, rows: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Runs end where the class changes, since a neighbour of another class gives nothing away."""
    labels, n_samples = to_host(targets.strata), len(targets)
    is_linked = later >= 0
    is_change = is_linked & (labels[rows] != labels[later])
    if np.count_nonzero(is_change) > MAX_CHANGES * np.count_nonzero(is_linked):
        labels = np.zeros_like(labels)
    else:
        is_linked &= ~is_change
    starts = np.zeros(n_samples + 1, np.int32)
    starts[1:][rows] = is_linked
    ones = np.ones(np.count_nonzero(is_linked))
    graph = sparse.csr_array((ones, later[is_linked], starts.cumsum(out=starts)), (n_samples,) * 2)
    n_runs, runs = sparse.csgraph.connected_components(graph, directed=False)
    sizes, run_labels = np.bincount(runs), np.empty(n_runs, labels.dtype)
    run_labels[runs] = labels  # those of one run are alike
    class_sizes = np.bincount(labels[rows], minlength=labels.max() + 1)[run_labels]
    # Every fold's model must have most of each class to learn from.
    for run in np.flatnonzero(sizes > np.maximum(1, MAX_RUN * class_sizes)):
        n_pieces = math.ceil(N_PIECES * sizes[run] / class_sizes[run])
        end = sparse.csgraph.breadth_first_order(graph, np.argmax(runs == run), False, False)[-1]
        order = sparse.csgraph.breadth_first_order(graph, end, False, False)
        ends = -(-np.arange(n_pieces + 1) * len(order) // n_pieces)
        for piece, (first, last) in enumerate(pairwise(ends)):
            runs[order[first:last]] = n_runs + piece
        n_runs += n_pieces
    return np.asarray(runs, np.intp)
