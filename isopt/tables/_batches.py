"""Passing over a file of any length a batch of rows at a time, and writing it out with new columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from isopt.storage import atomic_path
from isopt.tables._formats import read_sources, write_pieces
from isopt.tables._output import check_output, spelt_column, with_free_names
from isopt.tables._recipe import Recipe
from isopt.tables._source import Options, Piece, Source
from isopt.tables._typing import Column


@dataclass(frozen=True)
class Batch:
    """Some rows of a file, read as a model's training table was.

    Attributes
    ----------
    X : the model's attributes, in its order.
    y : the labels or numbers, with NaN for a row that has none. None if the file has no such column.
    """

    X: pd.DataFrame
    y: pd.Series | None
    source: Source
    positions: dict[str, int]  # of the attributes and the target among the file's columns
    missing: tuple[str, ...]

    def column(self, position: int) -> Column:
        return Column(self.source.grid, position, self.source.decimal or ".", self.missing)

    def typed(self) -> pd.DataFrame:
        """All columns, typed alike in every batch: numbers where the model or the file says so, and otherwise text."""
        grid = self.source.grid
        numeric = {self.positions[name] for name, dtype in self.X.dtypes.items() if dtype.kind in "if"}
        numeric |= {j for j, declared in grid.declared.items() if declared == "numeric"}
        typed = {}
        for j, name in enumerate(grid.names):
            column = self.column(j)
            typed[name] = column.numbers if j in numeric else spelt_column(column).mask(grid.cells[:, j] == "")
        return pd.DataFrame(typed)


def read_batches(path: Path, recipe: Recipe, options: Options, needs_target: bool = False) -> Iterator[Batch]:
    """Only the attributes are needed, in any order. Other columns are kept as they are spelt."""
    positions: dict[str, int] = {}
    for source in read_sources(path, replace(options, in_batches=True)):
        positions = positions or recipe.positions(source, path, "the model's table", needs_target)
        decimal = source.decimal or "."
        columns = {name: Column(source.grid, j, decimal, options.missing) for name, j in positions.items()}
        y = _known_target(columns[recipe.target], recipe) if recipe.target in columns else None
        yield Batch(recipe.attribute_frame(columns), y, source, positions, options.missing)


def write_batches(path: Path, origin: Path, batches: Iterable[tuple[Batch, pd.DataFrame]]) -> None:
    """Write each batch of the file at `origin`, followed by its new columns. The file appears whole or not at all."""
    check_output(path, [origin])
    with atomic_path(path) as scratch:
        write_pieces(scratch, origin, (_piece(batch, added) for batch, added in batches))


def _piece(batch: Batch, added: pd.DataFrame) -> Piece:
    added = with_free_names(added.reset_index(drop=True), batch.source.grid.names)
    return Piece(batch.source, np.arange(len(added)), batch.typed, added)


def _known_target(column: Column, recipe: Recipe) -> pd.Series:
    if recipe.classes is None:
        return pd.Series(column.numbers)
    labels = column.as_known(recipe.classes).astype(object)
    is_placeholder = ~(column.is_word | np.isfinite(column.numbers)) | (column.text == (column.grid.no_label or ""))
    return labels.mask(is_placeholder & ~labels.isin(recipe.classes))
