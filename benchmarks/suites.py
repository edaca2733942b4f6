"""The sections that run a whole suite of data sets, beside the libraries that users would pick."""

import csv
import math

import numpy as np
from report import score, table
from sections import CASCADE
from trials import Trials

PUBLISHED = "HC2", "RDST", "MR-Hydra"


def series(trials: Trials) -> str:
    with (trials.folder / "series" / "published.csv").open() as file:
        published = list(csv.DictReader(file))
    rows = []
    for known in published:
        name = f"series/{known['dataset']}"
        (ours,) = trials.compare(name, [CASCADE], 3)
        (peer,) = trials.compare(name, [("aeon", "MultiRocketHydra")], 1)
        scores = ours["score"], peer["score"], *(float(known[key] or math.nan) for key in PUBLISHED)
        rows.append((*scores, ours["fit"] + ours["predict"], peer["fit"] + peer["predict"]))
    figures = np.array(rows)
    total = *figures[:, :-2].mean(axis=0), *figures[:, -2:].sum(axis=0)
    names = [*(known["dataset"] for known in published), "**Mean, or total**"]
    lines = [
        (name, *map(score, scores), ours, peer, peer / ours)
        for name, (*scores, ours, peer) in zip(names, [*rows, total], strict=True)
    ]
    header = "data", "accuracy", "aeon", *(f"{key}, published" for key in PUBLISHED)
    return table((*header, "fit and predict, s", "aeon, s", "ratio"), lines)
