"""Brings samples to one size, and describes them by class vectors, leaf counts or both."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ...core import (
    Deadline,
    FittedParts,
    Floats,
    Seed,
    State,
    Upload,
    normalized,
    read,
    require,
    root_seed,
)
from ...core.arrays import Array, on_host, take, to_host, to_input_device
from ...core.data import (
    Ragged,
    Samples,
    Shard,
    Targets,
    map_batches,
    own_samples,
    reshaped,
    shard_of,
    share_of,
)
from ...engines import Engine, gather_rows, reserve_memory
from ...tasks import Task, fit_task, task_from_state
from .importances import of_scan
from .layout import SampleLayout, layout_from_state
from .lazy_spectrograms import spectrograms
from .leaf_counts import LeafCountModel, LeafCounts, count_values
from .leaf_credits import gains_by_cell
from .plan import ScannerPlan, resizing_bytes
from .resizing import resized, sample_sizes
from .spectrogram_plan import Spectrogram
from .stages import StagePlan, Stages
from .time_budget import affordable_share, with_fewer_ferns
from .window_forests import HeldOut, WindowForests


@dataclass(frozen=True)
class ScannerModel:
    """A fitted scan, whose features are any class vectors and then any leaf counts."""

    layout: SampleLayout
    common: SampleLayout | None
    task: Task
    vectors: WindowForests | None
    counts: LeafCountModel | None
    stages: Stages = field(default_factory=Stages)  # which only a deep forest's cascade reads
    spectrogram: Spectrogram | None = None  # whose maps the counts and the stages read, if any

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: ScannerPlan,
        task: Task,
        X: Samples,
        targets: Targets,
        seed: Seed,
        parts: FittedParts,
        deadline: Deadline,
    ) -> tuple[Self, HeldOut]:
        """If time is short, it keeps fewer grains or ferns than the plan has, and no responses."""
        vectors, counts, stages, held_out = None, None, Stages(), HeldOut()
        if plan.vectors:
            at_size = _at_size(X, plan.layout, plan.common)
            vectors, held_out = WindowForests.fit(
                engine, plan.vectors, task, at_size, targets, seed, parts, deadline
            )
        shard = shard_of(X)
        if plan.spectrogram:
            X = spectrograms(engine, plan.spectrogram, X, plan.layout)
        if plan.counts:
            fit = partial(
                _fit_ferns, engine, plan.scanned, X, seed.child("counts"), deadline, shard
            )
            from_state = partial(LeafCountModel.from_state, layout=plan.counts.layout)
            counts = parts.restore_or_fit("ferns", fit, from_state)
        if counts and plan.stages != StagePlan():
            fit_stages = partial(
                _fit_stages, engine, plan.scanned, counts, X, seed.child("stages"), deadline, shard
            )
            read_stages = partial(Stages.from_state, layout=counts.plan.layout)
            stages = parts.restore_or_fit("stages", fit_stages, read_stages)
        return cls(
            plan.layout, plan.common, task, vectors, counts, stages, plan.spectrogram
        ), held_out

    def narrowed(self, plan: ScannerPlan) -> ScannerPlan:
        """The plan that it was fitted by, less whatever a time limit has left out."""
        if plan.vectors and self.vectors:
            plan = replace(plan, vectors=replace(plan.vectors, shape=self.vectors.shape))
        counts = self.counts.plan if self.counts else None
        return replace(plan, counts=counts, stages=self.stages.plan)

    @classmethod
    def fit_alone(
        cls, engine: Engine, plan: ScannerPlan, X: Samples, targets: Targets, transform: bool
    ) -> tuple[Self, Array | None]:
        """Fits a scan outside a deep forest. With `transform`, also gives X's held-out features.

        On a cluster, each peer scans its own samples, and only the first gets the features.
        """
        rows, trained = targets.nonzero_rows, targets.nonzero_weight
        n_others = len(share_of(X, targets)) if len(trained) < len(X) else 0
        reserve_memory(engine, plan.memory_needs(engine, X, share_of(X, trained), n_others))
        seed = plan.seed or root_seed(None)
        task = fit_task(targets, seed)
        model, held_out = cls.fit(
            engine, plan, task, take(X, rows), trained, seed, FittedParts(), Deadline()
        )
        if not transform:
            return model, None
        shard, own = shard_of(X), own_samples(X)
        if model.vectors and not isinstance(rows, slice):
            folds = engine.arrays.zeros(len(own), np.uint32)  # no tree saw a sample of weight zero
            folds[engine.upload(shard.local(rows))] = held_out.folds
            held_out = HeldOut(None, folds)
        features = model.transform(engine, own, held_out)
        return model, gather_rows(engine, shard, features, slice(0 if engine.peers.rank else None))

    @property
    def n_classes(self) -> int:
        return self.task.sizes[0]

    @property
    def grain_widths(self) -> list[int]:
        """How many class vectors' entries each grain gives a sample."""
        return self.vectors.shape.grain_widths if self.vectors else []

    @property
    def n_counts(self) -> int:
        return self.counts.plan.n_codes if self.counts else 0

    @property
    def invariances(self) -> list[str]:
        """What it ignores in an image or a sound."""
        if self.spectrogram:
            return ["loudness"]
        is_blind = bool(self.counts and self.counts.quantizer.brightness)
        return ["brightness"] * is_blind + ["mirroring"] * self.stages.mirrored

    @property
    def scanned_layout(self) -> SampleLayout:
        """What its windows slide over: a sample or its spectrogram, at the common size."""
        return self.counts.plan.layout if self.counts else self.common or self.layout

    @cached_property
    def sample_seconds(self) -> float:
        counting = self.counts.plan.sample_seconds if self.counts else 0
        counting = (counting + self.stages.plan.sample_seconds) * (1 + self.stages.mirrored)
        if self.spectrogram:
            counting += self.spectrogram.sample_seconds(self.common or self.layout)
        return counting + (self.vectors.sample_seconds if self.vectors else 0)

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to scan one sample of so many values."""
        n_bytes = 0
        if self.vectors:
            n_bytes += self.vectors.sample_bytes + bool(self.common) * resizing_bytes(n_values)
        if self.spectrogram:
            layout = self.layout.with_size((1, -(-n_values // self.layout.n_channels)))
            n_bytes += self.spectrogram.working_bytes(layout)
            n_values = math.prod(self.spectrogram.map_layout(layout).shape)
        if self.counts:
            n_bytes += self.counts.plan.signal_bytes(n_values) + self.n_counts
            n_bytes += self.stages.plan.sample_bytes
        return n_bytes

    def vector_outputs(
        self, engine: Engine, X: Samples, held_out: HeldOut
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Yields some rows and columns of the features, and the task's output for them."""
        if self.vectors:
            layout = self.layout.for_shape(X.shape[1:])
            padded = held_out.padded or self.vectors.pad(engine, _at_size(X, layout, self.common))
            yield from self.vectors.outputs(engine, padded, held_out.folds)

    def leaf_counts(
        self, engine: Engine, X: Samples, upload: Upload | None = None
    ) -> LeafCounts | None:
        """`upload` brings each block of X to the device, in place of the engine's own method."""
        layout = self.layout.for_shape(X.shape[1:])
        if self.spectrogram and self.counts:
            convert = partial(spectrograms, engine, self.spectrogram, layout=layout, upload=upload)
            return self.counts.counts(engine, X, self.spectrogram.map_layout(layout), None, convert)
        return self.counts.counts(engine, X, layout, upload) if self.counts else None

    def transform(self, engine: Engine, X: Samples, held_out: HeldOut | None = None) -> Array:
        """Returns the features as floats, on X's device."""
        task, first_count = self.task, sum(self.grain_widths)
        arrays, fetch = (np, to_host) if on_host(X) else (engine.arrays, engine.upload)
        features = arrays.empty((len(X), first_count + self.n_counts), task.vector_dtype)
        for rows, columns, output in self.vector_outputs(engine, X, held_out or HeldOut()):
            vectors = task.vectors(engine, output).reshape(len(output), -1)
            features[rows, columns] = fetch(vectors.astype(task.vector_dtype, copy=False))
        if counts := self.leaf_counts(engine, X):
            for rows, codes in counts.blocks(engine):
                features[rows, first_count:] = count_values(fetch(codes))
        return to_input_device(features, X)

    def importances(self, n_threads: int, stored: Array = None, values: Array = ()) -> Floats:
        """Traces importances to a sample's values. By default, all features are equally important.

        `stored` are those of a level's block SCAN, which holds summaries, or else the first of the
        features. `values` are further importances, already traced to a sample of the common size.
        """
        first_count = sum(self.grain_widths)
        features = np.full(first_count + self.n_counts, float(stored is None))
        heat = np.zeros((*self.scanned_layout.size, self.scanned_layout.n_channels))
        if stored is not None and self.stages.summaries:
            heat += self.stages.summaries.spread(stored)
        elif stored is not None:
            features[: len(stored)] = stored
        of_vectors, of_counts = np.split(features, [first_count])
        if self.vectors:
            heat += of_scan(self.vectors, of_vectors, n_threads) * of_vectors.sum()
        if self.counts:
            heat += gains_by_cell(self.counts, of_counts)
        heat.reshape(-1)[: len(values)] += values
        heat = heat.reshape(*heat.shape[:2], self.layout.n_channels, -1).sum(axis=3)  # any bands
        stretched = resized(heat[None], np.array([heat.shape[:2]]), self.layout.size)
        return np.asarray(self.layout.from_images(normalized(stretched))[0])

    def to_state(self) -> State:
        state: State = self.vectors.to_state() if self.vectors else {"task": self.task.to_state()}
        state |= {"axes": self.layout.axes, "shape": list(self.layout.shape)}
        state["has_padding"] = self.layout.has_padding
        state["common_shape"] = self.common and list(self.common.shape)
        state["leaf_counts"] = self.counts and self.counts.to_state()
        state["spectrogram"] = self.spectrogram and self.spectrogram.to_state()
        if self.spectrogram:
            state["n_frames"] = self.scanned_layout.size[1]
        return state | {"stages": self.stages.to_state()}

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        layout, task = layout_from_state(state, "shape"), task_from_state(state["task"])
        require(math.prod(layout.shape) == math.prod(sample_shape), "layouts")
        common = None if state["common_shape"] is None else layout_from_state(state, "common_shape")
        require((common or layout).n_channels == layout.n_channels, "layouts")
        vectors, counts, spectrogram, scanned = None, None, None, common or layout
        if state["spectrogram"] is not None:
            spectrogram = Spectrogram.from_state(state["spectrogram"], layout)
            scanned = spectrogram.map_layout(layout).with_size((1, read(state, "n_frames", int)))
            require(0 < scanned.size[1] <= layout.size[1] and "grains" not in state, "frames")
        if "grains" in state:
            vectors = WindowForests.from_state(state, common or layout, task)
        if common and state["leaf_counts"] is not None:
            counts = LeafCountModel.from_state(state["leaf_counts"], scanned)
        require(vectors or counts, "windows")
        stages = Stages.from_state(state["stages"], scanned)
        require(not (stages.bands and counts and counts.quantizer.is_even), "bands")
        require(stages.summaries or not spectrogram, "frames")
        require((counts and not vectors) or stages.plan == StagePlan(), "windows")
        return cls(layout, common, task, vectors, counts, stages, spectrogram)


def _fit_ferns(
    engine: Engine, plan: ScannerPlan, X: Samples, seed: Seed, deadline: Deadline, shard: Shard
) -> LeafCountModel:
    assert plan.counts is not None
    model = LeafCountModel.fit(engine, plan.counts, X, plan.layout, seed)
    return with_fewer_ferns(model, affordable_share(engine, model, X, plan.layout, deadline, shard))


def _fit_stages(
    engine: Engine,
    plan: ScannerPlan,
    counts: LeafCountModel,
    X: Samples,
    seed: Seed,
    deadline: Deadline,
    shard: Shard,
) -> Stages:
    stages, extra_share = plan.stages, plan.stages.sample_seconds / counts.plan.sample_seconds
    if (
        stages.n_responses
        and affordable_share(engine, counts, X, plan.layout, deadline, shard) < 1 + extra_share
    ):
        stages = StagePlan(stages.summaries)
    drawn = counts.plan.drawn_samples(X, plan.layout, seed)
    signals = counts.counts(engine, drawn, counts.plan.drawn_layout(plan.layout)).signals
    return Stages.fit(engine, stages, signals, seed)


def _at_size(X: Samples, layout: SampleLayout, common: SampleLayout | None) -> Samples:
    if common is None:
        return X
    resize = partial(_resize, layout, common)
    if isinstance(X, Ragged | np.ndarray) and layout != common:  # it may be mostly padding
        return np.concatenate(list(map_batches(X, resize)))
    return reshaped(X, resize)


def _resize(layout: SampleLayout, common: SampleLayout, X: Array) -> Array:
    images = layout.for_shape(X.shape[1:]).as_images(X)
    return common.from_images(resized(images, sample_sizes(images), common.size))
