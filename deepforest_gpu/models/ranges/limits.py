"""Decides how far beyond its training values a column may go before it counts as far out."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, State, on_host, read_array, require, to_host
from ...engines import Engine, elementwise
from .extremes import N_EXTREMES, Extremes

SIGNS = np.array([[-1.0], [1.0]])  # turn values so that both ends of a column point upwards
ANYTHING = SIGNS * np.inf
FEW_VALUES = 2048  # that NumPy compares sooner than a kernel starts
JOINED_VALUES = 1024  # in a row, at which NumPy finds the ends of columns at its full speed


class MarginRule(NamedTuple):
    factors: Floats | float  # times a column's range
    least: Floats | float = np.nan  # in the column's own unit
    max_skew: float = 1  # the further factor for the open end of a column that has a floor


TABLE_RULE = MarginRule(defaults.ranges.RANGE_MARGIN, max_skew=defaults.ranges.MAX_SKEW_FACTOR)


@dataclass(frozen=True)
class Limits:
    """A value is far out if it lies in none of its column's spans. A missing value never is.

    The first span is the usual range with a margin on each side. The others lie around strays:
    training values that are themselves far from the rest, such as a sentinel of -999.
    """

    usual: Floats  # (2, n_columns): the lowest and highest training values that are no strays
    spans: Floats  # (n_spans, 2, n_columns)

    @classmethod
    def fit(cls, extremes: Extremes, n_rows: int, rule: MarginRule = TABLE_RULE) -> Self:
        with np.errstate(all="ignore"):
            ends = _Ends(extremes, n_rows, rule)
            n_strays = np.zeros((2, extremes.values.shape[2]), np.intp)
            for count in range(1, defaults.ranges.MAX_STRAYS + 1):
                # The other end may have strays too, which would widen this one's margin.
                tops, margins = ends.without(n_strays * 0 + count, ends.spare)
                n_strays[ends.values[:, count - 1] > tops + margins] = count
            # Two tight groups of values each look like strays to the other, and then neither is.
            lows, highs = ends.without(n_strays, n_strays)[0] * SIGNS
            n_strays[:, lows > highs] = 0
            tops, margins = ends.without(n_strays, n_strays)
            spans = [np.where(np.isnan(tops + margins), np.inf, tops + margins) * SIGNS]
            for side, place in np.ndindex(2, n_strays.max()):
                stray, is_stray = extremes.values[side, place], place < n_strays[side]
                radius = np.nan_to_num(np.abs(stray - tops[side] * SIGNS[side]) / 3, posinf=0)
                spans.append(np.where(is_stray, stray + SIGNS * radius, spans[0]))
        return cls(tops * SIGNS, np.array(spans))

    def lifted(self, is_free: NDArray[np.bool_]) -> Self:
        """Removes the limits that `is_free` marks, which has shape (2, n_columns)."""
        spans = self.spans.copy()
        spans[0] = np.where(is_free, ANYTHING, spans[0])
        return type(self)(self.usual, spans)

    def far_rows(self, engine: Engine, table: Array) -> NDArray[np.bool_]:
        """Which rows of a table on the engine's device have a value that is far out."""
        if table.size <= FEW_VALUES and on_host(table):
            return np.asarray(self.are_far(table).any(axis=1))
        if on_host(table) and _lies_within(table, *self.spans[0]):  # as is usual
            return np.zeros(len(table), bool)
        marks = engine.arrays.zeros(len(table) + 1, np.uint64)
        elementwise.mark_far_rows(
            engine,
            table.shape,
            values=table,
            spans=engine.resident(self.spans),
            marks=marks,
            any_far=marks[-1:],
            n_spans=len(self.spans),
            n_columns=table.shape[1],
        )
        if not to_host(marks[-1:])[0]:  # as is usual, so the marks seldom leave a GPU
            return np.zeros(len(table), bool)
        return to_host(marks[:-1]) > 0

    def are_far(self, table: NDArray[np.generic]) -> NDArray[np.bool_]:
        """Which values of a table on the host are far out."""
        are_far = np.ones(table.shape, bool)
        for lows, highs in self.spans:
            are_far &= (table < lows) | (table > highs)
        return are_far

    def nearness(self, table: Floats) -> Floats:
        """Is 1 unless a value is far out, and then its column's margin over its distance."""
        sides = (table > self.usual[1]).astype(np.intp), np.arange(table.shape[1])
        with np.errstate(all="ignore"):
            ratios = (self.spans[0] - self.usual)[sides] / (table - self.usual[sides])
        return np.where(self.are_far(table), ratios, 1)

    def to_state(self) -> State:
        return {"usual": self.usual, "spans": self.spans}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        spans = read_array(state, "spans", np.float64, None, 2, n_columns)
        require(len(spans) and (spans[:, 0] <= spans[:, 1]).all(), "ranges")
        return cls(read_array(state, "usual", np.float64, 2, n_columns), spans)


def _lies_within(table: NDArray[np.generic], lows: Floats, highs: Floats) -> bool:
    """Whether no value is beyond its column's ends. It is far quicker than marking rows."""
    n_rows, n_columns = table.shape
    # NumPy vectorises along rows, so short ones are joined.
    n_joined = min(n_rows, -(-JOINED_VALUES // n_columns)) if table.flags.c_contiguous else 1
    n_whole = n_rows - n_rows % n_joined
    for part in table[:n_whole].reshape(-1, n_joined * n_columns), table[n_whole:]:
        for end, is_beyond, limits in (np.fmin, np.less, lows), (np.fmax, np.greater, highs):
            if len(part) and is_beyond(end.reduce(part).reshape(-1, n_columns), limits).any():
                return False
    return True


class _Ends:
    """Both ends of every column, turned by SIGNS."""

    def __init__(self, extremes: Extremes, n_rows: int, rule: MarginRule) -> None:
        self.values, self._counts = extremes.values * SIGNS[..., None], extremes.counts
        has_more = extremes.counts[0, -1] > 0
        self.spare = np.tile(
            has_more * defaults.ranges.MAX_STRAYS, (2, 1)
        )  # values that an end can lose
        self._n_rows = np.where(has_more, n_rows, extremes.counts[0].sum(axis=0))
        self._rule = rule

    def without(self, own: NDArray[np.intp], other: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Each end and its margin, when it has lost `own` values and the opposite end `other`.

        A margin is a multiple of the range, and grows with the square of the factor by which the
        tail stretches that range. It grows further if this tail is longer than the other, as it is
        for amounts and counts. The margin is NaN if there are too few values to tell.
        """
        tops, tails = self._top_and_tail(own)
        bottoms, bases = (one[::-1] for one in self._top_and_tail(other))
        spans = tops + bottoms
        reaches = np.where(tops + bases > 0, tops + bases, spans)
        margins = self._rule.factors * reaches * (reaches / np.maximum(tails + bases, 0)) ** 2
        skews = np.sqrt((tops - tails) / (bottoms - bases))
        margins *= np.fmin(np.fmax(skews, 1), self._rule.max_skew)
        margins *= 1 + defaults.ranges.FEW_RANGE_ROWS / self._n_rows
        margins = np.where(
            spans > 0, np.fmin(margins, defaults.ranges.MAX_RANGE_MARGIN * spans), np.nan
        )
        margins = np.fmax(margins, self._rule.least)
        return tops, np.where(self._n_rows >= defaults.ranges.MIN_RANGE_ROWS, margins, np.nan)

    def _top_and_tail(self, n_lost: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The outermost value that is left, and the value at which the tail begins."""
        is_left = np.arange(N_EXTREMES)[:, None] >= n_lost[:, None]
        n_outer = (self._counts * is_left).cumsum(axis=1)
        rank = np.clip(self._n_rows // 4, 1, defaults.ranges.TAIL_RANK)
        tail = np.minimum((n_outer < rank).sum(axis=1), N_EXTREMES - 1)
        top, tail = (np.take_along_axis(self.values, one[:, None], 1) for one in (n_lost, tail))
        return top[:, 0], tail[:, 0]
