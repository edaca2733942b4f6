"""The sizes of a filter bank's stages, and the time and the memory that they take."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import Self

import numpy as np

from ... import defaults
from ...core import Buffer, abi
from ...engines import product_buffer
from .geometry import Pair

TOP_RESPONSE = abi.WINDOW_LENGTH * abi.FILTER_LENGTH
MAX_IMAGE_CHANNELS = 128  # beyond which neighbouring channels are averaged
LEARNED_POSITIONS = 2**18  # of the first stage, over all the images that a bank learns from
PRODUCTS_AT_ONCE = 2**20  # of windows with filters, in a step of k-means


@dataclass(frozen=True)
class FilterSpec:
    """One stage, which scans a map of `n_inputs` channels."""

    size: Pair  # of the map without its padding, and so of the grid of windows; both are even
    n_inputs: int
    n_channels: int  # that the windows read: the inputs, or fewer principal components of them
    window: int  # along either axis
    n_components: int  # of a whitened window
    n_filters: int
    cells: Pair  # that its responses are pooled in

    @property
    def n_codes(self) -> int:
        return math.prod(self.cells) * 2 * self.n_filters

    @property
    def n_window_values(self) -> int:
        return self.window**2 * self.n_channels

    @property
    def padded_size(self) -> Pair:
        return self.size[0] + self.window - 1, self.size[1] + self.window - 1

    @property
    def deviation(self) -> float:
        """Of a random filter's response to a whitened window of full length."""
        return TOP_RESPONSE / math.sqrt(self.n_components)

    def maps(self, n_samples: int) -> Buffer:
        return Buffer((n_samples, *self.padded_size, self.n_inputs), np.int8)

    def responses(self, n_samples: int) -> Buffer:
        """The responses of each square of two by two windows: to each filter and its negative."""
        shape = n_samples, self.size[0] // 2, self.size[1] // 2, 2 * self.n_filters
        return Buffer(shape, np.uint16)

    @property
    def n_terms(self) -> int:
        """Of all the products for one sample."""
        by_window = self.n_components * (self.n_window_values + self.n_filters)
        return math.prod(self.size) * (self.n_inputs * self.n_channels + by_window)

    @property
    def working_bytes(self) -> int:
        """For one sample: its map, the principal components, whitened windows and responses."""
        projected = math.prod(self.padded_size) * (self.n_channels + self.n_components)
        return self.maps(1).n_bytes + projected + self.responses(1).n_bytes

    def learning_bytes(self, n_samples: int) -> int:
        """For the drawn windows and their moments, of which LAPACK is taken to need five copies."""
        n_windows = min(defaults.images.LEARNED_WINDOWS, n_samples * math.prod(self.padded_size))
        width = max(self.n_inputs, self.n_window_values) + 1
        n_products = min(PRODUCTS_AT_ONCE, n_windows * self.n_filters)
        solving = (2 + 5) * product_buffer(width, width).n_bytes
        clustering = 8 * n_products + 48 * self.n_filters * self.n_components
        return n_windows * (width + self.n_components) + max(solving, clustering)


@dataclass(frozen=True)
class FilterPlan:
    size: Pair  # of the images
    n_channels: int
    stages: tuple[FilterSpec, ...]

    @classmethod
    def for_images(cls, size: Pair, n_channels: int, n_samples: int) -> Self:
        most_first, most_second = defaults.images.filtered_sides(n_samples)
        first = _even(_shrunk(size[0], most_first)), _even(_shrunk(size[1], most_first))
        second = min(_even(first[0] // 2), most_second), min(_even(first[1] // 2), most_second)
        n_inputs, stages = _shrunk(n_channels, MAX_IMAGE_CHANNELS), []
        n_cells = defaults.images.filter_cells(n_samples, n_channels)
        for own_size, window, most_channels, n_components, n_filters in zip(
            (first, second),
            defaults.images.FILTER_WINDOWS,
            defaults.images.FILTER_CHANNELS,
            defaults.images.filter_components(n_channels),
            defaults.images.n_filters(n_samples, math.prod(second), n_cells),
            strict=True,
        ):
            down, across = (min(side // 2, n_cells) for side in own_size)
            n_read = min(n_inputs, most_channels)
            stages.append(
                FilterSpec(
                    own_size, n_inputs, n_read, window, n_components, n_filters, (down, across)
                )
            )
            n_inputs = 2 * n_filters
        return cls(size, n_channels, tuple(stages))

    @property
    def n_codes(self) -> int:
        return sum(stage.n_codes for stage in self.stages)

    @property
    def code_slices(self) -> list[slice]:
        """Where each stage's codes lie among a sample's."""
        ends = accumulate((stage.n_codes for stage in self.stages), initial=0)
        return list(starmap(slice, pairwise(ends)))

    @property
    def sample_seconds(self) -> float:
        """About what one core takes to code a sample. Its mirror image takes as long again."""
        return sum(stage.n_terms for stage in self.stages) * defaults.images.FILTER_SECONDS

    @property
    def working_bytes(self) -> int:
        """The working memory to code a sample. Its mirror image takes as much again."""
        return sum(stage.working_bytes for stage in self.stages)

    def n_learned(self, n_drawn: int) -> int:
        """How many of the drawn samples a bank learns from."""
        return min(n_drawn, LEARNED_POSITIONS // math.prod(self.stages[0].size))

    def fitting_bytes(self, n_drawn: int) -> int:
        """The working memory to fit a bank, on the host and the device together."""
        count = self.n_learned(n_drawn)
        learning = max(stage.learning_bytes(count) for stage in self.stages)
        return self.stages[0].maps(n_drawn).n_bytes + count * self.working_bytes + learning

    def is_sound(self) -> bool:
        """Whether the kernels can run it."""
        inputs = [_shrunk(self.n_channels, MAX_IMAGE_CHANNELS)]
        inputs += [2 * stage.n_filters for stage in self.stages]
        return bool(self.stages) and all(map(_is_sound, self.stages, inputs))


def _is_sound(stage: FilterSpec, n_inputs: int) -> bool:
    is_reduced = stage.n_channels != n_inputs
    return (
        all(0 < side <= 2**8 and side % 2 == 0 for side in stage.size)
        and all(0 < count <= side // 2 for count, side in zip(stage.cells, stage.size, strict=True))
        and 0 < stage.n_channels <= stage.n_inputs == n_inputs <= abi.MAX_WINDOW_VALUES
        and (not is_reduced or stage.n_channels in range(4, abi.MAX_COMPONENTS + 1, 4))
        and stage.window > 0
        and stage.n_window_values <= abi.MAX_WINDOW_VALUES
        and stage.n_components in range(4, abi.MAX_COMPONENTS + 1, 4)
        and stage.n_filters in range(abi.FILTER_GROUP, 2**12 + 1, abi.FILTER_GROUP)
    )


def _shrunk(length: int, most: int) -> int:
    """The length that is left when runs of values are averaged, so that it is at most `most`."""
    run = -(-length // most)
    return -(-length // run)


def _even(length: int) -> int:
    return length + length % 2
