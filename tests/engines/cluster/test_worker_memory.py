"""How a fit treats the memory of a worker's process."""

from unittest import mock

import pytest

from deepforest_gpu import _native
from deepforest_gpu.engines.dask import memory


def worker_of(limit):
    worker = mock.Mock()
    worker.memory_manager.memory_limit, worker.memory_manager.memory_pause_fraction = limit, 0.8
    worker.monitor.get_process_memory.return_value = 3e8
    return worker


def test_free_memory_ends_where_dask_would_pause_the_worker():
    found = [memory.free_bytes(worker_of(limit)) for limit in (1e9, 1e8, 0)]
    assert found == [5e8, 0, float("inf")]


@pytest.mark.parametrize(
    ("limit", "nannys", "expected"),
    [(8e9, "65536", [(2**25, 2**28), (2**17, 65536)]), (1e9, "65536", []), (8e9, "", [])],
)
def test_only_a_worker_with_room_keeps_freed_memory_and_only_during_the_fit(
    limit, nannys, expected, monkeypatch
):
    calls = []
    monkeypatch.setattr(_native, "set_malloc_thresholds", lambda *sizes: calls.append(sizes))
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", nannys)
    with pytest.raises(KeyError), memory.reusing_freed_memory(worker_of(limit)):
        raise KeyError
    assert calls == expected
