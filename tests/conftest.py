import gc
import importlib
import importlib.util
import os
import re
import signal
from functools import cache, partial

import emulator
import numpy as np
import pytest
from command_line import write_tables
from emulator import machine as emulated
from emulator.fake_driver import FakeDriver

from deepforest_gpu import DeepForestClassifier, defaults
from deepforest_gpu.cli import doctor
from deepforest_gpu.core import on_host
from deepforest_gpu.engines import selection
from deepforest_gpu.engines.cuda import driver, solvers, startup
from deepforest_gpu.engines.cuml import library
from deepforest_gpu.engines.elementwise import Elementwise

HAS_CUSOLVER, CALL_ELEMENTWISE = solvers.has_cusolver, Elementwise.__call__


@cache
def count_real_cards():
    """Asks without importing CuPy itself, which would be too late for the emulator."""
    if importlib.util.find_spec("cupy") is None:
        return 0
    from cupy_backends.cuda.api import runtime

    try:
        return runtime.getDeviceCount()
    except runtime.CUDARuntimeError:
        return 0


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail rather than emulate")
    parser.addoption("--emulate", action="store_true", help="emulate even if there is a GPU")
    parser.addoption("--cards", type=int, choices=(1, 2), default=1, help="how many to emulate")


def has_gpu(config):
    return not config.getoption("--emulate") and count_real_cards() > 0


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored, and some tests end only by it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(20_000)  # imports and tests make many objects, and few cycles
    os.fsync = os.fstat  # tests save thousands of files, and none cuts the power
    if has_gpu(config):
        return
    if config.getoption("--require-gpu"):
        raise pytest.UsageError("--require-gpu: CuPy finds no GPU")
    emulator.install()


def pytest_terminal_summary(terminalreporter, config):
    where = "a real GPU" if has_gpu(config) else "the emulator, not a GPU"
    terminalreporter.write_line(f"Tests marked cuda ran on {where}.")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A machine with a GPU may have no network, and lack libraries that other tests need."""
    report = yield
    lacking = report.failed and re.search(
        r"No module named '(?!deepforest)\w+", str(report.longrepr)
    )
    if lacking and collector.config.getoption("--require-gpu"):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, lacking[0])
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cupy" in item.fixturenames:
            item.add_marker(pytest.mark.cuda)
        # The emulator must compile the kernels first.
        if {"cuda", "rapids"} & {
            mark.name for mark in item.iter_markers()
        } or "machine" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    # These take a minute each. Begun last, they would leave the other cores idle.
    items.sort(key=lambda item: not item.name.endswith("under_the_sanitizers"))


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """What imports and caches have made lasts anyway. Unfrozen, it slows every full collection."""
    gc.collect()
    gc.freeze()


def forget_the_machine():
    for cached in (driver._start_driver, startup.load_cupy, selection._warn_once):
        cached.cache_clear()


@pytest.fixture
def machine(pytestconfig, monkeypatch):
    """The emulated cards. What a test sets on them is undone after it."""
    if has_gpu(pytestconfig):
        pytest.skip("needs --emulate")
    for name in ("capacity", "peer_access", "twins", "double_slowdown"):
        monkeypatch.setattr(emulated.machine, name, getattr(emulated.machine, name))
    monkeypatch.setattr(emulated.machine, "n_cards", pytestconfig.getoption("--cards"))
    return emulated.machine


def call_with_own_arrays(kernel, engine, grid, /, **arguments):
    """On the emulator any pointer can be read. A real machine would crash on another device's."""
    fields, wanted = dict(arguments), "cpu" if engine.arrays is np else engine.device
    while fields:
        name, value = fields.popitem()
        if isinstance(value, dict):
            fields |= value
        elif getattr(value, "ndim", 0) and value.size:
            device = "cpu" if on_host(value) else f"cuda:{value.device.id}"
            assert device == wanted, f"{kernel.name}'s {name} is on {device}"
    CALL_ELEMENTWISE(kernel, engine, grid, **arguments)


@pytest.fixture
def fake_driver(machine, monkeypatch):
    """Makes device="cuda" the emulator, with no cuML."""
    fake = FakeDriver()
    monkeypatch.setattr(driver, "load_library", lambda: fake)
    monkeypatch.setattr(library, "installed_version", lambda: None)
    monkeypatch.setattr(solvers, "has_cusolver", lambda: False)
    monkeypatch.setattr(Elementwise, "__call__", call_with_own_arrays)
    forget_the_machine()
    yield fake
    forget_the_machine()


@pytest.fixture
def meter(fake_driver, monkeypatch):
    """Counts what the emulator is asked to do. The test gets an empty memory pool."""
    cupy = importlib.import_module("cupy")
    gc.collect()
    usual_pool, pool = cupy.get_default_memory_pool(), cupy.cuda.MemoryPool()
    usual_pool.free_all_blocks()
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    cupy.cuda.set_allocator(pool.malloc)
    startup._open_device.cache_clear()
    emulated.meter.reset()
    yield emulated.meter
    cupy.cuda.set_allocator(usual_pool.malloc)
    startup._open_device.cache_clear()


@pytest.fixture
def cupy(request, monkeypatch):
    """Makes device="cuda" work, with no cuML or cuSOLVER: on a GPU, or else on the emulator."""
    if not has_gpu(request.config):
        request.getfixturevalue("fake_driver")
    monkeypatch.setattr(library, "installed_version", lambda: None)
    monkeypatch.setattr(solvers, "has_cusolver", lambda: False)
    return importlib.import_module("cupy")


@pytest.fixture
def cusolver(request, cupy, monkeypatch):
    """Lets cuSOLVER, or on the emulator its stand-in, take exact solves."""
    if has_gpu(request.config) and not HAS_CUSOLVER():
        pytest.skip("needs cuSOLVER")
    monkeypatch.setattr(solvers, "has_cusolver", lambda: True)


@pytest.fixture
def quick_doctor(monkeypatch):
    """The doctor's models keep their members, but get few trees, ferns and folds."""
    small = partial(DeepForestClassifier, n_trees=2, cv=2, max_levels=1)
    monkeypatch.setattr(doctor, "DeepForestClassifier", small)
    monkeypatch.setattr(defaults.scans, "SEQUENCE_FERNS", (32, 32))


@pytest.fixture
def two_cards(request, cupy):
    if not has_gpu(request.config):
        request.getfixturevalue("machine").n_cards = 2
    elif count_real_cards() < 2:
        pytest.skip("needs two GPUs")


@pytest.fixture
def gpu(pytestconfig, cupy):
    if not has_gpu(pytestconfig):
        pytest.skip("needs a real GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def engine(request):
    """An active engine on each device in turn."""
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    with (found := selection.select_engine(request.param, 2)).active():
        yield found


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """Makes a new folder the current one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def csv_folder(empty_folder):
    """The current folder holds train.csv and test.csv."""
    write_tables()


@pytest.fixture
def rng():
    """A generator for one test. Its seed differs from that of the data that modules share."""
    return np.random.default_rng(1)


@pytest.fixture(autouse=True)
def same_draws_in_any_order(request):
    """Tests share their module's `RNG`. Each finds it as the import left it."""
    rng = getattr(request.module, "RNG", None)
    state = rng and rng.bit_generator.state
    yield
    if rng:
        rng.bit_generator.state = state
