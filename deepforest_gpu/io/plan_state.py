"""Turns a deep forest's plan into plain values and arrays for its checkpoint, and back.

The names of these classes and of their fields are part of the checkpoint format.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from ..cascade import LevelConfig, Pruning, StoppingRule
from ..cascade.members import (
    BoostedMemberSpec,
    ForestMemberSpec,
    LinearMemberSpec,
    SklearnMemberSpec,
    SparseLinearMemberSpec,
)
from ..core import Seed, State
from ..core.data import FoldPlan
from ..core.trees import BoostingSpec, FernSpec, ForestSpec
from ..encoders import EncoderPlan
from ..encoders.scan import LeafCountPlan, SampleLayout, ScanShape, WindowForestPlan
from ..encoders.scan.filter_plan import FilterPlan, FilterSpec
from ..encoders.scan.geometry import Grain
from ..encoders.scan.plan import ScannerPlan
from ..encoders.scan.shapelet_plan import ShapeletPlan
from ..encoders.scan.signals import SignalQuantizer
from ..encoders.scan.stages import StagePlan
from ..encoders.scan.summary_plan import SummaryPlan
from ..encoders.sparse import SparseColumns, SparsePlan
from ..encoders.table import TableColumnRoles, TablePlan
from ..models.plan import DeepForestPlan, LaterPlan, SubsamplePlan

CLASSES: dict[str, Any] = {
    one.__name__: one
    for one in (
        *(DeepForestPlan, LaterPlan, LevelConfig, Pruning, StoppingRule, FoldPlan, Seed),
        SubsamplePlan,
        *(SparsePlan, SparseColumns, SparseLinearMemberSpec),
        *(BoostedMemberSpec, ForestMemberSpec, LinearMemberSpec, SklearnMemberSpec),
        *(ForestSpec, BoostingSpec, FernSpec, EncoderPlan, TablePlan, TableColumnRoles),
        *(ScannerPlan, SampleLayout, LeafCountPlan, WindowForestPlan, ScanShape, Grain),
        *(SignalQuantizer, StagePlan, SummaryPlan, ShapeletPlan, FilterPlan, FilterSpec),
    )
}


def plan_to_state(plan: DeepForestPlan, given: Mapping[str, object]) -> State:
    """Encodes the plan. An object that is among the `given` is stored as its name alone."""
    names = {id(one): name for name, one in given.items()}

    def encode(value: Any) -> Any:
        if id(value) in names or type(value) is type(plan.task):
            return {"given": names.get(id(value), "task")}
        if isinstance(value, list):
            return list(map(encode, value))
        if isinstance(value, tuple):
            return {"tuple": list(map(encode, value))}
        if (name := type(value).__name__) in CLASSES:
            own = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
            return {"class": name, "fields": own}
        return value.item() if isinstance(value, np.generic) else value

    state: State = encode(plan)
    return state


def plan_from_state(state: State, given: Mapping[str, object]) -> DeepForestPlan:
    def decode(stored: Any) -> Any:
        match stored:
            case list():
                return list(map(decode, stored))
            case {"given": name}:
                return given[name]
            case {"tuple": items}:
                return tuple(decode(items))
            case {"class": name, "fields": own}:
                return CLASSES[name](**{key: decode(value) for key, value in own.items()})
        return stored

    plan: DeepForestPlan = decode(state)
    return plan
