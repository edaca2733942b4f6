"""Cuts a scan's ferns or trees down to as many as a fit has the time for."""

import math
from dataclasses import replace

import numpy as np

from ... import defaults
from ...core import Deadline, take, to_host
from ...core.data import Partitioned, Samples, Shard, Targets, host_rows
from ...core.data.copies import spread
from ...core.trees import Ferns
from ...engines import Engine
from .layout import SampleLayout
from .leaf_counts import LeafCountModel
from .window_plan import WindowForestPlan

TRIAL_SHARE = 1 / 50  # of the time that is left, which is enough to measure the device's speed
MAX_HALVINGS = 16


def affordable_share(
    engine: Engine,
    model: LeafCountModel,
    X: Samples,
    layout: SampleLayout,
    deadline: Deadline,
    shard: Shard,
) -> float:
    """The time that a fit has, over what it takes to count those ferns in X and learn from them.

    Each peer works on its own `shard` of X.
    """
    if deadline.seconds_left == math.inf:
        return math.inf
    quantizing, counting = _sample_seconds(engine, model, X, layout, deadline)
    ridge = defaults.devices.ridge_seconds(len(X), model.plan.n_codes) / model.plan.sample_seconds
    n_own = shard.largest(len(X))
    crediting = defaults.scans.CREDITING_PASSES * model.plan.n_drawn(len(X))
    needed = counting * (n_own + ridge * (n_own / len(X)) + crediting)
    # All samples are quantised and summarised, however few the ferns are.
    left = deadline.seconds_left
    spare = max(left - 2 * n_own * quantizing, defaults.scans.MIN_FERN_TIME_SHARE * left)
    return defaults.scans.SCAN_TIME_SHARE * spare / max(needed, 1e-9)


def with_fewer_ferns(model: LeafCountModel, share: float) -> LeafCountModel:
    """Keeps about that share of the ferns. Whole dilations go first, as each has its own planes."""
    if share >= 1:
        return model
    dilations = np.array(model.plan.dilations)
    n_kept = max(defaults.scans.MIN_DILATIONS, math.ceil(share * len(dilations)))
    chosen, kept = dilations[spread(len(dilations), n_kept)], []
    share = min(1, max(share * len(dilations) / len(chosen), defaults.scans.MIN_FERN_SHARE))
    for ferns in model.ferns:
        if ferns.spec.dilation in chosen:
            count = max(1, int(ferns.spec.n_ferns * share))
            kept.append(Ferns(replace(ferns.spec, n_ferns=count), ferns.tests[:count]))
    return replace(model, plan=replace(model.plan, specs=[one.spec for one in kept]), ferns=kept)


def with_smaller_forests(
    engine: Engine, plan: WindowForestPlan, targets: Targets, deadline: Deadline
) -> WindowForestPlan:
    """Halves the trees and their windows, until the time should cover the first grain.

    Only the speed of a CPU is known beforehand, so other engines keep their forests.
    """
    if engine.device != "cpu" or engine.peers.size > 1:
        return plan
    shape, n_folds = replace(plan.shape, grains=plan.shape.grains[:1]), plan.folds.n_folds
    n_windows = len(targets) * math.prod(shape.grains[0].positions(shape.layout.size))
    seconds = defaults.scans.GRAIN_TIME_SHARE * deadline.seconds_left * engine.n_threads
    for _ in range(MAX_HALVINGS):
        walking = n_windows * sum(one.n_trees for one in plan.forests) / n_folds
        growing = replace(plan, shape=shape).workload(targets).cpu_seconds
        if growing + walking * defaults.devices.WALK_SECONDS <= seconds:
            break
        max_windows = max(defaults.scans.MIN_WINDOWS, min(plan.max_windows, n_windows) // 2)
        forests = [
            replace(
                one,
                n_trees=n_folds * math.ceil(one.n_trees / n_folds / 2),
                max_rows=min(one.max_rows, max_windows),
            )
            for one in plan.forests
        ]
        plan = replace(plan, forests=forests, max_windows=min(plan.max_windows, max_windows))
    return plan


def _sample_seconds(
    engine: Engine, model: LeafCountModel, X: Samples, layout: SampleLayout, deadline: Deadline
) -> tuple[float, float]:
    """Times quantising and counting for ever more samples, as a GPU is quick only on many."""
    count, most = 2, model.plan.n_drawn(len(X))
    while True:
        rows = np.linspace(0, len(X) - 1, min(count, most)).astype(np.intp)
        some = host_rows(X, rows) if isinstance(X, Partitioned) else take(X, rows)
        first = deadline.seconds_left
        counts = model.counts(engine, some, layout)
        before = deadline.seconds_left
        to_host(counts.codes(engine, slice(None))[-1])  # which waits for the device
        seconds = before - deadline.seconds_left
        if count >= most or seconds > TRIAL_SHARE * before:
            return (first - before) / len(rows), seconds / len(rows)
        count *= 4
