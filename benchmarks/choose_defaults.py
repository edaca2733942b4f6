"""Tries each default for tables against its alternatives, on the suite of tables as a whole.

`python benchmarks/choose_defaults.py DIR [NAME ...]` prints a line for the defaults, and one for
each other value of each named constant of defaults/tables.py. Errors are over CatBoost's.
"""

import csv
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from contestants import build
from data import load
from measure import table_error

from deepforest_gpu import defaults

ALTERNATIVES = {
    "PRIOR_ROWS": (5, 40),
    "STATISTIC_FOLDS": (4,),
    "MIN_CATEGORIES": (5, 16),
    "MAX_PAIRS": (0, 40),
    "MIN_PAIR_MERIT": (2, 5),
    "SLOW_RATE": (0.03, 0.1),
    "SHALLOW_ROWS": (0, 10**9),
    "MAX_LINEAR_FEATURES": (0,),
    "MAX_TREE_FACTOR": (1,),
    "MIN_SHARE": (0, 0.15),
    "MAX_REGROWN": (0,),
    "VOTE_PULL": (1, 20),
    "EXPONENT_PULL": (20,),
    "VOTE_FLOOR": (0.03,),
}


def summary(folder: Path) -> str:
    with (folder / "tables" / "peers.csv").open() as file:
        peers = {row["dataset"]: float(row["CatBoost"]) for row in csv.DictReader(file)}
    ratios, seconds = [], 0.0
    for name, peer_error in peers.items():
        data, start = load(f"tables/{name}", folder), time.perf_counter()
        model = build("ours", "cascade", data.is_regression, 0, "auto")
        model.fit(data.X_train, data.y_train)
        seconds += time.perf_counter() - start
        ratios.append(table_error(model, data) / peer_error)
    mean, n_won = np.exp(np.mean(np.log(ratios))), sum(ratio < 1 for ratio in ratios)
    return f"mean {mean:.4f}, won {n_won}, worst {max(ratios):.3f}, {seconds:.0f} s"


def main(folder: Path, names: list[str]) -> None:
    warnings.simplefilter("ignore", UserWarning)  # about the tables' columns, at every fit
    print("defaults:", summary(folder), flush=True)
    for name in names or ALTERNATIVES:
        for value in ALTERNATIVES[name]:
            with mock.patch.object(defaults.tables, name, value):
                print(f"{name} = {value}:", summary(folder), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
