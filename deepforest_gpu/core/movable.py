"""A fitted model's arrays, which stay on the GPU that made them until the host reads them."""

from typing import Any, Generic, TypeVar

from .arrays import to_host

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])  # a NamedTuple


class Movable(Generic[Arrays]):
    """A model whose arrays, in `stored`, are downloaded from a GPU only when they are needed."""

    def __init__(self, stored: Arrays) -> None:
        self.stored = stored

    @property
    def arrays(self) -> Arrays:
        """The arrays, on the host."""
        self.move_to_host()
        return self.stored

    def move_to_host(self) -> None:
        if "_on_host" not in vars(self):
            downloaded = type(self.stored)(*map(to_host, self.stored))
            # If another thread came first, native code may be reading its copy by address.
            vars(self).setdefault("_on_host", downloaded)
        self.stored = vars(self)["_on_host"]

    def __getstate__(self) -> dict[str, Any]:
        """Moves the arrays to the host first, since another process may not have this GPU."""
        self.move_to_host()
        return vars(self)
