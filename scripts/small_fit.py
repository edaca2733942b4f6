"""A fit that reaches every native kernel, small enough to run under a sanitizer."""

import cupy
import numpy as np

from deepforest_gpu import DeepForestClassifier, ForestClassifier, JointForest, MultiGrainedScanner


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 6, 6))
    X[rng.random(X.shape) < 0.02] = np.nan
    y = (X[:, 0, 0] > 0) + 2 * (X[:, 2, 3] > 0) + (rng.random(len(X)) < 0.1)
    scanner = MultiGrainedScanner(windows=[3], padding=1, n_trees=3, max_windows=2000)
    for model, samples in (
        (ForestClassifier(n_estimators=1, min_samples_leaf=20), X.reshape(len(X), -1)),
        (DeepForestClassifier(scanner=scanner, n_trees=2, cv=2, max_levels=2), X[:300]),
        (DeepForestClassifier(scanner=MultiGrainedScanner(n_ferns=40)), X[:100]),
        (
            DeepForestClassifier(forests=["linear", "boosted", "extra"], n_trees=5, max_levels=1),
            X[:300, 0],
        ),
    ):
        results = [
            model.set_params(device=device, engine="native", random_state=0)
            .fit(cupy.asarray(samples), y[: len(samples)])
            .predict_proba(samples[:300])
            for device in ("cpu", "cuda")
        ]
        np.testing.assert_array_equal(*results)
    targets = np.nan_to_num(X[:, 0, :2])
    joint = JointForest(n_estimators=1, criterion="entropy", split="quadratic", max_features=3)
    results = [
        joint.set_params(min_samples_leaf=20, device=device, random_state=0)
        .fit(X[:, 0], y, targets)
        .predict_quantiles(X[:300, 0], [0.5])
        for device in ("cpu", "cuda")
    ]
    np.testing.assert_array_equal(*results)
    print("CUDA equals the CPU.")


if __name__ == "__main__":
    main()
