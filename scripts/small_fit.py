"""Fits that reach every CUDA kernel, are small enough for a sanitizer, and must equal the CPU's.

A test runs it on the emulator, and fails if any kernel is not launched.
"""

import warnings
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn.base import clone

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    DeepForestSegmenter,
    ForestClassifier,
    JointForest,
    MultiGrainedScanner,
    defaults,
)
from deepforest_gpu.cascade.members.linear import ridge
from deepforest_gpu.core import Seed
from deepforest_gpu.core.data import Targets, TrainingSet, View
from deepforest_gpu.core.trees import ForestSpec, GrowRequest
from deepforest_gpu.encoders.scan.spectrogram_plan import Spectrogram
from deepforest_gpu.engines.cuda import engine as cuda_engine
from deepforest_gpu.engines.cuda.workspace import Tuning
from deepforest_gpu.engines.cuml.trainer import copy_rows
from deepforest_gpu.engines.selection import select_engine
from deepforest_gpu.explain import explain_deep_forest, explain_forest
from deepforest_gpu.models import invariances, spectrogram_choice

RNG = np.random.default_rng(0)
X = RNG.normal(size=(17_000, 4))
Y = (X[:, 0] > 0) + 2 * (X[:, 1] > 1) + (RNG.random(len(X)) < 0.1)
TARGETS = X[:, 0] + X[:, 1] ** 2
X[RNG.random(X.shape) < 0.02] = np.nan
SMALL: dict[str, Any] = {"n_trees": 2, "cv": 2, "max_levels": 2, "patience": 2}


def fit_on_both(model: Any, samples: Any, *answers: Any) -> Any:
    """Returns the GPU's model."""
    answers = tuple(own[: len(samples)] for own in answers)
    models = [
        clone(model).set_params(device=device, engine="native", random_state=0)
        for device in ("cpu", "cuda")
    ]
    for own in models:
        own.fit(samples, *answers)
    for method in ("predict", "predict_proba", "apply"):
        if hasattr(model, method):
            np.testing.assert_array_equal(*(getattr(own, method)(samples[:40]) for own in models))
    return models[1]


def explain_on_both(explain: Any, samples: Any) -> None:
    """Not by the estimator's own method, which needs shap."""
    results = []
    for device in ("cpu", "cuda"):
        with (engine := select_engine(device, 1)).active():
            results.append(explain(engine, samples))
    np.testing.assert_equal(*results)


def forests() -> None:
    joint = JointForest(kind="extra", split="oblique", criterion="entropy", n_estimators=1)
    fit_on_both(joint.set_params(max_depth=2, max_features=2), X, Y, TARGETS)
    forest = ForestClassifier(n_estimators=2, split="oblique", max_features=2)
    fit_on_both(forest, X[:600], Y)
    forest = ForestClassifier(n_estimators=40, combine="product", oob_score=True)
    explain_on_both(partial(explain_forest, fit_on_both(forest, X[:20], Y % 2)._model, True), X[:3])


def ranges_of_gpu_input() -> None:
    """Samples are held to their ranges where they lie, so only these reach those kernels."""
    engine: Any = select_engine("cuda", 1)
    rows, far = X[:50], X[:3] * [1, 1, 1e6, 1]
    model = ForestClassifier(n_estimators=1, max_depth=1, engine="native", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # of the far values
        wanted = clone(model).set_params(device="cpu").fit(rows, Y[:50]).predict_proba(far)
        model.set_params(device="cuda").fit(engine.arrays.asarray(rows), Y[:50])
        found = model.predict_proba(engine.arrays.asarray(far))
    np.testing.assert_array_equal(found.get(), wanted)


def rows_for_cuml() -> None:
    engine: Any = select_engine("cuda", 1)
    codes, labels = (
        np.arange(60, dtype=np.uint8).reshape(20, 3),
        np.arange(20, dtype=np.uint16) // 10,
    )
    with engine.active():
        view = View.of_table(engine.upload(codes), engine.upload)
        training = TrainingSet.build(Targets(np.arange(2), labels), None, engine.upload)
        request = GrowRequest(view, training, ForestSpec("random", 1), Seed(0))
        rows, samples = copy_rows(engine.gpu, request, request.jobs)
        np.testing.assert_array_equal(rows.get(), codes[samples.get()])


def tables() -> None:
    """The default members, which include symmetric trees, on two columns of categories."""
    table = np.column_stack([X[:200, :2], RNG.integers(40, size=(200, 2))])
    model = DeepForestClassifier(**SMALL | {"max_levels": 1}, max_depth=2)
    model = fit_on_both(model.set_params(categorical_features=[2, 3]), table, Y > 1)
    explain_on_both(partial(explain_deep_forest, model._model), table[:3])
    fit_on_both(DeepForestRegressor(**SMALL, forests=["linear", "extra"]), X[:60], TARGETS)
    model = fit_on_both(DeepForestClassifier(**SMALL, forests=["extra"], max_depth=2), X[:60], Y)
    explain_on_both(partial(explain_deep_forest, model._model), X[:3])
    fit_on_both(DeepForestClassifier(**SMALL, forests=["linear"]), X[:1500], Y)
    with mock.patch.object(cuda_engine, "Tuning", partial(Tuning, whole_tree_codes=0)):
        fit_on_both(BoostingClassifier(n_estimators=1, max_depth=2), X[:800].reshape(40, 80), Y)


def prose() -> None:
    """The ridge on words, and trees on those that each fold has chosen."""
    words = RNG.integers(150, size=(24, 8)) + 50 * (Y[:24, None] % 2)
    texts = [" ".join(f"w{word}" for word in own) for own in words]
    model = DeepForestClassifier(**SMALL | {"max_levels": 1}, forests=["linear", "extra"])
    with mock.patch.multiple(defaults.text, MAX_CHOSEN=16, PENALTIES=(4.0,)):
        fit_on_both(model.set_params(max_depth=2), texts, Y % 2)


def scans() -> None:
    signals = X[:300].reshape(40, 30).copy()
    signals[::2, 20:] = np.nan
    scanner = MultiGrainedScanner(n_ferns=6)
    model = fit_on_both(DeepForestClassifier(scanner=scanner, cv=2), signals, Y)
    explain_on_both(partial(explain_deep_forest, model._model), signals[:3])
    # So that it descends by blocks, and uses mirror images whatever its pilot finds.
    with (
        mock.patch.object(ridge, "MAX_EXACT", 30),
        mock.patch.object(invariances._Pilot, "gains_by_mirror", return_value=True),
        mock.patch.object(defaults.images, "PILOT_IMAGES", 8),
    ):
        model = fit_on_both(model, X[:640].reshape(40, 8, 8), Y)
    explain_on_both(partial(explain_deep_forest, model._model), X[:16].reshape(1, 8, 8))


def sounds() -> None:
    """Spectrograms in place of the waveforms and beside them, whatever a pilot would find."""
    clips = X[:90].reshape(12, 30).copy()
    clips[::2, 20:] = np.nan
    model = DeepForestClassifier(
        **SMALL | {"max_levels": 1}, scanner=MultiGrainedScanner(n_ferns=3)
    )
    choice = spectrogram_choice.SpectrogramChoice
    for n_frames in (4, 0):
        reading = spectrogram_choice._Reading(Spectrogram(16, 8, 3, 2, 0.1), n_frames)
        with (
            mock.patch.object(defaults.sound, "MIN_LENGTH", 30),
            mock.patch.object(choice, "_choose", return_value=reading),
        ):
            fit_on_both(model, clips, Y)


def positions() -> None:
    """A recording in cells of two steps, and an image of so many bands that they are mixed."""
    model = DeepForestSegmenter(n_trees=1, cv=2, n_scales=2, max_levels=2)
    with mock.patch.object(defaults.positions, "error_to_beat", return_value=np.inf):
        fit_on_both(model, X[:300, :1], np.arange(300) // 50 % 2)
        fit_on_both(model, X[:204].reshape(6, 8, 17), Y[:48].reshape(6, 8) % 2)


def main() -> None:
    parts = forests, ranges_of_gpu_input, rows_for_cuml, tables, prose, scans, sounds, positions
    for part in parts:
        part()
    print("CUDA equals the CPU.")


if __name__ == "__main__":
    main()
