"""Rewords the estimators' errors and warnings, so that they name flags, not arguments."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .messages import warn

WORDINGS = {
    r"layout='(\w+)'": r"--layout \1",
    r"MultiGrainedScanner\(layout=\.\.\.\)": "--layout",
    r"(device|engine)='([\w:]+)'": r"--\1 \2",
    r"n_trees=(\d+) is below cv=(\d+)": r"--trees \1 is below the \2 folds",
    r"cv or the number|the number of forests or the number": "the number",
    r"the scanner's (n_ferns|max_windows)|the number of (cells|windows)": "the size of a sample",
    r"max_samples(, of forests that you configure)?": "the number of samples",
    r" Flattened samples need sample_shape\.": "",
    r"use regression": "give --task regression",
    r"give it the type of a category": "give --text",
    r"Leave it out": "Leave it out with --ignore",
    r"(memory|time)_limit": r"--\1-limit",
    r"(max|class)_(levels|weight)": r"--\1-\2",
    r"n_(trees|jobs)": r"--\1",
    r"random_state": "--seed",
    r"sample_weight(_val)?": "--weight",
    r"^groups|(?<=, )groups": "--group",
    r"^checkpoint": "--checkpoint",
    r"y_val": "the target of --validation",
    r"X_val": "--validation",
    r"X's": "the data's",
    r"X": "the data",
    r"y": "the target",
    r"DeepForest(Classifier|Regressor)": "the model",
}
QUOTED = r"(?<![\w=])'(?:[^'\\]|\\.)*'|(?<!\w)\"(?:[^\"\\]|\\.)*\""  # the user's own text


def with_flags(message: str) -> str:
    parts = re.split(f"({QUOTED})", message)
    for pattern, wording in WORDINGS.items():
        whole = rf"(?:(?= )|(?<![\w/.-]))(?:{pattern})(?![\w/-]|\.\w)"
        parts[::2] = [re.sub(whole, wording, part) for part in parts[::2]]
    reworded = "".join(parts)
    return reworded[:1].upper() + reworded[1:] if reworded.startswith("the ") else reworded


@contextmanager
def naming_flags() -> Iterator[None]:
    """For the calls of an estimator."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        warn(with_flags(str(message)))

    with warnings.catch_warnings():
        warnings.showwarning = show
        warnings.simplefilter("default", UserWarning)
        try:
            yield
        except (ValueError, MemoryError) as error:
            kind = MemoryError if isinstance(error, MemoryError) else ValueError
            raise kind(with_flags(str(error))) from None
