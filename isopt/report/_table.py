"""A table of text, and how values are written in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import some
from isopt.deploy import percent as percent_in_words
from isopt.scoring import Wording

MOST_LINES = 200
NONE = "\N{EN DASH}"
_MOST_CHARACTERS = 200
_PAPER_CHARACTERS = 120
_MOST_DECIMALS = 4  # that a column gets for the sake of its smallest number
_TYPED_DECIMALS = 8  # a value with more was computed
_TINY, _HUGE = 1e-6, 1e12  # outside these, a column is written with exponents


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    labels: int = 1  # the leading columns, which name a line
    groups: Sequence[tuple[str, int]] = ()  # headings above the other columns, with the columns that each spans
    notes: list[str] = field(default_factory=list)  # what is left out
    marked: Collection[int] = ()  # the lines that stand out

    @property
    def is_wider_than_paper(self) -> bool:
        widths = [max(map(len, column)) for column in zip(self.header, *self.lines, strict=True)]
        return sum(widths) + len(widths) > _PAPER_CHARACTERS

    @property
    def cell_names(self) -> list[str]:
        """A full name for each column after the labels, for narrow screens that show a line without the header."""
        above = [name for name, n_columns in self.groups for _ in range(n_columns)]
        names = self.header[self.labels :]
        return [f"{group} · {name}" for group, name in zip(above, names, strict=True)] if above else list(names)


def numbers(values: Iterable[float], *, digits: int = 4, sign: str = "") -> list[str]:
    """A column of numbers, all with the same decimals. `sign` is "+" to mark the positive ones.

    The largest gets `digits` significant digits and the smallest two, within reason. Trailing zeros that every number
    would have are left out.
    """
    column = np.array(list(values), dtype=float)
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    if not len(sizes):
        form = ".0f"
    elif not _TINY <= sizes.max() < _HUGE:
        form = ".2e"
    else:
        least, most = np.floor(np.log10([sizes.min(), sizes.max()])).astype(int)
        for_largest = max(digits - 1 - most, 0)
        wanted = int(np.clip(1 - least, for_largest, max(for_largest, _MOST_DECIMALS)))
        form = f",.{next(n for n in range(wanted + 1) if np.array_equal(sizes.round(n), sizes.round(wanted)))}f"
    return [NONE if np.isnan(value) else f"{value:{sign}z{form}}" for value in column]


def counts(values: Iterable[float]) -> list[str]:
    """A column of numbers of rows. A row may count in parts, which are shown only if they matter to a small count."""
    column = np.round(list(values), 1)
    decimals = int(np.any(column[column < 10] % 1))
    return [f"{rows:,.{decimals}f}" for rows in column]


def scores(values: Iterable[float], wording: Wording) -> list[str]:
    """A column of signed scores, as people know them."""
    return list(map(percent, values)) if wording.is_share else numbers(map(wording.shown, values))


def percent(share: float) -> str:
    return NONE if pd.isna(share) else f"{share:.1%}"


def probability(chance: float) -> str:
    """A calibrated probability, which never reads as certain."""
    return NONE if pd.isna(chance) else percent_in_words(chance)


def span(low: str, high: str) -> str:
    return NONE if low == NONE else f"{low} to {high}"


def cells(column: pd.Series) -> list[str]:
    """A column of the user's table. Numbers keep all the decimals that a person typed, and fewer of computed ones."""
    if not pd.api.types.is_float_dtype(column):
        return list(map(text, column.array))
    values = column.dropna().astype(str).astype(float)  # through text, so that single precision gains no digits
    decimals = next((n for n in range(_TYPED_DECIMALS + 1) if values.round(n).equals(values)), None)
    if decimals is not None and values.abs().max() < _HUGE:
        written = (f"{value:z.{decimals}f}" for value in values)
    else:
        written = (number.replace(",", "") for number in numbers(values, digits=6))
    return [next(written) if is_known else "" for is_known in column.notna()]


def text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    written = _digits(value) if isinstance(value, float) else str(value)
    return written if len(written) <= _MOST_CHARACTERS else f"{written[:_MOST_CHARACTERS]}…"


def _digits(value: float) -> str:
    """The number with all the digits that a person would have typed, or with six if it was computed."""
    is_typed = float(f"{value:.10g}") == value or abs(value) >= 1e6
    return f"{value:.15g}" if is_typed else f"{value:.6g}"


def lines_of(*columns: Iterable[str]) -> list[tuple[str, ...]]:
    return list(zip(*columns, strict=True))


def listed(names: Sequence[Any], most: int = 10) -> str:
    return some(names, most, text)


def cut(which: str, shown: int, total: int, what: str) -> list[str]:
    """A table's note on the lines that it leaves out, if there are any."""
    return [f"Showing the {which} {shown:,} of the {total:,} {what}."] if shown < total else []
