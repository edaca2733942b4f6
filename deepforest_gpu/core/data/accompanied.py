"""The base of tables that carry something more beside their numbers."""

from typing import Any


class Accompanied:
    """It has the shape and the type of its `values`."""

    values: Any
    ndim = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def __len__(self) -> int:
        return len(self.values)
