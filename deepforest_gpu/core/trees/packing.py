"""A forest's saved state, which takes a third to a sixth of its bytes in memory.

Trees are listed depth first (kernels/cpu/io/preorder.h), and cut into blocks of whole trees.
A block keeps its nodes' kinds, splits' tests, leaves and leaves' entries as separate zlib streams.
"""

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from ... import _native
from .. import State, limits, read, read_array, require
from .forest import Forest, ForestMeta, TreeArrays
from .spec import COMBINATIONS, SPLITS

BLOCK_NODES = 2**20
MAX_THREADS = 8  # each takes about 40 bytes a node of its block


def pack_forest(forest: Forest) -> State:
    meta, arrays = forest.meta, forest.arrays
    _, firsts = np.unique(arrays.node_starts[:-1] // BLOCK_NODES, return_index=True)
    spans = list(pairwise([*firsts.tolist(), len(forest)]))
    return {
        "blocks": _on_threads(partial(_pack_block, forest), spans),
        "fold_starts": arrays.fold_starts,
        "split": meta.split,
        "entropy": meta.entropy,
        "combine": meta.combine,
        "target_deviation": meta.target_deviation,
        "target_weight": meta.target_weight,
        "trained_by": forest.trained_by,
    }


def unpack_forest(state: State, n_features: int, n_classes: int, n_targets: int) -> Forest:
    """Raises a ValueError unless every node is valid for a forest of those sizes."""
    settings = read(state, "split", str), read(state, "entropy", bool), read(state, "combine", str)
    scaling = read(state, "target_deviation", float), read(state, "target_weight", float)
    meta = ForestMeta(n_features, n_classes, n_targets, *settings, *scaling)
    require(0 < n_features <= limits.MAX_FEATURES, "forests' sizes")
    require(meta.split in SPLITS and meta.combine in COMBINATIONS, "forests' settings")
    require(bool(n_targets) <= meta.target_deviation <= 2**30, "forests' settings")
    require(0 <= meta.target_weight <= 1, "forests' settings")
    sizes = [read(block, "n_trees", int) for block in read(state, "blocks", list)]
    require(sizes and min(sizes) > 0 and sum(sizes) <= limits.MAX_TREES, "forests' sizes")
    fold_starts = read_array(state, "fold_starts", np.uint32, None)
    require(len(fold_starts) > 1 and (fold_starts[1:] >= fold_starts[:-1]).all(), "forests' folds")
    require(fold_starts[0] == 0 and fold_starts[-1] == sum(sizes), "forests' folds")
    blocks = _on_threads(partial(_unpack_block, meta), state["blocks"])
    nodes, entries, counts = zip(*blocks, strict=True)
    whole = np.concatenate(nodes).reshape(-1, 2), np.concatenate(entries)
    arrays = TreeArrays.of_counts(*whole, counts, fold_starts)
    forest = Forest(arrays, meta, read(state, "trained_by", str))
    require(_native.are_valid(forest.record().tobytes()), "trees")
    return forest


def _pack_block(forest: Forest, span: tuple[int, int]) -> State:
    first, end = span
    starts = np.empty((2, end - first + 1), np.int64)
    words, entries = _native.to_preorder(forest.record().tobytes(), first, starts)
    is_split = words[::2] == 0
    return {
        "n_trees": end - first,
        "kinds": deflate(np.packbits(is_split)),
        "tests": deflate(words[1::2][is_split]),
        "leaves": _pack_repeated(words.view(np.uint64)[~is_split]),
        "entries": _pack_repeated(entries),
    }


def _unpack_block(meta: ForestMeta, block: State) -> tuple[NDArray[Any], ...]:
    """The block's nodes, its entries, and how many of each its trees have: (2, n_trees)."""
    tests = inflate(block, "tests", np.uint32)
    leaves = _unpack_repeated(block["leaves"], np.uint64)
    nodes = np.empty(len(tests) + len(leaves), np.uint64)
    is_split = np.unpackbits(inflate(block, "kinds", np.uint8), count=len(nodes)).view(bool)
    require(np.count_nonzero(is_split) == len(tests), "trees")
    nodes[is_split] = tests.astype(np.uint64) << 32
    nodes[~is_split] = leaves
    entries = _unpack_repeated(block["entries"], np.uint32)
    starts = np.empty((2, block["n_trees"] + 1), np.int64)
    linked = _native.from_preorder(nodes, entries, SPLITS.index(meta.split), meta.n_targets, starts)
    return *linked, np.diff(starts)


def _pack_repeated(values: NDArray[Any]) -> State:
    """Packs values that repeat, as the steps between the distinct ones and each value's index."""
    distinct, indices = np.unique(values, return_inverse=True)
    steps = np.diff(distinct, prepend=values.dtype.type(0))
    return {"steps": deflate(steps), "indices": deflate(indices.astype(np.uint32))}


def _unpack_repeated(state: State, dtype: Any) -> NDArray[Any]:
    distinct: NDArray[Any] = inflate(state, "steps", dtype).cumsum(dtype=dtype)
    return distinct.take(inflate(state, "indices", np.uint32))


def deflate(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Compresses all first bytes, then all second ones, so that like bytes share a Huffman code."""
    planes = values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)  # longer matches are rare, and slow to seek
    return np.frombuffer(deflater.compress(planes) + deflater.flush(), np.uint8)


def inflate(state: State, key: str, dtype: Any) -> NDArray[Any]:
    stream = read_array(state, key, np.uint8, None)
    try:
        planes = np.frombuffer(zlib.decompress(stream.data), np.uint8)
    except zlib.error as error:
        raise ValueError(f"its trees cannot be unpacked ({error})") from None
    by_value = np.stack(list(planes.reshape(np.dtype(dtype).itemsize, -1)), axis=1)
    return np.frombuffer(by_value, dtype)


def _on_threads(work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    if len(items) == 1:  # a thread takes longer to start than a small forest to pack
        return [work(items[0])]
    with ThreadPoolExecutor(min(joblib.cpu_count(), MAX_THREADS)) as threads:
        return list(threads.map(work, items))
