"""What identifies a run, and the Python lines that repeat it."""

from __future__ import annotations

import ast
import hashlib
import inspect
import math
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import metrics

from isopt.data import TrainingSet, as_frame
from isopt.report._estimators import Unwrapped
from isopt.report._run import Forgotten, Run
from isopt.validation import TimeSplit

_OWN_FORMULATION = ("master", "price_out", "pricer", "formulation")
_FROM_THE_TABLE = ("schema", "scales")
_MOST_ITEMS = 2_500  # in one list or array


class Script(NamedTuple):
    lines: str
    needs: list[str]  # the variables that the lines use, and do not define


def data_hash(data: TrainingSet) -> str:
    """SHA-256 of the attributes' names, and of all values and targets in their order."""
    digest = hashlib.sha256()
    if sparse.issparse(data.X):
        cells = sparse.coo_array(data.X.sorted_indices())
        frame = pd.DataFrame({"row": cells.row, "column": cells.col, "value": cells.data})
    else:
        frame = as_frame(data.X).apply(_plain)
    for part in (frame.columns.astype(str), frame, pd.Series(data.y)):
        digest.update(pd.util.hash_pandas_object(part, index=False, categorize=False).to_numpy("<u8").tobytes())
    return digest.hexdigest()


def _plain(column: pd.Series) -> pd.Series:
    """The column as floats or as text, so that equal values give an equal hash whichever type held them."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    return column.astype(str).where(column.notna(), "\0")


def parameters(run: Run) -> dict[str, Any]:
    """All parameters of the model inside any Pipeline, but those that a selector took from the table."""
    unwrapped = Unwrapped.of(run.models.after)
    own = unwrapped.final.get_params(deep=False)
    return {name: value for name, value in own.items() if not (unwrapped.kind and name in _FROM_THE_TABLE)}


def script(run: Run, setup: str) -> Script:
    """The Python lines that repeat the run, after the user's own first lines in `setup`."""
    source = PythonSource()
    arguments = _changed_arguments(run.call.function, run.call.arguments)
    defined = {line.partition(" = ")[0] for line in setup.splitlines()}
    values = {name: name if name in defined else source.argument(name, value) for name, value in arguments.items()}
    written = [f"{name}={value}" for name, value in values.items()]
    per_row = _per_row(run)
    inputs = [f"{name}={name}" for name in per_row]
    try:
        function = source.name_of(run.call.function)
    except Unwritable:
        function = run.call.function.__name__
        source.needs.append(function)
    if run.front is None:
        body = [_call(f"selector = {function}", written), f"selector.fit({', '.join(['X', 'y', *inputs])})"]
    else:
        point = (
            "front.knee()" if run.point is run.front.knee() else f"front.points[{run.front.points.index(run.point)}]"
        )
        body = [_call(f"front = {function}", [*written, "X=X", "y=y", *inputs]), f"point = {point}"]
    imports = "\n".join(f"import {module}" for module in sorted(source.imports))
    lines = "\n\n".join(filter(None, [imports, setup.strip(), "\n".join(body)]))
    return Script(lines, [name for name in ("X", "y", *per_row, *source.needs) if name not in defined])


def _changed_arguments(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that are not at their defaults."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    return {name: value for name, value in arguments.items() if repr(value) != repr(defaults.get(name, defaults))}


def _per_row(run: Run) -> list[str]:
    """The per-row arguments that a repeat needs. Only a formulation of the user's own reads `row_data`."""
    data = run.data
    may_read = any(not isinstance(run.call.arguments.get(name), str | None) for name in _OWN_FORMULATION)
    given = {
        "groups": data.groups is not None,
        "row_data": may_read and not data.row_data.empty,
        "sample_weight": data.weights is not None,
    }
    return [name for name, is_given in given.items() if is_given]


def _call(opening: str, arguments: list[str]) -> str:
    if len(arguments) < 2:
        return f"{opening}({''.join(arguments)})"
    return "\n".join([f"{opening}(", *(f"    {argument}," for argument in arguments), ")"])


class Unwritable(Exception):
    """Only the user can supply this value, such as a function of their own."""


class PythonSource:
    """Gathers the imports that its expressions need, and the names that the user must define."""

    def __init__(self) -> None:
        self.imports = {"isopt"}
        self.needs: list[str] = []

    def argument(self, name: str, value: Any) -> str:
        """Python source for the value or, if it cannot be written, a variable with the argument's name."""
        imports = set(self.imports)
        try:
            return self._of(value)
        except Unwritable:
            self.imports = imports
            self.needs.append(name)
            return name

    def name_of(self, thing: Any) -> str:
        """The shortest dotted name of a class or a function, within its own package."""
        name = getattr(thing, "__qualname__", "")
        packages = (getattr(thing, "__module__", None) or "__main__").split(".")
        for depth in range(1, len(packages) + 1):
            module = ".".join(packages[:depth])
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
                self.imports.add(module)
                return f"{module}.{name}"
        raise Unwritable

    def _of(self, value: Any) -> str:
        if isinstance(value, Forgotten):
            raise Unwritable
        if isinstance(value, np.generic):
            return self._of(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, str, slice, range):
            return repr(value)
        if isinstance(value, PathLike):
            return repr(fspath(value))
        if isinstance(value, list | tuple | dict | np.ndarray | pd.Index | pd.DataFrame):
            return self._of_collection(value)
        if isinstance(value, TimeSplit):
            self.needs.append("times")
            self.imports.add("isopt.study")
            return f"isopt.study.TimeSplit(times, n_splits={value.n_splits})"
        if inspect.isclass(value) or inspect.isroutine(value):
            return self.name_of(value)
        if isinstance(value, np.ufunc) and hasattr(np, value.__name__):
            self.imports.add("numpy")
            return f"numpy.{value.__name__}"
        if repr(value).startswith("make_scorer("):
            return self._of_scorer(value)
        return self._of_object(value)

    def _of_collection(self, value: Any) -> str:
        if len(value) > _MOST_ITEMS:
            raise Unwritable
        if isinstance(value, pd.DataFrame):
            parts = {"data": value.to_numpy().tolist(), "index": value.index, "columns": value.columns}
            return self._call(pd.DataFrame, parts)
        if isinstance(value, np.ndarray):
            return f"{self.name_of(np.array)}({self._of(value.tolist())})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._of(key)}: {self._of(item)}" for key, item in value.items()) + "}"
        items = ", ".join(map(self._of, value))
        return f"({items}{',' * (len(value) == 1)})" if isinstance(value, tuple) else f"[{items}]"

    def _of_object(self, value: Any) -> str:
        """An estimator, or anything else that keeps its constructor's arguments under their names."""
        kind = type(value)
        self.name_of(kind)
        try:
            names = inspect.signature(kind).parameters
            if hasattr(value, "get_params"):
                arguments = value.get_params(deep=False)
            else:
                arguments = {name: getattr(value, name) for name in names}
        except (AttributeError, ValueError):
            raise Unwritable from None
        return self._call(kind, _changed_arguments(kind, arguments))

    def _of_scorer(self, scorer: Any) -> str:
        """A `make_scorer` call, recovered from the scorer's repr, which alone shows its parts and omits quotes."""
        name, *pairs = re.split(r", (?=\w+=)", repr(scorer).removeprefix("make_scorer(").removesuffix(")"))
        function = getattr(metrics, name, None)
        arguments = {}
        for key, _, written in (pair.partition("=") for pair in pairs):
            arguments[key] = written
            with suppress(ValueError, SyntaxError):
                arguments[key] = ast.literal_eval(written)
        if function is None or vars(metrics.make_scorer(function, **arguments)) != vars(scorer):
            raise Unwritable
        return self._call(metrics.make_scorer, {"score_func": function} | arguments)

    def _call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> str:
        written = ", ".join(f"{name}={self._of(value)}" for name, value in arguments.items())
        return f"{self.name_of(function)}({written})"
