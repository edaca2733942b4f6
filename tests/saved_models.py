"""A small model of each estimator. `python tests/saved_models.py FOLDER` writes a new format's."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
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


def outputs(model, X):
    found = {"importances": model.feature_importances_}
    for name in ("predict_proba", "transform", "class_vectors", "apply"):
        if hasattr(model, name):
            found[name] = getattr(model, name)(X[:6])
    if hasattr(model, "predict_quantiles"):
        found["quantiles"] = model.predict_quantiles(X[:6], [0.1, 0.5])
        found["deviations"] = model.predict(X[:6], return_std=True)[-1]
    return found


def checkpointed_fit(folder):
    model, X, answers = CASES["deep_classifier"]
    return clone(model).set_params(checkpoint=folder, device="cpu").fit(X, *answers)


def main(folder):
    checkpointed_fit(folder.with_name(folder.name.replace("format", "checkpoint")))
    for name, (model, X, answers) in CASES.items():
        model.fit(X, *answers).save(folder / f"{name}.safetensors")
        expected = {key: own.tolist() for key, own in outputs(model, X).items()}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
