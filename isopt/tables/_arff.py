"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from isopt._errors import IsoptError, unknown_choice
from isopt.tables._source import TEXT, Declared, Grid, check_size
from isopt.tables._text import TextSource, write_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_UNCOMMENTED = re.compile(rf"(?:{_QUOTED}|[^%])*")
_FIELD = re.compile(rf",((?:{_QUOTED}|[^,])*)")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|([a-zA-Z]+).*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = str.maketrans({"\\": r"\\", "'": r"\'"} | {char: f"\\{code}" for code, char in _ESCAPES.items()})
_TYPES: dict[str, Declared] = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "free text",
    "date": "date",
}
_OMITTED = {"numeric": "0", "date": "1970-01-01"}  # from a sparse row; a nominal value is the first level


class ArffSource(TextSource):
    format = "arff"


def is_arff(lines: list[str]) -> bool:
    return next((text.lower().startswith("@relation") for _, text in _statements(lines)), False)


def read_arff(lines: list[str], bom: str, encoding: str) -> ArffSource:
    statements = _statements(lines)
    attributes: list[tuple[str, Declared, list[str]]] = []
    roles = {}
    for line, text in statements:
        keyword, rest = [*text.split(maxsplit=1), ""][:2]
        keyword = keyword.lower()
        if keyword == "@data" and attributes:
            break
        if keyword == "@attribute":
            attributes.append(_attribute(line, rest))
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            roles[keyword.rstrip("s")] = _values(rest)
        elif keyword != "@relation":
            raise IsoptError(f"Line {line} should start with @attribute or, after those, @data: mend it.")
    else:
        raise IsoptError("The file has no @data line: give an ARFF or KEEL file with rows in it.")
    head = bom + "".join(lines[:line])
    check_size(len(lines) - line, len(attributes))

    names = [name for name, _, _ in attributes]
    omitted = [levels[0] if levels else _OMITTED.get(kind, "") for _, kind, levels in attributes]
    cells, numbers = np.empty((len(lines) - line, len(names)), TEXT), []
    for row, (line, text) in enumerate(statements):
        cells[row] = _row(line, text, omitted)
        numbers.append(line)
    grid = Grid(names, cells[: len(numbers)], np.array(numbers))
    for j, (name, kind, levels) in enumerate(attributes):
        grid.declared[j] = kind
        if levels and (unknown := set(grid.cells[:, j].tolist()) - {"", *levels}):
            first = int(np.argmax(grid.cells[:, j] == min(unknown)))
            raise IsoptError(
                f"{min(unknown)!r} on {grid.place(first)} is not a declared value of {name!r}: "
                "mend it, or add it to the @attribute line."
            )
    for name in chain(*roles.values()):
        if name not in names:
            raise unknown_choice("attribute in @inputs or @outputs", name, names)
    grid.target = names.index(roles.get("@output", names)[-1])
    inputs = set(roles.get("@input", names))
    grid.declared |= {j: "not an input" for j, name in enumerate(names) if name not in inputs}
    return ArffSource(grid, "KEEL" if roles else "ARFF", ".", head, lines, encoding)


def write_arff(path: Path, frame: pd.DataFrame, rows: Iterable[int], target: str, keel: bool) -> None:
    """Levels and ranges are declared from the whole frame, so that files cut from one table agree."""
    lines = [f"@relation {_quote(path.name.partition('.')[0])}"]
    columns = []
    for name, column in frame.items():
        present = column.dropna()
        if present.empty:
            kind = "real"
        elif name == target or not pd.api.types.is_numeric_dtype(column):
            kind = "{" + ",".join(_quote(str(level)) for level in sorted(present.unique())) + "}"
        else:
            kind = f"real [{present.min()}, {present.max()}]" if keel else "numeric"
        lines.append(f"@attribute {_quote(name)} {kind}")
        columns.append(["?" if pd.isna(value) else _quote(str(value)) for value in column.iloc[rows]])
    if keel:
        lines.append("@inputs " + ", ".join(_quote(name) for name in frame if name != target))
        lines.append(f"@outputs {_quote(target)}")
    lines += ["@data", *map(",".join, zip(*columns, strict=True))]
    write_lines(path, (line + "\n" for line in lines))


def _statements(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if text := (_UNCOMMENTED.findall(line)[0] if "%" in line else line).strip():
            yield number, text


def _attribute(line: int, text: str) -> tuple[str, Declared, list[str]]:
    match = _ATTRIBUTE.fullmatch(text)
    if match and match[2] is not None:
        return _unquote(match[1]), "nominal", _values(match[2])
    if match and match[3].lower() in _TYPES:
        return _unquote(match[1]), _TYPES[match[3].lower()], []
    raise IsoptError(f"Line {line} needs a name and a type: use numeric, string, date or a {{list}} of values.")


def _row(line: int, text: str, omitted: list[str]) -> list[str]:
    if re.search(r",\s*\{[\d.\s]+\}$", text):
        raise IsoptError(f"Line {line} gives its row a weight, which isopt cannot honour: remove the weights.")
    if not (text.startswith("{") and text.endswith("}")):
        row = _values(text)
        if len(row) != len(omitted):
            raise IsoptError(f"Line {line} has {len(row)} values for {len(omitted)} attributes: mend that line.")
        return row
    row = omitted.copy()
    for entry in filter(str.strip, _fields(text[1:-1])):
        position, value = [*entry.split(maxsplit=1), ""][:2]
        if not (value and position.isdecimal() and int(position) < len(row)):
            raise IsoptError(f"{entry.strip()!r} on line {line} is no attribute's index and value: mend it.")
        row[int(position)] = _unquote(value)
    return row


def _fields(text: str) -> list[str]:
    return _FIELD.findall("," + text) if "'" in text or '"' in text else text.split(",")


def _values(text: str) -> list[str]:
    return [_unquote(field) for field in _fields(text)]


def _unquote(field: str) -> str:
    field = field.strip()
    if len(field) > 1 and field[0] == field[-1] and field[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), field[1:-1])
    return "" if field in ("?", "<null>") else field


def _quote(value: str) -> str:
    return value if re.fullmatch(r"[\w.+-]+", value) else f"'{value.translate(_ESCAPED)}'"
