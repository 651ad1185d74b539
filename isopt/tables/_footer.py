"""Recognising the totals, notes and further tables that people put among or below a table's rows."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from isopt.core import Array, Bools, IsoptError
from isopt.tables._numbers import is_number, parse_numbers
from isopt.tables._records import Profile, Record, is_word, profiles

_MOST_LINES = 30
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(\w+[ -]?)?totals?\b.*|(sum|summe|gesamt|average|avg|mean|median|count|min|max|minimum|maximum|sd|std)\b.{0,20}",
    re.IGNORECASE,
)
_NOTE = re.compile(r"#|[*#†©].*\w.*|(sources?|notes?)\b.*|\(\d+ rows?\b.*", re.IGNORECASE | re.DOTALL)
_TOTAL_ENDINGS = ("Total", "total", "TOTAL", "Total:", "total:")


def without_footer(
    rows: Iterable[Record], sample: list[Record], unit: str, notes: list[str], keep: bool
) -> Iterator[Record]:
    """Yield the rows but for the totals and notes that end them, which `keep` only remarks on.

    `sample` holds the table's first rows.
    """
    tail: deque[Record] = deque()
    for record in rows:
        tail.append(record)
        if len(tail) > _MOST_LINES:
            yield tail.popleft()
    last = list(tail)
    end = _footer_start(last, sample)
    for record in filter(lambda record: record.filled, last[end:]):
        what = "a row of totals" if _STATISTIC.fullmatch(record.first_cell[1]) else "a note below the table"
        fate = f"looks like {what}, but was read as a row" if keep else f"was skipped as {what}"
        notes.append(f"{unit.capitalize()} {record.line} ({record.excerpt!r}) {fate}.")
    yield from last if keep else last[:end]


def of_one_table(rows: Iterable[Record], sample: list[Record], header: list[Record], unit: str) -> Iterator[Record]:
    """Yield the rows, and refuse the file if an empty line and a heading show that another table follows."""
    width = max((len(record.cells) for record in header), default=0)
    columns = profiles([record for record in sample if not record.after_gap], width)
    known = [record.cells for record in header]
    for record in rows:
        if record.after_gap and record.filled and record.cells not in known and _is_heading(record, columns):
            raise IsoptError(
                f"{unit.capitalize()} {record.line} ({record.excerpt!r}) is a heading or starts another table: "
                "leave one table in the file or sheet, under one header."
            )
        yield record


def _is_heading(record: Record, columns: list[Profile]) -> bool:
    if not all(map(is_word, record.filled.values())):
        return False
    n_above_numbers = sum(column.is_numeric for j, column in enumerate(columns) if j in record.filled)
    return n_above_numbers > record.has_a_level_of(columns)


def unmarked_totals(cells: Array) -> Bools:
    """Mark the subtotals among the rows, and an unlabelled last row that holds the sums of those above."""
    totals = np.zeros(len(cells), bool)
    for column in cells.T[:3]:
        for ending in _TOTAL_ENDINGS:
            totals |= np.strings.endswith(column, ending)
    if totals.any():
        empty = cells == ""
        leave_a_column_empty = (empty[totals].all(axis=0) & ~empty[~totals].any(axis=0)).any()
        totals &= leave_a_column_empty and totals.mean() < 0.5
    totals[-1] |= _ends_with_sums(cells, ".") or _ends_with_sums(cells, ",")
    return totals


def _footer_start(last: list[Record], sample: list[Record]) -> int:
    """The position of the first line from which all are totals or notes."""
    width = max((len(record.cells) for record in sample), default=0)
    gaps_are_rare = sum(record.after_gap for record in sample[1:]) < len(sample) / 3
    for start in range(1, len(last)):
        ending = [record for record in last[start:] if record.filled]
        if not ending or not all(is_word(record.first_cell[1]) for record in ending):
            continue
        word = ending[0].first_cell[1]
        is_sparse = len(ending[0].filled) <= max(2, width / 2)
        if not (is_sparse or _STATISTIC.fullmatch(word) or _NOTE.fullmatch(word)):
            continue
        above = [record for record in sample if record.line < last[0].line] + last[:start]
        if any(word in map(str.strip, record.cells) for record in above):
            continue
        columns = profiles(above, max(width, *(len(record.cells) for record in ending)))
        are_set_apart = [gaps_are_rare and ending[0].after_gap] + [True] * (len(ending) - 1)
        lines = zip(ending, are_set_apart, strict=True)
        if all(_is_total(line, columns, apart) or _is_note(line, columns, apart) for line, apart in lines):
            return start
    return len(last)


def _is_total(record: Record, columns: list[Profile], set_apart: bool) -> bool:
    """Whether the line is "Total", or a statistic's name and numbers where no true row would have them."""
    position, word = record.first_cell
    if _TOTAL.fullmatch(word):
        return True
    # A person called Max may lack a number. A statistic lacks a word, or the last cell, which is usually the target.
    holes = [column for j, column in enumerate(columns) if column.is_full and j not in record.filled]
    is_odd = set_apart or columns[position].is_numeric
    is_odd |= any(not hole.is_numeric or hole is columns[-1] for hole in holes)
    others = list(record.filled.values())[1:]
    return is_odd and bool(_STATISTIC.fullmatch(word)) and bool(others) and all(map(is_number, others))


def _is_note(record: Record, columns: list[Profile], set_apart: bool) -> bool:
    """Whether the line is a remark or a source. `set_apart` says that a gap or another footer line precedes it."""
    if record.has_a_level_of(columns):
        return False
    position, text = record.first_cell
    n_columns = sum(bool(column.values) for column in columns)
    is_short = len(record.cells) < n_columns or len(record.filled) <= max(1, n_columns / 2)
    if _NOTE.fullmatch(text) and (" " in text or ":" in text or text == "#"):
        return is_short or set_apart or columns[position].is_numeric
    if set_apart:
        return is_short or (len(record.filled) <= 2 < n_columns)
    column = columns[position]
    most_words = max((len(value.split()) for value in column.values), default=0)
    return len(record.filled) == 1 < n_columns and len(text.split()) > most_words + (not column.is_numeric)


def _ends_with_sums(cells: Array, decimal: str) -> bool:
    """Whether each filled cell of the last row is the sum of its column, and one is of five numbers or more."""
    most_terms = 0
    for column in cells.T:
        if column[-1].strip():
            numbers = parse_numbers(np.strings.strip(column), decimal) if is_number(column[-1].strip()) else None
            if numbers is None or not np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-9, atol=0):
                return False
            most_terms = max(most_terms, int((numbers[:-1] > 0).sum()))
    return most_terms >= 5
