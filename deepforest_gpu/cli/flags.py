"""Puts the command's flags in the place of the Python names in an estimator's message."""

import re

from ..inputs.columns import AS_CATEGORY

# These are English words too, so they count only before "=" or at the start of a message.
COMMON_WORDS = {name: f"--{name}" for name in ("device", "engine", "layout", "checkpoint")}
COMMON_WORDS["groups"] = "--group"
NAMES = {
    "n_trees": "--trees",
    "n_jobs": "--jobs",
    "max_levels": "--max-levels",
    "time_limit": "--time-limit",
    "memory_limit": "--memory-limit",
    "class_weight": "--class-weight",
    "text_features": "--prose",
    "random_state": "--seed",
    "sample_weight": "--weight",
    "sample_weight_val": "--weight",
    "X_val": "--validation",
    "y_val": "the target of --validation",
    "X": "the data",
    "y": "the target",
    "regression": "--task regression",
    "cv": "the number of folds",
    "n_ferns": "the number of ferns",
    "max_windows": "number of windows",
    "max_samples": "sample size",
    "sample_shape": "reshaping",
    "MultiGrainedScanner": "the command",
    "DeepForestClassifier": "the model",
    "DeepForestRegressor": "the model",
    AS_CATEGORY: "name it with --text",
}
QUOTED = r"""(?<![\w=])'(?:[^'\\]|\\.)*'|(?<!\w)"(?:[^"\\]|\\.)*\""""
# A word that is no part of a path, perhaps with a value.
WORD = rf"(?<![\w/.-])({AS_CATEGORY}|\w+)(?![\w/-]|\.\w)(?:='?([\w:]+)'?)?"


def with_flags(message: str, folder: str = "") -> str:
    """Leaves alone what the user wrote: text in quotes, paths, and the checkpoint's `folder`."""

    def reword(match: re.Match[str]) -> str:
        name, value = match.groups()
        known = NAMES | COMMON_WORDS if value or not match.start() else NAMES
        if name not in known or name in folder.split():
            return match[0]
        words = known[name] if match.start() else known[name].capitalize()
        if value is None:
            return words
        return f"{words} {value}" if words.startswith("--") else f"{words} ({value})"

    def count_from_one(match: re.Match[str]) -> str:
        return f"sample {int(match[1]) + 1}" if match[1] else match[0]

    message = re.sub(rf"{QUOTED}|(?<![\w/.-])X\[(\d+)\]", count_from_one, message)
    return re.sub(f"{QUOTED}|{WORD}", reword, message)
