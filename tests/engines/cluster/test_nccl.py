"""Workers' GPUs, linked by a stand-in for NCCL."""

import inspect
import re

import numpy as np
import pytest
from clusters import assert_same_model
from emulator import fake_nccl
from peers import fit_on_peers, on_peers
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.core import LostPeerError
from deepforest_gpu.engines import select_engine
from deepforest_gpu.engines.cuda import nccl

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.integers(5, size=120), RNG.normal(size=(120, 3))])
Y = np.sort(RNG.integers(2, size=120))
X[:, 1] += Y
CARDS = "cuda:0", "cuda:1"
FOREST = ForestClassifier(n_estimators=2, max_depth=3, device="cpu", random_state=0)


@pytest.fixture
def two_cards(fake_driver, machine, monkeypatch):
    monkeypatch.setattr(machine, "n_cards", 2)
    monkeypatch.setattr(nccl, "load_nccl", lambda: fake_nccl)
    monkeypatch.setattr(nccl, "WATCH_SECONDS", 0.01)


def test_two_cards_fit_the_model_of_one_cpu(two_cards):
    settings = {"n_trees": 2, "cv": 2, "max_depth": 3, "max_levels": 2, "patience": 1}
    model = DeepForestClassifier(**settings, categorical_features=[0], device="cpu", random_state=0)
    seen = []

    def prepare(engine, peers):
        fake_nccl.thread.peers = peers
        seen.append(peers)

    fitted = fit_on_peers(2, clone(model), X, Y, prepare=prepare, devices=CARDS)
    assert fitted.device_ == "cuda:0"
    assert_same_model(fitted, model.fit(X, Y))
    for peers in seen:
        assert set(peers.communicator.calls) == {"allReduce", "send"}
        assert peers.communicator.aborted.is_set()


def test_a_lost_peer_releases_the_card_and_no_later_sum_is_trusted(two_cards):
    def work(peers):
        fake_nccl.thread.peers, engine = peers, select_engine(CARDS[peers.rank], 1)
        with engine.active(), engine.linked(peers) as linked:
            assert linked.all_reduce(engine.upload(np.arange(3))).tolist() == [0, 2, 4]
            peers.communicator.error = fake_nccl.NcclError("remote process exited")
            assert peers.communicator.aborted.wait(60)
            for call in linked.confirm, lambda: linked.all_reduce(engine.upload(np.arange(3))):
                with pytest.raises(LostPeerError, match="remote process"):
                    call()

    on_peers(2, work)


def test_without_nccl_the_hosts_carry_the_sums(two_cards, monkeypatch):
    monkeypatch.setattr(nccl, "load_nccl", lambda: None)
    with pytest.warns(RuntimeWarning, match="NCCL cannot be loaded"):
        fitted = fit_on_peers(2, clone(FOREST), X, Y, devices=CARDS)
    assert_same_model(fitted, clone(FOREST).fit(X, Y))


def test_a_cluster_with_few_gpus_says_that_it_uses_none(two_cards):
    with pytest.warns(RuntimeWarning, match="Only some of the cluster's workers have a GPU"):
        fitted = fit_on_peers(2, clone(FOREST), X, Y, devices=["cuda:0", "cpu"])
    assert fitted.device_ == "cpu"


@pytest.mark.rapids
def test_the_stand_in_takes_the_arguments_of_cupys_own():
    if (real := nccl.load_nccl()) is None:
        pytest.skip("needs NCCL")
    for name in "allReduce", "send", "recv", "check_async_error", "abort":
        declared = getattr(real.NcclCommunicator, name).__doc__.splitlines()[0]
        own = inspect.signature(getattr(fake_nccl.NcclCommunicator, name)).parameters
        assert re.findall(r"(\w+)[,)]", declared) == list(own)
    for name, value in vars(fake_nccl).items():
        if name.startswith("NCCL_"):
            assert getattr(real, name) == value
