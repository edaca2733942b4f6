"""The forms in which a segmenter takes recordings, images, labels and weights."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from labelled_positions import image, recording, segmenter
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from deepforest_gpu import DeepForestClassifier

X, Y = recording(600, 50, shift=2)
GREY, MASK = image(24, 32, shift=2)
IS_KNOWN = np.arange(600) % 200 < 170
NAMES = np.array(["lie", "sit", "walk"])


def quick(**settings):
    return segmenter(**{"n_trees": 3, "max_levels": 1} | settings)


@pytest.fixture(scope="module")
def wanted():
    return quick().fit(X, np.where(IS_KNOWN, Y, -1)).predict(X)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.where(IS_KNOWN, Y, np.nan), np.arange(3.0)),
        (np.ma.array(Y.astype(np.uint8), mask=~IS_KNOWN), np.arange(3)),
        (pd.Series(Y, dtype="Int64").where(IS_KNOWN), np.arange(3)),
        (np.where(IS_KNOWN, Y, -1)[:, None], np.arange(3)),
        (np.where(IS_KNOWN, NAMES[Y], None).tolist(), NAMES),
        (np.where(IS_KNOWN, NAMES[Y], ""), NAMES),
        (np.where(IS_KNOWN, NAMES[Y].astype(object), -1), NAMES),
        (pd.Series(NAMES[Y], dtype="category").where(IS_KNOWN), NAMES),
        (pl.Series(np.where(IS_KNOWN, NAMES[Y], None).tolist()), NAMES),
    ],
)
def test_any_missing_value_is_no_label(y, classes, wanted):
    model = quick().fit(X, y)
    assert model.classes_.tolist() == classes.tolist()
    assert model.predict(X).tolist() == classes[wanted].tolist()
    assert model.score(X, y) == np.mean((wanted == Y)[IS_KNOWN])


def test_a_weight_of_zero_is_no_label_and_other_weights_count(wanted):
    np.testing.assert_array_equal(
        quick().fit(X, np.where(IS_KNOWN, Y, 0), IS_KNOWN).predict(X), wanted
    )
    flat, ones = np.zeros((300, 1)), np.ones(300, int)
    for given, settings in ([1, 9 * ones], {}), (None, {"class_weight": {1: 9}}):
        model = quick(n_trees=20, **settings).fit([flat, flat], [0 * ones, ones], given)
        assert model.predict_proba(flat)[0, 1] == pytest.approx(0.9, abs=0.05)
    assert model.score([flat, flat], [0 * ones, ones], [1, 3]) == 0.75


def test_the_shape_of_y_tells_a_recording_from_an_image():
    as_image, as_recording = quick().fit(GREY, MASK), quick().fit(GREY, MASK[:, 0])
    assert as_image.predict_proba(GREY[:5]).shape == (5, 32, 2) and as_image.n_features_in_ == 1
    assert (
        as_recording.predict_proba(GREY[:5]).shape == (5, 2) and as_recording.n_features_in_ == 32
    )
    np.testing.assert_array_equal(as_image.predict(GREY[..., None]), as_image.predict(GREY))
    assert quick().fit(X[:, 0], Y).predict(X[:9, :1]).shape == (9,)


@pytest.mark.parametrize("kind", ["recordings", "images"])
def test_a_list_may_hold_any_sizes_and_each_is_labelled_alone(kind):
    whole, y = (X, Y) if kind == "recordings" else (GREY, MASK)
    cuts = np.s_[:1, :1], np.s_[:, :], np.s_[:3, :2], np.s_[:9, :1]
    cuts = [cut[: y.ndim] for cut in cuts]
    parts, labels = [whole[cut] for cut in cuts], [y[cut] for cut in cuts]
    model = quick(max_levels=2).fit([*parts, whole], [*labels, 0 * y - 1])
    found = model.predict(parts)
    assert [one.shape for one in found] == [one.shape for one in labels]
    assert all((one == model.predict(part)).all() for one, part in zip(found, parts, strict=True))
    assert model.score(parts, labels) > 0.9


@pytest.mark.parametrize("labels", [[0], [0, 1], [1, 1, 1], [0, 1, 0, 1]])
def test_a_few_clicks_are_enough(labels):
    y = np.full(MASK.shape, -1)
    y[3, 8 : 8 + 6 * len(labels) : 6] = labels
    model = segmenter(n_scales="auto").fit(GREY, y)
    assert set(model.predict(GREY).ravel()) == set(labels)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_dataframes_columns_are_matched_by_name(frame):
    columns = {"speed": X[:, 0], "tilt": X[:, 1]}
    model = quick().fit(frame(columns), Y)
    assert model.feature_names_in_.tolist() == ["speed", "tilt"]
    np.testing.assert_array_equal(
        model.predict(frame(dict(reversed(columns.items())))), model.predict(X)
    )
    with pytest.raises(ValueError, match=r"lacks \['tilt'\], and has the unseen \['roll'\]"):
        model.predict(frame({"speed": X[:, 0], "roll": X[:, 1]}))
    with pytest.raises(ValueError, match=r"columns \['name'\] of X do not hold numbers"):
        model.fit(frame(columns | {"name": NAMES[Y]}), Y)
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_scikit_learn_cross_validates_a_list_of_recordings():
    assert cross_val_score(quick(), np.split(X, 2), np.split(Y, 2), cv=2).min() > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "requires y"),
        ({"y": Y[:-1]}, r"y has shape \(599,\)"),
        ({"y": 0 * Y - 1}, "no label"),
        ({"y": Y / 7}, "continuous"),
        ({"X": [X, X]}, "y must list as many"),
        ({"X": [X, X[:, :1]], "y": [Y, Y]}, r"X\[1\] has shape .* must have 2"),
        ({"X": np.stack([GREY] * 3), "y": np.stack([MASK] * 3)}, "Pass several as lists"),
        ({"X": np.stack([GREY] * 3), "y": MASK}, "Channels come last"),
        ({"X": X[:0], "y": Y[:0]}, "empty"),
        ({"X": X.astype(complex)}, "real numbers"),
        ({"sample_weight": 0 * Y}, "weight of zero"),
        ({"sample_weight": -Y}, "Negative"),
        ({"groups": Y}, "one value for each"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_model(arguments, message):
    model = quick()
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("name", ["n_scales", "max_levels", "n_trees", "cv", "time_limit"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(ValueError, match=name):
        quick(**{name: -1}).fit(X, Y)


@pytest.mark.parametrize(
    ("samples", "y"),
    [
        (X.reshape(6, 100, 2), Y.reshape(6, 100)),
        (X.reshape(6, 100, 2).transpose(0, 2, 1), NAMES[Y].reshape(6, 100)),
        ([X[:200], X[200:]], [Y[:200], Y[200:]]),
        (np.stack([GREY] * 3), np.stack([MASK] * 3)),
    ],
)
def test_the_classifier_points_to_the_segmenter(samples, y):
    with pytest.raises(ValueError, match="use DeepForestSegmenter"):
        DeepForestClassifier().fit(samples, y)


def test_the_classifier_warns_of_a_0_or_1_for_each_step():
    with pytest.warns(UserWarning, match="use DeepForestSegmenter"):
        DeepForestClassifier(forests=["extra"], n_trees=2, cv=2, max_levels=1).fit(GREY, MASK)
