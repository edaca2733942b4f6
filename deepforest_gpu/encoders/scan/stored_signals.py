"""Holds quantised samples on the device, with no padding, until their leaves are counted."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, slices, to_host
from ...core.data import runs_of_like_size
from ...engines import Engine, Rows, concatenate, elementwise, take_rows
from .signals import Signals, signal_buffer


@dataclass(frozen=True)
class StoredSignals:
    """All samples at the common size. If lengths differ, also all sequences at their own rate."""

    resized: Array
    native: Array = None  # int16 (n_values, 1): the planes of one sequence after another
    spans: NDArray[np.int64] | None = None  # (n_samples, 2), on the host: each start and length

    def __len__(self) -> int:
        return len(self.resized)

    @classmethod
    def join(cls, engine: Engine, parts: Iterable[Signals]) -> Self:
        """Joins what `SignalQuantizer.transform` gives for blocks of rows."""
        blocks, natives, by_block = [], [], []
        for part in parts:
            blocks.append(engine.upload(part.resized))
            if part.lengths is not None:
                native = blocks[-1] if part.native is part.resized else engine.upload(part.native)
                natives.append(_packed(engine, native, part.lengths))
                by_block.append(part.lengths)
        resized = concatenate(engine, blocks)
        if all((lengths == resized.shape[3]).all() for lengths in by_block):
            return cls(resized)
        spans = _spans(np.concatenate(by_block), resized.shape[1])
        return cls(resized, concatenate(engine, natives), spans)

    @property
    def longest(self) -> int:
        """The length of the longest sequence, at its own rate."""
        return int(self.resized.shape[3] if self.spans is None else self.spans[:, 1].max())

    def on(self, engine: Engine) -> Self:
        native = None if self.native is None else engine.upload(self.native)
        return replace(self, resized=engine.upload(self.resized), native=native)

    def take(self, engine: Engine, rows: Rows) -> Self:
        """Selects rows. Their sequences stay where they are."""
        resized = take_rows(engine, self.resized, rows)
        if self.spans is None:
            return type(self)(resized)
        return type(self)(resized, self.native, self.spans[to_host(rows)])

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each sequence, at its own rate."""
        return np.full(len(self), self.resized.shape[3]) if self.spans is None else self.spans[:, 1]

    def blocks(
        self, engine: Engine, max_values: int, min_length: int = 1
    ) -> Iterator[tuple[slice, Signals]]:
        """Yields runs of rows, as `padded` gives them. That makes at most `max_values`."""
        runs: Iterable[slice]
        if self.spans is None:
            runs = slices(len(self), max(1, max_values // math.prod(self.resized.shape[1:])))
        else:
            sizes = np.tile(self.resized.shape[1:], (len(self), 1))
            sizes[:, 2] = np.maximum(sizes[:, 2], self.lengths)
            runs = runs_of_like_size(sizes, max_values)
        for rows in runs:
            yield rows, self.padded(engine, rows, min_length)

    def padded(self, engine: Engine, rows: slice, min_length: int) -> Signals:
        """Returns those rows, with any native sequences padded to their longest or `min_length`."""
        if self.spans is None:
            return Signals(self.resized[rows])
        spans = self.spans[rows]
        size = 1, max(int(spans[:, 1].max()), min_length)
        native = signal_buffer(len(spans), self.resized.shape[1], size).empty(engine.arrays)
        _move(engine, native, self.native, spans, packs=False)
        return Signals(self.resized[rows], native, engine.upload(spans[:, 1].astype(np.int32)))


def _spans(lengths: NDArray[np.int32], n_planes: int) -> NDArray[np.int64]:
    return np.column_stack([(lengths.cumsum(dtype=np.int64) - lengths) * n_planes, lengths])


def _packed(engine: Engine, padded: Array, lengths: NDArray[np.int32]) -> Array:
    if (lengths == padded.shape[3]).all():
        return padded.reshape(-1, 1)
    packed = engine.arrays.empty((int(lengths.sum()) * padded.shape[1], 1), np.int16)
    _move(engine, padded, packed, _spans(lengths, padded.shape[1]), packs=True)
    return packed


def _move(
    engine: Engine, padded: Array, packed: Array, spans: NDArray[np.int64], packs: bool
) -> None:
    n_samples, n_planes, _, width = padded.shape
    elementwise.move_sequences(
        engine,
        (n_samples * n_planes, width),
        padded=padded,
        packed=packed,
        spans=engine.upload(spans),
        n_planes=n_planes,
        width=width,
        packs=packs,
    )
