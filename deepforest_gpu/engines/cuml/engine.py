"""The CUDA engine, with cuML growing the forests that it can."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...trees.arrays import Trees
from ...trees.order import Order
from ...trees.records import Array, Record
from ...trees.scale import TOP_UNIT
from ...trees.size import TreeSize
from ...trees.view import View
from ..cpu import CpuEngine
from ..cuda.card import Card, GpuMemoryError
from ..cuda.engine import CudaEngine
from ..cuda.kernels import WARP, as_argument, blocks_for
from . import library
from .conversion import MISSING, WHOLE_SHARE, Tree, class_leaves, convert, lone_leaf, target_leaves

SAMPLE_BYTES = 2**30  # of windows, as floats; a table is copied whole
COPY_WARPS = 8
CHECKED_ROWS = 64


class CumlEngine(CudaEngine):
    """If `required`, cuML grows every forest that it can express, and its failure is an error.

    Otherwise it gets only the forests that repay its cost and that it has memory for. If it fails,
    there is one warning, and our own kernels grow the rest.
    """

    def __init__(self, card: Card, n_threads: int, required: bool) -> None:
        super().__init__(card, n_threads)
        self._required, self._has_failed = required, False
        if required:
            try:
                library.import_cuml(card.cupy)
            except Exception as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        cause = f"cuML failed ({type(error).__name__}: {error})."
        if self._required:
            advice = (
                "Install or upgrade it with deepforest-gpu's extra cuml12 or cuml13, or set"
                " engine='native'."
            )
            raise RuntimeError(f"{cause} {advice}") from error
        warnings.warn(f"{cause} Using the native kernels instead.", RuntimeWarning, stacklevel=2)
        self._has_failed = True

    def tree_bytes(self, size: TreeSize) -> int:
        return (
            self._cuml_bytes(size)
            if self._required and self._takes(size)
            else super().tree_bytes(size)
        )

    def _takes(self, size: TreeSize) -> bool:
        one_task = size.n_targets == (0 if size.n_classes else 1)
        if not (one_task and library.can_express(size.spec)) or self._has_failed:
            return False
        fits = self._cuml_bytes(size) <= self.room
        return self._required or (fits and library.repays_its_cost(size))

    @staticmethod
    def _cuml_bytes(size: TreeSize) -> int:
        """Our copy of the rows as floats, cuML's own in its order, and its scratch."""
        return 2 * 4 * size.n_rows * size.n_features + library.SCRATCH_BYTES

    def _grow_orders(self, orders: Sequence[Order]) -> Iterator[Trees]:
        taken = [self._takes(order.size) for order in orders]
        native = super()._grow_orders([own for own in orders if not self._takes(own.size)])
        for order, is_taken in zip(orders, taken, strict=True):
            if not is_taken:
                yield next(native)
            elif (trees := self._grow_with_cuml(order)) is not None:
                yield trees
            else:
                yield from super()._grow_orders([order])

    def _grow_with_cuml(self, order: Order) -> Trees | None:
        """None if our own kernels must grow it after all."""
        if self._has_failed:
            return None
        self._make_room()
        try:
            folds = [own for own in np.split(order.jobs, order.fold_starts[1:-1]) if len(own)]
            grown = [tree for jobs in folds for tree in self._grow_fold(order, jobs)]
            return Trees.of_parts(grown, order.fold_starts, order.form, "cuml")
        except MemoryError as error:
            if self._required:
                raise GpuMemoryError(
                    f"{self.device} has too little free memory for cuML ({error}). Free the card,"
                    " or set engine='native', which needs far less."
                ) from error
        except Exception as error:
            self._give_up(error)
        return None

    def _grow_fold(self, order: Order, jobs: Record) -> list[Tree]:
        ensemble = library.import_cuml(self.arrays).ensemble
        training, form = order.training, order.form._replace(combine="mean")
        X, samples = self._copy_rows(order, jobs[:1])
        key, n_drawn = int(jobs["key"][0]), int(jobs["n_rows"][0])
        arguments = library.forest_arguments(
            order.spec, len(jobs), X.shape, form.n_classes, key, n_drawn, self._card.index
        )
        has_missing = X.max(axis=0).get() == MISSING
        checked = X[:: blocks_for(len(X), CHECKED_ROWS)]
        fit = partial(self._fit, arguments, form.n_classes, X)
        if form.n_classes:
            y = training.labels[samples].astype(np.int32)
            if (label := y[0].item()) == y[-1].item():  # cuML gives a lone class two columns
                return [lone_leaf(label)] * len(jobs)
            forest = fit(y, ensemble.RandomForestClassifier)
            read_leaves = partial(class_leaves, forest.classes_.astype(np.int64))
            expected = np.zeros((len(checked), form.n_classes))
            expected[:, forest.classes_] = forest.predict_proba(checked).get()
        else:
            # cuML's gain subtracts large float32 terms, and an outlier would drag a mean away.
            median = float(np.median(training.answers.fixed_targets))
            centre = TOP_UNIT / 2 if training.residuals else median
            assert training.targets is not None
            y = (
                training.targets[samples][:, 0].astype(np.float64) - centre
            ) / form.target_deviation
            forest = fit(y.astype(np.float32), ensemble.RandomForestRegressor)
            read_leaves = partial(target_leaves, centre, form.target_deviation)
            means = forest.predict(checked).get().astype(np.float64).reshape(-1, 1)
            expected = (means * form.target_deviation + centre) / TOP_UNIT
        own = convert(forest.as_treelite(), read_leaves, has_missing)
        _check_copy(
            Trees.of_parts(own, np.array([0, len(own)], np.uint32), form, "cuml"), checked, expected
        )
        return own

    def _fit(
        self, arguments: dict[str, Any], n_classes: int, X: Array, y: Array, forest_class: Any
    ) -> Any:
        self._card.free_spare_memory()  # cuML cannot use what CuPy's pool holds
        self.arrays.cuda.get_current_stream().synchronize()  # it works on streams of its own
        library.check_free_memory(arguments, len(X), n_classes)
        return forest_class(**arguments).fit(X, y)

    def _copy_rows(self, order: Order, job: Record) -> tuple[Array, Array]:
        """A fold's rows, from which each tree draws its own; and their samples."""
        view, training, job = order.view, order.training, job.copy()
        n_rows = int(training.fold_sizes[job["fold"][0]]) * view.n_windows
        if view.n_windows > 1:
            n_rows = min(n_rows, order.spec.max_rows, SAMPLE_BYTES // (4 * view.n_features))
        job["n_rows"] = n_rows
        X = self.arrays.empty((n_rows, view.n_features), np.float32)
        samples = self.arrays.empty(n_rows, np.int64)
        self._launch(
            "copy_rows",
            blocks_for(n_rows, COPY_WARPS),
            COPY_WARPS * WARP,
            *map(as_argument, (view.record(), training.record(), job)),
            *(np.uint32(view.n_features), np.uint32(training.n_strata), X, samples),
        )
        return X, samples


def _check_copy(trees: Trees, rows: Array, expected: NDArray[np.float64]) -> None:
    """A change in cuML must be an error, never a wrong answer. `expected` is from 0 to 1."""
    host = CpuEngine(1)
    view = View.of_table(np.ascontiguousarray(rows.get(), np.uint8), host.upload)
    if trees.form.n_classes:
        sums = host.sum_classes(trees, view)[:, 0] / WHOLE_SHARE
    else:
        sums = host.sum_targets(trees, view)[:, 0, :, 1] / TOP_UNIT
    error = np.abs(sums / len(trees) - expected).max()
    if not error <= 4 / WHOLE_SHARE:
        raise ValueError(f"its own predictions differ from those of its trees by {error:.2g}")
