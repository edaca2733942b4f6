"""The emulator catches the faults that it is there to catch, and our kernels have none of them."""

from pathlib import Path

import numpy as np
import pytest
from emulator import fake_cupy
from emulator.library import KernelError
from sanitizers import run_sanitized

FAULTS = Path(__file__).parent / "emulator" / "faults.cu"


def run(name, *arguments, grid=1, threads=64):
    out = fake_cupy.zeros(64, np.uint32)
    kernel = fake_cupy.RawModule(code=FAULTS.read_text()).get_function(name)
    kernel((grid,), (threads,), (out, *arguments))
    return out.get()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("skips_a_barrier", {}, "divergent barrier"),
        ("splits_a_ballot", {}, "divergent warp"),
        ("reads_fresh_shared", {"grid": 0}, "invalid grid"),
        ("reads_fresh_shared", {"threads": 128}, "launch bound"),
        ("reverses", {}, "number of arguments"),
    ],
)
def test_faulty_launches_are_reported(name, settings, message):
    with pytest.raises(KernelError, match=message):
        run(name, **settings)


def test_arguments_of_the_wrong_type_are_refused():
    with pytest.raises(KernelError, match="wrong size"):
        run("reverses", np.int64(1))
    with pytest.raises(TypeError):
        run("reverses", 1)


def test_a_missing_barrier_gives_a_wrong_result():
    np.testing.assert_array_equal(run("reverses", np.int32(1)), np.arange(64)[::-1])
    assert (run("reverses", np.int32(0)) != np.arange(64)[::-1]).any()


def test_fresh_memory_is_poisoned_for_every_block():
    assert (run("reads_fresh_shared", grid=3) == 0xA5A5A5A5).all()
    assert (fake_cupy.empty(4, np.uint8).get() == 0xA5).all()


def test_blocks_run_in_shuffled_order():
    order = run("lists_blocks", grid=63).tolist()[1:]
    assert order != sorted(order) == list(range(63))


def test_the_stand_in_refuses_host_arrays():
    array = fake_cupy.zeros(3, np.uint8)
    for mix in (np.asarray, lambda a: np.ones(3) + a, lambda a: a.__setitem__(..., np.ones(3))):
        with pytest.raises(TypeError):
            mix(array)


def test_the_sanitizer_catches_an_overrun():
    result = run_sanitized("import test_emulator; test_emulator.run('overruns')")
    assert "heap-buffer-overflow" in result.stderr


def test_the_kernels_are_clean_under_the_sanitizers():
    chosen = "missing-random-oblique or images-extra-quadratic or shallow-random or every_kernel"
    chosen += " or every_feature-extra or weighted_windows-random or joint_entropy-extra"
    arguments = ["-q", "-x", "--emulate", "-m", "cuda", "-k", chosen, "test_engines.py"]
    result = run_sanitized(f"import pytest; raise SystemExit(pytest.main({arguments}))")
    assert result.returncode == 0, result.stdout + result.stderr
