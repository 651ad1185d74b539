"""Reading a user's file, and deciding what each column is for."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from isopt.core import IsoptError, unknown_choice
from isopt.tables._formats import read_source
from isopt.tables._source import Options, find_column, option
from isopt.tables._table import Table
from isopt.tables._target import drop_unlabeled, read_target
from isopt.tables._typing import FEW_LEVELS, Column
from isopt.tables._unfit import why_unfit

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
    """Read a CSV, TSV, UCI, Excel, Parquet, ARFF or KEEL file.

    A column is given by its name or its 0-based position. Among strings, a name wins over a position.

    Parameters
    ----------
    target : the column to predict. By default the file's declared output, or else its last column.
    nominal : columns to read as levels whatever they look like, or "all".
    ignore : columns to leave out of `X`. They stay in `row_data` and in the output.
    keep : columns to learn from although they look like identifiers, free text or dates.
    header : whether the first line names the columns. By default it does unless it looks like data.
    encoding : of a text file. A byte-order mark is skipped.
    sheet : of a workbook, by name or 0-based position. By default the fullest.
    separator : a character, "tab", or "space" for runs of spaces. By default the one that fits.
    decimal : "." or ",". By default the one that the file's numbers need.
    missing : further spellings of a missing value, such as "-999" or "unknown".
    numeric_target : True for a regressor's numbers, and False for classes. By default the target is numbers if it
        has fractions, or more different whole numbers than there can be classes.
    has_target : False for a table of attributes alone. Its `y` is None.
    """
    path = Path(path).expanduser()
    options = checked_options(header, encoding, sheet, separator, decimal, missing)
    source = read_source(path, options)
    grid = source.grid
    names = grid.names
    if len(names) < 2 and has_target:
        raise IsoptError(f"{path.name} has one column: give attributes and classes, or set {option('separator')}.")
    if target is not None and not has_target:
        raise IsoptError(f"A table without a target has no column to name: leave out {option('target')}.")
    usual = names[grid.target] if has_target else None
    label = usual if target is None else find_column(target, names)
    all_nominal = _listed(nominal) == ["all"] and "all" not in names
    coded = set() if all_nominal else _found(nominal, names)
    ignored = _found(ignore, names)
    kept = _found(keep, names)
    if label in ignored:
        raise IsoptError(f"Column {label!r} is both the target and ignored: name another in {option('target')}.")

    notes = [*grid.notes, *drop_unlabeled(grid, label)]
    typed = {}
    left_out = []
    for position, name in enumerate(names):
        column = Column(grid, position, source.decimal or ".", options.missing)
        if name == label:
            typed[name] = read_target(column, numeric_target, name in coded, notes)
        elif name in ignored:
            typed[name] = column.as_data()
            left_out.append(name)
            if column.is_numeric and column.is_word.any():
                notes.append(f"The ignored column {name!r} is text because of {column.cite(column.is_word)}.")
        elif name not in kept and name not in coded and (reason := why_unfit(column)):
            _check_undressed(column)
            typed[name] = column.as_data()
            left_out.append(name)
            remedy = f": to learn from it, name it in {option('keep')}" if column.filled.any() else ""
            notes.append(f"Column {name!r} {reason} and was left out{remedy}.")
        else:
            typed[name] = _attribute(column, all_nominal or name in coded, notes)
    attributes = [name for name in names if name != label and name not in left_out]
    if not attributes:
        raise IsoptError(
            f"Every attribute, such as {left_out[0]!r}, is ignored, empty, or like an identifier, free text "
            f"or a date: name those to learn from in {option('keep')}."
        )
    return Table(path, source, options, pd.DataFrame(typed), label, attributes, notes)


def checked_options(
    header: bool | None,
    encoding: str,
    sheet: str | int | None,
    separator: str | None,
    decimal: str | None,
    missing: str | Iterable[str] | None,
) -> Options:
    if decimal not in (None, ".", ","):
        raise unknown_choice("decimal mark", decimal, ".,")
    encoding = encoding.removesuffix("-sig")  # the output gets a byte-order mark only if the input has one
    return Options(header, encoding, sheet, separator, decimal, tuple(map(str, _listed(missing))))


def _attribute(column: Column, nominal: bool, notes: list[str]) -> pd.Series:
    notes += column.error_notes()
    if not nominal and column.is_numeric:
        notes += column.number_notes()
        return column.as_numbers()
    column.check_levels()
    if not nominal and not column.declared:
        _check_undressed(column)
        if column.is_word.any() and (np.isfinite(column.numbers).any() or column.dressed_numbers() is not None):
            notes.append(f"Column {column.name!r} is nominal, as {column.cite(column.is_word)} is no plain number.")
    notes += column.level_notes("level")
    return column.as_levels()


def _check_undressed(column: Column) -> None:
    """Refuse a column of amounts such as $5 or 12 kg, which would otherwise pass for levels or codes."""
    if column.is_numeric or len(column.levels.cat.categories) <= FEW_LEVELS:
        return
    if (dressed := column.dressed_numbers()) is not None:
        raise IsoptError(
            f"Column {column.name!r} holds numbers with a unit or mark, such as {column.cite(dressed)}: "
            f"make them plain numbers, or name the column in {option('nominal')} or {option('ignore')}."
        )


def _listed(keys: Columns) -> list[str | int]:
    if keys is None:
        return []
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def _found(keys: Columns, names: list[str]) -> set[str]:
    return {find_column(key, names) for key in _listed(keys)}
