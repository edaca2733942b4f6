"""Labels recordings or images: here, on a cluster, or lazily in Dask's tasks."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ...core import Array, on_host, to_host, to_input_device
from ...engines import Workload, select_engine
from ...inputs.gpu import is_lazy
from ...inputs.positions import computed
from ...models.segmenter import Labeller
from .settings import RunSettings

CLUSTER_CHUNK_VALUES = 2**22  # of X, that a worker is sent at a time


def tiled_predict(
    settings: RunSettings, labeller: Labeller, arrays: list[Array]
) -> list[list[Array]]:
    """Returns the labeller's results for each array, of shape (height, width, n_channels)."""
    results = {}
    if settings.client is not None:
        for index, X in enumerate(arrays):
            if not is_lazy(X) and X.size > CLUSTER_CHUNK_VALUES:
                results[index] = _label_on_cluster(settings, labeller.suited_to(X), X)
        settings = replace(settings, client=None, device="cpu")
    results |= {
        index: _label_lazily(labeller, X, settings.device)
        for index, X in enumerate(arrays)
        if is_lazy(X)
    }
    if left := [index for index in range(len(arrays)) if index not in results]:
        seconds = (
            sum(prod(arrays[index].shape[:2]) for index in left) * labeller.model.position_seconds
        )
        first = min((arrays[index] for index in left), key=on_host)  # one on a GPU, if any is
        with replace(settings, engine="native").start_engine(first, Workload(seconds)) as engine:
            for index in engine.progress.steps("Labelling", left):
                results[index] = labeller.suited_to(arrays[index]).label(engine, arrays[index])
    return [results[index] for index in range(len(arrays))]


def _label_on_cluster(settings: RunSettings, labeller: Labeller, X: Array) -> list[Array]:
    import dask.array

    chunks = dask.array.core.normalize_chunks(
        ("auto", "auto", -1), X.shape, CLUSTER_CHUNK_VALUES, "u1"
    )
    lazy = _label_lazily(
        labeller, dask.array.from_array(to_host(X), chunks, name=False), settings.device
    )
    with settings.using_client():
        return [to_input_device(result, X) for result in dask.compute(*lazy)]


def _label_lazily(labeller: Labeller, X: Any, device: str) -> list[Any]:
    """Each task reads its chunk with a margin, and stacks all its results along the last axis."""
    import dask.array

    stride, empty = labeller.model.reader.stride, labeller.empty_result
    down, across = map(_chunks, X.chunks, labeller.margin, (1, stride))
    depth = [
        room * (len(sizes) > 1) for room, sizes in zip(labeller.margin, (down, across), strict=True)
    ]
    width = prod(empty.shape[2:])
    joined = dask.array.map_overlap(
        partial(_label_chunk, labeller, device, depth, (down, across)),
        X.rechunk((down, across, -1)),
        depth=(*depth, 0),
        boundary="none",
        trim=False,
        allow_rechunk=False,
        chunks=(down, across, (labeller.n_results * width,)),
        meta=empty.reshape(0, 0, 0),
    )
    places = (
        slice(index * width, (index + 1) * width) if empty.ndim == 3 else index
        for index in range(labeller.n_results)
    )
    return [joined[:, :, place] for place in places]


def _chunks(given: tuple[int, ...], margin: int, stride: int) -> tuple[int, ...]:
    """Chunks like the given ones, but of whole cells and no shorter than the margin."""
    sizes, length, done, end = [], sum(given), 0, 0
    for size in given:
        end += size
        if min((cut := end // stride * stride) - done, length - cut) >= max(1, margin):
            sizes.append(cut - done)
            done = cut
    return *sizes, length - done


def _label_chunk(
    labeller: Labeller,
    device: str,
    depth: list[int],
    chunks: tuple[tuple[int, ...], ...],
    X: Array,
    block_id: Any = None,
) -> Array:
    X = computed(X)
    engine = select_engine(device, n_threads=1)  # Dask runs a task on each of its own threads
    with engine.active():
        labeller.suited_to(X, converts=False)  # a guess for each chunk would leave seams
        results = list(map(to_host, labeller.label(engine, X)))
    firsts = (room * (place > 0) for room, place in zip(depth, block_id, strict=False))
    core = (
        slice(first, first + sizes[place])
        for first, sizes, place in zip(firsts, chunks, block_id, strict=False)
    )
    return np.dstack(results)[tuple(core)]
