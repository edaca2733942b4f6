import importlib
import importlib.util
from functools import cache

import pytest
from emulator import fake_cupy

from deepforest_gpu.engines import selection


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


def chosen_cupy(config):
    return (not config.getoption("--emulate") and real_cupy()) or fake_cupy


def pytest_configure(config):
    if config.getoption("--require-gpu") and chosen_cupy(config) is fake_cupy:
        raise pytest.UsageError("--require-gpu: CuPy finds no GPU")


def pytest_terminal_summary(terminalreporter, config):
    where = "the emulator, not a GPU" if chosen_cupy(config) is fake_cupy else "a real GPU"
    terminalreporter.write_line(f"Tests marked cuda ran on {where}.")


def pytest_collection_modifyitems(items):
    for item in items:
        if "cupy" in item.fixturenames:
            item.add_marker(pytest.mark.cuda)


def use_cupy(monkeypatch, module):
    monkeypatch.setattr(selection, "_usable_cupy", lambda: module)
    return module


@pytest.fixture
def cupy(monkeypatch, pytestconfig):
    """Makes device="cuda" work: on a GPU if there is one, else on the emulator."""
    return use_cupy(monkeypatch, chosen_cupy(pytestconfig))


@pytest.fixture
def meter(monkeypatch):
    """Makes device="cuda" the emulator on any machine, and counts what it is asked to do."""
    use_cupy(monkeypatch, fake_cupy).meter.reset()
    yield fake_cupy.meter
    fake_cupy.meter.reset()
