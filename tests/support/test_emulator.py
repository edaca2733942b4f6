"""The emulator catches the faults that it is there to catch, and our kernels have none of them."""

from pathlib import Path

import cupy
import emulator
import numpy as np
import pytest
from emulator.library import KernelError
from problems import all_kernels, run_small_fit
from sanitizers import run_sanitized

FAULTS = Path(__file__).parent / "emulator" / "faults.cu"

pytestmark = pytest.mark.usefixtures("machine")


def run(name, *arguments, grid=1, threads=64, shared_mem=0):
    out = cupy.zeros(64, np.uint32)
    kernel = cupy.RawModule(code=FAULTS.read_text()).get_function(name)
    kernel((grid,), (threads,), (out, *arguments), shared_mem=shared_mem)
    return out.get()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("skips_a_barrier", {}, "divergent barrier"),
        ("splits_a_ballot", {}, "divergent warp"),
        ("reads_fresh_shared", {"grid": 2**31}, "invalid grid"),
        ("reads_fresh_shared", {"threads": 128}, "launch bound"),
        ("fills_dynamic_shared", {"shared_mem": 512}, "past its dynamic shared memory"),
        ("fills_dynamic_shared", {"shared_mem": 2**16}, "too much shared memory"),
        ("has_both_kinds_of_shared", {"shared_mem": 2**14 + 1}, "with its static part"),
        ("reverses", {}, "number of arguments"),
    ],
)
def test_faulty_launches_are_reported(name, settings, message):
    with pytest.raises(KernelError, match=message):
        run(name, **settings)


def test_a_kernel_is_charged_only_for_its_own_static_shared_memory():
    assert not run("has_both_kinds_of_shared", shared_mem=2**14).any()
    assert not run("fills_dynamic_shared", shared_mem=48 * 1024).any()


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
    assert (cupy.empty(4, np.uint8).get() == 0xA5).all()


def test_blocks_run_in_shuffled_order():
    order = run("lists_blocks", grid=63).tolist()[1:]
    assert order != sorted(order) == list(range(63))


def test_memory_of_another_card_is_refused(two_cards):
    with cupy.cuda.Device(1):
        elsewhere = cupy.zeros(64, np.uint32)
    kernel = cupy.RawModule(code=FAULTS.read_text()).get_function("lists_blocks")
    with pytest.raises(KernelError, match="another card"):
        kernel((1,), (32,), (elsewhere,))


def test_the_meter_counts_copies_and_waits(meter):
    array = cupy.asarray(np.arange(100.0)) * 2
    assert (meter.uploads, len(meter.cupy_launches), meter.waits) == ([800], 1, 0)
    assert array[:10].get().sum() == 90
    cupy.cuda.get_current_stream().synchronize()  # with nothing left to wait for
    assert (meter.downloads, meter.waits, meter.peak_bytes) == ([80], 1, 2048)


def test_a_full_card_gives_cupys_own_error(meter, machine):
    machine.leave_free(1000)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(1001, np.uint8)


# Without CuPy's pool, an overrun cannot hide in a neighbouring array.
WITHOUT_A_POOL = "import emulator; emulator.install(); import cupy; cupy.cuda.set_allocator(None); "


def test_the_sanitizer_catches_an_overrun():
    kernel = f"cupy.RawModule(code={FAULTS.read_text()!r}).get_function('overruns')"
    result = run_sanitized(f"{WITHOUT_A_POOL}{kernel}((1,), (64,), (cupy.zeros(64, 'uint32'),))")
    assert "heap-buffer-overflow" in result.stderr


def test_every_kernel_is_clean_under_the_sanitizers():
    result = run_sanitized(WITHOUT_A_POOL + "import test_emulator; test_emulator.sanitize()")
    assert result.returncode == 0, result.stdout + result.stderr


def sanitize():
    """Runs what `make gpu-check` gives compute-sanitizer, and then some odder shapes."""
    emulator.attach_cards()
    run_small_fit()
    assert set(emulator.machine.meter.launch_counts()) == all_kernels()
    chosen = "missing-random-oblique or images-extra-quadratic or shallow-random"
    chosen += " or every_feature-extra or weighted_windows-random or joint_entropy-extra"
    chosen += " or leaves_shares or leafs_credit or (products_are_exact and shape2)"
    chosen += " or (descends_to_the_same_bits and 230-True)"
    chosen += " or (same_trees and (deep or symmetric or softmax) and test_boosted)"
    chosen += " or projections_are_exact or responses_are_exact"
    files = (
        "encoders/test_filters",
        "engines/test_engines",
        "encoders/test_leaf_counts",
        "cascade/members/test_ridge",
        "cascade/members/test_boosted",
    )
    arguments = ["-q", "-x", "--emulate", "-m", "cuda", "-k", chosen]
    raise SystemExit(pytest.main([*arguments, *(f"../{file}.py" for file in files)]))
