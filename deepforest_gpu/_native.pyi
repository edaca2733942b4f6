from typing import Any

import numpy as np
from numpy.typing import NDArray

N_EDGES: int
SUMMARY_WORDS: int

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
    view: bytes,
    training: bytes,
    spec: bytes,
    jobs: bytes,
    node_starts: NDArray[np.int64],
    entry_starts: NDArray[np.int64],
    direct_rows: int,
    cached_bytes: int,
    n_threads: int,
    /,
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
def evaluate(
    forest: bytes,
    view: bytes,
    pooling: bytes,
    folds: NDArray[np.uint32] | None,
    sums: NDArray[np.uint64],
    n_threads: int,
    /,
) -> None: ...
def encode(sums: NDArray[np.uint64], codes: NDArray[np.uint8], /) -> None: ...
def vote(sums: NDArray[np.uint64], votes: NDArray[np.uint64], /) -> None: ...
def tally_errors(
    sums: NDArray[np.uint64], labels: NDArray[np.uint16], tallies: NDArray[np.uint64], /
) -> None: ...
