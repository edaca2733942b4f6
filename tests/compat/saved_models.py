"""The fits whose files are kept from each release. They use public names only.

`python tests/compat/saved_models.py FOLDER` records them all, for a new format.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from nearest_mean import NearestMean, ScaledFirstColumn
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    DeepForestSegmenter,
    ForestClassifier,
    ForestRegressor,
    JointForest,
    MultiGrainedScanner,
)

NUMBERS = (np.arange(60 * 12).reshape(60, 12) ** 2 * 7919 % 101).astype(float)
NUMBERS[::7, 1] = np.nan
IMAGES = NUMBERS.reshape(60, 3, 4)
LABELS = (NUMBERS[:, 0] + NUMBERS[:, 2]).astype(int) // 60
TARGETS = NUMBERS[:, :3:2] * [1, 1e-3] + 5
TABLE = pd.DataFrame(
    {
        "size": NUMBERS[:, 0],
        "town": np.array(["Åre", "=Bath", "Cork"])[NUMBERS[:, 2].astype(int) // 34],
        "open": NUMBERS[:, 3] > 50,
        "day": pd.to_datetime(NUMBERS[:, 4], unit="D"),
    }
)
SMALL = {"n_estimators": 3, "min_samples_leaf": 5, "random_state": 0}
CASCADE = {
    "n_trees": 2,
    "cv": 2,
    "max_levels": 2,
    "stop_on": "training",
    "tol": 0,
    "random_state": 0,
}
SCAN = {"windows": [2, (1, 3)], "padding": 1, "pool": 2, "n_trees": 2, "cv": 2}

# Each is a model, its X, and its answers.
CASES = {
    "forest_classifier": (
        ForestClassifier(
            **SMALL | {"n_estimators": 16},
            criterion="entropy",
            oob_score=True,
            class_weight={"b": 2},
        ),
        TABLE,
        [np.array(list("abcd"), object)[LABELS]],
    ),
    "forest_regressor": (
        ForestRegressor(**SMALL, split="quadratic"),
        NUMBERS[:, :3],
        [TARGETS[:, 0]],
    ),
    "joint_forest": (
        JointForest(**SMALL, split="oblique", combine="product"),
        NUMBERS[:, :3],
        [LABELS > 1, TARGETS],
    ),
    "scanner": (MultiGrainedScanner(**SCAN, max_positions=5, random_state=0), IMAGES, [LABELS]),
    "deep_classifier": (
        DeepForestClassifier(
            **CASCADE | {"cv": KFold(2)},
            forests=[ForestClassifier(**SMALL)],
            scanner=MultiGrainedScanner(**SCAN),
            grains="cycle",
        ),
        IMAGES,
        [LABELS],
    ),
    "deep_regressor": (
        DeepForestRegressor(
            **CASCADE, forests=[ForestRegressor(**SMALL)], class_vector=("leaf", "sibling")
        ),
        TABLE,
        [TARGETS],
    ),
}

SIGNALS = NUMBERS[:, 2:].reshape(60, 2, 5).repeat(4, axis=2) + np.arange(20) % 3


def always_better(*_):
    """A scorer that keeps every level."""
    always_better.calls = getattr(always_better, "calls", 0) + 1
    return always_better.calls


DEEP = {"n_trees": 4, "cv": 2, "max_levels": 3, "scoring": always_better, "random_state": 0}
CASES |= {
    "auto_on_a_table": (DeepForestClassifier(**DEEP), TABLE, [np.array(list("abcd"))[LABELS]]),
    "auto_regressor": (DeepForestRegressor(**DEEP), TABLE, [TARGETS[:, 0]]),
    "auto_on_sequences": (
        DeepForestClassifier(**DEEP, scanner=MultiGrainedScanner(n_ferns=12)),
        SIGNALS,
        [LABELS > 1],
    ),
    "cycled_relatives": (
        DeepForestClassifier(
            **DEEP,
            forests=["completely_random", ForestClassifier(**SMALL, combine="product")],
            scanner=MultiGrainedScanner(**SCAN),
            grains="cycle",
            class_vector=("leaf", "parent", "sibling"),
        ),
        IMAGES,
        [LABELS],
    ),
    "regression_scanner": (
        MultiGrainedScanner(windows=[4], n_trees=3, max_windows=200, random_state=0),
        SIGNALS,
        [TARGETS[:, 0] + 0.5],
    ),
}
PADDED = np.where(np.arange(20) < 12 + LABELS[:, None, None] * 2, SIGNALS, np.nan)
CASES |= {
    "counts_and_vectors": (
        DeepForestClassifier(
            **DEEP,
            scanner=MultiGrainedScanner(
                encoding="both", n_ferns=6, dilations=[1, 2], windows=[3], n_trees=3
            ),
        ),
        PADDED,
        [LABELS],
    ),
    "boosting_classifier": (
        BoostingClassifier(
            n_estimators=4, max_depth=2, categorical_features=["size"], random_state=0
        ),
        TABLE,
        [LABELS],
    ),
    "boosting_regressor": (
        BoostingRegressor(
            loss="poisson",
            n_estimators=8,
            early_stopping=True,
            cv=2,
            max_depth=2,
            monotonic_cst={0: 1},
            random_state=0,
        ),
        NUMBERS[:, :3],
        [TARGETS],
    ),
    "several_labels": (
        DeepForestClassifier(**DEEP | {"max_levels": 2}),
        TABLE,
        [(NUMBERS[:, 5:8] > 50).astype(int)],
    ),
    "time_order": (
        DeepForestRegressor(**DEEP | {"max_levels": 2, "cv": TimeSeriesSplit(2)}),
        NUMBERS[:, :3],
        [TARGETS[:, 0]],
    ),
    "static_columns": (
        DeepForestRegressor(
            **DEEP,
            scanner=MultiGrainedScanner(n_ferns=2, sample_shape=(2, 5)),
            static_features=[0, 2],
        ),
        NUMBERS,
        [TARGETS],
    ),
}
DAYS = np.column_stack([np.arange(240.0), NUMBERS.reshape(240, 3)[:, 0]])
PITCHES = 0.5 + (LABELS[:, None] > 1) + NUMBERS[:, 3:4] / 1000
SOUNDS = np.rint(np.sin(np.arange(512) * PITCHES) * (50 + NUMBERS[:, 4:5]))
CASES |= {
    "auto_on_images": (
        DeepForestClassifier(**DEEP, scanner=MultiGrainedScanner(n_ferns=3, layout="HW")),
        IMAGES,
        [LABELS > 1],
    ),
    "drifting": (
        DeepForestRegressor(**DEEP | {"max_levels": 1}),
        DAYS,
        [DAYS[:, 0] + DAYS[:, 1] / 50],
    ),
    "sounds": (
        DeepForestClassifier(**DEEP | {"max_levels": 1}, scanner=MultiGrainedScanner(n_ferns=3)),
        SOUNDS,
        [LABELS > 1],
    ),
}
WORDS = np.array(["good", "Bad", "très", "not", "\u597d", "it's", "so", "!"])
NOTES = [" ".join(WORDS[row[2 : 2 + row[0] % 9] % 8]) for row in np.nan_to_num(NUMBERS).astype(int)]
WIDE = sparse.csr_array(np.kron((NUMBERS[:, 2:] - 70) * (NUMBERS[:, 2:] > 50), np.eye(1, 30)))
CASES |= {
    "prose": (
        DeepForestClassifier(**DEEP | {"max_levels": 2}),
        TABLE.assign(note=NOTES),
        [LABELS + np.char.count(NOTES, "good") > 1],
    ),
    "sparse": (
        DeepForestRegressor(**DEEP | {"max_levels": 1}, forests=["linear", "extra"]),
        WIDE,
        [NUMBERS[:, 2:4]],
    ),
}
# Two levels each: a recording in cells of two steps, a grey image, and one whose bands are mixed.
STRETCHES, HALVES = np.arange(720) // 60 % 3, np.tile(np.arange(30) // 15, (24, 1))
NOISE = np.random.RandomState(0).randint(100, size=(24, 30, 17))
SEGMENTER = {"n_trees": 3, "cv": 2, "n_scales": 1, "max_levels": 2, "random_state": 2}
CASES |= {
    "segmented_recording": (
        DeepForestSegmenter(**SEGMENTER | {"n_scales": 2, "n_trees": 8}),
        NOISE[..., :2].reshape(720, 2) + 12 * STRETCHES[:, None],
        [STRETCHES],
    ),
    "segmented_image": (
        DeepForestSegmenter(**SEGMENTER | {"n_scales": 3}),
        NOISE[..., 0] + 15 * HALVES,
        [HALVES],
    ),
    "segmented_bands": (
        DeepForestSegmenter(**SEGMENTER),
        NOISE + 12 * HALVES[..., None],
        [HALVES],
    ),
}
# Only a pickle can hold these.
CUSTOM_CASES = {
    "custom_classifier": (
        DeepForestClassifier(
            **DEEP, forests=["extra", NearestMean()], final_estimator=NearestMean()
        ),
        TABLE,
        [LABELS],
    ),
    "custom_regressor": (
        DeepForestRegressor(**DEEP, forests=[ScaledFirstColumn(), "random"]),
        NUMBERS[:, :3],
        [TARGETS[:, 0]],
    ),
}
UNFINISHED = {"n_trees": 4, "cv": 2, "max_levels": 2, "patience": 2, "device": "cpu"}
# Fits that are cut off halfway. The second has no seed but its checkpoint's.
CHECKPOINTED = {
    "table": (DeepForestClassifier(**UNFINISHED, random_state=0), TABLE, [LABELS]),
    "sequences": (
        DeepForestRegressor(**UNFINISHED, scanner=MultiGrainedScanner(n_trees=3, max_windows=99)),
        SIGNALS,
        [TARGETS[:, 0], 1 + LABELS],
    ),
}


def outputs(model, X):
    found = {"importances": model.feature_importances_}
    for name in ("predict_proba", "transform", "class_vectors", "apply"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(X[:6])
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(X[:6], [0.1, 0.5])
        found["deviations"] = model.predict(X[:6], return_std=True)[-1]
    if hasattr(model, "staged_predict"):
        found["stages"] = np.array(list(model.staged_predict(X[:6])))
    if isinstance(model, BoostingRegressor):
        found["targets"] = model.predict(X[:6])
    for name in ("level_scores_", "diversity_", "oob_score_", "feature_types_", "engines_"):
        if hasattr(model, name):
            value = getattr(model, name)
            is_ragged = (
                name == "engines_" and isinstance(value[0], list) and len(set(map(len, value))) > 1
            )
            found[name] = np.array(list(map(str, value)) if is_ragged else value)
    return found


def checkpointed_fit(folder):
    model, X, answers = CASES["deep_classifier"]
    return clone(model).set_params(checkpoint=folder, device="cpu").fit(X, *answers)


def record(model, X, path):
    expected = {key: own.tolist() for key, own in outputs(model, X).items()}
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def record_models(folder):
    for name, (model, X, answers) in (CASES | CUSTOM_CASES).items():
        record(model.fit(X, *answers), X, folder / name)
        if name in CASES:
            model.save(folder / f"{name}.safetensors")
        if hasattr(model, "scoring"):
            model.set_params(scoring=None)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))


def record_checkpoints(folder):
    for name, (model, X, answers) in CHECKPOINTED.items():
        work = folder / f"unfinished_{name}"
        record(model.set_params(checkpoint=work).fit(X, *answers), X, work)
        finished = sorted(work.glob("forest-*"))
        for path in [
            *finished[len(finished) // 2 + 1 :],
            *work.glob("quantiles*"),
            *work.glob("*.lock"),
        ]:
            path.unlink()


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir()
    record_models(target)
    record_checkpoints(target)
