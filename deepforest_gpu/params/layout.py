"""From a scanner's arguments and the samples to how those are read: their axes and their size."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..data import Samples
from ..data.samples import host_rows, map_blocks
from ..scanning import SampleLayout
from ..scanning.layout import LAYOUTS
from ..scanning.resizing import sample_sizes
from ..utils import Array
from ..utils.checks import check_choice, check_integer, is_list

N_INSPECTED = 64  # samples, to tell an image from a sequence


def check_layout(
    axes: object, sample_shape: Any, X: Samples, unequal_axes: tuple[int, ...], by_values: bool
) -> SampleLayout:
    """With `by_values`, "auto" looks at some samples where their shape leaves a doubt."""
    shape = _check_sample_shape(sample_shape, X.shape[1:])
    axes = check_choice("layout", axes, ("auto", *LAYOUTS))
    if axes != "auto" and len(axes) != len(shape):
        raise ValueError(
            f"layout={axes!r} has {len(axes)} axes, but a sample has shape {shape}."
            " Flattened samples need sample_shape."
        )
    if axes == "auto":
        axes = defaults.layout(shape, unequal_axes)
        if axes == "HW" and by_values and not unequal_axes:
            rows = np.unique(np.linspace(0, len(X) - 1, N_INSPECTED).astype(np.intp))
            axes = defaults.layout_by_values(host_rows(X, rows).reshape(-1, *shape))
    if any(axes[axis] == "C" for axis in unequal_axes):
        raise ValueError(
            f"X's samples differ in their number of channels, when read as layout={axes!r}."
        )
    return SampleLayout(axes, shape)


def common_layout(layout: SampleLayout, X: Samples) -> SampleLayout:
    """With the size to which samples are brought, which no padding changes."""
    sizes = np.concatenate(list(map_blocks(X, partial(_sizes, layout))))
    height, width = np.quantile(sizes, defaults.SIZE_QUANTILE, axis=0, method="higher").tolist()
    return layout.with_size((height, width))


def _sizes(layout: SampleLayout, X: Array) -> NDArray[np.int64]:
    return sample_sizes(layout.as_images(X))


def _check_sample_shape(wanted: Any, actual: tuple[int, ...]) -> tuple[int, ...]:
    if wanted is None:
        return actual
    if not is_list(wanted):
        raise ValueError(f"sample_shape must be None or a tuple, not {wanted!r}.")
    shape = tuple(check_integer("Each of sample_shape", length, 1) for length in wanted)
    if shape != actual and (math.prod(shape),) != actual:
        raise ValueError(f"sample_shape={shape} does not fit samples of shape {actual}.")
    return shape
