"""The sections on intervals and on several labels a sample. They time nothing."""

import numpy as np
from contestants import build
from data import load
from report import score, table
from sklearn.metrics import average_precision_score
from trials import Trials

LEVELS = np.array([0.05, 0.5, 0.95])


def intervals(trials: Trials) -> str:
    from lightgbm import LGBMRegressor

    paths = sorted((trials.folder / "tables").glob("*.parquet"))
    rows = []
    for name in (*(f"tables/{path.stem}" for path in paths), "housing", "zeros:1500"):
        if not (data := load(name, trials.folder)).is_regression:
            continue
        model = build("ours", "cascade", True, 0, "cpu").fit(data.X_train, data.y_train)
        X_train, y_train, X_test, y = data.categorical() if "/" in name else data
        peers = [LGBMRegressor(objective="quantile", alpha=one, verbose=-1) for one in LEVELS]
        theirs = np.transpose([peer.fit(X_train, y_train).predict(X_test) for peer in peers])
        errors = y[:, None] - np.array([model.predict(data.X_test, quantiles=LEVELS), theirs])
        covered = 100 * ((errors[..., 0] >= 0) & (errors[..., 2] <= 0)).mean(axis=1)
        losses = np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1)
        ratios = np.divide(*(losses[:, 0] + losses[:, 2])), np.divide(*losses[:, 1])
        rows.append((name.removeprefix("tables/"), *covered, *ratios))
    rows.append(("**Mean**", *np.mean([row[1:] for row in rows], axis=0)))
    header = "data", "90 % intervals cover, %", "LightGBM's", "loss at their ends", "at the median"
    return table(header, rows)


def multilabel(trials: Trials) -> str:
    data, n_seeds, means = load("multilabel/emotions", trials.folder), 5, np.zeros(2)
    for seed in range(n_seeds):
        ours, forest = (
            build(*entry, False, seed, "cpu")
            .fit(data.X_train, data.y_train)
            .predict_proba(data.X_test)
            for entry in (("ours", "cascade"), ("scikit-learn", "random"))
        )
        for index, proba in enumerate([ours, np.array(forest)[..., 1].T]):
            means[index] += average_precision_score(data.y_test, proba) / n_seeds
    header = "data", "seeds", "ours", "scikit-learn's random forest"
    return table(header, [("emotions", n_seeds, *map(score, means))])
