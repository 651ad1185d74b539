"""What the readers and writers of all formats share: the options, a file's cells as text, and rows to write."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd

from isopt.core import MAX_FILE_CELLS, MAX_FILE_COLUMNS, Array, Bools, Ints, IsoptError, unknown_choice

TEXT = np.dtypes.StringDType()  # under a third of the memory of Python strings
BATCH_ROWS = 20_000
_BATCH_CELLS = 1_000_000
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__")  # as pandas and Arrow call one that has no name

Declared = Literal["numeric", "nominal", "free text", "date", "not an input", "row names", "beside"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Options:
    """What the user has said about a file's format. An option that is None is worked out from the file."""

    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    has_units: bool = True  # whether lines of units or questions may follow the names: if not, they are rows
    predicting: bool = False  # the file is then read a batch at a time, and no row of it is skipped

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise unknown_choice("decimal mark", self.decimal, ".,")

    def batch_rows(self, n_columns: int) -> int | None:
        """The rows to read at a time. None is all of them."""
        return max(1, min(BATCH_ROWS, _BATCH_CELLS // max(n_columns, 1))) if self.predicting else None


@dataclass
class Grid:
    """Rows of cells as they are spelt, and what the file says about them."""

    headings: list[str]  # the columns' names as they are written, and "" for a column without one
    cells: Array
    lines: Ints  # each row's number in the file, from 1
    unit: str = "line"  # what that number counts
    header_lines: list[int] = field(default_factory=list)
    blanks: tuple[str, ...] = ("",)  # the spellings of a missing value in any column
    declared: dict[int, Declared] = field(default_factory=dict)
    target: int = -1
    decimal: str | None = None  # None until the format, the user or the numbers tell
    separator: str | None = None
    stored_numbers: Bools | None = None  # a workbook's true numbers, which have a point whatever its text has
    no_label: str | None = None  # the format's word, in place of a class, for a row that has none
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.names = [name or f"x{j}" for j, name in enumerate(self.headings)]
        if self.header_lines:  # NumPy, for one, writes the header as a comment
            self.names[0] = self.names[0].removeprefix("#").lstrip() or "#"
        for j, heading in enumerate(self.headings):
            leads_without_name = self.header_lines and not any(self.headings[: j + 1])
            if leads_without_name or _SAVED_INDEX.fullmatch(heading):
                self.declared[j] = "row names"
        if not len(self.cells):
            raise IsoptError("The file has a header but no rows: give a table with data in it.")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise IsoptError(f"The header has {count} columns named {name!r}: give each its own name.")

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.lines[row]}"

    def drop(self, rows: Bools) -> None:
        self.cells = self.cells[~rows]
        self.lines = self.lines[~rows]


@dataclass
class Source(ABC):
    """A file that has been read, or one batch of its rows."""

    format: ClassVar[str]
    grid: Grid
    dialect: str  # in words, such as "comma-separated utf-8 text"

    @property
    def description(self) -> str:
        return self.dialect + ", decimal commas" * (self.grid.decimal == ",")

    @abstractmethod
    def copy_rows(self, path: Path, rows: Ints) -> None:
        """Write these rows of a whole file in its own format."""


@dataclass(frozen=True)
class Piece:
    """Some rows of a source that are to be written, with any new columns."""

    source: Source
    rows: Ints
    typed: Callable[[], pd.DataFrame]  # all of the source as numbers and text, for a format that tells them apart
    added: pd.DataFrame  # new columns, with a row for each of `rows`

    def frame(self) -> pd.DataFrame:
        own = self.typed().iloc[self.rows].reset_index(drop=True)
        return pd.concat([own, self.added], axis=1)

    def header(self) -> list[str]:
        """The names to write. A file without a header gets one only if it gains a column."""
        grid = self.source.grid
        if any(grid.headings):
            return [*grid.headings, *self.added]
        return [*grid.names, *self.added] if self.added.shape[1] else []


def batches(items: Iterable[Item], size: int | None) -> Iterator[Iterator[Item]]:
    """Split the items into batches, each of which must be used up before the next. There is always a first one."""
    remaining = iter(items)
    yield islice(remaining, size)
    for first in remaining:
        yield islice(chain([first], remaining), size)


def find_column(key: str | int, names: list[str]) -> str:
    """The name of the column that a user means by this name or position."""
    if isinstance(key, str):
        alike = [name for name in names if folded(name) == folded(key)]
        if key in names or len(alike) == 1:
            return key if key in names else alike[0]
        if not key.removeprefix("-").isdecimal():
            raise unknown_choice("column", key, names)
    if not -len(names) <= int(key) < len(names):
        raise IsoptError(f"There is no column {key}: positions run from 0 to {len(names) - 1}.")
    return names[int(key)]


def folded(name: str) -> str:
    """A column's name without what may differ between files: case, spaces, and a leading hash or apostrophe."""
    return " ".join(name.lstrip("#' ").split()).casefold()


def option(name: str) -> str:
    """An option's name for a message, which may be read in Python or in the shell."""
    return f"`{name}` (--{name})"


def check_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_FILE_COLUMNS:
        raise IsoptError(
            f"The table has {n_columns:,} columns, past the limit of {MAX_FILE_COLUMNS:,}: drop some first."
        )
    if n_rows * n_columns > MAX_FILE_CELLS:
        raise IsoptError(
            f"The table has {n_rows:,} rows of {n_columns:,} columns, past the limit of "
            f"{MAX_FILE_CELLS:,} cells in a file: take a sample, or drop columns."
        )
