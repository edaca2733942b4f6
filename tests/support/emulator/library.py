"""Builds CUDA source for the emulator, and runs its kernels."""

import ctypes
import itertools
import re
import subprocess
import threading
from functools import cache
from pathlib import Path

from .compiler import HERE, compile_file, compile_library, precompiled, sanitized
from .machine import machine

STRICT = ("-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas")
SANITIZERS = ("-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\((.*?)\)\s*)?(\w+)\s*\(", re.DOTALL)
ELEMENTWISE = re.compile(r"^(?:ELEMENTWISE|SCATTERING)\((\w+),", re.MULTILINE)
# These variants get only small problems, so to compile them is the cost: entropy, joint targets
# with splits on two features, and targets alone with quadratic splits.
RARE_GROWTH = re.compile(r"CRITERIA ([26]\n|5\n#define SHAPE [12]|4\n#define SHAPE 2)")


class KernelError(RuntimeError):
    pass


class Launch(ctypes.Structure):
    """As in scheduler.h."""

    _fields_ = [
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_size_t),
        ("n_arguments", ctypes.c_size_t),
        ("arguments", ctypes.c_void_p),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
        ("seed", ctypes.c_uint64),
        ("shared_arrays", ctypes.POINTER(ctypes.c_size_t)),
        ("n_shared_arrays", ctypes.c_size_t),
    ]


def find_kernels(code, options):
    """Maps each kernel to its launch bound, a C++ expression."""
    folders = [Path(option[2:]) for option in options if option.startswith("-I")]
    names = re.findall(r'#include "(\w+\.cu|\.\./elementwise/\w+\.h)"', code)
    paths = [folder / name for folder in folders for name in names]
    text = "\n".join([code, *(path.read_text() for path in paths if path.exists())])
    found = {name: bounds.split(",")[0] or "1024" for bounds, name in KERNEL.findall(text)}
    return found | dict.fromkeys(ELEMENTWISE.findall(text), "ELEMENTWISE_THREADS")


def _exports(code, options):
    kernels = find_kernels(code, options).items()
    return "".join(f"EXPORT_KERNEL({name}, {bound})\n" for name, bound in kernels)


@cache
def _scheduler():
    return str(compile_file((HERE / "scheduler.cpp").read_text(), ["-O2", *STRICT, "-c"], ".o"))


@cache
def build(code, options):
    """Our own kernels, unchanged, with warnings as errors."""
    level = "-O0" if RARE_GROWTH.search(code) else "-O1"
    flags = precompiled("cuda_runtime.h", *STRICT, *(SANITIZERS if sanitized() else [level]))
    wanted = [option for option in options if option[:2] in ("-I", "-D")]
    return compile_library(f"{code}\n{_exports(code, options)}", [*flags, *wanted, _scheduler()])


@cache
def build_for_cupy(code, include_folder, version):
    """A kernel that CuPy has generated. cupy_prelude.h takes the place of its includes."""
    code = re.sub(r"#include [<\"](cupy|cuda)/.*", "", code)
    code = re.sub(r"__shared__ (__align__\(\w+\) )?char", "alignas(16) __shared__ char", code)
    flags = "-w", "-fpermissive", f"-I{include_folder}", f"-DCUPY_{version.replace('.', '_')}"
    flags = precompiled("cupy_prelude.h", *flags, *["-O2"] * machine.optimizes)
    return compile_library(f"{code}\n{_exports(code, ())}", [*flags, _scheduler()])


@cache
def _shared_arrays(path):
    """The offset and size of each of a library's static shared arrays, which are thread-local."""
    symbols = subprocess.check_output(
        ["env", "-u", "LD_PRELOAD", "readelf", "-sW", path], text=True
    )
    found = set(re.findall(r": ([0-9a-f]+) +(\w+) TLS .*(?<!marker)$", symbols, re.MULTILINE))
    numbers = [number for offset, size in found for number in (int(offset, 16), int(size, 0))]
    return (ctypes.c_size_t * len(numbers))(*numbers), len(found)


_one_at_a_time = threading.Lock()
_seeds = itertools.count()


def launch(library, name, grid, block, shared_bytes, arguments, sizes):
    """Returns the bytes that __ldg read.

    `arguments` is the address of a list of pointers, as CUDA takes it. `sizes`, if known, are the
    bytes behind each, and are held to the kernel's signature.
    """
    listed = None if sizes is None else (ctypes.c_size_t * len(sizes))(*sizes)
    settings = Launch(grid, block, shared_bytes, len(sizes or ()), arguments, listed, next(_seeds))
    if shared_bytes:  # the compiler has checked static shared memory alone
        settings.shared_arrays, settings.n_shared_arrays = _shared_arrays(library._name)
    function = getattr(library, f"launch_{name}")
    function.restype = ctypes.c_char_p
    bytes_read = ctypes.c_uint64.in_dll(library, "bytes_read")
    with _one_at_a_time:
        bytes_read.value = 0
        if failure := function(ctypes.byref(settings)):
            raise KernelError(f"{name}: {failure.decode()}")
        return bytes_read.value
