"""Runs the notebooks and saves their outputs, without timestamps or progress bars."""

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

os.environ["TQDM_DISABLE"] = "1"
for path in sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")):
    nbformat.write(NotebookClient(nbformat.read(path, 4), record_timing=False).execute(), path)
