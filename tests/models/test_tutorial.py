import re

import nbformat
from nbclient import NotebookClient

from tests.solvers.support import ROOT


def test_the_tutorial_runs_draws_its_pictures_and_shows_a_pricing_gap(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / "executed.ipynb")  # to look at after a failure

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    printed = "".join(output.get("text", "") for output in outputs)
    full, heuristic, exact = map(float, re.findall(r"(?:columns|pricing): (\d\.\d+)", printed))
    assert heuristic < exact == full
