"""The kernels of kernels/elementwise, which are written once and run on any engine.

Each `ELEMENTWISE(name, Struct)` or `SCATTERING(name, Struct)` there becomes an attribute of this
module, such as `add_rows`. It takes the struct's fields as keyword arguments. Its header describes
them, and its grid.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Record, address
from ..core.structs import NUMBER_TYPES, SOURCES, Field, read_fields, struct

if TYPE_CHECKING:
    from .base import Engine


CHUNK_ROWS, CHUNK_WORDS, TRIED_WINDOWS = 64, 128, 32
IS_ACTIVE, IS_NEAR, N_EXTREMES = 1, 2, 14
DECLARATION = re.compile(r"\n(?:ELEMENTWISE|SCATTERING)\((\w+), (.+)\)")
# An array of one of these structs is given as an array of their fields, which are of one type.
ITEM_TYPES = NUMBER_TYPES | {"Estimate": "float64", "Moments": "uint64", "FernTest": "int16"}
# Arrays that a kernel reads as another type of the same size.
GIVEN_TYPES: dict[str, dict[str, type]] = {
    "CountPlaces": {"is_counted": np.bool_},
    "MergeCopies": {"sums": np.int64},
    "ShrunkMeans": dict.fromkeys(["sizes", "sums", "prior_sizes", "prior_sums"], np.int64),
    "SumByPart": {"sums": np.int64},
    "SumCredits": {"sums": np.int64},
}


class Layout:
    """Packs arrays and numbers into one kind of struct, and checks the arrays' types on the way."""

    def __init__(self, name: str) -> None:
        self.struct_name, self.dtype = name, struct(name)
        given = GIVEN_TYPES.get(name, {})
        self._packers = [(one.name, _packer(one, given.get(one.name))) for one in read_fields(name)]

    def pack(self, arguments: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(
            [pack(arguments[name]) if pack else arguments[name] for name, pack in self._packers]
        )

    def record(self, arguments: Mapping[str, Any]) -> Record:
        """Packs the arguments. The caller must keep the arrays alive until the kernel has run."""
        return np.array([self.pack(arguments)], self.dtype)


def _packer(field: Field, item_type: DTypeLike | None) -> Callable[[Any], Any] | None:
    """Returns the function that converts an argument for this field, or None for a number."""
    if field.is_pointer:
        return partial(_pack_pointer, np.dtype(item_type or ITEM_TYPES[field.type_name]))
    match field.type_name.removesuffix(">").split("<"):
        case ["Matrix", item]:
            return partial(_pack_matrix, np.dtype(ITEM_TYPES[item]))
        case ["Numbers"]:
            return lambda array: (address(array), *array.strides, array.itemsize)
        case ["Images"]:
            return lambda array: (address(array), *array.strides, *array.shape[1:], array.itemsize)
    return None if field.type_name in NUMBER_TYPES else Layout(field.type_name).pack


def _pack_pointer(wanted: np.dtype[Any], array: Array | None) -> int:
    if array is None:
        return 0
    if array.dtype != wanted or not array.flags.c_contiguous:
        raise TypeError(f"Expected {wanted} in C order, not {array.dtype} at {array.strides}.")
    return address(array)


def _pack_matrix(wanted: np.dtype[Any], array: Array) -> tuple[int, ...]:
    if array.dtype != wanted:
        raise TypeError(f"Expected {wanted}, not {array.dtype}.")
    down, across = array.strides
    return address(array), down // wanted.itemsize, across // wanted.itemsize


class Elementwise(Layout):
    """One kernel. `module` is the file of kernels/cuda that compiles it for a GPU."""

    def __init__(self, module: str, name: str, struct_name: str) -> None:
        super().__init__(struct_name)
        self.module, self.name = module, name

    def __call__(
        self, engine: "Engine", grid: int | tuple[int, int], /, cost: int = 1, **arguments: Any
    ) -> None:
        """A number is a grid of one row. `cost` is about how many values each element reads."""
        n_rows, n_columns = grid if isinstance(grid, tuple) else (1, grid)
        if n_rows and n_columns:
            engine.run_elementwise(self, self.record(arguments), n_rows, n_columns, cost)


def _find_kernels() -> Iterator[Elementwise]:
    for module in SOURCES.glob("cuda/*module.cu"):
        for included in re.findall(r'#include "(.+)"', module.read_text(encoding="utf-8")):
            text = (module.parent / included).read_text(encoding="utf-8")
            for name, struct_name in DECLARATION.findall(text):
                yield Elementwise(module.name, name, struct_name)


DUAL_BLOCK = Layout("DualBlock")
WINDOW_PROJECTION, FILTERING = Layout("WindowProjection"), Layout("Filtering")
KERNELS = {kernel.name: kernel for kernel in _find_kernels()}
globals().update(KERNELS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Elementwise: ...
