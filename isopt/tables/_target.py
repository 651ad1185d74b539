"""The target's column, as classes or as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import MAX_CLASSES, Bools, IsoptError
from isopt.tables._column import FEW_LEVELS, Column, are_whole
from isopt.tables._numbers import zero_padded
from isopt.tables._source import Grid, option

_NO_LABEL = {"unlabeled", "unlabelled"}


def drop_unlabeled(grid: Grid, target: str | None) -> list[str]:
    """Drop the rows that the file's format marks as having no class, and say so."""
    if grid.no_label is None or target != grid.names[grid.target]:
        return []
    marked = grid.cells[:, grid.target] == grid.no_label
    if marked.all():
        raise IsoptError(f"Every row is marked {grid.no_label!r}: give a file with labelled rows.")
    if not marked.any():
        return []
    note = (
        f"{marked.sum():,} of the rows are {grid.no_label!r}, first {grid.place(np.argmax(marked))}, and were skipped."
    )
    grid.drop(marked)
    return [note]


def read_target(column: Column, numeric: bool | None, as_text: bool, notes: list[str]) -> pd.Series:
    """Floats if the target is numeric, and otherwise labels. None leaves that to the column."""
    if numeric and as_text:
        raise IsoptError(
            f"A regressor needs the target {column.name!r} as numbers: take it out of {option('nominal')}."
        )
    if numeric is None and not as_text and _cannot_be_classes(column):
        notes.append(
            f"The target {column.name!r} was read as numbers, for a regressor: if it holds classes, name it in "
            f"{option('nominal')}, and if it is the wrong column, name another in {option('target')}."
        )
        numeric = True
    if numeric:
        return target_numbers(column)
    check_labelled(column, column.filled)
    labels = _labels(column, as_text)
    notes += column.level_notes("class")
    notes += _class_notes(column, labels)
    return labels


def target_numbers(column: Column) -> pd.Series:
    if column.is_word.any():
        raise IsoptError(
            f"A regressor needs numbers, and the target {column.name!r} has {column.cite(column.is_word)}: "
            f"mend that, name another column in {option('target')}, or use a classifier."
        )
    check_labelled(column, np.isfinite(column.numbers))
    return pd.Series(column.numbers)


def labels_like(column: Column, classes: Sequence[Any]) -> pd.Series:
    """A later file's labels, spelt as these classes are. Whole numbers stay numbers even if they are new."""
    if all(type(label) is int for label in classes) and (column.numbers % 1 == 0).all():
        return column.as_numbers()
    return column.as_known(classes)


def check_labelled(column: Column, labelled: Bools) -> None:
    if not labelled.all():
        row = np.argmin(labelled)
        spelling = column.grid.cells[row, column.position].strip()
        raise IsoptError(
            f"The target {column.name!r} is missing in {(~labelled).sum():,} of the rows, first on "
            f"{column.grid.place(row)}{f' ({spelling!r})' * bool(spelling)}: label or remove those rows, "
            f"or name another column in {option('target')}."
        )


def _cannot_be_classes(column: Column) -> bool:
    if column.declared == "nominal" or not column.is_numeric:
        return False
    values = pd.unique(column.numbers[np.isfinite(column.numbers)])
    if not np.isfinite(column.numbers[column.filled]).all() and len(values) <= FEW_LEVELS:
        return False  # such as 0.5, 1 and "none"
    return len(values) > MAX_CLASSES or bool((values % 1 != 0).any())


def _labels(column: Column, as_text: bool) -> pd.Series:
    """Whole numbers and booleans where every label is one, and otherwise text."""
    remedy = f"name the column that holds the classes in {option('target')}"
    numeric = not as_text and np.isfinite(column.numbers).all()
    regressors = "use a regressor ('linear' or 'knn-regressor'), " * bool(numeric)
    if numeric and column.declared != "nominal" and (fractions := column.numbers % 1 != 0).any():
        raise IsoptError(
            f"The target {column.name!r} is continuous ({column.cite(fractions)}): {regressors}{remedy}, "
            f"or name this one in {option('nominal')} too."
        )
    found = column.levels.cat.categories
    if len(found) > MAX_CLASSES:
        raise IsoptError(
            f"The target {column.name!r} has {len(found):,} different values, "
            f"past the limit of {MAX_CLASSES:,} classes: {regressors}{'or ' * bool(numeric)}{remedy}."
        )
    if numeric and are_whole(column.numbers) and not zero_padded(column.text).any():
        return column.as_numbers()
    flags = column.as_levels()
    return flags if flags.dtype == bool and flags.nunique() == len(found) else column.levels.astype(str)


def _class_notes(column: Column, labels: pd.Series) -> list[str]:
    notes = []
    n_classes = labels.nunique()
    if n_classes == 1 or column.declared == "date" or n_classes > max(FEW_LEVELS, len(labels) / 2):
        notes.append(
            f"The target {column.name!r} has {n_classes} class{'es' * (n_classes > 1)} in "
            f"{len(labels):,} rows: if it is the wrong column, name another in {option('target')}."
        )
    elif 0 < column.is_word.sum() < 0.05 * len(labels) and np.isfinite(column.numbers).any():
        notes.append(f"Most labels are numbers, but {column.cite(column.is_word)} is a class too.")
    for label in column.levels.cat.categories:
        if label.casefold() in _NO_LABEL:
            notes.append(f"{label!r} was read as a class: if it marks rows that have none, remove those rows.")
    return notes
