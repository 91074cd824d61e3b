"""The notebook runs from top to bottom. Its own assertions check what its text claims."""

import os
from pathlib import Path

import nbclient
import nbformat

ROOT = Path(__file__).parents[1]


def test_the_notebook_is_kept_without_outputs_and_draws_its_figures(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples" / "inside.ipynb", as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
