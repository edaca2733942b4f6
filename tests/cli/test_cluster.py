"""The command's options for clusters, memory and checkpoints."""

import inspect
import socket
import sys
from pathlib import Path

import dask
import numpy as np
import pytest
from clusters import assert_same_model, emulate_a_gpu, start_cluster
from command_line import run

from deepforest_gpu import load

pytestmark = pytest.mark.slow

FIT = "fit data.npz --trees 5 --max-levels 1 --seed 0"


@pytest.fixture(autouse=True)
def folder(empty_folder):
    X = np.random.default_rng(0).normal(size=(100, 4))
    np.savez("data.npz", X=X, y=X[:, 0] > 0)


@pytest.mark.rapids
def test_gpus_starts_a_worker_a_card_on_this_machine_only(monkeypatch, request):
    import dask_cuda
    from distributed import Client

    signature, addresses = inspect.signature(dask_cuda.LocalCUDACluster), []

    def cluster_of_emulated_cards(**settings):
        signature.bind(**settings)
        cluster = start_cluster(**settings)
        with Client(cluster, set_as_default=False) as client:
            client.run(emulate_a_gpu, with_twins=True)
            addresses.extend([cluster.scheduler_address, *client.nthreads()])
        addresses.append(f"tcp://{cluster.scheduler.http_server.address}")
        return cluster

    request.getfixturevalue("fake_driver")  # after dask_cuda has seen the real CuPy
    monkeypatch.setattr(dask_cuda, "LocalCUDACluster", cluster_of_emulated_cards)
    assert "on cuda:0" in run(f"{FIT} -o spread --gpus all").stdout
    assert len(addresses) == 3 and all(own.startswith("tcp://127.0.0.1") for own in addresses)
    run(f"{FIT} -o alone --device cpu")
    assert run("predict spread data.npz --device cpu --probabilities").stdout == (
        run("predict alone data.npz --probabilities").stdout
    )


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--gpus 2", 1, "--gpus is 2, but the driver sees 1"),
        ("--gpus all", 1, "its extra [dask-cuda]"),
        ("--gpus 0", 2, "all, or a number"),
        ("--gpus all --device cpu", 2, "--device cpu is wrong"),
        ("--gpus all --scheduler tcp://127.0.0.1:1", 2, "not both"),
        ("--memory-limit lots", 2, "such as 2GB"),
        ("--memory-limit 1kB --device cpu", 1, "bytes of working memory"),
        ("--checkpoint data.npz --device cpu", 1, "is a file"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_model(options, code, message, fake_driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask_cuda", None)
    assert message in run(f"{FIT} -o model {options}", code).stderr
    assert not Path("model").exists()


def test_gpus_without_a_card_is_a_message(fake_driver):
    fake_driver.status = 100
    assert "GPU" in run(f"{FIT} -o model --gpus all", 1).stderr


def test_a_scheduler_that_does_not_answer_is_a_message():
    # Imported within `config.set`, it would lose its own settings at the end of it.
    import distributed  # noqa: F401

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "No Dask scheduler answers" in run(f"{FIT} -o model --scheduler {address}", 1).stderr


def test_the_same_command_resumes_within_a_limit():
    def times_written():
        return {path: path.stat().st_mtime_ns for path in Path("work").glob("*.safetensors")}

    run(f"{FIT} -o first --device cpu --checkpoint work")
    before = times_written()
    run(f"{FIT} -o second --device cpu --checkpoint work --memory-limit 10MB")
    assert before and times_written() == before  # a member that is fitted is also written
    assert_same_model(load("first"), load("second"))
    other = f"{FIT} -o third --device cpu --checkpoint work --trees 6"
    assert "differs in --trees" in run(other, 1).stderr
