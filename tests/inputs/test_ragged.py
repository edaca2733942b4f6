"""Samples of unequal size cost what their values cost, and give the padded array's model."""

import numpy as np
import pytest
from clusters import assert_same_model
from peaks import host_peak
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, MultiGrainedScanner
from deepforest_gpu.core.data import Ragged, dense, runs_of_like_size

RNG = np.random.default_rng(0)
Y = np.arange(200) % 2
COUNTS = MultiGrainedScanner(n_ferns=12)
VECTORS = MultiGrainedScanner(encoding="class_vectors", windows=[4], n_trees=3, max_windows=500)


def samples(usual, huge):
    shapes = [huge if row == 77 else (usual[0] + row % 3, *usual[1:]) for row in range(200)]
    walks = (RNG.normal(0, 1 + Y[row], own).cumsum(0).cumsum(1) for row, own in enumerate(shapes))
    return [own.astype(np.float32) for own in walks]


def padded(listed):
    return dense(Ragged.of(listed, np.dtype(np.float32)))


def model(scanner, **settings):
    return DeepForestClassifier(
        scanner=scanner, n_trees=5, max_levels=1, device="cpu", random_state=0, **settings
    )


@pytest.mark.slow
@pytest.mark.parametrize("scanner", [COUNTS, VECTORS], ids=["counts", "vectors"])
@pytest.mark.parametrize(
    ("usual", "huge"), [((30, 1), (100_000, 1)), ((8, 8), (300, 300))], ids=["sequences", "images"]
)
def test_one_huge_sample_costs_only_its_own_values(scanner, usual, huge):
    listed, models = samples(usual, huge), [model(scanner), model(scanner, memory_limit="50MB")]
    array, results = padded(listed), []
    for own, X in zip(models, (listed, array), strict=True):
        peak = host_peak(lambda own=own, X=X: results.append(own.fit(X, Y).predict_proba(X)))
        assert peak < array.nbytes / 2
    assert_same_model(*models)
    np.testing.assert_array_equal(*results)


@pytest.mark.slow
def test_explanations_and_copies_are_those_of_the_padded_array():
    listed = samples((30, 1), (1000, 1))
    listed[100:120] = listed[:20]
    models = [model(COUNTS).fit(X, Y) for X in (listed, padded(listed))]
    assert_same_model(*models)
    found, wanted = (models[0].explain(X[40:80]) for X in (listed, padded(listed)))
    for name in ("values", "base_values", "data"):
        np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), atol=1e-12)


@pytest.mark.slow
def test_a_cluster_predicts_a_list_and_warns_of_its_far_sample_once():
    from distributed import Client

    listed = samples((30, 1), (1000, 1))
    fitted = model(COUNTS).fit(listed, Y)
    listed[150] = listed[150] * 1e9
    with pytest.warns(UserWarning, match=r"like X\[150\],"):
        wanted = fitted.predict_proba(listed)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(processes=False, n_workers=2, set_as_default=False, **local) as client,
        pytest.warns(UserWarning, match=r"like X\[150\],") as caught,
    ):
        found = fitted.set_params(client=client).predict_proba(listed)
    assert len(caught) == 1
    np.testing.assert_array_equal(found, wanted)


def test_a_gpu_counts_sequences_of_very_unequal_length_as_the_cpu_does(cupy):
    listed = samples((12, 1), (2000, 1))[50:90]
    on_cpu = clone(COUNTS).set_params(encoding="leaf_counts", n_ferns=3, random_state=0)
    on_gpu = clone(on_cpu).set_params(device="cuda")
    wanted = on_cpu.set_params(device="cpu").fit_transform(listed, Y[50:90])
    np.testing.assert_array_equal(on_gpu.fit_transform(listed, Y[50:90]), wanted)


def test_runs_cover_all_rows_in_order_with_little_padding():
    sizes = np.exp(RNG.normal(3, 1.5, (3000, 2))).astype(int) + 1
    runs = list(runs_of_like_size(sizes, 10**6, 50))
    assert np.concatenate([np.arange(3000)[rows] for rows in runs]).tolist() == [*range(3000)]
    for own in (sizes[rows] for rows in runs):
        n_padded = len(own) * own.max(axis=0).prod()
        assert len(own) == 1 or n_padded <= min(10**6, 4 * own.prod(axis=1).sum() + 2**16)
        assert len(own) <= 50
