"""Pickles a fit for the workers, and its result for the client."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...core import Deadline, on_host, to_host
from ...core.data import Partitioned


@dataclass(frozen=True)
class Parcel:
    """A pickle whose arrays lie beside it, so that Dask sends them without further copies.

    Arrays on a GPU are downloaded. Partitions are left out, since each worker gets only its own.
    """

    pickled: bytes
    buffers: list[Any]

    @classmethod
    def of(cls, content: Any) -> tuple[Self, list[Partitioned], list[Deadline]]:
        """Also returns the partitions and the deadlines that it has left out."""
        from cloudpickle import Pickler

        partitions: list[Any] = []
        deadlines: list[Any] = []

        class Packer(Pickler):
            def persistent_id(self, value: Any) -> tuple[bool, int] | None:
                if not isinstance(value, Partitioned | Deadline):
                    return None
                left_out = partitions if isinstance(value, Partitioned) else deadlines
                if not any(one is value for one in left_out):
                    left_out.append(value)
                return left_out is partitions, [one is value for one in left_out].index(True)

            def reducer_override(self, value: Any) -> Any:
                if on_host(value):
                    return super().reducer_override(value)
                return np.asarray, (to_host(value),)

        file, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
        Packer(file, protocol=5, buffer_callback=buffers.append).dump(content)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        return cls(file.getvalue(), arrays), partitions, deadlines

    def open(
        self, partitions: Sequence[Partitioned] = (), deadlines: Sequence[Deadline] = ()
    ) -> Any:
        """Returns the content, with these in the place of what was left out."""

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, key: Any) -> Any:
                is_partitioned, number = key
                return (partitions if is_partitioned else deadlines)[number]

        return Unpacker(io.BytesIO(self.pickled), buffers=self.buffers).load()

    def __sizeof__(self) -> int:
        return len(self.pickled) + sum(int(buffer.nbytes) for buffer in self.buffers)
