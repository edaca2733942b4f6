"""Lets cuML grow the forests that it can, and our own kernels the rest."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Buffer, Record, to_host
from ...core.data import TOP_UNIT, View
from ...core.trees import Forest, ForestMeta, GrowRequest, TreeArrays, TreeSize
from ...core.trees.node_format import MISSING, WHOLE_SHARE
from ..cpu import CpuEngine
from ..cuda.device import Device, GpuMemoryError
from ..cuda.engine import CudaEngine
from ..cuda.kernels import WARP, as_argument, blocks_for
from ..cuda.trainer import CudaTrainer
from . import library
from .conversion import Tree, class_leaves, convert, lone_leaf, target_leaves

SAMPLE_BYTES = 2**30  # of windows, as floats; a table is copied whole
COPY_WARPS = 8
CHECKED_ROWS = 64


class CumlTrainer(CudaTrainer):
    """If `required`, cuML grows every forest that it can express, and its failure is an error.

    Otherwise it gets only the forests of many rows that it has memory for. If it fails,
    there is one warning, and our own kernels grow the rest.
    """

    def __init__(self, engine: CudaEngine, required: bool) -> None:
        super().__init__(engine)
        self._required = required
        self._has_failed = False
        if required:
            try:
                library.import_cuml(self.gpu.cupy)
            except Exception as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        cause = f"cuML failed ({type(error).__name__}: {error})."
        if self._required:
            raise RuntimeError(
                f"{cause} Install or upgrade it with deepforest-gpu's extra cuml12 or cuml13, or"
                " set engine='native'."
            ) from error
        warnings.warn(f"{cause} Using the native kernels instead.", RuntimeWarning, stacklevel=2)
        self._has_failed = True

    def tree_bytes(self, size: TreeSize) -> int:
        if self._required and library.can_train(size):
            return _cuml_bytes(size)
        return super().tree_bytes(size)

    def _takes(self, request: GrowRequest) -> bool:
        is_large = len(request.view) * request.view.n_windows >= defaults.devices.CUML_ROWS
        fits = _cuml_bytes(request.size) <= self.engine.memory_budget
        return library.can_train(request.size) and (self._required or (is_large and fits))

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        native = super().grow([other for other in requests if not self._takes(other)])
        for request in requests:
            if not self._takes(request):
                yield next(native)
            else:
                yield self._grow_with_cuml(request) or next(super().grow([request]))

    def _grow_with_cuml(self, request: GrowRequest) -> Forest | None:
        """Returns the forest, or None if cuML has failed and our own kernels must grow it."""
        if self._has_failed:
            return None
        self.free_for_budget()
        try:
            by_fold = filter(len, np.split(request.jobs, request.fold_starts[1:]))
            trees = [tree for jobs in by_fold for tree in self._grow_fold(request, jobs)]
            return join_trees(trees, request.fold_starts, request.meta)
        except MemoryError as error:
            if self._required:
                raise GpuMemoryError(
                    f"{self.engine.device} has too little free memory for cuML ({error}). Free the"
                    " GPU, or set engine='native', which needs far less."
                ) from error
        except Exception as error:
            self._give_up(error)
        return None

    def _grow_fold(self, request: GrowRequest, jobs: Record) -> list[Tree]:
        gpu, training, meta = self.gpu, request.training, request.meta
        ensemble = library.import_cuml(gpu.cupy).ensemble
        X, samples = copy_rows(gpu, request, jobs[:1])
        arguments = library.forest_arguments(request.spec, jobs, X.shape, meta.n_classes, gpu.index)

        def fit(forest_class: Any, y: Array) -> Any:
            gpu.free_spare_memory()  # cuML cannot use what CuPy's pool holds
            gpu.synchronize()  # it works on streams of its own
            library.check_free_memory(arguments, len(X), meta.n_classes)
            return forest_class(**arguments).fit(X, y)

        checked = X[:: blocks_for(len(X), CHECKED_ROWS)]
        if meta.n_classes:
            y = training.labels[samples].astype(np.int32)
            if (label := y[0].item()) == y[-1].item():  # cuML gives a lone class two columns
                return [lone_leaf(label)] * len(jobs)
            fitted = fit(ensemble.RandomForestClassifier, y)
            read_leaves = partial(class_leaves, fitted.classes_.astype(np.int64))
            expected = np.zeros((len(checked), meta.n_classes))
            expected[:, fitted.classes_] = fitted.predict_proba(checked).get()
        else:
            # cuML's gain subtracts large float32 terms, and an outlier would drag a mean away.
            median = float(np.median(training.targets.fixed_values))
            centre = TOP_UNIT / 2 if training.residuals else median
            assert training.fixed_values is not None
            centred = training.fixed_values[samples][:, 0].astype(np.float64) - centre
            y = (centred / meta.target_deviation).astype(np.float32)
            fitted = fit(ensemble.RandomForestRegressor, y)
            read_leaves = partial(target_leaves, centre, meta.target_deviation)
            means = fitted.predict(checked).get().astype(np.float64).reshape(-1, 1)
            expected = (means * meta.target_deviation + centre) / TOP_UNIT
        trees = convert(fitted.as_treelite(), read_leaves, X.max(axis=0).get() == MISSING)
        one_fold = np.array([0, len(trees)], np.uint32)
        _check_copy(join_trees(trees, one_fold, meta._replace(combine="mean")), checked, expected)
        return trees


def _row_buffer(n_rows: int, n_features: int) -> Buffer:
    return Buffer((n_rows, n_features), np.float32)


def _cuml_bytes(size: TreeSize) -> int:
    """Our copy of the rows as floats, and an estimate of cuML's own copy and its scratch."""
    return 2 * _row_buffer(size.n_rows, size.n_features).n_bytes + library.SCRATCH_BYTES


def copy_rows(gpu: Device, request: GrowRequest, job: Record) -> tuple[Array, Array]:
    """Returns a fold's rows as floats, for cuML to draw from, and the sample of each row."""
    view, training, job = request.view, request.training, job.copy()
    n_rows = int(training.fold_sizes[job["fold"][0]]) * view.n_windows
    if view.n_windows > 1:
        n_rows = min(n_rows, request.spec.max_rows, SAMPLE_BYTES // (4 * view.n_features))
    job["n_rows"] = n_rows
    X = _row_buffer(n_rows, view.n_features).empty(gpu.cupy)
    samples = gpu.cupy.empty(n_rows, np.int64)
    structs = map(as_argument, (view.record(by_fold=True), training.record(), job))
    sizes = np.uint32(view.n_features), np.uint32(training.n_strata)
    shape = blocks_for(n_rows, COPY_WARPS), COPY_WARPS * WARP
    gpu.kernels.launch("copy_rows", *shape, *structs, *sizes, X, samples)
    return X, samples


def join_trees(trees: Sequence[Tree], fold_starts: Array, meta: ForestMeta) -> Forest:
    nodes, entries = zip(*trees, strict=True)
    counts = np.array([list(map(len, nodes)), list(map(len, entries))])
    whole = np.concatenate(nodes), np.concatenate(entries)
    return Forest(TreeArrays.of_counts(*whole, [counts], fold_starts), meta, "cuml")


def _check_copy(forest: Forest, rows: Array, expected: NDArray[np.float64]) -> None:
    """Raises an error unless the converted forest predicts what cuML's own trees did."""
    view = View.of_table(np.ascontiguousarray(rows.get(), np.uint8), to_host)
    if forest.meta.n_classes:
        sums = CpuEngine(1).forests.evaluate("sum_classes", forest, view)[:, 0] / WHOLE_SHARE
    else:
        sums = CpuEngine(1).forests.evaluate("sum_targets", forest, view)[:, 0, :, 1] / TOP_UNIT
    error = np.abs(sums / len(forest) - expected).max()
    if not error <= 4 / WHOLE_SHARE:
        raise ValueError(f"its own predictions differ from those of its trees by {error:.2g}")
