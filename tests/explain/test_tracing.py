"""Contributions add up by themselves, on every kind of model, and lead to planted causes."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from saved_models import CASES, CUSTOM_CASES, always_better
from sklearn.base import clone

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    JointForest,
    MultiGrainedScanner,
    load,
)
from deepforest_gpu.explain import models

FILES = Path(__file__).parents[1] / "compat" / "files"
RELEASED = [
    path for path in sorted(FILES.glob("[fr]*/*.safetensors")) if not path.stem.endswith("scanner")
]
RNG = np.random.default_rng(0)
COLOURS, RECORDINGS = RNG.random((40, 7, 9, 3)), RNG.random((40, 30, 2))
SEVERAL = (COLOURS[:, 0, :2, 0] > 0.5).astype(int)  # labels a sample
FEW_FERNS = MultiGrainedScanner(n_ferns=20)
TWO_LEVELS = {"n_trees": 4, "cv": 2, "max_levels": 2, "scoring": always_better}
FITS = {
    "colours": (DeepForestClassifier(scanner=FEW_FERNS), COLOURS, np.arange(40) % 10),
    "unequal_images": (
        DeepForestRegressor(scanner=FEW_FERNS),
        [image[: 4 + row % 4, : 5 + row % 5] for row, image in enumerate(COLOURS)],
        COLOURS[:, 0, 0, :2],
    ),
    "unequal_recordings": (
        DeepForestClassifier(scanner=FEW_FERNS),
        [recording[: 10 + row // 2] for row, recording in enumerate(RECORDINGS)],
        np.arange(40) % 2,
    ),
    "subsampled_windows": (
        DeepForestClassifier(
            scanner=MultiGrainedScanner(encoding="leaf_counts", n_ferns=9, max_positions=16)
        ),
        RECORDINGS,
        np.arange(40) % 2,
    ),
    "windows_in_uneven_runs": (
        DeepForestClassifier(
            scanner=MultiGrainedScanner(encoding="leaf_counts", n_ferns=9, max_positions=64)
        ),
        RNG.random((40, 85)),
        np.arange(40) % 2,
    ),
    "trees_on_counts": (
        DeepForestClassifier(
            **TWO_LEVELS,
            forests=["extra", "boosted", "linear"],
            scanner=MultiGrainedScanner(encoding="leaf_counts", n_ferns=4),
        ),
        RECORDINGS,
        RECORDINGS[:, :, 0].mean(axis=1) > 0.5,
    ),
    "labels_of_a_cascade": (DeepForestClassifier(n_trees=4, cv=2), COLOURS[:, 0, :, 0], SEVERAL),
    "labels_of_images": (DeepForestClassifier(scanner=FEW_FERNS), COLOURS, SEVERAL),
    "labels_of_a_forest": (ForestClassifier(n_estimators=3), COLOURS[:, 0, :, 0], SEVERAL),
    "labels_of_a_booster": (
        BoostingClassifier(n_estimators=8, early_stopping=True, cv=2),
        COLOURS[:, 0, :, 0],
        SEVERAL,
    ),
    "mean_of_all_kinds": (
        DeepForestClassifier(**TWO_LEVELS, forests=["random", "boosted", "linear"], vote="mean"),
        COLOURS[:, 0, :, 0],
        np.digitize(COLOURS[:, 0, 0, 0], [0.3, 0.7]),
    ),
}


@cache
def model_and_samples(name):
    if isinstance(name, Path):
        return load(name).set_params(device="cpu"), CASES[name.stem][1][:12]
    model, X, y = FITS[name]
    return clone(model).set_params(device="cpu", random_state=0).fit(X, y), X[:12]


def explanations(model, X):
    found = model.explain(X)
    return found if isinstance(found, tuple) else (found,)


def predictions(model, X):
    if isinstance(model, JointForest):
        return model.predict_proba(X), model.predict(X)[1]
    return (getattr(model, "predict_proba", model.predict)(X),)


def case_name(case):
    return f"{case.parent.name}-{case.stem}" if isinstance(case, Path) else case


EXPLAINED = [path for path in RELEASED if hasattr(CASES[path.stem][0], "explain")]


@pytest.mark.parametrize("case", [*EXPLAINED, *FITS], ids=case_name)
def test_values_add_up_with_little_left_to_share_out(case, monkeypatch):
    def noting(found, outputs, n_threads):
        errors = outputs - found.base - found.values.sum(axis=2)
        left_over.append(np.abs(errors).sum() / np.abs(found.values).sum())
        return add_up_to(found, outputs, n_threads)

    left_over, add_up_to = [], models.add_up_to
    monkeypatch.setattr(models, "add_up_to", noting)
    model, X = model_and_samples(case)
    for explanation, predicted in zip(explanations(model, X), predictions(model, X), strict=True):
        values, shape = explanation.values, explanation.data.shape
        assert values.shape == (*shape, *predicted.shape[1:])
        if "prose" in getattr(model, "feature_types_", ()):  # its words follow the columns
            assert (
                list(explanation.feature_names[: X.shape[1]]) == list(X) and shape[1] > X.shape[1]
            )
        else:
            assert isinstance(X, list) or shape == X.shape
        total = values.sum(axis=tuple(range(1, len(shape)))) + explanation.base_values
        np.testing.assert_allclose(total, predicted, rtol=1e-9, atol=1e-12)
    # Only a product of Gaussians is no function of a sum over the trees.
    assert max(left_over[: 1 if "joint" in case_name(case) else None]) < 0.02


@pytest.mark.parametrize(
    "case", [*(path for path in RELEASED if path.parent.name == "release_2"), *FITS], ids=case_name
)
def test_cuda_gives_the_same_bits(case, cupy, monkeypatch):
    model, X = model_and_samples(case)
    on_cpu = explanations(model, X[:3])
    monkeypatch.setattr(model, "device", "cuda")
    for one, other in zip(explanations(model, X[:3]), on_cpu, strict=True):
        np.testing.assert_array_equal(one.values, other.values)
        np.testing.assert_array_equal(one.base_values, other.base_values)


@pytest.mark.parametrize("case", ["unequal_images", "unequal_recordings"])
def test_padding_gets_nothing_and_changes_nothing(case):
    model, X = model_and_samples(case)
    together = model.explain(X)
    assert not together.values[np.isnan(together.data)].any()
    for sample, values in zip(X[:4], together.values, strict=False):
        alone = model.explain([sample]).values[0]
        assert alone.all()
        np.testing.assert_allclose(values[tuple(map(slice, sample.shape))], alone, atol=1e-6)


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ("custom_classifier", "final_estimator NearestMean"),
        ("custom_regressor", "ScaledFirstColumn"),
    ],
)
def test_other_learners_are_refused_by_name(case, named):
    model, X, answers = CUSTOM_CASES[case]
    model = clone(model).set_params(device="cpu", max_levels=1).fit(X, *answers)
    with pytest.raises(ValueError, match=f"inside (the )?{named}.*shap.PermutationExplainer"):
        model.explain(X)


GAPS = np.where(np.arange(30)[:, None] < np.arange(40)[:, None, None], RECORDINGS, np.nan)
ODD = {
    "one_class": (DeepForestClassifier(), COLOURS[:, 0, 0], np.zeros(40)),
    "huge_targets": (DeepForestRegressor(), COLOURS[:, 0, 0], 1e300 * COLOURS[:, 0, 0, 0]),
    "infinities": (DeepForestClassifier(), np.where(SEVERAL, np.inf, 0), SEVERAL[:, 0]),
    "blank_recordings": (DeepForestClassifier(scanner=FEW_FERNS), GAPS, SEVERAL[:, 0]),
    "unscanned_images": (DeepForestClassifier(scanner=None), COLOURS, SEVERAL[:, 0]),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_data_adds_up_too(name):
    model, X, y = ODD[name]
    model = clone(model).set_params(n_trees=2, cv=2, device="cpu", random_state=0).fit(X, y)
    explanation = model.explain(X[:4])
    total = explanation.values.sum(axis=tuple(range(1, X.ndim))) + explanation.base_values
    np.testing.assert_allclose(total, predictions(model, X[:4])[0], rtol=1e-9, atol=1e-12)


def shares_by(axis, values):
    sizes = np.abs(np.moveaxis(values, axis, 0)).reshape(values.shape[axis], -1).sum(axis=1)
    return sizes / sizes.sum()


@pytest.mark.parametrize("kind", [DeepForestClassifier, DeepForestRegressor])
def test_a_tables_causes_come_first_and_its_noise_gets_next_to_nothing(kind):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"noise": rng.normal(size=1200), "size": rng.normal(size=1200)})
    table["town"], table["colour"] = (rng.choice(list("abcde"), 1200) for _ in range(2))
    table["day"] = pd.to_datetime(rng.integers(900, size=1200), unit="D")
    effects = [
        table["size"],
        2.0 * table["town"].isin(["b", "d"]),
        2.0 * (table["day"].dt.day_of_week > 4),
    ]
    y = sum(effects) + rng.normal(size=1200) / 10
    y = y > 1.4 if kind is DeepForestClassifier else y
    model = kind(n_trees=20, device="cpu", random_state=0).fit(table[:1000], y[:1000])
    values = model.explain(table[1000:]).values.reshape(200, 5, -1)[..., -1]
    shares = shares_by(1, values)
    assert shares[[1, 2, 4]].min() > 0.2 and shares[[0, 3]].max() < 0.03
    for column, effect in zip([1, 2, 4], effects, strict=True):
        assert np.corrcoef(values[:, column], effect[1000:])[0, 1] > 0.7


@pytest.mark.parametrize("kind", [DeepForestClassifier, DeepForestRegressor])
def test_later_levels_lead_back_to_the_causes(kind):
    X = np.random.default_rng(0).normal(size=(1200, 6))
    y = X[:, 4] - X[:, 1] > 0 if kind is DeepForestClassifier else X[:, 4] - X[:, 1]
    model = kind(forests=["extra"] * 2, n_trees=30, cv=3, max_levels=3, scoring=always_better)
    model.set_params(device="cpu", random_state=0).fit(X[:1000], y[:1000])
    values = model.explain(X[1000:]).values.reshape(200, 6, -1)[..., -1]
    shares = shares_by(1, values)
    assert model.n_levels_ == 3 and shares[[0, 2, 3, 5]].max() < shares[[1, 4]].min() / 8
    assert np.corrcoef(values[:, [4, 1]].ravel(), (X[1000:, [4, 1]] * [1, -1]).ravel())[0, 1] > 0.8


@pytest.mark.parametrize("split", ["oblique", "quadratic"])
def test_noise_gains_little_from_sharing_a_split_with_a_cause(split):
    X = np.random.default_rng(0).normal(size=(1200, 4))
    model = ForestClassifier(
        kind="extra", split=split, n_estimators=40, device="cpu", random_state=0
    )
    values = model.fit(X[:1000], X[:1000, 2] > 0).explain(X[1000:]).values
    assert shares_by(1, values)[2] > 0.95


def test_a_sequences_bump_comes_first_at_any_length():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = [rng.normal(size=(length, 3)) for length in rng.integers(60, 100, 200)]
    starts = [rng.integers(len(recording) - 10) for recording in X]
    for recording, start in zip(X[1::2], starts[1::2], strict=True):
        recording[start : start + 10, 1] += 4 * np.hanning(12)[1:-1]
    model = DeepForestClassifier(device="cpu", random_state=0).fit(X[:160], y[:160])
    values = model.explain(X[161::2]).values[..., 1]
    steps, channels = np.divmod(values.reshape(20, -1).argmax(axis=1), 3)
    assert (channels == 1).all() and set(steps - starts[161::2]) <= set(range(10))
    assert shares_by(2, values)[[0, 2]].max() < shares_by(2, values)[1] / 10


@pytest.mark.parametrize(
    "scanner",
    ["auto", MultiGrainedScanner(windows=[3], pool=1, n_trees=10, layout="CHW")],
    ids=["leaf_counts", "class_vectors"],
)
def test_an_images_patch_comes_first(scanner):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X, corners = rng.normal(size=(200, 3, 12, 16)), rng.integers([9, 13], size=(200, 2))
    for image, (top, left) in zip(X[1::2], corners[1::2], strict=True):
        image[2, top : top + 4, left : left + 4] += 4
    model = DeepForestClassifier(
        scanner=scanner, n_trees=40, max_levels=1, device="cpu", random_state=0
    )
    values = model.fit(X[:160], y[:160]).explain(X[161::2]).values[..., 1]
    channels, *places = np.unravel_index(values.reshape(20, -1).argmax(axis=1), X.shape[1:])
    is_inside = np.isin(np.transpose(places) - corners[161::2], range(4)).all(axis=1)
    assert (channels == 2).all() and is_inside.mean() >= 0.9
    assert shares_by(1, values)[:2].max() < shares_by(1, values)[2] / (
        10 if scanner == "auto" else 5
    )


def test_static_columns_keep_their_places():
    X = np.random.default_rng(0).normal(size=(200, 23))
    model = DeepForestRegressor(scanner=FEW_FERNS, static_features=[0, 7, 22], n_trees=10)
    model.set_params(device="cpu", random_state=0).fit(X, X[:, 7])
    assert shares_by(1, model.explain(X[:50]).values)[7] > 0.9
