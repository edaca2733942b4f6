"""Compiles CUDA source with g++ against the emulator, and launches its kernels."""

import ctypes
import hashlib
import itertools
import os
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / "build" / "emulator"
FLAGS = ["-std=c++17", "-O2", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
FLAGS += ["-fcf-protection=none", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"]
SANITIZERS = ["-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\((.*?)\)\s*)?(\w+)\(", re.DOTALL)


class KernelError(RuntimeError):
    pass


class Launch(ctypes.Structure):
    _fields_ = [
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("n_arguments", ctypes.c_size_t),
        ("arguments", ctypes.POINTER(ctypes.c_char_p)),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
        ("seed", ctypes.c_uint64),
    ]


def sanitized():
    return "libasan" in os.environ.get("LD_PRELOAD", "")


def find_kernels(code, options):
    """Maps each kernel to its launch bound, a C++ expression."""
    folders = [Path(option[2:]) for option in options if option.startswith("-I")]
    names = re.findall(r'#include "(\w+\.cu)"', code)
    included = [(folder / name).read_text() for folder in folders for name in names]
    found = KERNEL.findall("\n".join([code, *included]))
    return {name: bounds.split(",")[0] or "1024" for bounds, name in found}


@cache
def build(code, options):
    exports = "".join(
        f'EXPORT_KERNEL({name})\nextern "C" const unsigned most_threads_{name} = {bound};\n'
        for name, bound in find_kernels(code, options).items()
    )
    unit = f'#include "cuda_runtime.h"\n{code}\n{exports}'
    flags = [*FLAGS, f"-I{HERE}", *(option for option in options if option[:2] in ("-I", "-D"))]
    extra = SANITIZERS if sanitized() else []
    own_sources = [file.read_text() for file in sorted(HERE.glob("*.[ch]*"))]
    target = (
        CACHE / f"{hashlib.sha256(repr((unit, flags, extra, own_sources)).encode()).hexdigest()}.so"
    )
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            compile_ = ["env", "-u", "LD_PRELOAD", "g++", *flags]
            subprocess.run([*compile_, "-c", HERE / "scheduler.cpp"], cwd=folder, check=True)
            link = [*compile_, *extra, "-shared", "-Wl,-Bsymbolic", "scheduler.o", "-xc++", "-"]
            subprocess.run(link, input=unit, text=True, cwd=folder, check=True)
            (Path(folder) / "a.out").replace(target)
    return ctypes.CDLL(str(target))


_one_at_a_time = threading.Lock()
_seeds = itertools.count()


def launch(library, name, grid, block, arguments):
    """Each argument is the bytes of its value. Returns the bytes that __ldg read."""
    if block[0] > ctypes.c_uint.in_dll(library, f"most_threads_{name}").value:
        raise KernelError(f"{name}: more threads than its launch bound")
    settings = Launch(
        (*grid, 1, 1)[:3],
        (*block, 1, 1)[:3],
        len(arguments),
        (ctypes.c_char_p * len(arguments))(*arguments),
        (ctypes.c_size_t * len(arguments))(*map(len, arguments)),
        next(_seeds),
    )
    function = getattr(library, f"launch_{name}")
    function.restype = ctypes.c_char_p
    bytes_read = ctypes.c_uint64.in_dll(library, "bytes_read")
    with _one_at_a_time:
        bytes_read.value = 0
        failure = function(ctypes.byref(settings))
        if failure:
            raise KernelError(f"{name}: {failure.decode()}")
        return bytes_read.value
