"""Workers that die, pause or join in the middle of a fit, on real processes."""

import copy
import itertools
import logging
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from types import SimpleNamespace

import clusters
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model, cluster_of
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.core import LostPeerError
from deepforest_gpu.engines import Progress
from deepforest_gpu.engines.dask import fitting, messages
from deepforest_gpu.engines.dask.fitting import ClusterFit
from deepforest_gpu.engines.dask.worker import WorkerConfig

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 6))
Y = X[:, 0] * X[:, 1] + X[:, 2] > 0
QUICK_TIMEOUT = {"distributed.comm.timeouts.connect": "1s"}


def fit(client=None, samples=X, **settings):
    settings = {"n_trees": 3, "cv": 2, "max_levels": 1, "random_state": 0} | settings
    return DeepForestClassifier(**settings, device="cpu", client=client).fit(samples, Y)


expected = cache(fit)


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


def n_running(client):
    return len(client.sync(client.scheduler.ncores_running))


@pytest.fixture(scope="module")
def shared_client():
    with cluster_of(2) as client:
        yield client


@pytest.fixture
def client(shared_client):
    wait_until(
        lambda: len(shared_client.nthreads()) == 2
    )  # a nanny replaces a worker that has died
    shared_client.run(clusters.watch_steps)
    shared_client.run(partial(clusters.set_status, "running"))
    wait_until(lambda: n_running(shared_client) == 2)
    return shared_client


def check_a_death(client, caplog, step, rank, **settings):
    workers = sorted(client.nthreads())
    client.run(clusters.watch_steps)
    fit(client)
    undisturbed = client.run(clusters.count_steps)[workers[1 - rank]]
    client.run(clusters.watch_steps)
    client.run(clusters.watch_steps, step, 2, clusters.die, workers=[workers[rank]])
    caplog.clear()
    assert_same_model(fit(client, **settings), expected())
    assert f"Lost the worker at {workers[rank]}" in caplog.text
    if step != "boosting":  # which comes first, and so was finished
        n_calls = client.run(clusters.count_steps)[workers[1 - rank]]
        assert n_calls["boosting"] == undisturbed["boosting"] > 0
    client.wait_for_workers(2)


def test_a_worker_that_dies_loses_nothing(client, caplog, tmp_path):
    check_a_death(client, caplog, "boosting", 0)
    check_a_death(client, caplog, "ridge", 1, samples=da.from_array(X, (150, 6)))
    check_a_death(client, caplog, "forest", 0, checkpoint=tmp_path)
    queues = partial(
        client.run_on_scheduler,
        lambda dask_scheduler: len(dask_scheduler.extensions["queues"].queues),
    )
    wait_until(lambda: not queues())


def test_a_long_fit_waits_for_the_worker_that_replaces_a_dead_one(client, monkeypatch):
    def noting(cluster_fit, addresses):
        n_workers.append(len(addresses))
        return plan_attempt(cluster_fit, addresses)

    plan_attempt, n_workers, hours = ClusterFit.plan_attempt, [], itertools.count(step=3600)
    monkeypatch.setattr(ClusterFit, "plan_attempt", noting)
    monkeypatch.setattr(
        fitting, "time", SimpleNamespace(monotonic=hours.__next__, sleep=time.sleep)
    )
    client.run(clusters.watch_steps, "boosting", 2, clusters.die, workers=[min(client.nthreads())])
    assert_same_model(fit(client), expected())
    assert n_workers == [2, 2]


def test_a_paused_worker_does_not_hold_a_fit_up(client):
    first, _ = sorted(client.nthreads())
    for step in clusters.STEPS:
        client.run(partial(clusters.set_status, "running"))
        wait_until(lambda: n_running(client) == 2)
        pause = partial(clusters.set_status, "paused")
        client.run(clusters.watch_steps, step, 2, pause, workers=[first])
        assert_same_model(fit(client, da.from_array(X, (150, 6))), expected())
        assert n_running(client) == 1
    client.run(clusters.watch_steps)
    assert_same_model(fit(client), expected())
    assert not client.run(clusters.count_steps)[first]

    client.run(partial(clusters.set_status, "paused"))
    wait_until(lambda: not n_running(client))
    with dask.config.set(QUICK_TIMEOUT), pytest.raises(RuntimeError, match="workers paused"):
        fit(client)


def test_a_fit_that_makes_all_workers_pause_still_reads_its_partitions(client):
    client.run(clusters.watch_steps, "forest", 1, partial(clusters.set_status, "paused"))
    assert_same_model(fit(client, da.from_array(X, (150, 6))), expected())
    assert not n_running(client)


def test_a_worker_that_pauses_before_its_task_starts_is_left_out(client, caplog, monkeypatch):
    submit = client.submit

    def pause_and_submit(*arguments, workers, **keywords):
        monkeypatch.undo()
        client.run(partial(clusters.set_status, "paused"), workers=workers)
        wait_until(lambda: n_running(client) == 1)
        return submit(*arguments, workers=workers, **keywords)

    monkeypatch.setattr(client, "submit", pause_and_submit)
    assert_same_model(fit(client), expected())
    assert "Dask has paused the worker" in caplog.text


def pause_once_busy(client):
    """Makes the first worker pause after it has been given a task, and before it starts that."""

    def wait_and_pause():
        from distributed import get_worker

        wait_until(lambda: get_worker().state.ready)
        clusters.set_status("paused")

    first, _ = sorted(client.nthreads())
    busy = client.submit(wait_and_pause, workers=[first], pure=False)
    wait_until(lambda: client.run(lambda dask_worker: dask_worker.state.executing_count)[first])
    return busy, first


def test_a_task_that_waits_on_a_paused_worker_is_moved(client):
    _busy, first = pause_once_busy(client)
    with client.as_current():
        parts = da.from_delayed(
            dask.delayed(np.array)(client.scatter(X, [first], hash=False)), X.shape, X.dtype
        )
    model = copy.copy(expected()).set_params(client=client)
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(model.score, parts, Y)
        try:
            assert scoring.result(30) == expected().score(X, Y)
            assert n_running(client) == 1
        finally:
            client.run(partial(clusters.set_status, "running"))


def resume_and_wait(address):
    from distributed import get_client

    get_client().run(partial(clusters.set_status, "running"), workers=[address])
    wait_until(lambda: n_running(get_client()) == 2)


def test_a_worker_that_comes_takes_part_from_the_next_step(client):
    first, late = sorted(client.nthreads())
    client.run(partial(clusters.set_status, "paused"), workers=[late])
    wait_until(lambda: n_running(client) == 1)
    client.run(clusters.watch_steps, "boosting", 1, partial(resume_and_wait, late), workers=[first])
    assert_same_model(fit(client), expected())
    n_calls = client.run(clusters.count_steps)[late]
    assert n_calls["forest"] and not n_calls["boosting"]


def test_two_fits_at_once_are_both_right(client):
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(fit, client, random_state=seed) for seed in (0, 1)]
    assert_same_model(fits[0].result(), expected())
    assert_same_model(fits[1].result(), fit(random_state=1))
    assert dask.config.get("scheduler", None) is None


def test_a_learner_that_workers_cannot_import_is_sent_to_them(client):
    class Learner(GaussianNB):
        pass

    found, here = (fit(one, forests=["extra", Learner()]) for one in (client, None))
    np.testing.assert_array_equal(found.predict_proba(X), here.predict_proba(X))


def test_a_long_message_reaches_the_client_whole(client, monkeypatch):
    monkeypatch.setattr(messages, "MAX_ITEM_BYTES", 100)
    sent = [("step", "forest", RNG.bytes(950)), ("progress", "Growing", 0.5)]
    with closing(messages.Receiver(client, "test")) as receiver:
        for message in sent:
            messages.sender(client, "test")(*message)
        assert list(receiver.new_messages()) == sent


def add_and_overwrite(engine, steps):
    sums = []
    for number in range(3):
        terms = np.full(2**18, number + engine.peers.rank)
        sums.append(int(engine.peers.all_reduce(terms).sum()))
        terms[:] = -1
    return engine.peers.all_gather(sums)


def test_a_large_array_may_be_overwritten_once_it_is_sent(client):
    config = WorkerConfig("cpu", "native", 1, np.inf)
    found, _ = ClusterFit(client, config, add_and_overwrite, Progress()).run()
    assert found == [[2**18, 3 * 2**18, 5 * 2**18]] * 2


def profiler_interval(*_, dask_worker=None):
    from distributed import get_worker

    return (dask_worker or get_worker()).periodic_callbacks["profile"].callback_time


def test_dask_profiles_less_often_only_during_a_fit(client):
    config, before = WorkerConfig("cpu", "native", 1, np.inf), client.run(profiler_interval)
    during, _ = ClusterFit(client, config, profiler_interval, Progress()).run()
    assert during > 10 * max(before.values())
    assert client.run(profiler_interval) == before


def lose_touch(engine, steps):
    raise LostPeerError("no route")


def test_a_lasting_fault_of_the_network_is_named(client, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_ATTEMPTS", 2)
    config = WorkerConfig("cpu", "native", 1, np.inf)
    with pytest.raises(RuntimeError, match=r"failed 2 times. .* \(no route\)"):
        ClusterFit(client, config, lose_touch, Progress()).run()


def test_a_table_that_dask_shuffles_between_workers_is_fitted(client):
    table = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=Y), npartitions=3)
    with client.as_current():
        table = table.shuffle("x0", shuffle_method="p2p", ignore_index=True)
        table = table.map_partitions(pd.DataFrame.sort_values, "x0")
        whole = table.compute()
    model = ForestClassifier(n_estimators=3, random_state=0, device="cpu")
    here = clone(model).fit(whole.drop(columns="y"), whole["y"])
    model.set_params(client=client).fit(table.drop(columns="y"), table["y"])
    assert_same_model(model, here)


def refuse():
    raise ZeroDivisionError("on one worker")


def warn():
    warnings.warn("on one worker", FutureWarning, stacklevel=1)


def test_the_client_hears_of_errors_warnings_logs_and_progress(client, caplog, capsys):
    _, last = sorted(client.nthreads())
    client.run(clusters.watch_steps, "forest", 1, refuse, workers=[last])
    with pytest.raises(ZeroDivisionError, match="on one worker"):
        fit(client)
    client.run(clusters.watch_steps, "forest", 1, warn, workers=[last])
    with caplog.at_level(logging.INFO, "deepforest_gpu"), pytest.warns(FutureWarning, match="one"):
        fit(client, verbose=True)
    assert caplog.text.count("Level 1: score") == 1
    assert "Growing level 1" in capsys.readouterr().err


def interrupt_and_idle(process):
    os.kill(process, signal.SIGINT)
    time.sleep(0.5)


def test_ctrl_c_ends_the_fit_on_the_workers_too(client):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets Ctrl-C")
    first, _ = sorted(client.nthreads())
    harm = partial(interrupt_and_idle, os.getpid())
    client.run(clusters.watch_steps, "boosting", 1, harm, workers=[first])
    with pytest.raises(KeyboardInterrupt):
        fit(client)
    wait_until(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
    )
    assert not any(calls["forest"] for calls in client.run(clusters.count_steps).values())
    assert_same_model(fit(client), expected())


def test_workers_in_this_process_leave_no_default_client():
    from distributed import default_client

    with cluster_of(2, processes=False, protocol="tcp://", threads_per_worker=2) as client:
        assert_same_model(fit(client, da.from_array(X, (150, 6))), expected())
        with pytest.raises(ValueError, match="No clients found"):
            default_client()


def test_a_fit_ends_with_the_cause_once_no_worker_is_left():
    with cluster_of(1) as client:
        for nanny in client.cluster.workers.values():
            nanny.auto_restart = False
            nanny.instantiate = lambda: None
        client.run(clusters.watch_steps, "forest", 1, clusters.die)
        with dask.config.set(QUICK_TIMEOUT), pytest.raises(RuntimeError, match="no workers"):
            fit(client)
    with pytest.raises(RuntimeError, match="scheduler cannot be reached"):
        fit(client)
