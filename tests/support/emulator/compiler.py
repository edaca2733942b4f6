"""Compiles C++ with g++ into shared libraries, and keeps them on disk by their content."""

import ctypes
import fcntl
import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / "build" / "emulator"
FLAGS = ["-std=c++17", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
FLAGS += ["-fcf-protection=none", f"-I{HERE}"]
# The usual linker takes longer to read libstdc++ than the compiler takes for a small kernel.
LINKING = ["-shared", "-Wl,-Bsymbolic", *["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))]


def sanitized():
    return "libasan" in os.environ.get("LD_PRELOAD", "")


@cache
def _own_sources():
    return [path.read_text() for path in sorted(HERE.glob("*.[ch]*"))]


def compile_file(source, flags, suffix):
    """Returns the path of g++'s output. Processes that want the same file compile it once."""
    digest = hashlib.sha256(repr((source, flags, FLAGS, _own_sources())).encode()).hexdigest()
    target = CACHE / f"{digest}{suffix}"
    if target.exists():
        return target
    CACHE.mkdir(parents=True, exist_ok=True)
    with target.with_suffix(".cpp").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not target.exists():
            file.truncate(0)
            print(source, file=file, flush=True)
            draft = target.with_suffix(".draft")
            command = ["env", "-u", "LD_PRELOAD", "g++", *FLAGS, *flags, file.name, "-o", draft]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"g++ failed on {file.name}:\n{result.stderr[:4000]}")
            draft.replace(target)
    return target


def compile_library(source, flags):
    return ctypes.CDLL(str(compile_file(source, [*flags, *LINKING], ".so")))


@cache
def precompiled(header, *flags):
    """The flags that include a header from its compiled form. Most kernels are far smaller."""
    compiled = compile_file(f'#include "{header}"', [*flags, "-xc++-header"], ".h.gch")
    return [*flags, "-include", str(compiled.with_suffix(""))]
