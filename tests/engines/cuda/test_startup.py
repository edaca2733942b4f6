"""When CUDA cannot be used, the user learns why and what to do."""

import multiprocessing
import re
import subprocess
import sys
import warnings

import cupy
import numpy as np
import pytest
from typer.testing import CliRunner

from deepforest_gpu import DeepForestClassifier, ForestClassifier, defaults
from deepforest_gpu.cli import app, doctor
from deepforest_gpu.engines.cuda import driver, startup
from deepforest_gpu.engines.cuml import library

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(400, 3)), RNG.integers(2, size=400)


def fit(device, n_estimators=1):
    return ForestClassifier(n_estimators=n_estimators, device=device, random_state=0).fit(X, Y)


def failing(error):
    def call(*_):
        raise error

    return call


FAULTS = {
    "no_driver": (driver, "load_library", failing(OSError()), "No NVIDIA driver.*--gpus all"),
    "no_card": (None, "status", 100, "sees no GPU.*CUDA_VISIBLE_DEVICES"),
    "driver_mismatch": (None, "status", 803, "error 803.*reboot"),
    "forked": (None, "status", 3, "spawn"),
    "old_driver": (None, "version", 11080, "driver is too old"),
    "cupy_for_newer_cuda": (cupy.cuda.runtime, "runtimeGetVersion", lambda: 14000, "for CUDA 14"),
    "cupy_for_13_on_12": (None, "version", 12040, r"built for CUDA 13.*\[cuda12\]"),
    "old_cupy": (cupy, "__version__", "13.6.0", r"CuPy 13.6.0 is older.*\[cuda13\]"),
    "no_cupy": (sys.modules, "cupy", None, r"CuPy is not installed.*\[cuda13\]"),
    "broken_cupy": (
        cupy.cuda.runtime,
        "runtimeGetVersion",
        failing(OSError("libcudart")),
        "libcudart",
    ),
    "no_nvrtc": (
        cupy.RawModule,
        "compile",
        failing(OSError("libnvrtc")),
        r"libnvrtc.*\[cuda13\]",
    ),
    "volta": (None, "capability", (7, 0), r"too old.*7\.0.*7\.5.*\[cuda12\]"),
    "pascal": (None, "capability", (6, 1), r"too old.*6\.1.*device='cpu'"),
}


@pytest.fixture(params=FAULTS)
def fault(request, fake_driver, monkeypatch):
    """Returns the message to expect, and whether there is a GPU to warn about."""
    owner, name, value, message = FAULTS[request.param]
    monkeypatch.setattr(cupy.cuda.runtime, "runtimeGetVersion", lambda: 13000)
    patch = monkeypatch.setitem if owner is sys.modules else monkeypatch.setattr
    patch(owner or fake_driver, name, value)
    startup._open_device.cache_clear()
    return message, request.param not in ("no_driver", "no_card")


def test_cuda_names_the_fault_and_its_cure(fault):
    with pytest.raises(RuntimeError, match=fault[0]):
        fit("cuda")


def test_auto_falls_back_and_warns_once_if_there_is_a_gpu(fault, monkeypatch):
    monkeypatch.setattr(defaults.devices, "GPU_START_SECONDS", 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [fit("auto").device_ for _ in range(2)] == ["cpu", "cpu"]
    assert len(caught) == fault[1]


def test_doctor_fails_only_if_a_gpu_is_there_but_unusable(fault, quick_doctor):
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == fault[1]
    assert re.search(fault[0], result.output)
    assert "cpu: ok" in result.output and "Traceback" not in result.output


def test_a_card_that_is_not_there_is_named(cupy):
    with pytest.raises(RuntimeError, match="no cuda:99"):
        fit("cuda:99")


def fit_in_worker(messages):
    try:
        fit("cuda")
    except RuntimeError as error:
        messages.put(str(error))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_is_advised_to_spawn(cupy):
    fit("cuda")
    context = multiprocessing.get_context("fork")
    messages = context.Queue()
    worker = context.Process(target=fit_in_worker, args=(messages,))
    worker.start()
    assert "spawn" in messages.get(timeout=60)
    worker.join()


@pytest.mark.slow
def test_importing_the_package_and_using_the_cpu_start_nothing():
    code = """if True:
        import sys, pathlib, deepforest_gpu.cli
        deepforest_gpu.ForestClassifier(device="cpu").fit([[0], [1]], [0, 1]).predict([[0]])
        assert not {"cupy", "cuml", "cudf", "treelite"} & set(sys.modules)
        assert "libcuda" not in pathlib.Path("/proc/self/maps").read_text()
    """
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


@pytest.mark.parametrize("foreseen", [True, False])
def test_batches_shrink_to_fit_and_the_model_is_the_same(foreseen, meter, machine, monkeypatch):
    if not foreseen:  # as when another process takes the memory
        monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (2**40, 2**40))
    machine.leave_free(90_000)
    shares = fit("cuda", 12).predict_proba(X)
    assert meter.launch_counts()["draw_rows"] > 2
    np.testing.assert_array_equal(shares, fit("cpu", 12).predict_proba(X))


def test_other_models_trees_make_way(meter, machine):
    first = fit("cuda", 12)
    cupy.get_default_memory_pool().free_all_blocks()
    machine.leave_free(12_000)
    fit("cuda")
    np.testing.assert_array_equal(first.predict_proba(X[:9]), fit("cpu", 12).predict_proba(X[:9]))


@pytest.mark.parametrize(
    ("room", "message"),
    [(18_000, r"one tree on 400 rows needs [\d,]+ bytes"), (99, "allocating [0-9,]+ bytes")],
)
def test_when_nothing_fits_the_error_says_what_to_lower(room, message, meter, machine):
    machine.leave_free(room)
    with pytest.raises(MemoryError, match=f"{message}.*max_windows"):
        fit("cuda")


def test_doctor_reports_the_card_and_checks_it_against_the_cpu(cupy, quick_doctor):
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0, result.output
    for part in ("deepforest-gpu", "scikit-learn", "driver for CUDA", "GiB"):
        assert part in result.output
    assert re.search("cuda:0 native: ok.* on a table and sequences", result.output)


@pytest.mark.parametrize(
    ("kernel", "kind"), [("begin_round", "a table"), ("count_leaves", "sequences")]
)
def test_doctor_catches_a_wrong_kernel_of_each_default_model(
    kernel, kind, machine, meter, quick_doctor
):
    machine.twins = {kernel: lambda *_: None}
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    assert f"native: FAILED. The default model differs from the CPU's on {kind}" in result.output


def test_doctor_catches_a_broken_cuml(fake_driver, monkeypatch, quick_doctor):
    monkeypatch.setattr(library, "installed_version", lambda: "26.10.0")
    monkeypatch.setitem(sys.modules, "cuml", None)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    assert "native: ok" in result.output and "cuml: FAILED" in result.output


def test_doctor_checks_cusolver(cusolver, quick_doctor, monkeypatch):
    monkeypatch.setattr(doctor, "SOLVED_ROWS", 40)
    monkeypatch.setattr(defaults.devices, "min_gpu_solve", lambda _: 20)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0 and "cuda:0 cusolver: ok" in result.output


def test_auto_starts_no_gpu_for_a_job_that_the_cpu_would_finish_first(meter, monkeypatch):
    model = DeepForestClassifier(n_trees=2, cv=2, max_levels=1, random_state=0).fit(X, Y)
    model.predict(X)
    assert model.device_ == "cpu" and not startup.has_started() and not meter.modules

    monkeypatch.setattr(defaults.devices, "GPU_START_SECONDS", 1e-4)
    assert model.fit(X, Y).device_ == "cuda:0"


@pytest.mark.parametrize("reason", ["input", "started"])
def test_auto_gives_a_small_job_to_a_gpu_that_has_its_input_or_is_ready(reason, meter):
    if reason == "started":
        fit("cuda")
    samples = cupy.asarray(X) if reason == "input" else X
    assert ForestClassifier(n_estimators=1).fit(samples, Y).device_ == "cuda:0"
