"""Compiles with the real NVRTC, which needs no GPU. CuPy has no public way to do that."""

import sys
from functools import cache

from deepforest_gpu.engines.cuda import kernels
from deepforest_gpu.trees.records import ENTROPY, GINI, SQUARED_ERROR

MODULES = {
    "shared": 0,
    "gini": GINI,
    "entropy": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "joint_gini": GINI | SQUARED_ERROR,
    "joint_entropy": ENTROPY | SQUARED_ERROR,
}


@cache
def compile_kernels(target, criteria):
    """Returns the assembler's report, and the PTX."""
    from cupy._core.core import assemble_cupy_compiler_options
    from cupy_backends.cuda.libs import nvrtc

    options = [*assemble_cupy_compiler_options(kernels.options()), "-ftz=true", "-default-device"]
    program = nvrtc.createProgram(kernels.source(criteria), "module.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*options, f"-arch={target}", "--ptxas-options=-v"])
    except nvrtc.NVRTCError:
        raise AssertionError(nvrtc.getProgramLog(program)) from None
    assert nvrtc.getCUBIN(program)
    return nvrtc.getProgramLog(program), nvrtc.getPTX(program).decode()


if __name__ == "__main__":
    for name, criteria in MODULES.items():
        print(name, compile_kernels(sys.argv[1], criteria)[0].rstrip("\0"), sep="\n")
