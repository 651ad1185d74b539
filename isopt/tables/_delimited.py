"""CSV, TSV and their kin, such as UCI's files with runs of spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from isopt._errors import IsoptError, unknown_choice
from isopt._types import Ints
from isopt.tables._layout import SAMPLE, Record, find_grid
from isopt.tables._numbers import decimal_mark
from isopt.tables._source import Grid, Options, option
from isopt.tables._text import TextSource, write_lines

# In order of preference: decimal commas can split every line of a semicolon file evenly too.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


class DelimitedSource(TextSource):
    format = "delimited"


def read_delimited(lines: list[str], bom: str, options: Options, usually_named: bool) -> DelimitedSource:
    head, separator = bom, options.separator
    if lines and (hint := re.fullmatch(r"sep=(.)\s*", lines[0])):  # Excel's way to name the separator
        head, separator, lines[0] = head + lines[0], separator or hint[1], lines[0][5:]
    separator = _find_separator(lines[:SAMPLE]) if separator is None else _named_separator(separator)
    grid, _ = find_grid(_records(lines, separator), len(lines), options.header, "line", usually_named)
    if grid.header_line:
        head += lines[grid.header_line - 1]

    doubtful = ".," if separator == ";" else ","
    for n_rows in (10 * SAMPLE, len(grid.cells)):  # the first rows nearly always tell
        if decimal := decimal_mark(_marked_cells(grid, n_rows), "line", doubtful, options):
            break
    name = next((name for name, mark in _SEPARATORS.items() if mark == separator), repr(separator))
    description = f"{name}-separated {options.encoding} text" + ", decimal commas" * (decimal == ",")
    return DelimitedSource(grid, description, decimal, head, lines, options.encoding)


def write_delimited(path: Path, grid: Grid, rows: Ints, separator: str) -> None:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    if any(grid.named):
        writer.writerow(name * named for name, named in zip(grid.names, grid.named, strict=True))
    writer.writerows(grid.cells[row].tolist() for row in rows)
    write_lines(path, [text.getvalue()])


def _marked_cells(grid: Grid, n_rows: int) -> Iterator[tuple[int, str]]:
    """Each column's first cells that have a point or a comma, with their lines."""
    for column in grid.cells[:n_rows].T:
        marked = (np.strings.find(column, ".") >= 0) | (np.strings.find(column, ",") >= 0)
        for row in np.flatnonzero(marked)[:SAMPLE]:
            yield grid.lines[row], column[row]


def _named_separator(name: str) -> str:
    separator = _SEPARATORS.get(name, "\t" if name == r"\t" else name)
    if len(separator) != 1 or separator in '"\r\n':
        raise unknown_choice("separator", name, _SEPARATORS)
    return separator


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines evenly. Spaces are the last resort."""

    def even_lines(separator: str) -> float:
        widths: Counter[int] = Counter()
        with suppress(IsoptError):  # the sample may end inside a quoted cell
            for _, row in _records(lines.copy(), separator):
                widths[len(row)] += len(row) > 1
        return max(widths.values(), default=0) / (2 if separator == " " else 1)

    best = max(_SEPARATORS.values(), key=even_lines)
    return best if even_lines(best) else ","


def _records(lines: list[str], separator: str) -> Iterator[Record]:
    """Each record with its first line's number. One of several lines is joined in `lines` at its first."""
    spaced = separator == " "
    padded = spaced or any(f'{separator} "' in line for line in islice(lines, SAMPLE))
    text = (line.strip().replace("\t", " ") + "\n" for line in lines) if spaced else lines
    reader = csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=True)
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:
                lines[start] = "".join(lines[start : reader.line_num])
            yield start + 1, row
            start = reader.line_num
    except csv.Error as error:
        raise IsoptError(
            f"Line {start + 1} has a quotation mark out of place or a huge cell ({error}): "
            f"mend that line, or set {option('separator')}."
        ) from None
