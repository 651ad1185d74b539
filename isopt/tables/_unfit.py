"""Telling the columns that a classifier should not learn from: identifiers, free text and dates."""

import re

import numpy as np
import pandas as pd

from isopt.tables._numbers import is_date, too_long, zero_padded
from isopt.tables._typing import Column

_DATE_WORDS = {"date", "datetime", "timestamp", "dob"}
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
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


def names_rows(column: Column) -> bool:
    """Whether a person would know a row by this column."""
    is_named = _words(column)[-1] in _ID_WORDS or why_unfit(column) in (_IDENTIFIER, _ROW_NAMES)
    return is_named and bool(column.filled.all()) and len(column.levels.cat.categories) == len(column.text)


def why_unfit(column: Column) -> str | None:
    """The reason to leave a column out, worded to follow its name."""
    if not column.filled.any():
        return "is empty"
    if column.declared in _DECLARED:
        return _DECLARED[column.declared]
    words = _words(column)
    return _unfit_numbers(column, words) if column.is_numeric else _unfit_text(column, words)


def _words(column: Column) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()) or ["index"]


def _unfit_numbers(column: Column, words: list[str]) -> str | None:
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not numbers.size:
        return None
    if words[-1] in _DATE_WORDS and "to" not in words and 20_000 < numbers.min() < numbers.max():
        return _DATES  # day numbers, 20240131 or seconds since 1970, but not sales_to_date
    if (numbers != np.round(numbers)).any() or numbers.min() < 0:
        return None
    count = len(numbers)
    distinct = len(pd.unique(numbers))
    if too_long(column.text).any() or _named_identifier(words, distinct, count):
        return _IDENTIFIER
    if count < 8 or distinct < 0.9 * count:
        return None
    first = column.position == 0
    unnamed = not column.grid.named[column.position]
    digits = np.strings.str_len(column.text[column.filled])
    signs = [
        distinct == count and _SERIAL_WORDS.issuperset(word for word in words if not word.isdigit()),
        words[-1] in _SERIAL_WORDS - {"index"} and distinct == count and numbers.min() >= 1000,
        distinct == count == np.ptp(numbers) + 1 and count >= (20 if first else 100),  # a row counter
        digits.min() == digits.max() and (digits.min() >= 9 or zero_padded(column.text).any()),
        first and unnamed and (any(column.grid.named) or np.median(digits) >= 6),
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
    return bool({words[0], words[-1]} & _ID_WORDS) and distinct > min(20, count / 2)
