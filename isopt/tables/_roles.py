"""Columns that are no attributes: identifiers, free text and dates, and the rows' weights and times."""

import re

import numpy as np
import pandas as pd

from isopt.core import Floats, Ints, IsoptError
from isopt.tables._column import Column
from isopt.tables._numbers import is_date, is_number, too_long, zero_padded
from isopt.tables._source import option

_DATE_WORDS = {"date", "datetime", "timestamp", "dob"}
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_RESET_INDEX = (["index"], ["level", "0"])  # what pandas calls an index that it makes a column
_SERIAL_WORDS = {"index", "row", "no", "nr", "number", "key", "code", "name", "unnamed"}

_IDENTIFIER = "looks like an identifier"
_ROW_NAMES = "names the rows"
_FREE_TEXT = "holds free text"
_DATES = "holds dates or times"
_DECLARED = {
    "date": _DATES,
    "free text": _FREE_TEXT,
    "not an input": "is not among the file's inputs",
    "row names": _ROW_NAMES,
    "beside": "lies beside the table",
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")  # in either order, then the year
_PERIOD = re.compile(r"(\d{4})[- ]?[HQW](\d\d?)", re.IGNORECASE)  # a year's half, quarter or week
_YEAR = re.compile(r"\d{4}|\d\d?\W\w+\W\d\d")
_YEAR_LAST = re.compile(r"(?:(?:[1-9]|1[0-2])[.,]?|\d{3,4})(?:19|20)\d\d")  # after a month, or a day and a month
_YEAR_FIRST_OR_LAST = re.compile(r"\d\d-(?:0\d|1[0-2])-\d\d\b")  # such as 24-01-31
_ISO_ADVICE = "write the dates as 2024-01-31"


def names_rows(column: Column) -> bool:
    """Whether a person would know a row by this column."""
    is_named = is_named_identifier(column.name) or why_unfit(column) in (_IDENTIFIER, _ROW_NAMES)
    return is_named and len(column.levels.cat.categories) == len(column.text)


def is_named_identifier(name: str) -> bool:
    return _words(name)[-1] in _ID_WORDS


def why_unfit(column: Column) -> str | None:
    """The reason to leave a column out, worded to follow its name."""
    if not column.filled.any():
        return "is empty"
    if column.declared in _DECLARED:
        return _DECLARED[column.declared]
    words = _words(column.name)
    return _unfit_numbers(column, words) if column.is_numeric else _unfit_text(column, words)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or ["index"]


def _unfit_numbers(column: Column, words: list[str]) -> str | None:
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not numbers.size:
        return None
    if words[-1] in _DATE_WORDS and "to" not in words and 20_000 < numbers.min() < numbers.max():
        return _DATES  # day numbers, 20240131 or seconds since 1970, but not sales_to_date
    count = len(numbers)
    distinct = len(pd.unique(numbers))
    if numbers.min() < 0:
        return None
    if too_long(column.text).any() or (column.is_dotted_code.any() and len(set(column.text.tolist())) == count):
        return _IDENTIFIER
    is_whole = (numbers == np.round(numbers)).all()
    if _named_identifier(words, distinct, count) and (is_whole or words[-1] in _ID_WORDS):
        return _IDENTIFIER
    if count < 8 or distinct < 0.9 * count or not is_whole:
        return None
    first = column.position == 0
    digits = np.strings.str_len(column.text[column.filled])
    signs = [
        distinct == count and _SERIAL_WORDS.issuperset(word for word in words if not word.isdigit()),
        words[-1] in _SERIAL_WORDS - {"index"} and distinct == count and numbers.min() >= 1000,
        distinct == count == np.ptp(numbers) + 1 and count >= (20 if first else 100),  # a row counter
        digits.min() == digits.max() and (digits.min() >= 9 or zero_padded(column.text).any()),
        first and not any(column.grid.headings) and np.median(digits) >= 6,
    ]
    return _IDENTIFIER if any(signs) else None


def _unfit_text(column: Column, words: list[str]) -> str | None:
    levels = column.levels.cat.categories
    count = int(column.filled.sum())
    distinct = len(levels)
    sample = levels[:: distinct // 500 + 1].tolist()
    if column.declared != "nominal" or distinct > 20:
        n_dates = sum(map(is_date, sample))
        if n_dates > len(sample) / 2:
            return _DATES
    if _named_identifier(words, distinct, count):
        return _IDENTIFIER
    wordy = np.mean([len(level.split()) for level in sample]) >= 4
    if distinct > 0.5 * count and (distinct > 20 or (distinct >= 8 and (wordy or distinct >= 0.9 * count))):
        return _FREE_TEXT if wordy else _IDENTIFIER
    return None


def _named_identifier(words: list[str], distinct: int, count: int) -> bool:
    """`patient_id` is one even if patients come back, and `store_id` with five values is not."""
    is_named = bool({words[0], words[-1]} & _ID_WORDS) or (words in _RESET_INDEX and distinct > count / 4)
    return is_named and distinct > min(20, count / 2)


def weights_of(column: Column) -> Floats:
    unfit = ~(column.numbers >= 0)
    if unfit.any():
        raise IsoptError(
            f"The weight {column.cite(unfit)} in column {column.name!r} is not a number from 0: "
            f"give every row one, set {option('decimal')}, or name another column."
        )
    return column.numbers


def time_ranks(column: Column) -> Ints:
    """Each row's place in time, from 0. Rows of one moment share a place."""
    _check_sortable(column)
    if column.is_numeric:
        moments = column.numbers
    else:
        spellings = column.levels.cat.categories.tolist()
        moments = np.append(_moments(spellings, column.name), np.nan)[column.levels.cat.codes]
    if (unknown := np.isnan(moments)).any():
        raise IsoptError(
            f"The time {column.cite(unknown)} in column {column.name!r} is no date or number: "
            f"give every row one, and {_ISO_ADVICE}."
        )
    return np.unique(moments, return_inverse=True)[1]


def _check_sortable(column: Column) -> None:
    """Refuse dates that are spelt as numbers whose order is not that of time, such as 01.2024 and 31122023."""
    cells = column.levels.cat.categories
    if not all(map(is_number, cells)):
        return
    is_padded = cells.str.match(r"0\d").any()
    is_year_and_month = cells.str.fullmatch(r"\d{4}[.,]10").any() and cells.str.fullmatch(r"\d{4}[.,][1-9]").any()
    if is_padded or is_year_and_month or (len(cells) and all(map(_YEAR_LAST.fullmatch, cells))):
        raise IsoptError(
            f"Times such as {cells[0]!r} in column {column.name!r} may be out of order as numbers: "
            f"{_ISO_ADVICE}, or count the time in plain numbers."
        )


def _moments(spellings: list[str], name: str) -> Floats:
    periods = [match for match in map(_PERIOD.fullmatch, spellings) if match]
    if len(periods) == len(spellings):
        return np.array([100.0 * int(match[1]) + int(match[2]) for match in periods])
    moments = _parsed(spellings, format="ISO8601")
    if not np.isnan(moments).any():
        return moments
    dated = [spelling if _YEAR.search(spelling) else "" for spelling in spellings]  # no year is made up
    readings = [_parsed(dated, format="mixed", dayfirst=first) for first in _day_first(spellings, name)]
    if all(map(_YEAR_FIRST_OR_LAST.match, spellings)):
        readings.append(_parsed(spellings, format="mixed", yearfirst=True))
    orders = {np.argsort(reading, kind="stable").tobytes() for reading in readings}
    if len(orders) > 1:
        raise IsoptError(f"It is unclear where {spellings[-1]!r} in column {name!r} has its day: {_ISO_ADVICE}.")
    return readings[0]


def _day_first(spellings: list[str], name: str) -> list[bool]:
    """The readings that every date allows: True for the day before the month."""
    dates = [match for match in map(_DAY_AND_MONTH.match, spellings) if match]
    if not dates:
        return [False]
    if len(dates) < len(spellings):
        other = next(spelling for spelling in spellings if not _DAY_AND_MONTH.match(spelling))
        raise IsoptError(f"Column {name!r} has times as unlike as {dates[0].string!r} and {other!r}: {_ISO_ADVICE}.")
    allowed = {
        True: all(int(date[3]) <= 12 for date in dates),
        False: all(int(date[1]) <= 12 and date[2] != "." for date in dates),
    }
    if not any(allowed.values()):
        raise IsoptError(f"Column {name!r} has the day first in some dates and second in others: {_ISO_ADVICE}.")
    return [first for first, is_allowed in allowed.items() if is_allowed]


def _parsed(spellings: list[str], **how: object) -> Floats:
    times = pd.to_datetime(pd.Series(spellings, dtype=object), errors="coerce", utc=True, **how)
    return (times - times.min()).dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
