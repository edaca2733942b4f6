"""Boosted trees are those of the textbook, and the same on any device and any number of threads."""

from dataclasses import replace

import numpy as np
import pytest
from boosting_jobs import CASES, grown, make_job, on_gpu

from deepforest_gpu.cascade.members.boosted import BoostingData, BoostingJob
from deepforest_gpu.core import Deadline, Seed, to_host
from deepforest_gpu.core.data import Targets, View
from deepforest_gpu.core.trees.boosted import BoostingSpec
from deepforest_gpu.engines import CpuEngine


def walk(trees, codes):
    """Each row's leaf in each tree, (n_rounds, n_folds, n_outputs, n_rows)."""
    tests = trees.arrays.tests.astype(int)
    nodes = np.ones((*tests.shape[:3], len(codes)), int)
    while nodes.max() < tests.shape[3]:
        own = np.take_along_axis(tests, nodes, 3)
        code = codes[np.arange(len(codes)), own >> 9]
        nodes = 2 * nodes + ((code + (own >> 8 & 1)) % 256 > own % 256)
    return nodes - tests.shape[3]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("whole_tree_codes", [0, 2**30], ids=["by_level", "whole"])
def test_a_gpu_grows_the_same_trees(cupy, name, whole_tree_codes):
    job, engine = make_job(name), on_gpu(whole_tree_codes=whole_tree_codes)
    np.testing.assert_equal(grown(job, engine), grown(job, CpuEngine(1)))


def test_long_launches_are_cut_without_a_change(cupy):
    job = make_job("poisson")
    np.testing.assert_equal(grown(job, on_gpu(batch_rows=1)), grown(job, CpuEngine(1)))


@pytest.mark.parametrize("parallelism", [1, 2, 3, 7])
@pytest.mark.parametrize("whole_tree_codes", [0, 2**30], ids=["by_level", "whole"])
def test_a_gpu_that_grows_few_trees_at_once_stops_at_the_same_round(
    meter, parallelism, whole_tree_codes
):
    job, engine = make_job("softmax", n_folds=3), on_gpu(whole_tree_codes=whole_tree_codes)
    spec = replace(job.spec, max_rounds=99, depth=2, learning_rate=1.0, patience=4)
    job = replace(job, spec=spec)
    engine.memory_budget = job.working_bytes(engine, job.size._replace(parallelism=parallelism))
    wanted = grown(job, CpuEngine(1))
    assert wanted["shape"][0] < 16
    np.testing.assert_equal(grown(job, engine), wanted)
    n_groups = {1: 3, 2: 3, 3: 3, 7: 2}[parallelism]
    assert meter.launch_counts()["begin_round"] == 17 * n_groups


def unlike_jobs():
    """More than one launch serves, which differ in their depth, slots and rounds."""
    job = make_job("symmetric")
    changes = [
        {"max_rounds": 18, "depth": 1},
        {"symmetric": False, "depth": 2, "max_rounds": 2},
        {"tree_features": 0.1, "depth": 4, "max_rounds": 2},
        {"tree_features": 0.1, "symmetric": False, "max_rounds": 1},
        {"max_rounds": 1},
    ]
    specs = [replace(job.spec, **own) for own in changes]
    return [replace(job, spec=spec, seed=Seed(index)) for index, spec in enumerate(specs)]


@pytest.mark.parametrize("whole_tree_codes", [0, 5000, 2**30], ids=["by_level", "mixed", "whole"])
def test_models_that_grow_together_equal_those_that_grow_alone(cupy, whole_tree_codes):
    with (engine := on_gpu(whole_tree_codes=whole_tree_codes)).active():
        together = [booster.to_state() for booster in engine.trainer.run(unlike_jobs())]
    np.testing.assert_equal(together, [grown(job, CpuEngine(1)) for job in unlike_jobs()])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("n_threads", [2, 5])
def test_threads_grow_the_same_trees(name, n_threads):
    job, threaded = make_job(name), CpuEngine(n_threads)
    threaded.boosting.min_thread_codes = 1
    np.testing.assert_equal(grown(job, threaded), grown(job, CpuEngine(1)))


@pytest.mark.parametrize("name", ["squared", "symmetric", "deep"])
@pytest.mark.parametrize("n_rows", [5, 300])
def test_margins_are_the_sums_of_the_leaves(engine, name, n_rows):
    job = make_job(name)
    trees, codes, folds = job(CpuEngine(1)).trees, job.data.codes[:n_rows], job.data.folds
    by_fold = np.take_along_axis(trees.arrays.leaves, walk(trees, codes), 3).sum(axis=0)
    view = View.of_table(engine.upload(codes), engine.upload)
    np.testing.assert_array_equal(
        to_host(engine.boosting.sum_margins(trees, view, None)), by_fold.sum(0).T
    )
    if folds is not None:
        found = engine.boosting.sum_margins(trees, view, engine.upload(folds[:n_rows]))
        np.testing.assert_array_equal(to_host(found), by_fold[folds[:n_rows], :, range(n_rows)])


@pytest.mark.parametrize("loss", ["squared_error", "log_loss", "poisson"])
def test_each_node_takes_the_best_split_and_each_leaf_a_newton_step(loss):
    rng = np.random.default_rng(1)
    codes = (rng.integers(12, size=(500, 4)) * 20).astype(
        np.uint8
    )  # so that every shift parts them
    codes[rng.random(500) < 0.2, 2] = 255
    y = rng.poisson(1 + codes[:, 0] / 99 + (codes[:, 2] > 200) * codes[:, 1] / 60).astype(float)
    targets = (
        Targets(np.arange(2), (y > 2).astype(np.uint16))
        if loss == "log_loss"
        else Targets(values=y)
    )
    spec, weights = BoostingSpec(loss, 0.5, 1, depth=2, l2=2), rng.choice([0.5, 1.5], 500)
    targets = replace(targets, weights=weights)
    data = BoostingData.of(spec, codes, np.arange(4, dtype=np.int32), targets, None)
    scaled, weights = data.scaled, weights / weights.mean()
    trees = BoostingJob(spec, data, None, Seed(0))(CpuEngine(1)).trees
    leaves, mean = walk(trees, codes)[0, 0, 0], np.average(scaled.targets[0], weights=weights)
    start, curvature, base = mean, 1, 1
    if loss != "squared_error":
        odds = mean / (1 - mean) if loss == "log_loss" else mean
        start, curvature, base = np.log2(odds), mean**2 / odds, np.log(2)
    slopes, curvatures = (mean - scaled.targets[0]) * weights, curvature * weights

    def score(*parts):
        return sum(slopes[rows].sum() ** 2 / (curvatures[rows].sum() + 2) for rows in parts)

    for rows, right in [
        (leaves >= 0, leaves > 1),
        (leaves < 2, leaves == 1),
        (leaves > 1, leaves == 3),
    ]:
        tests = [
            (column > limit) ^ (flip & (column == 255))
            for column in codes.T
            for limit in range(0, 240, 20)
            for flip in (False, True)
        ]
        best = max(score(rows & test, rows & ~test) for test in tests)
        assert score(rows & right, rows & ~right) == pytest.approx(best, rel=1e-4)
    steps = -np.bincount(leaves, slopes) / (np.bincount(leaves, curvatures) + 2) / base
    np.testing.assert_allclose(trees.arrays.leaves.ravel() / 2**16, start + steps / 2, atol=1e-3)


@pytest.mark.parametrize(("whole_tree_codes", "per_round"), [(2**30, 2), (0, 1 + 2 * 2)])
def test_models_share_their_launches_and_one_wait_in_16_rounds(meter, whole_tree_codes, per_round):
    job, counts = make_job("binary"), []
    for n_rounds in (32, 48):
        spec = replace(job.spec, max_rounds=n_rounds)
        with (engine := on_gpu(whole_tree_codes=whole_tree_codes)).active():
            meter.reset()
            list(
                engine.trainer.run([replace(job, spec=spec), replace(job, spec=spec, seed=Seed(1))])
            )
        launches = meter.launch_counts()
        counts.append((launches.total() - launches["copy_matrix"], meter.waits))
    assert np.diff(counts, axis=0).tolist() == [[16 * per_round + 1, 1]]


def test_boosted_trees_stay_on_the_card_until_the_host_reads_them(meter):
    job = make_job("squared")
    with (engine := on_gpu()).active():
        booster = job(engine)
        view = View.of_table(engine.upload(job.data.codes), engine.upload)
        assert max(meter.downloads) <= 32
        meter.reset()
        engine.boosting.sum_margins(booster.trees, view, None)
    assert not meter.uploads and not meter.downloads


@pytest.mark.parametrize("obstacle", ["memory", "deadline"])
def test_models_take_turns_if_memory_or_time_is_short(meter, obstacle):
    jobs, engine = [make_job("squared")] * 2, on_gpu()
    if obstacle == "memory":
        engine.memory_budget = 1.5 * jobs[0].working_bytes(engine, jobs[0].quickest_size(engine))
    else:
        jobs = [replace(job, deadline=Deadline(1000)) for job in jobs]
    with engine.active():
        next(engine.trainer.run(jobs))
    assert meter.launch_counts()["finish_trees"] == 1
