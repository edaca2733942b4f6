"""A fitted deep forest: an optional scan, and then a cascade."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..cascade import Cascade, LevelScorer
from ..data import Samples, Targets
from ..engines import Engine
from ..inspection.importances import of_cascade
from ..tasks import Regression
from ..utils import Array, Seed, State, require, take
from ..utils.arrays import to_input_device
from .decoding import Decode, TargetDecoder
from .encoder import FeatureEncoder
from .plan import DeepForestPlan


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
        targets, task = all_targets.nonzero_weight, plan.encoder.task
        encoder, inputs = FeatureEncoder.fit(engine, plan.encoder, X, all_targets, seed)
        inputs.deadline = plan.stopping.deadline
        scorer = LevelScorer(plan.scorer)
        if scored := plan.validation or (
            plan.scores_training and (take(X, all_targets.nonzero_rows), targets)
        ):
            metric = task.metric(engine, scored[1])
            scorer = LevelScorer(plan.scorer, (encoder.transform(engine, scored[0]), metric))
        training = plan.folds.training_set(targets, seed.child("folds"), engine.upload)
        cascade, held_out = Cascade.fit(
            plan.config, plan.stopping, scorer, inputs, training, seed.child("levels")
        )
        del inputs, scorer
        model = cls(encoder, cascade)
        if not isinstance(task, Regression):
            return model
        decoder = TargetDecoder.fit(task, held_out, targets)
        if plan.validation and len(plan.validation[1]) >= defaults.MIN_RESERVED:
            X_val, targets_val = plan.validation
            decoder = decoder.rescaled(model.target_output(engine, X_val), targets_val)
        return replace(model, decoder=decoder)

    @property
    def n_classes(self) -> int:
        return self.encoder.task.sizes[0]

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to predict one sample of so many values."""
        task, layout = self.encoder.task, self.encoder.layout
        held, making = task.entry_bytes
        outputs = layout.n_augmented * held + task.width * (2 * held + making)
        return self.encoder.sample_bytes(n_values) + outputs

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
        return self.encoder.importances(features, n_threads)

    def to_state(self) -> State:
        decoder = self.decoder and self.decoder.to_state()
        return self.encoder.to_state() | {"cascade": self.cascade.to_state(), "decoder": decoder}

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        encoder = FeatureEncoder.from_state(state, sample_shape)
        decoder = None if state["decoder"] is None else TargetDecoder.from_state(state["decoder"])
        require((decoder.task.width if decoder else 0) == encoder.task.sizes[1], "calibrations")
        return cls(
            encoder, Cascade.from_state(state["cascade"], encoder.layout, encoder.task), decoder
        )
