"""The defaults of the spectrograms that a scan makes of long sequences.

They were chosen on spoken digits, with each pair of speakers held out in turn, and on the long sets
of sequences in docs/benchmarks.md. No rule knows a sample rate.
"""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_LENGTH = 512  # of the sequences for which a spectrogram is tried
MAX_FRAME = 2048
MAX_MAP_CHANNELS = 1024  # a sequence's channels times its bands
GATE = 1e-4  # of a clip's greatest power: quieter frames at its ends are dropped
SPECTROGRAM_SECONDS = 1.3e-8  # for one value of a frame

# What a scan reads: see models/spectrogram_choice.py. Gains are shares of the targets' variance.
MIN_PILOT_SAMPLES, PILOT_SAMPLES = 16, 320
PILOT_VALUES = 2**23  # the most in its spectrograms
PILOT_VALUE_BYTES, PILOT_SAMPLE_BYTES = 16, 2**16  # for each of those; and for a sample's summaries
PILOT_STEPS = 4096  # to which the pilot resizes a longer waveform
PILOT_TIME_SHARE, PILOT_SAMPLE_SECONDS = 0.2, 2e-3  # of a time limit; and beside a spectrogram
MIN_BANDS_GAIN = 0.04  # over cepstra, which carry over better to a new voice or microphone
# What the waveform must add to a sound: in points of accuracy, or else as a gain.
MIN_WAVEFORM_POINTS, MIN_WAVEFORM_GAIN = 10, 0.1
MIN_SPECTROGRAM_GAIN = 0.02  # beside the waveform
MIN_SPECTROGRAM_LEAD = 0.1  # over the waveform, which is then dropped
# It is also dropped from sound that is so long, or whose spectrogram leaves so little error.
MIN_SURE_LENGTH, MAX_EASY_ERROR = 4096, 0.65
MAX_SOUND_BIAS = 0.3  # see `sounds_like_audio`

# Tables whose rows are recordings: see `are_recordings`.
MIN_SOUND_COLUMNS, MIN_CORRELATION = 1000, 0.15
MIN_SOUND_SCORE = 0.1  # a scan that explains so much of the variance spares the fit as a table


def frame(length: int) -> int:
    """A power of two near four times the root of the length.

    That is about 30 ms of a spoken word at 8 or 16 kHz, and 50 to 90 ms of music.
    """
    return min(MAX_FRAME, 2 ** round(math.log2(4 * math.sqrt(length))))


def hop(frame: int) -> int:
    return frame // (3 if frame < MAX_FRAME else 2)


def n_bands(frame: int) -> int:
    """So many that the narrowest are a little wider than the transform resolves."""
    return max(frame // 5 if frame < 128 else 0, 12 * frame.bit_length() - 76)


def n_cepstra(n_bands: int) -> int:
    return n_bands // 3 + 1


def sounds_like_audio(lines: NDArray[Any], frame: int) -> bool:
    """Whether most of these sequences swing about their median many times within a frame.

    Each is a row, and may end in NaN or zeros.
    """
    biases = []
    for line in lines:
        values = np.trim_zeros(line[np.isfinite(line)]).astype(np.float64)
        if len(values):
            signs = np.sign(values - np.median(values))
            signs = signs[: max(1, len(signs) // frame) * frame].reshape(-1, min(frame, len(signs)))
            biases.append(np.square(signs.mean(axis=1)).mean() / max(np.square(signs).mean(), 1e-9))
    return bool(biases and np.median(biases) < MAX_SOUND_BIAS)


def n_inspected_rows(n_columns: int) -> int:
    return max(5, min(32, 2**20 // n_columns))


def are_recordings(rows: NDArray[Any]) -> bool:
    """Whether these rows of a table sound like audio, and its columns are not all unrelated."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # of blank rows
        values = rows - np.nanmedian(rows, axis=1, keepdims=True).astype(np.float64)
        values = np.nan_to_num(values / np.nanmax(np.abs(values), axis=1, keepdims=True))
    # The values show a short sound among noise, and their signs are not swayed by stray marks.
    is_related = max(map(_correlation, (values, np.sign(values)))) > MIN_CORRELATION
    return bool(is_related and sounds_like_audio(rows, frame(rows.shape[1])))


def _correlation(rows: NDArray[np.float64]) -> float:
    """The median row's strongest correlation of values that are up to four steps apart."""
    sums = [np.abs((rows[:, lag:] * rows[:, :-lag]).sum(axis=1)) for lag in range(1, 5)]
    return float(np.median(np.max(sums, axis=0) / np.maximum(np.square(rows).sum(axis=1), 1)))
