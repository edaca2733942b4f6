"""Which windows of a sample are summarised. Saved models depend on every rule here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from ... import defaults
from ...core import Buffer
from .geometry import Pair
from .layout import SampleLayout

# The planes that are summarised. Each difference is that of the planes which are named beside it.
VALUES, ACROSS, DOWN, BENDS, SPECTRA = "values", "across", "down", "bends", "spectra"
DIFFERENCES = {ACROSS: (VALUES, (1, 2)), DOWN: (VALUES, (2, 1)), BENDS: (ACROSS, (1, 2))}
MAX_FRAME = 512  # a longer sequence's spectrum is the mean of those of its frames
MIN_WINDOW = 4
SEQUENCE_STATISTICS, IMAGE_STATISTICS = 7, 4  # see SummarizeWindows, in kernels/elementwise


class SummaryGrain(NamedTuple):
    """Windows of one size on one kind of plane. They overlap by about half, and cover it."""

    source: str
    size: Pair  # of those planes
    window: Pair
    stride: Pair
    positions: Pair
    columns: slice  # of the summaries, which are ordered by channel, then position, then statistic


@dataclass(frozen=True)
class SummaryPlan:
    layout: SampleLayout  # at the common size
    n_grains: int  # the windows are the whole of an axis, a half of it, a quarter, and so on

    @classmethod
    def for_samples(cls, layout: SampleLayout, n_samples: int) -> Self:
        """Takes as many grains as are affordable."""
        plan = cls(layout, defaults.scans.SUMMARY_GRAINS[not layout.is_sequence])
        while plan.n_grains > 1 and plan.n_codes > defaults.scans.max_summaries(n_samples):
            plan = replace(plan, n_grains=plan.n_grains - 1)
        return plan

    @property
    def n_statistics(self) -> int:
        return SEQUENCE_STATISTICS if self.layout.is_sequence else IMAGE_STATISTICS

    @property
    def frame(self) -> int:
        return min(self.layout.size[1], MAX_FRAME)

    @cached_property
    def sizes(self) -> dict[str, Pair]:
        """The size of each kind of plane, of those that are not empty."""
        height, width = self.layout.size
        sizes = {VALUES: (height, width), ACROSS: (height, width - 1), DOWN: (height - 1, width)}
        if self.layout.is_sequence:
            sizes |= {BENDS: (1, width - 2), SPECTRA: (1, self.frame // 2)}
        return {source: size for source, size in sizes.items() if min(size) > 0}

    @cached_property
    def grains(self) -> list[SummaryGrain]:
        grains, end = [], 0
        for source, size in self.sizes.items():
            for halvings in range(min(self.n_grains, 1 + _most_halvings(max(size)))):
                window, stride, positions = zip(
                    *(_axis(one, halvings) for one in size), strict=True
                )
                width = self.layout.n_channels * math.prod(positions) * self.n_statistics
                columns = slice(end, end := end + width)
                grains.append(SummaryGrain(source, size, window, stride, positions, columns))
        return grains

    @property
    def n_codes(self) -> int:
        return int(self.grains[-1].columns.stop)

    def summaries(self, n_samples: int) -> Buffer:
        return Buffer((n_samples, self.n_codes), "int16")

    @property
    def working_bytes(self) -> int:
        """The working memory to summarise one sample."""
        n_values = self.layout.n_channels * sum(map(math.prod, self.sizes.values()))
        return 2 * n_values + self.summaries(1).n_bytes

    @property
    def sample_seconds(self) -> float:
        """About what one core takes to summarise a sample."""
        return math.prod(self.layout.shape) * len(self.grains) * defaults.scans.SUMMARY_SECONDS


def _most_halvings(length: int) -> int:
    return max(0, (length // MIN_WINDOW).bit_length() - 1)


def _axis(length: int, halvings: int) -> tuple[int, int, int]:
    """Returns the window, the stride and the number of positions along one axis."""
    n_halves = 2 << min(halvings, _most_halvings(length))
    stride = max(1, length // n_halves)
    return length - (n_halves - 2) * stride, stride, n_halves - 1
