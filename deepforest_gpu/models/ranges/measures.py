"""Measures each sequence or image by itself: its size, and each channel's level."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import ALONE, Array, Floats, Peers, to_host
from ...core.data import Partitioned, Samples, map_batches
from ...encoders.scan import SampleLayout
from ...encoders.scan.levels import channel_ends, sample_levels, unpadded_sizes
from ...engines import CpuEngine, Engine
from .columns import values_at_once


class Measures(NamedTuple):
    """A few extreme values change neither a centre nor a spread."""

    centres: Floats  # (n_samples, n_channels); NaN if a channel has no value
    spreads: Floats  # 0 if it is constant
    lows: Floats
    highs: Floats
    sizes: NDArray[np.int64]  # (n_samples, 2): the height and width without padding, and at least 1

    @classmethod
    def of(cls, engine: Engine, layout: SampleLayout, X: Samples) -> Self:
        work = partial(cls.of_block, CpuEngine(1) if isinstance(X, Partitioned) else engine, layout)
        return cls.joined(map_batches(X, work, engine.upload, values_at_once(engine)))

    @classmethod
    def joined(cls, parts: Iterable["Measures"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def of_block(cls, engine: Engine, layout: SampleLayout, X: Array) -> Self:
        images = layout.for_shape(X.shape[1:]).as_images(X)
        sizes = unpadded_sizes(engine, images)
        levels = sample_levels(engine, images, sizes)
        ends = channel_ends(engine, images, sizes)
        sizes = np.tile(images.shape[1:3], (len(X), 1)) if sizes is None else to_host(sizes)
        levels, ends = to_host(levels), to_host(ends)
        own_sizes = np.maximum(sizes.astype(np.int64), 1)
        return cls(levels[..., 0], levels[..., 1], ends[..., 0], ends[..., 1], own_sizes)

    def table(self) -> Floats:
        """The columns are the centres, then the logarithms of the spreads, and that of the width.

        A float32 logarithm is the same on every processor, but for rare ties.
        """
        scales = np.concatenate([self.spreads, self.sizes[:, 1:]], axis=1)
        logarithms = np.log(np.where(scales > 0, scales, np.nan)).astype(np.float32)
        return np.concatenate([self.centres, logarithms], axis=1)

    def blanks(self) -> NDArray[np.bool_]:
        """Whether each channel, and last all of them, has no value; and whether it is constant.

        The shape is (n_samples, 2, n_channels + 1).
        """
        is_missing = np.isnan(self.centres)
        by_channel = np.stack([is_missing, self.lows == self.highs], axis=1)
        wholes = np.stack([is_missing, by_channel.any(axis=1)], axis=1).all(axis=2, keepdims=True)
        return np.concatenate([by_channel, wholes], axis=2)


@dataclass
class MeasuringUpload:
    """Uploads blocks of samples for a scan, and measures them while they are on the device."""

    engine: Engine
    layout: SampleLayout
    peers: Peers = ALONE  # that each upload their own partitions
    parts: list[Measures] = field(default_factory=list)

    @classmethod
    def if_on_gpu(cls, engine: Engine, layout: SampleLayout, X: Samples) -> Self | None:
        peers = X.peers if isinstance(X, Partitioned) else ALONE
        return None if engine.device == "cpu" else cls(engine, layout, peers)

    def __call__(self, block: Array) -> Array:
        block = self.engine.upload(block)
        self.parts.append(Measures.of_block(self.engine, self.layout, block))
        return block

    @property
    def measures(self) -> Measures | None:
        """Those of all the blocks, or None if the scan has read its samples in another way."""
        parts = [part for own in self.peers.all_gather(self.parts) for part in own]
        return Measures.joined(parts) if parts else None
