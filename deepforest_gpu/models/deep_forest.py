"""A fitted deep forest: an optional scan, and then a cascade."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..cascade import Cascade, LevelScorer, make_scorer
from ..cascade.importances import of_cascade
from ..cascade.members import LevelInput
from ..core import Array, Deadline, FittedParts, State, require, take, to_input_device
from ..core.data import Samples, Shard, TrainingData, TrainingSet, shard_of
from ..encoders import VECTORS, FeatureEncoder
from ..encoders.encoder import scanned_columns
from ..encoders.folds import draw_folds
from ..encoders.sparse import Placing, SparseEncoder
from ..engines import Engine, gather_rows, reserve_memory
from ..tasks import Regression, fit_task, task_from_state
from .decoding import Decode
from .held_out import HeldOutOutput
from .invariances import InvarianceChoice
from .multilabel import MultilabelDecoder
from .plan import DeepForestPlan
from .quantiles import CalibrationSamples
from .ranges import MeasuringStage, MeasuringUpload, Ranges
from .spectrogram_choice import SpectrogramChoice
from .target_decoder import Predicted, TargetDecoder

SCORE_BYTES = 2 * 8  # for each class, while scores become probabilities


@dataclass(frozen=True)
class DeepForestModel:
    encoder: FeatureEncoder
    cascade: Cascade
    decoder: TargetDecoder | None = None  # in regression
    multilabel: MultilabelDecoder | None = None
    ranges: Ranges | None = None  # unless an earlier release fitted it

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: DeepForestPlan,
        data: TrainingData,
        deadline: Deadline,
        parts: FittedParts,
    ) -> tuple[Self, HeldOutOutput]:
        """Does all the learning. Samples of weight zero are left out."""
        data = data.with_targets_within(plan.target_bounds).with_reserved(plan.reserved)
        targets, seed = data.targets.nonzero_weight, plan.seed
        task = parts.restore_or_fit("task", partial(fit_task, targets, seed), task_from_state)
        folds, table = draw_folds(plan.folds, targets, seed, engine.upload, parts, "folds"), None
        if (scan := plan.encoder.scanner) and scan.spectrogram_ferns:
            own_seed = seed.child("spectrogram")
            choose = SpectrogramChoice(engine, task, targets, folds, own_seed, parts, deadline)
            scanned = take(scanned_columns(data.X, plan.encoder.static), data.targets.nonzero_rows)
            plan = replace(plan, encoder=replace(plan.encoder, scanner=choose(scan, scanned)))
            del scanned
        if plan.encoder.table:
            table = plan.encoder.table.derive(
                engine, data, folds, plan.folds.first_judged > 0, seed, parts
            )
        config, layout = plan.levels(table.n_features, table.monotonic) if table else plan.levels(0)
        reserve_memory(engine, plan.memory_needs(engine, data, table, config, layout))
        adapt = InvarianceChoice(engine, targets, folds, seed.child("invariances"), parts, deadline)
        scan = plan.encoder.scanner
        upload = MeasuringUpload.if_on_gpu(engine, scan.layout, data.X) if scan else None
        stage = MeasuringStage(engine)
        encoder, samples = FeatureEncoder.fit(
            engine,
            plan.encoder,
            task,
            layout,
            data,
            table,
            seed,
            parts,
            deadline,
            adapt,
            upload,
            stage,
        )
        monotonic = table.monotonic if table else None
        del table
        scorer = _level_scorer(engine, plan, encoder, data)
        training = TrainingSet.build(targets, folds, engine.upload, shard=samples.shard)
        del folds, adapt  # a peer keeps those of all rows only in a narrower type
        inputs = LevelInput.first(samples, deadline)
        cascade, held_out = Cascade.fit(
            config, plan.stopping, scorer, inputs, training, seed.child("levels")
        )
        # Only the quantiles read the codes again.
        shard, codes = samples.shard, samples.codes if isinstance(task, Regression) else None
        del inputs, samples, scorer, training
        measures = upload.measures if upload else None
        ranges = Ranges.of_encoded(engine, plan, encoder, data, measures, stage.extremes)
        model, judged = cls(encoder, cascade, ranges=ranges), plan.folds.judged
        if isinstance(task, Regression) and targets.is_multilabel:
            multilabel = MultilabelDecoder.fit(
                task, gather_rows(engine, shard, held_out, judged), targets[judged]
            )
            model = replace(model, multilabel=multilabel)
        elif isinstance(task, Regression):
            decoder = parts.restore_or_fit(
                "quantiles",
                partial(
                    model._fit_decoder,
                    engine,
                    task,
                    plan,
                    data,
                    Predicted(held_out, codes),
                    shard,
                    monotonic,
                ),
                partial(TargetDecoder.from_state, n_features=encoder.layout.n_features),
            )
            model = replace(model, decoder=decoder)
        del codes
        return model, HeldOutOutput.of(
            engine, held_out, model.class_output, data, plan.folds, shard
        )

    def _fit_decoder(
        self,
        engine: Engine,
        task: Regression,
        plan: DeepForestPlan,
        data: TrainingData,
        held_out: Predicted,
        shard: Shard,
        monotonic: NDArray[np.int8] | None,
    ) -> TargetDecoder:
        """Calibrates the quantiles. `monotonic` has the direction of each feature of a table."""
        targets, folds = data.targets.nonzero_weight, plan.folds
        held_out = Predicted(*(take(part, shard.local(folds.judged)) for part in held_out))
        n_features, weights = self.encoder.layout.n_features, targets.relative_weights
        constrained = []
        if monotonic is not None:
            constrained = (n_features - len(monotonic) + np.flatnonzero(monotonic)).tolist()
        samples = CalibrationSamples(
            n_features, weights, folds.group_numbers, folds.first_judged > 0, constrained
        )
        rows, seed = np.arange(len(targets))[folds.judged], plan.seed.child("quantiles")
        decoder = TargetDecoder.fit(
            engine, task, held_out, samples, targets.y_columns, rows, seed, shard[folds.judged]
        )
        if data.validation and data.validation[1].effective_size >= defaults.forests.MIN_RESERVED:
            X_val, targets_val = data.validation
            own = self.predict(engine, X_val)
            whole = Predicted(*(gather_rows(engine, shard_of(X_val), part) for part in own))
            return decoder.recalibrated(engine, whole, targets_val)
        return decoder

    @property
    def n_classes(self) -> int:
        return self.encoder.task.width if self.multilabel else self.encoder.task.sizes[0]

    @property
    def sample_seconds(self) -> float:
        members = (member for level in self.cascade.levels for member in level.members)
        scanning = self.encoder.scanner.sample_seconds if self.encoder.scanner else 0
        return scanning + sum(member.sample_seconds for member in members)

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to predict one sample of so many values."""
        task, layout = self.encoder.task, self.encoder.layout
        held, making = task.entry_bytes
        outputs = layout.width(VECTORS) * held + task.width * (2 * held + max(making, SCORE_BYTES))
        return self.encoder.sample_bytes(n_values) + outputs

    def class_output(self, engine: Engine, X: Samples) -> Array:
        return self.predict(engine, X).output

    def predict(self, engine: Engine, X: Samples) -> Predicted:
        samples = self.encoder.transform(engine, X)
        return Predicted(self.cascade.predict(samples).vote, samples.codes)

    def staged_predict(self, decode: Decode, engine: Engine, X: Samples) -> tuple[Array, ...]:
        stages = self.cascade.stages(self.encoder.transform(engine, X))
        votes = map(lambda stage: stage[1].vote, stages)  # which keeps no earlier stage alive
        return tuple(decode(engine, vote, X) for vote in votes)

    def class_vectors(self, engine: Engine, X: Samples) -> Array:
        """What the last level would pass on, (n_samples, n_outputs, width)."""
        outputs = self.cascade.predict(self.encoder.transform(engine, X)).passed_on
        vectors = self.encoder.task.vectors(engine, engine.arrays.concatenate(outputs, axis=1))
        return to_input_device(vectors, X)

    @property
    def sparse(self) -> SparseEncoder | None:
        return self.encoder.sparse

    def importances(self, n_threads: int, placing: Placing | None = None) -> NDArray[np.float64]:
        features = of_cascade(self.cascade, self.encoder.layout, self.encoder.task, n_threads)
        return self.encoder.importances(features, n_threads, placing)

    def to_state(self) -> State:
        parts = {"decoder": self.decoder, "multilabel": self.multilabel, "ranges": self.ranges}
        state = {key: part and part.to_state() for key, part in parts.items()}
        return self.encoder.to_state() | {"cascade": self.cascade.to_state()} | state

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        encoder = FeatureEncoder.from_state(state, sample_shape)
        decoder = None
        if state["decoder"] is not None:
            decoder = TargetDecoder.from_state(state["decoder"], encoder.layout.n_features)
        multilabel = MultilabelDecoder.from_state(state["multilabel"])
        widths = [one.task.width for one in (decoder, multilabel) if one]
        require((widths or [0]) == [encoder.task.sizes[1]], "calibrations")
        cascade = Cascade.from_state(state["cascade"], encoder.layout, encoder.task)
        ranges = Ranges.from_state(state["ranges"], math.prod(sample_shape), encoder)
        return cls(encoder, cascade, decoder, multilabel, ranges)


def _level_scorer(
    engine: Engine, plan: DeepForestPlan, encoder: FeatureEncoder, data: TrainingData
) -> LevelScorer:
    judged, scored = plan.folds.judged, data.validation
    targets = scored[1] if scored else data.targets.nonzero_weight[judged]
    if scored is None and plan.scores_training:
        rows = data.targets.nonzero_rows
        if plan.folds.first_judged:
            rows = np.arange(len(data.X))[rows][judged]
        scored = take(data.framed, rows), targets
    scorer = None if plan.scoring is None else make_scorer(plan.scoring, encoder.task, targets)
    if scored is None:
        return LevelScorer(scorer, None, judged)
    inputs = LevelInput.first(encoder.transform(engine, scored[0]))
    return LevelScorer(scorer, (inputs, encoder.task.metric(engine, targets, inputs.shard)), judged)
