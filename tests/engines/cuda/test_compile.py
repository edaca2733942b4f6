"""The real NVRTC accepts the kernels, and Python's idea of their interface is the compiler's."""

import re
import subprocess

import numpy as np
import pytest
from emulator.library import HERE as EMULATOR
from emulator.library import find_kernels
from nvrtc import MODULES, compile_kernels, gather_spills
from problems import exercise_every_kernel

from deepforest_gpu.engines.cuda import abi as cuda_abi
from deepforest_gpu.engines.cuda import kernels
from deepforest_gpu.trees import node_format
from deepforest_gpu.utils import abi

# Each takes seconds. The variants share all code that depends on the architecture.
TARGETS = {
    (own, module)
    for own in (75, 80, 90, 120)
    for module in ("shared", "linear", "boosting", "random")
}
TARGETS |= {(80, module) for module in MODULES}
TARGETS |= {(75, "explaining"), (120, "explaining")}
TARGETS |= {(75, "oblique_extra_missing"), (90, "oblique_extra"), (120, "regression")}


@pytest.mark.parametrize(("architecture", "module"), sorted(TARGETS))
def test_every_kernel_compiles_with_no_spill_in_a_gather_loop(architecture, module):
    variant = MODULES[module]
    report, ptx, cubin = compile_kernels(f"sm_{architecture}", variant)
    wanted = find_kernels(kernels.source(variant), kernels.options())
    assert set(re.findall(r"Compiling entry function '(\w+)'", report)) == set(wanted)
    assert "warning" not in report
    assert not re.findall(r"fma\.|\.approx|div\.full", ptx)
    spills = gather_spills(cubin)
    if module in ("linear", "boosting", "explaining"):
        assert set(re.findall(r"(\d+) bytes (?:spill|stack)", report)) == {"0"}
    else:
        assert ("sum_classes" if module == "shared" else "split_in_blocks") in spills
    assert not any(spills.values())


@pytest.fixture(scope="module")
def ptx():
    return "".join(
        compile_kernels("sm_80", MODULES[name]).ptx
        for name in ("shared", "linear", "boosting", "explaining", "random")
    )


def test_every_launch_matches_its_compiled_signature(ptx, meter):
    def size(bits, length):
        return int(bits) // 8 * int(length or 1)

    signatures = {
        (
            name,
            tuple(size(*found) for found in re.findall(r"\.[bu](\d+) .*?(?:\[(\d+)\])?,?\n", text)),
        )
        for name, text in re.findall(r"\.entry (\w+)\((.*?)\)", ptx, re.S)
    }
    exercise_every_kernel()
    assert set(meter.launches) == signatures


def test_records_and_constants_match_the_kernels():
    claims = []
    for name, value in (vars(abi) | vars(cuda_abi) | vars(node_format)).items():
        if isinstance(value, np.dtype):
            struct = name.title().replace("_", "")
            claims.append(f"sizeof({struct}) == {value.itemsize}")
            for field, (dtype, offset) in value.fields.items():
                claims.append(f"offsetof({struct}, {field}) == {offset}")
                claims.append(f"sizeof({struct}::{field}) == {dtype.itemsize}")
        elif isinstance(value, int):
            claims.append(f"{name} == {value}")
    assert len(claims) > 100
    checks = "".join(f"static_assert({claim});\n" for claim in claims)
    files = "cuda_runtime.h", kernels.SHARED, kernels.LINEAR, kernels.BOOSTING, kernels.EXPLAINING
    includes = "".join(f'#include "{file}"\n' for file in files)
    growth = kernels.source(MODULES["random"])
    folders = [f"-I{folder}" for folder in (kernels.SOURCES / "cuda", EMULATOR)]
    subprocess.run(
        ["g++", "-std=c++17", "-fsyntax-only", *folders, "-xc++", "-"],
        input=f"{includes}{growth}{checks}",
        text=True,
        check=True,
    )
