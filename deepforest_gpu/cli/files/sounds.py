"""Reads sound files into one channel each, at one sample rate."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray


def common_rate(clips: list[Path]) -> int:
    """The sample rate that most of the clips have, or the lowest of several such."""
    rates: Counter[int] = Counter()
    for path in clips:
        with _opened(path) as file:
            rates[file.samplerate] += 1
    return min(rates, key=lambda rate: (-rates[rate], rate))


def read_sound(path: Path, rate: int, n_channels: int = 1) -> NDArray[np.float32]:
    """Returns (steps, n_channels), from -1 to 1. Any other number of channels is mixed down."""
    with _opened(path) as file:
        values, own_rate = file.read(dtype="float32", always_2d=True), file.samplerate
    if not len(values):
        raise ValueError(f"{path} is empty: it holds no sound. Remove it.")
    if values.shape[1] != n_channels:
        values = values.mean(axis=1, keepdims=True).repeat(n_channels, axis=1)
    if own_rate != rate:
        from scipy.signal import resample_poly  # slow to import

        values = resample_poly(values, rate, own_rate)
    return np.asarray(values, np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        # By its descriptor, since the library cannot open every name that a file may have.
        with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            yield file
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") if path.stat().st_size else "it is empty"
        raise ValueError(f"{path} cannot be read as sound: {cause}. Remove it.") from None
