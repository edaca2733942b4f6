"""Grows several forests together, as many of their trees at a time as the card has room for."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...trees.arrays import TreeArrays, Trees
from ...trees.order import Order
from ...trees.records import Array, Record
from ...trees.size import TreeSize
from .batch import Batch, GrownTrees, batch_key, grow_batches
from .card import MEMORY_ADVICE, Card, GpuMemoryError
from .kernels import MOST_GRID_ROWS, blocks_for
from .workspace import Tuning, Workspace


def least_tree_bytes(size: TreeSize, tuning: Tuning) -> int:
    """The working memory to grow one such tree alone, whether or not values are missing."""
    tuning = replace(tuning, histogram_bytes=0)
    return max(Workspace(1, (size,), tuning, missing).total_bytes() for missing in (False, True))


class ForestGrower:
    """The forests' trees stand in one line, and each round grows some from its front.

    `room` is the most working memory that a round may take, in bytes.
    """

    def __init__(
        self, card: Card, orders: Sequence[Order], tuning: Tuning, room: float, has_missing: bool
    ) -> None:
        self._card, self._orders, self._room = card, orders, room
        self._has_missing = has_missing
        self._ends = np.cumsum([len(order.jobs) for order in orders]).tolist()
        self._keys = [batch_key(order) for order in orders]
        spare = max(0, room - max(least_tree_bytes(order.size, tuning) for order in orders))
        histogram_bytes = int(min(tuning.histogram_bytes, spare / 4))
        self._tuning = replace(tuning, histogram_bytes=histogram_bytes)

    def grow(self, report: Callable[[float], None]) -> Iterator[Trees]:
        """Yields the forests in order. Reports the work done, in forests not yet yielded."""
        parts: deque[list[GrownTrees]] = deque([] for _ in self._orders)
        n_trees, first, n_yielded, most = self._ends[-1], 0, 0, MOST_GRID_ROWS
        while first < n_trees:
            if self._room < math.inf:
                self._card.unload_trees()
            count = self._round_size(first, min(most, n_trees - first))
            try:
                for number, grown in self._grow_round(first, count):
                    parts[number - n_yielded].append(grown)
            except MemoryError:
                if count == 1:
                    raise self._memory_error(first) from None
                most = count // 2
                continue
            first += count
            report(first / n_trees * len(self._orders) - n_yielded)
            while parts and self._ends[n_yielded] <= first:
                yield self._join(self._orders[n_yielded], parts.popleft())
                n_yielded += 1

    def _round_size(self, first: int, most: int) -> int:
        """How many trees to grow next. Rounds are of even size, so that the last is not tiny."""
        count, room = most, min(self._room, self._card.spare_bytes())
        while count > 1 and not self._fits(self._batches(first, count)[0], room):
            count = count * 7 // 8
        n_left = self._ends[-1] - first
        return blocks_for(n_left, blocks_for(n_left, count))

    def _fits(self, batches: list[Batch], room: float) -> bool:
        n_bytes = sum(batch.space.total_bytes() for batch in batches)
        is_brief = sum(batch.space.launch_rows for batch in batches) <= self._tuning.batch_rows
        return is_brief and n_bytes <= room

    def _batches(self, first: int, count: int) -> tuple[list[Batch], list[list[int]]]:
        """The batches of some trees in the line, and the numbers of each batch's forests."""
        jobs: dict[object, dict[int, Record]] = {}
        for number, (order, end) in enumerate(zip(self._orders, self._ends, strict=True)):
            start = end - len(order.jobs)
            own = order.jobs[max(0, first - start) : max(0, first + count - start)]
            if len(own):
                jobs.setdefault(self._keys[number], {})[number] = own
        batches = []
        for by_forest in jobs.values():
            orders = [self._orders[number] for number in by_forest]
            sizes = tuple(order.size for order in orders)
            n_trees = sum(map(len, by_forest.values()))
            space = Workspace(n_trees, sizes, self._tuning, self._has_missing)
            batches.append(Batch(orders, list(by_forest.values()), space))
        return batches, [list(by_forest) for by_forest in jobs.values()]

    def _grow_round(self, first: int, count: int) -> Iterator[tuple[int, GrownTrees]]:
        batches, numbers = self._batches(first, count)
        for own_numbers, grown in zip(numbers, grow_batches(self._card, batches), strict=True):
            yield from zip(own_numbers, grown, strict=True)

    def _memory_error(self, tree: int) -> GpuMemoryError:
        space = self._batches(tree, 1)[0][0].space
        return GpuMemoryError(
            f"Growing one tree on {space.n_rows:,} rows needs {space.total_bytes():,} bytes of GPU"
            f" memory, and cuda:{self._card.index} has less free. {MEMORY_ADVICE}"
        )

    def _join(self, order: Order, parts: list[GrownTrees]) -> Trees:
        """One forest, whose nodes and entries stay on the card until the host reads them."""
        nodes, entries, *counts = zip(*parts, strict=True)
        node_starts, entry_starts = (np.concatenate([[0], *own]).cumsum() for own in counts)
        whole = self._concatenate(nodes), self._concatenate(entries)
        trees = Trees(TreeArrays(*whole, node_starts, entry_starts, order.fold_starts), order.form)
        self._card.trees_on_card(trees)
        return trees

    def _concatenate(self, parts: tuple[Array, ...]) -> Array:
        return parts[0] if len(parts) == 1 else self._card.cupy.concatenate(parts)
