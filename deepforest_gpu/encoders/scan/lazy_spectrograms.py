"""Stands in for the spectrograms of all samples, and makes those of a few when they are read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Upload, take, to_host
from ...core.data import Partitioned, Ragged, Samples, batches, dense, host_rows
from ...engines import Engine
from .layout import SampleLayout
from .spectrogram import Bands
from .spectrogram_plan import Spectrogram
from .summaries import tile_size

FLOAT32 = np.dtype(np.float32)


def spectrograms(
    engine: Engine,
    spectrogram: Spectrogram,
    X: Samples,
    layout: SampleLayout,
    upload: Upload | None = None,
) -> Ragged:
    """The maps of X's sequences, as samples of unequal length in the spectrogram's `map_layout`.

    `upload` brings each block of X to the device, in place of the engine's own method. If X is
    partitioned, the result serves only to select a few samples, which are then gathered.
    """
    layout = layout.for_shape(X.shape[1:])
    shape = spectrogram.map_layout(layout).shape
    sizes = np.tile(shape, (len(X), 1))
    if isinstance(X, Ragged):
        sizes[:, 0] = -(-X.sizes[:, layout.axes.index("T")] // spectrogram.hop)
    source = _Source(engine, spectrogram, X, layout, upload or engine.upload)
    return _Spectrograms(np.arange(len(X)), sizes, shape, FLOAT32, source)


def kept_frames(
    engine: Engine, spectrogram: Spectrogram, X: Samples, layout: SampleLayout
) -> NDArray[np.int64]:
    """Returns each sample's first frame and number of frames, without its quiet ends."""
    source = _Source(engine, spectrogram, X, layout.for_shape(X.shape[1:]), engine.upload)
    return np.concatenate([bands.kept_frames() for _, bands in source.blocks(slice(None))])


@dataclass(frozen=True)
class _Source:
    engine: Engine
    spectrogram: Spectrogram
    X: Samples
    layout: SampleLayout
    upload: Upload

    def blocks(self, rows: NDArray[np.intp] | slice) -> Iterator[tuple[slice, Bands]]:
        n_bytes = self.spectrogram.working_bytes(self.layout)
        for part, block in batches(take(self.X, rows), tile_size(self.engine, n_bytes)):
            block = self.upload(dense(block))
            images = self.layout.for_shape(block.shape[1:]).as_images(block)
            yield part, Bands(self.engine, self.spectrogram, images)


@dataclass(frozen=True)
class _Spectrograms(Ragged):
    samples: NDArray[Any]  # the numbers of some rows of the source, in ascending order
    source: _Source

    def __getitem__(self, rows: Any) -> Self:
        some = super().__getitem__(rows)
        if not isinstance(self.source.X, Partitioned):
            return some
        source = replace(self.source, X=host_rows(self.source.X, some.samples))
        return replace(some, samples=np.arange(len(some)), source=source)

    def padded(self, shape: tuple[int, ...] | None = None) -> Array:
        """As for any Ragged. Without a shape, the result stays on the engine's device."""
        own_shape = len(self), *(shape or self.sizes.max(axis=0).tolist())
        maps = self.source.engine.arrays.empty(own_shape, FLOAT32)
        first, last = self.samples[[0, -1]].tolist()
        rows = slice(first, last + 1) if last - first + 1 == len(self) else self.samples
        for part, bands in self.source.blocks(rows):
            bands.write_maps(maps[part])
        return to_host(maps) if shape else maps
