"""Measures how bright each image is, so that a scan can ignore it.

kernels/elementwise/brightness.h has the rule. Multiplying an image multiplies its brightness.
"""

import numpy as np

from ...core import Array, Floats, to_host
from ...core.data import WHOLE, Samples, Shard, map_batches
from ...engines import Engine, elementwise, gather_rows
from .layout import SampleLayout
from .levels import sample_levels
from .partitions import map_partitions


def relative_brightness(
    engine: Engine, levels: Array, origins: Floats, units: Floats, usual: float
) -> Array:
    """Each sample's brightness over the `usual` one, from its `sample_levels`. A blank one gets 1.

    `origins` and `units` are a quantiser's, and put the channels on one scale. If `usual` is 0,
    brightness is left alone, and this returns None.
    """
    if not usual:
        return None
    ratios = engine.arrays.empty(len(levels), np.float64)
    elementwise.measure_brightness(
        engine,
        len(levels),
        cost=4 * len(origins) ** 2,
        levels=levels,
        origins=engine.resident(origins),
        units=engine.resident(units),
        ratios=ratios,
        n_channels=len(origins),
        usual=usual,
    )
    return ratios


def usual_brightness(
    engine: Engine,
    origins: Floats,
    units: Floats,
    layout: SampleLayout,
    X: Samples,
    max_values: int,
    shard: Shard = WHOLE,
) -> float:
    """The median brightness of a few samples, of which X is this peer's `shard`.

    It reads `max_values` at a time.
    """

    def measure(block: Array) -> Floats:
        levels = sample_levels(engine, layout.for_shape(block.shape[1:]).as_images(block))
        return to_host(relative_brightness(engine, levels, origins, units, 1))

    found = map_partitions(
        engine, X, lambda part: map_batches(part, measure, engine.upload, max_values)
    )
    return float(np.median(gather_rows(engine, shard, np.concatenate(list(found)))))
