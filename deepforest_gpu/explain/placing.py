"""Maps contributions from a scan's common size back to each sample's own size and axes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Floats
from ..encoders.encoder import scanned_columns
from ..encoders.scan import SampleLayout, ScannerModel, sample_sizes
from ..encoders.scan.lazy_spectrograms import kept_frames
from ..engines import Engine


@dataclass(frozen=True)
class ScannedSamples:
    """A batch's sizes. Its images are (n_samples, n_outputs, height, width, n_channels)."""

    layout: SampleLayout  # with any padding
    sizes: NDArray[np.int64]  # each sample's height and width, without its padding

    @classmethod
    def of(
        cls, engine: Engine, scanner: ScannerModel, X: Array, static: list[int]
    ) -> "ScannedSamples":
        X = scanned_columns(X, static)
        layout = scanner.layout.for_shape(X.shape[1:])
        if spectrogram := scanner.spectrogram:
            firsts, counts = kept_frames(engine, spectrogram, X, layout).T
            sizes = np.column_stack([np.ones_like(counts), counts])
            samples = ScannedSamples(layout, sample_sizes(layout.as_images(X)))
            maps = spectrogram.map_layout(layout)
            return ScannedSpectrograms(maps, sizes, samples, firsts, spectrogram.hop)
        if scanner.common is None or not layout.has_padding:  # then NaN is only a missing value
            return cls(layout, np.tile(layout.size, (len(X), 1)))
        return cls(layout, sample_sizes(layout.as_images(X)))

    @property
    def n_values(self) -> int:
        return math.prod(self.layout.shape)

    @property
    def n_sample_values(self) -> int:
        return self.n_values

    def in_samples(self, values: Floats, rows: slice) -> Floats:
        """Traces contributions of what was scanned, once `flattened`, to those rows' own values."""
        return values

    def resized(self, images: Floats, rows: slice) -> Floats:
        """Stretches images from the common size to those rows' own, keeping their sums."""
        for axis, length in enumerate(self.layout.size, 2):
            images = _stretched(images, axis, self.sizes[rows, axis - 2], length)
        return images

    def flattened(self, images: Floats) -> Floats:
        """Reshapes to (n_samples, n_outputs, n_values), in the order of a sample's own values."""
        in_order = self.layout.from_images(images.reshape(-1, *images.shape[2:]))
        return np.asarray(in_order.reshape(*images.shape[:2], -1))


@dataclass(frozen=True)
class ScannedSpectrograms(ScannedSamples):
    """Its layout and sizes are those of the maps, which were scanned in the samples' place."""

    samples: ScannedSamples
    firsts: NDArray[np.int64]  # the frame at which each map starts
    hop: int

    @property
    def n_sample_values(self) -> int:
        return self.samples.n_values

    def in_samples(self, values: Floats, rows: slice) -> Floats:
        """The steps that lie nearest to a frame's middle share what its bands contribute."""
        layout = self.samples.layout
        by_frame = values.reshape(*values.shape[:2], self.layout.size[1], layout.n_channels, -1)
        images = np.zeros((*values.shape[:2], *layout.size, layout.n_channels))
        spans = zip(
            self.firsts[rows], self.sizes[rows, 1], self.samples.sizes[rows, 1], strict=True
        )
        for image, own, (first, count, length) in zip(
            images, by_frame.sum(axis=4), spans, strict=True
        ):
            edges = ((first + np.arange(count + 1)) * self.hop - self.hop // 2).clip(0, length)
            steps = np.diff(edges)
            shares = own[:, :count] / steps[:, None]
            image[:, 0, edges[0] : edges[-1]] = shares.repeat(steps, axis=1)
        return self.samples.flattened(images)


def _stretched(images: Floats, axis: int, lengths: NDArray[np.int64], padded: int) -> Floats:
    """Resizes an axis, giving each new value the sum of the part that it covers. Padding gets 0."""
    common = images.shape[axis]
    if common == padded and (lengths == common).all():
        return images
    shape = [-1, 1, 1, 1, 1]
    shape[axis] = padded + 1
    edges = np.minimum(np.arange(padded + 1), lengths[:, None]) * common / lengths[:, None]
    places = np.minimum(edges.astype(np.intp), common - 1).reshape(shape)
    rests = places + 1 - edges.reshape(shape)
    up_to = np.take_along_axis(images.cumsum(axis), places, axis)
    up_to -= rests * np.take_along_axis(images, places, axis)
    return np.asarray(np.diff(up_to, axis=axis))
