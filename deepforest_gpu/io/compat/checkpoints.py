"""Goes on with a checkpoint of format 1 or 2, which holds members but no plan and no encoders.

Its plan is today's, changed just so far that the finished members keep their places, their folds
and their input. That plan and the encoders are then saved beside them.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ... import defaults
from ...cascade import LevelConfig, Pruning
from ...cascade.members import BoostedMemberSpec, ForestMemberSpec, LinearMemberSpec, MemberSpec
from ...cascade.members.boosted.booster import count_outputs
from ...core import Floats, Seed, State, is_word, take
from ...core.data import Groups, Targets, TrainingData, host_rows
from ...encoders.encoder import scanned_columns
from ...encoders.scan import StagePlan
from ...encoders.scan.signals import TOP_VALUE, SignalQuantizer
from ...inputs import TableEncoder
from ...models import DeepForestPlan
from .. import fingerprint, model_file
from ..checkpoint import UNFIT, Checkpoint, Planner, member_files
from . import checkpoint_1, column_types, format_1

LEVELS, PILOT, QUANTILES = Seed(0).child("levels", "trial", "quantiles").path


class OlderCheckpoint(Checkpoint):
    def __init__(self, folder: Path, manifest: State) -> None:
        self._is_format_1 = manifest["version"] == 1
        super().__init__(folder, manifest)

    def table_for(self, X: Any) -> TableEncoder | None:
        if self._stored is None:
            return column_types.table_encoder(X, self._is_format_1)
        return super().table_for(X)

    def plan_again(
        self,
        saved: dict[str, str],
        estimator: BaseEstimator,
        data: TrainingData,
        table: TableEncoder | None,
        planner: Planner,
    ) -> DeepForestPlan:
        is_auto = is_word(estimator.forests, "auto")
        bounds = None if data.targets.has_labels else _older_bounds(data.targets)
        data = replace(data.with_targets_within(bounds), may_stay_sparse=False)
        if self._is_format_1:  # copies of a sample did not share a fold
            data = replace(data, groups=Groups(data.groups.given, data.groups.given))
        elif data.groups.given is None:  # nor did windows that overlap
            data = replace(data, groups=Groups(None, data.groups.originals, data.groups.originals))
        data = replace(data, groups=replace(data.groups, pairs_mirror_images=False))
        if self._is_format_1 and is_auto:
            plan = _plan_forests_alone(estimator, data, planner)
        else:
            plan = planner(estimator, data)
        stopping = replace(plan.stopping, guards_accuracy=False)
        plan = replace(plan, later=None, as_scan=None, subsample=None)  # a table had one model
        plan = _with_older_table(replace(plan, target_bounds=bounds, stopping=stopping))
        # The targets, the weights and the folds were hashed as planned, and not as they were given.
        entries = fingerprint.entries(estimator, data.with_reserved(plan.reserved), table, plan)
        folds = ((one.group_numbers, one.folds) for one in fingerprint.fold_plans(plan))
        entries["folds"] = fingerprint.digest(array for pair in folds for array in pair)
        compare = checkpoint_1.differences if self._is_format_1 else fingerprint.differences
        changed = compare(estimator, entries, saved)
        usual = str(
            defaults.forests.patience(not data.targets.has_labels)
        )  # which is now called "auto"
        is_as_patient = saved.get("patience", usual) == str(stopping.patience)
        self.refuse(changed - {"patience"} if is_as_patient else changed)
        if finished := dict(self._finished_members()):
            plan = _with_older_scan(plan, data, estimator)
        if not is_auto:
            return plan
        return replace(plan, config=_with_finished(plan, finished, estimator, data.targets))

    def _finished_members(self) -> Iterator[tuple[tuple[int, int], type[MemberSpec]]]:
        """Yields the level and the place of each, which its seed tells, and its kind."""
        with suppress(*UNFIT):  # the fit will warn of that file when it gets there
            for path in member_files(self.folder):
                saved, _ = self.read_file(path)
                match saved["seed"]:
                    case [_, part, *_] if part == QUANTILES:  # which came after the last level
                        yield (QUANTILES, 0), ForestMemberSpec
                    case [_, part, level, place] if part == LEVELS and "forest" in saved:
                        yield (level, place), ForestMemberSpec
                    case [_, part, level, place] if part == LEVELS:
                        is_ridge = "held_out" in saved["result"]
                        yield (level, place), LinearMemberSpec if is_ridge else BoostedMemberSpec

    def validation_digest(self, plan: DeepForestPlan, data: TrainingData) -> str:
        reserved = data.with_targets_within(plan.target_bounds).with_reserved(plan.reserved)
        return fingerprint.validation_digest(plan, reserved, has_weights=not self._is_format_1)

    def read_file(self, path: Path) -> tuple[State, str]:
        saved, version, checksum = model_file.read(path)
        if version == 1 and self._is_format_1:  # it records no lineage
            forest = format_1.forest(saved["trees"])
            saved = {"lineage": self._lineage, "seed": saved["order"]["seed"], "forest": forest}
        return saved, checksum

    def extend_lineage(self, name: str, checksum: str, is_new: bool) -> None:
        if name.startswith("forest-"):  # the older lineage runs through the members alone
            super().extend_lineage(name, checksum, is_new)


def _with_older_table(plan: DeepForestPlan) -> DeepForestPlan:
    """All folds' models learned from the same statistics of categories, and read any counter."""
    if (table := plan.encoder.table) is None or table.roles is None:
        return plan
    roles = replace(table.roles, follows_folds=False, counters=[])
    table = replace(table, roles=roles if roles.categorical or roles.dates else None)
    return replace(plan, encoder=replace(plan.encoder, table=table))


def _older_bounds(targets: Targets) -> Floats | None:
    """Up to three targets at each end were clipped, from 1,000 times the others' range away."""
    ordered = np.sort(targets.nonzero_weight.y_columns, axis=0)
    if len(ordered) < 36:
        return None
    low, high = ordered[3], ordered[-4]
    usual = (np.maximum(low - ordered, ordered - high) / 1000 <= high - low) | (low == high)
    within = np.where(usual, ordered, np.nan)
    return None if usual.all() else np.array([np.nanmin(within, 0), np.nanmax(within, 0)])


def _with_older_scan(
    plan: DeepForestPlan, data: TrainingData, estimator: BaseEstimator
) -> DeepForestPlan:
    """Ferns read even steps, over three times the range of nearly all of a channel's values.

    A sequence had up to 2,048 of them.
    """
    scan = plan.encoder.scanner
    if scan is None or scan.counts is None:
        return plan
    rows = data.with_reserved(plan.reserved).targets.nonzero_rows
    X = take(scanned_columns(data.X, plan.encoder.static), rows)
    seed = (scan.seed or plan.seed.child("scan")).child("counts")
    images = scan.layout.as_images(host_rows(X, scan.counts.drawn_rows(len(X), seed)))
    ends = np.zeros((2, images.shape[3]))
    for channel, values in enumerate(np.moveaxis(images, 3, 0)):
        if len(finite := values[np.isfinite(values)]):
            usual = np.quantile(finite, [0.001, 1 - 0.001], method="nearest")
            ends[:, channel] = usual if usual[0] < usual[1] else (finite.min(), finite.max())
    low, high = ends.clip(-1e307, 1e307)
    span = np.where(high > low, high - low, np.maximum(np.abs(low), 1))
    quantizer = SignalQuantizer(low - span, 3 * span / TOP_VALUE, is_even=True)
    if scan.stages.summaries and not plan.encoder.table:  # the ridge was the only member
        plan = replace(plan, config=LevelConfig(plan.config.members[:1]))
    counts, size = replace(scan.counts, even_quantizer=quantizer), scan.counts.layout.size
    if scan.layout.is_sequence and is_word(getattr(estimator.scanner, "n_ferns", "auto"), "auto"):
        n_windows = len(X) * min(counts.max_positions, size[1])
        total = max(256, min(2048, round(6 * 10**9 / n_windows / 64) * 64))
        counts = replace(
            counts, specs=defaults.scans.fern_specs(total, counts.dilations, size, True)
        )
    scan = replace(scan, counts=counts, stages=StagePlan(), spectrogram_ferns=0)
    return replace(plan, encoder=replace(plan.encoder, scanner=scan))


def _plan_forests_alone(
    estimator: BaseEstimator, data: TrainingData, planner: Planner
) -> DeepForestPlan:
    """In format 1, "auto" meant forests, which read a table as it is and a scan's class vectors."""
    listed = copy.copy(estimator)
    listed.forests = ["random"]
    plan = planner(listed, data)
    targets = data.with_reserved(plan.reserved).targets.nonzero_weight
    member: Any = plan.config.members[0]
    first, other = (
        [replace(member, forest=spec) for spec in specs]
        for specs in defaults.forests.level_forests(
            estimator.n_trees, len(targets), not targets.n_classes
        )
    )
    return replace(plan, config=replace(plan.config, members=first, alternative=other))


def _with_finished(
    plan: DeepForestPlan,
    finished: dict[tuple[int, int], type[MemberSpec]],
    estimator: BaseEstimator,
    targets: Targets,
) -> LevelConfig:
    """The plan's level, rearranged so that it begins with the finished members."""
    config, has_pilot = plan.config, (PILOT, 0) in finished
    kinds = [ForestMemberSpec] * has_pilot + [one for (at, _), one in finished.items() if at == 0]
    if not kinds:
        return config
    n_outputs = count_outputs(targets.n_classes, targets.n_targets)
    usual = estimator.n_trees, len(targets), n_outputs, not targets.n_classes
    stand_ins: dict[type[MemberSpec], MemberSpec] = {
        ForestMemberSpec: ForestMemberSpec(
            defaults.forests.level_forest("extra", usual[0], usual[3])
        ),
        BoostedMemberSpec: BoostedMemberSpec(defaults.tables.level_booster(*usual)),
        LinearMemberSpec: LinearMemberSpec(),
    }
    is_complete = any(level not in (0, PILOT) for level, _ in finished)  # of the first level

    random_forest = config.pruning and config.pruning.random_forest  # which they did not have

    def rearranged(members: Sequence[MemberSpec]) -> list[MemberSpec]:
        others, placed = list(members), []
        for kind in kinds:
            alike = [one for one in others if type(one) is kind and one != random_forest]
            placed.append(others.pop(others.index(alike[0])) if alike else stand_ins[kind])
        placed = [replace(one, table_widths=MemberSpec.table_widths) for one in placed]
        return placed if is_complete else placed + others

    pruning = config.pruning
    if is_complete and pruning:  # later levels read the members that these rules kept
        pruning = Pruning(0.2 if n_outputs > 10 else 0.04, 0.3, 3)
    alternative = rearranged(config.alternative or config.members) if has_pilot else []
    members = rearranged(config.members)
    return replace(config, members=members, alternative=alternative, pruning=pruning)
