import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import isopt

PACKAGE = Path(isopt.__file__).parent
LAYERS = [
    *("cli", "report", "study", "pareto", "colgen", "neighbors", "scoring", "models", "solvers", "classifiers"),
    *("_sampler", "tables", "metrics", "plots"),
]


def depth(name):
    """The small private modules at the top of the package lie below every layer."""
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_imports_point_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if not layer.startswith("__") else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("isopt."):
                upward += [(path.name, node.module)] * (depth(node.module.split(".")[1]) < depth(layer))
    assert upward == []


@pytest.mark.parametrize("module", ["isopt", *(f"isopt.{name}" for name in isopt._PACKAGES)])
def test_the_public_names_are_those_that_the_docs_promise(module):
    page = (Path(__file__).parents[1] / "docs" / "interface.md").read_text(encoding="utf-8")
    [line] = [line for line in page.splitlines() if line.startswith(f"| `{module}` |")]
    loaded = importlib.import_module(module)
    assert sorted(re.findall(r"`(\w+)`", line.split("|")[2])) == sorted(loaded.__all__)
    members = [getattr(loaded, name) for name in loaded.__all__]
    assert all(member.__doc__ for member in members if inspect.isclass(member) or inspect.isfunction(member))
