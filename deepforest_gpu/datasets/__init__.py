"""Real data for the examples."""

from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

N_TRAINING = 270


def load_japanese_vowels() -> tuple[
    list[NDArray[Any]], list[NDArray[Any]], NDArray[Any], NDArray[Any]
]:
    """Two vowels, labelled by which of nine men says them: X_train, X_test, y_train and y_test.

    Each of the 270 and 370 recordings has 7 to 29 frames of 12 cepstrum coefficients. They are from
    M. Kudo, J. Toyama and M. Shimbo, through the UCI Machine Learning Repository
    (doi:10.24432/C5NS47), under CC BY 4.0.
    """
    with (files(__name__) / "japanese_vowels.npz").open("rb") as file, np.load(file) as stored:
        X = np.split(stored["frames"], stored["lengths"].cumsum()[:-1])
        y = stored["speakers"].astype(np.int64)
    return X[:N_TRAINING], X[N_TRAINING:], y[:N_TRAINING], y[N_TRAINING:]
