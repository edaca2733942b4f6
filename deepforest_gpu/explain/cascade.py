"""Traces a cascade's vote back through its levels.

The vote is traced to the features of the cascade's input. If a linear member reads a scan, the
values that were scanned follow those features. If it reads a sparse matrix, the places that its
columns are credited to do so.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade, Level
from ..cascade.members import (
    BoostedMember,
    ForestMember,
    LevelInput,
    LinearMember,
    Member,
    SparseLinearMember,
)
from ..cascade.members.linear import Design, LinearArrays, linear_columns
from ..core import Floats, to_host
from ..core.data import TOP_UNIT
from ..encoders import SCANNED, SIGNALS, SPARSE, VECTORS, EncodedSamples
from ..encoders.sparse import Placing
from ..models import DeepForestModel
from ..tasks import WHOLE_VOTE, WHOLE_WEIGHT, Vote
from .contributions import Contributions, Source, gather
from .leaf_counts import Reader
from .placing import ScannedSamples
from .sparse import of_entries
from .stages import of_ridge_input
from .trees import of_booster, of_forest

EXPLAINED_TYPES = "forest", "boosted", "linear", "sparse_linear", "carried"
SMALL_SUM = 0.1  # values nearly cancel if their sum is below this share of their total size


class CreditedLevel(NamedTuple):
    level: Level
    features: list[NDArray[np.intp]]  # for each member, the features that it reads
    sources: list[list[Source]]  # for each output of each member, the contributions to it


def check_explainable(model: DeepForestModel) -> None:
    cascade = model.cascade
    members = (member for level in cascade.levels for member in level.members)
    others = [one.trained_by for one in members if one.type_name not in EXPLAINED_TYPES]
    if others or cascade.final:
        name = f"the final_estimator {cascade.final.name}" if cascade.final else others[0]
        method = "predict_proba" if model.n_classes else "predict"
        raise ValueError(
            f"explain cannot look inside {name}. Use one of shap's model-agnostic explainers, as in"
            f" shap.PermutationExplainer(model.{method}, X_background)(X)."
        )


def of_cascade(
    cascade: Cascade,
    samples: EncodedSamples,
    scanned: ScannedSamples | None,
    placing: Placing | None = None,
) -> tuple[Contributions, Floats]:
    """Returns the contributions to the probabilities or quantised targets, and the prediction."""
    engine, task, layout, levels = samples.engine, samples.task, samples.layout, []
    for level, (inputs, output) in zip(cascade.levels, cascade.stages(samples), strict=True):
        features, sources = [], []
        for member in engine.progress.steps(f"Explaining level {inputs.level + 1}", level.members):
            # Of the last level, only the outputs that vote reach the prediction.
            n_outputs = 1 if level is cascade.levels[-1] else member.n_outputs
            read = inputs.reading(member.reads)
            if isinstance(member, SparseLinearMember) and placing:
                sources.append([_of_sparse_ridge(member, read, placing)])
            else:
                sources.append(_of_member(member, read, scanned, n_outputs))
            features.append(layout.columns(member.reads, inputs.level, 0))
        levels.append(CreditedLevel(level, features, sources))
        vote = output.vote
    predicted = to_host(task.vectors(engine, vote))[:, 0]
    n_traced = layout.n_features + (scanned.n_values if scanned and samples.counts else 0)
    n_traced += placing.width if placing else 0
    trace = partial(_trace, levels, layout.n_features, n_traced, task.adds_up)
    return gather(trace, (*predicted.shape, n_traced), engine.n_threads), predicted


def _of_member(
    member: Member, inputs: LevelInput, scanned: ScannedSamples | None, n_outputs: int
) -> list[Source]:
    """Returns what the member's input contributes to each of its first `n_outputs` outputs."""
    engine, of_classes = inputs.engine, inputs.task.sizes[0] > 0
    if isinstance(member, ForestMember):
        forests = member.forests[:n_outputs]
        return [of_forest(engine, one, inputs.view, of_classes, exact=False) for one in forests]
    if isinstance(member, BoostedMember):
        return [of_booster(engine, member.booster, inputs.view, of_classes, exact=False)]
    if not isinstance(member, LinearMember):
        return []  # it is carried, so the level before has explained its outputs
    model = member.model.arrays
    if inputs.n_counts and inputs.samples.counts and scanned:
        gains = member.feature_gains(engine.n_threads)
        read = of_ridge_input(engine, inputs.samples.counts, scanned, model, gains)
    else:
        read = _of_table(inputs, model)
    if SIGNALS in inputs.reads and scanned:
        read = partial(_at_own_size, read, scanned)
    return [lambda rows: Contributions(read(rows), model.intercepts, of_classes)]


def _of_sparse_ridge(member: SparseLinearMember, inputs: LevelInput, placing: Placing) -> Source:
    """Its values are those of the columns of codes that it reads, and then the placing's."""
    model, sparse = member.model, inputs.samples.sparse
    assert sparse
    table = model.table.arrays
    parts = _of_table(inputs, table), partial(of_entries, model, sparse.matrix, placing)
    of_classes = inputs.task.sizes[0] > 0
    return lambda rows: Contributions(
        np.concatenate([part(rows) for part in parts], axis=2), table.intercepts, of_classes
    )


def _of_table(inputs: LevelInput, model: LinearArrays) -> Reader:
    design = Design(inputs.engine, linear_columns(inputs), model.scales)
    return partial(_terms, to_host(design.rows(slice(None))), model.weights * model.units[:, None])


def _terms(values: NDArray[np.int16], weights: Floats, rows: slice) -> Floats:
    return np.asarray(np.multiply(values[rows, None], weights, order="C"))


def _at_own_size(read: Reader, scanned: ScannedSamples, rows: slice) -> Floats:
    """Moves the terms of sequences at the common length to their own values."""
    terms = read(rows)
    images = terms.reshape(*terms.shape[:2], 1, -1, scanned.layout.n_channels)
    return scanned.flattened(scanned.resized(images, rows))


def _trace(
    levels: list[CreditedLevel], n_features: int, n_traced: int, adds_up: bool, rows: slice
) -> Contributions:
    """Goes through the levels, and replaces what a vector contributes by what made that vector."""
    previous: list[Contributions] = []  # to each output of the level before
    vote, shares = None, None
    for level, all_features, all_sources in levels:
        if previous:
            shares = None  # so that two levels' are never held at once
            shares = _all_shares(previous)
        by_member = []
        for member, features, sources in zip(level.members, all_features, all_sources, strict=True):
            outputs = previous[member.carries] if member.carries else []
            for found in (source(rows) for source in sources):
                if member.reads[0] in SCANNED:
                    values = _placed(found.values, slice(-found.values.shape[2], None), n_traced)
                else:
                    n_placed = (n_traced - n_features) * (SPARSE in member.reads)
                    ends = len(features), found.values.shape[2] - n_placed
                    direct, on_vectors, of_sparse = np.split(found.values, ends, axis=2)
                    values = _placed(direct, features, n_traced)
                    values[..., n_traced - n_placed :] += of_sparse
                    if shares is not None and VECTORS in member.reads:
                        values = values + on_vectors @ shares
                if vote is not None and member.learns_residuals:  # see `Regression.add_to_previous`
                    base = vote.base + 2 * found.base - TOP_UNIT
                    outputs.append(Contributions(vote.values + 2 * values, base))
                else:
                    outputs.append(replace(found, values=values))
            by_member.append(outputs)
        previous = [output for outputs in by_member for output in outputs]
        if adds_up or level is levels[-1].level:
            vote = _of_vote([outputs[0] for outputs in by_member], level.vote)
    assert vote is not None
    return vote


def _placed(values: Floats, places: NDArray[np.intp] | slice, n_traced: int) -> Floats:
    if values.shape[2] == n_traced:
        return values
    whole = np.zeros((*values.shape[:2], n_traced))
    whole[..., places] = values
    return whole


def _all_shares(outputs: list[Contributions]) -> Floats:
    """The `_shares` for each entry of the outputs' vectors, (n_samples, n_entries, n_features)."""
    n_samples, width, n_features = outputs[0].values.shape
    shares = np.empty((n_samples, len(outputs), width, n_features))
    for index, output in enumerate(outputs):
        shares[:, index] = _shares(output.plain().values)
    return shares.reshape(n_samples, -1, n_features)


def _shares(values: Floats) -> Floats:
    """Returns each feature's share of what a later level credits to an entry of a vector.

    That is its value over the sum of all. Where the values nearly cancel, such ratios would be
    huge, so the shares follow the values' absolute sizes instead. Either way they add up to 1.
    """
    sizes = np.abs(values)
    sums, totals = values.sum(axis=2, keepdims=True), sizes.sum(axis=2, keepdims=True)
    whole = np.maximum(sums**2 + (SMALL_SUM * totals) ** 2, 1e-200)
    return np.asarray(values * (sums / whole) + sizes * (SMALL_SUM**2 * totals / whole))


def _of_vote(members: list[Contributions], vote: Vote) -> Contributions:
    """Combines the contributions to the members' outputs into those to their vote."""
    if not vote.floor:
        return _weighted_sum([member.plain() for member in members], vote.shares.tolist())
    logarithms = [_floored_logarithms(member, vote.floor / WHOLE_VOTE) for member in members]
    total = _weighted_sum(logarithms, [weight / WHOLE_WEIGHT for weight in vote.weights])
    return Contributions(total.values, total.base, is_logarithmic=True).plain()


def _floored_logarithms(member: Contributions, floor: float) -> Contributions:
    """Returns the contributions to log2(probability + floor), which a product vote adds up."""
    if member.is_logarithmic:
        return member.normalized().through(lambda logs: np.logaddexp2(logs, np.log2(floor)))
    return member.through(lambda probabilities: np.log2(np.maximum(probabilities, 0) + floor))


def _weighted_sum(members: list[Contributions], weights: list[float]) -> Contributions:
    if weights == [1]:
        return members[0]
    values, base = members[0].values * weights[0], members[0].base * weights[0]
    for member, weight in zip(members[1:], weights[1:], strict=True):
        values += member.values * weight
        base += member.base * weight
    return Contributions(values, base)
