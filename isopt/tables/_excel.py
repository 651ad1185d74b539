"""Excel workbooks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from isopt.core import Ints, IsoptError
from isopt.tables._layout import Layout
from isopt.tables._numbers import EXACT_DIGITS, decimal_mark
from isopt.tables._records import Record
from isopt.tables._source import Options, Piece, Source
from isopt.tables._workbook import Cell, Row, open_sheet

_EMPTY = Cell(None)
_OPENING_ROWS = 2_000
_WIDEST_GAP = 10  # empty columns that are kept between used ones
# Excel's own limits
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767


@dataclass
class ExcelSource(Source):
    format = "excel"
    title: str
    header: list[list[Cell]]
    rows: list[list[Cell]]

    def copy_rows(self, path: Path, rows: Ints) -> None:
        _write_sheet(path, [*self.header, *(self.rows[row] for row in rows)], self.title)


def read_excel(path: Path, options: Options) -> Iterator[ExcelSource]:
    with open_sheet(path, options.sheet) as (sheet, rows):
        opening = list(islice(rows, _OPENING_ROWS if options.in_batches else None))
        typed = ((line, cell.value) for line, row in opening for cell in row.values() if isinstance(cell.value, str))
        decimal = decimal_mark(typed, "row", ",", options) or options.usual_decimal or "."
        used = _used_columns(opening)
        pending: dict[int, dict[int, Cell]] = {}  # the rows that the layout has seen and no grid has taken

        def records() -> Iterator[Record]:
            previous = 0
            for line, row in chain(opening, rows):
                if outside := row.keys() - used:
                    place = f"{get_column_letter(min(outside) + 1)}{line}"
                    raise IsoptError(f"Cell {place} lies outside the table's columns: clear it, or name its column.")
                skipped = range(previous + 1, line)
                yield from (Record(empty, [""] * len(used)) for empty in skipped[:_WIDEST_GAP])
                pending[line] = row
                previous = line
                yield Record(line, [_text(row.get(j, _EMPTY), decimal) for j in used])

        layout = Layout(records(), len(opening), options, "row")
        for grid in layout.grids():
            columns = [used[j] for j in layout.columns]
            header = [_taken(pending, line, columns, sheet.title) for line in grid.header_lines]
            cells = [_taken(pending, line, columns, sheet.title) for line in grid.lines.tolist()]
            grid.notes += sheet.notes
            sheet.notes.clear()
            yield ExcelSource(grid, f"Excel sheet {sheet.title!r}", decimal, sheet.title, header, cells)


def write_excel(path: Path, pieces: Iterable[Piece]) -> None:
    _write_sheet(path, _cell_rows(pieces), "Sheet1")


def _used_columns(rows: list[Row]) -> list[int]:
    """The positions to read. A stray cell far to the right costs a few columns, and not thousands."""
    filled = sorted({j for _, row in rows for j in row})
    gaps = (range(left + 1, right)[:_WIDEST_GAP] for left, right in pairwise([-1, *filled]))
    return sorted(chain(filled, *gaps))


def _taken(pending: dict[int, dict[int, Cell]], line: int, columns: list[int], title: str) -> list[Cell]:
    row = pending.pop(line, {})
    for j, cell in row.items():
        if cell.lacks_result and j in columns:
            raise IsoptError(
                f"Cell {get_column_letter(j + 1)}{line} of sheet {title!r} holds a formula without its result: "
                "open the workbook in a spreadsheet and save it."
            )
    return [row.get(j, _EMPTY) for j in columns]


def _text(cell: Cell, decimal: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _cell_rows(pieces: Iterable[Piece]) -> Iterator[list[Cell]]:
    for number, piece in enumerate(pieces):
        if number == 0 and piece.header():
            yield [Cell(name) for name in (*piece.source.grid.names, *piece.added)]
        if isinstance(piece.source, ExcelSource):
            own = (piece.source.rows[row] for row in piece.rows)
            yield from (cells + added for cells, added in zip(own, _as_cells(piece.added), strict=True))
        else:
            yield from _as_cells(piece.frame())


def _as_cells(frame: pd.DataFrame) -> Iterator[list[Cell]]:
    values = frame.astype(object).where(frame.notna(), None)
    return ([Cell(value) for value in row] for row in values.to_numpy().tolist())


def _write_sheet(path: Path, rows: Iterable[list[Cell]], title: str) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(title)
    try:
        for number, row in enumerate(rows, 1):
            if number > _MAX_ROWS or len(row) > _MAX_COLUMNS:
                raise IsoptError(f"A sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns: write a .csv file.")
            sheet.append([_written(sheet, cell) for cell in row])
    finally:
        book.save(path)  # which alone frees openpyxl's own scratch file


def _written(sheet: Any, cell: Cell) -> Any:
    value = cell.value
    if value is None:
        return None
    if isinstance(value, str) and (len(value) > _MAX_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value)):
        raise IsoptError(f"A sheet cannot hold the text that starts {value[:30]!r}: write a .csv file.")
    if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS:
        value = str(value)
    written = WriteOnlyCell(sheet, repr(value) if isinstance(value, float) else value)
    if isinstance(value, float):
        written.data_type = "n"  # spelt out, because openpyxl would round it to 16 digits
    elif isinstance(value, str):
        written.data_type = "e" if cell.is_error else "s"  # never a formula
    if cell.number_format != "General":
        written.number_format = cell.number_format
    return written
