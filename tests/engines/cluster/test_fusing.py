"""Reading a partition and working on it are one task."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from deepforest_gpu.core.data import calls_on
from deepforest_gpu.engines.dask.fusing import fused


def n_tasks(calls):
    return len(dask.optimize(*calls)[0].dask)


def results(calls):
    return dask.compute(*calls, scheduler="sync")


def test_a_partition_never_waits_for_the_task_that_uses_it():
    X = da.random.default_rng(0).random((30, 4), chunks=(10, 4)) + 1
    calls = calls_on(calls_on(X.to_delayed().ravel(), np.square), np.sum)
    assert n_tasks(fused(calls)) == 3 + 2  # and the two functions, which all of them share
    assert results(fused(calls)) == results(calls)


def test_what_several_partitions_need_is_made_once():
    made = []
    whole = dask.delayed(lambda: made.append(1) or np.arange(4))()
    calls = calls_on([whole[:2], whole[2:]], np.sum)
    assert results(fused(calls)) == (1, 5)
    assert made == [1]


def test_a_shuffled_table_keeps_its_rows():
    frame = dd.from_pandas(pd.DataFrame({"a": np.arange(20) % 7}), npartitions=3)
    calls = calls_on(frame.shuffle("a", shuffle_method="tasks").to_delayed(), np.asarray)
    np.testing.assert_equal(results(fused(calls)), results(calls))


def test_the_tasks_that_end_a_shuffle_between_workers_stay_apart():
    frame = dd.from_pandas(pd.DataFrame({"a": np.arange(20) % 7}), npartitions=3)
    calls = calls_on(frame.shuffle("a", shuffle_method="p2p").to_delayed(), len)
    assert n_tasks(fused(calls)) == n_tasks(calls)


def test_a_partition_of_many_pieces_is_still_made_in_parallel():
    pieces = [dask.delayed(float)(number) for number in range(3)]
    calls = fused(calls_on([dask.delayed(np.array)(pieces)], np.sum))
    assert n_tasks(calls) > len(pieces)
    assert results(calls) == (sum(range(len(pieces))),)


def test_nothing_is_fused_if_the_user_has_turned_that_off():
    calls = calls_on([dask.delayed(np.ones)(3)], np.sum)
    with dask.config.set({"optimization.fuse.active": False}):
        assert fused(calls) is calls
