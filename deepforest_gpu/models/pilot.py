"""A small ridge on a few training samples, whose held-out errors settle what a scan should read."""

import logging
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..cascade.members.linear import Columns, pilot_scores
from ..core import Array, Floats, Seed, to_host
from ..core.data import WHOLE, Shard, Targets, TrainingSet
from ..engines import Engine
from ..tasks import Task

logger = logging.getLogger(__name__)


class Pilot:
    """`folds` are those of the fit, so groups stay together."""

    def __init__(
        self, engine: Engine, task: Task, targets: Targets, folds: NDArray[np.uint32]
    ) -> None:
        if targets.labels is not None:
            targets = replace(targets, labels=to_host(targets.labels))
        self.engine, self.targets, self._folds = engine, targets, folds
        self.wanted = task.score_targets(targets)
        is_learnable = TrainingSet.build(targets, folds, np.asarray).is_learnable
        self.weights = targets.relative_weights * (1 if is_learnable is None else is_learnable)

    def held_out(self, columns: Columns, values: Array, shard: Shard = WHOLE) -> Floats:
        """All samples' held-out scores. The `shard`'s `values` in those columns may be lost."""
        weights = self.targets.relative_weights
        return pilot_scores(self.engine, columns, values, self.wanted, weights, self._folds, shard)

    def squared_errors(self, scores: Floats) -> Floats:
        return np.asarray(np.square(scores - self.wanted).sum(axis=1) * self.weights)

    def needs_level(self, blind: Floats, seeing: Floats, points: float, least: float) -> bool:
        """Only a large gain is worth a model that fails once the light or the volume changes.

        Classes must gain so many `points` of accuracy, and other targets `least` in squared error.
        """
        if (labels := self.targets.labels) is None:
            return falls(
                "The level", self.squared_errors(blind), self.squared_errors(seeing), least
            )
        before, after = ((one.argmax(1) != labels) * self.weights for one in (blind, seeing))
        return falls("The level", before, after, points / 100)


def falls(cause: str, before: Floats, after: Floats, least: float) -> bool:
    """Whether the samples' mean error falls by more than `least`, and by more than chance would."""
    gain, noise = (before - after).mean(), (before - after).std() / math.sqrt(len(before))
    message = "%s lowers a pilot's error of %.3g by %.3g, give or take %.3g"
    logger.info(message, cause, before.mean(), gain, noise)
    return bool(gain > max(least, defaults.images.PILOT_MARGIN * noise))


def pilot_rows(targets: Targets, count: int, seed: Seed) -> NDArray[np.intp]:
    """Classes give a few samples each in turn, so that the rare ones have a say."""
    if targets.labels is None or len(targets) <= count:
        return seed.choice(len(targets), count)
    labels, order = to_host(targets.labels), seed.permutation(len(targets))
    order, sizes = order[np.argsort(labels[order], kind="stable")], np.bincount(labels)
    ranks = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
    turns = ranks // defaults.images.PILOT_TURN
    return np.sort(order[np.argsort(turns, kind="stable")[:count]])
