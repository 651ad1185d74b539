"""What identifies a run, and the lines that repeat it."""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import pandas as pd
from scipy import sparse

from isopt.data import TrainingSet, as_frame
from isopt.report._source import Source, Unwritable
from isopt.study._diagnostics.calls import Forgotten, changed_arguments
from isopt.study._diagnostics.parts import Parts
from isopt.study._diagnostics.run import Run

_OWN_FORMULATION = ("master", "price_out", "pricer", "formulation")
_FROM_THE_TABLE = ("schema", "scales")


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
    """Whichever type holds them, equal values are to give an equal hash."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    return column.astype(str).where(column.notna(), "\0")


def parameters(run: Run) -> dict[str, Any]:
    """Of the final model, defaults too."""
    parts = Parts.of(run.models.after)
    own = parts.final.get_params(deep=False)
    return {name: value for name, value in own.items() if not (parts.kind and name in _FROM_THE_TABLE)}


def script(run: Run, setup: str) -> Script:
    """`setup` is the user's own first lines."""
    source = Source()
    arguments = changed_arguments(run.call.function, run.call.arguments)
    defined = {line.partition(" = ")[0] for line in setup.splitlines()}
    values = {name: name if name in defined else _written(source, name, value) for name, value in arguments.items()}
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


def _written(source: Source, name: str, value: Any) -> str:
    if isinstance(value, Forgotten):
        source.needs.append(name)
        return name
    return source.argument(name, value)


def _per_row(run: Run) -> list[str]:
    """Only a formulation of the user's own reads `row_data`."""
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
