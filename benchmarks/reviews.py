"""The section on text: the IMDB reviews, as they are and as a tf-idf matrix of their words.

Run as a script, it measures one contestant. Peers have an environment of their own for that.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from contestants import build
from measure import megabytes, reset_peak, seconds
from report import score, table
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from trials import PEERS, Trials

SPLITS = "train", "test"
TF_IDF: dict[str, Any] = {"sublinear_tf": True, "min_df": 2, "dtype": np.float32}
ENTRIES = (
    ("the reviews", "ours"),
    ("the reviews", "logistic regression"),
    ("tf-idf of words", "ours"),
    ("tf-idf of words", "logistic regression"),
    ("tf-idf of words", "LightGBM"),
)


def text(trials: Trials) -> str:
    from pyarrow.parquet import read_table

    rows, vectorizer = [], TfidfVectorizer(**TF_IDF)
    with tempfile.TemporaryDirectory() as folder:
        for split, read in zip(
            SPLITS, (vectorizer.fit_transform, vectorizer.transform), strict=True
        ):
            reviews = read_table(trials.folder / f"imdb_{split}.parquet").to_pydict()
            Path(folder, f"{split}.json").write_text(json.dumps(reviews))
            np.save(Path(folder, f"{split}.npy"), reviews["label"])
            sparse.save_npz(Path(folder, split), read(reviews["text"]), compressed=False)
        for given, library in ENTRIES:
            python = sys.executable if library == "ours" else PEERS / "usual" / "bin" / "python"
            figures = [np.nan] * 4
            if Path(python).exists():
                output = subprocess.check_output([python, __file__, given, library, folder])
                figures = json.loads(output.splitlines()[-1])
            rows.append([given, library, score(figures[0]), *figures[1:]])
    return table(
        ["input", "model", "accuracy, %", "fit, s", "predict, s", "peak of the fit, MB"], rows
    )


def _measure(given: str, library: str, folder: str) -> list[float]:
    """The accuracy, the seconds to fit and to predict, and the whole process's peak in the fit."""
    is_prose = given == "the reviews"

    def read(split: str) -> tuple[Any, Any]:
        path = Path(folder, split)
        y = np.load(path.with_suffix(".npy"))
        if is_prose:
            return json.loads(path.with_suffix(".json").read_text())["text"], y
        return sparse.load_npz(path.with_suffix(".npz")), y

    if library != "logistic regression":
        model = build(library, "cascade", False, 0, "cpu")
    elif is_prose:
        vectorizer = TfidfVectorizer(ngram_range=(1, 2), **TF_IDF)
        model = make_pipeline(vectorizer, LogisticRegression(C=30, max_iter=1000))
    else:
        model = LogisticRegression(C=3, max_iter=1000)
    X, y = read("train")
    reset_peak()
    fitting, peak = seconds(model.fit, X, y), megabytes("VmHWM")
    (X, y), scores = read("test"), []
    predicting = seconds(lambda: scores.append(model.score(X, y)))
    return [100 * float(scores[0]), fitting, predicting, peak]


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
