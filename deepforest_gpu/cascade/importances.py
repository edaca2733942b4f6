"""Credits each split's gain to its features, and traces that back through a cascade's levels."""

import numpy as np

from ..core import Importances, normalized
from ..encoders import SCANNED, SPARSE, InputLayout
from ..tasks import Task
from .growth import Cascade


def of_cascade(cascade: Cascade, layout: InputLayout, task: Task, n_threads: int) -> Importances:
    """Returns an importance for each feature, and then for each counted value or sparse column.

    A gain on a member's vector goes to the features that that member relied on. Where members add
    to the vote of the level before, they also inherit its importances.
    """
    sources: list[Importances] = []  # of each vector that the level reads
    vote = np.zeros(layout.n_features + layout.n_counted_values + layout.width(SPARSE))
    for index, level in enumerate(cascade.levels):
        traced: list[Importances | None] = []
        for member in level.members:
            if member.carries or (gains := member.feature_gains(n_threads)) is None:
                traced.append(member.carries and sources[member.carries.start])
                continue
            total = vote.copy() if task.adds_up and member.learns_residuals else 0 * vote
            if member.reads[0] in SCANNED:
                total[layout.n_features :] += gains
            else:
                if SPARSE in member.reads:
                    gains, of_sparse = np.split(gains, [-layout.width(SPARSE)])
                    total[layout.n_features :] += of_sparse
                features = layout.columns(member.reads, index, 0)
                total[features] += gains[: len(features)]
                by_vector = gains[len(features) :].reshape(-1, task.width).sum(axis=1)
                for gain, source in zip(by_vector, sources, strict=False):
                    total += gain * normalized(source)
            traced.append(total if task.adds_up else normalized(total))
        pairs = zip(traced, level.vote.weights, strict=True)
        known = [(total, weight) for total, weight in pairs if total is not None]
        if not known:
            raise AttributeError("No member of forests has feature_importances_.")
        total_weight = sum(weight for _, weight in known) or 1
        vote = np.sum([total * weight for total, weight in known], axis=0) / total_weight
        sources = [
            vote if total is None else total
            for total, member in zip(traced, level.members, strict=True)
            for _ in range(member.n_outputs)
        ]
    return normalized(vote)
