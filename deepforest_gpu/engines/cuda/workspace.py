"""The sizes of the buffers in which a batch of trees grows."""

from dataclasses import dataclass

from ...trees.size import TreeSize
from .kernels import WARP, blocks_for
from .records import CHUNK_WARPS, CLASS_BLOCK_WARPS, N_CODES, TARGET_BLOCK_WARPS, TASK


@dataclass(frozen=True)
class Tuning:
    """Sizes that change speed and memory but never a tree. Tests lower them to prove it."""

    subtree_rows: int = 32  # at most 32
    warp_rows: int = 255  # at most 255
    block_rows: int = 16383  # at most 32,767
    chunk_rows: int = 4096  # a multiple of 32, and at most 65,536
    histogram_bytes: int = 2**28
    # These two keep a launch short: a card that drives a screen kills long ones.
    batch_rows: int = 2**27  # at 32 reads a row
    launch_walks: int = 2**27


@dataclass(frozen=True)
class Workspace:
    n_trees: int
    tree: TreeSize
    tuning: Tuning

    @property
    def n_rows(self) -> int:
        return self.n_trees * self.tree.n_rows

    @property
    def n_targets(self) -> int:
        return self.tree.n_targets

    @property
    def block_warps(self) -> int:
        """A block has a warp for each candidate; more than it can take go in equal groups."""
        most = TARGET_BLOCK_WARPS if self.n_targets else CLASS_BLOCK_WARPS
        n_candidates = self.tree.n_candidates
        return max(4, blocks_for(n_candidates, blocks_for(n_candidates, most)))

    @property
    def round_size(self) -> int:
        return blocks_for(self.tree.n_candidates, self.block_warps) * self.block_warps

    @property
    def histogram_nodes(self) -> int:
        """The large nodes that are counted at a time."""
        affordable = max(1, self.tuning.histogram_bytes // self._node_histogram_bytes)
        return min(affordable, self._most_nodes_above(self.tuning.block_rows))

    @property
    def subtree_capacity(self) -> int:
        """Room for the roots, and for two steps in which every open node has two tiny children."""
        return self.n_trees + 4 * self._most_nodes_above(self.tuning.subtree_rows)

    @property
    def _node_histogram_bytes(self) -> int:
        return self.round_size * (max(1, self.tree.n_classes) + 2 * self.n_targets) * N_CODES * 4

    def _most_nodes_above(self, n_rows: int) -> int:
        return self.n_trees * (self.tree.n_rows // (n_rows + 1))

    def buffer_bytes(self) -> dict[str, int]:
        tuning = self.tuning
        n_large = self._most_nodes_above(tuning.block_rows)
        n_chunks = n_large + self.n_rows // tuning.chunk_rows if n_large else 0
        sizes = {
            "rows": 2 * self.n_rows * (16 if self.n_targets else 8),
            "nodes": self.n_trees * self.tree.most_nodes * 8,
            "entries": self.n_trees * self.tree.most_entries * 4,
            "tree_sizes": self.n_trees * 8,
            "subtree_tasks": self.subtree_capacity * TASK.itemsize,
            "histograms": self.histogram_nodes * self._node_histogram_bytes,
            "extremes": n_large * self.n_targets * 8,
            "best": n_large * 8,
            "marks": n_chunks * tuning.chunk_rows // WARP * 4,
            "left_counts": n_chunks * CHUNK_WARPS * 4,
            "counts": 4 * 8,
        }
        for turn in (0, 1):  # a step reads one set of queues and fills the other
            sizes |= {
                f"large_tasks_{turn}": n_large * TASK.itemsize,
                f"first_chunks_{turn}": n_large * 4,
                f"block_tasks_{turn}": self._most_nodes_above(tuning.warp_rows) * TASK.itemsize,
                f"warp_tasks_{turn}": self._most_nodes_above(tuning.subtree_rows) * TASK.itemsize,
            }
        return sizes

    def total_bytes(self) -> int:
        return sum(self.buffer_bytes().values())
