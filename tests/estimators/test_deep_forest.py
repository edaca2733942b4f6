import numpy as np
import pytest
from clusters import forests_of
from problems import SEED
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import cross_validate

from deepforest_gpu import DeepForestClassifier, MultiGrainedScanner
from deepforest_gpu.cli import demo
from deepforest_gpu.core.data.training_set import stratified_folds
from deepforest_gpu.encoders.scan import window_forests as scan

DIGITS = load_digits()
NOISY = make_classification(300, 10, flip_y=0.3, random_state=0)
FORESTS = "random", "random", "extra", "extra"  # for tests of levels, which "auto" may not grow


def deep_forest(**settings):
    return DeepForestClassifier(**{"n_trees": 10, "random_state": 0, "device": "cpu"} | settings)


@pytest.mark.slow
def test_the_demo_scans_the_digits_and_learns_them(capsys):
    demo.demo()
    assert float(capsys.readouterr().out.split()[-1].rstrip("%")) > 98


@pytest.mark.slow
def test_scanning_finds_a_pattern_that_moves():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 120)), rng.integers(2, size=300)
    for signal, label, start in zip(X, y, rng.integers(114, size=300), strict=True):
        signal[start : start + 6] += 3 * np.array([[1, -1] * 3, [1, 1, 1, -1, -1, -1]])[label]
    scanned, plain = (
        deep_forest(scanner=scanner, n_trees=50).fit(X[:200], y[:200]).score(X[200:], y[200:])
        for scanner in (MultiGrainedScanner(), "auto")
    )
    assert scanned > 0.9 > 0.75 > plain


def test_later_levels_learn_from_the_class_vectors():
    # Completely random trees are weak on their own, and gain most from a level's vectors.
    X, y = make_classification(4000, 60, n_informative=8, n_classes=4, random_state=0)
    one, deep = (
        deep_forest(
            forests=["extra", "completely_random"], n_trees=50, max_levels=n_levels, patience=2
        )
        for n_levels in (1, 20)
    )
    scores = [model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) for model in (one, deep)]
    assert deep.n_levels_ > 1
    assert scores[1] > scores[0] + 0.02


@pytest.mark.parametrize("leaves", ["pure", "large"])
def test_noisy_labels_get_large_leaves(leaves, caplog):
    X, y = DIGITS.data, DIGITS.target
    if leaves == "large":
        rng = np.random.default_rng(0)
        X = rng.random((2000, 4))
        y = (X[:, 0] > 0.5) ^ (rng.random(2000) < 0.25)
    # Static columns are read by forests alone. The signal beside them is blank.
    static = {
        "static_features": range(1, 1 + X.shape[1]),
        "scanner": MultiGrainedScanner(n_ferns=1),
    }
    X = np.column_stack([0 * y, X])
    with caplog.at_level("INFO"):
        model = deep_forest(n_trees=50, max_levels=1, **static).fit(X, y)
    assert f"The pilot fit chose {leaves} leaves" in caplog.text
    # Pure leaves remember every label, right or wrong.
    assert model.score(X, y) == 1 if leaves == "pure" else model.score(X, y) < 0.8


@pytest.mark.parametrize("patience", [1, 3])
def test_the_best_level_is_the_last_one_kept(patience):
    model = deep_forest(forests=FORESTS, patience=patience, tol=0).fit(*NOISY)
    assert model.n_levels_ == model.level_scores_.argmax() + 1
    assert len(model.level_scores_) == model.n_levels_ + patience
    shallow = deep_forest(
        forests=FORESTS, max_levels=model.n_levels_, patience=patience, tol=0
    ).fit(*NOISY)
    np.testing.assert_array_equal(model.predict_proba(NOISY[0]), shallow.predict_proba(NOISY[0]))


def test_a_later_level_must_win_by_the_margin():
    assert deep_forest(tol=0.15, patience=5).fit(*NOISY).n_levels_ == 1


def test_the_first_level_is_at_chance_on_random_labels():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 10)), rng.integers(3, size=3000)
    model = deep_forest(forests=["random", "extra"] * 2, max_levels=1, scoring="accuracy").fit(X, y)
    assert abs(model.level_scores_[0] - 1 / 3) < 0.03
    assert model.score(X, y) > 0.99


def test_folds_are_stratified_and_even():
    labels = np.repeat([0, 1, 2], [103, 51, 1]).astype(np.uint16)
    folds = stratified_folds(labels, 5, SEED)
    counts = np.array([np.bincount(folds[labels == label], minlength=5) for label in range(3)])
    assert np.ptp(counts, axis=1).max() == 1 and np.ptp(counts.sum(axis=0)) == 0
    assert (folds != stratified_folds(labels, 5, SEED.child(1))).mean() > 0.6


@pytest.mark.parametrize("y", [[7, 7, 7], [0, 1], [0, 1, 2, 0, 1, 2], [0, 0, 0, 0, 1]])
def test_tiny_data_gives_a_model(y):
    X = np.arange(len(y), dtype=float)[:, None]
    shares = deep_forest().fit(X, y).predict_proba(X)
    assert shares.shape == (len(y), len(set(y)))
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.slow
def test_without_a_scanner_images_are_flattened():
    images, flat, y = DIGITS.images[:200], DIGITS.data[:200], DIGITS.target[:200] % 2
    model = deep_forest(scanner=None).fit(images, y)
    assert model.scanner_ is None
    np.testing.assert_array_equal(
        model.predict_proba(images), deep_forest().fit(flat, y).predict_proba(flat)
    )


def test_the_given_scanner_is_left_alone_and_its_fitted_copy_transforms():
    scanner = MultiGrainedScanner(n_trees=3)
    model = deep_forest(scanner=scanner).fit(DIGITS.images[:50], DIGITS.target[:50])
    assert vars(scanner) == vars(MultiGrainedScanner(n_trees=3))
    assert model.scanner_.transform(DIGITS.images[:2]).shape == (2, model.scanner_.n_features_out_)


def test_it_cross_validates():
    assert (cross_validate(deep_forest(), *NOISY, scoring="roc_auc")["test_score"] > 0.6).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_trees": 3, "cv": 5}, "n_trees=3.*cv=5"),
        ({"forests": ["tall"]}, "forests"),
        ({"max_levels": 0}, "max_levels"),
        ({"patience": 0}, "patience"),
        ({"tol": float("nan")}, "tol"),
        ({"scanner": True}, "scanner"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        deep_forest(**settings).fit(*NOISY)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (NOISY[0], NOISY[0][:, 0], "continuous"),
        (NOISY[0], np.full(300, np.nan), "NaN"),
        (NOISY[0][:0], NOISY[1][:0], "0 sample"),
        (NOISY[0], NOISY[1][:-1], "inconsistent"),
        (np.zeros((4, 2, 2, 2, 2)), [0, 1, 0, 1], "at most 3 axes"),
        (np.zeros((4, 2, 0)), [0, 1, 0, 1], "empty"),
    ],
)
def test_bad_data_is_refused_before_any_gpu_work(X, y, message, meter):
    with pytest.raises(ValueError, match=message):
        deep_forest(device="cuda").fit(X, y)
    assert not meter.uploads and not meter.launches


def three_levels(device, scanned):
    scanner = MultiGrainedScanner(windows=[3, 6], padding=1, n_trees=3) if scanned else None
    model = deep_forest(n_trees=2, cv=2, max_levels=3, patience=3, scanner=scanner, device=device)
    model.set_params(forests="auto" if scanned else FORESTS)
    assert len(model.fit(DIGITS.images[:101], DIGITS.target[:101]).level_scores_) == 3
    return model


@pytest.mark.parametrize("scanned", [False, True])
def test_cuda_gives_the_cpus_deep_forest(scanned, cupy, monkeypatch):
    expected = three_levels("cpu", scanned)
    monkeypatch.setattr(scan, "SUMS_AT_ONCE", 5000)
    actual = three_levels("cuda", scanned)
    np.testing.assert_array_equal(actual.level_scores_, expected.level_scores_)
    new = DIGITS.images[101:200]
    np.testing.assert_array_equal(actual.predict_proba(new), expected.predict_proba(new))


@pytest.mark.parametrize(("flipped", "smooth"), [(0, False), (0.25, True)])
@pytest.mark.slow
def test_later_levels_keep_pure_leaves_only_if_labels_are_clean(flipped, smooth):
    rng, scores, y = np.random.default_rng(0), iter(range(9)), np.arange(1000) % 200
    X = rng.normal(size=(200, 4))[y] + 0.01 * rng.normal(size=(1000, 4))
    if flipped:
        X = rng.normal(size=(3000, 4))
        y = (X[:, 0] > 0) ^ (rng.random(3000) < flipped)
    model = DeepForestClassifier(n_trees=50, max_levels=2, scoring=lambda *_: next(scores))
    model.set_params(scanner=MultiGrainedScanner(windows=[4], n_trees=12), random_state=0)
    members = forests_of(model.set_params(device="cpu").fit(X, y))[5:]
    mixed = [
        (trees.arrays.nodes[:, 0] >= 2**31) & (trees.arrays.nodes[:, 1] % 2**16 < 2**15)
        for trees in members
    ]
    assert [own.mean() > 0.1 for own in mixed] == [smooth] * 4
