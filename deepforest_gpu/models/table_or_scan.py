"""Fits a table of curves or sounds both as a table and as a scan, and keeps the better."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import Deadline, FittedParts, take, to_host
from ..core.data import Groups, Targets, TrainingData
from ..engines import Engine
from .deep_forest import DeepForestModel
from .drifting import DriftingModel
from .held_out import HeldOutOutput
from .plan import DeepForestPlan
from .prefixed_parts import PrefixedParts

logger = logging.getLogger(__name__)

Fitted: TypeAlias = tuple[DeepForestModel, HeldOutOutput]


def fit_table_or_scan(
    engine: Engine, plan: DeepForestPlan, data: TrainingData, deadline: Deadline, parts: FittedParts
) -> Fitted:
    """Fits the plan, or else its rival `as_scan`, if it has one and that predicts better."""
    budget = engine.memory_budget

    def fit(own: DeepForestPlan, samples: TrainingData, name: str, share: float = 1) -> Fitted:
        """`name` marks its parts in a checkpoint, and `share` is of the time that is left."""
        engine.memory_budget = budget
        own_parts = PrefixedParts(parts, name) if name else parts
        return DriftingModel.fit(engine, own, samples, deadline.share(share), own_parts)

    if (as_scan := plan.as_scan) is None:
        return DriftingModel.fit(engine, plan, data, deadline, parts)
    if plan.scans_first:
        scan = _if_affordable(engine, lambda: fit(as_scan, data, "scan"), Deadline())
        if scan and (
            deadline.has_passed or _is_clearly_sound(scan[0], data.targets.nonzero_weight)
        ):
            return scan
        table = fit(plan, data, "")
        return scan if scan and _scan_wins(plan, table[0], scan[0]) else table
    if (subsample := plan.subsample) is None:
        table = fit(plan, data, "", 1 / 2)
        scan = _if_affordable(engine, lambda: fit(as_scan, data, "scan"), deadline)
        return scan if scan and _scan_wins(plan, table[0], scan[0]) else table

    def scan_if_better() -> Fitted | None:
        some, share = some_samples(data, subsample.rows), defaults.tables.SUBSAMPLE_TIME_SHARE
        table = fit(subsample.table, some, "subsample-table", share)[0]
        scan = fit(subsample.scan, some, "subsample-scan", share)[0]
        return fit(as_scan, data, "scan") if _scan_wins(plan, table, scan) else None

    return _if_affordable(engine, scan_if_better, deadline) or fit(plan, data, "")


def some_samples(data: TrainingData, rows: NDArray[np.intp]) -> TrainingData:
    """The data of those rows alone, which must ascend."""
    groups, originals = data.groups, None
    if groups.originals is not None:
        _, firsts, places = np.unique(
            groups.originals[rows], return_index=True, return_inverse=True
        )
        originals = firsts[places]
    together = None if groups.together is None else groups.together[rows]
    groups = Groups(None, together, originals, groups.are_runs)
    return replace(data, X=take(data.X, rows), targets=data.targets[rows], groups=groups)


def _if_affordable(
    engine: Engine, fit_scan: Callable[[], Fitted | None], deadline: Deadline
) -> Fitted | None:
    """Nobody asked for the scan, so it must not break limits that the table keeps."""
    try:
        return None if deadline.has_passed else fit_scan()
    except MemoryError as error:
        if engine.peers.size > 1 and "memory_limit is" not in str(error):
            raise  # this peer alone ran out, and the others are still in the scan
        message = f"The rows of X are signals, but a scan of them is left out. {error}"
        warnings.warn(message, stacklevel=2)
        return None


def _is_clearly_sound(scan: DeepForestModel, targets: Targets) -> bool:
    """Whether spectrograms alone predict the targets, which then do not hang on single columns."""
    weights = targets.relative_weights
    if targets.labels is not None:
        variance = 1 - np.square(np.bincount(to_host(targets.labels), weights) / len(weights)).sum()
    else:
        deviations = targets.y_columns - np.average(targets.y_columns, axis=0, weights=weights)
        variance = np.average(np.square(deviations).mean(axis=1), weights=weights)
    is_learned = scan.cascade.errors[0, 0] < (1 - defaults.sound.MIN_SOUND_SCORE) * variance
    return bool(is_learned and scan.encoder.scanner and scan.encoder.scanner.spectrogram)


def _scan_wins(plan: DeepForestPlan, table: DeepForestModel, scan: DeepForestModel) -> bool:
    """Compares the first levels, since the held-out scores of later ones are biased."""
    errors = [one.cascade.errors[0, 0] for one in (table, scan)]
    scores = [one.cascade.scores[0] for one in (table, scan)]
    # Scores on the training samples would favour whichever model remembers them.
    wins = errors[1] < errors[0] if plan.scores_training else scores[1] > scores[0]
    if plan.subsample:  # a table gains more from the further samples, so the lead must be clear
        wins &= errors[1] < (1 - defaults.tables.MIN_SCAN_LEAD) * errors[0]
    message = "The rows score %.4f as a table and %.4f as a scan, so the %s is chosen"
    logger.info(message, *scores, "scan" if wins else "table")
    return bool(wins)
