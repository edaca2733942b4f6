"""Each solver of the ridge gives one machine's bits, however its rows are split among peers."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from peers import LikePeers, on_peers

from deepforest_gpu.cascade.members.linear import (
    CountColumns,
    TableColumns,
    blockwise,
    column_share,
    moments,
    ridge,
)
from deepforest_gpu.cascade.members.linear.design import Design
from deepforest_gpu.cascade.members.linear.problem import Problem
from deepforest_gpu.core import ALONE, Seed, to_host
from deepforest_gpu.core.data import WHOLE, Shard
from deepforest_gpu.core.limits import MAX_ROWS
from deepforest_gpu.encoders.scan.stages import Stages
from deepforest_gpu.engines.selection import select_engine

SHAPES = {"primal": (150, 12), "dual": (40, 70), "blockwise": (150, 70)}


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_EXACT", 64)
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 50)
    monkeypatch.setattr(blockwise, "MAX_PASSES", 2)
    monkeypatch.setattr(moments, "VALUES_AT_ONCE", 500)
    monkeypatch.setattr(column_share, "BYTES_AT_ONCE", 1500)


@dataclass
class StoredCounts:
    table: np.ndarray
    shape = property(lambda self: self.table.shape)
    stages = Stages()

    def on(self, engine):
        return self

    def shares_out_ferns(self, n_peers):
        return False

    def codes(self, engine, rows):
        return engine.upload(self.table[to_host(rows)].copy())


def make_job(shape, kind, shard=WHOLE, weighted=True):
    """Three classes, in order. The first rows are of one fold, and far heavier than the rest."""
    rng, (n_samples, n_columns), own = np.random.default_rng(0), shape, shard.own
    labels = np.sort(rng.integers(3, size=n_samples))
    codes = rng.integers(100, size=shape) + 40 * (labels[:, None] == np.arange(n_columns) % 5)
    codes, folds = codes.astype(np.uint8), rng.integers(3, size=n_samples, dtype=np.uint32)
    weights = rng.uniform(0.1, 3, n_samples) if weighted else np.ones(n_samples)
    folds[:3], weights[:3] = 0, 30 if weighted else 1
    targets = np.where(labels[:, None] == np.arange(3), 1.0, -1.0)
    columns = CountColumns(StoredCounts(codes[own]))
    if kind != "counts":
        numbers = rng.normal(size=(n_samples, 2)).astype(np.float32)
        columns = TableColumns(codes[own], np.arange(n_columns, dtype=np.int32), numbers[own], 3)
        targets = targets[:, :2] + numbers + 50
    if kind == "categories":
        by_fold = [np.roll(columns.columns, fold) for fold in range(3)]
        columns = replace(columns, fold_columns=np.array(by_fold))
    by_row = targets[own], kind == "counts", (weights / weights.mean())[own], folds[own]
    return ridge.RidgeJob(columns, *by_row, Seed(0), rows=shard)


def fitted_state(shape, kind, peers=ALONE, starts=(), device="cpu"):
    job = make_job(shape, kind, Shard(peers, starts))
    with (engine := select_engine(device, 1)).active():
        state = job.to_state(fitted := job(engine))
        np.testing.assert_array_equal(job.from_state(state).held_out, to_host(fitted.held_out))
    return state


@pytest.mark.parametrize("kind", ["counts", "table", "categories"])
@pytest.mark.parametrize("method", SHAPES)
def test_all_peers_get_the_model_of_one_machine(method, kind):
    shape = SHAPES[method]
    assert make_job(shape, kind).is_worth_saving == (method == "blockwise")
    expected = fitted_state(shape, kind)
    for starts in [(0, shape[0] // 2, shape[0]), (0, 1, 30, shape[0])]:
        for found in on_peers(len(starts) - 1, lambda own: fitted_state(shape, kind, own, starts)):  # noqa: B023
            np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("kind", ["counts", "table"])
@pytest.mark.parametrize("method", SHAPES)
def test_gpus_and_cpus_fit_it_together(cupy, method, kind):
    shape, devices = SHAPES[method], ["cuda", "cpu", "cuda"]
    starts = 0, 1, 30, shape[0]
    found = on_peers(3, lambda own: fitted_state(shape, kind, own, starts, devices[own.rank]))
    np.testing.assert_equal(found, [fitted_state(shape, kind)] * 3)


@pytest.mark.parametrize("method", SHAPES)
def test_only_the_first_peer_calls_lapack(method, monkeypatch):
    def noting(function):
        return lambda *arguments: (calls.append(function), function(*arguments))[1]

    for name in "eigh", "solve":
        monkeypatch.setattr(np.linalg, name, noting(getattr(np.linalg, name)))
    shape, calls = SHAPES[method], []
    fitted_state(shape, "counts")
    expected, calls = calls, []
    on_peers(2, lambda own: fitted_state(shape, "counts", own, (0, 20, shape[0])))
    assert calls == expected != []


@pytest.mark.parametrize("kind", ["counts", "table"])
@pytest.mark.parametrize("heaviest", [1.0, MAX_ROWS / 2], ids=["light", "heavy"])
def test_no_moment_overflows_with_the_most_rows(kind, heaviest):
    """All values are at their limits, and the weights differ, so that bytes are made finer."""
    signs, engine = np.array([[1], [-1]] * 4), select_engine("cpu", 1)
    codes = np.where(signs > 0, 254, 0).astype(np.uint8)
    columns, scales = CountColumns(StoredCounts(codes)), np.array([[127 * 16, 2**15 - 1]], np.int16)
    if kind == "table":
        columns = TableColumns(codes, np.zeros(1, np.int32), np.empty((8, 0), np.float32), 1)
        scales = np.array([[127, 1e6]], np.float32)
    weights = heaviest * np.linspace(1, 1.01, 8)
    problem = Problem(1e9 * signs, weights, np.zeros(8, np.uint32), np.ones(1), 1.0)

    def summed(peers):
        design = Design(engine, columns, scales, Shard(peers, (0, 8, 16, 24)))
        return moments.Moments(design, problem, np).of_fold(0)

    many = LikePeers(MAX_ROWS // 8)
    np.testing.assert_array_equal(summed(many), many.count * summed(LikePeers(1)))
    assert 2**56 < max(int(np.abs(one).max()) for one in many.sent) * many.count < 2**59


def bytes_sent(shape, kind, size):
    """By a peer that has an even share of the rows, all of which stay active in a descent."""

    def work(own):
        shard = Shard(own, tuple(range(0, shape[0] + 1, shape[0] // size)))
        job = replace(make_job(shape, kind, shard, weighted=False), are_classes=False)
        job(select_engine("cpu", 1))
        return own.n_bytes_sent

    return on_peers(size, work)[-1]


@pytest.mark.parametrize("n_samples", [300, 6000])
def test_the_primal_solver_sends_only_its_moments(n_samples, monkeypatch):
    monkeypatch.setattr(moments, "VALUES_AT_ONCE", 60 * 40)
    n_moments, drawn_bytes = 60 * 60 + 2 * (1 + 2) * (60 + 1), 4 * 60 * 40 / 2
    expected = 3 * 8 * n_moments + drawn_bytes
    assert bytes_sent((n_samples, 60), "table", 2) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("size", [2, 4])
def test_a_pass_of_the_descent_sends_each_row_at_most_once(size, monkeypatch):
    monkeypatch.setattr(blockwise, "MAX_PASSES", 1)
    monkeypatch.setattr(blockwise, "MAX_REVISITS", 0)
    monkeypatch.setattr(column_share, "BYTES_AT_ONCE", 2**20)
    (n_samples, n_columns), others = (800, 3000), (size - 1) / size
    rows = (n_samples + 50) / size * n_columns * others  # with the block that chooses the penalty
    products = (n_samples + 50) * 8 * (50 + 4 * 3) * (size - 1)
    by_column = n_columns * (8 * (size - 1) + 2 * 8 * 3 * others)  # totals, weights, covariances
    found = bytes_sent((n_samples, n_columns), "counts", size)
    assert found == pytest.approx(rows + products + by_column, rel=0.05)
