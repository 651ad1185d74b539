"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from isopt.core import Ints, IsoptError, unknown_choice
from isopt.storage import final_name
from isopt.tables._source import TEXT, Declared, Grid, Options, batches, check_size
from isopt.tables._text import Text, TextSource, extension, writing_text

Statement = tuple[int, str]  # a line's number, and its text without any comment

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_GAP = "".join(map(chr, range(33))) + ","  # to Weka, commas and white space are alike
_UNCOMMENTED = re.compile(rf"(?:{_QUOTED}|[^%])*")
_FIELD = re.compile(rf",((?:{_QUOTED}|[^,])*)")
_TOKEN = re.compile(rf"{_QUOTED}|[^\0- ,]+")
_KEYWORD = re.compile(r"(@?[a-zA-Z]*)[\s,]*(.*)")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+?),*(?:(?<=['\"])|(?=[\s,{{]))[\s,]*(.*)")
_LEVELS = re.compile(rf"\{{((?:{_QUOTED}|[^}}])*)\}}")
_WEIGHT = re.compile(r"[\s,}]\{[\d.eE\s+-]+\}$")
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
_UNLABELED = "unlabeled"  # KEEL's files for semi-supervised learning have it in place of a class


class ArffSource(TextSource):
    format = "arff"


@dataclass(frozen=True)
class _ArffAttribute:
    name: str
    kind: Declared
    levels: list[str] = field(default_factory=list)


@dataclass
class _Declarations:
    attributes: list[_ArffAttribute] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # KEEL's @input and @output lines
    data_line: int = 0

    def positions(self, role: str) -> list[int]:
        """Of the attributes on one of KEEL's lines. Their names may be split by commas or by spaces."""
        names = [attribute.name for attribute in self.attributes]
        listed = [name for name in _values(self.roles.get(role, "")) if name]
        listed = [word for name in listed for word in ([name] if name in names else _tokens(name))]
        if unknown := [name for name in listed if name not in names]:
            raise unknown_choice("attribute in @inputs or @outputs", unknown[0], names)
        return [names.index(name) for name in listed]


def is_arff(lines: list[str]) -> bool:
    return next((text.lower().startswith("@relation") for _, text in _statements(lines)), False)


def read_arff(path: Path, text: Text, options: Options) -> Iterator[ArffSource]:
    statements = _statements(text)
    declared = _declarations(statements)
    attributes = declared.attributes
    lines = text.opening
    check_size(len(lines) - declared.data_line, len(attributes))
    head = text.bom + "".join(lines[: declared.data_line])
    outputs = declared.positions("@output")
    inputs = set(declared.positions("@input") or range(len(attributes))) - set(outputs)
    is_keel = bool(declared.roles) or extension(path) == ".dat"

    for batch in batches(statements, options.batch_rows(len(attributes))):
        grid = _grid(list(batch), attributes)
        grid.target = outputs[-1] if outputs else len(attributes) - 1
        grid.no_label = _UNLABELED if is_keel else None
        _check_levels(grid, attributes)
        grid.declared = {j: attribute.kind for j, attribute in enumerate(attributes)}
        grid.declared |= {j: "not an input" for j in grid.declared if j not in inputs}
        yield ArffSource(grid, "KEEL" if declared.roles else "ARFF", head, lines, text.encoding)


def write_arff(path: Path, frame: pd.DataFrame, rows: Ints, classes: str | None, output: str | None) -> None:
    """Levels and ranges are declared from the whole frame, so that files cut from one table agree.

    `classes` names the column that is nominal even if it holds numbers, and `output` the target.
    """
    is_keel = extension(path) == ".dat"
    lines = [f"@relation {_quote(final_name(path).partition('.')[0])}"]
    columns = []
    for name, column in frame.items():
        present = column.dropna()
        if present.empty:
            kind = "real"
        elif name == classes or column.dtype.kind not in "if":
            kind = "{" + ",".join(_quote(str(level)) for level in sorted(present.unique())) + "}"
        else:
            kind = f"real [{present.min()}, {present.max()}]" if is_keel else "numeric"
        lines.append(f"@attribute {_quote(name)} {kind}")
        columns.append(["?" if pd.isna(value) else _quote(str(value)) for value in column.iloc[rows]])
    if is_keel:
        lines.append("@inputs " + ", ".join(_quote(name) for name in frame if name != output))
    if is_keel and output is not None:
        lines.append(f"@outputs {_quote(output)}")
    lines += ["@data", *map(",".join, zip(*columns, strict=True))]
    with writing_text(path) as file:
        file.writelines(line + "\n" for line in lines)


def _statements(lines: Iterable[str]) -> Iterator[Statement]:
    for number, line in enumerate(lines, 1):
        text = _UNCOMMENTED.findall(line)[0] if "%" in line else line
        if text.strip(_GAP):
            yield number, text.strip()


def _declarations(statements: Iterator[Statement]) -> _Declarations:
    declared = _Declarations()
    for line, text in statements:
        [(keyword, rest)] = _KEYWORD.findall(text.strip(_GAP))[:1]
        keyword = keyword.lower()
        if keyword == "@data" and declared.attributes:
            if rest:
                raise IsoptError(f"Line {line} has values after @data: move them to a line of their own.")
            declared.data_line = line
            return declared
        if keyword == "@attribute":
            declared.attributes.append(_attribute(line, rest))
        elif keyword in ("@input", "@inputs", "@output", "@outputs"):
            declared.roles[keyword.rstrip("s")] = rest
        elif keyword != "@relation":
            raise IsoptError(f"Line {line} should start with @attribute or, after those, @data: mend it.")
    raise IsoptError("The file has no @data line: give an ARFF or KEEL file with rows in it.")


def _attribute(line: int, text: str) -> _ArffAttribute:
    match = _ATTRIBUTE.fullmatch(text)
    name = _unquote(match[1], missing=()) if match else ""
    kind = match[2] if match else ""
    if listed := _LEVELS.match(kind):
        # Weka splits levels at spaces too. Other programs leave a level such as dark blue unquoted.
        by_commas = _values(listed[1]) if "," in listed[1] else []
        by_spaces = _tokens(listed[1])
        return _ArffAttribute(name, "nominal", list(filter(None, [*by_spaces, *by_commas, _unquote(listed[1])])))
    word = re.split("[^a-z]", kind.lower())[0]
    if word in _TYPES:
        return _ArffAttribute(name, _TYPES[word])
    remedy = "use numeric, string, date or a {list} of values"
    if word == "relational":
        remedy = "a relational attribute holds several rows in one, so flatten the table first"
    raise IsoptError(f"Line {line} needs a name and a type that isopt reads: {remedy}.")


def _grid(statements: list[Statement], attributes: list[_ArffAttribute]) -> Grid:
    omitted = [each.levels[0] if each.levels else _OMITTED.get(each.kind, "") for each in attributes]
    cells = np.empty((len(statements), len(attributes)), TEXT)
    for row, (line, text) in enumerate(statements):
        if _WEIGHT.search(text.rstrip(_GAP)):
            raise IsoptError(
                f"Line {line} gives its row a weight in braces: make the weights an attribute, "
                "and give that as `sample_weight` (--weights)."
            )
        is_sparse = text.lstrip(_GAP).startswith("{") and text.rstrip(_GAP).endswith("}")
        cells[row] = _sparse_row(line, text, omitted) if is_sparse else _dense_row(line, text, len(attributes))
    lines = np.array([line for line, _ in statements])
    return Grid([attribute.name for attribute in attributes], cells, lines, decimal=".")


def _dense_row(line: int, text: str, n_attributes: int) -> list[str]:
    """Split by commas where that fits, for a value may be empty or hold a space. Otherwise as Weka splits it."""
    by_commas = _values(text)
    fits = len(by_commas) == n_attributes
    if fits and not (text.startswith(",") or text.endswith(",")):
        return by_commas
    tokens = _tokens(text)
    if len(tokens) == n_attributes:
        return tokens
    if fits or (len(by_commas) == n_attributes + 1 and text.endswith(",")):
        return by_commas[:n_attributes]
    count = len(_values(text.rstrip(_GAP))) if "," in text else len(tokens)
    raise IsoptError(
        f"Line {line} has {count} value{'s' * (count != 1)} for {n_attributes} attributes: mend that line."
    )


def _sparse_row(line: int, text: str, omitted: list[str]) -> list[str]:
    inside = text.strip(_GAP)[1:-1]
    tokens = _TOKEN.findall(inside)
    if len(tokens) % 2 == 0 and all(position.isdecimal() for position in tokens[::2]):
        entries = list(zip(tokens[::2], tokens[1::2], strict=True))
    else:
        parts = (entry.strip().partition(" ") for entry in _fields(inside) if entry.strip())
        entries = [(position, value) for position, _, value in parts]
    row = omitted.copy()
    for position, value in entries:
        if not (value and position.isdecimal() and len(position) < 10 and int(position) < len(row)):
            entry = f"{position} {value}".strip()
            raise IsoptError(f"{entry!r} on line {line} is no attribute's index and value: mend it.")
        row[int(position)] = _unquote(value)
    return row


def _check_levels(grid: Grid, attributes: list[_ArffAttribute]) -> None:
    for j, attribute in enumerate(attributes):
        allowed = {"", *attribute.levels, grid.no_label if j == grid.target else ""}
        if attribute.levels and (unknown := set(grid.cells[:, j].tolist()) - allowed):
            first = int(np.argmax(grid.cells[:, j] == min(unknown)))
            raise IsoptError(
                f"{min(unknown)!r} on {grid.place(first)} is not a declared value of {attribute.name!r}: "
                "mend it, or add it to the @attribute line."
            )


def _fields(text: str) -> list[str]:
    return _FIELD.findall("," + text) if "'" in text or '"' in text else text.split(",")


def _values(text: str) -> list[str]:
    return [_unquote(field) for field in _fields(text)]


def _tokens(text: str) -> list[str]:
    return [_unquote(token) for token in _TOKEN.findall(text)]


def _unquote(field: str, missing: tuple[str, ...] = ("?", "<null>")) -> str:
    field = field.strip()
    if len(field) > 1 and field[0] == field[-1] and field[0] in "'\"":
        return re.sub(r"\\([0-3][0-7]{2}|.)", _unescaped, field[1:-1])
    return "" if field in missing else field


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if len(code) == 3 else _ESCAPES.get(code, code)


def _quote(value: str) -> str:
    return value if re.fullmatch(r"[\w.+-]+", value) else f"'{value.translate(_ESCAPED)}'"
