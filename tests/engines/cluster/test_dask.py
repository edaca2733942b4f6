"""Work on real worker processes. Checks share a cluster, which is slow to start."""

import pickle
import threading
from functools import cache

import clusters
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_alike, assert_same_model, cluster_of
from sklearn.base import clone
from typer.testing import CliRunner

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    JointForest,
    MultiGrainedScanner,
    load,
)
from deepforest_gpu.cli import app

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X, IMAGES, NEW = RNG.normal(size=(400, 6)), RNG.random((40, 7, 6, 2)), RNG.normal(size=(12_000, 6))
LABELS, TARGETS = (X[:, 0] * X[:, 1] > 0) + 2 * (X[:, 2] > 1), X[:, :2] ** 2 + X[:, 2:4]
SMALL = {"n_trees": 5, "cv": 2, "max_levels": 2, "random_state": 0, "device": "cpu"}
SCANNER = MultiGrainedScanner(windows=[3], padding=1, n_trees=4, cv=2)
FITS = [
    (
        DeepForestClassifier(**SMALL, forests=["random"], class_vector=["leaf", "parent"]),
        (X, LABELS, np.arange(400) % 3),
        {"X_val": X[:50] + 0.1, "y_val": LABELS[:50]},
    ),
    (DeepForestRegressor(**SMALL, forests=["extra"]), (X, TARGETS), {}),
    (DeepForestClassifier(**SMALL, forests=["extra"], scanner=SCANNER), (IMAGES, LABELS[:40]), {}),
    (
        DeepForestClassifier(**SMALL, scanner=MultiGrainedScanner(n_ferns=8)),
        (IMAGES, LABELS[:40]),
        {},
    ),
    (DeepForestClassifier(**SMALL, categorical_features=[0]), (X.round(1), LABELS), {}),
    (ForestClassifier(n_estimators=2, combine="product", random_state=0), (X, LABELS), {}),
    (JointForest(n_estimators=7, random_state=0), (X, LABELS, TARGETS), {}),
]


def fitted(model, arguments, keywords, **settings):
    return clone(model).set_params(**{"device": "cpu"} | settings).fit(*arguments, **keywords)


@cache
def local_models():
    return [fitted(*fit) for fit in FITS]


def check_same_models(client, chosen=slice(None)):
    for fit, local in zip(FITS[chosen], local_models()[chosen], strict=True):
        assert_alike(fitted(*fit, client=client), local)
    forest = ForestRegressor(n_estimators=30, oob_score=True, random_state=0), (X, TARGETS), {}
    np.testing.assert_array_equal(
        fitted(*forest, client=client).oob_prediction_, fitted(*forest).oob_prediction_
    )


def check_predictions(client):
    local = fitted(*FITS[1])
    expected = local.predict(NEW, return_std=True)
    with dask.config.set(scheduler=client):
        lazy = dask.compute(*local.predict(da.from_array(NEW, (5000, 6)), return_std=True))
    np.testing.assert_array_equal(lazy, expected)
    np.testing.assert_array_equal(local.set_params(client=client).predict(NEW, True), expected)


def check_partitions_stay_put(client):
    with client.as_current():
        parts = client.persist(da.from_array(X, (150, 6)) + 0)
    model, _, _ = FITS[1]
    assert_alike(fitted(model, (parts, TARGETS), {}, client=client), fitted(*FITS[1]))


def check_a_frame_with_text(client):
    frame = pd.DataFrame(X).rename(columns=str).assign(shop=np.char.mod("shop %d", X[:, 2] * 2))
    model, parts = DeepForestClassifier(**SMALL), dd.from_pandas(frame, npartitions=4)
    assert_alike(fitted(model, (parts, LABELS), {}, client=client), model.fit(frame, LABELS))


def check_the_client_is_not_kept(client, folder):
    model = fitted(*FITS[2], client=client)
    assert clone(model).client is client and model.client is client
    model.save(folder / "model")
    for copy in (pickle.loads(pickle.dumps(model)), load(folder / "model")):
        assert copy.client is None and copy.scanner_.client is None
        np.testing.assert_array_equal(copy.predict_proba(IMAGES), model.predict_proba(IMAGES))


def check_the_command(client, folder):
    np.savez(folder / "data.npz", X=X, y=LABELS)
    command = ["fit", str(folder / "data.npz"), "--trees=5", "--max-levels=1", "--seed=0", "-o"]
    for name, extra in ("here", []), ("there", ["--scheduler", client.scheduler.address]):
        result = CliRunner().invoke(app, [*command, str(folder / name), "--device=cpu", *extra])
        assert result.exit_code == 0, result.output
    assert_same_model(load(folder / "here"), load(folder / "there"))


def check_nothing_is_left(client):
    for _ in range(100):
        if not any(client.has_what().values()):
            return
        threading.Event().wait(0.1)
    pytest.fail("The workers still hold data.")


def check_that_workers_say_what_boosting_needs(client):
    model = BoostingClassifier(n_estimators=2, max_depth=5, early_stopping=True, random_state=0)
    fit, needs = (model, (X, LABELS), {}), {}
    for device in "cpu", "cuda":
        with pytest.raises(MemoryError, match="is for boosting") as refusal:
            fitted(*fit, client=client, device=device, memory_limit=1)
        needs[device] = int(str(refusal.value).split()[3].replace(",", ""))
        remote = fitted(*fit, client=client, device=device, memory_limit=needs[device])
        assert_same_model(remote, fitted(*fit))
    assert needs["cpu"] != needs["cuda"]  # so it was not the client that worked them out


def check_on_emulated_gpus(client):
    client.run(clusters.emulate_a_gpu)
    for model, arguments, keywords in FITS[:3]:
        remote = fitted(model, arguments, keywords, client=client, device="cuda")
        local = fitted(model, arguments, keywords)
        assert remote.device_ == "cuda:0"
        np.testing.assert_allclose(remote.level_scores_, local.level_scores_, rtol=1e-9)
        np.testing.assert_array_equal(
            remote.class_vectors(arguments[0]), local.class_vectors(arguments[0])
        )
    for uploads in client.run(clusters.list_uploads).values():
        tables = [shape for shape, dtype in uploads if dtype == np.uint8 and shape[0] == 400]
        assert tables == [(400, 2)] * 2  # for each target's quantile forest, and no class vector
        assert ((200,), np.uint32) in uploads  # the folds of its own rows


def test_three_workers_then_fewer_give_the_same_models(tmp_path):
    with cluster_of(3) as client:
        check_same_models(client)
        check_predictions(client)
        check_partitions_stay_put(client)
        check_a_frame_with_text(client)
        check_nothing_is_left(client)
        for n_workers in (2, 1):
            client.retire_workers(list(client.nthreads())[:1], close_workers=True)
            assert len(client.nthreads()) == n_workers
            check_same_models(client, slice(n_workers - 1, None, 2))  # half with each size
        check_the_client_is_not_kept(client, tmp_path)
        check_the_command(client, tmp_path)


def test_workers_with_gpus_give_the_same_models():
    with cluster_of(2) as client:
        with pytest.raises(MemoryError, match="memory_limit is 1,000"):
            fitted(*FITS[1], client=client, memory_limit=1000)
        check_on_emulated_gpus(client)
        check_that_workers_say_what_boosting_needs(client)


def test_a_client_must_be_one():
    with pytest.raises(ValueError, match="client must be"):
        ForestClassifier(client="tcp://127.0.0.1:8786").fit(X, LABELS)
