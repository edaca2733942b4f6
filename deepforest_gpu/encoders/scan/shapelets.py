"""Describes a sequence by how near its windows come to shapelets.

A shapelet is a window of a training sample, drawn without its label. Ferns count how often a rough
pattern occurs, and a shapelet tells whether one exact pattern occurs at all. The windows are
strided views, and kernels/elementwise/shapelets.h does each step.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, Seed, State, abi, read, read_array, read_list, require
from ...core.arrays import slices, to_host
from ...core.data.view import plane_windows
from ...engines import Engine, elementwise, take_rows, upload_indices
from .layout import SampleLayout
from .shapelet_plan import ShapeletPlan
from .signals import Signals
from .stored_signals import StoredSignals
from .summaries import describe_windows, tile_size

MAX_VALUE = 2.0**40  # of any stored float, so that no sum of products overflows


@dataclass(frozen=True)
class ShapeletGrain:
    """The shapelets of one dilation."""

    plan: ShapeletPlan
    dilation: int
    channels: NDArray[np.int32]  # (n_sets, set_size)
    softness: float  # see FormWindows
    shapelets: NDArray[np.float32]  # (n_groups, n_values + 1, n_shapelets)
    scales: NDArray[np.float32]  # of each one's squared distances

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: ShapeletPlan,
        dilation: int,
        signals: Signals,
        lengths: NDArray[np.int64],
        seed: Seed,
    ) -> Self:
        order = seed.child("channels").permutation(plan.layout.n_channels)
        channels = np.resize(order, (plan.n_sets, plan.set_size)).astype(np.int32)
        grain = cls(plan, dilation, channels, 1.0, np.empty(0, "f4"), np.empty(0, "f4"))
        shape = plan.n_groups, plan.n_shapelets
        keys = (seed.keys(math.prod(shape)) >> 1).astype(np.int64).reshape(shape)
        keys, samples = np.divmod(keys, len(signals))
        count = plan.forms(1, dilation, _own_rate(signals).shape[3]).shape[2]
        spare = np.maximum(lengths[samples] - plan.span(dilation), 0)
        positions = keys % (spare // plan.stride(dilation) + 1)
        rows = (samples * plan.n_groups + np.arange(plan.n_groups)[:, None]) * count + positions
        rows = upload_indices(engine, rows.ravel())

        def drawn(forms: Array) -> NDArray[np.float32]:
            taken = take_rows(engine, forms.reshape(-1, forms.shape[3]), rows)
            return np.asarray(to_host(taken).reshape(*shape, -1))

        plain = drawn(grain.forms(engine, signals))[:: abi.N_FORMS, :, :-1].astype(np.float64)
        size = plain.reshape(-1, plan.n_taps).var(axis=1).mean() * plan.n_values
        grain = replace(
            grain, softness=float(np.float32(1 + defaults.scans.SHAPELET_SOFTNESS * size))
        )
        forms = grain.forms(engine, signals)
        grain = replace(grain, shapelets=np.ascontiguousarray(drawn(forms).swapaxes(1, 2)))
        distances = np.sort(to_host(grain.match(engine, forms, signals.lengths)[0]), axis=0)
        return replace(grain, scales=2 * distances[len(distances) // 2] + np.float32(1e-6))

    def forms(self, engine: Engine, signals: Signals) -> Array:
        plan, planes = self.plan, _own_rate(signals)
        forms = plan.forms(len(planes), self.dilation, planes.shape[3]).empty(engine.arrays)
        window, stride = plan.span(self.dilation), plan.stride(self.dilation)
        elementwise.form_windows(
            engine,
            (len(signals) * plan.n_sets, forms.shape[2]),
            cost=plan.n_values * (8 + self.dilation // 8),
            windows=describe_windows(plane_windows(planes, (1, window), (1, stride))),
            channels=engine.resident(self.channels),
            forms=forms,
            n_sets=plan.n_sets,
            n_channels=plan.set_size,
            n_taps=plan.n_taps,
            softness=self.softness,
        )
        return forms

    def match(self, engine: Engine, forms: Array, lengths: Array) -> tuple[Array, Array]:
        """Returns each shapelet's squared distance to its nearest window, and that one's number."""
        plan, (n_samples, n_groups, n_windows, _) = self.plan, forms.shape
        shape = n_samples, n_groups * plan.n_shapelets
        distances, positions = (engine.arrays.empty(shape, one) for one in (np.float32, np.int32))
        at_once = abi.SHAPELET_GROUP if engine.arrays is np else abi.GPU_SHAPELETS_AT_ONCE
        elementwise.match_shapelets(
            engine,
            (n_samples * n_groups, plan.n_shapelets // at_once),
            cost=4 * n_windows * plan.n_values,
            forms=forms,
            shapelets=engine.resident(self.shapelets),
            distances=distances,
            positions=positions,
            lengths=lengths,
            span=plan.span(self.dilation),
            stride=plan.stride(self.dilation),
            n_groups=n_groups,
            n_windows=n_windows,
            n_values=plan.n_values,
            n_shapelets=plan.n_shapelets,
        )
        return distances, positions

    def to_state(self) -> State:
        names = "channels", "softness", "shapelets", "scales"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: State, plan: ShapeletPlan, dilation: int) -> Self:
        channels = read_array(state, "channels", np.int32, plan.n_sets, plan.set_size)
        shape = plan.n_groups, plan.n_values + 1, plan.n_shapelets
        shapelets = read_array(state, "shapelets", np.float32, *shape)
        scales = read_array(state, "scales", np.float32, plan.n_groups * plan.n_shapelets)
        softness = read(state, "softness", float)
        require(0 <= channels.min() <= channels.max() < plan.layout.n_channels, "shapelets")
        require(np.abs(shapelets).max() < MAX_VALUE and 1 <= softness < MAX_VALUE, "shapelets")
        require(1e-7 < scales.min() <= scales.max() < MAX_VALUE, "shapelets")
        return cls(plan, dilation, channels, softness, shapelets, scales)


@dataclass(frozen=True)
class Shapelets:
    """Turns sequences into codes, in the order of dilation, set of channels, form and shapelet.

    Each sequence is read at its own rate, since stretching would change the speed of its patterns.
    """

    plan: ShapeletPlan
    grains: list[ShapeletGrain]

    @classmethod
    def fit(cls, engine: Engine, plan: ShapeletPlan, signals: StoredSignals, seed: Seed) -> Self:
        signals = signals.take(engine, seed.choice(len(signals), defaults.scans.SHAPELET_SAMPLES))
        drawn = signals.padded(engine, slice(None), plan.span(plan.dilations[-1])), signals.lengths
        grains = [
            ShapeletGrain.fit(engine, plan, one, *drawn, seed.child(one)) for one in plan.dilations
        ]
        return cls(plan, grains)

    def write_codes(self, engine: Engine, signals: StoredSignals, out: Array) -> None:
        """Fills `out`, uint8 (n_samples, n_codes), which may be some columns of a wider matrix."""
        for part, grain, distances, _ in self._matches(engine, signals):
            elementwise.code_distances(
                engine,
                distances.shape,
                distances=distances,
                scales=engine.resident(grain.scales),
                codes=out[part],
                n_columns=distances.shape[1],
            )

    def positions(self, engine: Engine, signals: StoredSignals) -> NDArray[np.int32]:
        """Returns the number of each shapelet's nearest window, as (n_samples, n_codes)."""
        found = np.empty((len(signals), self.plan.n_codes), np.int32)
        for part, _, _, positions in self._matches(engine, signals):
            found[part] = to_host(positions)
        return found

    def _matches(
        self, engine: Engine, signals: StoredSignals
    ) -> Iterator[tuple[tuple[slice, slice], ShapeletGrain, Array, Array]]:
        """Yields some rows and columns of the codes, their grain, and what its `match` gives."""
        plan = self.plan
        n_values = tile_size(engine, plan.working_bytes) * math.prod(signals.resized.shape[1:])
        for rows, tile in signals.blocks(engine, n_values, plan.span(plan.dilations[-1])):
            for grain, columns in zip(self.grains, self._columns, strict=True):
                found = grain.match(engine, grain.forms(engine, tile), tile.lengths)
                yield (rows, columns), grain, *found

    def spread(
        self,
        values: Floats,
        positions: NDArray[np.int32],
        lengths: NDArray[np.int64],
        merits: Floats,
    ) -> Floats:
        """Shares each code's value over its nearest window, and among its channels by their merits.

        `values` is (n_samples, n_outputs, n_codes). The result has the same sums, and the shape
        (n_samples, n_outputs, 1, the greatest of the samples' lengths, n_channels).
        """
        plan, (n_samples, n_outputs, _) = self.plan, values.shape
        length, n_lines = int(lengths.max()), n_samples * n_outputs * plan.n_sets
        lines = np.arange(n_lines).reshape(n_samples, n_outputs, -1, 1) * (length + 1)
        spread = np.zeros((n_samples, n_outputs, length, plan.layout.n_channels))
        is_own = np.arange(length)[:, None] < lengths[:, None, None, None]
        for grain, columns in zip(self.grains, self._columns, strict=True):
            spans = np.minimum(plan.span(grain.dilation), lengths)[:, None, None, None]
            starts = positions[:, columns] * plan.stride(grain.dilation)
            firsts = lines + starts.reshape(n_samples, 1, plan.n_sets, -1)
            heights = (values[..., columns] / spans[..., 0]).ravel()
            rises, falls = (
                np.bincount(places.ravel(), heights, n_lines * (length + 1))
                for places in (firsts, firsts + spans)
            )
            steps = (rises - falls).reshape(n_samples, n_outputs, plan.n_sets, -1)
            shares = (grain.channels[..., None] == np.arange(len(merits))).sum(axis=1) * merits
            shares /= shares.sum(axis=1, keepdims=True)
            spread += steps.cumsum(axis=3)[..., :-1].swapaxes(2, 3) @ shares
        return np.asarray(spread * is_own)[:, :, None]

    @property
    def _columns(self) -> list[slice]:
        return slices(self.plan.n_codes, self.plan.n_codes // len(self.grains))

    def to_state(self) -> State:
        plan = self.plan
        sizes = [plan.n_taps, plan.n_sets, plan.set_size, plan.n_shapelets]
        return {"sizes": sizes, "grains": [grain.to_state() for grain in self.grains]}

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        sizes, saved = read_list(state, "sizes", int), read_list(state, "grains", dict)
        require(len(sizes) == 4 and min(sizes) > 0 and layout.is_sequence, "shapelets")
        plan = ShapeletPlan(layout, *sizes)
        require(plan.n_shapelets % abi.SHAPELET_GROUP == 0, "shapelets")
        require(0 < len(saved) == len(plan.dilations), "shapelets")
        pairs = zip(saved, plan.dilations, strict=True)
        return cls(plan, [ShapeletGrain.from_state(one, plan, dilation) for one, dilation in pairs])


def _own_rate(signals: Signals) -> Array:
    return signals.resized if signals.native is None else signals.native
