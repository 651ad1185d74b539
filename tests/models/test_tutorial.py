import re

import nbformat
from nbclient import NotebookClient

from tests.solvers.support import ROOT


def executed(name, folder):
    """The number of pictures that a notebook draws, and what it prints."""
    notebook = nbformat.read(ROOT / "docs" / name, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    nbformat.write(notebook, folder / "executed.ipynb")  # to look at after a failure
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    n_pictures = sum("image/png" in output.get("data", {}) for output in outputs)
    return n_pictures, "".join(output.get("text", "") for output in outputs)


def test_the_tutorial_runs_draws_its_pictures_and_shows_a_pricing_gap(tmp_path):
    n_pictures, printed = executed("tutorial.ipynb", tmp_path)
    assert n_pictures == 4 and "45 rolls, and a bound of 45" in printed
    full, heuristic, exact = map(float, re.findall(r"(?:columns|pricing): (\d\.\d+)", printed))
    assert heuristic < exact == full


def test_the_second_tutorial_shows_a_fractional_optimum_a_branch_and_the_gain_from_smoothing(tmp_path):
    n_pictures, printed = executed("branch-and-price.ipynb", tmp_path)
    assert n_pictures == 2
    assert "LP optimum 19, best solution 20" in printed
    assert "node 2 [CentreDecision(" in printed and "The objective 20 is proven optimal" in printed
    plain, smoothed = map(int, re.findall(r"(\d+) rounds to a gap", printed))
    assert plain > 2 * smoothed
