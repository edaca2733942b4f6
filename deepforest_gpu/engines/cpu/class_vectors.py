"""Works on class sums on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ...core import Array
from ..parts import ClassVectors


class CpuClassVectors(ClassVectors):
    def exponentiate(self, sums: Array) -> None:
        _native.exponentiate(sums)

    def probabilities(self, sums: Array) -> Array:
        return sums / np.einsum("...k->...", sums)[..., None]  # `sum` is slow on short rows

    def top_classes(self, sums: Array) -> Array:
        if sums.shape[-1] == 2:  # as is `argmax`
            return (sums[..., 1] > sums[..., 0]).astype(np.intp)
        return sums.argmax(axis=-1)

    def encode(self, sums: Array, codes: Array) -> None:
        _native.encode(sums, codes)

    def vote(self, members: Sequence[Array], weights: Sequence[int], floor: int) -> Array:
        votes = np.zeros(members[0].shape, np.uint64)
        for sums, weight in zip(members, weights, strict=True):
            _native.vote(sums, weight, floor, votes[:, 0])
        return votes

    def tally_errors(self, members: Sequence[Array], labels: Array, weights: Array) -> NDArray[Any]:
        tallies = np.zeros(len(members), np.uint64)
        for index, sums in enumerate(members):
            _native.tally_errors(sums, labels, weights, tallies[index:])
        return tallies
