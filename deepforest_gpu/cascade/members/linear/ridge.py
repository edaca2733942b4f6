"""Fits a ridge by the method that suits its shape."""

import logging
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from .... import defaults
from ....core import Array, Deadline, Floats, Seed, State, read_array, to_host
from ....core.data import WHOLE, Shard
from ....engines import CpuEngine, Engine, Job, concatenate, elementwise, gather_rows, take_rows
from . import blockwise, column_share, moments, primal
from .columns import Columns, CountColumns, TableColumns
from .design import Design, as_shorts
from .dual import choose_penalty, dual_bytes, solve_dual
from .model import LinearArrays, LinearModel
from .problem import Problem, RidgeSize, Solution
from .reweighting import reweighted

logger = logging.getLogger(__name__)
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit

MAX_EXACT = 2048  # samples or columns, since an exact solve takes the cube of that


def _method(n_samples: int, n_columns: int) -> str:
    if min(n_samples, n_columns) > MAX_EXACT:
        return "blockwise"
    return "primal" if n_columns < n_samples else "dual"


class Ridge(NamedTuple):
    model: LinearModel
    held_out: Array  # float64 (n_samples, n_outputs): the scores of the samples' own folds' models
    gains: Floats  # how much of the targets each column explains, less what noise would seem to


@dataclass(frozen=True)
class RidgeJob(Job[Ridge]):
    """Its arrays and its held-out scores are of the `rows` that this peer holds."""

    columns: Columns
    targets: Floats  # (n_samples, n_outputs); for classes, 1 and -1
    are_classes: bool
    sample_weights: Floats  # with mean 1
    folds: NDArray[np.uint32]
    seed: Seed
    penalties: tuple[float, ...] = defaults.scans.PENALTIES  # to choose from
    deadline: Deadline = field(default_factory=Deadline)
    rows: Shard = WHOLE

    @property
    def shard(self) -> Shard:
        return self.rows

    @property
    def is_worth_saving(self) -> bool:
        """An exact solve passes over the rows only once or twice."""
        return self._method == "blockwise"

    @property
    def _n_samples(self) -> int:
        """The number of all peers' rows."""
        return self.shard.total(len(self.targets))

    @property
    def _method(self) -> str:
        return _method(self._n_samples, self.columns.shape[1])

    def __call__(self, engine: Engine) -> Ridge:
        # LAPACK rounds differently on each number of threads.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return self._fit(engine)

    def _fit(self, engine: Engine) -> Ridge:
        columns, n_columns = self.columns.on(engine), self.columns.shape[1]
        method, shard, n_samples = self._method, self.shard, self._n_samples
        n_drawn = {"primal": moments.VALUES_AT_ONCE // n_columns, "blockwise": blockwise.BLOCK_ROWS}
        rows = self.seed.child("rows").choice(n_samples, n_drawn.get(method, n_samples))
        values = columns.read(engine, slice(None) if len(rows) == n_samples else shard.local(rows))
        scales, variances = columns.fit_scales(engine, values, shard[rows])
        design = Design(engine, columns, scales, shard)
        penalties, unit = np.array(self.penalties), float(variances.sum()) or 1.0
        problem = Problem(self.targets, self.sample_weights, self.folds, penalties, unit)
        if method != "primal":
            problem, values = problem.gathered(engine, shard), design.standardized(values)
            values = design.share.of_rows(values, shard[rows])
        if method == "dual":
            solution = solve_dual(design, values, problem)
        elif method == "primal":
            del values
            solution = primal.solve_primal(design, problem)
        else:
            penalty, *_ = choose_penalty(design, values, problem[rows])
            del values
            penalty = max(penalty, defaults.scans.MIN_BLOCKWISE_PENALTY)
            solution = self._solve(design, replace(problem, penalties=np.array([penalty])))
        logger.info("The linear member's %s solve has penalty %g", method, solution.penalty)
        explained = _gains(engine, solution)
        gains = explained - solution.self_fit * variances
        if method == "dual":
            if isinstance(columns, CountColumns) and not self.deadline.has_passed:
                first = solution, scales, variances, explained
                solution, scales = reweighted(design, values, problem, *first)
            del values
        weights, units = as_shorts(engine, solution.weights)
        model = LinearModel(LinearArrays(scales, weights, to_host(units), solution.intercepts))
        if not isinstance(columns, TableColumns) or columns.fold_columns is None:
            return Ridge(model, solution.held_out, gains)
        problem = replace(problem, penalties=np.array([solution.penalty]))
        del solution
        by_fold = []
        for fold, own in enumerate(columns.fold_columns):  # each must be solved on its own columns
            design = Design(engine, replace(columns, columns=own), scales, shard)
            halved = replace(problem, folds=(problem.folds == fold).astype(np.uint32))
            scores = self._solve(design, halved).held_out
            if len(held_out := np.flatnonzero(self.folds == fold)):
                by_fold.append(take_rows(engine, scores, held_out))
        places = np.argsort(np.argsort(self.folds, kind="stable"))
        return Ridge(model, take_rows(engine, concatenate(engine, by_fold), places), gains)

    def _solve(self, design: Design, problem: Problem) -> Solution:
        """Solves a problem that has only one penalty."""
        match self._method:
            case "dual":
                matrix = design.share.of_rows(design.rows(slice(None)), self.shard)
                return solve_dual(design, matrix, problem)
            case "primal":
                return primal.solve_primal(design, problem)
        solver = blockwise.BlockwiseSolver(
            design, problem, float(problem.penalties[0]), self.are_classes
        )
        return solver.solve(self.seed, self.deadline)

    def to_state(self, fitted: Ridge) -> State:
        model, held_out, gains = fitted
        held_out = gather_rows(CpuEngine(1), self.shard, to_host(held_out))
        return {"model": model.to_state(), "held_out": held_out, "gains": gains}

    def from_state(self, state: State) -> Ridge:
        n_columns, of_counts = self.columns.shape[1], isinstance(self.columns, CountColumns)
        model = LinearModel.from_state(state["model"], n_columns, self.targets.shape[1], of_counts)
        held_out = read_array(state, "held_out", np.float64, self._n_samples, self.targets.shape[1])
        held_out = held_out[self.shard.own].copy() if self.shard.is_split else held_out
        return Ridge(model, held_out, read_array(state, "gains", np.float64, n_columns))


def pilot_scores(
    engine: Engine,
    columns: Columns,
    codes: Array,
    targets: Floats,
    sample_weights: Floats,
    folds: NDArray[np.uint32],
    shard: Shard = WHOLE,
) -> Floats:
    """The held-out scores of an exact ridge on a few samples' `codes`, which it overwrites.

    In place of any leaf counts they may have other codes, followed by the same responses. Only
    the codes are of this peer's `shard`. All of the engine's peers get the same scores.
    """
    if engine.peers.size > 1 and not shard.is_split:
        arguments = engine, columns, codes, targets, sample_weights, folds
        return engine.peers.once(lambda: pilot_scores(*arguments))
    scales, variances = columns.fit_scales(engine, codes, shard)
    design = Design(engine, columns, scales, shard)
    penalties = np.array(defaults.images.PILOT_PENALTIES)
    problem = Problem(targets, sample_weights, folds, penalties, float(variances.sum()) or 1.0)
    with _thread_pools().limit(limits=1, user_api="blas"):
        matrix = design.share.of_rows(design.standardized(codes), shard)
        return choose_penalty(design, matrix, problem)[2]


def _gains(engine: Engine, solution: Solution) -> Floats:
    n_outputs, n_columns = solution.weights.shape
    gains = engine.arrays.empty(n_columns, np.float64)
    elementwise.find_gains(
        engine,
        n_columns,
        cost=2 * n_outputs,
        weights=solution.weights,
        covariances=solution.covariances,
        gains=gains,
        n_outputs=n_outputs,
        n_columns=n_columns,
    )
    return to_host(gains)


def ridge_bytes(size: RidgeSize, item_bytes: int, n_shards: int = 1) -> int:
    """The most working memory that a RidgeJob takes, on the host and the device together.

    `item_bytes` is what each value of the rows at hand takes while they are read and multiplied.
    The size is that of the largest of so many shards.
    """
    whole = size._replace(n_samples=size.n_samples * n_shards)
    method = _method(whole.n_samples, size.n_columns)
    if method != "primal" and n_shards > 1:
        # Each peer has the duals and the targets of all rows. It holds at most its own rows at hand
        # and its columns of all of them, which is no more than one machine does.
        sending = column_share.sending_bytes(size.n_samples * size.n_columns)
        return ridge_bytes(whole, item_bytes) + sending
    solvers = {
        "dual": dual_bytes,
        "primal": primal.primal_bytes,
        "blockwise": blockwise.blockwise_bytes,
    }
    solution = size.held_out.n_bytes + 2 * size.weights.n_bytes
    # An estimate for NumPy's copies of the targets and the weights, and the columns' statistics.
    copies = 7 * size.held_out.n_bytes + 3 * size.weights.n_bytes + 8 * 11 * size.n_columns
    return solvers[method](size, item_bytes) + solution + copies
