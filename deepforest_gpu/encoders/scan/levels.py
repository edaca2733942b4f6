"""Measures each sample by itself: its size, and the centre and the spread of each channel.

Images here have shape (n_samples, height, width, n_channels), and are on the engine's device. NaN
pads their ends. kernels/elementwise/levels.h has the rules.
"""

import numpy as np

from ...core import Array
from ...engines import Engine, elementwise

MAX_MEASURED = 1024  # values of one channel in one sample. Saved models depend on it


def unpadded_sizes(engine: Engine, images: Array) -> Array | None:
    """Returns each sample's height and width as uint64, or None for bytes, which have no NaN."""
    if images.dtype.kind != "f":
        return None
    sizes = engine.arrays.zeros((len(images), 2), np.uint64)
    elementwise.measure_samples(engine, images.shape[:2], images=images, sizes=sizes)
    return sizes


def sample_levels(engine: Engine, images: Array, sizes: Array | None = None) -> Array:
    """Returns the centres and the spreads, as float64 (n_samples, n_channels, 2).

    A few extreme values change neither. Both are NaN for a channel that has no finite value, and
    the spread of a constant one is 0. `sizes` are the `unpadded_sizes`, if those are known.
    """
    n_samples, height, width, n_channels = images.shape
    sizes = unpadded_sizes(engine, images) if sizes is None else sizes
    n_keys = min(height * width, MAX_MEASURED)
    keys = engine.arrays.empty((n_samples * n_channels, n_keys), np.int64)
    elementwise.key_samples(
        engine, keys.shape, cost=4, images=images, sizes=sizes, keys=keys, n_keys=n_keys
    )
    levels = engine.arrays.empty((n_samples, n_channels, 2), np.float64)
    elementwise.measure_levels(
        engine, len(keys), cost=16 * n_keys, keys=keys, levels=levels, n_keys=n_keys
    )
    return levels


def channel_ends(engine: Engine, images: Array, sizes: Array | None) -> Array:
    """Returns the lowest and the highest finite values, as float64 (n_samples, n_channels, 2)."""
    ends = engine.arrays.empty((len(images), images.shape[3], 2), np.float64)
    elementwise.find_channel_ends(
        engine, ends.shape[:2], cost=images[0].size, images=images, sizes=sizes, ends=ends
    )
    return ends
