from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

N_EDGES: int
SUMMARY_WORDS: int
BOOSTING_TILE: int
MAX_RUN_ROWS: int

def address(array: NDArray[Any], /) -> int: ...
def set_malloc_thresholds(mapped_bytes: int, kept_bytes: int, /) -> None: ...
def return_freed_memory() -> None: ...
def summarize(values: NDArray[Any], summaries: NDArray[np.uint64], n_threads: int, /) -> None: ...
def place_edges(
    sample: NDArray[Any],
    summaries: NDArray[np.uint64],
    edges: NDArray[np.float64],
    n_threads: int,
    /,
) -> None: ...
def bin(
    values: NDArray[Any], edges: NDArray[np.float64], codes: NDArray[np.uint8], n_threads: int, /
) -> None: ...
def grow(
    records: tuple[bytes, ...],
    starts: NDArray[np.int64],
    direct_rows: int,
    cached_bytes: int,
    may_copy: bool,
    n_threads: int,
    report: Callable[[float], None],
    /,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def mark_in_bag(
    records: tuple[bytes, ...], in_bag: NDArray[np.uint32], n_threads: int, /
) -> None: ...
def sum_classes(
    evaluation: bytes, sums: NDArray[np.uint64], n_threads: int, report: Callable[[float], None], /
) -> None: ...
def sum_targets(
    evaluation: bytes,
    moments: NDArray[np.uint64],
    n_threads: int,
    report: Callable[[float], None],
    /,
) -> None: ...
def find_leaves(
    evaluation: bytes,
    leaves: NDArray[np.uint32],
    n_threads: int,
    report: Callable[[float], None],
    /,
) -> None: ...
def relatives(
    forest: bytes, siblings: bool, starts: NDArray[np.int64], n_threads: int, /
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def number_nodes(forest: bytes, numbers: NDArray[np.uint32], n_threads: int, /) -> None: ...
def fill_entropy_terms(terms: NDArray[np.int32], /) -> None: ...
def encode(sums: NDArray[np.uint64], codes: NDArray[np.uint8], /) -> None: ...
def vote(
    sums: NDArray[np.uint64], weight: int, floor: int, votes: NDArray[np.uint64], /
) -> None: ...
def tally_errors(
    sums: NDArray[np.uint64],
    labels: NDArray[np.uint16],
    weights: NDArray[np.uint64] | None,
    tallies: NDArray[np.uint64],
    /,
) -> None: ...
def feature_gains(
    forest: bytes,
    entropy: bool,
    target_weight: float,
    squared: bool,
    gains: NDArray[np.float64],
    n_threads: int,
    /,
) -> None: ...
def node_contents(forest: bytes, tree: int, out: NDArray[np.float64], /) -> None: ...
def to_preorder(
    forest: bytes, first_tree: int, starts: NDArray[np.int64], /
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def from_preorder(
    nodes: NDArray[np.uint64],
    entries: NDArray[np.uint32],
    shape: int,
    n_targets: int,
    starts: NDArray[np.int64],
    /,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def are_valid(forest: bytes, /) -> bool: ...
def exponentiate(sums: NDArray[np.uint64], /) -> None: ...
def count_leaves(counting: bytes, n_threads: int, /) -> None: ...
def credit_windows(counting: bytes, out: NDArray[np.int16], n_threads: int, /) -> None: ...
def project_windows(record: bytes, max_vector_bits: int, n_threads: int, /) -> None: ...
def apply_filters(record: bytes, max_vector_bits: int, n_threads: int, /) -> None: ...
def multiply(product: bytes, max_vector_bits: int, n_threads: int, /) -> None: ...
def standardize(codes: NDArray[np.uint8], scales: NDArray[np.int16], n_threads: int, /) -> None: ...
def descend(block: bytes, n_threads: int, /) -> None: ...
def boost(
    boosting: bytes,
    min_thread_codes: int,
    n_threads: int,
    /,
    grows_fold: Callable[[int], bool] | None = None,
) -> None: ...
def boost_with_peers(
    models: list[tuple[bytes, int, int, NDArray[np.uint8]]],
    all_reduce: Callable[[bytearray], object],
    min_thread_codes: int,
    n_threads: int,
    /,
) -> None: ...
def sum_margins(sums: bytes, n_threads: int, /) -> None: ...
def node_deltas(
    forest: bytes,
    of_classes: bool,
    scale: float,
    starts: NDArray[np.int64],
    means: NDArray[np.float64],
    n_threads: int,
    /,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def forest_paths(
    forest: bytes,
    of_classes: bool,
    first_tree: int,
    scale: float,
    max_bytes: int,
    means: NDArray[np.float64],
    /,
) -> tuple[int, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]: ...
def boosted_paths(
    trees: bytes,
    covers: NDArray[np.uint16],
    first_tree: int,
    scale: float,
    max_bytes: int,
    means: NDArray[np.float64],
    /,
) -> tuple[int, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]: ...
def credit_forest(job: bytes, n_threads: int, /) -> None: ...
def credit_boosted(job: bytes, n_threads: int, /) -> None: ...
def credit_paths(job: bytes, n_threads: int, /) -> None: ...
def credit_ferns(job: bytes, n_threads: int, /) -> None: ...
def spread_lines(job: bytes, n_threads: int, /) -> None: ...
