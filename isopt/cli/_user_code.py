"""A user's Python files: formulations and solvers."""

import ast
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from isopt.core import IsoptError


def definitions(path: Path, *names: str) -> dict[str, Any]:
    """Run the file, and return those of the names that it defines: at least one."""
    if not path.is_file():
        raise IsoptError(f"There is no file {path}: check its name and folder.")
    try:
        with redirect_stdout(sys.stderr):
            namespace = runpy.run_path(str(path), run_name="isopt_user_file")
    except (Exception, SystemExit) as error:
        raise _failure(path, error) from None
    if not (found := {name: namespace[name] for name in names if namespace.get(name) is not None}):
        raise IsoptError(f"{path} defines no {' or '.join(map(repr, names))}: assign one at its top level.")
    return found


def column_names(path: Path, defined: Mapping[str, Any]) -> set[str]:
    """The names by which a file may read `row_data`: its strings, its attributes of that frame, and its parameters."""
    from pyomo.core import AbstractModel, Param

    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("row_data"):
            names.add(node.attr)
    for model in (getattr(formulation, "model", None) for formulation in defined.values()):
        if not isinstance(model, AbstractModel):
            continue
        rows = model.component("instances")
        names |= {parameter.name for parameter in model.component_objects(Param) if parameter.index_set() is rows}
    return names


@contextmanager
def blaming(*paths: Path) -> Iterator[None]:
    """Turn an error that one of these files' functions raises later on into a sentence."""
    try:
        yield
    except IsoptError:
        raise
    except Exception as error:
        for path in paths:
            in_worker = f'File "{path}"' in str(error.__cause__)  # a worker's traceback arrives as text
            if in_worker or _line(path, error):
                raise _failure(path, error) from None
        raise


def _line(path: Path, error: BaseException) -> int | None:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return lines[-1] if lines else None


def _failure(path: Path, error: BaseException) -> IsoptError:
    place = f" on line {line}" if (line := _line(path, error)) else ""
    cause = (error.msg if isinstance(error, SyntaxError) else str(error)).strip().partition("\n")[0].rstrip(".")
    return IsoptError(f"{path} fails{place} ({type(error).__name__}: {cause}): mend that file.")
