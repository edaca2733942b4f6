"""What a level reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..engines.base import Engine
from ..tasks.base import Task
from ..trees.binning import Bins
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.sparse import dense
from ..trees.view import View


class LevelInput:
    """One byte matrix on the device: the features, then a tail that each level overwrites.

    The features come in blocks of the given widths, and levels read one block each, in turn.
    With a `value_type`, the host keeps the same matrix unbinned, for learners that are not ours.
    """

    def __init__(
        self,
        engine: Engine,
        task: Task,
        n_samples: int,
        block_widths: Sequence[int],
        tail_width: int,
        value_type: DTypeLike | None,
    ) -> None:
        self.engine, self.task = engine, task
        self._block_starts = np.cumsum([0, *block_widths]).tolist()
        shape = n_samples, sum(block_widths) + tail_width
        self.codes = engine.arrays.zeros(shape, np.uint8)
        self.values = None if value_type is None else np.empty(shape, value_type)
        self.vote: Array | None = None  # of the level before
        self.level = 0
        self._point_at_level()

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def n_blocks(self) -> int:
        return len(self._block_starts) - 1

    def _point_at_level(self) -> None:
        block, tail = self.level % self.n_blocks, self._block_starts[-1]
        start, end = self._block_starts[block : block + 2]
        self._columns = np.r_[start:end, tail : self.codes.shape[1] if self.level else tail]
        self.view = View.of_columns(self.codes, self._columns, self.engine.upload)

    def level_values(self, outputs: Sequence[Array] = ()) -> NDArray[Any]:
        """What the current level reads, unbinned, and then any vectors that it has made."""
        assert self.values is not None
        vectors = [to_host(self.task.vectors(self.engine, own))[:, 0] for own in outputs]
        return np.hstack([self.values[:, self._columns], *vectors], dtype=self.values.dtype)

    def write_table(self, table: Array, bins: Bins) -> None:
        columns = slice(len(bins.edges))
        for rows, codes in bins.blocks(self.engine, table):
            self.codes[rows, columns] = codes
            if self.values is not None:
                self.values[rows, columns] = to_host(dense(table[rows])).reshape(codes.shape)

    def write_vectors(self, place: tuple[slice, slice], output: Array) -> None:
        self.task.encode(self.engine, output, self.codes[place])
        if self.values is not None:
            vectors = to_host(self.task.vectors(self.engine, output))
            self.values[place] = vectors.reshape(len(output), -1)

    def advance(self, outputs: Sequence[Array], vote: Array) -> None:
        """Takes in the current level's vectors, and becomes the next level's input."""
        start = self._block_starts[-1]
        for output in outputs:
            self.write_vectors((slice(None), slice(start, start + self.task.width)), output)
            start += self.task.width
        self.engine.rewritten(self.codes, self._block_starts[-1])
        self.vote = vote
        self.level += 1
        self._point_at_level()
