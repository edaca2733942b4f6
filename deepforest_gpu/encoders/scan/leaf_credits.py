"""Traces what is credited to leaf counts back to the values that the ferns' windows read.

Results have shape (height, width, n_channels), at the common size.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Floats, Seed, slices, to_host
from ...core.data import WHOLE, Shard
from ...core.trees.ferns import N_TAPS, CountRequest, Ferns
from ...engines import Engine, elementwise, gather_rows
from .leaf_counts import LeafCountModel, LeafCounts, planes_by_spec
from .mirror_images import mirror_images
from .signals import Signals, padded_size
from .stored_signals import StoredSignals

# `gains_by_window` looks at this share of the ferns in each of the best few sets, on about
# this many windows in all.
BEST_FERNS, BEST_SETS, LOCATING_WINDOWS, MIN_SAMPLES = 1 / 8, 2, 2**22, 16
TOP_CREDIT = 32767


def gains_by_cell(model: LeafCountModel, gains: Floats) -> Floats:
    """Spreads each count's gain evenly over its cell, and over the channels that its fern reads."""
    layout, merits = model.plan.layout, channel_merits(model, gains)
    weights = cache(_cell_weights)
    heat = np.zeros((*layout.size, layout.n_channels))
    for ferns, part in zip(model.ferns, _by_fern(model, gains), strict=True):
        by_cell = part.reshape(len(part), *ferns.spec.cells, -1).sum(axis=3)
        shares = np.ones((len(part), 1))
        if layout.n_channels > 1:
            shares = _tap_shares(ferns, merits, model.plan.window).sum(axis=(2, 3))
        down, across = map(weights, ferns.spec.cells, layout.size)
        by_channel = (shares.T @ by_cell.reshape(len(part), -1)).reshape(-1, *ferns.spec.cells)
        heat += (down.T @ by_channel @ across).transpose(1, 2, 0)
    return np.maximum(heat, 0)


def gains_by_window(
    engine: Engine,
    counts: LeafCounts,
    gains: Floats,
    slopes: Callable[[NDArray[np.intp]], Floats],
    targets: Floats,
    sample_weights: Floats,
    seed: Seed,
    mirrored: bool = False,
    shard: Shard = WHOLE,
) -> Floats:
    """Shares each channel's gain by how well the windows at each place agree with the targets.

    A count does not tell where its windows lay, so this looks at some training samples again.
    `slopes` gives how each score changes with some counts, as (n_scores, n_counts). If
    `mirrored`, the counts also cover the samples' mirror images. The samples are this peer's
    `shard`.
    """
    model, plan = counts.model, counts.model.plan
    merits, size = channel_merits(model, gains), plan.layout.size
    by_set = [part.sum(axis=1) for part in _by_fern(model, gains)]
    best = {
        int(number): _largest(by_set[number], math.ceil(len(by_set[number]) * BEST_FERNS))
        for number in _largest(np.array([part.mean() for part in by_set]), BEST_SETS)
    }
    n_windows = sum(map(len, best.values())) * (math.prod(size) + 512)
    n_drawn = max(MIN_SAMPLES, LOCATING_WINDOWS // n_windows)
    drawn = seed.child("importances").choice(shard.total(len(targets)), n_drawn)
    targets, sample_weights, signals = (
        gather_rows(engine, shard, array, drawn)
        for array in (targets, sample_weights, counts.signals.resized)
    )
    targets = (targets - np.average(targets, 0, sample_weights)) * sample_weights[:, None]
    counts, spread = LeafCounts(model, StoredSignals(signals)), gains_by_cell(model, gains)
    locate = partial(_locate, engine, best, merits, slopes, targets)
    heat = locate(counts)
    if mirrored:
        heat += locate(mirror_images(engine, counts))[..., ::-1]
        spread = (spread + spread[:, ::-1]) / 2
    located = np.maximum(heat, 0).transpose(1, 2, 0)
    found, totals = located.sum(axis=(0, 1)), spread.sum(axis=(0, 1))
    return np.where(found > 0, located * totals / np.where(found > 0, found, 1), spread)


def _largest(values: Floats, count: int) -> NDArray[np.intp]:
    return np.argsort(-values, kind="stable")[:count]


def _locate(
    engine: Engine,
    best: dict[int, NDArray[np.intp]],
    merits: Floats,
    slopes: Callable[[NDArray[np.intp]], Floats],
    targets: Floats,
    counts: LeafCounts,
) -> Floats:
    """How well some sets' `best` ferns agree with the targets, as (n_channels, height, width)."""
    model, plan, signals = counts.model, counts.model.plan, Signals(counts.signals.resized)
    size, columns = plan.layout.size, _by_fern(model, np.arange(plan.n_codes))
    heat, longest = np.zeros((plan.layout.n_channels, *size)), np.linalg.norm(targets, axis=1).max()
    narrowed = replace(plan, specs=[plan.specs[index] for index in best])
    for rows in slices(len(signals), model.rows_at_once(engine, signals.resized[0].size)):
        for place, planes, _, _ in planes_by_spec(engine, narrowed, signals.take(engine, rows)):
            index, chosen = list(best.items())[place]
            whole = model.ferns[index]
            ferns = Ferns(replace(whole.spec, n_ferns=len(chosen)), whole.tests[chosen])
            own = slopes(columns[index][chosen].ravel())
            # A bound for all samples, so that the size of a block changes nothing.
            unit = longest * np.linalg.norm(own, axis=0).max() / TOP_CREDIT or 1.0
            credits = targets[rows] @ (own / unit)
            shorts = engine.upload(np.rint(credits, out=credits).astype(np.int16))
            request = CountRequest(ferns, planes, size, None, plan.max_positions, shorts)
            by_window = _summed_credits(engine, request) * (unit * math.prod(ferns.spec.cells))
            heat += _onto_taps(model, ferns, merits, by_window)
    return heat


def _summed_credits(engine: Engine, request: CountRequest) -> NDArray[np.int64]:
    """Sums each window's credit over the samples, as (n_ferns, height, width)."""
    credits = engine.leaf_counts.credit_windows(request)
    sums = engine.arrays.zeros(credits.shape[1:], np.int64)
    elementwise.sum_credits(
        engine, (len(credits), sums.size), credits=credits, sums=sums, n_windows=sums.size
    )
    return to_host(sums)


def _by_fern(model: LeafCountModel, values: Array) -> list[Array]:
    """Splits one value for each code into an array for each set of ferns, with a row per fern."""
    pairs = zip(model.plan.specs, model.plan.code_slices, strict=True)
    return [values[columns].reshape(spec.n_ferns, -1) for spec, columns in pairs]


def channel_merits(model: LeafCountModel, gains: Floats) -> Floats:
    """The mean gain of the ferns that read each channel alone.

    A fern that mixes channels gains from its best one, however little the others tell. So its gain
    is shared in these proportions.
    """
    n_channels = model.plan.layout.n_channels
    if n_channels == 1:
        return np.ones(1)
    totals, counts = np.zeros(n_channels), np.zeros(n_channels)
    for ferns, part in zip(model.ferns, _by_fern(model, gains), strict=True):
        channels = ferns.taps[..., 0].reshape(len(part), -1) % n_channels
        is_alone = np.ptp(channels, axis=1) == 0
        totals += np.bincount(channels[is_alone, 0], part[is_alone].sum(axis=1), n_channels)
        counts += np.bincount(channels[is_alone, 0], minlength=n_channels)
    means = np.where(counts, totals / np.maximum(counts, 1), totals.sum() / max(counts.sum(), 1))
    return np.asarray(np.maximum(means, 1e-12))


def tap_weights(ferns: Ferns, merits: Floats) -> Floats:
    """Weighs each tap, (n_ferns, depth, 4): equally within a test, times its channel's merit."""
    n_taps = np.maximum(ferns.tests[..., N_TAPS, None], 1)
    return np.asarray((np.arange(4) < n_taps) * merits[ferns.taps[..., 0] % len(merits)] / n_taps)


def _tap_shares(ferns: Ferns, merits: Floats, window: tuple[int, int]) -> Floats:
    """Each fern's share for each value of its window, (n_ferns, n_channels, *window)."""
    planes, down, across = np.moveaxis(ferns.taps, 3, 0)
    shape, weights = (len(planes), len(merits), *window), tap_weights(ferns, merits)
    numbers = np.arange(len(planes))[:, None, None]
    places = np.ravel_multi_index((numbers, planes % len(merits), down, across), shape)
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    shares = np.bincount(places.ravel(), weights.ravel(), math.prod(shape))
    return np.asarray(shares, np.float64).reshape(shape)


def _onto_taps(model: LeafCountModel, ferns: Ferns, merits: Floats, by_window: Floats) -> Floats:
    """Moves windows' credits, (n_ferns, height, width), to the values that their taps read."""
    (n_ferns, height, width), dilation = by_window.shape, ferns.spec.dilation
    padded = np.zeros((len(merits), *padded_size((height, width), model.plan.window, dilation)))
    shares = _tap_shares(ferns, merits, model.plan.window)
    by_window = by_window.reshape(n_ferns, -1)
    for down, across in np.ndindex(model.plan.window):
        place = padded[:, down * dilation :, across * dilation :][:, :height, :width]
        place += (shares[:, :, down, across].T @ by_window).reshape(place.shape)
    top, left = (padded.shape[1] - height) // 2, (padded.shape[2] - width) // 2
    return padded[:, top : top + height, left : left + width]


def _cell_weights(n_cells: int, length: int) -> Floats:
    """Each cell's weights on the places along an axis, (n_cells, length). They add up to 1."""
    places = ((np.arange(length) + 0.5) * n_cells / length - 0.5).clip(0, n_cells - 1)
    weights = np.maximum(1 - np.abs(places - np.arange(n_cells)[:, None]), 1e-12)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
