"""From a scanner's arguments and the samples to how those are read: their axes and their size."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, check_choice, check_integer, is_list
from ...core.data import Samples, host_rows, map_batches
from ...core.data.ragged import MAX_PADDING
from ...encoders.scan import LAYOUTS, SampleLayout, sample_sizes

# To tell an image from a sequence. Of small samples more are read, or chance would hide a pattern.
MIN_INSPECTED_SAMPLES, INSPECTED_VALUES = 64, 2**18
MAX_SURE_CHANNELS = 4
STRAY_RANGES = 10  # how far beyond the usual values a stray one lies, in multiples of their range
MIN_DOUBTED_LENGTH = 10  # in a smaller sample, a window spans nearly all whatever the layout


def check_layout(
    axes: object, sample_shape: Any, X: Samples, unequal_axes: tuple[int, ...], by_values: bool
) -> SampleLayout:
    """Resolves the axes. In doubt it inspects samples, which decide only with `by_values`."""
    shape = _check_sample_shape(sample_shape, X.shape[1:])
    if unequal_axes and shape != X.shape[1:]:
        raise ValueError("Samples of unequal size must have their own axes, and no sample_shape.")
    axes = check_choice("layout", axes, ("auto", *LAYOUTS))
    if axes != "auto" and len(axes) != len(shape):
        raise ValueError(
            f"layout={axes!r} has {len(axes)} axes, but a sample has shape {shape}."
            " Flattened samples need sample_shape."
        )
    if axes == "auto":
        axes = defaults.scans.layout(shape, unequal_axes)
        if not unequal_axes and _is_in_doubt(axes, shape):
            axes = _look_at_values(axes, shape, X, by_values)
    if any(axes[axis] == "C" for axis in unequal_axes):
        raise ValueError(
            f"X's samples differ in their number of channels, when read as layout={axes!r}."
        )
    return SampleLayout(axes, shape)


def _is_in_doubt(axes: str, shape: tuple[int, ...]) -> bool:
    """Whether the shape alone leaves it open which axis holds the channels."""
    return axes == "HW" or (len(axes) == 3 and shape[axes.index("C")] > MAX_SURE_CHANNELS)


def _look_at_values(by_shape: str, shape: tuple[int, ...], X: Samples, by_values: bool) -> str:
    n_inspected = max(MIN_INSPECTED_SAMPLES, INSPECTED_VALUES // math.prod(shape))
    rows = np.unique(np.linspace(0, len(X) - 1, n_inspected).astype(np.intp))
    samples = _without_strays(_usual_corners(X, rows, shape))
    choices = ("CT", "TC") if len(shape) == 2 else ("CHW", "HWC")
    found = defaults.scans.layout_by_values(samples) if by_shape == "HW" else by_shape
    is_sure = found != by_shape or _suits_an_image(by_shape, samples)
    if (
        not is_sure
        and (axis := defaults.scans.channel_axis(samples, (0, len(shape) - 1))) is not None
    ):
        found, is_sure = choices[axis > 0], True
    chosen = found if by_values else by_shape
    if (not is_sure or chosen != found) and max(shape) >= MIN_DOUBTED_LENGTH:
        others = [found] if chosen != found else [one for one in choices if one != chosen]
        warnings.warn(
            f"Samples of shape {shape} are read as layout={chosen!r}, but could be"
            f" {' or '.join(f'layout={one!r}' for one in others)}: T is time, H height, W"
            " width and C channels. Give the right one to MultiGrainedScanner.",
            stacklevel=2,
        )
    return chosen


def _usual_corners(X: Samples, rows: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[Any]:
    """Returns those samples. If most of them are nearly all padding, they are cut to their size."""
    samples = host_rows(X, rows).reshape(-1, *shape)
    if not np.isnan(samples.reshape(len(samples), -1)[:, -1]).any():
        return samples
    usual = np.quantile(list(map(_unpadded_shape, samples)), defaults.scans.SIZE_QUANTILE, axis=0)
    if MAX_PADDING * math.prod(usual) >= math.prod(shape):
        return samples
    return samples[:, *(slice(math.ceil(length)) for length in usual)]


def _without_strays(samples: NDArray[Any]) -> NDArray[Any]:
    """Puts the median in place of values such as -9999, whose steps would outweigh all others."""
    if not len(finite := samples[np.isfinite(samples)]):
        return samples
    low, median, high = np.quantile(finite, [0.01, 0.5, 0.99], method="nearest").tolist()
    margin = STRAY_RANGES * (high - low) or math.inf
    with np.errstate(over="ignore"):
        return np.where((samples < low - margin) | (samples > high + margin), median, samples)


def _unpadded_shape(sample: NDArray[Any]) -> list[int]:
    return [int(places.max(initial=0)) + 1 for places in np.nonzero(sample == sample)]


def _suits_an_image(axes: str, samples: NDArray[Any]) -> bool:
    """Whether samples are square but no cubes, or have two axes and are smooth along both."""
    sides = [samples.shape[1 + axes.index(axis)] for axis in "HW"]
    if len(axes) == 3 or sides[0] == sides[1]:
        return sides[0] == sides[1] and samples.shape[1:].count(sides[0]) == 2
    values = np.nan_to_num(samples.astype(np.float32), posinf=0, neginf=0)
    with np.errstate(all="ignore"):
        values -= values.mean(axis=0)
        steps = [np.square(np.diff(values, axis=axis)) for axis in (1, 2)]  # a side of 1 has none
        return bool(max(own.sum() / own.size for own in steps) < np.square(values).mean())


def common_layout(layout: SampleLayout, X: Samples) -> tuple[SampleLayout, int]:
    """Returns the layout at the size to which all samples are brought, and their mean of values.

    Neither counts their padding.
    """
    sizes = np.concatenate(list(map_batches(X, partial(_sizes, layout))))
    height, width = np.quantile(
        sizes, defaults.scans.SIZE_QUANTILE, axis=0, method="higher"
    ).tolist()
    n_values = math.ceil(sizes.prod(axis=1).mean()) * layout.n_channels
    return layout.with_size((height, width)), n_values


def _sizes(layout: SampleLayout, X: Array) -> NDArray[np.int64]:
    return sample_sizes(layout.for_shape(X.shape[1:]).as_images(X))


def _check_sample_shape(wanted: Any, actual: tuple[int, ...]) -> tuple[int, ...]:
    if wanted is None:
        return actual
    if not is_list(wanted):
        raise ValueError(f"sample_shape must be None or a tuple, not {wanted!r}.")
    shape = tuple(check_integer("Each of sample_shape", length, 1) for length in wanted)
    if shape != actual and (math.prod(shape),) != actual:
        raise ValueError(f"sample_shape={shape} does not fit samples of shape {actual}.")
    return shape
