"""Runs Python under AddressSanitizer and UndefinedBehaviorSanitizer."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from emulator.compiler import CACHE

KERNELS = Path(__file__).parents[2] / "kernels"
CHECKS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-sanitize=vptr"]
# Undefined behaviour ends in "Illegal instruction". Without this it is named, but builds slowly.
CHECKS += ["-fsanitize-undefined-trap-on-error"]


def run_sanitized(code):
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    settings = {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0",
    }
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )


def build_cpu_kernels():
    """Returns the path of a sanitized twin of the extension. Unoptimised, it builds far sooner."""
    import nanobind

    sources = b"".join(file.read_bytes() for file in sorted(KERNELS.rglob("*.*")))
    digest = hashlib.sha256(sources + repr((sys.version, nanobind.__version__)).encode())
    target = CACHE / f"native_{digest.hexdigest()}" / "native.so"
    if not target.exists():
        # The package reads the kernels' sources from beside its extension.
        shutil.copytree(
            KERNELS, target.with_name("kernels"), ignore=lambda *_: ["cpu"], dirs_exist_ok=True
        )
        library = Path(nanobind.source_dir())
        folders = nanobind.include_dir(), library.parent / "ext/robin_map/include"
        flags = [f"-I{own}" for own in (*folders, sysconfig.get_paths()["include"])]
        flags += ["-std=c++17", "-fPIC", "-pipe", "-ffp-contract=off", "-fvisibility=hidden"]
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            # Nanobind's own source needs no checks.
            subprocess.run(
                ["g++", *flags, "-c", library / "nb_combined.cpp"], cwd=folder, check=True
            )
            # Each unit compiles the library's templates anew, so there are only two.
            for source in sorted(KERNELS.glob("cpu/**/*.cpp")):
                unit = "bindings.cpp" if source.parent.name == "bindings" else "kernels.cpp"
                with Path(folder, unit).open("a") as file:
                    print(f'#include "{source}"', file=file)
            files = "nb_combined.o", "bindings.cpp", "kernels.cpp"
            subprocess.run(["g++", *flags, *CHECKS, "-shared", *files], cwd=folder, check=True)
            (Path(folder) / "a.out").replace(target)
    return target


def use_cpu_kernels(path):
    """Must come before the package is imported."""
    spec = importlib.util.spec_from_file_location("deepforest_gpu._native", path)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
