import importlib
import importlib.util
import re
import signal
import sys
from functools import cache

import pytest
from emulator import fake_array, fake_cupy
from emulator.fake_driver import FakeDriver

from deepforest_gpu.engines import selection
from deepforest_gpu.engines.cuda import driver, startup
from deepforest_gpu.engines.cuml import library


@cache
def real_cupy():
    """CuPy if there is a GPU for it."""
    if importlib.util.find_spec("cupy") is None:
        return None
    cupy = importlib.import_module("cupy")
    return cupy if cupy.is_available() else None


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail rather than emulate")
    parser.addoption("--emulate", action="store_true", help="emulate even if there is a GPU")


def has_gpu(config):
    return not config.getoption("--emulate") and real_cupy() is not None


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored, and some tests end only by it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not has_gpu(config) and config.getoption("--require-gpu"):
        raise pytest.UsageError("--require-gpu: CuPy finds no GPU")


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


def pytest_collection_modifyitems(items):
    for item in items:
        if "cupy" in item.fixturenames:
            item.add_marker(pytest.mark.cuda)


def forget_the_machine():
    for cached in (driver._start_driver, startup.load_cupy, selection._warn_once):
        cached.cache_clear()


@pytest.fixture
def fake_driver(monkeypatch):
    """Makes device="cuda" the emulator on any machine, with no cuML."""
    fake = FakeDriver()
    monkeypatch.setattr(driver, "load_library", lambda: fake)
    monkeypatch.setattr(library, "is_installed", lambda: False)
    monkeypatch.setitem(sys.modules, "cupy", fake_cupy)
    forget_the_machine()
    yield fake
    forget_the_machine()


@pytest.fixture
def meter(fake_driver):
    """Counts what the emulator is asked to do."""
    fake_array.meter.reset()
    yield fake_array.meter
    fake_array.meter.reset()


@pytest.fixture
def cupy(request, monkeypatch):
    """Makes device="cuda" work, with no cuML: on a GPU if there is one, else on the emulator."""
    if not has_gpu(request.config):
        request.getfixturevalue("fake_driver")
    monkeypatch.setattr(library, "is_installed", lambda: False)
    return sys.modules["cupy"]


@pytest.fixture
def gpu(pytestconfig, cupy):
    if not has_gpu(pytestconfig):
        pytest.skip("needs a real GPU")
