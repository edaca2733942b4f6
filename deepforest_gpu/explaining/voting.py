"""Carries contributions through a level's vote."""

from collections.abc import Sequence

import numpy as np

from ..tasks import Vote
from ..tasks.classification import WHOLE_VOTE
from ..tasks.weighting import WHOLE_WEIGHT
from .contributions import Contributions, Floats, mean_slopes
from .softmax import mean_probabilities, softmax, softmax_slopes


def of_vote(members: Sequence[Contributions], vote: Vote) -> Contributions:
    """To the vote's probabilities or targets, from those to the outputs that vote."""
    if vote.floor:
        return _of_product(members, vote)
    first, *others = (member.plain() for member in members)
    if not others:
        return first
    values, base = first.values * vote.shares[0], first.base * vote.shares[0]
    for member, share in zip(others, vote.shares[1:], strict=True):
        values += member.values * share
        base += member.base * share
    return Contributions(values, base)


def _of_product(members: Sequence[Contributions], vote: Vote) -> Contributions:
    """The logarithms of a product add up. So each member's values take one map to probabilities."""
    floor, exponents = vote.floor / WHOLE_VOTE, np.array(vote.weights) / WHOLE_WEIGHT

    def of_probabilities(probabilities: Floats, /) -> Floats:
        return np.log2(np.maximum(probabilities, 0) + floor)

    def of_logarithms(logarithms: Floats, /) -> Floats:
        return np.asarray(np.logaddexp2(logarithms, np.log2(floor)))

    start, ends = np.zeros(len(members[0].base)), np.zeros(members[0].values.shape[:2])
    all_slopes, all_outputs = [], [member.outputs for member in members]
    for member, outputs, exponent in zip(members, all_outputs, exponents, strict=True):
        base, floored = member.base, of_probabilities
        if member.is_logarithmic:
            base, outputs, floored = _normalized(base), _normalized(outputs), of_logarithms
        start += exponent * floored(base)
        ends += exponent * floored(outputs)
        all_slopes.append(exponent * mean_slopes(floored, base, outputs))
    last_slopes, values = softmax_slopes(start, ends), None
    for member, outputs, own_slopes in zip(members, all_outputs, all_slopes, strict=True):
        slopes = last_slopes * own_slopes[:, None]
        if member.is_logarithmic:  # a score that rises lowers all the normalised ones
            lowering = mean_probabilities(member.base, outputs)[:, None]
            slopes -= slopes.sum(axis=2, keepdims=True) * lowering
        values = slopes @ member.values if values is None else values + slopes @ member.values
    assert values is not None
    return Contributions(values, softmax(start))


def _normalized(logarithms: Floats) -> Floats:
    shifted = logarithms - logarithms.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log2(np.exp2(shifted).sum(axis=-1, keepdims=True)))
