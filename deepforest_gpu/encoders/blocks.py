"""The named blocks that make up a level's input. Each member names those that it reads."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core import Buffer, check_limit, limits

# These three lie side by side, in this order, as the columns of one matrix of byte codes.
SCAN = "scan"  # summaries of a scan's windows; or their class vectors, and any counts for trees
CHOSEN = SCAN  # a sparse matrix is never scanned, so its chosen columns take that place
TABLE = "table"  # a table's features, or those of the static columns beside a signal
VECTORS = "vectors"  # the class vectors of the level before
CODES = SCAN, TABLE, VECTORS
# These are made only if a member reads them.
LEAF_COUNTS = "leaf_counts"  # counted whenever read, and followed by any responses to filters
SIGNALS = "signals"  # the values of a sequence whose leaves are counted, as float32
SPARSE = "sparse"  # all columns of a sparse matrix, or the words of prose, as their entries
NUMBERS = "numbers"  # the table's features again, as float32
VALUES = "values"  # all the columns of codes again, unbinned and on the host
# A member that reads one of these reads no other block, and credits the values that were scanned.
SCANNED = LEAF_COUNTS, SIGNALS


class Block(NamedTuple):
    name: str
    width: int


class BlockBuffers(NamedTuple):
    codes: Buffer
    signals: Buffer
    numbers: Buffer
    values: Buffer


@dataclass(frozen=True)
class InputLayout:
    """The blocks of a cascade's input. If a scan has several, each level reads one, in turn."""

    blocks: list[Block]
    n_counted_values: int  # of a sample, at the size at which its leaves are counted
    value_dtype: str

    @classmethod
    def of(
        cls,
        scan_widths: Sequence[int],
        n_table_features: int,
        n_entries: int,
        reads: Collection[str],
        value_dtype: str,
        counted: tuple[int, int] = (0, 0),
        n_sparse: int = 0,
    ) -> Self:
        """Makes the blocks that `reads` names, with room for vectors of `n_entries` columns.

        `counted` is the number of a scan's leaf counts, and that of the values which they count.
        """
        blocks = [Block(SCAN, width) for width in scan_widths]
        blocks += [Block(TABLE, n_table_features), Block(VECTORS, n_entries)]
        n_columns = sum(block.width for block in blocks)
        what = "features and vector entries" if n_entries else "features"
        check_limit(n_columns, limits.MAX_FEATURES, what)
        optional = dict(zip(SCANNED, counted, strict=True))
        optional |= {NUMBERS: n_table_features, VALUES: n_columns}
        optional |= {SPARSE: n_sparse} if n_sparse else {}
        blocks += [Block(name, width) for name, width in optional.items() if name in reads]
        return cls(blocks, counted[1] if LEAF_COUNTS in reads else 0, value_dtype)

    @cached_property
    def names(self) -> set[str]:
        return {SCAN, *(block.name for block in self.blocks)}

    @cached_property
    def scan_widths(self) -> list[int]:
        return [block.width for block in self.blocks if block.name == SCAN]

    @cached_property
    def n_features(self) -> int:
        """The columns of codes that come before the vectors."""
        return self.width(SCAN, TABLE)

    @cached_property
    def _widths(self) -> defaultdict[str, int]:
        return defaultdict(int, [*self.blocks, (SCAN, sum(self.scan_widths))])

    def width(self, *names: str) -> int:
        return sum(map(self._widths.__getitem__, names))

    def columns(self, reads: Collection[str], level: int, n_entries: int) -> NDArray[np.intp]:
        """The columns of codes that those blocks have in a level, which counts from 0.

        `n_entries` is the width of the vectors that the level before has written.
        """
        widths = self.scan_widths or [0]
        turn = level % len(widths)
        first = sum(widths[:turn])
        spans = {
            SCAN: (first, first + widths[turn]),
            TABLE: (sum(widths), self.n_features),
            VECTORS: (self.n_features, self.n_features + n_entries),
        }
        parts = [
            np.arange(*own) for name, own in spans.items() if name in reads and own[0] < own[1]
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.arange(0), *parts])

    def buffers(self, n_samples: int) -> BlockBuffers:
        return BlockBuffers(
            Buffer((n_samples, self.width(*CODES)), np.uint8),
            Buffer((n_samples, self.width(SIGNALS)), np.float32),
            Buffer((n_samples, self.width(NUMBERS)), np.float32),
            Buffer((n_samples, self.width(VALUES)), self.value_dtype),
        )

    @cached_property
    def sample_bytes(self) -> int:
        """The memory for one sample's blocks. Its values are copied twice when they are read."""
        buffers = self.buffers(1)
        return sum(buffer.n_bytes for buffer in buffers) + 2 * buffers.values.n_bytes
