"""What is done before and after a fit takes little memory, and few passes over partitions."""

from collections import Counter
from dataclasses import asdict

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from peaks import host_peak

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor
from deepforest_gpu.core import Seed
from deepforest_gpu.core.data import Targets
from deepforest_gpu.core.data.numbering import number_distinct
from deepforest_gpu.core.data.training_set import stratified_folds
from deepforest_gpu.estimators import deep_forest
from deepforest_gpu.inputs.targets import check_classes
from deepforest_gpu.models import HeldOutOutput

RNG = np.random.default_rng(0)
N_ROWS = 800_000


class Planned(Exception):  # ends a fit as soon as it has a plan
    pass


@pytest.fixture
def plan_of(monkeypatch):
    def stop(*arguments, **settings):
        raise Planned(plan_deep_forest(*arguments, **settings))

    def plan(model, *data):
        with dask.config.set(scheduler="sync"), pytest.raises(Planned) as planned:
            model.set_params(device="cpu", random_state=0).fit(*data)
        return planned.value.args[0]

    plan_deep_forest = deep_forest.plan_deep_forest
    monkeypatch.setattr(deep_forest, "plan_deep_forest", stop)
    return plan


@pytest.mark.parametrize(
    ("estimator", "n_values", "max_bytes"),
    [
        (DeepForestClassifier, 10**6, 22),
        (DeepForestClassifier, 2, 26),  # many rows are equal by chance
        (DeepForestRegressor, 10**6, 22),
    ],
)
def test_a_plan_takes_few_bytes_a_row(estimator, n_values, max_bytes, plan_of):
    X = RNG.integers(n_values, size=(N_ROWS, 20), dtype=np.int32).astype(np.float32)
    lazy, y = da.from_array(X, (50_000, 20), name=False), RNG.integers(2, size=N_ROWS) * 1.0
    plan_of(estimator(), lazy[:1000], y[:1000])  # so that imports are not counted
    assert host_peak(lambda: plan_of(estimator(), lazy, y)) < max_bytes * N_ROWS


def test_a_plain_table_is_computed_twice_for_its_plan(plan_of):
    X, n_reads = RNG.normal(size=(30_000, 70)), Counter()

    def read(part, block_id):
        n_reads[block_id[0]] += 1
        return part

    lazy = da.from_array(X, (10_000, 70)).map_blocks(read, meta=X[:0])
    plan_of(DeepForestClassifier(), lazy, X[:, 0] > 0)
    assert n_reads == {0: 3, 1: 2, 2: 2}  # the first rows are also searched for overlaps


@pytest.mark.filterwarnings("ignore:.*only numbers the rows")
def test_partitions_show_the_counter_the_time_and_the_copies(plan_of):
    X, weights = RNG.normal(size=(900, 6)), RNG.choice([0, 1, 2], 900)
    X[:, 0] = np.arange(900)
    X[:, 1] = -np.arange(900) // 9
    X[:, 2] = np.arange(900) + 0.5 - 3 * (np.arange(900) >= 300)  # falls where a partition ends
    weights[299:301] = 1

    def plans(model, y):
        return [plan_of(model, one, y, weights) for one in (X, da.from_array(X, (300, 6)))]

    for plan in plans(DeepForestClassifier(), np.arange(900) // 450):
        assert 0 in plan.encoder.table.roles.counters
    plain, lazy = plans(DeepForestRegressor(), X[:, 3] + X[:, 0] / 300)
    assert plain.time_columns == lazy.time_columns == [0, 1] and lazy.later.column == 0
    np.testing.assert_equal(asdict(lazy.later), asdict(plain.later))
    X[600:], weights[:] = X[:300], 1
    for plan in plans(DeepForestRegressor(), X[:, 3]):
        assert plan.folds.group_numbers.tolist() == [*range(600), *range(300)]


@pytest.mark.parametrize("dtype", ["string", "category", "object"])
def test_labels_are_numbered_across_partitions(dtype):
    y = pd.Series(["c", "c", "b", "b", "a", "c"], dtype=dtype)
    for given in y, dd.from_pandas(y, npartitions=3):
        targets = check_classes(given, 6)
        assert targets.classes.tolist() == ["a", "b", "c"]
        assert targets.labels.tolist() == [2, 2, 1, 1, 0, 2]
    y[4] = None
    with pytest.raises(ValueError, match="row 4"):
        check_classes(dd.from_pandas(y, npartitions=3), 6)


def test_distinct_values_are_numbered_in_their_order():
    assert number_distinct(np.array([9, -4, 9, 2**60, 0])).tolist() == [2, 0, 2, 3, 1]
    assert number_distinct(np.array(["b", "a", "b"], object)).tolist() == [1, 0, 1]


def test_folds_take_16_bytes_a_row():
    labels = RNG.integers(3, size=N_ROWS, dtype=np.uint16)
    assert host_peak(lambda: stratified_folds(labels, 5, Seed(0))) < 16.1 * N_ROWS


def test_held_out_probabilities_take_the_place_of_the_output():
    model = DeepForestClassifier(n_trees=5, max_levels=1, forests=["random"], device="cpu")
    model.fit(RNG.normal(size=(20, 2)), np.arange(20) % 2)
    output = RNG.integers(1, 2**24, size=(N_ROWS, 1, 2), dtype=np.uint64)
    expected = output[:, 0] / output.sum(axis=2)
    targets = Targets(model.classes_, RNG.integers(2, size=N_ROWS, dtype=np.uint16))
    held_out = HeldOutOutput(output, np.arange(1000, N_ROWS), targets)
    assert host_peak(lambda: model._set_held_out(held_out)) < 6 * N_ROWS
    np.testing.assert_array_equal(model.held_out_proba_, expected)
    assert model.held_out_score_ == np.mean((expected.argmax(axis=1) == targets.labels)[1000:])
