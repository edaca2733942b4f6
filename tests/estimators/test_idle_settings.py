"""Every setting changes the fit, or says that it cannot."""

import warnings
from dataclasses import fields
from functools import cache

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    MultiGrainedScanner,
    defaults,
)

RNG, Y = np.random.default_rng(0), np.arange(48) % 2
SHAPES = {"table": (4,), "sequence": (24, 1), "image": (8, 8)}
DATA = {
    kind: RNG.normal(size=(48, *shape)) + 0.4 * Y.reshape(-1, *[1] * len(shape))
    for kind, shape in SHAPES.items()
}
SMALL = {"n_trees": 4, "cv": 2, "random_state": 0, "device": "cpu"}
# These say where a fit runs, or how X and y are read. Other tests cover them.
ELSEWHERE = {"device", "n_jobs", "memory_limit", "client", "verbose", "checkpoint"}
ELSEWHERE |= {"layout", "sample_shape", "task", "text_features"}
DEEP = {
    "forests": ["extra"],
    "n_trees": 8,
    "max_depth": 1,
    "min_samples_leaf": 9,
    "class_vector": ["leaf", "parent"],
    "vote": "mean",
    "final_estimator": DecisionTreeClassifier(random_state=0),
    "cv": 3,
    "max_levels": 1,
    "patience": 3,
    "tol": 0.9,
    "scoring": "neg_log_loss",
    "stop_on": "training",
    "scanner": MultiGrainedScanner(n_ferns=5),
    "grains": "cycle",
    "static_features": [0],
    "categorical_features": [0],
    "monotonic_cst": {0: 1},
    "time_limit": 0,
    "class_weight": {0: 1, 1: 5},
    "engine": "cuml",
    "random_state": 1,
}
SCANNER = {
    "windows": [3],
    "stride": 2,
    "padding": 2,
    "pool": 1,
    "max_positions": 3,
    "slopes": False,
    "forests": ["random"],
    "n_trees": 6,
    "max_windows": 20,
    "cv": 2,
    "encoding": "both",
    "dilations": [2],
    "n_ferns": 5,
    "engine": "cuml",
    "random_state": 1,
}
MODELS = {
    "deep": DeepForestClassifier(**SMALL),
    **{
        encoding: MultiGrainedScanner(encoding=encoding, random_state=0, device="cpu")
        for encoding in ("leaf_counts", "class_vectors")
    },
}


@pytest.fixture(autouse=True)
def small_scans(monkeypatch):
    for name in ("SEQUENCE_FERNS", "IMAGE_FERNS"):
        monkeypatch.setattr(defaults.scans, name, (12, 12))
    monkeypatch.setattr(defaults.images, "n_filters", lambda *_: (32, 32))


def outcome(model, kind):
    """Returns what the fit gave, and what it said."""
    X = DATA[kind]
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            model.fit(X, Y)
        except (ValueError, RuntimeError, ImportError) as error:
            return None, str(error)
    if isinstance(model, MultiGrainedScanner):
        parts = [model.transform(X)]
    else:
        parts = [model.predict_proba(X), model.class_vectors(X), model.level_scores_]
    return [part.tobytes() for part in parts], " ".join(str(one.message) for one in caught)


@cache
def usual_outcome(which, kind):
    return outcome(clone(MODELS[which]), kind)


def test_every_setting_is_tried():
    for estimator, tried in ((DeepForestClassifier, DEEP), (MultiGrainedScanner, SCANNER)):
        assert {one.name for one in fields(estimator) if one.init} - ELSEWHERE == set(tried)


@pytest.mark.parametrize(
    ("which", "kind", "name"),
    [("deep", kind, name) for kind in SHAPES for name in DEEP if name not in ("max_levels", "tol")]
    + [
        (which, kind, name)
        for which, kind in (("leaf_counts", "sequence"), ("class_vectors", "image"))
        for name in SCANNER
    ],
)
@pytest.mark.slow
def test_a_setting_acts_or_says_why_not(which, kind, name):
    value = (DEEP if which == "deep" else SCANNER)[name]
    usual, silence = usual_outcome(which, kind)
    changed, said = outcome(clone(MODELS[which]).set_params(**{name: value}), kind)
    assert usual is not None and not silence
    if changed in (None, usual):
        assert name in said
    else:
        assert "no effect" not in said


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.slow
def test_the_rules_for_stopping_act_on_the_default_members(kind):
    def n_grown(**settings):
        model = DeepForestClassifier(**SMALL, patience=2, scoring="neg_log_loss", **settings)
        return len(model.fit(DATA[kind], Y).level_scores_), model.n_levels_

    assert n_grown(tol=9) == (3, 1) and n_grown(max_levels=2)[0] == 2


@pytest.mark.parametrize("patience", [1, 2])
def test_a_number_for_patience_is_obeyed_even_if_no_forest_has_earned_a_level(patience):
    X = DATA["table"]
    y = X.sum(axis=1) + RNG.normal(size=48) / 3
    with pytest.warns(UserWarning, match="tol has no effect.*no forest earned a second level"):
        assert len(DeepForestRegressor(**SMALL, tol=0).fit(X, y).level_scores_) == 1
    model = DeepForestRegressor(**SMALL, patience=patience).fit(X, y)
    assert len(model.level_scores_) == model.n_levels_ + patience


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"monotonic_cst": {0: 1}, "patience": 2}, "table", "patience .* monotonic_cst"),
        ({"forests": ["linear"], "max_levels": 3}, "sequence", "max_levels .* no member reads"),
        ({"forests": ["linear"], "max_depth": 3}, "table", "max_depth .* by their kind"),
        ({"forests": [ForestClassifier(n_estimators=2)]}, "table", "n_trees .* by their kind"),
        ({"forests": ["boosted"], "class_vector": ["leaf", "parent"]}, "table", "no forest"),
        ({"scanner": "paper"}, "table", "scanner .* X is a table"),
        ({"scanner": MultiGrainedScanner(n_jobs=1)}, "image", "n_jobs .* the deep forest decides"),
        ({"scanner": MultiGrainedScanner(n_trees=3, n_ferns=3)}, "image", "n_ferns .* vectors"),
        (
            {"scanner": MultiGrainedScanner(encoding="leaf_counts"), "grains": "cycle"},
            "image",
            "grains .* take turns",
        ),
    ],
)
def test_a_setting_that_another_rules_out_names_the_cause(settings, kind, message):
    with pytest.warns(UserWarning, match=message):
        DeepForestClassifier(**SMALL | settings).fit(DATA[kind], Y)


def test_validation_data_rules_out_stop_on():
    X = DATA["table"]
    with pytest.warns(UserWarning, match="stop_on has no effect.*X_val"):
        DeepForestClassifier(**SMALL, stop_on="training").fit(X, Y, X_val=X, y_val=Y)


def test_the_papers_recipe_is_silent_on_a_table():
    assert not outcome(DeepForestClassifier.paper(**SMALL), "table")[1]
