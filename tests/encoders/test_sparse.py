"""Wide sparse matrices: their products, the choice of columns, the ridge, and whole models."""

import io
import tracemalloc

import numpy as np
import pytest
from made_up_text import wide_matrix
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    defaults,
    load,
)
from deepforest_gpu.cascade.members.linear.conjugate import ConjugateSolver, MatrixBlock
from deepforest_gpu.core import to_host
from deepforest_gpu.encoders.sparse import ChunkedMatrix, SparseColumns, SparseEncoder, SparseRows

RNG = np.random.default_rng(0)
X, Y = wide_matrix(RNG, 200, 3000)
SEEDED = {"random_state": 0, "device": "cpu"}
SMALL = SEEDED | {"n_trees": 6, "cv": 3, "max_levels": 1}
MODELS = [
    DeepForestClassifier(**SMALL),
    DeepForestRegressor(**SMALL),
    ForestClassifier(n_estimators=5, max_features=0.8, **SEEDED),
    ForestRegressor(n_estimators=3, **SEEDED),
    BoostingClassifier(n_estimators=20, **SEEDED),
    BoostingRegressor(n_estimators=30, **SEEDED),
]


def chunked(engine, matrix):
    return ChunkedMatrix.of(engine, matrix.indptr, *SparseRows.of(engine, matrix)[1:])


def test_each_lane_solves_its_own_normal_equations(engine, rng):
    matrix = (rng.normal(size=(300, 6)) * (rng.random((300, 6)) < [0, 0.1, 0.3, 1, 1, 1])).astype(
        "f"
    )
    weights, penalties = (rng.random((size, 8), np.float32) + 0.1 for size in (300, 6))
    covariances = matrix.T @ rng.normal(size=(300, 8)).astype("f")
    left, right = sparse.csr_array(matrix[:, :4]), matrix[:, 4:]
    dense = (ChunkedMatrix.of_dense(engine, engine.upload(one.copy())) for one in (right, right.T))
    blocks = MatrixBlock(chunked(engine, left), chunked(engine, left.tocsc())), MatrixBlock(*dense)
    lanes = map(engine.upload, (weights, covariances, penalties))
    solver = ConjugateSolver(engine, blocks, *lanes, np.square(matrix).sum(axis=0))
    for strength in 30, 2:
        solver.solve(strength, 1e-5)
        for lane, found in enumerate(to_host(solver.weights).T):
            normal = matrix.T * weights[:, lane] @ matrix + np.diag(strength * penalties[:, lane])
            np.testing.assert_allclose(
                found, np.linalg.solve(normal, covariances[:, lane]), 0, 1e-5
            )


def test_a_subnormal_square_is_zero_as_on_a_gpu(engine):
    matrix = chunked(engine, sparse.csr_array(np.float32([[2.0**-70, -(2.0**-60), 3]])))
    assert to_host(matrix.raised(engine, 2).chunks.values).tolist() == [0, 2.0**-120, 9]


def test_codes_keep_the_order_of_the_values(engine):
    values = np.array([-np.inf, -4, -1, 0, 1e-9, 1, 2, 4, 99, np.nan], np.float32)
    matrix = sparse.csr_array(np.column_stack([values[::-1], values]))
    columns = SparseColumns(3, [0], stored=np.array([1, 2], np.int32))
    encoder = SparseEncoder(columns, np.array([1], np.int32), np.array([[1, 4]], np.float32))
    codes = engine.arrays.empty((10, 1), np.uint8)
    encoder.write_codes(engine, SparseRows.of(engine, matrix), codes)
    assert to_host(codes)[:, 0].tolist() == [0, 0, 79, 127, 175, 175, 214, 254, 254, 255]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_memory_follows_the_entries(model, rng):
    samples, y = wide_matrix(rng, 300, 2**30)
    tracemalloc.start()
    model = clone(model).fit(samples[:200], y[:200])
    score = model.score(samples[200:], y[200:])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert score > 0.9 and peak < 2e8
    found = model.explain(samples[200:204])
    values = found.values[..., -1] if found.values.ndim == 3 else found.values
    assert found.feature_names[values[1].argmax()] == "x7"
    assert found.feature_names[-1] == "other columns"
    model.save(file := io.BytesIO())
    assert len(file.getvalue()) < 2e5
    twin = load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(twin.predict(samples), model.predict(samples))


@pytest.mark.parametrize(
    "model",
    [
        *(
            DeepForestClassifier(**SMALL | {"n_trees": 30}, forests=[one])
            for one in ("linear", "random", "boosted", LogisticRegression())
        ),
        BoostingClassifier(**SEEDED),
        ForestClassifier(n_estimators=30, oob_score=True, **SEEDED),
    ],
)
@pytest.mark.filterwarnings("ignore:n_trees has no effect")
@pytest.mark.slow
def test_random_labels_score_no_better_than_chance(model, rng, monkeypatch):
    """With columns chosen by all the labels, each of these would score over 0.75."""
    monkeypatch.setattr(defaults.text, "MAX_CHOSEN", 300)
    samples = sparse.random_array((400, 4000), density=0.03, format="csr", random_state=rng)
    model.fit(samples, np.arange(400) % 2)
    assert (model.oob_score_ if hasattr(model, "oob_score_") else model.held_out_score_) < 0.58


def test_any_form_and_batch_of_a_matrix_gives_the_same_bits():
    model = clone(MODELS[0]).fit(X, Y)
    assert model.engines_[0][0] == "linear" and model.feature_importances_.argmax() == 7
    wanted, halves = model.predict_proba(X), sparse.hstack([X / 2, X / 2], "csr")
    repeated = sparse.csr_matrix((halves.data, halves.indices % 3000, halves.indptr), X.shape)
    for other in X.tocsc(), X.toarray(), repeated:
        np.testing.assert_array_equal(model.predict_proba(other), wanted)
    np.testing.assert_array_equal(model.predict_proba(X[[5]]), wanted[5:6])
    assert repeated.nnz == 2 * X.nnz and model.explain(X[:3]).values.shape == (3, 3000, 2)


def test_the_ridge_bears_large_units_and_missing_values(rng):
    model, changed = DeepForestClassifier(**SEEDED, forests=["linear"], max_levels=1), X.copy()
    wanted = model.fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(model.fit(X / 2**20, Y).predict_proba(X / 2**20), wanted, atol=1e-4)
    changed.data[changed.indices % 50 == 0] *= 1e6
    changed.data[(changed.indices > 7) & (rng.random(X.nnz) < 0.1)] = np.nan
    changed.data[changed.indices.argmax()] = np.inf
    assert model.fit(changed, Y).held_out_score_ == 1


def test_entries_that_were_small_by_chance_do_not_magnify_new_ones(rng):
    samples = sparse.random_array((600, 3000), density=0.003, format="csr", random_state=rng)
    samples.data **= 4
    y = samples @ rng.normal(size=3000)
    model = DeepForestRegressor(**SEEDED, forests=["linear"], max_levels=1)
    assert np.abs(model.fit(samples[:400], y[:400]).predict(samples[400:])).max() < np.abs(y).max()


def test_several_labels_and_many_classes(rng):
    labels = rng.random((200, 12)) < 0.3
    samples = sparse.hstack([X, sparse.csr_array(labels)], "csr")
    model = clone(MODELS[0]).fit(samples[:150], labels[:150])
    assert (model.predict(samples[150:]) == labels[150:]).mean() > 0.99
    y = np.minimum(rng.geometric(0.15, 200), 12)
    samples = sparse.hstack([X, sparse.csr_array(np.eye(13)[y])], "csr")
    assert model.fit(samples[:150], y[:150]).score(samples[150:], y[150:]) > 0.9


def test_samples_without_weight_shape_nothing():
    weights, model = np.arange(200) % 3, clone(MODELS[0])
    wanted = model.fit(X[weights > 0], Y[weights > 0], weights[weights > 0]).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, Y, weights).predict_proba(X), wanted)


def test_full_and_marked_columns_are_read_as_a_table(rng):
    years, codes = rng.uniform(1990, 2020, 200), rng.integers(6, size=200)
    samples = sparse.hstack([X, sparse.csr_array(np.column_stack([years, codes]))], "csr")
    y = years / 10 + codes % 2 + Y
    model = DeepForestRegressor(**SMALL, categorical_features=[-1]).fit(samples[:150], y[:150])
    assert model.score(samples[150:], y[150:]) > 0.9
    model = BoostingRegressor(n_estimators=20, monotonic_cst={7: -1}, **SEEDED).fit(X, Y)
    assert model.feature_importances_[7] == 0


def test_a_matrix_without_entries_predicts_the_commonest_class():
    empty = sparse.csr_array((40, 5000))
    assert not clone(MODELS[0]).fit(empty, np.arange(40) < 10).predict(empty).any()


@pytest.mark.slow
def test_the_card_fits_and_predicts_the_same_bits(cupy):
    from cupyx.scipy.sparse import csr_matrix

    samples, y = X[:40], Y[:40]
    on_card = csr_matrix(
        tuple(map(cupy.asarray, (samples.data, samples.indices, samples.indptr))), samples.shape
    )
    model = DeepForestClassifier(**SMALL | {"n_trees": 2, "cv": 2}, max_depth=2)
    wanted = model.fit(samples, y).predict_proba(samples)
    found = model.set_params(device="cuda").fit(on_card, y).predict_proba(on_card)
    np.testing.assert_array_equal(found.get(), wanted)
