"""CSV, TSV and their kin, such as R's tables and UCI's files with runs of spaces."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from isopt.core import IsoptError, unknown_choice
from isopt.tables._layout import Layout
from isopt.tables._numbers import decimal_mark, is_number
from isopt.tables._records import SAMPLE, Record
from isopt.tables._source import Grid, Options, Piece, option
from isopt.tables._text import BOM, Text, TextSource, writing_text

# In order of preference: decimal commas can split every line of a semicolon file evenly too.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_BARE = re.compile(r'[^\s"]+')  # a cell that needs no quotes
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE", "e"}  # all other words are quoted
_FORMULA = re.compile(r"\s*(?:=.|[-+@].*[\w\"(])", re.DOTALL)


@dataclass
class DelimitedSource(TextSource):
    format = "delimited"
    separator: str
    can_append: bool  # whether a cell that is put after any of its lines falls in a new column


def read_delimited(text: Text, options: Options, usually_named: bool) -> Iterator[DelimitedSource]:
    lines = text.opening
    hint = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None  # Excel's way to name the separator
    if hint:
        lines[0] = lines[0][len("sep=;") :]
    if any(_escapes_quotes(line) for line in lines if '\\"' in line):
        spelt: Iterable[str] = (line.replace('\\"', '""') for line in text)
        sample = [line.replace('\\"', '""') for line in lines[:SAMPLE]]
    else:
        spelt = text
        sample = lines[:SAMPLE]
    named = options.separator or (hint[1] if hint else None)
    separator = _find_separator(sample) if named is None else _named_separator(named)
    bare_na = ("NA",) if _is_from_r(lines) else ()

    records = _records(spelt, separator, sample, joined=[] if options.predicting else lines)
    layout = Layout(records, len(lines), options, "line", usually_named)
    for grid in layout.grids():
        grid.blanks += bare_na
        grid.separator = separator
        head = text.bom + (hint[0] if hint else "") + "".join(lines[line - 1] for line in grid.header_lines)
        name = next((name for name, mark in _SEPARATORS.items() if mark == separator), repr(separator))
        dialect = f"{name}-separated {text.encoding} text"
        can_append = layout.is_rectangle and len(grid.header_lines) == 1 and not options.predicting
        yield DelimitedSource(grid, dialect, head, lines, text.encoding, separator, can_append)


def write_delimited(path: Path, pieces: Iterable[Piece], separator: str, like: DelimitedSource | None) -> None:
    """Write rows and their new columns. With `like`, the input, its dialect is kept and its cells stay as they are."""
    join = _joiner(like.separator if like else separator)
    with writing_text(path, like.encoding if like else "utf-8") as file:
        ending = like.line_ending if like else "\r\n"
        file.writelines(line + ending for line in _lines(pieces, like, join))


def _joiner(separator: str) -> Callable[[Iterable[str]], str]:
    """A function that makes one line of cells."""
    if separator == " ":  # the csv module would leave an empty cell without quotes, and so lose it
        return lambda cells: " ".join(
            cell if _BARE.fullmatch(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells
        )
    file = SimpleNamespace(write=lambda line: line.removesuffix("\r\n"))  # writerow returns what this does
    return csv.writer(file, delimiter=separator).writerow


def _lines(
    pieces: Iterable[Piece], like: DelimitedSource | None, join: Callable[[Iterable[str]], str]
) -> Iterator[str]:
    for number, piece in enumerate(pieces):
        grid = piece.source.grid
        if number == 0:
            decimal = _output_decimal(grid)
        added = [_spelt(column, decimal) for _, column in piece.added.items()]
        if like and like.can_append:
            yield like.head.rstrip("\r\n") + like.separator + join(piece.added.columns)
            for text, *cells in zip(like.row_texts(piece.rows), *added, strict=True):
                yield text + like.separator + join(cells)
            continue
        if number == 0 and (header := piece.header()):
            yield BOM * like.head.startswith(BOM) + join(header) if like else join(map(as_text, header))
        own = [column if like else map(as_text, column) for column in grid.cells[piece.rows].T.tolist()]
        yield from map(join, zip(*own, *added, strict=True))


def _output_decimal(grid: Grid) -> str:
    """The decimal mark for new columns: that of a text file's other numbers, and otherwise a point."""
    if grid.separator is None:
        return "."
    with suppress(IsoptError):
        return grid.decimal or decimal_mark(grid, range(len(grid.names))) or "."
    return "."


def as_text(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would otherwise run it as a formula."""
    is_formula = _FORMULA.match(cell) and not is_number(cell.strip()) and cell != "-inf"
    return f"'{cell}" if is_formula else cell


def _spelt(column: pd.Series, decimal: str) -> list[str]:
    if column.dtype.kind == "f":
        return [repr(value).replace(".", decimal) if np.isfinite(value) else "" for value in column.tolist()]
    codes, values = pd.factorize(column)
    spellings = [as_text(str(value)) for value in values] + [""]
    return [spellings[code] for code in codes.tolist()]


def _escapes_quotes(line: str) -> bool:
    """Whether the line has R's \\" for a quotation mark in a cell, and not a cell that ends in a backslash."""
    outside = _QUOTED.sub("", line)
    doubled = re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*"(?![^\s,;|])', "", line)
    return '"' not in outside and '"' in doubled


def _is_from_r(lines: list[str]) -> bool:
    """Whether every word is quoted but NA, which then marks a missing value in any column."""
    outside = " ".join(_QUOTED.sub("", line) for line in lines[:SAMPLE])
    all_quoted = set(re.findall(r"[^\W\d_]+", outside)) <= _BARE_IN_R
    return all_quoted and any('"' in line for line in lines[1:SAMPLE]) and not any('"NA"' in line for line in lines)


def _named_separator(name: str) -> str:
    separator = _SEPARATORS.get(name, "\t" if name == r"\t" else name)
    if len(separator) != 1 or separator in '"\r\n':
        raise unknown_choice("separator", name, _SEPARATORS)
    return separator


def _find_separator(sample: list[str]) -> str:
    """The separator that splits the most lines evenly. Spaces are the last resort."""
    rows = [line for line in sample if not line.startswith("# ")]

    def even_lines(separator: str) -> float:
        widths: Counter[int] = Counter()
        with suppress(IsoptError):  # the sample may end inside a quoted cell
            for record in _records(rows, separator, sample, joined=[]):
                widths[len(record.cells)] += len(record.cells) > 1
        return max(widths.values(), default=0) / (2 if separator == " " else 1)

    best = max(_SEPARATORS.values(), key=even_lines)
    return best if even_lines(best) else ","


def _records(lines: Iterable[str], separator: str, sample: list[str], joined: list[str]) -> Iterator[Record]:
    """Each record with its first line's number. One of several lines is made whole in `joined`, at its first."""
    spaced = separator == " "
    padded = spaced or any(f'{separator} "' in line for line in sample)
    text = (line.strip().replace("\t", " ") + "\n" for line in lines) if spaced else lines
    reader = csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1 and joined:
                joined[start] = "".join(joined[start : reader.line_num])
            yield Record(start + 1, cells)
            start = reader.line_num
    except csv.Error as error:
        raise IsoptError(
            f"Line {start + 1} has a quotation mark out of place or a huge cell ({error}): "
            f"mend that line, or set {option('separator')}."
        ) from None
