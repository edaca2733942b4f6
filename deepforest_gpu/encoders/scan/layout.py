"""Reads the axes of a sample. Inside, every sample is an image: (height, width, channels)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ...core import Array, State, limits, read, read_list, require
from ...core.data import Samples, reshaped
from .geometry import Pair

LAYOUTS = ("T", "TC", "CT", "HW", "HWC", "CHW")


@dataclass(frozen=True)
class SampleLayout:
    """A sequence is taken as an image of height 1."""

    axes: str  # one of LAYOUTS: Time, Height, Width, Channels
    shape: tuple[int, ...]  # of one sample, along those axes
    has_padding: bool = True  # whether NaN at a sample's end may be padding, unlike in a table

    @property
    def is_sequence(self) -> bool:
        return "T" in self.axes

    @cached_property
    def size(self) -> Pair:
        """The height and the width."""
        return self._length("H"), self._length("W")

    @cached_property
    def n_channels(self) -> int:
        return self._length("C")

    def _length(self, axis: str) -> int:
        return (*self.shape, 1, 1)[self._all_axes().index(axis)]

    def _all_axes(self) -> str:
        """H, W and C in the sample's order, with those that it lacks at the end."""
        present = self.axes.replace("T", "W")
        return present + "".join(axis for axis in "HWC" if axis not in present)

    def user_sizes(self, pairs: Iterable[Pair]) -> list[int | Pair]:
        """Sizes as users give them: for a sequence, the lengths alone."""
        return [pair[1] if self.is_sequence else pair for pair in pairs]

    def as_images(self, X: Array) -> Array:
        """Views samples, which may be flattened, as (n_samples, height, width, channels)."""
        padded = X.reshape(len(X), *(*self.shape, 1, 1)[:3])
        return padded.transpose(0, *(1 + self._all_axes().index(axis) for axis in "HWC"))

    def from_images(self, images: Array) -> Array:
        """Undoes `as_images`, and so gives the samples their own axes again."""
        order = (1 + "HWC".index(axis) for axis in self._all_axes())
        return images.transpose(0, *order).reshape(len(images), *self.shape)

    def with_size(self, size: Pair) -> Self:
        lengths = {"H": size[0], "W": size[1], "T": size[1], "C": self.n_channels}
        return replace(self, shape=tuple(lengths[axis] for axis in self.axes))

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """The layout of new samples, whose size may differ unless they are flattened."""
        return replace(self, shape=shape) if len(shape) == len(self.axes) else self

    def by_position(self, X: Samples) -> Samples:
        """Reshapes samples to (n_samples, height * width, channels), as `Bins` takes them."""
        return reshaped(X, self._flatten_positions)

    def _flatten_positions(self, X: Array) -> Array:
        return self.as_images(X).reshape(len(X), -1, self.n_channels)


def layout_from_state(state: State, shape_key: str) -> SampleLayout:
    axes, shape = state["axes"], tuple(read_list(state, shape_key, int))
    require(axes in LAYOUTS and len(shape) == len(axes), "layouts")
    require(min(shape) > 0 and math.prod(shape) <= limits.MAX_SAMPLE_VALUES, "layouts")
    return SampleLayout(axes, shape, read(state, "has_padding", bool))
