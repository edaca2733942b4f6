"""The working memory that a fit needs, worked out before it starts."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..engines.base import Engine
from ..tasks.base import Task
from ..trees.answers import Answers
from ..trees.binning import BLOCK_COLUMNS, SAMPLE_ROWS
from ..trees.partitioned import Partitioned
from ..trees.records import Array
from ..trees.size import TreeSize
from ..trees.sparse import BLOCK_VALUES, SparseTable

UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
FEWER_SAMPLES = "the number of samples"


def check_memory_limit(value: Any) -> float:
    """In bytes. None is infinity."""
    if value is None:
        return math.inf
    n_bytes = float(value) if isinstance(value, Real) and not isinstance(value, bool) else 0.0
    if isinstance(value, str) and (
        found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmgt]i?|)b?", value.strip().lower())
    ):
        n_bytes = float(found[1]) * UNITS[found[2]]
    if not n_bytes >= 1:
        raise ValueError(
            f"memory_limit must be None, a number of bytes or a size such as '2GB', not {value!r}."
        )
    return n_bytes


@dataclass(frozen=True)
class Need:
    n_bytes: int
    what: str
    lower: str = FEWER_SAMPLES
    passing: bool = False  # then it is freed before the next such need arises


def allot(engine: Engine, setting: Any, needs: Iterator[Need]) -> None:
    """Gives the engine the room that is left beside what is held, or refuses the fit."""
    limit = check_memory_limit(setting)
    if limit == math.inf:
        return
    listed = list(needs)
    held = [need for need in listed if not need.passing]
    passing = max((need for need in listed if need.passing), key=lambda need: need.n_bytes)
    n_held = sum(need.n_bytes for need in held)
    if n_held + passing.n_bytes > limit:
        largest = max(*held, passing, key=lambda need: need.n_bytes)
        raise MemoryError(
            f"This fit needs {n_held + passing.n_bytes:,} bytes of working memory on"
            f" {engine.device}, but memory_limit is {int(limit):,}. The largest part,"
            f" {largest.n_bytes:,} bytes, is for {largest.what}. Raise memory_limit, or lower"
            f" {largest.lower}."
        )
    engine.room = limit - n_held


def for_input(X: Array, n_columns: int, is_copy: bool) -> Iterator[Need]:
    """To bin the samples that have weight."""
    n_values, width = math.prod(X.shape), min(n_columns, BLOCK_COLUMNS)
    block, itemsize = min(n_values, BLOCK_VALUES), X.dtype.itemsize
    if isinstance(X, SparseTable):
        block *= 1 + 2 * itemsize
    elif isinstance(X, Partitioned):
        block = n_values  # without a cluster, codes wait here
    elif is_copy:
        yield Need(n_values * itemsize, "a copy of the samples that trees learn from")
    sample = min(n_values // n_columns, SAMPLE_ROWS) * (width * itemsize + 32)
    yield Need(max(sample + 6200 * width, 2 * block), "binning", "the number of features", True)


def for_training(answers: Answers, n_folds: int) -> Iterator[Need]:
    copies = max(1, n_folds - 1)  # a sample is listed for each fold that trains on it
    is_weighted = answers.fixed_weights is not None
    each = 6 + 4 * copies + is_weighted * (24 + 8 * copies) + 16 * answers.n_targets
    yield Need(len(answers) * each, "answers and folds", f"cv or {FEWER_SAMPLES}")
    dealing = max(36, 16 + copies * (4 + 16 * is_weighted))
    yield Need(len(answers) * dealing, "dealing out folds", passing=True)


def for_trees(engine: Engine, sizes: Sequence[TreeSize], lower: str) -> Iterator[Need]:
    for size in sizes:
        what = f"one tree on {size.n_rows:,} rows"
        yield Need(engine.tree_bytes(size), what, lower, passing=True)


def for_vectors(task: Task, n_samples: int, n_vectors: int) -> Iterator[Need]:
    """A level's outputs, its vote, and the votes of the last and the best level."""
    kept, making = (n_samples * task.width * own for own in task.entry_bytes)
    yield Need(2 * kept, "the levels' votes")
    making = making if making > kept else 0
    lower = f"the number of forests or {FEWER_SAMPLES}"
    yield Need((n_vectors + 1) * kept + making, "a level's vectors", lower, passing=True)
