"""Draws ferns at random. Only their thresholds come from the data, and nothing from the labels."""

import math

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..trees.ferns import Ferns, FernSpec
from ..utils import Seed
from .geometry import Pair

N_WINDOWS = 32  # that each test is tried on, to find its threshold
TEST_BYTES = N_WINDOWS * (N_WINDOWS + 96)  # to draw one
MAX_TIED = 0.3  # a value that more of them share, such as a blank background's, is a last resort


def draw_ferns(
    spec: FernSpec,
    window: Pair,
    n_channels: int,
    planes: NDArray[np.int16],
    size: Pair,
    widths: NDArray[np.int32] | None,
    seed: Seed,
) -> Ferns:
    """`planes` are those of some samples of that size, or else of those widths."""
    shape = spec.n_ferns, spec.depth
    n_kinds = planes.shape[1] // n_channels
    is_single = _chance(seed.child("single"), defaults.SINGLE_TAP_SHARES[n_kinds == 1], shape)
    n_taps = np.where(is_single & (spec.max_taps == 2) | (math.prod(window) < 2), 1, spec.max_taps)
    # Each pair of taps is two different places. Taps that are not used repeat one, and cancel.
    firsts = _below(seed.child("firsts"), math.prod(window), (*shape, 2))
    gaps = 1 + _below(seed.child("gaps"), max(1, math.prod(window) - 1), (*shape, 2))
    gaps[..., 1] *= n_taps == 4
    places = np.stack([firsts, (firsts + gaps) % math.prod(window)], axis=-1).reshape(*shape, 4)
    tap_planes = _draw_planes(shape, n_channels, n_kinds, n_taps, seed)
    taps = np.stack([tap_planes, *np.divmod(places, window[1])], axis=-1)

    samples = _below(seed.child("samples"), len(planes), (*shape, N_WINDOWS))
    down = _below(seed.child("down"), size[0], samples.shape)
    across = _below(
        seed.child("across"), size[1] if widths is None else widths[samples], samples.shape
    )
    strides = np.array(planes.strides) // planes.itemsize
    corners = samples * strides[0] + down * planes.shape[3] + across
    offsets = taps @ [math.prod(planes.shape[2:]), planes.shape[3] * spec.dilation, spec.dilation]
    read = planes.reshape(-1)[corners[..., None, :] + offsets[..., None]]
    values = read[:, :, 0] - read[:, :, 1] * (n_taps > 1)[..., None] + read[:, :, 2] - read[:, :, 3]
    is_tied = (values[..., None] == values[..., None, :]).sum(axis=-1) > MAX_TIED * N_WINDOWS
    thresholds = np.take_along_axis(values, is_tied.argmin(axis=-1)[..., None], axis=-1)
    parts = taps.reshape(*shape, -1), thresholds, n_taps[..., None]
    return Ferns(spec, np.concatenate(parts, axis=-1).astype(np.int16))


def _draw_planes(
    shape: tuple[int, int], n_channels: int, n_kinds: int, n_taps: NDArray[np.int64], seed: Seed
) -> NDArray[np.int64]:
    """Of each tap, (n_ferns, depth, 4). A fern reads one kind of plane, such as slopes."""
    by_fern = shape[0], 1
    # Dealt in turn, so that few ferns still cover all channels.
    dealt = (np.arange(shape[0]) + _below(seed.child("start"), n_channels, (1,))) % n_channels
    is_mixed = _chance(seed.child("mixed"), defaults.MIXED_CHANNEL_SHARE, by_fern)
    channels = np.where(is_mixed, _below(seed.child("channels"), n_channels, shape), dealt[:, None])
    tap_channels = channels[..., None].repeat(4, axis=-1)
    if n_kinds == 1:  # an image's channels are colours, whose differences mean something
        is_across = _chance(seed.child("colours"), defaults.COLOUR_DIFFERENCE_SHARE, shape)
        others = _below(seed.child("others"), n_channels, shape)
        tap_channels[..., 1] = np.where(is_mixed & is_across & (n_taps > 1), others, channels)
        return tap_channels
    ends = np.cumsum(defaults.PLANE_SHARES) * 2**20 / sum(defaults.PLANE_SHARES)
    kinds = np.searchsorted(ends, _below(seed.child("kinds"), 2**20, by_fern), side="right")
    return np.asarray(kinds[..., None] * n_channels + tap_channels)


def _below(
    seed: Seed, bounds: int | NDArray[np.int32], shape: tuple[int, ...]
) -> NDArray[np.int64]:
    return (seed.keys(math.prod(shape)) >> 1).astype(np.int64).reshape(shape) % bounds


def _chance(seed: Seed, probability: float, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return _below(seed, 2**20, shape) < probability * 2**20
