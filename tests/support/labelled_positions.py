"""Made-up recordings and images with a label for each position, and a small segmenter."""

import numpy as np

from deepforest_gpu import DeepForestSegmenter


def segmenter(**settings):
    return DeepForestSegmenter(
        **{"n_trees": 8, "n_scales": 3, "n_jobs": 1, "random_state": 0} | settings
    )


def recording(length=2400, run=100, shift=0.6, seed=0):
    """Three classes take turns, and shift the first of two noisy channels."""
    y = np.arange(length) // run % 3
    X = np.random.default_rng(seed).normal(size=(length, 2))
    X[:, 0] += shift * y
    return X, y


def image(height=48, width=64, shift=0.6, seed=0):
    """A noisy grey chessboard, whose squares are 16 pixels wide."""
    y = np.add.outer(np.arange(height) // 16, np.arange(width) // 16) % 2
    return np.random.default_rng(seed).normal(size=y.shape) + shift * y, y
