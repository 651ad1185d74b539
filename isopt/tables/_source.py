"""What every format's reader gives: a file's cells as text, and the means to copy its rows."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from isopt._errors import IsoptError
from isopt._limits import MAX_FILE_CELLS, MAX_FILE_COLUMNS
from isopt._types import Array, Ints

TEXT = np.dtypes.StringDType()  # under a third of the memory of Python strings

Declared = Literal["numeric", "nominal", "free text", "date", "not an input"]


@dataclass(frozen=True)
class Options:
    """The user's word on how a file is spelt. None leaves the matter to the file."""

    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    usual_decimal: str | None = None  # the training file's, for a test file whose numbers do not tell


@dataclass
class Grid:
    """Rows of cells as they are spelt, and what the file says about them."""

    names: list[str]  # "" for a column without one
    cells: Array
    lines: Ints  # each row's number in the file, from 1
    unit: str = "line"  # what that number counts
    header_line: int | None = None
    blanks: tuple[str, ...] = ("",)  # the spellings of a missing value in any column
    declared: dict[int, Declared] = field(default_factory=dict)
    target: int = -1
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.named = [bool(name) for name in self.names]
        self.names = [name or f"x{j}" for j, name in enumerate(self.names)]
        if not len(self.cells):
            raise IsoptError("The file has a header but no rows: give a table with data in it.")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise IsoptError(f"The header has {count} columns named {name!r}: give each its own name.")

    def place(self, row: int | np.integer) -> str:
        return f"{self.unit} {self.lines[row]}"


@dataclass
class Source(ABC):
    """A file that has been read."""

    format: ClassVar[str]
    grid: Grid
    description: str
    decimal: str | None  # None: no cell shows which mark the file uses

    @abstractmethod
    def copy_rows(self, path: Path, rows: Ints) -> None:
        """Write these rows in the file's own format."""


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
