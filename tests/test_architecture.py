import ast
import importlib
import inspect
import json
import re
from pathlib import Path

import pytest
import typer

import isopt
from isopt.cli._app import app

PACKAGE = Path(isopt.__file__).parent
LAYERS = [
    *(
        "cli",
        "report",
        "study",
        "pareto",
        "updating",
        "selection",
        "scenarios",
        "represent",
        "exact",
        "neighbors",
        "deploy",
    ),
    *("validation", "pricing", "subsets", "colgen", "scoring", "teacher", "models", "solvers", "classifiers"),
    *("tables", "data", "metrics", "plots", "storage", "core"),
]
RELEASES = sorted((Path(__file__).parent / "stored").glob("interface-*.json"))


def imports():
    """Each import between two packages: the importing package, the imported one, and the imported module's name."""
    for path in PACKAGE.glob("*/**/*.py"):
        package = path.relative_to(PACKAGE).parts[0]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("isopt."):
                used = node.module.split(".")[1]
                if used != package:
                    yield package, used, node.module


def test_imports_point_down():
    assert [(package, name) for package, used, name in imports() if LAYERS.index(used) < LAYERS.index(package)] == []


def test_packages_import_from_each_others_interfaces():
    assert [(package, name) for package, _, name in imports() if "._" in name] == []


def test_the_driver_knows_no_classifier():
    assert {used for package, used, _ in imports() if package == "colgen"}.isdisjoint({"classifiers", "scoring"})


def test_at_most_ten_places_touch_another_objects_private_member():
    assert sum(path.read_text(encoding="utf-8").count("noqa: SLF001") for path in PACKAGE.rglob("*.py")) <= 10


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_and_argument_is_still_there(release):
    """A stored argument with a star may move, and one without keeps its position."""
    for path, arguments in json.loads(release.read_text())["names"].items():
        module, _, names = path.partition(":")
        name, _, member = names.partition(".")
        found = getattr(importlib.import_module(module), name)
        if member:
            assert hasattr(found, member) or member in found.__dataclass_fields__, path
            found = getattr(found, member, None)
        if arguments:
            present = [argument for argument in inspect.signature(found).parameters if argument != "self"]
            by_position = [argument for argument in arguments if not argument.startswith("*")]
            assert present[: len(by_position)] == by_position, path
            assert {argument.lstrip("*") for argument in arguments} <= set(present), path


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_flag_is_still_there(release):
    commands = typer.main.get_command(app).commands
    for name, flags in json.loads(release.read_text())["flags"].items():
        present = {flag for option in commands[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert set(flags) <= present, name


def test_the_views_have_their_released_members(mixed):
    seen = []

    class Watching:
        def draw(self, pricing, count):
            seen.append((len(pricing.rows), len(pricing.weights), pricing.limit, pricing.rng.random()))
            return pricing.solve()

    selector = isopt.ColumnGenerationSelector(preset="bennette", pool=Watching(), n_initial=4, column_size=9)
    run = selector.set_params(initial_columns=isopt.colgen.RandomColumns(9)).start(*mixed)
    finished, search = run.step(), run.search
    assert seen[0][:3] == (120, 120, 9)
    assert (search.n_rows, len(search.labels), len(search.row_data)) == (120, 120, 120)
    assert search.scores.tolist() == search.score(search.columns).tolist()
    assert search.checked is finished.columns and search.checked_scores is finished.scores
    assert search.allows(run.selection()) and run.stop_reason is None and len(run.history) == 1


@pytest.mark.parametrize("module", ["isopt", *(f"isopt.{name}" for name in isopt._PUBLIC_PACKAGES)])
def test_the_public_names_are_those_that_the_docs_promise(module):
    page = (Path(__file__).parents[1] / "docs" / "interface.md").read_text(encoding="utf-8")
    [line] = [line for line in page.splitlines() if line.startswith(f"| `{module}` |")]
    loaded = importlib.import_module(module)
    assert sorted(re.findall(r"`(\w+)`", line.split("|")[2])) == sorted(loaded.__all__)
    members = [getattr(loaded, name) for name in loaded.__all__]
    assert all(member.__doc__ for member in members if inspect.isclass(member) or inspect.isfunction(member))
