"""Makes the spectrograms of a block of sequences, on either device and with the same bits.

kernels/elementwise/spectrogram.h has each step.
"""

from typing import Any

import numpy as np

from ...core import Array, slices, to_host
from ...engines import Engine, elementwise
from .levels import channel_ends, sample_levels, unpadded_sizes
from .spectrogram_plan import Spectrogram, Weights
from .summaries import tile_size


class Bands:
    """The compressed powers of some sequences, which are images of height 1 on the device."""

    def __init__(self, engine: Engine, spectrogram: Spectrogram, images: Array) -> None:
        n_samples, _, length, n_channels = images.shape
        self._engine, self._spectrogram = engine, spectrogram
        sizes = unpadded_sizes(engine, images, zeros_pad=True)
        n_lines, n_slots = grid = n_samples * n_channels, spectrogram.n_slots(length)
        self._fields: dict[str, Any] = {
            "values": _powers(engine, spectrogram, _frames(engine, spectrogram, images, sizes)),
            "sizes": sizes,
            "peaks": engine.arrays.zeros(n_lines, np.uint64),
            "n_bands": spectrogram.n_bands,
            "n_lines": n_lines,
            "n_slots": n_slots,
            "n_channels": n_channels,
            "hop": spectrogram.hop,
        }
        bands, cost = self._fields, spectrogram.n_bands
        self._spans = engine.arrays.zeros((n_samples, 2), np.uint64)
        elementwise.find_peaks(engine, grid, cost=cost, bands=bands)
        elementwise.find_sounds(
            engine, grid, cost=cost, bands=bands, spans=self._spans, gate=spectrogram.gate
        )
        elementwise.compress_powers(engine, (cost * n_lines, n_slots), cost=4, bands=bands)

    def kept_frames(self) -> Any:
        """Each sample's first frame that the gate lets through, and their number, on the host."""
        from_first, ends = to_host(self._spans).astype(np.int64).T
        firsts = np.where(ends, self._fields["n_slots"] - from_first, 0)
        return np.column_stack([firsts, np.maximum(ends - firsts, 1)])

    def write_maps(self, maps: Array) -> None:
        """Fills float32 (n_samples, n_frames, n_map_channels), in C order. NaN pads the ends."""
        engine, spectrogram, fields = self._engine, self._spectrogram, self._fields
        if spectrogram.n_cepstra:
            cepstra = engine.arrays.empty(
                (spectrogram.n_cepstra, fields["values"].shape[1]), np.float32
            )
            weigh_rows(engine, spectrogram.tables.cepstra, fields["values"], cepstra)
            fields = fields | {"values": cepstra, "n_bands": spectrogram.n_cepstra}
        n_samples, length, n_channels = maps.shape
        elementwise.gather_frames(
            engine,
            (n_samples * length, n_channels),
            cost=8,
            bands=fields,
            spans=self._spans,
            maps=maps,
            length=length,
        )


def weigh_rows(engine: Engine, table: Weights, terms: Array, sums: Array) -> None:
    """`sums[...] = table.weights @ terms`, for float32 matrices on the device."""
    weights, runs = map(engine.resident, table)
    cost = int(np.diff(table.runs).mean())
    elementwise.weigh_rows(
        engine, sums.shape, cost=cost, terms=terms, sums=sums, weights=weights, runs=runs
    )


def _frames(engine: Engine, spectrogram: Spectrogram, images: Array, sizes: Array) -> Array:
    """Returns the frames of all channels of all samples, as a strided view (n_frames, frame)."""
    n_lines, n_slots = len(images) * images.shape[3], spectrogram.n_slots(images.shape[2])
    width = n_slots * spectrogram.hop
    lines = engine.arrays.zeros(n_lines * width + spectrogram.frame, np.float32)
    elementwise.normalize_lines(
        engine,
        (n_lines, width),
        cost=4,
        images=images,
        sizes=sizes,
        levels=sample_levels(engine, images, sizes),
        ends=channel_ends(engine, images, sizes),
        lines=lines,
        width=width,
        lead=spectrogram.frame // 2,
    )
    shape, strides = (n_lines * n_slots, spectrogram.frame), (4 * spectrogram.hop, 4)
    return engine.arrays.lib.stride_tricks.as_strided(lines, shape, strides)


def _powers(engine: Engine, spectrogram: Spectrogram, frames: Array) -> Array:
    """Returns each band's power in each frame, as float32 (n_bands, n_frames)."""
    tables, half = spectrogram.tables, spectrogram.frame // 2
    turn, order = engine.resident(tables.turn), engine.resident(tables.order)
    bands = engine.arrays.empty((spectrogram.n_bands, len(frames)), np.float32)
    # A power of two would put a frame's values into the same few sets of a cache.
    step = tile_size(engine, spectrogram.transforms(1).n_bytes) | 1
    for tile in slices(len(frames), step):
        grid = half, len(frames[tile])
        reals, imaginaries, powers = spectrogram.transforms(grid[1]).empty(engine.arrays)
        transform = {"reals": reals, "imaginaries": imaginaries, "turn": turn}
        transform |= {"half": half, "n_frames": grid[1]}
        elementwise.window_frames(
            engine, grid, transform=transform, frames=frames[tile], order=order
        )
        for step in range(half.bit_length() - 1):
            elementwise.join_transforms(
                engine, (half // 2, grid[1]), transform=transform, step=step
            )
        elementwise.measure_powers(engine, grid, transform=transform, powers=powers)
        weigh_rows(engine, tables.bands, powers, bands[:, tile])
    return bands
