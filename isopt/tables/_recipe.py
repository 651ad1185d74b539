"""Reading later files as the training table was read: whole, or a batch of rows at a time for `isopt predict`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import IsoptError, some
from isopt.storage import atomic_path, convert, plain
from isopt.tables._column import Column
from isopt.tables._formats import check_output, read_sources, with_free_names, write_pieces
from isopt.tables._numbers import decimal_mark
from isopt.tables._source import Grid, Options, Piece, Source, folded
from isopt.tables._text import extension


@dataclass(frozen=True)
class Recipe:
    """How a training table was read, which its saved model keeps. Without a file, only the first four are known."""

    attributes: list[str]
    levels: list[list[Any] | None]  # of each attribute; None marks a numeric one
    target: str | None
    classes: list[Any] | None  # None for a numeric target
    columns: list[str] | None = None  # of a file without a header, whose columns are known by position
    header: bool | None = None
    extension: str = ""
    encoding: str = "utf-8"
    separator: str | None = None  # the user's choice
    missing: tuple[str, ...] = ()
    usual_separator: str | None = None  # what the file turned out to have
    usual_decimal: str | None = None
    has_units: bool = False  # whether its header had several lines

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.attributes) or self.usual_decimal not in (None, ".", ","):
            raise ValueError("its record of how the table was read contradicts itself")

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Recipe:
        return convert({"has_units": True} | content, cls, "model")  # isopt 0.3 did not record that, and allowed them

    def options(self, path: Path, missing: Iterable[str] | None = None, **stated: Any) -> Options:
        """How to read this later file. Options that the user has `stated`, and not left None, come first."""
        separator = self.separator if extension(path) == self.extension else None
        usual = Options(self.header, self.encoding, separator=separator, missing=(*self.missing, *(missing or ())))
        return replace(usual, **{name: value for name, value in stated.items() if value is not None})

    def positions(self, source: Source, path: Path, origin: str, needs_target: bool) -> dict[str, int]:
        """Where a file has each attribute, and the target if it has that. `origin` names what it must match."""
        names = source.grid.names
        wanted = [*self.attributes, *filter(None, [self.target])]
        if self.columns is not None and not set(self.attributes) <= set(source.grid.headings):
            names = self._by_position(source, path, origin, needs_target)
        spellings = Counter(map(folded, names))
        alike = {folded(name): j for j, name in enumerate(names) if spellings[folded(name)] == 1}
        exact = {f"Unnamed: {j}": j for j, heading in enumerate(source.grid.headings) if not heading}  # as in pandas
        exact |= {name: j for j, name in enumerate(names)}
        taken = {exact[name] for name in wanted if name in exact}
        alike = {name: j for name, j in alike.items() if j not in taken}
        found = {name: exact.get(name, alike.get(folded(name))) for name in wanted}
        absent = [name for name in (wanted if needs_target else self.attributes) if found[name] is None]
        if absent:
            raise IsoptError(f"{path.name} lacks {some(list(map(repr, absent)))}: give it the columns of {origin}.")
        return {name: position for name, position in found.items() if position is not None}

    def set_decimal(self, grid: Grid, positions: dict[str, int], stated: str | None) -> None:
        """Let the columns that the model reads as numbers decide the decimal mark, and no other."""
        numeric = [name for name, levels in zip(self.attributes, self.levels, strict=True) if levels is None]
        if self.classes is None and self.target in positions:
            numeric.append(self.target)
        usual = self.usual_decimal if self.usual_separator in (None, grid.separator) else None
        grid.decimal = grid.decimal or stated or decimal_mark(grid, map(positions.__getitem__, numeric), usual)

    def attribute_frame(self, columns: dict[str, Column]) -> pd.DataFrame:
        """X, from the columns that `positions` found. A level that the training table lacks stays as it is spelt."""
        typed = {}
        for name, levels in zip(self.attributes, self.levels, strict=True):
            if levels is None:
                typed[name] = columns[name].as_numbers(remedy="empty the cell")
            else:
                typed[name] = columns[name].as_known(levels).astype("category")
        return pd.DataFrame(typed)

    def _by_position(self, source: Source, path: Path, origin: str, needs_target: bool) -> list[str]:
        columns = self.columns or []
        layouts = [columns] if needs_target else [columns, [name for name in columns if name != self.target]]
        count = len(source.grid.names)
        while count > len(columns) and not (source.grid.cells[:, count - 1] != "").any():
            count -= 1
        for layout in layouts:
            if len(layout) == count:
                return layout
        raise IsoptError(
            f"{path.name} has {count} columns and {origin} has {len(columns)}, which are known by position: "
            "give both the same columns."
        )


@dataclass(frozen=True)
class RowBatch:
    """Some rows of a file, read as a model's training table was."""

    X: pd.DataFrame  # the model's attributes, in its order
    y: pd.Series | None  # NaN where the target is missing, and text where it is no class or number
    source: Source
    positions: dict[str, int]  # of the attributes and the target among the file's columns
    missing: tuple[str, ...]

    def typed(self) -> pd.DataFrame:
        """All columns, typed alike in every batch: numbers where the model or the file says so, and otherwise text."""
        grid = self.source.grid
        numeric = {self.positions[name] for name, dtype in self.X.dtypes.items() if dtype.kind in "if"}
        numeric |= {j for j, declared in grid.declared.items() if declared == "numeric"}
        typed = {}
        for j, name in enumerate(grid.names):
            column = Column(grid, j, self.missing)
            typed[name] = column.numbers if j in numeric else column.as_written().mask(grid.cells[:, j] == "")
        return pd.DataFrame(typed)


def read_batches(path: Path, recipe: Recipe, options: Options, needs_target: bool = False) -> Iterator[RowBatch]:
    """Read a file of any length. It needs only the attributes, in any order, and other columns stay as spelt."""
    positions: dict[str, int] = {}
    for source in read_sources(path, replace(options, predicting=True, has_units=recipe.has_units)):
        positions = positions or recipe.positions(source, path, "the model's table", needs_target)
        recipe.set_decimal(source.grid, positions, options.decimal)
        if source.grid.decimal:  # it holds for a later batch whose numbers do not tell
            recipe = replace(recipe, usual_decimal=source.grid.decimal, usual_separator=source.grid.separator)
        columns = {name: Column(source.grid, j, options.missing) for name, j in positions.items()}
        y = _known_target(columns[recipe.target], recipe) if recipe.target in columns else None
        yield RowBatch(recipe.attribute_frame(columns), y, source, positions, options.missing)


def write_batches(path: Path, origin: Path, batches: Iterable[tuple[RowBatch, pd.DataFrame]]) -> None:
    """Write each batch of the file at `origin`, followed by its new columns. The file appears whole or not at all."""
    check_output(path, [origin])
    with atomic_path(path) as scratch:
        write_pieces(scratch, origin, (_piece(batch, added) for batch, added in batches))


def _piece(batch: RowBatch, added: pd.DataFrame) -> Piece:
    added = with_free_names(added.reset_index(drop=True), batch.source.grid.names)
    return Piece(batch.source, np.arange(len(added)), batch.typed, added)


def _known_target(column: Column, recipe: Recipe) -> pd.Series:
    if recipe.classes is None:
        numbers = pd.Series(column.numbers)
        return numbers.astype(object).mask(column.is_word, column.levels.astype(object))
    labels = column.as_known(recipe.classes).astype(object)
    is_placeholder = ~(column.is_word | np.isfinite(column.numbers)) | (column.text == (column.grid.no_label or ""))
    return labels.mask(is_placeholder & ~labels.isin(recipe.classes))
