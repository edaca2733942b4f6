"""The real NVRTC accepts the kernels, and Python's idea of their interface is the compiler's."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from emulator.library import HERE as EMULATOR
from emulator.library import find_kernels
from nvrtc import FILES, MODULES, compile_kernels, gather_spills
from problems import all_kernels, run_small_fit

from deepforest_gpu.core import abi
from deepforest_gpu.core.structs import ARRAY_LENGTHS, read_fields, struct
from deepforest_gpu.core.trees import node_format
from deepforest_gpu.encoders.scan.signals import TOP_VALUE
from deepforest_gpu.engines import elementwise
from deepforest_gpu.engines.cuda import abi as cuda_abi
from deepforest_gpu.engines.cuda import kernels

pytestmark = pytest.mark.slow

# Each takes seconds, so these cover every module and every architecture, but not every pair. They
# differ little: sm_75 finds a warp's minimum in its own way, and sm_120 has a newer compiler.
ARCHITECTURES = dict.fromkeys(MODULES, (90, 120)) | {
    "scanning": (75, 120),
    "filtering": (75, 120),
    "linear": (80, 120),
    "explaining": (80, 120),
    "categories": (80,),
    "random": (90,),
    "oblique_extra": (90,),
    "oblique_extra_missing": (75,),
    "regression": (120,),
    "entropy": (75,),
    "joint_gini": (80,),
    "joint_entropy": (80,),
}


@pytest.mark.parametrize(
    ("module", "architecture"), [(name, own) for name in MODULES for own in ARCHITECTURES[name]]
)
def test_every_kernel_compiles_with_no_spill_in_a_gather_loop(architecture, module):
    variant = MODULES[module]
    report, ptx, cubin = compile_kernels(f"sm_{architecture}", variant)
    wanted = find_kernels(kernels.source(variant), kernels.options())
    assert set(re.findall(r"Compiling entry function '(\w+)'", report)) == set(wanted)
    assert "warning" not in report
    assert not re.findall(r"fma\.|\.approx|div\.full", ptx)
    if module != "shared" and variant in FILES:  # these spill nowhere, so need no disassembly
        assert set(re.findall(r"(\d+) bytes (?:spill|stack)", report)) == {"0"}
        return
    spills = gather_spills(cubin)
    assert ("sum_classes" if module == "shared" else "split_in_blocks") in spills
    assert not any(spills.values())


@pytest.fixture(scope="module")
def ptx():
    names = [name for name, module in MODULES.items() if module in FILES or name == "random"]
    return "".join(
        compile_kernels(f"sm_{ARCHITECTURES[own][0]}", MODULES[own]).ptx for own in names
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
    run_small_fit()
    assert set(meter.launches) == signatures and set(meter.launch_counts()) == all_kernels()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_accepts_the_kernels_too():
    """Unlike NVRTC, it includes CUDA's own headers, whose names can clash with ours."""
    script = Path(__file__).parents[3] / "scripts" / "nvcc_check.sh"
    front_end = "--fdevice-syntax-only"  # the rest of nvcc is the same as NVRTC's
    is_offered = front_end in subprocess.check_output(["nvcc", "--help"], text=True)
    subprocess.run([script, "-ptx", "-arch=compute_80", *[front_end] * is_offered], check=True)


def claims_of(name):
    """What the compiler must find of a struct, and of the structs within it."""
    yield f"sizeof({name}) == {struct(name).itemsize}"
    for field in read_fields(name):
        dtype, offset = struct(name).fields[field.name]
        yield f"offsetof({name}, {field.name}) == {offset}"
        yield f"sizeof({name}::{field.name}) == {dtype.itemsize}"
        if dtype.kind == "f":
            yield f"decltype({name}::{field.name})(0.5) > 0"
        if field.dtype.names:
            yield from claims_of(field.type_name)


def test_records_and_constants_match_the_kernels():
    claims = []
    layouts = elementwise.DUAL_BLOCK, elementwise.WINDOW_PROJECTION, elementwise.FILTERING
    for layout in *layouts, *elementwise.KERNELS.values():
        claims += claims_of(name := layout.struct_name)
        for field, (_, pack) in zip(read_fields(name), layout._packers, strict=True):
            if field.is_pointer:
                n_items = {"Estimate": 2, "Moments": 4, "FernTest": 14}.get(field.type_name, 1)
                claims.append(f"sizeof(*{name}::{field.name}) == {n_items * pack.args[0].itemsize}")
    python = "".join(path.read_text() for path in Path(abi.__file__).parents[1].rglob("*.py"))
    names = set(re.findall(r'\b(?:record|struct)\(\s*"(\w+)"', python))
    assert {"View", "Growth", "Task"} < names
    claims += [claim for name in names for claim in claims_of(name)]
    twins = vars(abi) | vars(cuda_abi) | vars(node_format) | vars(elementwise)
    for name, value in (twins | ARRAY_LENGTHS | {"TOP_VALUE": TOP_VALUE}).items():
        if isinstance(value, int) and not isinstance(value, bool) and name.isupper():
            claims.append(f"{name} == {value}")
    assert len(claims) > 1000
    checks = "".join(f"static_assert({claim});\n" for claim in claims)
    files = "cuda_runtime.h", *FILES
    includes = "".join(f'#include "{file}"\n' for file in files)
    growth = kernels.source(MODULES["random"])
    folders = [f"-I{folder}" for folder in (kernels.SOURCES / "cuda", EMULATOR)]
    subprocess.run(
        ["g++", "-std=c++17", "-fsyntax-only", *folders, "-xc++", "-"],
        input=f"{includes}{growth}{checks}",
        text=True,
        check=True,
    )
