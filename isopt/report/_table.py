"""A table of text, and how values are written in it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from isopt.deploy import percent as percent_in_words

MOST_LINES = 200
NONE = "\N{EN DASH}"
_MOST_CHARACTERS = 200
_PAPER_CHARACTERS = 120
_MOST_NAMED = 10
_MOST_DECIMALS = 4  # that a column gets for the sake of its smallest number
_TINY, _HUGE = 1e-6, 1e12  # outside these, a column is written with exponents


@dataclass(frozen=True)
class Table:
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
        """For the columns after the labels, where a line is shown without the header."""
        above = [name for name, n_columns in self.groups for _ in range(n_columns)]
        names = self.header[self.labels :]
        return [f"{group} · {name}" for group, name in zip(above, names, strict=True)] if above else list(names)


def number(value: float) -> str:
    if pd.isna(value):
        return NONE
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:z.4g}"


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


def count(rows: float) -> str:
    """A row that has a missing value, or several neighbours, counts in parts."""
    return f"{rows:,.0f}" if rows >= 10 else f"{round(rows, 1):g}"


def percent(share: float) -> str:
    return NONE if pd.isna(share) else f"{share:.1%}"


def probability(chance: float) -> str:
    """A calibrated one never reads as certain."""
    return NONE if pd.isna(chance) else percent_in_words(chance)


def span(low: float, high: float, write: Callable[[float], str] = percent) -> str:
    return NONE if pd.isna(low) else f"{write(low)} to {write(high)}"


def text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    written = _digits(value) if isinstance(value, float) else str(value)
    return written if len(written) <= _MOST_CHARACTERS else f"{written[:_MOST_CHARACTERS]}…"


def _digits(value: float) -> str:
    """All that a person would have typed, and fewer of a computed value."""
    is_typed = float(f"{value:.10g}") == value or abs(value) >= 1e6
    return f"{value:.15g}" if is_typed else f"{value:.6g}"


def listed(names: Sequence[Any]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(text, names[:_MOST_NAMED])) + more


def cut(which: str, shown: int, total: int, what: str) -> list[str]:
    return [f"Showing the {which} {shown:,} of the {total:,} {what}."] if shown < total else []
