"""From a deep forest's arguments to what each of its levels is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ... import defaults
from ...cascade import LevelConfig, Pruning
from ...cascade.members import (
    BoostedMemberSpec,
    ForestMemberSpec,
    LinearMemberSpec,
    MemberSpec,
    SparseLinearMemberSpec,
)
from ...cascade.members.boosted.booster import count_outputs
from ...core import check_choice, check_integer, checks, is_word
from ...core.data import Targets
from ...core.trees import ForestSpec
from ...core.trees.inner_nodes import RELATIVES
from ...encoders import LEAF_COUNTS, SIGNALS, TABLE, VECTORS
from ...encoders.scan.plan import ScannerPlan
from ...encoders.sparse import SparsePlan
from ...encoders.table import TablePlan
from .boosting import BoostingParams
from .forest import check_tree_count
from .members import (
    check_forest_member,
    check_learner,
    check_member_list,
    check_other_member,
    named_booster,
)


@dataclass(kw_only=True, eq=False, repr=False)
class LevelParams:
    """The arguments that shape a level. `DeepForestClassifier` describes them."""

    forests: Any = "auto"
    n_trees: int = 100
    max_depth: int | None = None
    min_samples_leaf: int | None = None
    class_vector: Any = ("leaf",)
    vote: str = "auto"
    final_estimator: Any = None


def lists_kind(model: LevelParams, *kinds: str) -> bool:
    members = model.forests if checks.is_list(model.forests) else ()
    return any(
        is_word(one, kind) or (kind == "boosted" and isinstance(one, BoostingParams))
        for one in members
        for kind in kinds
    )


def plan_level(
    model: LevelParams,
    targets: Targets,
    n_folds: int,
    scanner: ScannerPlan | None,
    table: TablePlan | None,
) -> LevelConfig:
    is_constrained = table is not None and table.directions is not None
    has_counts = scanner is not None and scanner.counts is not None
    # Even a level without trees must refuse wrong values of these.
    _check_relatives(model)
    _check_limits(model)
    if not is_word(model.forests, "auto"):
        ridge: MemberSpec = (
            LinearMemberSpec(reads=(LEAF_COUNTS,)) if has_counts else LinearMemberSpec()
        )
        if table and table.sparse:
            ridge = SparseLinearMemberSpec(sparse=table.sparse)
        config = LevelConfig(_listed_members(model, targets, n_folds, ridge))
    else:
        config = _default_level(model, targets, n_folds, scanner, table)
    if model.final_estimator is not None:
        final = check_learner("final_estimator", model.final_estimator, targets)
        config = replace(config, final_estimator=final)
    are_allowed = (one.obeys_constraints or one.reads == (LEAF_COUNTS,) for one in config.members)
    if is_constrained and (config.final_estimator is not None or not all(are_allowed)):
        raise ValueError(
            "Only boosted members obey monotonic_cst. Leave forests at 'auto' or list only those,"
            " and give no final_estimator."
        )
    vote = check_choice("vote", model.vote, ("auto", "weighted", "mean"))
    if vote == "mean":  # in which a member that must earn its place would only add noise
        members = [member for member in config.members if not member.min_share]
        return replace(config, members=members, pruning=None)
    has_scores = any(member.gives_scores for member in config.members)
    is_calibrated = [member.reads for member in config.members] == [(LEAF_COUNTS,)]
    return replace(config, weighted=vote == "weighted" or (has_scores and not is_calibrated))


def _listed_members(
    model: LevelParams, targets: Targets, n_folds: int, ridge: MemberSpec
) -> list[MemberSpec]:
    members = []
    for entry in check_member_list(model.forests):
        member: MemberSpec
        if spec := check_forest_member(
            entry, model.n_trees, targets, n_folds, defaults.forests.level_forest
        ):
            member = ForestMemberSpec(spec, _check_relatives(model))
        else:
            member = check_other_member(entry, model.n_trees, targets, n_folds, ridge)
        # The limits on trees do not reach a member that the user has configured.
        members.append(member.limited(*_check_limits(model)) if isinstance(entry, str) else member)
    return members


def _default_level(
    model: LevelParams,
    targets: Targets,
    n_folds: int,
    scanner: ScannerPlan | None,
    table: TablePlan | None,
) -> LevelConfig:
    n_trees = check_tree_count("n_trees", model.n_trees, n_folds)
    n_samples = len(targets.nonzero_weight)
    ridge = LinearMemberSpec(reads=(LEAF_COUNTS,), prior_weight=defaults.scans.COUNTS_PRIOR_WEIGHT)
    on_counts: list[MemberSpec] = [ridge] if scanner and scanner.counts else []
    if table and table.directions is not None:
        return LevelConfig([*_default_boosters(model, targets, n_trees, True), *on_counts])
    if not scanner and n_samples >= defaults.tables.MIN_MIXED_SAMPLES:
        if table and table.sparse:
            return _sparse_level(model, targets, n_trees, table.sparse)
        return _table_level(model, targets, n_trees)
    if scanner and not (scanner.vectors or table):
        forests = _default_forests(model, defaults.scans.scan_forests(n_trees))
        shares = (
            defaults.scans.SCAN_MIN_SHARE,
            defaults.scans.SCAN_REGROWN_SHARE,
            defaults.tables.MAX_REGROWN,
        )
        return LevelConfig(
            [*on_counts, *forests, *_ridge_on_signals(scanner, n_samples)],
            pruning=Pruning(*shares, forests[-1], defaults.scans.SCAN_LEVEL_MARGIN),
        )
    first, other = (
        _default_forests(model, forests)
        for forests in defaults.forests.level_forests(n_trees, n_samples, not targets.n_classes)
    )
    if scanner and scanner.stages.summaries:  # among which a few static columns would be lost
        first, other = (
            [replace(one, reads=(TABLE, VECTORS)) for one in own] for own in (first, other)
        )
        on_counts += _default_forests(model, defaults.scans.scan_forests(n_trees)[-1:])
    return LevelConfig([*first, *on_counts], alternative=[*other, *on_counts] if other else [])


def _ridge_on_signals(scanner: ScannerPlan, n_samples: int) -> list[MemberSpec]:
    """The ridge on a sequence's own values, if that is cheap.

    It wins where the steps are aligned and only fine differences tell, as in spectra.
    """
    if not (scanner.counts and scanner.layout.is_sequence):
        return []
    n_values, rules = math.prod(scanner.counts.layout.shape), defaults.scans
    if n_values > rules.MAX_SIGNAL_VALUES or min(n_values, n_samples) > rules.MAX_SIGNAL_SOLVE:
        return []
    prior, least = rules.SIGNALS_PRIOR_WEIGHT, rules.MIN_SIGNAL_SHARE
    return [LinearMemberSpec(reads=(SIGNALS,), prior_weight=prior, min_share=least)]


def _table_level(model: LevelParams, targets: Targets, n_trees: int) -> LevelConfig:
    specs = defaults.tables.table_forests(
        n_trees, len(targets.nonzero_weight), not targets.has_labels
    )
    forests = _default_forests(model, specs)
    linear = LinearMemberSpec(table_widths=(0, defaults.tables.MAX_LINEAR_FEATURES))
    # Boosting comes first, since it can stop at any moment for a time limit.
    members = [*_default_boosters(model, targets, n_trees, False), linear, *forests]
    min_share = defaults.tables.min_share(count_outputs(targets.n_classes, targets.n_targets))
    pruning = Pruning(
        min_share, defaults.tables.REGROWN_SHARE, defaults.tables.MAX_REGROWN, forests[-1]
    )
    return LevelConfig(members, pruning=pruning)


def _sparse_level(
    model: LevelParams, targets: Targets, n_trees: int, sparse: SparsePlan
) -> LevelConfig:
    """The ridge is the strongest member on words, so it comes first, in case of a time limit."""
    n_samples, n_features = len(targets.nonzero_weight), sparse.n_chosen + len(sparse.columns.table)
    n_outputs = count_outputs(targets.n_classes, targets.n_targets)
    members: list[MemberSpec] = [
        SparseLinearMemberSpec(sparse=sparse, prior_weight=defaults.text.RIDGE_PRIOR_WEIGHT)
    ]
    if n_outputs <= defaults.text.MAX_BOOSTED_OUTPUTS:
        booster = defaults.text.booster(named_booster(n_trees, targets), n_features)
        members.append(BoostedMemberSpec(booster).limited(*_check_limits(model)))
    members += _default_forests(model, [defaults.text.forest(n_trees, n_samples)])
    shares = defaults.tables.min_share(n_outputs), defaults.tables.REGROWN_SHARE
    pruning = Pruning(*shares, defaults.tables.MAX_REGROWN, members[-1], defaults.text.LEVEL_MARGIN)
    if sparse.columns.has_own_table:
        # A few columns would be lost among the words, so they also get a table's usual trees. A
        # second level is always tried, since only there can trees join them to what the words say.
        usual = _table_level(model, targets, n_trees).members
        trees = (one for one in usual if not isinstance(one, LinearMemberSpec))
        members += [replace(one, reads=(TABLE, VECTORS)) for one in trees]
        pruning = replace(pruning, regrown_share=0, random_forest=members[-1])
    return LevelConfig(members, pruning=pruning)


def _default_boosters(
    model: LevelParams, targets: Targets, n_trees: int, is_constrained: bool
) -> list[MemberSpec]:
    usual = named_booster(n_trees, targets)
    n_outputs = count_outputs(targets.n_classes, targets.n_targets)
    boosters = defaults.tables.table_boosters(usual, len(targets.nonzero_weight), n_outputs)
    if is_constrained:
        boosters = [one for one in boosters if not one.spec.symmetric]
        boosters = boosters or [defaults.tables.TableBooster(usual)]
    return [
        BoostedMemberSpec(spec, n_read, table_widths=widths).limited(*_check_limits(model))
        for spec, n_read, widths in boosters
    ]


def _default_forests(model: LevelParams, specs: Sequence[ForestSpec]) -> list[MemberSpec]:
    """Makes members of the forests. With engine="cuml", all become of the kind that it trains."""
    if is_word(getattr(model, "engine", None), "cuml"):
        specs = [replace(spec, kind="random", split="axis") for spec in specs]
    relatives, limits = _check_relatives(model), _check_limits(model)
    return [ForestMemberSpec(spec, relatives).limited(*limits) for spec in specs]


def _check_relatives(model: LevelParams) -> list[str]:
    parts = [model.class_vector] if isinstance(model.class_vector, str) else model.class_vector
    if not checks.is_list(parts) or "leaf" not in parts:
        raise ValueError(f"class_vector must be a list that holds 'leaf', not {parts!r}.")
    for part in parts:
        check_choice("Each of class_vector", part, ("leaf", *RELATIVES))
    return [name for name in RELATIVES if name in parts]


def _check_limits(model: LevelParams) -> list[int | None]:
    """Returns `max_depth` and `min_samples_leaf`, checked."""
    return [
        None if getattr(model, name) is None else check_integer(name, getattr(model, name), 1)
        for name in ("max_depth", "min_samples_leaf")
    ]
