"""Peers that each hold a run of the rows boost the trees of a single machine."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from boosting_jobs import CASES, grown, make_job, on_gpu
from peers import on_peers

from deepforest_gpu.core import LostPeerError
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


def test_a_cpu_and_a_gpu_refuse_to_boost_together(cupy):
    def work(peers):
        return grown(make_job("deep", peers=peers), on_gpu() if peers.rank else CpuEngine(1))

    with pytest.raises(ValueError, match="Some workers have a GPU and others have none"):
        on_peers(2, work)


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
