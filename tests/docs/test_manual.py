"""The manual's examples and the notebooks run, and its links lead somewhere."""

import inspect
import os
import re
import runpy
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from emulator import fake_cudf
from nbclient import NotebookClient
from typer.main import get_command
from typer.testing import CliRunner

from deepforest_gpu import ForestClassifier
from deepforest_gpu.cli import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def the_readers_data():
    rng = np.random.default_rng(0)
    X, images = rng.random((40, 4)), rng.random((40, 8, 8))
    X[:, 3] = rng.integers(4, size=40)  # a category
    y, recordings = (X[:, 0] > 0.5).astype(int), rng.random((40, 2, 70))
    table = pd.DataFrame(X, columns=list("abcd"))
    table = table.assign(
        id=range(40), postcode=rng.integers(3, size=40), customer=rng.permutation(40) // 2
    )
    for name in ("train.csv", "test.csv"):
        table.assign(income=y).to_csv(name, index=False)
    table.to_csv("new.csv", index=False)
    Path("sales").mkdir()
    table[list("abcd")].assign(sold=y).to_parquet("sales/0.parquet")
    return {
        **{"X": X, "X_new": X, "y": y, "labels": y, "targets": X[:, 1], "recordings": recordings},
        **{"images": images, "new_images": images, "flat_images": images.reshape(40, -1)},
        **{"signals": recordings[:, 0], "ages": X[:, 0], "model": ForestClassifier().fit(X, y)},
    }


@pytest.fixture
def cluster_in_threads(monkeypatch):
    import dask_cuda
    from distributed import LocalCluster

    signature = inspect.signature(dask_cuda.LocalCUDACluster)

    def start(**settings):
        signature.bind(**settings)
        settings |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        return LocalCluster(processes=False, protocol="tcp", n_workers=1, **settings)

    monkeypatch.setattr(dask_cuda, "LocalCUDACluster", start)


def pages_with_examples():
    for page in PAGES:
        text = page.read_text()
        if re.search("```python|^deepforest-gpu", text, re.MULTILINE):
            marks = [pytest.mark.rapids] * ("import LocalCUDACluster" in text)
            yield pytest.param(text, id=page.name, marks=marks)


@pytest.mark.parametrize("text", list(pages_with_examples()))
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*'worst area' has -99999")  # which the guide shows on purpose
def test_the_examples_run(text, tmp_path, monkeypatch, request):
    if "import LocalCUDACluster" in text:
        request.getfixturevalue("cluster_in_threads")
    monkeypatch.chdir(tmp_path)
    names = the_readers_data()
    if text.startswith(("# Guide", "# deepforest-gpu")):  # a new user starts with no variables
        names = {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^deepforest-gpu ([^#\n]*)", code, re.MULTILINE):
            result = CliRunner().invoke(app, line, catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda own: own.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(ROOT / "scripts/reference.py")
    page = script["PAGE"].read_text()
    assert script["updated"](page) == page, "Run `make reference`."
    assert not re.search(r"\|  \|$", page, re.MULTILINE), "An entry has no meaning."


def test_the_reference_has_every_option_of_the_command():
    page = (ROOT / "docs/reference.md").read_text()
    commands = get_command(app).commands.values()
    names = {name for command in commands for own in command.params for name in own.opts}
    options = {name for name in names if name.startswith("-")}
    assert "--target" in options
    assert options <= set(re.findall(r"`(-[\w-]+)", page))


@pytest.fixture(scope="module")
def kernel():
    """One serves all the notebooks, because it takes seconds to import their libraries."""
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600)
    without_backend = {name: own for name, own in os.environ.items() if name != "MPLBACKEND"}
    with client.setup_kernel(env=without_backend):
        yield client


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda own: own.stem)
@pytest.mark.slow
def test_a_notebook_runs_and_draws(path, kernel, tmp_path):
    kernel.nb = notebook = nbformat.read(path, 4)
    notebook.cells.insert(
        0, nbformat.v4.new_code_cell(f"%reset_selective -f ^[^_]\n%cd {tmp_path}")
    )
    for index, cell in enumerate(notebook.cells):
        kernel.execute_cell(cell, index)
    outputs = [own for cell in notebook.cells for own in cell.get("outputs", [])]
    assert any("image/png" in own.get("data", {}) for own in outputs)


@pytest.mark.rapids
def test_the_rapids_notebook_runs_on_the_stand_ins(cluster_in_threads, fake_driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", fake_cudf)
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells = nbformat.read(ROOT / "notebooks/rapids.ipynb", 4).cells
    names = {"has_gpu": True, "n_rows": 100, "n_trees": 5}  # in place of the first cell
    for cell in [cell for cell in cells if cell.cell_type == "code"][1:]:
        exec(cell.source, names)
    assert names["model"].device_ == names["spread"].device_ == "cuda:0"
