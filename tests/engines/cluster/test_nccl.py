"""Workers' GPUs, linked by a stand-in for NCCL."""

import inspect
import re
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from clusters import assert_same_model
from emulator import fake_nccl
from peers import fit_on_peers, on_peers
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.cascade.members.linear.design import as_shorts
from deepforest_gpu.core import LostPeerError
from deepforest_gpu.engines import select_engine
from deepforest_gpu.engines.cuda import nccl

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.integers(5, size=120), RNG.normal(size=(120, 3))])
Y = np.sort(RNG.integers(2, size=120))
X[:, 1] += Y
CARDS = "cuda:0", "cuda:1"
FIRST_CALLS = ["allReduce"] * len(nccl.FIRST_SUM_WORDS) + ["send", "send", "recv", "recv"]
FOREST = ForestClassifier(n_estimators=2, max_depth=3, device="cpu", random_state=0)


@pytest.fixture
def two_cards(fake_driver, machine, monkeypatch):
    monkeypatch.setattr(machine, "n_cards", 2)
    monkeypatch.setattr(nccl, "load_nccl", lambda: fake_nccl)
    monkeypatch.setattr(nccl, "WATCH_SECONDS", 0.01)
    monkeypatch.setattr(fake_nccl, "communicators", {})


@contextmanager
def linked_card(peers):
    fake_nccl.thread.peers, engine = peers, select_engine(CARDS[peers.rank], 1)
    with engine.active(), engine.linked(peers) as linked:
        yield engine, linked


def test_two_cards_fit_the_model_of_one_cpu(two_cards):
    settings = {"n_trees": 2, "cv": 2, "max_depth": 3, "max_levels": 2, "patience": 1}
    model = DeepForestClassifier(**settings, categorical_features=[0], device="cpu", random_state=0)

    def prepare(engine, peers):
        fake_nccl.thread.peers = peers

    fitted = fit_on_peers(2, clone(model), X, Y, prepare=prepare, devices=CARDS)
    assert fitted.device_ == "cuda:0"
    assert_same_model(fitted, model.fit(X, Y))
    for communicator in map(fake_nccl.communicators.get, range(2)):
        assert set(communicator.calls[len(FIRST_CALLS) :]) == {"allReduce", "send", "recv"}
        assert communicator.aborted.is_set()


def test_every_connection_is_used_before_the_fit_can_fill_the_card(two_cards):
    def work(peers):
        with linked_card(peers):
            return list(fake_nccl.communicators[peers.rank].calls)

    assert on_peers(2, work) == [FIRST_CALLS] * 2


def test_cards_agree_on_the_units_of_a_ridges_weights_without_their_hosts(two_cards, meter):
    def work(peers):
        with linked_card(peers) as (engine, linked):
            return as_shorts(engine, engine.upload(halves[peers.rank]), peers=linked)

    halves = np.random.default_rng(0).normal(size=(2, 9, 70)).astype(np.float32)
    found, expected = on_peers(2, work), as_shorts(select_engine("cpu", 1), np.hstack(halves))
    assert not meter.downloads and not meter.cupy_launches
    np.testing.assert_array_equal(np.hstack([one.values.get() for one in found]), expected.values)
    np.testing.assert_array_equal([one.units.get() for one in found], [expected.units] * 2)


def test_a_lost_peer_releases_the_card_and_no_later_sum_is_trusted(two_cards):
    def work(peers):
        with pytest.raises(LostPeerError, match="remote"), linked_card(peers) as (engine, linked):
            assert linked.all_reduce(engine.upload(np.arange(3))).tolist() == [0, 2, 4]
            communicator = fake_nccl.communicators[peers.rank]
            communicator.error = fake_nccl.NcclError(nccl.REMOTE_ERROR)
            is_aborted.append(communicator.aborted.wait(60))
            for call in linked.confirm, lambda: linked.all_reduce(engine.upload(np.arange(3))):
                with pytest.raises(LostPeerError, match="remote"):
                    call()
                refused.append(call)
            raise np.linalg.LinAlgError("as the sums that were cut short may cause")

    is_aborted, refused = [], []
    on_peers(2, work)
    assert is_aborted == [True] * 2 and len(refused) == 4


@pytest.mark.parametrize("is_stuck", [False, True])
def test_a_call_under_way_is_aborted_only_if_it_is_stuck(two_cards, monkeypatch, is_stuck):
    monkeypatch.setattr(nccl, "STUCK_SECONDS", 0.01 if is_stuck else 60)

    def work(peers):
        def losing_a_peer(*_):
            communicator.error = fake_nccl.NcclError(nccl.REMOTE_ERROR)
            was_aborted.append(communicator.aborted.wait(60 if is_stuck else 0.1))

        with linked_card(peers) as (engine, linked):
            communicator, was_aborted = fake_nccl.communicators[peers.rank], []
            communicator.allReduce = losing_a_peer
            linked.all_reduce(engine.upload(np.arange(3)))
            return was_aborted[0], communicator.aborted.wait(60)

    assert on_peers(2, work) == [(is_stuck, True)] * 2


def test_a_peer_that_never_joins_holds_up_no_other(two_cards, monkeypatch):
    def waiting(communicator, *arguments):
        has_come.wait(60)
        join(communicator, *arguments)

    def called_off():
        raise LostPeerError("The fit was called off.")

    def work(peers):
        peers.check = called_off
        with pytest.raises(LostPeerError, match="called off"), linked_card(peers):
            pass

    join, has_come = fake_nccl.NcclCommunicator.__init__, threading.Event()
    monkeypatch.setattr(fake_nccl.NcclCommunicator, "__init__", waiting)
    on_peers(2, work)
    assert not fake_nccl.communicators
    has_come.set()
    while len(fake_nccl.communicators) < 2:
        time.sleep(0.01)
    assert all(one.aborted.wait(60) for one in fake_nccl.communicators.values())


@pytest.mark.parametrize(
    ("failing", "status", "is_loss"),
    [
        ("__init__", nccl.REMOTE_ERROR, True),
        ("__init__", nccl.SYSTEM_ERROR, False),
        ("allReduce", nccl.SYSTEM_ERROR, False),
        ("a later sum", nccl.SYSTEM_ERROR, True),
        ("a later sum", 1, False),
    ],
)
def test_an_error_that_no_lost_peer_explains_ends_the_fit(
    two_cards, monkeypatch, failing, status, is_loss
):
    def fail(*_):
        raise fake_nccl.NcclError(status)

    def work(peers):
        kind, cause = LostPeerError if is_loss else RuntimeError, str(fake_nccl.NcclError(status))
        with pytest.raises(kind, match=cause), linked_card(peers) as (engine, linked):
            fake_nccl.communicators[peers.rank].allReduce = fail
            linked.all_reduce(engine.upload(np.arange(3)))

    if failing != "a later sum":
        monkeypatch.setattr(fake_nccl.NcclCommunicator, failing, fail)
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
    for status, name in (nccl.SYSTEM_ERROR, "SYSTEM_ERROR"), (nccl.REMOTE_ERROR, "REMOTE_ERROR"):
        assert real.NcclError(status).status == status and name in str(real.NcclError(status))
