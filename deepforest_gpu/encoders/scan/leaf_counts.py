"""Describes a sample by how many of its windows reach each leaf of many random ferns."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import (
    Array,
    Buffer,
    Seed,
    State,
    Upload,
    check_limit,
    limits,
    read,
    require,
    slices,
    to_host,
)
from ...core.data import Ragged, Samples, host_rows, map_batches, reshaped
from ...core.state import read_list
from ...core.trees import MISSING, CountRequest, Ferns, FernSpec
from ...engines import Engine, Rows
from .fern_drawing import SetPlanes, draw_ferns, trial_bytes
from .geometry import Grain, Pair
from .layout import SampleLayout
from .partitions import map_partitions
from .signals import SignalQuantizer, Signals, dilated_planes, n_planes, padded_size, signal_buffer
from .stored_signals import StoredSignals

# Ranges and thresholds are drawn from at most so many samples, with at most so many values.
DRAWN_SAMPLES, DRAWN_VALUES = 256, 2**21
DRAWN_STRETCH = 4  # a sample that is more than so many times the common size is cut short for that
CODES_AT_ONCE = 2**25
QUANTIZING_BYTES = 64  # for each value: an estimate of NumPy's copies, made to find its range
BYTES_AT_ONCE = {"cpu": 2**24, "cuda": 2**30}  # to stay within a cache, or to fill a GPU


@dataclass(frozen=True)
class LeafCountPlan:
    layout: SampleLayout  # at the common size
    window: Pair
    specs: list[FernSpec]
    max_positions: int  # of one sample, for each fern
    # The quantiser of an older release's model or checkpoint, which makes one plane of a channel.
    even_quantizer: SignalQuantizer | None = None

    @property
    def n_signals(self) -> int:
        """The number of planes in a quantised sample."""
        return self.layout.n_channels * (1 if self.even_quantizer else 2)

    @property
    def n_codes(self) -> int:
        return sum(spec.n_codes for spec in self.specs)

    @property
    def code_slices(self) -> list[slice]:
        """Where each spec's counts lie among a sample's codes."""
        ends = accumulate((spec.n_codes for spec in self.specs), initial=0)
        return list(starmap(slice, pairwise(ends)))

    @property
    def dilations(self) -> list[int]:
        return sorted({spec.dilation for spec in self.specs})

    @property
    def grains(self) -> list[Grain]:
        """One Grain for each dilation, with the smallest cells that any of the ferns has."""
        cells = np.max([spec.cells for spec in self.specs], axis=0)
        down, across = (-(-np.array(self.layout.size) // cells)).tolist()
        paddings = {one: padded_size((0, 0), self.window, one) for one in self.dilations}
        return [
            Grain(self.window, (1, 1), padding, (down, across), dilation=dilation)
            for dilation, padding in paddings.items()
        ]

    @property
    def sample_seconds(self) -> float:
        """About what one core takes to count a sample."""
        n_windows = min(math.prod(self.layout.size), self.max_positions)
        return n_windows * sum(spec.n_ferns for spec in self.specs) * defaults.devices.FERN_SECONDS

    def planes(self, size: Pair) -> Buffer:
        """The planes of one sample of that size, at the largest dilation."""
        count = n_planes(self.n_signals, self.layout.is_sequence)
        return signal_buffer(1, count, padded_size(size, self.window, self.dilations[-1]))

    def signal_bytes(self, n_values: int) -> int:
        """The bytes of one quantised sample, with its resized copy. Joining blocks doubles it."""
        resized = signal_buffer(1, self.n_signals, self.layout.size)
        native = signal_buffer(1, 2, (1, n_values * self.layout.is_sequence))
        return 2 * (resized.n_bytes + native.n_bytes)

    def working_bytes(self, n_values: int) -> int:
        """The working memory to quantise a sample of so many values, or to make its planes.

        Eight times the planes also covers the padded and smoothed signals that they are cut from.
        """
        n_resized = math.prod(self.layout.shape)
        bytes_per_value = 8 * (self.planes(self.layout.size).n_bytes / n_resized)
        return int(max(n_values, n_resized) * max(QUANTIZING_BYTES, bytes_per_value))

    def n_drawn(self, n_samples: int) -> int:
        """How many samples the ranges and the thresholds are drawn from."""
        return min(n_samples, DRAWN_SAMPLES, max(8, DRAWN_VALUES // math.prod(self.layout.shape)))

    def drawn_rows(self, n_samples: int, seed: Seed) -> NDArray[np.intp]:
        return seed.child("samples").choice(n_samples, self.n_drawn(n_samples))

    def drawn_layout(self, layout: SampleLayout) -> SampleLayout:
        """Of samples with that padded layout, how much the ranges and the thresholds come from."""
        height, width = np.minimum(layout.size, DRAWN_STRETCH * np.array(self.layout.size)).tolist()
        return layout if self.even_quantizer else layout.with_size((height, width))

    def drawn_samples(self, X: Samples, layout: SampleLayout, seed: Seed) -> NDArray[Any]:
        """Returns a few of X's samples, cut to the `drawn_layout`."""
        rows = self.drawn_rows(len(X), seed)
        if (drawn := self.drawn_layout(layout)) == layout:
            return host_rows(X, rows)
        if isinstance(X, Ragged):
            return X[rows].padded(drawn.shape)
        return host_rows(reshaped(X, partial(_cut, layout, drawn)), rows)

    def drawing_bytes(self, n_samples: int, layout: SampleLayout) -> int:
        """The memory to draw the ferns, or to quantise the largest sample if that takes more."""
        n_values = self.n_drawn(n_samples) * math.prod(self.drawn_layout(layout).shape)
        samples_bytes = self.working_bytes(max(n_values, math.prod(layout.shape)))
        return samples_bytes + trial_bytes(self.specs)

    def check_limits(self) -> None:
        check_limit(self.n_codes, limits.MAX_FEATURES, "leaf counts (lower n_ferns)")
        check_limit(self.dilations[-1], max(self.layout.size), "steps in a dilation")
        planes = self.planes(self.layout.size)
        largest_tap = max(planes.shape[1], *self.window)
        check_limit(largest_tap, limits.MAX_TAP, "planes, or values along a window")
        check_limit(planes.size, limits.MAX_SAMPLE_VALUES, "values in a padded sample")


@dataclass(frozen=True)
class LeafCountModel:
    """Ferns that turn a sample into codes, in the order of set of ferns, fern, cell and leaf.

    A code is the square root of the leaf's share of the cell's windows, from 0 to 254.
    """

    plan: LeafCountPlan
    quantizer: SignalQuantizer
    ferns: list[Ferns]  # for each of the plan's specs

    @classmethod
    def fit(
        cls, engine: Engine, plan: LeafCountPlan, X: Samples, layout: SampleLayout, seed: Seed
    ) -> Self:
        """Draws the ferns from a few samples of X, whose axes `layout` describes."""
        drawn, layout = plan.drawn_samples(X, layout, seed), plan.drawn_layout(layout)
        quantizer = plan.even_quantizer or SignalQuantizer.fit(layout.as_images(drawn))
        signals = quantizer.transform(engine, layout, plan.layout.size, engine.upload(drawn))
        trials = planes_by_spec(engine, plan, signals.map(engine.upload))

        def draw(specs: list[FernSpec], trials: Iterable[SetPlanes], seed: Seed) -> list[Ferns]:
            return draw_ferns(engine, specs, plan.window, layout, plan.n_signals, trials, seed)

        if not plan.even_quantizer:
            return cls(plan, quantizer, draw(plan.specs, trials, seed.child("ferns")))
        # An older release's checkpoint has no ferns, and its ridge needs those that it drew.
        ferns = {}
        for one in trials:
            own = [plan.specs[one.number]], [one._replace(number=0)]
            (ferns[one.number],) = draw(*own, seed.child("ferns", one.number))
        return cls(plan, quantizer, [ferns[number] for number in sorted(ferns)])

    def counts(
        self,
        engine: Engine,
        X: Samples,
        layout: SampleLayout,
        upload: Upload | None = None,
        convert: Callable[[Samples], Samples] = lambda X: X,
    ) -> "LeafCounts":
        """Quantises X onto the engine's device. It has that layout after any `convert`."""
        work = partial(self.quantizer.transform, engine, layout, self.plan.layout.size)
        n_values = min(math.prod(layout.shape), math.prod(self.plan.layout.shape))
        n_values *= self.rows_at_once(engine, n_values)

        def quantize(part: Samples) -> Iterator[Signals]:
            return map_batches(convert(part), work, upload or engine.upload, n_values)

        blocks = map_partitions(engine, X, quantize, lambda block: block.map(to_host))
        signals = StoredSignals.join(engine, blocks)
        if signals.native is not None:
            n_values = self.plan.planes((1, signals.longest)).size
            check_limit(n_values, limits.MAX_SAMPLE_VALUES, "values in a padded sample")
        return LeafCounts(self, signals)

    def rows_at_once(self, engine: Engine, n_values: int) -> int:
        """How many samples of so many values to quantise, or to make planes of, at a time."""
        n_bytes = min(BYTES_AT_ONCE[engine.device.partition(":")[0]], engine.memory_budget / 4)
        return max(1, int(n_bytes // self.plan.working_bytes(n_values)))

    def share(self, rank: int, count: int) -> tuple[Self, NDArray[np.intp]]:
        """Returns one of so many shares of the ferns, and the places of its codes among all.

        Shares have like numbers of each kind of fern, and read as few dilations as they can.
        """
        kinds = [replace(spec, n_ferns=0, dilation=0) for spec in self.plan.specs]
        totals, n_before, sets, places = Counter[FernSpec](), Counter[FernSpec](), [], []
        for kind, spec in zip(kinds, self.plan.specs, strict=True):
            totals[kind] += spec.n_ferns
        for kind, ferns, codes in zip(kinds, self.ferns, self.plan.code_slices, strict=True):
            numbers = n_before[kind] + np.arange(len(ferns.tests))
            n_before[kind] += len(numbers)
            if (own := numbers * count // totals[kind] == rank).any():
                sets.append(Ferns(replace(ferns.spec, n_ferns=int(own.sum())), ferns.tests[own]))
                places.append(np.arange(codes.start, codes.stop).reshape(len(own), -1)[own])
        plan = replace(self.plan, specs=[ferns.spec for ferns in sets])
        return replace(self, plan=plan, ferns=sets), np.concatenate(places, axis=None)

    def to_state(self) -> State:
        return {
            "window": list(self.plan.window),
            "max_positions": self.plan.max_positions,
            "quantizer": self.quantizer.to_state(),
            "ferns": [ferns.to_state() for ferns in self.ferns],
        }

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        down, across = read_list(state, "window", int)
        max_positions = read(state, "max_positions", int)
        require(min(down, across) > 0 and (down == 1 or not layout.is_sequence), "windows")
        require(0 < max_positions <= limits.MAX_COUNTED_POSITIONS, "windows")
        quantizer = SignalQuantizer.from_state(state["quantizer"], layout.n_channels)
        even = quantizer if quantizer.is_even else None
        plan = LeafCountPlan(layout, (down, across), [], max_positions, even)
        planes = n_planes(plan.n_signals, layout.is_sequence)
        require(read(state, "ferns", list), "ferns")
        ferns = [Ferns.from_state(one, planes, (down, across)) for one in state["ferns"]]
        plan = replace(plan, specs=[one.spec for one in ferns])
        plan.check_limits()
        return cls(plan, quantizer, ferns)


@dataclass(frozen=True)
class LeafCounts:
    """Some samples' counts. They are far larger than the samples, so they are made on demand."""

    model: LeafCountModel
    signals: StoredSignals

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.signals), self.model.plan.n_codes

    def on(self, engine: Engine) -> Self:
        return replace(self, signals=self.signals.on(engine))

    def take(self, engine: Engine, rows: Rows) -> Self:
        return replace(self, signals=self.signals.take(engine, rows))

    def blocks(self, engine: Engine) -> Iterator[tuple[slice, Array]]:
        """Yields some rows and their codes."""
        step = max(1, int(min(CODES_AT_ONCE, engine.memory_budget / 16) // self.shape[1]))
        for rows in engine.progress.steps("Counting leaves", slices(self.shape[0], step)):
            yield rows, self.codes(engine, rows)

    def codes(self, engine: Engine, rows: Rows, n_spare: int = 0) -> Array:
        """Counts those rows' leaves, into a new uint8 (n_rows, n_codes + n_spare)."""
        plan, signals = self.model.plan, self.signals.take(engine, rows)
        codes = engine.arrays.empty((len(signals), plan.n_codes + n_spare), np.uint8)
        columns = plan.code_slices
        n_values = math.prod(signals.resized.shape[1:])
        for part, some in signals.blocks(
            engine, n_values * self.model.rows_at_once(engine, n_values)
        ):
            for index, planes, size, widths in planes_by_spec(engine, plan, some):
                ferns, out = self.model.ferns[index], codes[part, columns[index]]
                request = CountRequest(ferns, planes, size, widths, plan.max_positions, out)
                engine.leaf_counts.count_leaves(request)
        return codes


def planes_by_spec(engine: Engine, plan: LeafCountPlan, signals: Signals) -> Iterator[SetPlanes]:
    """Yields the planes that each spec's ferns read, in the order in which they are made."""
    is_native = [not spec.resized and signals.native is not None for spec in plan.specs]
    for native in set(is_native):
        indices = [index for index, own in enumerate(is_native) if own == native]
        values, widths = (signals.native, signals.lengths) if native else (signals.resized, None)
        assert values is not None
        dilations = sorted({plan.specs[index].dilation for index in indices})
        all_planes = dilated_planes(engine, values, plan.window, dilations, plan.layout.is_sequence)
        for dilation, planes in zip(dilations, all_planes, strict=True):
            for index in indices:
                if plan.specs[index].dilation == dilation:
                    yield SetPlanes(index, planes, values.shape[2:], widths)


def _cut(layout: SampleLayout, smaller: SampleLayout, X: Array) -> Array:
    return smaller.from_images(layout.as_images(X)[:, : smaller.size[0], : smaller.size[1]])


def count_values(codes: Array) -> Array:
    """Turns codes into float32 values, which are the square roots of the leaves' shares."""
    return codes.astype(np.float32) / np.float32(MISSING - 1)
