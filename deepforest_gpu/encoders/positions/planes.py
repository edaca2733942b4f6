"""Runs the kernels of kernels/elementwise/position_planes.h on stacks of planes.

A stack is int16 (n_planes, height, width), in C order. Each result has its source's height and
width, and is right only where the source had all the neighbours that were read.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import Array
from ...engines import Engine, elementwise, upload_indices
from .tiles import Box, Shape, box_shape, margins, moved, padded_shape, whole_box

TOP_VALUE, SMOOTHING_REACH = 2**14 - 1, 2
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)  # down and across; the first is a recording's
LINE_SHAPES, IMAGE_SHAPES = (
    ("slopes", "bends"),
    ("slopes", "most_bends", "least_bends", "total_bends"),
)


def padded(engine: Engine, planes: Array, box: Box, margin: Shape, result: Array = None) -> Array:
    """Cuts out a box with a margin. The planes are mirrored where that reaches beyond them."""
    height, width = padded_shape(box_shape(box), margin)
    if result is None:
        result = engine.arrays.empty((len(planes), height, width), np.int16)
    elementwise.pad_planes(
        engine,
        (len(planes) * height, width),
        planes=planes,
        padded=result,
        height=planes.shape[1],
        width=planes.shape[2],
        top=box[0].start - margin[0],
        left=box[1].start - margin[1],
        padded_height=height,
        padded_width=width,
    )
    return result


def blurred(engine: Engine, planes: Array, distance: Shape) -> Array:
    """Each value's weighted mean with its neighbours at that distance."""
    result = engine.arrays.empty(planes.shape, np.int16)
    _run(engine, elementwise.blur_planes, planes, distance, blurred=result)
    return result


def shapes(engine: Engine, planes: Array, distance: Shape) -> Array:
    """The LINE_SHAPES or the IMAGE_SHAPES of the planes, one stack after another."""
    kernel = elementwise.shape_images if distance[0] else elementwise.shape_lines
    names = IMAGE_SHAPES if distance[0] else LINE_SHAPES
    result = engine.arrays.empty((len(names), *planes.shape), np.int16)
    _run(engine, kernel, planes, distance, **dict(zip(names, result, strict=True)))
    return result.reshape(-1, *planes.shape[1:])


def roughness(engine: Engine, planes: Array, distance: int) -> Array:
    """How sharply images bend in each of the DIRECTIONS, one stack after another."""
    result = engine.arrays.empty((len(DIRECTIONS), *planes.shape), np.int16)
    for (down, across), own in zip(DIRECTIONS, result, strict=True):
        offset = down * distance, across * distance
        _run(engine, elementwise.measure_roughness, planes, offset, roughness=own)
    return result.reshape(-1, *planes.shape[1:])


def smoothed(engine: Engine, planes: Array, n_axes: int) -> Array:
    """Whole planes, lightly blurred over SMOOTHING_REACH cells on each side."""
    whole, margin = whole_box(planes.shape), margins(n_axes, SMOOTHING_REACH)
    planes = padded(engine, planes, whole, margin)
    for _ in range(SMOOTHING_REACH):
        planes = blurred(engine, planes, margins(n_axes, 1))
    return padded(engine, planes, moved(whole, margin), (0, 0))


def gather(
    engine: Engine,
    planes: Array,
    cells: NDArray[Any],
    rows: NDArray[Any],
    table: Array,
    offsets: Array = None,
) -> None:
    """Copies what lies at some cells, each (down, across), to those rows of a table.

    A column takes one plane. Or with `offsets`, it takes what lies so many items after the cell.
    """
    if offsets is None:
        offsets = upload_indices(engine, np.arange(len(planes)) * planes[0].size)
    kernels = {
        1: elementwise.gather_codes,
        2: elementwise.gather_values,
        8: elementwise.gather_vectors,
    }
    kernels[table.itemsize](
        engine,
        (len(rows), len(offsets)),
        cost=8,
        planes=planes,
        places=upload_indices(engine, cells @ [planes.shape[2], 1]),
        offsets=offsets,
        rows=upload_indices(engine, rows),
        table=table,
    )


def _run(engine: Engine, kernel: Any, planes: Array, distance: Shape, **results: Array) -> None:
    down, across = distance[0] * planes.shape[2], distance[1]
    reach = down + abs(across)
    around = {"centres": planes.reshape(-1)[reach:], "down": down, "across": across}
    flat = {name: result.reshape(-1)[reach:] for name, result in results.items()}
    kernel(engine, planes.size - 2 * reach, around=around, **flat)
