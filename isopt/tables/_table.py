"""A table that has been read: its data, how it was read, and the way back to a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from isopt._errors import IsoptError
from isopt._files import atomic_path
from isopt._types import Ints
from isopt.tables._formats import convert, output_format, read_source
from isopt.tables._source import Options, Source
from isopt.tables._text import extension
from isopt.tables._typing import Column


class Table:
    """What `read_table` returns.

    Attributes
    ----------
    X : the attributes. Nominal ones are `category` columns, and a missing value is NaN.
    y : the labels.
    row_data : every column of the file, the left-out ones and the target too, aligned with `X`.
    notes : sentences on what was skipped, left out or found odd.
    path : the file.
    """

    def __init__(
        self,
        path: Path,
        source: Source,
        options: Options,
        row_data: pd.DataFrame,
        target: str,
        left_out: list[str],
        notes: list[str],
    ) -> None:
        self.path = path
        self.row_data = row_data
        self.notes = notes
        self.y = row_data[target].copy()
        X = row_data.drop(columns=[target, *left_out])
        self.X = X.astype({name: "category" for name, dtype in X.dtypes.items() if dtype.kind not in "if"})
        self._source, self._options = source, options
        self._target, self._left_out = target, left_out
        self._inputs = [path.resolve()]

    def __repr__(self) -> str:
        return f"<Table {self.path.name}: {len(self.X):,} rows, {self.X.shape[1]:,} attributes>"

    def summary(self) -> str:
        """A few lines on how the file was read, followed by the notes."""
        grid = self._source.grid
        layout = self._source.description
        if grid.header_line:
            layout += f", header on {grid.unit} {grid.header_line}"
        elif not any(grid.named):
            layout += ", no header"
        counts = self.y.value_counts().sort_index()
        classes = _some([f"{label} ({count:,})" for label, count in counts.items()])
        groups = {
            "Numeric": [name for name, dtype in self.X.dtypes.items() if dtype != "category"],
            "Nominal": [name for name, dtype in self.X.dtypes.items() if dtype == "category"],
            "Left out": self._left_out,
        }
        lines = [
            f"Read {self.path.name}: {layout}, {len(self.X):,} rows",
            f"Target: {self._target}, {len(counts):,} class{'es' * (len(counts) > 1)}: {classes}",
            *(f"{title} ({len(names):,}): {_some(names)}" for title, names in groups.items() if names),
            f"Missing cells: {self.X.isna().to_numpy().sum():,}",
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(lines)

    def check_output(self, path: str | os.PathLike[str]) -> None:
        """Raise what `write` would raise about this path, without writing."""
        path = Path(path).expanduser()
        try:
            if path.is_dir():
                raise IsoptError(f"{path} is a folder: name a file to write.")
            if not path.parent.is_dir():
                raise IsoptError(f"There is no folder {path.parent}: create it, or choose another path.")
            if path.exists() and any(read.exists() and path.samefile(read) for read in self._inputs):
                raise IsoptError(f"Writing {path} would overwrite the input: choose another path.")
        except OSError as error:
            raise IsoptError(f"Cannot write {path} ({error.strerror}): choose another path.") from None
        if not os.access(path.parent, os.W_OK) or (path.exists() and not path.is_file()):
            raise IsoptError(f"Cannot write a file at {path}: choose another path.")
        output_format(path, self.path, self._source)

    def write(self, path: str | os.PathLike[str], rows: Sequence[int] | Ints) -> None:
        """Write the rows at these positions, with all their original columns and values.

        The format is the input's unless the extension names another. The file appears whole or not at all.
        """
        self.check_output(path)
        path, positions = Path(path).expanduser(), self._positions(rows)
        with atomic_path(path) as scratch:
            if kind := output_format(path, self.path, self._source):
                convert(scratch, kind, self._source.grid, self.row_data, self._target, positions)
            else:
                self._source.copy_rows(scratch, positions)

    def read_like(self, path: str | os.PathLike[str], *, sheet: str | int | None = None) -> Table:
        """Read a test file with this table's target, attributes, column kinds and type of label.

        Columns are matched by name, or by position where this table has no header.
        """
        path, named = Path(path).expanduser(), any(self._source.grid.named)
        options = replace(self._options, header=named, sheet=sheet, usual_decimal=self._source.decimal)
        if extension(path) != extension(self.path):
            options = replace(options, separator=None)
        source = read_source(path, options)
        grid, needed = source.grid, {*self.X.columns, self._target}
        if not named and len(grid.names) != self.row_data.shape[1]:
            raise IsoptError(
                f"{path.name} has {len(grid.names)} columns and {self.path.name} has "
                f"{self.row_data.shape[1]}: give both the same columns."
            )
        if absent := sorted(map(repr, needed.difference(grid.names))):
            raise IsoptError(f"{path.name} lacks {_some(absent)}: give it the columns of {self.path.name}.")

        typed, notes = {}, list(grid.notes)
        for position, name in enumerate(grid.names):
            column = Column(grid, position, source.decimal or ".", options.missing)
            if name == self._target:
                typed[name] = self._labels_like(column, notes)
            elif name not in self.X:
                typed[name] = column.as_data()
            elif self.X[name].dtype == "category":
                typed[name] = column.as_known(self.X[name]).astype("category")
                if new := sorted(map(repr, set(typed[name].dropna()) - set(self.X[name].cat.categories))):
                    notes.append(f"Column {name!r} has levels that {self.path.name} lacks: {_some(new)}.")
            else:
                typed[name] = column.as_numbers()
        left_out = [name for name in grid.names if name not in needed]
        table = Table(path, source, options, pd.DataFrame(typed), self._target, left_out, notes)
        table.X = table.X[self.X.columns]
        table._inputs += self._inputs
        return table

    def _labels_like(self, column: Column, notes: list[str]) -> pd.Series:
        column.check_labelled()
        labels = column.as_known(self.y)
        new = ~labels.isin(self.y.unique()).to_numpy()
        if self.y.dtype.kind == "i" and (column.numbers % 1 == 0).all():
            labels = column.as_numbers()
            new = ~labels.isin(self.y).to_numpy()
        if new.all() or (new.any() and self.y.dtype.kind in "ib" and labels.dtype != self.y.dtype):
            raise IsoptError(
                f"The test label {column.cite(new)} is unlike those of {self.path.name}, such as "
                f"{str(self.y.iloc[0])!r}: spell the classes alike in both files."
            )
        if new.any():
            notes.append(f"The label {column.cite(new)} is not a class of {self.path.name}.")
        return labels

    def _positions(self, rows: Sequence[int] | Ints) -> Ints:
        positions, n_rows = np.asarray(rows), len(self._source.grid.cells)
        if positions.dtype == bool and positions.shape == (n_rows,):
            return np.flatnonzero(positions)
        whole = positions.ndim == 1 and (positions.dtype.kind in "iu" or not positions.size)
        if not whole or ((positions < 0) | (positions >= n_rows)).any():
            raise IsoptError(f"Cannot write these rows: give a list of positions from 0 to {n_rows - 1:,}.")
        return positions.astype(np.int64)


def _some(names: list[str], limit: int = 8) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
