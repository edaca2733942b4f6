"""Copies small arrays to a GPU through one pinned buffer, without a wait."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import Array, is_numeric

BUFFER_BYTES, MAX_ARRAY_BYTES, ALIGNMENT = 2**21, 2**16, 64


class SmallUploads:
    """Serves one stream, and must live until that has been synchronised.

    `cupy.asarray` takes a pinned block for each array, and makes, records and polls an event to
    learn when it is free again. That costs twice as much as the copy itself.
    """

    def __init__(self, cupy: ModuleType) -> None:
        self._cupy, self._stream = cupy, cupy.cuda.get_current_stream()
        self._pinned: Any = None
        self._end = 0  # of the bytes that a copy may still be reading

    def takes(self, array: NDArray[Any]) -> bool:
        return (
            0 < array.nbytes <= MAX_ARRAY_BYTES
            and array.flags.c_contiguous
            and is_numeric(array.dtype)
            and array.dtype.isnative
            and self._cupy.cuda.get_current_stream() is self._stream
        )

    def upload(self, array: NDArray[Any]) -> Array:
        copy, n_bytes = self._cupy.ndarray(array.shape, array.dtype), array.nbytes
        if self._pinned is None:
            self._pinned = self._cupy.cuda.alloc_pinned_memory(BUFFER_BYTES)
        elif self._end + n_bytes > BUFFER_BYTES:
            self._stream.synchronize()
            self._end = 0
        start, self._end = self._end, self._end + n_bytes + -n_bytes % ALIGNMENT
        np.ndarray(array.shape, array.dtype, self._pinned, start)[...] = array
        copy.data.copy_from_host_async(self._pinned.ptr + start, n_bytes, self._stream)
        return copy
