"""Products are exact, and each solver finds what scikit-learn finds on the same matrix."""

import math
import sys
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from deepforest_gpu import defaults
from deepforest_gpu.cascade.members.linear import (
    CountColumns,
    TableColumns,
    block_columns,
    blockwise,
    moments,
    primal,
)
from deepforest_gpu.cascade.members.linear.design import Design, as_shorts
from deepforest_gpu.cascade.members.linear.dual import solve_dual
from deepforest_gpu.cascade.members.linear.problem import Problem
from deepforest_gpu.core import Deadline, Seed, to_host
from deepforest_gpu.encoders.scan.stages import Stages
from deepforest_gpu.engines import CpuEngine
from deepforest_gpu.engines.cpu.linalg import CpuLinearAlgebra
from deepforest_gpu.engines.cuda import solvers
from deepforest_gpu.engines.selection import select_engine

RNG = np.random.default_rng(0)
HOST = CpuEngine(2)
SHAPES = [(1, 1, 1), (3, 70, 5), (13, 33, 1031), (66, 2, 4700), (2, 400, 64)]


def sides(n_left, n_right, n_columns, dtype, order):
    top = np.iinfo(dtype).max
    left = RNG.integers(-top, top + 1, (n_left, n_columns)).astype(dtype, order=order[0])
    right = RNG.integers(-127, 128, (n_right, n_columns)).astype(np.int8, order=order[1])
    left[0], right[0] = -top, 127  # the largest sum that there can be
    return left, right


def exact(left, right):
    return left.astype(np.int64) @ right.T.astype(np.int64)


@pytest.mark.parametrize("order", ["CC", "CF", "FF"])
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize("shape", SHAPES)
def test_products_are_exact(engine, shape, dtype, order):
    left, right = sides(*shape, dtype, order)
    found = engine.linalg.multiply(engine.upload(left), engine.upload(right))
    np.testing.assert_array_equal(to_host(found), exact(left, right))


@pytest.mark.parametrize("order", ["CC", "FF"])
@pytest.mark.parametrize("shape", [(5, 9001), (131, 70), (401, 9)])
def test_a_matrix_times_itself_is_exact(engine, shape, order):
    matrix = engine.upload(sides(1, *shape, np.int8, order)[1])
    expected = exact(to_host(matrix), to_host(matrix))
    np.testing.assert_array_equal(to_host(engine.linalg.multiply(matrix, matrix)), expected)


@pytest.mark.parametrize("bits", [0, 256])
@pytest.mark.parametrize("shape", SHAPES)
def test_narrower_processors_give_the_same_products(shape, bits):
    left, right = sides(*shape, np.int16, "CF")
    found = CpuLinearAlgebra(3, max_vector_bits=bits).multiply(left, right)
    np.testing.assert_array_equal(found, exact(left, right))


@dataclass
class StoredCounts:
    table: np.ndarray
    shape = property(lambda self: self.table.shape)
    n_counts = property(lambda self: self.table.shape[1])
    stages = Stages()

    def codes(self, engine, rows):
        return engine.upload(self.table[to_host(rows)].copy())


def design_of(engine, columns):
    scales, variances = columns.fit_scales(engine, columns.read(engine, slice(None)))
    return Design(engine, columns, scales), scales, variances


@pytest.mark.parametrize("n_columns", [7, 520])
def test_counts_become_bytes_about_zero(engine, n_columns):
    codes = (RNG.normal(size=(60, n_columns)) * RNG.uniform(9, 25, n_columns) + 120).astype(
        np.uint8
    )
    design, scales, variances = design_of(engine, CountColumns(StoredCounts(codes)))
    found, expected = (
        to_host(design.rows(slice(None))),
        (codes - scales[:, 0] / 16) * scales[:, 1] / 512,
    )
    assert np.abs(found - expected).max() <= 0.5 and np.abs(expected.mean(axis=0)).max() < 0.1
    np.testing.assert_allclose(expected.var(axis=0), variances)


def test_a_tables_values_are_standardised_and_missing_ones_are_zero(engine):
    numbers = (RNG.normal(size=(60, 3)) * [1e-9, 0, 1e9] + [0, 5, 1e10]).astype(np.float32)
    numbers[:2, 0] = np.nan, np.inf
    codes = RNG.integers(256, size=(60, 4), dtype=np.uint8)
    design, *_ = design_of(
        engine, TableColumns(codes, np.arange(4, dtype=np.int32), numbers, 1).on(engine)
    )
    found = to_host(design.rows(slice(None)))
    np.testing.assert_allclose(found.std(axis=0), [250, 250, 0, 250], rtol=0.01)
    assert not found[:2, 1].any() and np.corrcoef(found[:, 3], numbers[:, 2])[0, 1] > 0.9999
    np.testing.assert_array_equal(
        to_host(design.gram(design.rows(slice(None)))), exact(found, found)
    )


def make(n_samples, n_columns, penalties, weighted, classes=False, engine=HOST):
    rng = np.random.default_rng(0)
    codes = rng.integers(255, size=(n_samples, n_columns), dtype=np.uint8)
    design, _, variances = design_of(engine, CountColumns(StoredCounts(codes)))
    matrix = to_host(design.rows(slice(None)))
    targets = matrix[:, :2] / 20 + rng.normal(size=(n_samples, 2)) * 0.8 + 0.3
    weights = rng.choice([1, 2, 8], n_samples) if weighted else np.ones(n_samples)
    targets, folds = (
        np.sign(targets) if classes else targets,
        np.arange(n_samples, dtype=np.uint32) % 3,
    )
    problem = Problem(
        targets, weights / weights.mean(), folds, np.array(penalties), variances.sum()
    )
    return design, matrix, problem


def by_scikit_learn(matrix, problem, penalty):
    """The scores of the model of all samples, and the held-out ones."""

    def scores(rows):
        ridge = Ridge(penalty * problem.unit)
        ridge.fit(matrix[rows] * 1.0, problem.targets[rows], problem.sample_weights[rows])
        return ridge.predict(matrix * 1.0)

    by_fold = np.array([scores(problem.folds != fold) for fold in range(3)])
    return scores(slice(None)), by_fold[problem.folds, range(len(matrix))]


def on_host(solution):
    names = "weights", "held_out", "covariances"
    return replace(solution, **{name: to_host(getattr(solution, name)) for name in names})


@pytest.fixture(params=["cpu", pytest.param("cusolver", marks=pytest.mark.cuda)])
def solving(request, monkeypatch):
    """An active engine: the CPU's, and then one whose cuSOLVER takes a solve of any size."""
    if request.param == "cusolver":
        request.getfixturevalue("cusolver")
        monkeypatch.setattr(defaults.devices, "min_gpu_solve", lambda slowdown: 0)
    with (engine := select_engine("cpu" if request.param == "cpu" else "cuda", 2)).active():
        assert engine.linalg.solver_arrays(40) is engine.arrays
        yield engine


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("method", "shape"), [("dual", (90, 120)), ("primal", (150, 40))])
def test_an_exact_solver_takes_the_penalty_with_the_least_held_out_error(
    solving, method, shape, weighted, monkeypatch
):
    monkeypatch.setattr(moments, "VALUES_AT_ONCE", 1200)
    design, matrix, problem = make(*shape, [0.001, 0.3, 100], weighted, engine=solving)
    found = on_host(
        solve_dual(design, solving.upload(matrix), problem)
        if method == "dual"
        else primal.solve_primal(design, problem)
    )
    expected = {one: by_scikit_learn(matrix, problem, one) for one in problem.penalties}
    losses = {
        one: problem.sample_weights @ np.square(held - problem.targets).sum(axis=1)
        for one, (_, held) in expected.items()
    }
    assert found.penalty == min(losses, key=losses.get) == 0.3
    np.testing.assert_allclose(
        matrix @ found.weights.T + found.intercepts, expected[0.3][0], atol=2e-3
    )
    np.testing.assert_allclose(found.held_out, expected[0.3][1], atol=2e-3)
    np.testing.assert_allclose(found.covariances, problem.weighted_targets @ matrix, atol=1e-4)


def test_light_rows_keep_their_precision_beside_heavy_ones():
    """A few heavy rows cannot settle all the weights, so the light ones decide the rest."""
    design, matrix, problem = make(150, 40, [1e-9], weighted=False)
    weights = np.where(np.arange(150) < 9, 1e6, np.random.default_rng(0).uniform(0.1, 1, 150))
    problem = replace(problem, sample_weights=weights / weights.mean())
    found, (whole, _) = primal.solve_primal(design, problem), by_scikit_learn(matrix, problem, 1e-9)
    np.testing.assert_allclose(matrix @ found.weights.T + found.intercepts, whole, atol=2e-3)


@pytest.mark.parametrize(
    ("size", "slowdown", "limit", "takes"),
    [
        (399, 2, math.inf, False),
        (400, 2, math.inf, True),
        (999, 64, math.inf, False),
        (1000, 64, math.inf, True),
        (2000, 2, 1e12, False),
    ],
)
def test_cusolver_takes_large_solves_unless_memory_is_limited(
    cusolver, machine, size, slowdown, limit, takes
):
    machine.double_slowdown, engine = slowdown, select_engine("cuda", 1)
    engine.memory_budget = limit
    assert (engine.linalg.solver_arrays(size) is not np) == takes


@pytest.mark.parametrize("error", [ImportError, RuntimeError, OSError])
def test_the_host_solves_if_cusolver_is_absent_or_cannot_be_loaded(error, monkeypatch):
    def load(name):
        raise AttributeError if name.startswith("_") else error

    libraries = ModuleType("cupy_backends.cuda.libs")
    libraries.__getattr__ = load
    monkeypatch.setitem(sys.modules, libraries.__name__, libraries)
    assert not solvers.has_cusolver.__wrapped__()


def test_cusolver_gets_what_the_pool_holds_or_else_the_host_solves(
    cusolver, meter, machine, monkeypatch
):
    monkeypatch.setattr(solvers, "LIBRARY_BYTES", 10_000)
    with (engine := select_engine("cuda", 1)).active():
        held = engine.arrays.empty(20_000, np.uint8)
        machine.leave_free(0)
        assert engine.linalg.solver_arrays(2000) is np
        del held
        assert engine.linalg.solver_arrays(2000) is engine.arrays


def test_the_primal_solver_passes_over_all_samples_equally_often_whatever_its_batches(monkeypatch):
    """A pass for each batch would make it quadratic in the rows."""

    class Counted(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, **options):
            passes.append(self.shape)
            return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    counts = []
    for n_values in (10**6, 400):
        monkeypatch.setattr(moments, "VALUES_AT_ONCE", n_values)
        passes, (design, _, problem) = [], make(600, 10, [1.0], weighted=True)
        viewed = {
            name: getattr(problem, name).view(Counted) for name in ("targets", "sample_weights")
        }
        primal.solve_primal(design, replace(problem, **viewed))
        counts.append(sum(600 in shape for shape in passes))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_row_of_floats_is_rounded_to_16_bits_of_its_own(engine, dtype):
    floats = (RNG.normal(size=(3, 200)) * [[1e-9], [0], [1e9]]).astype(dtype)
    leftovers = engine.arrays.empty(floats.shape, dtype)
    shorts, units = map(to_host, as_shorts(engine, engine.upload(floats), leftovers))
    assert np.abs(shorts).max(axis=1).tolist() == [32767, 0, 32767]
    np.testing.assert_array_equal(shorts, np.rint(floats / units[:, None]))
    np.testing.assert_array_equal(to_host(leftovers), floats - shorts * units[:, None])


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 100)
    monkeypatch.setattr(blockwise, "MAX_GAP", 1e-6)
    monkeypatch.setattr(blockwise, "MAX_PASSES", 60)


@pytest.mark.parametrize("weighted", [False, True])
def test_descent_by_blocks_reaches_the_ridge(small_blocks, weighted):
    design, matrix, problem = make(500, 300, [0.5], weighted)
    found = blockwise.BlockwiseSolver(design, problem, 0.5, hinge=False).solve(Seed(0), Deadline())
    whole, held_out = by_scikit_learn(matrix, problem, 0.5)
    np.testing.assert_allclose(matrix @ found.weights.T + found.intercepts, whole, atol=0.02)
    np.testing.assert_allclose(found.held_out, held_out, atol=0.02)


def test_descent_ends_after_one_pass_if_the_time_is_up(small_blocks, monkeypatch):
    design, _, problem = make(500, 300, [0.5], False)
    late = blockwise.BlockwiseSolver(design, problem, 0.5, False).solve(Seed(0), Deadline(0))
    monkeypatch.setattr(blockwise, "MAX_PASSES", 1)
    once = blockwise.BlockwiseSolver(design, problem, 0.5, False).solve(Seed(0), Deadline())
    np.testing.assert_array_equal(late.weights, once.weights)


def test_with_a_hinge_it_reaches_the_support_vector_machine(small_blocks):
    design, matrix, problem = make(500, 100, [0.1], True, classes=True)
    found = blockwise.BlockwiseSolver(design, problem, 0.1, hinge=True).solve(Seed(0), Deadline())
    scaled = matrix / np.sqrt(problem.unit)
    machine = LinearSVC(C=0.5 / 0.1, tol=1e-8).fit(
        scaled, problem.targets[:, 0], problem.sample_weights
    )
    scores = matrix @ found.weights[0] + found.intercepts[0]
    np.testing.assert_allclose(scores, machine.decision_function(scaled), atol=0.02)


@pytest.mark.parametrize(
    ("n_samples", "hinge", "blocks_at_once"),
    [(4, False, 1), (33, True, 1), (230, True, 2), (230, False, 0), (230, False, 9)],
)
def test_a_gpu_descends_to_the_same_bits(cupy, monkeypatch, n_samples, hinge, blocks_at_once):
    block_bytes = 100 * 30 * make(4, 30, [0.1], False)[0].columns.item_bytes
    monkeypatch.setattr(block_columns, "GPU_BYTES_AT_ONCE", blocks_at_once * block_bytes)
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 100)
    monkeypatch.setattr(blockwise, "MAX_PASSES", 2)
    found = []
    for engine in (HOST, select_engine("cuda", 1)):
        with engine.active():
            design, _, problem = make(n_samples, 30, [0.1], True, hinge, engine)
            found.append(
                on_host(
                    blockwise.BlockwiseSolver(design, problem, 0.1, hinge).solve(
                        Seed(0), Deadline()
                    )
                )
            )
    assert found[0].weights.any()
    np.testing.assert_equal(*map(vars, found))


def test_a_gpu_descends_on_a_block_of_the_largest_size(cupy, monkeypatch):
    monkeypatch.setattr(blockwise, "MAX_PASSES", 1)
    monkeypatch.setattr(blockwise, "SWEEPS", 2)
    found = []
    for engine in (HOST, select_engine("cuda", 1)):
        with engine.active():
            design, _, problem = make(blockwise.BLOCK_ROWS, 8, [0.1], False, engine=engine)
            found.append(
                on_host(
                    blockwise.BlockwiseSolver(design, problem, 1, False).solve(Seed(0), Deadline())
                )
            )
    np.testing.assert_equal(*map(vars, found))
