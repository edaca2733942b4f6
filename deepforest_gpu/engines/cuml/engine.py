"""The CUDA engine, with cuML growing the forests that it can."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np

from ...trees.arrays import Trees
from ...trees.records import Array, Record
from ...trees.seeds import Seed
from ...trees.spec import ForestSpec
from ...trees.training import TrainingSet
from ...trees.view import View
from ..cpu import CpuEngine
from ..cuda.card import Card
from ..cuda.engine import CudaEngine
from ..cuda.kernels import WARP, blocks_for
from . import library
from .conversion import MISSING, WHOLE_SHARE, Tree, convert, lone_leaf

SAMPLE_BYTES = 2**30  # of windows, as floats; a table is copied whole
COPY_WARPS = 8
CHECKED_ROWS = 64


class CumlEngine(CudaEngine):
    """Unless `required`, a cuML that fails gives one warning, and our own kernels from then on."""

    def __init__(self, card: Card, n_threads: int, required: bool) -> None:
        super().__init__(card, n_threads)
        self._required = required
        self._cuml: ModuleType | None = None
        try:
            self._cuml = library.import_cuml(card.cupy)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        cause = f"cuML failed ({type(error).__name__}: {error})."
        if self._required:
            advice = "Install deepforest-gpu's extra cuml12 or cuml13, or set engine='native'."
            raise RuntimeError(f"{cause} {advice}") from error
        warnings.warn(f"{cause} Using the native kernels instead.", RuntimeWarning, stacklevel=2)
        self._cuml = None

    def grow(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Trees:
        if self._cuml is not None and library.can_express(spec):
            try:
                return self._grow_with(self._cuml, view, training, spec, seed)
            except Exception as error:
                self._give_up(error)
        return super().grow(view, training, spec, seed)

    def _grow_with(
        self, cuml: ModuleType, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed
    ) -> Trees:
        jobs = training.jobs(spec, view.n_windows, seed)
        if view.n_windows > 1:
            jobs["n_rows"] = np.minimum(jobs["n_rows"], SAMPLE_BYTES // (4 * view.n_features))
        fold_starts, grown = training.fold_starts(spec.n_trees), []
        for own_jobs in np.split(jobs, fold_starts[1:-1]):
            X, y = self._copy_rows(view, training, own_jobs[:1])
            first_label, last_label = int(y[0].get()), int(y[-1].get())
            if first_label == last_label:  # cuML gives a lone class two columns
                grown += [lone_leaf(first_label)] * len(own_jobs)
                continue
            arguments = library.forest_arguments(
                spec, len(own_jobs), X.shape, training.n_classes, int(own_jobs["key"][0])
            )
            self._card.free_spare_memory()  # cuML cannot use what CuPy's pool holds
            forest = cuml.ensemble.RandomForestClassifier(**arguments).fit(X, y)
            own = convert(forest.as_treelite(), forest.classes_, X.max(axis=0).get() == MISSING)
            _check_copy(forest, own, X, training.n_classes)
            grown += own
        return Trees.of_parts(grown, fold_starts, view.n_features, training.n_classes, "cuml")

    def _copy_rows(self, view: View, training: TrainingSet, job: Record) -> tuple[Array, Array]:
        n_rows = int(job["n_rows"][0])
        X = self.arrays.empty((n_rows, view.n_features), np.float32)
        y = self.arrays.empty(n_rows, np.int32)
        self._launch(
            "copy_rows",
            blocks_for(n_rows, COPY_WARPS),
            COPY_WARPS * WARP,
            *(view.record(), training.record(), job),
            *(np.uint32(view.n_features), np.uint32(training.n_classes), X, y),
        )
        # cuML works on streams of its own.
        self.arrays.cuda.get_current_stream().synchronize()
        return X, y


def _check_copy(forest: Any, own: list[Tree], X: Array, n_classes: int) -> None:
    """A change in cuML must be an error, never a wrong answer."""
    rows = X[:: blocks_for(len(X), CHECKED_ROWS)]
    expected = np.zeros((len(rows), n_classes))
    expected[:, forest.classes_] = forest.predict_proba(rows).get()
    trees = Trees.of_parts(own, np.array([0, len(own)], np.uint32), X.shape[1], n_classes, "cuml")
    host = CpuEngine(1)
    sums = host.evaluate(trees, View.of_table(rows.get().astype(np.uint8), host.upload))
    error = np.abs(sums[:, 0] / (len(own) * WHOLE_SHARE) - expected).max()
    if not error <= 4 / WHOLE_SHARE:
        raise ValueError(f"its own predictions differ from those of its trees by {error:.2g}")
