"""A fitted deep forest: an optional scan, and then a cascade."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..cascade import Cascade, LevelConfig, LevelScorer, StoppingRule
from ..data import Bins, FoldPlan, Samples, Targets
from ..data.binning import binning_needs
from ..engines import Engine
from ..inspection.importances import of_cascade, of_scan
from ..members import InputLayout, LevelInput
from ..scanning import PaddedInput, ScanModel, ScanPlan
from ..tasks import Regression, Task, task_from_state
from ..utils import Array, MemoryNeed, Seed, State, limits, read, require, take
from ..utils.arrays import to_input_device
from ..utils.state import read_list
from .decoding import Decode, TargetDecoder


@dataclass(frozen=True)
class DeepForestPlan:
    """Everything about a fit that is checked and settled before an engine starts."""

    task: Task
    layout: InputLayout
    config: LevelConfig
    stopping: StoppingRule
    folds: FoldPlan
    scan: ScanPlan | None
    scorer: Callable[[NDArray[np.float64]], float] | None
    validation: tuple[Samples, Targets] | None
    scores_training: bool  # whether levels are scored on the training samples, as if they were new

    def memory_needs(
        self, X: Samples, all_targets: Targets, is_remote: bool, engine: Engine
    ) -> Iterator[MemoryNeed]:
        targets, layout = all_targets.nonzero_weight, self.layout
        n_scored = (
            len(self.validation[1]) if self.validation else len(targets) * self.scores_training
        )
        n_samples = len(targets) + n_scored
        sample_bytes = layout.sample_bytes + is_remote * layout.n_augmented  # a copy to send
        remedy = "the number of samples" + (" or of cells" if self.scan else "")
        yield MemoryNeed(n_samples * sample_bytes, "the levels' input", remedy)
        n_columns = self.scan.shape.layout.n_channels if self.scan else layout.n_features
        yield from binning_needs(X, len(targets), n_columns)
        yield from self.folds.memory_needs(targets)
        held, making = (n_samples * self.task.width * size for size in self.task.entry_bytes)
        yield MemoryNeed(2 * held, "the votes of the last level and the best")
        n_bytes = (self.config.n_outputs + 1) * held + (making if making > held else 0)
        remedy = "the number of forests or the number of samples"
        yield MemoryNeed(n_bytes, "a level's vectors", remedy, transient=True)
        n_trained = self.folds.max_trained(len(targets))
        n_features = max(layout.block_widths) + layout.n_augmented
        for member in (*self.config.members, *self.config.alternative):
            yield from member.memory_needs(engine, targets, n_trained, n_features)
        if self.scan:
            yield from self.scan.memory_needs(engine, targets, n_scored)


@dataclass(frozen=True)
class FeatureEncoder:
    """Turns samples into a first level's input: by binning a table, or by a scan."""

    task: Task
    layout: InputLayout
    source: Bins | ScanModel

    @classmethod
    def fit(
        cls, engine: Engine, plan: DeepForestPlan, X: Samples, targets: Targets, seed: Seed
    ) -> tuple[Self, LevelInput]:
        """Also returns X's input, in which any scanned features are held out."""
        if plan.scan is None:
            X = X if plan.layout.value_dtype else engine.stage(X)  # values are read on the host
            encoder = cls(plan.task, plan.layout, Bins.of_table(engine, X, seed.child("bins")))
            return encoder, encoder.transform(engine, X)
        scan_seed = plan.scan.seed or seed.child("scan")
        scan, padded, folds = ScanModel.fit(engine, plan.scan, X, targets, scan_seed)
        encoder = cls(plan.task, plan.layout, scan)
        return encoder, encoder.transform(engine, X, padded, folds)

    def transform(
        self, engine: Engine, X: Samples, padded: PaddedInput | None = None, folds: Array = None
    ) -> LevelInput:
        inputs, source = LevelInput(engine, self.task, self.layout, len(X)), self.source
        if isinstance(source, Bins):
            inputs.write_table(X, source)
        else:
            for part in source.outputs(engine, padded or source.pad(engine, X), folds):
                inputs.write_output(*part)
        return inputs


@dataclass(frozen=True)
class DeepForestModel:
    encoder: FeatureEncoder
    cascade: Cascade
    decoder: TargetDecoder | None = None  # in regression

    @classmethod
    def fit(
        cls, engine: Engine, plan: DeepForestPlan, X: Samples, all_targets: Targets, seed: Seed
    ) -> Self:
        """Samples of weight zero are left out."""
        X, targets = take(X, all_targets.nonzero_rows), all_targets.nonzero_weight
        encoder, inputs = FeatureEncoder.fit(engine, plan, X, targets, seed)
        scorer = LevelScorer(plan.scorer)
        if scored := plan.validation or (plan.scores_training and (X, targets)):
            metric = plan.task.metric(engine, scored[1])
            scorer = LevelScorer(plan.scorer, (encoder.transform(engine, scored[0]), metric))
        training = plan.folds.training_set(targets, seed.child("folds"), engine.upload)
        cascade, held_out = Cascade.fit(
            plan.config, plan.stopping, scorer, inputs, training, seed.child("levels")
        )
        del inputs, scorer
        model = cls(encoder, cascade)
        if not isinstance(plan.task, Regression):
            return model
        decoder = TargetDecoder.fit(plan.task, held_out, targets)
        if plan.validation and len(plan.validation[1]) >= defaults.MIN_RESERVED:
            X_val, targets_val = plan.validation
            decoder = decoder.rescaled(model.target_output(engine, X_val), targets_val)
        return replace(model, decoder=decoder)

    @property
    def scan(self) -> ScanModel | None:
        return self.encoder.source if isinstance(self.encoder.source, ScanModel) else None

    @property
    def n_classes(self) -> int:
        return self.encoder.task.sizes[0]

    @property
    def sample_bytes(self) -> int:
        """The working memory to predict one sample."""
        task, layout = self.encoder.task, self.encoder.layout
        held, making = task.entry_bytes
        outputs = layout.n_augmented * held + task.width * (2 * held + making)
        encoding = self.scan.sample_bytes if self.scan else layout.n_features
        return layout.sample_bytes + encoding + outputs

    def class_output(self, engine: Engine, X: Samples) -> Array:
        return self.cascade.predict(self.encoder.transform(engine, X)).vote

    target_output = class_output

    def staged_predict(self, decode: Decode, engine: Engine, X: Samples) -> tuple[Array, ...]:
        stages = self.cascade.staged_predict(self.encoder.transform(engine, X))
        return tuple(decode(engine, vote, X) for vote in map(attrgetter("vote"), stages))

    def class_vectors(self, engine: Engine, X: Samples) -> Array:
        """What the last level would pass on, (n_samples, n_outputs, width)."""
        outputs = self.cascade.predict(self.encoder.transform(engine, X)).passed_on
        vectors = self.encoder.task.vectors(engine, engine.arrays.concatenate(outputs, axis=1))
        return to_input_device(vectors, X)

    def importances(self, n_threads: int) -> NDArray[np.float64]:
        features = of_cascade(self.cascade, self.encoder.layout, self.encoder.task, n_threads)
        return of_scan(self.scan, features, n_threads) if self.scan else features

    def to_state(self) -> State:
        layout = self.encoder.layout
        return {
            "task": self.encoder.task.to_state(),
            "block_widths": layout.block_widths,
            "n_augmented": layout.n_augmented,
            "value_dtype": layout.value_dtype,
            "scan" if self.scan else "bins": self.encoder.source.to_state(),
            "cascade": self.cascade.to_state(),
            "decoder": self.decoder and self.decoder.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        task, widths = task_from_state(state["task"]), [math.prod(sample_shape)]
        source: Any
        if "scan" in state:
            source = ScanModel.from_state(state["scan"], sample_shape)
            require(source.shape.task.sizes == task.sizes, "sizes")
            widths = source.shape.grain_widths
        else:
            source = Bins.from_state(state["bins"], widths[0])
        blocks, n_augmented = read_list(state, "block_widths", int), read(state, "n_augmented", int)
        require(blocks in (widths, [sum(widths)]) and n_augmented <= limits.MAX_FEATURES, "sizes")
        require(state["value_dtype"] in (None, "float32", "float64"), "sizes")
        layout = InputLayout(blocks, n_augmented, state["value_dtype"])
        decoder = None if state["decoder"] is None else TargetDecoder.from_state(state["decoder"])
        require((decoder.task.width if decoder else 0) == task.sizes[1], "calibrations")
        cascade = Cascade.from_state(state["cascade"], layout, task)
        return cls(FeatureEncoder(task, layout, source), cascade, decoder)
