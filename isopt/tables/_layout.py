"""Finding the table among the lines of a text file or a sheet: its title, header and rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Array, Ints
from isopt.tables._numbers import MISSING_WORDS, is_number
from isopt.tables._source import TEXT, Grid, check_size, option

Record = tuple[int, list[str]]  # a line's number and its cells

SAMPLE = 200  # the lines that decide the layout
_BATCH = 500
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_NOTHING = re.compile(r"\s*|\s*[-=_]{3,}\s*")  # an empty cell, or a piece of a ruled line


def find_grid(
    records: Iterable[Record], n_lines: int, header: bool | None, unit: str, usually_named: bool = True
) -> tuple[Grid, Ints]:
    """The table, and the positions of its columns among the records' cells."""
    filled = (record for record in records if not all(map(_NOTHING.fullmatch, record[1])))
    sample = list(islice(filled, SAMPLE))
    if not sample:
        raise IsoptError("The file is empty: give a table with data in it.")
    width = _width([cells for _, cells in sample])
    check_size(n_lines, width)
    start = _title_length([cells for _, cells in sample], width)
    cells, lines = _stack(chain(sample[start:], filled), width)
    notes = []
    if start:
        title = " ".join(sample[0][1]).strip()[:40]
        notes.append(f"The text above {unit} {lines[0]} ({title!r}) was skipped as a title.")

    found = _starts_with_header([cells for _, cells in sample[start:]], usually_named)
    if header is None and found is None:
        raise IsoptError(
            f"{unit.capitalize()} {lines[0]} could be a header or a row: "
            "set `header` to True (--header) or False (--no-header)."
        )
    if header is None and not found:
        notes.append(
            f"{unit.capitalize()} {lines[0]} looks like data and was read as a row: "
            "if it names the columns, set `header` to True (--header)."
        )
    elif header and found is False:
        notes.append(
            f"{unit.capitalize()} {lines[0]} was read as the header but looks like data: "
            "if it is, set `header` to False (--no-header)."
        )
    names, header_line = [""] * width, None
    is_row = np.ones(len(cells), bool)
    if found if header is None else header:
        names, header_line = [" ".join(cell.split()) for cell in cells[0]], int(lines[0])
        is_row[0] = False
        if found and (repeats := np.flatnonzero((cells == cells[0]).all(axis=1))[1:]).size:
            is_row[repeats] = False
            notes.append(f"The header comes again on {unit} {lines[repeats[0]]}: its repeats were skipped.")
    if _ends_with_total(cells):
        is_row[-1] = False
        notes.append(f"{unit.capitalize()} {lines[-1]} was skipped as a row of totals.")

    columns = np.flatnonzero([bool(name) or (cells[:, j] != "").any() for j, name in enumerate(names)])
    if header_line is None:
        columns = np.arange(columns[-1] + 1)  # positions are these columns' only names
    kept_names = [names[j] for j in columns]
    if header_line and "" in kept_names:
        notes.append(f"A column without a name is called by its position, as 'x{kept_names.index('')}' is.")
    cells = cells[np.ix_(is_row, columns)]
    return Grid(kept_names, cells, lines[is_row], unit, header_line, ("", "?"), notes=notes), columns


def _width(rows: list[list[str]]) -> int:
    """The usual number of cells in a line, less a separator that ends the rows and not the header."""
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(lengths, key=lengths.__getitem__, default=1)
    dangling = width - 1 in lengths and not any(row[-1].strip() for row in rows if len(row) == width)
    return width - dangling


def _title_length(rows: list[list[str]], width: int) -> int:
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    half = max(counts) / 2
    for start, (row, count) in enumerate(zip(rows, counts, strict=True)):
        if _fits(row, width) and count > half and not row[0].startswith("# "):
            if start and not _starts_with_header(rows[start:], usually_named=True):
                break
            return start
    # With no header below them, only lines that cannot be rows are a title.
    return next((i for i, row in enumerate(rows) if len(row) > 1 and not _is_comment(row, width)), 0)


def _is_comment(row: list[str], width: int) -> bool:
    return row[0].startswith("#") and len(row) != width


def _fits(row: list[str], width: int) -> bool:
    return len(row) == width or (len(row) > width and not "".join(row[width:]).strip())


def _stack(records: Iterator[Record], width: int) -> tuple[Array, Ints]:
    blocks, lines = [], []
    while batch := list(islice(records, _BATCH)):
        for line, row in batch:
            if not _fits(row, width):
                raise IsoptError(
                    f"Line {line} has {len(row)} cell{'s' * (len(row) != 1)} where the table has {width}: "
                    f"mend that line, or set {option('separator')}."
                )
            lines.append(line)
        blocks.append(np.array([row[:width] for _, row in batch], TEXT))
    return np.concatenate(blocks), np.array(lines)


def _starts_with_header(rows: list[list[str]], usually_named: bool) -> bool | None:
    """Whether the first row is unlike those below it. None if that cannot be told."""
    first = [cell.strip() for cell in rows[0]]
    counted = [cell for cell in first if cell.isdigit()]
    if usually_named and len(counted) > 2 and first[: len(counted)] == list(map(str, range(len(counted)))):
        return True  # 0, 1, 2, ...: how pandas names columns
    body = [row for row in rows[1:] if row != rows[0] and len(row) >= len(first) - 1]
    words = numbers = seen = unseen = 0
    for top, column in zip(first, zip(*body, strict=False), strict=False):
        below = [cell for cell in map(str.strip, column) if cell.casefold() not in MISSING_WORDS]
        if top in ("", "?") or not below:
            continue
        if sum(map(is_number, below)) > len(below) / 2:
            numbers += is_number(top)
            words += not is_number(top) and top.casefold() not in MISSING_WORDS
        elif top in below:
            seen += 1
        elif len(set(below)) <= len(below) / 2:
            unseen += 1
    if words:
        return not (seen > unseen and numbers + seen > words + unseen)
    if numbers:
        return None if usually_named and unseen and not seen else False
    return usually_named and seen <= unseen and (bool(body) or not any(map(is_number, first)))


def _ends_with_total(cells: Array) -> bool:
    j, word = next((j, cell) for j, cell in enumerate(cells[-1]) if cell.strip())
    return len(cells) > 2 and bool(_TOTAL.fullmatch(word.strip())) and not (cells[:-1, j] == word).any()
