"""The sections on `explain`: what it costs, how it agrees with shap, and what it finds."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from data import Data, load
from report import table
from trials import Trials

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
)

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

# Each with the most test samples that are explained.
TIMED = {
    "tables/diamonds:10000": 4000,
    "tables/credit_data": 4000,
    "letter": 4000,
    "series/NATOPS": 200,
    "series/Handwriting": 200,
    "mnist:2000": 200,
    "cifar_6000": 200,
    "orl:5": 100,
}
N_TURNS = 3
N_TRAINING, N_TEST = 400, 100  # of the planted sequences and images; tables have five times as many


def _cascade(data: Data) -> Any:
    kind = DeepForestRegressor if data.is_regression else DeepForestClassifier
    return kind(device="cpu", random_state=0).fit(data.X_train, data.y_train)


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def explain_times(trials: Trials) -> str:
    import shap  # noqa: F401  (`explain` would, the first time)

    rows = []
    for name, n_rows in TIMED.items():
        data = load(name, trials.folder)
        model, X = _cascade(data), data.X_test[:n_rows]
        calls = model.predict if data.is_regression else model.predict_proba, model.explain
        many, one = (
            np.array([[_timed(call, own)[0] for call in calls] for _ in range(N_TURNS)])
            for own in (X, X[:1])
        )
        (predict, explain), (predict_one, explain_one) = np.median([many, one], axis=1)
        ratios = explain / predict, many[0, 1] / predict, explain_one / predict_one
        rows.append((name, len(getattr(model, "classes_", [0])), len(X), explain, *ratios))
    header = "data", "outputs", "samples", "explain, s", "in predictions", "the first call"
    return table((*header, "one sample"), rows)


def explain_exact(trials: Trials) -> str:
    from shap_oracle import tree_explainer

    rows = []
    for name, kind in (
        ("yeast", ForestClassifier),
        ("letter", ForestClassifier),
        ("housing", ForestRegressor),
    ):
        data = load(name, trials.folder)
        model = kind(n_estimators=20, device="cpu", random_state=0).fit(data.X_train, data.y_train)
        X, explainer = data.X_test[:128].astype(np.float64), tree_explainer(model)
        ours, explanation = _timed(model.set_params(n_jobs=1).explain, X)
        theirs, values = _timed(explainer.shap_values, X)
        gap = np.abs(explanation.values - values).max()
        rows.append(
            (name, f"{gap:.0e}", 1000 * ours / len(X), 1000 * theirs / len(X), theirs / ours)
        )
    return table(("data", "largest difference", "ms a sample", "shap's", "ratio"), rows)


def explain_causes(trials: Trials) -> str:
    rng, rows = np.random.default_rng(0), []
    X = rng.normal(size=(5 * (N_TRAINING + N_TEST), 10))
    y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + 0.3 * rng.normal(size=len(X))
    for label, answers in (("table, a target", y), ("table, 2 classes", y > 0)):
        model = _cascade(Data(X[: 5 * N_TRAINING], answers[: 5 * N_TRAINING], X, answers))
        values = model.explain(X[5 * N_TRAINING :]).values.reshape(5 * N_TEST, 10, -1)
        sizes = np.abs(values[..., -1])
        shares = 100 * sizes.sum(axis=0) / sizes.sum()
        rows.append(
            (label, 100 * np.mean(sizes.argmax(axis=1) < 4), shares[:4].min(), shares[4:].max())
        )
    for label, shape, patch in (("sequence", (128, 4), (12,)), ("image", (24, 24, 3), (5, 5))):
        X = rng.normal(size=(N_TRAINING + N_TEST, *shape))
        y, is_cause = np.arange(len(X)) % 2, np.zeros(X.shape, bool)
        for mask in is_cause[1::2]:
            corner = rng.integers(np.subtract(shape[:-1], patch) + 1)
            mask[(*map(slice, corner, corner + patch), 0)] = True
        X += 2.5 * is_cause
        model, tested = (
            _cascade(Data(X[:N_TRAINING], y[:N_TRAINING], X, y)),
            slice(N_TRAINING + 1, None, 2),
        )
        values = model.explain(X[tested]).values[..., 1]
        hits = [mask.flat[own.argmax()] for mask, own in zip(is_cause[tested], values, strict=True)]
        shares = 100 * np.abs(values).reshape(-1, shape[-1]).sum(axis=0) / np.abs(values).sum()
        rows.append((label, 100 * np.mean(hits), shares[0], shares[1:].max()))
    header = "data", "largest value is on a cause, %", "least share of a cause, %"
    return table((*header, "greatest share of noise, %"), rows)


def explain_likeness(trials: Trials) -> str:
    import shap

    rows = []
    for name in ("housing", "yeast", "letter"):
        data = load(name, trials.folder)
        model, X = _cascade(data), data.X_test[:20].astype(np.float64)
        background = data.X_train[np.random.default_rng(0).choice(len(data.X_train), 50)]
        predict = model.predict if data.is_regression else model.predict_proba
        explainer = shap.PermutationExplainer(predict, background.astype(np.float64), seed=0)
        theirs = explainer(X, max_evals=300, silent=True).values
        rows.append(
            (name, f"{np.corrcoef(model.explain(X).values.ravel(), theirs.ravel())[0, 1]:.2f}")
        )
    return table(("data", "correlation"), rows)
