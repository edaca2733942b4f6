"""Peers that each hold a run of the rows boost the trees of a single machine."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from boosting_jobs import CASES, grown, make_job, on_gpu
from clusters import assert_same_model
from peaks import host_peak
from peers import LikePeers, fit_on_peers, on_peers
from sklearn.base import clone

from deepforest_gpu import BoostingClassifier, _native
from deepforest_gpu.cascade.members.boosted import BoostingData, BoostingJob, rounds
from deepforest_gpu.cascade.members.boosted.losses import loss_unit, scale_targets
from deepforest_gpu.core import LostPeerError, Seed
from deepforest_gpu.core.data import Shard, Targets, View
from deepforest_gpu.core.limits import MAX_ROWS, MAX_TARGETS
from deepforest_gpu.core.trees import BoostingSpec
from deepforest_gpu.engines import CpuEngine


def threaded(n_threads, budget=np.inf):
    engine = CpuEngine(n_threads)
    engine.boosting.min_thread_codes, engine.memory_budget = 1, budget
    return engine


def assert_all_equal(states, job):
    np.testing.assert_equal(states, [grown(job, CpuEngine(1))] * len(states))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("size", "has_weights"), [(1, True), (2, False), (3, True)])
def test_peers_grow_the_same_trees(name, size, has_weights):
    def work(peers):
        return grown(make_job(name, None, peers, has_weights), threaded(1 + 2 * peers.rank))

    assert_all_equal(on_peers(size, work), make_job(name, has_weights=has_weights))


@pytest.mark.parametrize(
    ("name", "size"), [("softmax", 1), ("softmax", 2), ("quantile", 3), ("repeats", 3)]
)
def test_gpus_grow_the_same_trees(cupy, name, size):
    states = on_peers(size, lambda peers: grown(make_job(name, peers=peers), on_gpu()))
    assert_all_equal(states, make_job(name))


@pytest.mark.parametrize("name", CASES)
def test_a_peer_without_room_for_a_copy_of_the_codes_grows_the_same_trees(name):
    def work(peers):
        return grown(make_job(name, peers=peers), threaded(2, 1 if peers.rank else np.inf))

    assert_all_equal([*on_peers(2, work), grown(make_job(name), threaded(1, 1))], make_job(name))


@pytest.mark.parametrize("parallelism", [2, 7])
def test_all_peers_grow_as_few_trees_in_step_as_one_has_room_for(engine, parallelism):
    def work(peers):
        job = make_job("softmax", 3, peers)
        own = CpuEngine(1) if engine.device == "cpu" else on_gpu()
        if peers.rank:
            own.memory_budget = job.working_bytes(own, job.size._replace(parallelism=parallelism))
        with own.active():
            return next(own.trainer.run([job])).to_state(), peers.n_exchanges

    states, counts = zip(*on_peers(2, work), strict=True)
    assert_all_equal(states, make_job("softmax", 3))
    n_levels, n_steps = 4 * 3, {2: 6, 7: 2}[parallelism]
    assert counts[0] // n_levels == n_steps


def test_unlike_models_grow_together_on_peers(engine):
    def jobs(peers=None):
        job = make_job("binary", peers=peers)
        changes = {"max_rounds": 2}, {"max_rounds": 3, "depth": 1, "symmetric": True}
        return [replace(job, spec=replace(job.spec, **own)) for own in changes]

    def work(peers):
        with (own := CpuEngine(1) if engine.device == "cpu" else on_gpu()).active():
            return [booster.to_state() for booster in own.trainer.run(jobs(peers))]

    np.testing.assert_equal(on_peers(2, work), [[grown(job, CpuEngine(1)) for job in jobs()]] * 2)


def test_a_lost_peer_raises_and_leaves_no_thread():
    def count_threads():
        return len(list(Path("/proc/self/task").iterdir()))

    def work(peers):
        job, exchange, counts = make_job("poisson", peers=peers), peers.exchange, []

        def failing_exchange(messages):
            counts.append(count_threads())
            if len(counts) == 8:
                raise LostPeerError("gone")
            return exchange(messages)

        peers.exchange = failing_exchange
        with pytest.raises(LostPeerError, match="gone"):
            job(threaded(9 if peers.rank else 1))
        return counts[-1]

    assert on_peers(2, work)[1] >= count_threads() + 8


def plain_job(spec, codes, targets, folds=None, shard=None):
    features = np.arange(codes.shape[1], dtype=np.int32)
    data = BoostingData.of(spec, codes, features, targets, folds, None, shard or Shard())
    return BoostingJob(spec, data, None, Seed(0))


@pytest.mark.parametrize("budget", [np.inf, 1])
def test_peers_with_the_longest_run_of_rows_and_one_more_grow_the_same_trees(budget, rng):
    """Every row is drawn, so the last of a run has the highest number that an entry can hold."""
    starts = 0, _native.MAX_RUN_ROWS, 2 * _native.MAX_RUN_ROWS + 1
    codes = rng.integers(256, size=(starts[-1], 2), dtype=np.uint8)
    spec, targets = BoostingSpec("squared_error", 0.3, 1, 2), Targets(values=codes @ [1.0, 2.0])
    spec = replace(spec, subsample=1.0, tree_features=1.0, patience=9)

    def work(peers):
        shard = Shard(peers, starts)
        return grown(plain_job(spec, codes[shard.own], targets, None, shard), threaded(1, budget))

    assert_all_equal(on_peers(2, work), plain_job(spec, codes, targets))


def test_a_round_sends_8_bytes_for_each_bin_of_half_of_the_nodes(engine, rng):
    """A CPU sends only the bins that rows can fall in: here 12 of a column, or 2."""
    codes = (rng.integers([12] * 4 + [2] * 4, size=(600, 8)) * 20).astype(np.uint8)
    targets, folds = Targets(values=rng.random((600, 3))), np.arange(600, dtype=np.uint32) % 2

    def work(peers):
        counts, shard = [], Shard(peers, (0, 250, 600))
        for n_rounds in (1, 2):
            spec = BoostingSpec("squared_error", 0.1, n_rounds, 3, symmetric=True, patience=9)
            peers.n_exchanges = peers.n_bytes_sent = 0
            own = CpuEngine(1) if engine.device == "cpu" else on_gpu()
            grown(plain_job(spec, codes[shard.own], targets, folds, shard), own)
            counts.append((peers.n_exchanges, peers.n_bytes_sent))
        return np.diff(counts, axis=0)[0]

    n_exchanges, n_bytes = on_peers(2, work)[0]
    n_bins = 4 * 12 + 4 * 2 if engine.device == "cpu" else 8 * 32
    assert n_exchanges == 3
    assert 0 <= n_bytes - 8 * n_bins * 2 ** (3 - 1) * (2 * 3) < 200 * n_exchanges  # for the pickle


@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "poisson", "quantile"])
@pytest.mark.parametrize("heaviest", [1, 1000])
def test_no_sum_overflows_with_the_most_rows(loss, heaviest, rng, monkeypatch):
    monkeypatch.setattr(rounds, "SMOOTHED_ROWS", MAX_ROWS)  # since the others' errors never come
    codes = (rng.integers(8, size=(8192, 1)) * 30).astype(np.uint8)
    means, weights = np.where(codes[:, 0] > 190, 5.0, 1.0), np.ones(len(codes))
    weights[:8] = heaviest
    targets = Targets(values=means, weights=weights)
    if loss == "log_loss":
        targets = Targets(np.arange(2), (means > 1).astype(np.uint16), weights=weights)
    spec = BoostingSpec(loss, 1.0 if loss == "poisson" else 0.5, 48, 2, patience=99)
    folds = (np.arange(len(codes)) % 16 == 15).astype(np.uint32)
    job, engine = plain_job(spec, codes, targets, folds), CpuEngine(1)
    first = MAX_ROWS // 4 * 3
    shard = Shard(LikePeers(MAX_ROWS // len(codes)), (0, first, first + len(codes), MAX_ROWS))
    booster = replace(job, data=replace(job.data, shard=shard))(engine)
    peers = shard.peers
    halves = np.concatenate([one for one in peers.sent if one.ndim == 1]).view(np.int32)
    by_node = np.abs(halves.reshape(-1, 8, 2)).sum(axis=1)  # of curvatures and slopes, in 8 bins
    assert 2**26 < by_node.max() * peers.count < 2**30
    assert 0 < max(int(one.max()) for one in peers.sent if one.ndim == 2) * peers.count < 2**62
    scores = booster.scores(engine, View.of_table(codes, engine.upload), np.ones_like(folds))
    if loss == "log_loss":
        assert (scores[:, 1] * np.where(means > 1, 1, -1) > 5).all()
    else:
        np.testing.assert_allclose(targets.quantizer.to_targets(scores)[:, 0], means, atol=0.2)


def test_a_gpu_draws_the_last_of_the_most_rows_as_a_cpu_does(cupy):
    def grown_from(first, engine):
        starts = 0, first, first + len(job.data.codes), MAX_ROWS
        shard = Shard(LikePeers(MAX_ROWS // len(job.data.codes)), starts)
        return grown(replace(job, data=replace(job.data, shard=shard)), engine)

    job, first = make_job("softmax"), MAX_ROWS - 301
    expected = grown_from(first, CpuEngine(1))
    np.testing.assert_equal(grown_from(first, on_gpu()), expected)
    with pytest.raises(AssertionError):  # so the highest bit of a row's number counts
        np.testing.assert_equal(grown_from(first - MAX_ROWS // 2, CpuEngine(1)), expected)


def test_the_held_out_loss_fits_its_tally():
    spec = BoostingSpec("squared_error", 0.1, 1)
    assert loss_unit(spec, np.broadcast_to(1.0, (1, MAX_ROWS)), None) == 2**20
    most = np.broadcast_to(1.0, (MAX_TARGETS, MAX_ROWS))
    assert 2**52 < most.size * loss_unit(spec, most, None) < 2**62
    spec, values = replace(spec, loss="quantile"), np.arange(800_000) % 3.0
    values[::20] = 2**30
    scaled = scale_targets(spec, Targets(values=values)).targets
    assert (
        np.abs(scaled).sum() * 2**20
        > 2**64
        > 2 * np.abs(scaled).sum() * loss_unit(spec, scaled, None)
    )


@pytest.mark.parametrize("copies_codes", [False, True])
def test_the_arrays_of_a_peer_stay_within_its_spare_memory(copies_codes, rng):
    """The labels are of ten times its own rows, and may not be copied."""
    codes, n_all = rng.integers(255, size=(100_000, 100), dtype=np.uint8), 1_000_000
    targets = Targets(np.arange(2), rng.integers(2, size=n_all, dtype=np.uint16))
    folds, engine = np.arange(n_all, dtype=np.uint32) % 3, CpuEngine(2)
    shard = Shard(LikePeers(10), (0, 1, 1 + len(codes), n_all))
    spec = BoostingSpec("log_loss", 0.1, 1, 3, patience=9)
    job = plain_job(spec, codes, targets, folds, shard)
    size = job.size._replace(copies_codes=copies_codes, parallelism=1 + copies_codes)
    engine.memory_budget = job.working_bytes(engine, size)
    peak = host_peak(lambda: plain_job(spec, codes, targets, folds, shard)(engine))
    assert peak <= engine.memory_budget < (5 if copies_codes else 1) * codes.nbytes


def test_estimators_fit_the_same_model_on_peers(rng):
    X = rng.normal(size=(400, 4))
    y = np.sort(rng.integers(3, size=400))
    X[:, 0] += y
    model = BoostingClassifier(n_estimators=20, early_stopping=True, random_state=0, device="cpu")
    split = fit_on_peers(3, clone(model), X, y, sample_weight=np.arange(400) % 3)
    assert_same_model(split, model.fit(X, y, sample_weight=np.arange(400) % 3))


def test_models_on_cpus_share_one_message_for_each_level():
    def work(peers):
        job, counts = make_job("softmax", peers=peers), []
        for n_models in (1, 3):
            peers.n_exchanges = 0
            list(CpuEngine(1).trainer.run([replace(job, seed=Seed(at)) for at in range(n_models)]))
            counts.append(peers.n_exchanges)
        return counts

    alone, together = on_peers(2, work)[0]
    assert 4 * 3 < alone == together < 2 * 4 * 3
