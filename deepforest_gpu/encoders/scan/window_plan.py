"""What a scan will do, worked out from the user's arguments and the shape of the data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product, starmap
from typing import Literal

from ... import defaults
from ...core import MemoryNeed, check_limit, limits
from ...core.data import FoldPlan, Targets
from ...core.data.binning import code_buffer
from ...core.trees import ForestSpec, TreeSize
from ...engines import Engine, Workload, tree_need
from ...tasks import Task
from .geometry import Grain, Pair, n_positions, reach_of
from .layout import SampleLayout
from .padded_input import SLOPES_AT_ONCE, padded_buffer

PAPER_FRACTIONS = (1 / 16, 1 / 8, 1 / 4)  # of the values in a sample, that a window holds
WINDOW_BYTES = 24  # an estimate of the vectors in kernels/cpu/predict/partition_predictor.h


@dataclass(frozen=True)
class WindowSpec:
    """The scanner's checked arguments on windows. None stands for "auto"."""

    windows: list[Pair] | Literal["auto", "paper"]
    stride: Pair | None
    padding: Pair | Literal["same"]
    pool: Pair | None
    max_positions: int | float | None = None  # a count, or a fraction of each grain's
    slopes: bool = False
    dilations: Sequence[int] | None = None

    def grains(self, layout: SampleLayout, n_samples: int) -> list[Grain]:
        windows = self.windows
        if isinstance(windows, str):
            windows = _choose_windows(layout, paper=windows == "paper")
        pairs = product(windows, self.dilations or [1])
        return [self._grain(window, dilation, layout, n_samples) for window, dilation in pairs]

    def _grain(self, window: Pair, dilation: int, layout: SampleLayout, n_samples: int) -> Grain:
        size, reach = layout.size, reach_of(window, dilation)
        padding = (reach[0] - 1, reach[1] - 1) if self.padding == "same" else self.padding
        padded = size[0] + padding[0], size[1] + padding[1]
        if reach[0] > padded[0] or reach[1] > padded[1]:
            part, span, whole = layout.user_sizes([window, reach, size])
            spans = f", which spans {span} at dilation {dilation}" if dilation > 1 else ""
            raise ValueError(
                f"windows holds {part}{spans}, but the input is only {whole}, plus any padding."
            )
        check_limit(math.prod(padded), limits.MAX_SAMPLE_VALUES, "values in a padded sample")
        check_limit(math.prod(window), limits.MAX_FEATURES, "features in a window")
        stride = self.stride or (defaults.scans.stride(reach, size, padding, n_samples),) * 2
        stride = min(stride[0], padded[0]), min(stride[1], padded[1])
        down, across = map(n_positions, size, reach, padding, stride)
        check_limit(n_samples * down * across, limits.MAX_WINDOWS, "windows in a grain")
        pool = self.pool or defaults.scans.pool((down, across), layout.is_sequence)
        pool = min(pool[0], down), min(pool[1], across)
        max_positions = self.max_positions
        if isinstance(max_positions, float):
            max_positions = math.ceil(max_positions * down * across)
        return Grain(window, stride, padding, pool, max_positions, self.slopes, dilation)


def _choose_windows(layout: SampleLayout, paper: bool) -> list[Pair]:
    (height, width), is_sequence = layout.size, layout.is_sequence
    if paper:
        sides = [fraction if is_sequence else math.sqrt(fraction) for fraction in PAPER_FRACTIONS]
        wanted = [(height * side, width * side) for side in sides]
    else:
        wanted = defaults.scans.windows(layout.size, is_sequence)
    fitting = [
        (min(height, max(2, round(down))), min(width, max(2, round(across))))
        for down, across in wanted
    ]
    return list(dict.fromkeys(fitting))


@dataclass(frozen=True)
class ScanShape:
    """The sizes of a scan, which are the same before and after it is fitted."""

    layout: SampleLayout
    grains: list[Grain]
    n_forests: int  # of each grain
    task: Task

    @property
    def grain_widths(self) -> list[int]:
        """The features that each grain gives a sample."""
        cell_width = self.n_forests * self.task.width
        return [grain.n_cells(self.layout.size) * cell_width for grain in self.grains]

    def n_window_features(self, grain: Grain) -> int:
        return int(grain.features(self.layout.size, self.layout.n_channels).sum())

    @property
    def code_bytes(self) -> int:
        """One sample's codes, as binned and again with padding and slopes."""
        padded = padded_buffer(1, self.grains, self.layout.size, self.layout.n_channels)
        return code_buffer(self.layout.shape).n_bytes + padded.n_bytes

    def output_bytes(self, grain: Grain) -> int:
        """The bytes to make one forest's output for a sample, while the last one's is held."""
        n_entries = grain.n_cells(self.layout.size) * self.task.width
        n_windows = math.prod(grain.positions(self.layout.size))
        return n_entries * sum(self.task.entry_bytes) + n_windows * WINDOW_BYTES


@dataclass(frozen=True)
class WindowForestPlan:
    shape: ScanShape
    forests: list[ForestSpec]  # of each grain
    folds: FoldPlan
    max_windows: int  # the most that one tree draws

    def memory_needs(self, engine: Engine, targets: Targets, n_others: int) -> Iterator[MemoryNeed]:
        """What it takes to learn from the targets' samples, and scan them and `n_others` more."""
        shape, n_samples = self.shape, len(targets)
        yield MemoryNeed((n_samples + n_others) * shape.code_bytes, "binned samples and slopes")
        output_bytes = max(map(shape.output_bytes, shape.grains))
        yield MemoryNeed(output_bytes, "one sample's windows", "the number of windows", True)
        if shape.grains[0].slopes:
            n_slopes = min(n_samples * math.prod(shape.layout.shape), SLOPES_AT_ONCE)
            n_bytes = 4 * 4 * n_slopes  # NumPy makes four arrays of int32
            yield MemoryNeed(n_bytes, "finding slopes", transient=True)
        yield from self.folds.memory_needs(targets)
        for size, _ in self._tree_sizes(targets):
            yield tree_need(engine, size, "the scanner's max_windows")

    def workload(self, targets: Targets) -> Workload:
        return sum(starmap(Workload.of_forest, self._tree_sizes(targets)), Workload())

    def _tree_sizes(self, targets: Targets) -> Iterator[tuple[TreeSize, int]]:
        """Yields each forest's size of tree, and the number of windows in all samples."""
        for grain, spec in product(self.shape.grains, self.forests):
            positions = math.prod(grain.positions(self.shape.layout.size))
            n_offered = self.folds.max_trained(len(targets)) * positions
            size = TreeSize.of(spec, targets, n_offered, self.shape.n_window_features(grain))
            yield size, len(targets) * positions
