"""Numbers and dates as people spell them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from isopt.core import Array, Bools, Floats, IsoptError
from isopt.tables._source import Options, option

# Missing values among numbers. Among words they are levels like any other.
MISSING_WORDS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".", "\\n"})
SHEET_ERRORS = (
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
)  # always missing
EXACT_DIGITS = 15  # a float, and so a spreadsheet, holds this many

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
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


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


def zero_padded(text: Array) -> Bools:
    return np.strings.startswith(text, "0") & np.strings.isdigit(text) & (np.strings.str_len(text) > 1)


def too_long(text: Array) -> Bools:
    """Whole numbers whose last digits a float would lose."""
    digits = np.strings.lstrip(text, "-")
    return np.strings.isdigit(digits) & (np.strings.str_len(digits) > EXACT_DIGITS)


def decimal_mark(cells: Iterable[tuple[int, str]], unit: str, doubtful: str, options: Options) -> str | None:
    """The mark that most of these numbered cells need, if any needs one.

    Failing that, a cell such as 1,234 with one of the `doubtful` marks is refused, unless there is a usual mark.
    """
    if options.decimal:
        return options.decimal
    votes = {".": 0, ",": 0}
    doubt = None
    for line, cell in cells:
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell.strip())]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and not doubt and any(mark in cell for mark in doubtful):
            doubt = f"{cell.strip()!r} on {unit} {line}"
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if doubt and not options.usual_decimal:
        raise IsoptError(f"{doubt} may be a fraction or thousands: set {option('decimal')} to '.' or ','.")
    return None
