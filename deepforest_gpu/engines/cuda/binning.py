"""Summarises and bins values on a GPU, wherever they come from.

Values have shape (n_samples, n_positions, n_columns), with any strides. `room` is the bytes of GPU
memory that a call may work in.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ...trees.placement import on_host, row_blocks
from ...trees.records import Array, address, record
from ..cpu import CpuEngine
from .card import Card
from .kernels import as_argument, blocks_for
from .records import DEVICE_VALUES

THREADS = 128
# With so few rows, a column's values take fewer bytes than its edges or its summary would to send.
MAX_HOST_ROWS = 256
MAX_UPLOAD_BYTES = 2**26  # at a time, of values that do not stay on the card


def stage(card: Card, values: Array, room: float) -> Array:
    """Dense samples of any shape on the card, if that is cheap in memory; else as they are."""
    if not isinstance(values, np.ndarray) or math.prod(values.shape) <= MAX_HOST_ROWS**2:
        return values
    # As much again is left for their codes and for a copy in another order.
    if 2 * values.nbytes > min(room, card.spare_bytes() / 2):
        return values
    try:
        return card.upload(values)
    except MemoryError:
        return values


def summarize(card: Card, values: Array, room: float) -> NDArray[np.uint64]:
    if _stays_on_host(values):
        return CpuEngine(1).summarize(values)
    summaries = card.cupy.zeros((values.shape[2], _native.SUMMARY_WORDS), np.uint64)
    for _, block in _blocks(card, values, room):
        _launch(card, "summarize_columns", block, summaries)
    on_the_host: NDArray[np.uint64] = summaries.get()
    return on_the_host


def bin_values(card: Card, values: Array, edges: NDArray[np.float64], room: float) -> Array:
    if _stays_on_host(values):
        return card.upload(CpuEngine(1).bin(values, edges))
    codes, edges_on_card = card.cupy.empty(values.shape, np.uint8), card.upload(edges)
    for samples, block in _blocks(card, values, room):
        _launch(card, "bin_values", block, edges_on_card, codes[samples])
    return codes


def has_missing(card: Card, codes: Array) -> bool:
    if not codes.flags.c_contiguous or address(codes) % 16:
        return True  # always safe to assume
    found = card.cupy.zeros(1, np.uint32)
    n_blocks = min(blocks_for(codes.size, 64 * THREADS), 16 * card.n_multiprocessors)
    card.kernels.launch("find_missing", n_blocks, THREADS, codes, np.uint64(codes.size), found)
    return bool(found.get()[0])


def _stays_on_host(values: Array) -> bool:
    return on_host(values) and bool(values.shape[0] * values.shape[1] <= MAX_HOST_ROWS)


def _blocks(card: Card, values: Array, room: float) -> Iterator[tuple[slice, Array]]:
    """Yields some samples, and their values on the card."""
    if not on_host(values) and values.device.id == card.index:
        yield slice(None), values
        return
    # The last block is still held while the next one goes up.
    n_bytes = int(min(MAX_UPLOAD_BYTES, room / 4, card.spare_bytes() / 4))
    for samples, block in row_blocks(values, n_bytes // values.itemsize):
        yield samples, card.upload(block)


def _launch(card: Card, kernel: str, values: Array, *arguments: Array) -> None:
    n_samples, n_positions, n_columns = values.shape
    n_shares = min(blocks_for(n_samples * n_positions, 16), blocks_for(2**18, n_columns))
    row_stride = values.strides[1 if n_positions > 1 else 0]
    described = record(
        DEVICE_VALUES,
        *(address(values), *values.shape, *values.strides, values.itemsize),
        *(n_shares, abs(row_stride) < abs(values.strides[2])),
    )
    n_blocks = blocks_for(n_shares * n_columns, THREADS)
    card.kernels.launch(kernel, n_blocks, THREADS, as_argument(described), *arguments)
