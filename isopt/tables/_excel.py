"""Excel workbooks: a sheet's cells as a person sees them, and new sheets of the kept rows."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice, pairwise, repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries

from isopt.core import Ints, IsoptError, unknown_choice
from isopt.tables._layout import Layout
from isopt.tables._numbers import EXACT_DIGITS
from isopt.tables._records import Record
from isopt.tables._source import Options, Piece, Source, option
from isopt.tables._text import check_bytes

# openpyxl's reader of one row at a time tells none of these, so they are looked up in the sheet's XML.
_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)[ >]")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell [^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_HIDDEN = re.compile(rb"""<(?:\w+:)?(?:row|col) [^>]*?hidden=["'](?:1|true)""")
_AGGREGATE = re.compile(r"=(?:SUM|SUBTOTAL|AVERAGE|MEDIAN|MIN|MAX|COUNTA?)\((?:\d+,)?([A-Z]+)\d+:\1\d+\)", re.I)
_BLOCK_BYTES = 1 << 20
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")  # Excel stores a carriage return as _x000D_
_OPENING_ROWS = 2_000
_WIDEST_GAP = 10  # empty columns that are kept between used ones
# Excel's own limits
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767


class Cell(NamedTuple):
    value: Any
    number_format: str = "General"
    is_error: bool = False  # such as #DIV/0!
    lacks_result: bool = False  # a formula that no spreadsheet has worked out: `value` is its text


Row = tuple[int, dict[int, Cell]]  # a row's number, and its filled cells by position


@dataclass
class Sheet:
    title: str
    is_visible: bool
    n_values: int = 0
    has_formulas: bool = False
    hides_cells: bool = False
    merged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@contextmanager
def open_sheet(path: Path, options: Options) -> Iterator[tuple[Sheet, Iterator[Row]]]:
    """The chosen sheet, or else the fullest visible one, and its rows that hold something."""
    with _as_sentence(path):
        reader = ExcelReader(path, read_only=True, data_only=True)
    with closing(reader.archive):
        with _as_sentence(path):
            check_bytes(sum(member.file_size for member in reader.archive.infolist()))
            reader.read()
            parts = {entry.name: part.target for entry, part in reader.parser.find_sheets()}
            sheets = [_surveyed(sheet, reader.archive.open(parts[sheet.title])) for sheet in reader.wb.worksheets]
        sheet = _chosen(sheets, options.sheet)
        if sheet.hides_cells:
            sheet.notes.append(f"Sheet {sheet.title!r} has hidden rows or columns, which were read like the others.")
        rows = _rows(path, reader.wb[sheet.title], sheet, keep_totals=options.predicting)
        yield sheet, _with_merged_cells(rows, sheet.merged)


@contextmanager
def _as_sentence(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles and extensions
            yield
    except IsoptError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in the zip and XML readers
        raise IsoptError(f"Cannot read {path} as a workbook ({error}): save it again as .xlsx.") from error


def _surveyed(worksheet: Any, xml: IO[bytes]) -> Sheet:
    sheet = Sheet(worksheet.title, worksheet.sheet_state == "visible")
    unfinished = b""
    with xml:
        while block := xml.read(_BLOCK_BYTES):
            tags, _, unfinished = (unfinished + block).rpartition(b">")
            tags += b">"
            sheet.n_values += len(_VALUE.findall(tags))
            sheet.has_formulas |= bool(_FORMULA.search(tags))
            sheet.hides_cells |= b"hidden" in tags and bool(_HIDDEN.search(tags))
            sheet.merged += map(bytes.decode, _MERGED.findall(tags))
    return sheet


def _chosen(sheets: list[Sheet], choice: str | int | None) -> Sheet:
    filled = [sheet for sheet in sheets if sheet.n_values]
    if choice is not None:
        by_position = {str(j): sheet for j, sheet in enumerate(sheets)}
        by_title = {sheet.title: sheet for sheet in sheets}
        known = by_position if isinstance(choice, int) else by_position | by_title
        if str(choice) not in known:
            raise unknown_choice("sheet", choice, by_title)
        if filled and not known[str(choice)].n_values:
            raise IsoptError(f"Sheet {known[str(choice)].title!r} is empty: choose {filled[0].title!r} or another.")
        return known[str(choice)]
    visible = [sheet for sheet in filled if sheet.is_visible]
    if not filled:
        raise IsoptError("The file is empty: give a table with data in it.")
    if not visible:
        raise IsoptError(f"Only the hidden sheet {filled[0].title!r} holds anything: name it in {option('sheet')}.")
    fullest = max(visible, key=lambda sheet: sheet.n_values)
    if larger := [sheet for sheet in filled if sheet.n_values > fullest.n_values]:
        remedy = f"to read the larger, hidden {larger[0].title!r}, name it in {option('sheet')}"
        fullest.notes.append(f"Sheet {fullest.title!r} was read: {remedy}.")
    elif len(visible) > 1:
        fullest.notes.append(f"Sheet {fullest.title!r} is the fullest and was read: {option('sheet')} chooses another.")
    return fullest


def _rows(path: Path, worksheet: Any, sheet: Sheet, keep_totals: bool) -> Iterator[Row]:
    """The rows that hold something, but for those whose formulas sum up their own columns."""
    formulas = _formula_rows(path, sheet.title) if sheet.has_formulas else repeat(())
    for line, (results, written) in enumerate(zip(_read(path, worksheet), formulas, strict=False), 1):
        if not results:
            continue
        cells = {
            j: Cell(cell.value, cell.number_format, is_error=cell.data_type == "e")
            for j, cell in enumerate(results)
            if cell.value is not None and cell.value != ""
        }
        computed = {j: cell for j, cell in enumerate(written) if cell.data_type == "f"}
        if computed and not keep_totals and _sums_up(computed, cells):
            sheet.notes.append(f"Row {line} was skipped as a row of totals.")
            continue
        for j, cell in computed.items():
            if results[j].value is None and results[j].data_type == "n":  # an empty text has another type
                cells[j] = Cell(str(cell.value), lacks_result=True)
        if cells:
            yield line, cells


def _formula_rows(path: Path, title: str) -> Iterator[Any]:
    with _as_sentence(path):
        book = openpyxl.load_workbook(path, read_only=True)
    with closing(book):
        yield from _read(path, book[title])


def _read(path: Path, worksheet: Any) -> Iterator[Any]:
    worksheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    rows = worksheet.iter_rows()
    while True:
        with _as_sentence(path):  # around each step alone, for it would silence the caller's warnings too
            block = [row for _, row in zip(range(100), rows, strict=False)]
        if not block:
            return
        yield from block


def _sums_up(computed: dict[int, Any], cells: dict[int, Cell]) -> bool:
    has_typed_number = any(j not in computed and isinstance(cell.value, int | float) for j, cell in cells.items())
    matches = ((cell, _AGGREGATE.fullmatch(str(cell.value).replace("$", ""))) for cell in computed.values())
    return not has_typed_number and any(match and match[1].upper() == cell.column_letter for cell, match in matches)


def _with_merged_cells(rows: Iterator[Row], merged: list[str]) -> Iterator[Row]:
    """A cell that is merged down over several rows belongs to each of them."""
    spans: dict[int, list[tuple[int, int]]] = {}  # by first row: the column and the last row
    for left, top, _, bottom in map(range_boundaries, merged):
        spans.setdefault(top, []).append((left - 1, bottom))
    running: dict[int, tuple[int, Cell]] = {}  # by column: the last row and the cell
    for line, cells in rows:
        inherited = {j: cell for j, (bottom, cell) in running.items() if line <= bottom}
        running |= {j: (bottom, cells[j]) for j, bottom in spans.get(line, []) if j in cells}
        yield line, cells | inherited


@dataclass
class ExcelSource(Source):
    format = "excel"
    title: str
    header: list[list[Cell]]
    rows: list[list[Cell]]

    def copy_rows(self, path: Path, rows: Ints) -> None:
        _write_sheet(path, [*self.header, *(self.rows[row] for row in rows)], self.title)


def read_excel(path: Path, options: Options) -> Iterator[ExcelSource]:
    with open_sheet(path, options) as (sheet, rows):
        opening = list(islice(rows, _OPENING_ROWS if options.predicting else None))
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
                yield Record(line, [_text(row.get(j, Cell(None))) for j in used])

        layout = Layout(records(), len(opening), options, "row")
        for grid in layout.grids():
            columns = [used[j] for j in layout.columns]
            header = [_taken(pending, line, columns, sheet.title) for line in grid.header_lines]
            cells = [_taken(pending, line, columns, sheet.title) for line in grid.lines.tolist()]
            grid.stored_numbers = np.array([[isinstance(cell.value, float) for cell in row] for row in cells])
            grid.notes += sheet.notes
            sheet.notes.clear()
            yield ExcelSource(grid, f"Excel sheet {sheet.title!r}", sheet.title, header, cells)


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
    return [row.get(j, Cell(None)) for j in columns]


def _text(cell: Cell) -> str:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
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
