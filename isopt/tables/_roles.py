"""Columns that say how much each row counts, or when it happened."""

import re

import numpy as np
import pandas as pd

from isopt.core import Floats, Ints, IsoptError
from isopt.tables._typing import Column

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")  # in either order, then the year
_PERIOD = re.compile(r"(\d{4})[- ]?[HQW](\d\d?)", re.IGNORECASE)  # a year's half, quarter or week
_YEAR = re.compile(r"\d{4}|\d\d?\W\w+\W\d\d")
_ISO_ADVICE = "write the dates as 2024-01-31"


def weights_of(column: Column) -> Floats:
    unfit = ~(column.numbers >= 0)
    if unfit.any():
        raise IsoptError(
            f"The weight {column.cite(unfit)} in column {column.name!r} is not a number from 0: "
            "give every row one, or name another column."
        )
    return column.numbers


def time_ranks(column: Column) -> Ints:
    """Each row's place in time, from 0. Rows of one moment share a place."""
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


def _moments(spellings: list[str], name: str) -> Floats:
    periods = [match for match in map(_PERIOD.fullmatch, spellings) if match]
    if len(periods) == len(spellings):
        return np.array([100.0 * int(match[1]) + int(match[2]) for match in periods])
    moments = _parsed(spellings, format="ISO8601")
    if not np.isnan(moments).any():
        return moments
    dated = [spelling if _YEAR.search(spelling) else "" for spelling in spellings]  # no year is made up
    readings = [_parsed(dated, format="mixed", dayfirst=first) for first in _day_first(spellings, name)]
    orders = {np.argsort(reading, kind="stable").tobytes() for reading in readings}
    if len(orders) > 1:
        raise IsoptError(
            f"Dates such as {spellings[-1]!r} in column {name!r} may have the day first or second: {_ISO_ADVICE}."
        )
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
