"""The default deep forest on sequences and images: leaf counts, and a linear member."""

import pickle

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    MultiGrainedScanner,
    defaults,
    load,
)
from deepforest_gpu.cascade.members.linear import blockwise, ridge


def recordings(n_samples, lengths=(80, 81), seed=0):
    """Channel 0 is a wave whose frequency is the label, and channel 1 is noise."""
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % 3
    X = [rng.normal(size=(length, 2)) for length in rng.integers(*lengths, n_samples)]
    for sample, label in zip(X, y, strict=True):
        sample[:, 0] += 2 * np.sin(np.arange(len(sample)) * 0.3 * (1 + label) + 7 * rng.random())
    return X, y


def pad(samples, length):
    return np.array(
        [np.pad(one, [(0, length - len(one)), (0, 0)], constant_values=np.nan) for one in samples]
    )


def small(deep=DeepForestClassifier, n_ferns=96, **settings):
    usual = {"scanner": MultiGrainedScanner(n_ferns=n_ferns), "n_trees": 20, "random_state": 0}
    return deep(**usual | settings)


X, Y = recordings(60)
UNEQUAL, _ = recordings(60, (30, 120))
NEW, _ = recordings(60, seed=1)


@pytest.fixture
def by_blocks(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_EXACT", 10)
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 25)


def test_the_default_counts_leaves_and_tells_noise_from_signal():
    model = DeepForestClassifier(random_state=0).fit(X, Y)
    assert (model.scanner_.encoding_, model.scanner_.dilations_) == ("leaf_counts", [1, 2, 4, 8])
    assert model.engines_[0] == ["linear", "native", "native"]
    assert model.score(NEW, Y) == 1 and 0.9 < model.predict_proba(NEW).max(axis=1).mean() < 0.9999
    assert model.feature_importances_[:, 1].sum() < 0.05
    assert model.scanner_.transform(NEW).shape == (60, model.scanner_.n_features_out_)


@pytest.mark.parametrize(
    "settings",
    [
        {"forests": ["extra"]},
        {"grains": "cycle"},
        {"scanner": MultiGrainedScanner(n_trees=3)},
        {"scanner": MultiGrainedScanner(windows=[4])},
    ],
)
def test_settings_that_are_about_class_vectors_keep_them(settings):
    model = DeepForestClassifier(n_trees=5, max_levels=1, **settings).fit(X[:9], Y[:9])
    assert model.scanner_.encoding_ == "class_vectors" and "linear" not in model.engines_[0]


@pytest.mark.parametrize("encoding", ["leaf_counts", "both"])
@pytest.mark.parametrize("forests", ["auto", ["extra"], ["linear", "random"]])
@pytest.mark.slow
def test_any_members_read_either_encoding_and_are_saved(encoding, forests, tmp_path):
    scanner, scores = MultiGrainedScanner(encoding=encoding, n_ferns=24, n_trees=3), iter(range(9))
    model = small(
        scanner=scanner, forests=forests, n_trees=20, max_levels=3, scoring=lambda *_: next(scores)
    )
    model.fit(UNEQUAL, Y, X_val=NEW, y_val=Y).set_params(scoring=None)
    if forests == ["linear", "random"]:
        assert model.engines_ == [["linear", "native"]] + [["carried", "native"]] * 2
    assert model.score(NEW, Y) > 0.8
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(UNEQUAL), model.predict_proba(UNEQUAL))
        np.testing.assert_array_equal(copy.feature_importances_, model.feature_importances_)
    assert model.feature_importances_.shape == (max(map(len, UNEQUAL)), 2)


@pytest.mark.parametrize("method", ["exact", "by_blocks"])
@pytest.mark.slow
def test_random_labels_score_no_better_than_chance(method, request):
    if method == "by_blocks":
        request.getfixturevalue(method)
    samples, _ = recordings(300)
    labels = np.random.default_rng(0).integers(2, size=300)
    assert small(scoring="accuracy").fit(samples, labels).level_scores_[0] < 0.58
    assert 0.74 < small().fit(samples, labels).level_scores_[0] < 0.755


@pytest.mark.slow
def test_groups_keep_copies_from_scoring_each_other():
    samples, labels = (
        np.repeat(X, 3, axis=0) + np.arange(180)[:, None, None] / 1e6,  # not exact copies
        np.random.default_rng(0).integers(2, size=60).repeat(3),
    )
    model = small(scoring="accuracy")
    assert model.fit(samples, labels).level_scores_[0] > 0.9
    assert model.fit(samples, labels, groups=np.arange(180) // 3).level_scores_[0] < 0.68


@pytest.mark.slow
def test_weights_decide_a_tie_and_zero_leaves_a_sample_out():
    twice, labels = np.concatenate([X, X]), np.r_[Y, (Y + 1) % 3]
    assert small().fit(twice, labels, np.repeat([9, 1], 60)).score(NEW, Y) > 0.9
    assert small().fit(twice, labels, np.repeat([1, 9], 60)).score(NEW, Y) < 0.1
    twice[60:] *= 1000
    assert_same_model(small().fit(twice, labels, np.repeat([1, 0], 60)), small().fit(X, Y))


@pytest.mark.parametrize("encoding", ["auto", "class_vectors"])
@pytest.mark.slow
def test_padding_is_never_learned_from(encoding):
    def fit(samples):
        scanner = MultiGrainedScanner(encoding=encoding, n_ferns=48)
        return small(scanner=scanner, n_trees=5, max_levels=1).fit(samples, Y)

    model = fit(UNEQUAL)
    expected = model.predict_proba(UNEQUAL)
    for samples in (pad(UNEQUAL, 120), pad(UNEQUAL, 333), pd.Series(UNEQUAL)):
        np.testing.assert_array_equal(fit(samples).predict_proba(UNEQUAL), expected)
        np.testing.assert_array_equal(model.predict_proba(samples), expected)
    one_by_one = [model.predict_proba([sample])[0] for sample in UNEQUAL[:5]]
    np.testing.assert_array_equal(one_by_one, expected[:5])


@pytest.mark.parametrize("form", [lambda one: one, np.transpose, lambda one: one[:, 0]])
@pytest.mark.slow
def test_recordings_of_any_length_and_axes_are_read_and_may_be_longer_later(form):
    samples, longer = list(map(form, UNEQUAL)), list(map(form, recordings(30, (150, 300), 1)[0]))
    assert small().fit(samples, Y).score(longer, Y[:30]) > 0.9
    assert cross_val_score(small(), samples, Y, cv=2).min() > 0.85


def test_images_of_unequal_size_are_resized():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    images = [rng.integers(99, size=(*rng.integers(10, 30, 2), 3), dtype=np.uint8) for _ in y]
    for image, label in zip(images, y, strict=True):
        (image if label else image.swapaxes(0, 1))[: image.shape[1 - label] // 2] += 99
    model = small(n_ferns=16).fit(images[:30], y[:30])
    assert model.scanner_.layout_ == "HWC" and model.score(images[30:], y[30:]) == 1


@pytest.mark.parametrize(("axis", "layout"), [(1, "TC"), (2, "CT"), ((1, 2), "HW")])
def test_axes_of_like_length_are_told_apart_by_their_smoothness(axis, layout):
    samples = np.random.default_rng(0).normal(size=(12, 40, 30))
    for along in np.atleast_1d(axis):
        samples = samples.cumsum(axis=along)
    assert small(n_ferns=3).fit(samples, Y[:12]).scanner_.layout_ == layout


@pytest.mark.parametrize(
    ("samples", "settings", "message"),
    [
        ([[1.0, 2.0], [3.0]], {}, "rows of 1 and of 2 values"),
        ([np.ones(3), np.ones((3, 1))], {}, r"X\[1\] has \(3, 1\)"),
        ([np.ones(3), np.ones(0)], {}, r"X\[1\] is empty"),
        ([np.ones(3), np.array(["a"])], {}, "must hold real numbers"),
        ([np.ones(3), np.ones(4)], {"scanner": None}, "need a scanner"),
        (
            [np.ones((9, 2)), np.ones((9, 3))],
            {"scanner": MultiGrainedScanner(layout="TC")},
            "number of channels",
        ),
        (np.ones((2, 9, 1)), {"static_features": [0]}, "X must have 2 axes"),
        (np.ones((2, 9)), {"static_features": ["age"]}, "holds 'age', which is none"),
        (np.ones((2, 2)), {"static_features": [True, True]}, "none is left to scan"),
    ],
)
def test_wrong_samples_are_named(samples, settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(samples, [0, 1])


def test_new_samples_must_have_the_same_channels():
    model = small(n_ferns=3).fit(X, Y)
    for samples in (np.ones((2, 80, 3)), [np.ones((9, 2)), np.ones((9, 1))], np.ones((2, 80))):
        with pytest.raises(ValueError, match="channels"):
            model.predict(samples)


def patients(seed):
    samples, y = recordings(300, seed=seed)
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.reshape(samples, (300, -1))).add_prefix("value ")
    table.insert(0, "age", rng.uniform(20, 80, 300))
    table["ward"] = rng.choice(["north", "south"], 300)
    return table, y


@pytest.mark.slow
def test_static_columns_and_the_signal_make_one_model(tmp_path):
    (table, y), (new, _) = patients(0), patients(1)
    scanner = MultiGrainedScanner(sample_shape=(80, 2), n_ferns=96)
    settings = {"scanner": scanner, "static_features": ["age", "ward"]}
    model = small(**settings).fit(table, y + 3 * (table["age"] > 50))
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").score(new, y + 3 * (new["age"] > 50)) > 0.95
    importances = model.feature_importances_
    assert importances.argmax() == 0 and importances[1:-1:2].sum() > 3 * importances[-1]

    def target(own):
        return y + own["age"] / 20 + (own["ward"] == "north")

    assert (
        small(DeepForestRegressor, **settings).fit(table, target(table)).score(new, target(new))
        > 0.9
    )


@pytest.mark.slow
def test_several_targets_have_intervals_that_hold():
    samples, y = recordings(400)
    targets = np.column_stack([y, 1000 - 50 * y]) + np.random.default_rng(0).normal(
        size=(400, 2)
    ) * [0.1, 5]
    model = small(DeepForestRegressor).fit(samples[:200], targets[:200])
    assert model.score(samples[200:], targets[200:]) > 0.9
    low, high = np.moveaxis(model.predict_quantiles(samples[200:], [0.05, 0.95]), 2, 0)
    assert 0.85 < ((low < targets[200:]) & (targets[200:] < high)).mean() < 0.98


def test_threads_change_no_bit():
    samples, y = recordings(400)
    assert_same_model(
        *(small(DeepForestRegressor, n_trees=10, n_jobs=count).fit(samples, y) for count in (1, 2))
    )


def test_a_checkpoint_holds_the_linear_member(tmp_path, monkeypatch):
    first = small(checkpoint=tmp_path).fit(UNEQUAL, Y)
    monkeypatch.delattr(ridge.RidgeJob, "_fit")
    assert_same_model(small(checkpoint=tmp_path).fit(UNEQUAL, Y), first)


@pytest.mark.parametrize(
    ("deep", "method", "kind"),
    [  # every pair of values
        (DeepForestClassifier, "exact", "unequal"),
        (DeepForestClassifier, "by_blocks", "images"),
        (DeepForestRegressor, "exact", "images"),
        (DeepForestRegressor, "by_blocks", "unequal"),
    ],
)
def test_a_gpu_fits_and_predicts_the_same_bits(cupy, deep, method, kind, request):
    if method == "by_blocks":
        request.getfixturevalue(method)
    samples = pad(recordings(30, (9, 20))[0], 20)
    if kind == "images":
        samples = np.random.default_rng(0).integers(256, size=(30, 6, 7, 3), dtype=np.uint8)
    host = small(deep, 3, n_trees=5, device="cpu").fit(samples, Y[:30], 1 + Y[:30])
    card = small(deep, 3, n_trees=5, device="cuda").fit(cupy.asarray(samples), Y[:30], 1 + Y[:30])
    assert_same_model(card, host)
    found = card.class_vectors(cupy.asarray(samples))
    np.testing.assert_array_equal(found.get(), host.class_vectors(samples))


def spectra(n_samples, seed):
    """One curve plus random bands that overlap. The faintest of those tells the target."""
    rng, steps = np.random.default_rng(seed), np.linspace(0, 1, 90)
    bands = np.exp(-(((steps - np.linspace(0, 1, 12)[:, None]) / 0.09) ** 2))
    amounts = rng.normal(size=(n_samples, 12)) * np.where(np.arange(12) == 5, 0.1, 1)
    curves = 30 * np.sin(9 * steps) + amounts @ bands
    return np.stack([curves, rng.normal(size=(n_samples, 1)) * steps], 2), amounts[:, 5]


def test_a_ridge_on_the_values_finds_a_faint_band_that_no_window_shows(tmp_path):
    (X, y), (new, truth) = spectra(120, 0), spectra(200, 1)
    model = small().fit(X, y > 0)
    without = small(forests=["linear", "extra"]).fit(X, y > 0)
    assert model.score(new, truth > 0) > max(0.8, without.score(new, truth > 0) + 0.1)
    explanation = model.explain(new[:20])
    sizes = np.abs(explanation.values).sum(axis=(0, 3))
    assert sizes[:, 1].sum() < sizes.sum() / 4 and model.feature_importances_[:, 1].sum() < 0.1
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        load(tmp_path / "model").predict_proba(new), model.predict_proba(new)
    )


def test_a_second_solve_lets_a_few_telling_counts_be_heard(monkeypatch):
    def recorded(n_samples, seed):
        X, y = recordings(n_samples, seed=seed)
        return np.dstack([X, np.random.default_rng(seed + 9).normal(size=(n_samples, 80, 6))]), y

    (X, y), (new, truth), losses = recorded(24, 0), recorded(90, 1), []
    for _ in range(2):
        model = small(forests=["linear"]).fit(X, y)
        losses.append(log_loss(truth, model.predict_proba(new)))
        monkeypatch.setattr(defaults.scans, "REWEIGHTING_RANGE", (1, 1))
    assert losses[0] < 0.8 * losses[1]
