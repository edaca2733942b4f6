"""Between the core's dataclasses and JSON with named arrays.

Decoding follows the types that the caller expects, so a file never names code to run. Field names
are thus part of the format: renaming one needs a new version, and a migration.
"""

import dataclasses
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ..trees.arrays import Trees
from .file import Tensors
from .packing import PackedTrees

# What NDArray[...] is made of differs between NumPy's releases, so hints are only compared.
ARRAY_OF: Any = NDArray
ARRAY = get_origin(ARRAY_OF[np.uint8])


class Codec:
    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(self.tensors))
            self.tensors[name] = np.ascontiguousarray(value)
            return {"tensor": name}
        if isinstance(value, Trees):
            return self.encode(PackedTrees.of(value))
        if names := _field_names(type(value)):
            return {name: self.encode(getattr(value, name)) for name in names}
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    def decode(self, stored: Any, expected: Any) -> Any:
        origin, arguments = get_origin(expected), get_args(expected)
        if origin is UnionType:
            is_none = stored is None and NoneType in arguments
            return None if is_none else self.decode(stored, arguments[0])
        if expected is Any or origin is ARRAY:
            tensor = self.tensors[stored["tensor"]]
            if origin is ARRAY and expected != ARRAY_OF[tensor.dtype.type]:
                raise ValueError(f"an array has type {tensor.dtype}")
            return tensor
        if origin in (list, tuple):
            items = _of_type(stored, list)
            if origin is list or arguments[-1] is ...:
                arguments = arguments[:1] * len(items)
            return origin(self.decode(*pair) for pair in zip(items, arguments, strict=True))
        if expected is Trees:
            return self.decode(stored, PackedTrees).unpacked()
        if names := _field_names(expected):
            hints = get_type_hints(expected)
            return expected(*(self.decode(stored[name], hints[name]) for name in names))
        return _of_type(stored, expected)


def _field_names(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))


def _of_type(stored: Any, expected: type) -> Any:
    if type(stored) is not expected:
        raise ValueError(f"it has a {type(stored).__name__} in place of a {expected.__name__}")
    return stored
