"""The engine of a fit on a cluster: workers grow shares of the trees, and read shares of the rows.

All else is light, and the client does it on its CPU.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from typing import Any
from weakref import WeakKeyDictionary, finalize

import numpy as np

from ..engines.cpu import CpuEngine
from ..trees.answers import Answers
from ..trees.arrays import Trees
from ..trees.order import ALL_TREES, Order
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from . import errands
from .crew import Crew, Errand
from .errands import TRAINING_ARRAYS, Machine, Placing


class DaskEngine(CpuEngine):
    def __init__(self, client: Any, machine: Machine, n_threads: int) -> None:
        super().__init__(n_threads)
        self._crew, self._settings = Crew(client), machine
        self._tails: dict[int, tuple[int, Array]] = {}  # a version and its columns, by codes' id
        self._versions = count(1)
        self._host_answers: WeakKeyDictionary[Answers, Answers] = WeakKeyDictionary()
        self._last_read: Trees | None = None

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            (self.device,) = self._run([Errand(partial(errands.name_device, self._machine), {})])
            yield
        finally:
            self._crew.close()

    @property
    def _machine(self) -> Machine:
        return replace(self._settings, room=self.room)

    def _run(self, wanted: Sequence[Errand]) -> list[Any]:
        results: list[Any] = [None] * len(wanted)
        for n_done, (number, result) in enumerate(self._crew.run(wanted), 1):
            results[number] = result
            self.progress.report(n_done / len(wanted))
        return results

    def _shares(self, first: int, end: int) -> list[slice]:
        n_shares = min(end - first, len(self._crew.workers()))
        bounds = (first + (end - first) * own // n_shares for own in range(n_shares + 1))
        return [slice(*own) for own in pairwise(bounds)]

    def _packed(self, view: View, **others: Any) -> tuple[Placing, dict[str, Any]]:
        version, tail = self._tails.get(id(view.codes), (0, None))
        cargo = {"codes": view.codes, "tail": tail, "features": view.feature_offsets}
        cargo |= {"positions": view.positions, **others}
        present = {name: own for name, own in cargo.items() if own is not None}
        return Placing.of(view, version), present

    def tree_bytes(self, size: TreeSize) -> int:
        (n_bytes,) = self._run([Errand(partial(errands.count_tree_bytes, self._machine, size), {})])
        return int(n_bytes)

    def rewritten(self, codes: Array, first_column: int) -> None:
        self._tails[id(codes)] = next(self._versions), codes[:, first_column:].copy()
        finalize(codes, self._tails.pop, id(codes), None)

    def grow(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        share: slice = ALL_TREES,
    ) -> Trees:
        Order(view, training, spec, seed, self.upload)  # checks the limits before anything travels
        answers = training.answers
        if answers not in self._host_answers:
            labels = None if answers.labels is None else to_host(answers.labels)
            self._host_answers[answers] = replace(answers, labels=labels)
        arrays = {name: getattr(training, name) for name in TRAINING_ARRAYS}
        placing, cargo = self._packed(view, answers=self._host_answers[answers], **arrays)
        emptied: dict[str, Any] = dict.fromkeys([*arrays, "folds", "answers"])
        work = partial(errands.grow, self._machine, placing, replace(training, **emptied))
        shares = self._shares(*share.indices(spec.n_trees)[:2])
        return Trees.joined(
            self._run([Errand(partial(work, (spec, seed, own)), cargo) for own in shares])
        )

    def sum_classes(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        return self._add_up("sum_classes", trees, view, folds=folds, in_bag=in_bag)

    def sum_targets(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        return self._add_up("sum_targets", trees, view, folds=folds, in_bag=in_bag)

    def _add_up(self, method: str, trees: Trees, view: View, **holdout: Array | None) -> Array:
        if self._last_read not in (None, trees):  # a worker holds one forest at a time
            self._crew.forget(self._last_read)
        self._last_read, wanted = trees, []
        for rows in self._shares(0, len(view)):
            own = {name: array[rows] for name, array in holdout.items() if array is not None}
            placing, cargo = self._packed(view[rows], trees=trees, **own)
            wanted.append(Errand(partial(errands.add_up, self._machine, placing, method), cargo))
        return np.concatenate(self._run(wanted))
