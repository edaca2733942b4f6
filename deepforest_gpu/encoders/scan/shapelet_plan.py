"""The sizes of a sequence's shapelets, and the time and the memory that they take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ... import defaults
from ...core import Buffer, abi
from .layout import SampleLayout

MAX_WINDOWS = 4096  # of a sample of the common size, at one dilation. Saved models depend on it
MAX_DILATION = 2**16  # so that the sum of a tap's values fits 32 bits


@dataclass(frozen=True)
class ShapeletPlan:
    """At each dilation, a tap is the mean of so many values, and each group has `n_shapelets`.

    A group is one set of channels, in one of the kernels' forms.
    """

    layout: SampleLayout  # at the common size
    n_taps: int
    n_sets: int
    set_size: int
    n_shapelets: int

    @classmethod
    def for_sequences(cls, layout: SampleLayout) -> Self:
        set_size = min(layout.n_channels, defaults.scans.SHAPELET_CHANNELS)
        n_sets = 1 if set_size == layout.n_channels else defaults.scans.SHAPELET_SETS
        n_taps = min(defaults.scans.SHAPELET_TAPS[set_size > 1], layout.size[1])
        return cls(layout, n_taps, n_sets, set_size, defaults.scans.N_SHAPELETS // n_sets)

    @property
    def dilations(self) -> list[int]:
        largest = min(self.layout.size[1] // self.n_taps, MAX_DILATION)
        return [2**power for power in range(largest.bit_length())]

    @property
    def n_groups(self) -> int:
        return self.n_sets * abi.N_FORMS

    @property
    def n_values(self) -> int:
        return self.set_size * self.n_taps

    @property
    def n_codes(self) -> int:
        return len(self.dilations) * self.n_groups * self.n_shapelets

    def stride(self, dilation: int) -> int:
        return max(dilation // 2, -(-self.layout.size[1] // MAX_WINDOWS))

    def span(self, dilation: int) -> int:
        return self.n_taps * dilation

    def forms(self, n_samples: int, dilation: int, length: int | None = None) -> Buffer:
        """The forms of all windows in sequences of that length, or else of the common one."""
        spare = (length or self.layout.size[1]) - self.span(dilation)
        shape = n_samples, self.n_groups, spare // self.stride(dilation) + 1, self.n_values + 1
        return Buffer(shape, np.float32)

    @property
    def working_bytes(self) -> int:
        """The working memory for one sample: its forms, and its distances and their positions."""
        return self.forms(1, 1).n_bytes + 8 * self.n_groups * self.n_shapelets

    @property
    def sample_seconds(self) -> float:
        """About what one core takes to match a sample."""
        n_terms = self.n_shapelets * sum(self.forms(1, one).size for one in self.dilations)
        return n_terms * defaults.scans.SHAPELET_SECONDS
