"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from isopt._errors import IsoptError, unknown_choice
from isopt._types import Ints
from isopt.tables._layout import find_grid
from isopt.tables._numbers import EXACT_DIGITS, decimal_mark
from isopt.tables._source import Options, Source, check_size, option
from isopt.tables._text import check_bytes

Cell = tuple[Any, str]  # a value and its number format

_EMPTY: Cell = (None, "General")
_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own


@dataclass
class ExcelSource(Source):
    format = "excel"
    title: str
    rows: list[list[Cell]]

    def copy_rows(self, path: Path, rows: Ints) -> None:
        lines = filter(None, [self.grid.header_line, *self.grid.lines[rows]])
        write_excel(path, [self.rows[line - 1] for line in lines], self.title)


def read_excel(path: Path, options: Options) -> ExcelSource:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles and extensions
            sheets = _load(path, options.sheet)
    except IsoptError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the zip and XML readers
        raise IsoptError(f"Cannot read {path} as a workbook ({error}): save it again as .xlsx.") from error
    sizes = {title: sum(value is not None for row in rows for value, _ in row) for title, rows in sheets.items()}
    title = max(sizes, key=sizes.__getitem__)
    width = max(map(len, sheets[title]), default=0)
    check_size(len(sheets[title]), width)
    rows = [row + [_EMPTY] * (width - len(row)) for row in sheets[title]]

    typed = ((line, value) for line, row in enumerate(rows, 1) for value, _ in row if isinstance(value, str))
    decimal = decimal_mark(typed, "row", ",", options) or "."
    records = ((line, [_text(cell, decimal) for cell in row]) for line, row in enumerate(rows, 1))
    grid, columns = find_grid(records, len(rows), options.header, "row")
    if sum(map(bool, sizes.values())) > 1:
        grid.notes.append(f"Sheet {title!r} is the fullest and was read: {option('sheet')} chooses another.")
    rows = [[row[j] for j in columns] for row in rows]
    return ExcelSource(grid, f"Excel sheet {title!r}", decimal, title, rows)


def write_excel(path: Path, rows: Sequence[Sequence[Cell]], title: str = "Sheet1") -> None:
    if len(rows) > _MAX_ROWS or any(len(row) > _MAX_COLUMNS for row in rows):
        raise IsoptError(f"A sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns: write a .csv file.")
    for text in (value for row in rows for value, _ in row if isinstance(value, str)):
        if len(text) > _MAX_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise IsoptError(f"A sheet cannot hold the text that starts {text[:30]!r}: write a .csv file.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(title)
    for row in rows:
        sheet.append([_written(sheet, value, number_format) for value, number_format in row])
    book.save(path)


def _load(path: Path, choice: str | int | None) -> dict[str, list[list[Cell]]]:
    """The chosen sheet, or else every visible one."""
    with (
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
    ):
        sheets = book.worksheets
        if choice is None:
            sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        else:
            by_key = {str(j): sheet for j, sheet in enumerate(sheets)} | {s.title: s for s in sheets}
            if str(choice) not in by_key:
                raise unknown_choice("sheet", choice, book.sheetnames)
            sheets = [sheets[choice] if isinstance(choice, int) else by_key[choice]]
        return {sheet.title: _cells(sheet, formulas[sheet.title]) for sheet in sheets}


def _cells(sheet: Any, formulas: Any) -> list[list[Cell]]:
    rows, valueless = [], set()
    for row in _rows(sheet):
        rows.append([_EMPTY if cell.value is None else (cell.value, cell.number_format) for cell in row])
        valueless |= {getattr(c, "coordinate", None) for c in row if c.value is None and c.data_type == "n"}
    if valueless - {None}:
        for cell in (cell for row in _rows(formulas) for cell in row):
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise IsoptError(
                    f"Cell {cell.coordinate} of sheet {sheet.title!r} holds a formula without its result: "
                    "open the workbook in a spreadsheet and save it."
                )
    return rows


def _rows(sheet: Any) -> Iterable[Any]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return sheet.iter_rows()


def _text(cell: Cell, decimal: str) -> str:
    value, number_format = cell
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, int) and re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _written(sheet: Any, value: Any, number_format: str) -> Any:
    if value is None:
        return None
    if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS:
        value = str(value)
    cell = WriteOnlyCell(sheet, repr(value) if isinstance(value, float) else value)
    if isinstance(value, float):
        cell.data_type = "n"  # spelt out, because openpyxl would round it to 16 digits
    elif isinstance(value, str):
        cell.data_type = "s"  # never a formula
    if number_format != "General":
        cell.number_format = number_format
    return cell
