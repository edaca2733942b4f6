"""Compiles the kernels once a process, and launches them."""

import hashlib
from pathlib import Path
from types import ModuleType
from typing import Any

from ... import _native

# The build installs the sources beside the extension.
SOURCES = Path(_native.__file__).parent / "kernels"
WARP = 32


def source(criteria: int = 0) -> str:
    """The kernels that grow trees by those criteria; with none, all the other kernels."""
    name = "growth_module.cu" if criteria else "module.cu"
    return f"#define CRITERIA {criteria}\n" + (SOURCES / "cuda" / name).read_text(encoding="utf-8")


def options() -> tuple[str, ...]:
    # CuPy's disk cache does not look inside included files, so their digest goes into its key.
    files = sorted(SOURCES.glob("*/*"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    # Without contraction, scores equal the CPU's bit for bit.
    return ("--std=c++17", "--fmad=false", f"-I{SOURCES / 'cuda'}", f"-DSOURCES_{digest}")


def blocks_for(n_items: int, per_block: int) -> int:
    return -(-n_items // per_block)


class Kernels:
    """Scalars must be NumPy scalars of the parameter's own type: CuPy checks nothing."""

    def __init__(self, cupy: ModuleType, criteria: int = 0) -> None:
        self._module = cupy.RawModule(code=source(criteria), options=options())
        self._functions: dict[str, Any] = {}

    def compile(self) -> None:
        self._module.compile()

    def launch(self, name: str, grid: int | tuple[int, int], threads: int, *arguments: Any) -> None:
        if name not in self._functions:
            self._functions[name] = self._module.get_function(name)
        self._functions[name](grid if isinstance(grid, tuple) else (grid,), (threads,), arguments)
