"""Trees as a file holds them, in a third to a sixth of their bytes in memory."""

import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..trees.arrays import Form, TreeArrays, Trees
from ..trees.limits import MOST_TREES
from ..trees.spec import SPLITS
from .checks import require

BLOCK_NODES = 2**20
MOST_THREADS = 8  # each takes about 40 bytes a node of its block

Stream = NDArray[np.uint8]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Dictionary:
    """Values of which few are distinct."""

    steps: Stream  # from each distinct value to the next
    indices: Stream

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        distinct, indices = np.unique(values, return_inverse=True)
        steps = np.diff(distinct, prepend=values.dtype.type(0))
        return cls(_deflate(steps), _deflate(indices.astype(np.uint32)))

    def values(self, dtype: Any) -> NDArray[Any]:
        distinct: NDArray[Any] = _inflate(self.steps, dtype).cumsum(dtype=dtype)
        return distinct.take(_inflate(self.indices, np.uint32))


@dataclass(frozen=True)
class Block:
    """Some whole trees, in the order of kernels/cpu/preorder.h."""

    n_trees: int
    kinds: Stream  # a bit a node, set for a split
    tests: Stream
    leaves: Dictionary
    entries: Dictionary


@dataclass(frozen=True)
class PackedTrees:
    blocks: list[Block]
    fold_starts: NDArray[np.uint32]
    form: Form
    engine: str

    @classmethod
    def of(cls, trees: Trees) -> Self:
        _, firsts = np.unique(trees.arrays.node_starts[:-1] // BLOCK_NODES, return_index=True)
        blocks = _on_threads(partial(_pack, trees), pairwise([*firsts.tolist(), len(trees)]))
        return cls(blocks, trees.arrays.fold_starts, trees.form, trees.engine)

    def unpacked(self) -> Trees:
        counts = [block.n_trees for block in self.blocks]
        require(counts and min(counts) > 0 and sum(counts) <= MOST_TREES, "forests' arrays")
        require(self.form.split in SPLITS, "forests' settings")
        nodes, entries, starts = zip(
            *_on_threads(partial(_unpack, self.form), self.blocks), strict=True
        )
        sizes = np.hstack([np.zeros((2, 1), np.int64), *map(np.diff, starts)])
        node_starts, entry_starts = sizes.cumsum(axis=1)
        whole = np.concatenate(nodes).reshape(-1, 2), np.concatenate(entries)
        arrays = TreeArrays(*whole, node_starts, entry_starts, self.fold_starts)
        return Trees(arrays, self.form, self.engine)


def _pack(trees: Trees, span: tuple[int, int]) -> Block:
    n_trees = span[1] - span[0]
    starts = np.empty((2, n_trees + 1), np.int64)
    words, entries = _native.to_preorder(trees.record(trees.arrays).tobytes(), span[0], starts)
    is_split = words[::2] == 0
    kinds, tests = _deflate(np.packbits(is_split)), _deflate(words[1::2][is_split])
    leaves = Dictionary.of(words.view(np.uint64)[~is_split])
    return Block(n_trees, kinds, tests, leaves, Dictionary.of(entries))


def _unpack(form: Form, block: Block) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    tests, leaves = _inflate(block.tests, np.uint32), block.leaves.values(np.uint64)
    nodes = np.empty(len(tests) + len(leaves), np.uint64)
    is_split = np.unpackbits(_inflate(block.kinds, np.uint8), count=len(nodes)).view(bool)
    require(np.count_nonzero(is_split) == len(tests), "trees")
    nodes[is_split], nodes[~is_split] = tests.astype(np.uint64) << 32, leaves
    starts = np.empty((2, block.n_trees + 1), np.int64)
    listed = nodes, block.entries.values(np.uint32)
    return *_native.from_preorder(*listed, SPLITS.index(form.split), form.n_targets, starts), starts


def _deflate(values: NDArray[Any]) -> Stream:
    """All first bytes, then all second ones, so that like bytes share a Huffman code."""
    planes = values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # longer matches are rare, and slow to seek
    return np.frombuffer(deflater.compress(planes) + deflater.flush(), np.uint8)


def _inflate(stream: Stream, dtype: Any) -> NDArray[Any]:
    try:
        planes = np.frombuffer(zlib.decompress(stream.data), np.uint8)
    except zlib.error as error:
        raise ValueError(f"its trees cannot be unpacked ({error})") from None
    by_value = np.stack(list(planes.reshape(np.dtype(dtype).itemsize, -1)), axis=1)
    return np.frombuffer(by_value, dtype)


def _on_threads(work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    with ThreadPoolExecutor(min(joblib.cpu_count(), MOST_THREADS)) as threads:
        return list(threads.map(work, items))
