"""Numbers and dates as people spell them."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from isopt.core import Array, Bools, Floats, IsoptError
from isopt.tables._source import Grid, option

# Missing values among numbers. Among words they are levels like any other.
MISSING_WORDS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".", "\\n"})
# Missing values in any column
SHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
EXACT_DIGITS = 15  # a float, and so a spreadsheet, holds this many

_SAMPLE = 200  # of a column's cells with a point or a comma, which decide the decimal mark
_SPACES = " \u00a0\u202f\u2009'\u2019"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?(?:\d\d)?))?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = re.compile(rf"(?:{_DAY})(?:[t ,]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("\u2212", "-", "," + _SPACES),
    ",": str.maketrans("\u2212,", "-.", "." + _SPACES),
}


def is_number(cell: str) -> bool:
    return _fits(cell, ".") or _fits(cell, ",")


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def parse_numbers(text: Array, decimal: str) -> Floats:
    """Each cell's value, or NaN where it is no finite number."""
    try:
        numbers = _parse_plain(text, decimal)
    except ValueError:
        codes, cells = pd.factorize(text.astype(object))
        spelt = _NUMBER[decimal].fullmatch
        plain = _PLAIN[decimal]
        numbers = np.array([float(cell.translate(plain)) if spelt(cell) else np.nan for cell in cells])[codes]
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _parse_plain(text: Array, decimal: str) -> Floats:
    """The usual column, quickly. It raises ValueError for any other."""
    cells = text.tolist()
    joined = "".join(cells)
    if "_" in joined or (decimal == "," and "." in joined):  # float would take 1_2 for 12
        raise ValueError
    if decimal == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    return np.array([float(cell) if cell and not cell.isalpha() else np.nan for cell in cells])


def equal_to(text: Array, marker: str, decimal: str) -> Bools:
    """The cells that are this marker of a missing value. A number matches by its value, so -999.0 is -999."""
    if not is_number(marker) or re.match(r"0\d", marker):
        return text == marker
    value = parse_numbers(np.array([marker]), "," if "," in marker and not _fits(marker, ".") else ".")
    return (text == marker) | (parse_numbers(text, decimal) == value)


def zero_padded(text: Array) -> Bools:
    return np.strings.startswith(text, "0") & np.strings.isdigit(text) & (np.strings.str_len(text) > 1)


def too_long(text: Array) -> Bools:
    """Whole numbers whose last digits a float would lose."""
    digits = np.strings.lstrip(text, "-")
    return np.strings.isdigit(digits) & (np.strings.str_len(digits) > EXACT_DIGITS)


def decimal_mark(grid: Grid, positions: Iterable[int], usual: str | None = None) -> str | None:
    """The decimal mark of these columns: the one that their numbers need, or else the `usual` one, if any.

    A number such as 1,234 fits both marks. It is refused unless the other numbers leave no doubt.
    """
    needed: Counter[str] = Counter()
    doubts: dict[str, str] = {}  # for each mark, a cell with that mark in a column that fits both
    for position in positions:
        cells = _marked_numbers(grid, position)
        own = Counter(mark for mark, other in (".,", ",.") for cell in cells.values() if not _fits(cell, other))
        needed += own
        for row, cell in {} if own else cells.items():
            doubts.setdefault("," if "," in cell else ".", f"{cell!r} on {grid.place(row)}")
    if needed:
        mark = max(needed, key=needed.__getitem__)
        thousands = "," if mark == "." else "."
        is_sure = thousands not in needed and (grid.separator, thousands) != (";", ",")
        doubt = None if is_sure else doubts.get(thousands)
    elif usual or not doubts:
        return usual
    else:
        mark = "."
        doubt = doubts.get(",", doubts.get(".") if grid.separator == ";" else None)
    if doubt:
        raise IsoptError(f"{doubt} may be a fraction or thousands: set {option('decimal')} to '.' or ','.")
    return mark


def _marked_numbers(grid: Grid, position: int) -> dict[int, str]:
    """A column's first numbers that have a point or a comma, by row. A column of words has none."""
    text = grid.cells[:, position]
    is_marked = (np.strings.find(text, ".") >= 0) | (np.strings.find(text, ",") >= 0)
    if grid.stored_numbers is not None:
        is_marked &= ~grid.stored_numbers[:, position]
    if not is_marked.any():
        return {}
    first = [cell.strip() for cell in text[:_SAMPLE].tolist() if cell.strip().casefold() not in MISSING_WORDS]
    if sum(map(is_number, first)) < len(first) / 2:
        return {}
    cells = {row: text[row].strip() for row in np.flatnonzero(is_marked)[:_SAMPLE].tolist()}
    return {row: cell for row, cell in cells.items() if is_number(cell)}


def _fits(cell: str, decimal: str) -> bool:
    return bool(_NUMBER[decimal].fullmatch(cell))
