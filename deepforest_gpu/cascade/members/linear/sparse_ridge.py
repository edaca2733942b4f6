"""Fits a ridge on all the columns of a sparse matrix, and on the table beside it.

A column that follows the target by itself gets a lower penalty, much as in the NBSVM of Wang and
Manning (2012). Each fold's model finds those penalties from its own rows.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import Array, Deadline, Floats, Seed, State, read_array, to_host
from ....encoders.sparse import ChunkedMatrix, ColumnMoments, FoldLanes
from ....engines import Engine, Job, elementwise, upload_indices
from . import moments
from .columns import Scales, TableColumns
from .conjugate import ConjugateSolver, MatrixBlock
from .design import as_shorts
from .model import LinearArrays, LinearModel
from .sparse_model import SparseLinearModel, as_halves

logger = logging.getLogger(__name__)

MAX_PENALTY = 1e30  # which keeps a weight at zero
FIRST_TOLERANCE, LATER_TOLERANCE = 0.003, 0.05  # from zeros, and from another penalty's solution


class SparseRidge(NamedTuple):
    model: SparseLinearModel
    held_out: Floats  # (n_samples, n_outputs): the scores of the samples' own folds' models
    gains: Floats  # how much of the targets each column explains; the table's columns come first


class _Solved(NamedTuple):
    """Some outputs' results. The matrix's columns are the sparse ones, the table's, and ones."""

    weights: NDArray[np.float32]  # (n_columns, n_outputs), of the model of all samples
    held_out: Floats
    gains: Floats
    penalty: float


@dataclass(frozen=True)
class SparseRidgeJob(Job[SparseRidge]):
    sparse: MatrixBlock
    table: TableColumns
    targets: Floats  # (n_samples, n_outputs); for classes, 1 and -1
    are_classes: bool
    sample_weights: Floats  # with mean 1
    folds: NDArray[np.uint32]
    seed: Seed
    penalties: tuple[float, ...]  # to choose from, in descending order
    deadline: Deadline = field(default_factory=Deadline)

    def __call__(self, engine: Engine) -> SparseRidge:
        is_binary = self.are_classes and self.targets.shape[1] == 2
        targets = self.targets[:, 1:] if is_binary else self.targets
        problem, n_sparse = _Problem(engine, self), self.sparse.width
        # The first batch chooses the penalty, so it gets the outputs that vary most.
        order, penalties = np.argsort(-targets.var(axis=0), kind="stable"), self.penalties
        halves = np.empty((n_sparse, len(order)), np.uint16)
        of_table = np.empty((len(order), len(problem.scales) + 1))
        held_out, gains = np.empty(targets.shape), np.zeros(problem.n_columns)
        for batch in problem.lanes.batches(len(order)):
            outputs = order[batch]
            solved = problem.solve(targets[:, outputs], penalties)
            halves[:, outputs] = as_halves(solved.weights[:n_sparse])
            of_table[outputs] = solved.weights[n_sparse:][[*range(len(problem.scales)), -1]].T
            held_out[:, outputs], penalties = solved.held_out, (solved.penalty,)
            gains += solved.gains
            engine.progress.report(min(1, batch.stop / len(order)))
        logger.info("The linear member's sparse solve has penalty %g", penalties[0])
        units = np.ones(len(order))
        if is_binary:  # the first class's scores are the second's negatives
            units = np.array([-1.0, 1.0])
            halves, of_table, held_out = (
                halves[:, [0, 0]],
                of_table * units[:, None],
                held_out * units,
            )
        shorts, table_units = as_shorts(engine, engine.upload(of_table[:, :-1].copy()))
        table = LinearArrays(problem.scales, shorts, to_host(table_units), of_table[:, -1].copy())
        model = SparseLinearModel(LinearModel(table), np.ascontiguousarray(halves), units)
        gains = np.append(gains[n_sparse:][: len(problem.scales)], gains[:n_sparse])
        return SparseRidge(model, held_out, gains)

    def to_state(self, fitted: SparseRidge) -> State:
        return fitted._asdict() | {"model": fitted.model.to_state()}

    def from_state(self, state: State) -> SparseRidge:
        widths = self.table.shape[1], self.sparse.width
        model = SparseLinearModel.from_state(state["model"], *widths, self.targets.shape[1])
        held_out = read_array(state, "held_out", np.float64, *self.targets.shape)
        return SparseRidge(model, held_out, read_array(state, "gains", np.float64, sum(widths)))


class _Problem:
    """The matrix, and what each model knows of its columns before it has seen any target."""

    def __init__(self, engine: Engine, job: SparseRidgeJob) -> None:
        self._engine, self._job = engine, job
        self.lanes = lanes = FoldLanes.of(job.sample_weights, job.folds, has_whole=True)
        sparse = MatrixBlock(*(one.on(engine).raised(engine, 1) for one in job.sparse))
        table, self.scales, is_read = _table_block(engine, job, lanes.n_models)
        self._blocks, self.n_columns = [sparse, table], sparse.width + table.width
        self._moments = [ColumnMoments.of(engine, one.by_column, lanes) for one in self._blocks]
        # A sparse column is scaled as in tf-idf, so that its own units hardly matter.
        of_sparse, of_table = self._moments
        rarities = 1 + np.log((1 + lanes.totals) / (1 + of_sparse.counts), dtype=np.float32)
        self._variances = rarities**2 / _column_sizes(of_sparse), is_read
        self._floor = defaults.text.relevance_floor(job.targets.shape[1] if job.are_classes else 0)
        self._squares = np.append(of_sparse.squares[:, -1], of_table.squares[:, -1])

    def solve(self, targets: Floats, penalties: tuple[float, ...]) -> _Solved:
        """Solves some outputs for each of the penalties in turn, until those no longer help."""
        engine, lanes, job, n_outputs = self._engine, self.lanes, self._job, targets.shape[1]
        means, weighted = lanes.means(targets), lanes.weighted(targets)
        by_block = [lanes.sums(engine, one.by_column, weighted) for one in self._blocks]
        relative = np.concatenate(list(map(self._penalties, range(2), by_block)))
        relative[-1] = 0  # for the intercept
        covariances = np.concatenate(by_block)
        solver = ConjugateSolver(
            engine,
            self._blocks,
            lanes.packed(engine, np.broadcast_to(lanes.weights[:, None], weighted.shape)),
            lanes.packed(engine, covariances),
            lanes.packed(engine, relative, padding=1),
            self._squares,
        )
        whole_covariances, whole_relative = covariances[:, :, -1].copy(), relative[:, :, -1].copy()
        del weighted, by_block, covariances, relative
        samples, whole = np.arange(len(targets)), np.arange(1, n_outputs + 1) * lanes.n_models - 1
        weights = engine.arrays.empty((self.n_columns, n_outputs), np.float32)
        rules = defaults.text
        min_gain = rules.MIN_CLASSES_PENALTY_GAIN if job.are_classes else rules.MIN_PENALTY_GAIN
        unexplained = least = self._errors(targets - means.T[job.folds]).sum()
        for penalty in self._until_deadline(penalties):
            is_first = penalty == penalties[0]
            solver.solve(penalty, FIRST_TOLERANCE if is_first else LATER_TOLERANCE)
            by_model = lanes.unpacked(solver.scores(solver.weights), n_outputs)
            scores = by_model[samples, :, job.folds] + means.T[job.folds]
            error = self._errors(targets - scores).sum()
            margin = min_gain * min(error, abs(unexplained - error))
            if is_first or error < least - margin:
                least, held_out, best = error, scores, penalty
                engine.copy(solver.weights, weights, columns=upload_indices(engine, whole))
            elif penalty <= rules.LAST_SURE_PENALTY:
                break
        weights, squares = to_host(weights), self._squares[:, None]
        # Even a column of noise seems to explain its share of the errors.
        by_chance = self._errors(targets - held_out) * squares / (squares + best * whole_relative)
        gains = (weights * whole_covariances - by_chance).sum(axis=1)
        weights[-1] += means[:, -1]
        return _Solved(weights, held_out, gains, best)

    def _until_deadline(self, penalties: tuple[float, ...]) -> Iterator[float]:
        """Out of time, it ends at the usual penalty, since the first ones are far too strong."""
        for penalty in penalties:
            if self._job.deadline.has_passed and penalty != penalties[0]:
                yield min(penalty, defaults.text.LAST_SURE_PENALTY)
                return
            yield penalty

    def _errors(self, misses: Floats) -> Floats:
        return np.asarray(np.average(misses**2, axis=0, weights=self._job.sample_weights))

    def _penalties(self, block: int, covariances: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of each weight's prior variance, (n_columns, n_outputs, n_models).

        The priors are such that a block gives a sample's score a variance of 1.
        """
        (counts, _, squares), variances = self._moments[block], self._variances[block]
        shares = (variances * squares)[:, None]  # of a score's variance, before any target is seen
        roots = np.sqrt(squares) * np.sqrt(counts + defaults.text.RIDGE_PRIOR_ROWS)
        priors = np.abs(covariances) / np.where(roots > 0, roots, np.float32(np.inf))[:, None]
        priors += self._floor * _mean(priors, shares) + 1e-9
        priors *= self.lanes.totals / np.maximum((priors * shares).sum(0, dtype=float), 1e-20)
        priors *= variances[:, None]
        return np.asarray(1 / np.maximum(priors, 1 / MAX_PENALTY, out=priors))


def _column_sizes(moments: ColumnMoments) -> NDArray[np.float32]:
    """The mean square of each column's entries, or infinity if it has none.

    A few entries may be small by chance, and new ones would then be magnified. So a size below the
    usual one is drawn towards that.
    """
    sizes, counts = moments.mean_squares, moments.counts
    is_known = sizes > 1e-30
    usual = _mean(np.log(np.where(is_known, sizes, 1)), counts * is_known)
    doubts = defaults.text.SIZE_PRIOR_ROWS / (counts + defaults.text.SIZE_PRIOR_ROWS)
    sizes = np.where(is_known, sizes, np.float32(np.inf))
    return np.asarray(sizes * np.maximum(np.exp(usual, dtype=np.float32) / sizes, 1) ** doubts)


def _mean(values: NDArray[np.floating], weights: NDArray[np.float32]) -> Floats:
    totals = weights.sum(axis=0, dtype=np.float64)
    return np.asarray((values * weights).sum(axis=0, dtype=np.float64) / np.maximum(totals, 1e-20))


def _table_block(
    engine: Engine, job: SparseRidgeJob, n_models: int
) -> tuple[MatrixBlock, Scales, NDArray[np.float32]]:
    """Standardises the table's columns. After them come any folds' own copies, and then ones.

    It also returns the scales, and whether each model reads each column, (n_columns, n_models).
    """
    table, (n_samples, n_columns) = job.table.on(engine), job.table.shape
    rows = job.seed.child("rows").choice(n_samples, moments.VALUES_AT_ONCE // n_columns)
    scales, _ = table.fit_scales(engine, table.read(engine, rows))
    by_model = np.tile(to_host(table.columns), (n_models, 1))
    if table.fold_columns is not None:
        by_model[:-1] = to_host(table.fold_columns)
    columns, firsts, places = np.unique(by_model, return_index=True, return_inverse=True)
    is_read = np.zeros((len(columns) + 1, n_models), np.float32)
    is_read[places.reshape(by_model.shape).T, np.arange(n_models)] = 1
    # The last model reads the table's own columns, which have the lowest numbers.
    table = replace(table, columns=upload_indices(engine, columns))
    all_scales: Array = engine.upload(scales[firsts % n_columns])
    shorts = table.standardized(engine, table.read(engine, slice(None)), all_scales)
    by_row = engine.arrays.empty((n_samples, len(is_read)), np.float32)
    by_column = engine.arrays.empty(by_row.shape[::-1], np.float32)
    elementwise.append_ones(
        engine,
        by_row.shape,
        shorts=shorts,
        by_row=by_row,
        by_column=by_column,
        n_rows=n_samples,
        n_columns=len(columns),
    )
    block = MatrixBlock(*(ChunkedMatrix.of_dense(engine, one) for one in (by_row, by_column)))
    return block, scales, is_read
