"""The lines of a text file or a sheet, split into cells, and what a column's cells are like."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from isopt.core import IsoptError
from isopt.tables._numbers import MISSING_WORDS, SHEET_ERRORS, is_date, is_number
from isopt.tables._source import option

SAMPLE = 200  # the lines that decide the layout
_NOTHING = re.compile(r"\s*|\s*[-=_]{3,}\s*")  # an empty cell, or a piece of a ruled line


class Record(NamedTuple):
    """A line of a text file or a sheet, split into cells."""

    line: int
    cells: list[str]
    after_gap: bool = False  # whether an empty line comes before it

    @property
    def is_empty(self) -> bool:
        return all(map(_NOTHING.fullmatch, self.cells))

    @property
    def filled(self) -> dict[int, str]:
        """The cells that hold something, by position."""
        return {j: cell.strip() for j, cell in enumerate(self.cells) if cell.strip()}

    @property
    def first_cell(self) -> tuple[int, str]:
        """The position and text of the first cell that holds something."""
        return next(iter(self.filled.items()))

    @property
    def excerpt(self) -> str:
        return " ".join(self.filled.values())[:40]

    def has_a_level_of(self, columns: list["Profile"]) -> bool:
        """Whether one of its words is a level of that word's column, as in a true row."""
        cells = zip(map(str.strip, self.cells), columns, strict=False)
        return any(cell in column.values and column.has_levels and not column.is_numeric for cell, column in cells)

    def fits(self, width: int) -> bool:
        return len(self.cells) == width or (len(self.cells) > width and not "".join(self.cells[width:]).strip())


@dataclass(frozen=True)
class Profile:
    """A column as a sample of its rows shows it."""

    values: frozenset[str]
    is_numeric: bool
    is_dated: bool
    has_levels: bool  # few values, which repeat
    is_full: bool

    @classmethod
    def of(cls, column: Iterable[str]) -> "Profile":
        cells = [cell.strip() for cell in column]
        present = [cell for cell in cells if not _is_missing(cell)]
        values = frozenset(present)
        is_numeric = sum(map(is_number, present)) > len(present) / 2
        is_dated = sum(map(is_date, present)) > len(present) / 2
        return cls(values, is_numeric, is_dated, has_levels=0 < len(values) <= len(present) / 2, is_full=all(cells))


def profiles(records: list[Record], width: int) -> list[Profile]:
    columns = list(zip_longest(*(record.cells[:width] for record in records), fillvalue=""))
    return [Profile.of(columns[j] if j < len(columns) else [""]) for j in range(width)]


def is_word(cell: str) -> bool:
    return not is_number(cell) and not _is_missing(cell)


def _is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS or cell in SHEET_ERRORS


def ragged(record: Record, width: int) -> IsoptError:
    count = len(record.cells)
    return IsoptError(
        f"Line {record.line} has {count} cell{'s' * (count != 1)} where the table has {width}: "
        f"mend that line, or set {option('separator')}."
    )
