"""Reading a user's file into a `Table`, deciding what each column is for, and writing rows back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from isopt.core import Floats, Ints, IsoptError, some
from isopt.storage import atomic_path
from isopt.tables._arff import write_arff
from isopt.tables._column import FEW_LEVELS, Column, are_whole
from isopt.tables._formats import check_output, output_format, read_source, with_free_names, write_pieces
from isopt.tables._numbers import decimal_mark, too_long, zero_padded
from isopt.tables._recipe import Recipe
from isopt.tables._roles import is_named_identifier, names_rows, time_ranks, weights_of, why_unfit
from isopt.tables._source import Options, Piece, Source, find_column, option
from isopt.tables._target import check_labelled, drop_unlabeled, labels_like, read_target, target_numbers
from isopt.tables._text import TextSource, extension

Columns: TypeAlias = str | int | Iterable[str | int] | None


def read_table(
    path: str | PathLike[str],
    *,
    target: str | int | None = None,
    nominal: Columns = (),
    ignore: Columns = (),
    keep: Columns = (),
    header: bool | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    missing: str | Iterable[str] | None = (),
    numeric_target: bool | None = None,
    has_target: bool = True,
) -> Table:
    r"""Read a CSV, TSV, UCI, Excel, Parquet, ARFF or KEEL file.

    A column is given by its name or its 0-based position. Among strings, a name wins over a position.

    Parameters
    ----------
    path : str or path
        The file. Its extension names the format, and a text file may be compressed.
    target : str or int, optional
        The column to predict. By default it is the file's declared output, or else its last column.
    nominal : column or list of columns
        Columns to read as levels whatever they look like, or "all".
    ignore : column or list of columns
        Columns to leave out of `X`. They stay in `row_data` and in the output.
    keep : column or list of columns
        Columns to learn from although they look like identifiers, free text or dates.
    header : bool, optional
        Whether the first line names the columns. By default it does, unless it looks like data.
    encoding : str
        A text file's encoding. UTF-8's byte-order mark overrules it.
    sheet : str or int, optional
        A workbook's sheet, by name or 0-based position. By default it is the fullest.
    separator : str, optional
        A character, "tab", or "space" for runs of spaces. By default it is the one that splits the lines evenly.
    decimal : {".", ","}, optional
        The decimal mark. By default it is the one that the numeric attributes need.
    missing : str or list of str
        Further spellings of a missing value, such as "-999" or "unknown".
    numeric_target : bool, optional
        True for a regressor's numbers, and False for classes. By default the target is numeric if it has fractions,
        or more different whole numbers than there can be classes.
    has_target : bool
        False for a table of attributes alone. Its `y` is None.

    Returns
    -------
    Table
        The attributes and the target, with notes on how they were read.

    Examples
    --------
    >>> from pathlib import Path
    >>> from isopt import read_table
    >>> _ = Path("loans.csv").write_text("id;income;repaid\nA7;1850,5;yes\nB2;2400;no\n")
    >>> table = read_table("loans.csv")
    >>> table.X.to_dict("list"), table.y.tolist()
    ({'income': [1850.5, 2400.0]}, ['yes', 'no'])
    """
    path = Path(path).expanduser()
    options = Options(header, encoding, sheet, separator, decimal, tuple(map(str, _listed(missing))))
    source = read_source(path, options)
    grid = source.grid
    names = grid.names
    if len(names) < 2 and has_target:
        raise IsoptError(f"{path.name} has one column: give attributes and classes, or set {option('separator')}.")
    if target is not None and not has_target:
        raise IsoptError(f"A table without a target has no column to name: leave out {option('target')}.")
    usual = names[grid.target] if has_target else None
    label = usual if target is None else find_column(target, names)
    all_nominal = "all" in _listed(nominal) and "all" not in names
    coded = _found([key for key in _listed(nominal) if not (all_nominal and key == "all")], names)
    ignored = _found(ignore, names)
    kept = _found(keep, names)
    if label in ignored:
        raise IsoptError(f"Column {label!r} is both the target and ignored: name another in {option('target')}.")
    not_numbers = ignored | coded | (set(names if all_nominal else filter(is_named_identifier, names)) - kept - {label})
    numeric = [j for j, name in enumerate(names) if name not in not_numbers and j not in grid.declared]
    grid.decimal = grid.decimal or options.decimal or decimal_mark(grid, numeric)

    notes = [*grid.notes, *drop_unlabeled(grid, label)]
    typed = {}
    left_out = []
    markers_found = set()
    for position, name in enumerate(names):
        column = Column(grid, position, options.missing)
        markers_found.update(column.markers_found)
        if name == label:
            typed[name] = read_target(column, numeric_target, name in coded, notes)
        elif name in ignored:
            typed[name] = column.as_identifiers() if name in coded else column.as_data()
            left_out.append(name)
            if name not in coded and column.is_numeric and (odd := column.is_word | column.is_dotted_code).any():
                notes.append(f"The ignored column {name!r} is text because of {column.cite(odd)}.")
        elif name not in kept and name not in coded and (reason := why_unfit(column)):
            _refuse_units(column)
            typed[name] = column.as_identifiers() if is_named_identifier(name) else column.as_data()
            left_out.append(name)
            remedy = f": to learn from it, name it in {option('keep')}" if column.filled.any() else ""
            notes.append(f"Column {name!r} {reason} and was left out{remedy}.")
        else:
            typed[name] = _attribute(column, all_nominal or name in coded, notes)
    if absent := [marker for marker in options.missing if marker not in {*markers_found, *grid.blanks}]:
        notes.append(f"No cell is {absent[0]!r}, which {option('missing')} lists.")
    attributes = [name for name in names if name != label and name not in left_out]
    if not attributes:
        raise IsoptError(
            f"Every attribute, such as {left_out[0]!r}, is ignored, empty, or like an identifier, free text "
            f"or a date: name those to learn from in {option('keep')}."
        )
    return Table(path, source, options, pd.DataFrame(typed), label, attributes, notes)


def _attribute(column: Column, nominal: bool, notes: list[str]) -> pd.Series:
    notes += column.error_notes()
    if not nominal and column.is_numeric:
        notes += column.number_notes()
        return column.as_numbers()
    column.check_levels()
    if not nominal and not column.declared:
        _refuse_units(column)
        if column.is_word.any() and (np.isfinite(column.numbers).any() or column.numbers_with_units() is not None):
            notes.append(f"Column {column.name!r} is nominal, as {column.cite(column.is_word)} is no plain number.")
    notes += column.level_notes("level")
    return column.as_levels()


def _refuse_units(column: Column) -> None:
    """Refuse a column of amounts such as $5 or 12 kg, which would otherwise pass for levels or codes."""
    if column.is_numeric or len(column.levels.cat.categories) <= FEW_LEVELS:
        return
    if (with_units := column.numbers_with_units()) is not None:
        raise IsoptError(
            f"Column {column.name!r} holds numbers with a unit or mark, such as {column.cite(with_units)}: "
            f"make them plain numbers, or name the column in {option('nominal')} or {option('ignore')}."
        )


def _listed(keys: Columns) -> list[str | int]:
    if keys is None:
        return []
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def _found(keys: Columns, names: list[str]) -> set[str]:
    return {find_column(key, names) for key in _listed(keys)}


class Table:
    """A file that `read_table` has read: its attributes and target, and the means to write some of its rows.

    Attributes
    ----------
    X : DataFrame
        The attributes. Nominal ones are `category` columns, and a missing value is NaN.
    y : Series or None
        The labels, or the floats of a numeric target.
    row_data : DataFrame
        Every column of the file, the left-out ones and the target too, aligned with `X`.
    notes : list of str
        Sentences on what was skipped, left out or found odd.
    path : Path
        The file.
    lines : array of int
        Each row's number in the file, from 1, as an editor or a spreadsheet shows it.
    """

    def __init__(
        self,
        path: Path,
        source: Source,
        options: Options,
        row_data: pd.DataFrame,
        target: str | None,
        attributes: list[str],
        notes: list[str],
        other_inputs: Sequence[Path] = (),
    ) -> None:
        self.path = path
        self.row_data = row_data
        self.notes = notes
        self.lines = source.grid.lines.copy()
        self.y: pd.Series = None if target is None else row_data[target].copy()
        X = row_data[attributes]
        self.X = X.astype({name: "category" for name, dtype in X.dtypes.items() if dtype.kind not in "if"})
        self._source = source
        self._options = options
        self._target = target
        self._left_out = [name for name in row_data if name != target and name not in X]
        self._inputs = [path.resolve(), *other_inputs]

    def __repr__(self) -> str:
        return f"<Table {self.path.name}: {len(self.X):,} rows, {self.X.shape[1]:,} attributes>"

    @property
    def reading(self) -> dict[str, Any]:
        """How the file was read, in JSON's types. A saved model keeps it, so that `isopt predict` reads alike."""
        return self._recipe().to_dict()

    @property
    def row_ids(self) -> pd.Series | None:
        """The first left-out column that gives each row an identifier of its own, as it is spelt, if there is one."""
        columns = map(self._named, self._left_out)
        return next((column.levels.astype(str) for column in columns if names_rows(column)), None)

    def weights(self, column: str | int) -> Floats:
        """A column as `sample_weight`. A missing or negative weight is an error that names its line."""
        return weights_of(self._named(column))

    def times(self, column: str | int) -> Ints:
        """Each row's place in time by a column of dates or numbers, from 0. Rows of one moment share a place."""
        return time_ranks(self._named(column))

    def summary(self) -> str:
        """A few lines on how the file was read, followed by the notes."""
        grid = self._source.grid
        layout = self._source.description
        if grid.header_lines:
            layout += f", header on {grid.unit} {grid.header_lines[0]}"
        elif not any(grid.headings):
            layout += ", no header"
        groups = {
            "Numeric": [name for name, dtype in self.X.dtypes.items() if dtype != "category"],
            "Nominal": [name for name, dtype in self.X.dtypes.items() if dtype == "category"],
            "Left out": self._left_out,
        }
        lines = [
            f"Read {self.path.name}: {layout}, {len(self.X):,} rows",
            "No target" if self._target is None else f"Target: {self._target}, {self._target_summary()}",
            *(f"{title} ({len(names):,}): {some(names)}" for title, names in groups.items() if names),
            f"Missing cells: {self.X.isna().to_numpy().sum():,}",
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(lines)

    def check_output(self, path: str | PathLike[str]) -> None:
        """Raise what `write` would raise about this path, without writing."""
        path = Path(path).expanduser()
        check_output(path, self._inputs)
        output_format(path, self.path, self._source)

    def write(
        self,
        path: str | PathLike[str],
        rows: Sequence[int] | Ints,
        *,
        columns: pd.DataFrame | None = None,
        weights: Sequence[float] | Floats | None = None,
    ) -> None:
        """Write some of the rows, with all their columns as they were written. The file appears whole or not at all.

        Parameters
        ----------
        path : str or path
            The file to write. Its format is the input's, unless its extension names another.
        rows : array of int
            The rows' positions, such as a selector's `sample_indices_`.
        columns : DataFrame, optional
            Further columns to put after the file's own, with a row for each row of the whole table.
        weights : array of float, optional
            A weight for each of `rows`, such as a selector's `sample_weight_`. They become a last column, `weight`.
            A new column whose name the file has already gets a number, as in `weight_2`.
        """
        self.check_output(path)
        path = Path(path).expanduser()
        positions = self._positions(rows)
        added = self._added(columns, positions, weights)
        conversion = output_format(path, self.path, self._source)
        with atomic_path(path) as scratch:
            if conversion is None and added.empty:
                self._source.copy_rows(scratch, positions)
            elif (conversion or self._source.format) == "arff":
                classes = None if self._is_numeric else self._target
                write_arff(
                    scratch, pd.concat([self._lossless_frame(), added], axis=1), positions, classes, self._target
                )
            else:
                piece = Piece(
                    self._source, positions, self._lossless_frame, added.iloc[positions].reset_index(drop=True)
                )
                write_pieces(scratch, self.path, [piece])

    def read_like(self, path: str | PathLike[str], *, sheet: str | int | None = None) -> Table:
        """Read a test file with this table's target, attributes, column kinds and type of label.

        Columns are matched by name, or by position where this table has no header.
        """
        path = Path(path).expanduser()
        recipe = self._recipe()
        options = recipe.options(path, sheet=sheet, decimal=self._options.decimal)
        source = read_source(path, options)
        grid = source.grid
        positions = recipe.positions(source, path, self.path.name, needs_target=True)
        recipe.set_decimal(grid, positions, options.decimal)
        notes = list(grid.notes)
        if self._target is not None:
            notes += drop_unlabeled(grid, grid.names[positions[self._target]])

        own_names = {position: name for name, position in positions.items()}
        names = [own_names.get(position, name) for position, name in enumerate(grid.names)]
        columns = {name: Column(grid, j, options.missing) for j, name in enumerate(names)}
        typed = {name: column.as_data() for name, column in columns.items() if name not in positions}
        if self._target is not None:
            typed[self._target] = self._target_like(columns[self._target], recipe.classes, notes)
        typed |= recipe.attribute_frame(columns).items()
        for name, levels in zip(recipe.attributes, recipe.levels, strict=True):
            if levels is not None and (new := sorted(map(repr, set(typed[name].dropna()) - set(levels)))):
                notes.append(f"Column {name!r} has levels that {self.path.name} lacks: {some(new)}.")
        row_data = pd.DataFrame({name: typed[name] for name in names})
        return Table(path, source, options, row_data, self._target, recipe.attributes, notes, self._inputs)

    @property
    def _is_numeric(self) -> bool:
        return self._target is not None and self.row_data[self._target].dtype.kind == "f"

    def _recipe(self) -> Recipe:
        is_named = any(self._source.grid.headings)
        levels = [
            column.cat.categories.tolist() if column.dtype == "category" else None for _, column in self.X.items()
        ]
        return Recipe(
            list(self.X),
            levels,
            self._target,
            classes=None if self._is_numeric or self._target is None else self.y.unique().tolist(),
            columns=None if is_named else list(self.row_data),
            header=is_named,
            extension=extension(self.path),
            encoding=self._source.encoding if isinstance(self._source, TextSource) else self._options.encoding,
            separator=self._options.separator,
            missing=self._options.missing,
            usual_separator=self._source.grid.separator,
            usual_decimal=self._source.grid.decimal,
            has_units=len(self._source.grid.header_lines) > 1,
        )

    def _target_summary(self) -> str:
        if self._is_numeric:
            return f"numbers from {self.y.min():,.6g} to {self.y.max():,.6g}, with a mean of {self.y.mean():,.6g}"
        counts = self.y.value_counts().sort_index()
        classes = some([f"{label} ({count:,})" for label, count in counts.items()])
        return f"{len(counts):,} class{'es' * (len(counts) > 1)}: {classes}"

    def _target_like(self, column: Column, classes: list[Any] | None, notes: list[str]) -> pd.Series:
        if classes is None:
            return target_numbers(column)
        check_labelled(column, column.filled)
        labels = labels_like(column, classes)
        new = ~labels.isin(classes).to_numpy()
        if new.all() or (new.any() and self.y.dtype.kind in "ib" and labels.dtype != self.y.dtype):
            raise IsoptError(
                f"The test label {column.cite(new)} is unlike those of {self.path.name}, such as "
                f"{str(classes[0])!r}: spell the classes alike in both files."
            )
        if new.any():
            notes.append(f"The label {column.cite(new)} is not a class of {self.path.name}.")
        return labels

    def _named(self, key: str | int) -> Column:
        names = list(self.row_data)
        return self._column(names.index(find_column(key, names)))

    def _column(self, position: int) -> Column:
        return Column(self._source.grid, position, self._options.missing)

    def _lossless_frame(self) -> pd.DataFrame:
        """Each column as numbers where that loses nothing, and otherwise as it was spelt."""
        columns = {}
        for position, (name, typed) in enumerate(self.row_data.items()):
            column = self._column(position)
            is_lossless = typed.dtype.kind in "if" and not (zero_padded(column.text) | too_long(column.text)).any()
            columns[name] = typed if is_lossless else column.as_written().mask(typed.isna())
        return pd.DataFrame(columns)

    def _added(
        self, columns: pd.DataFrame | None, rows: Ints, weights: Sequence[float] | Floats | None
    ) -> pd.DataFrame:
        """The new columns, with a row for each of the table's."""
        n_rows = len(self._source.grid.cells)
        added = pd.DataFrame(index=range(n_rows)) if columns is None else pd.DataFrame(columns).reset_index(drop=True)
        if len(added) != n_rows:
            raise IsoptError(f"The further columns have {len(added):,} rows: give them one for each of {n_rows:,}.")
        if weights is not None:
            given = np.asarray(weights, float)
            if given.shape != rows.shape or len(set(rows)) < len(rows):
                raise IsoptError(
                    f"Cannot write {given.size:,} weights for {len(rows):,} rows: give each row one, once."
                )
            of_all_rows = np.zeros(n_rows, int if are_whole(given) else float)
            of_all_rows[rows] = given
            added.insert(added.shape[1], "weight", of_all_rows, allow_duplicates=True)
        return with_free_names(added, self._source.grid.names)

    def _positions(self, rows: Sequence[int] | Ints) -> Ints:
        positions = np.asarray(rows)
        n_rows = len(self._source.grid.cells)
        if positions.dtype == bool and positions.shape == (n_rows,):
            return np.flatnonzero(positions)
        whole = positions.ndim == 1 and (positions.dtype.kind in "iu" or not positions.size)
        if not whole or ((positions < 0) | (positions >= n_rows)).any():
            raise IsoptError(f"Cannot write these rows: give a list of positions from 0 to {n_rows - 1:,}.")
        return positions.astype(np.int64)
