"""The section on spoken digits, which are given as raw clips."""

import time
from typing import Any

import numpy as np
from report import score, table
from trials import Trials

from deepforest_gpu import DeepForestClassifier, MultiGrainedScanner

SEEDS = range(3)
# This has the usual ferns, but a setting that counts steps rules out a spectrogram.
ON_WAVEFORMS = MultiGrainedScanner(encoding="leaf_counts", max_positions=2**14)
WAYS: dict[str, tuple[dict[str, Any], bool]] = {  # the settings, and whether speakers are groups
    "The default": ({}, False),
    "With the speakers as `groups`": ({}, True),
    "The waveform alone, one seed": ({"scanner": ON_WAVEFORMS}, False),
}


def sound(trials: Trials) -> str:
    with np.load(trials.folder / "spoken_digits.npz") as file:
        data = dict(file)
    train, test = (
        [clip[:n] for clip, n in zip(data[f"X_{part}"], data[f"length_{part}"], strict=True)]
        for part in ("train", "test")
    )
    rows = []
    for label, (settings, is_grouped) in WAYS.items():
        runs = []
        for seed in SEEDS[:1] if settings else SEEDS:
            model = DeepForestClassifier(random_state=seed, device="cpu", n_jobs=1, **settings)
            start = time.process_time()
            model.fit(train, data["y_train"], groups=data["speaker_train"] if is_grouped else None)
            seconds = time.process_time() - start
            runs.append((100 * model.score(test, data["y_test"]), seconds))
        accuracy, seconds = np.mean(runs, axis=0)
        rows.append((label, score(accuracy), seconds))
    return table(("800 clips, on one core", "accuracy on new speakers, %", "fit, s"), rows)
