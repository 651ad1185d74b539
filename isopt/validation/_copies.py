"""Copies of a row, which make a held-out score too good when one is tested and another is trained on."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Data, Ints
from isopt.data import TrainingSet, as_frame

_NOTABLE_SHARE = 0.05  # of the rows; fewer copies than this hardly move a score


def with_copies_grouped(data: TrainingSet) -> TrainingSet:
    """The table with each row and its copies as one group, if it has many copies and no groups of its own."""
    groups = _copy_groups(data) if data.groups is None else None
    return data if groups is None else replace(data, groups=groups)


def warn_of_separated_copies(data: TrainingSet, splits: Sequence[tuple[Ints, Ints]]) -> None:
    """Warn if the table has many copies, and these splits test on copies of their training rows."""
    groups = _copy_groups(data)
    if groups is None:
        return
    share = np.concatenate([np.isin(groups[test], groups[training]) for training, test in splits]).mean()
    if share >= _NOTABLE_SHARE:
        warnings.warn(
            f"{share:.0%} of the held-out rows are copies of training rows, so the held-out scores may be too good: "
            "drop the duplicates, or give the copies of a row one label in groups.",
            stacklevel=3,
        )


def _copy_groups(data: TrainingSet) -> Ints | None:
    """A number that rows with equal attributes share, or None if the table has few copies beyond chance.

    Where the attributes take few values, different cases are often equal, and new cases will be equal to them too.
    Shuffling each column on its own shows how many rows would repeat by such chance.
    """
    present = data.present_rows
    notable = _NOTABLE_SHARE * len(present)
    attributes = _fingerprints(data.X)
    n_distinct = _count_distinct([attributes[present], data.labels[present]])
    if len(present) - n_distinct < notable:
        return None
    rng = np.random.default_rng(0)
    columns = [attributes] if sparse.issparse(data.X) else [_hashed(column) for _, column in as_frame(data.X).items()]
    n_by_chance = _count_distinct([rng.permutation(column[present]) for column in (*columns, data.labels)])
    return pd.factorize(attributes)[0] if n_by_chance - n_distinct >= notable else None


def _fingerprints(X: Data) -> Array:
    """A number for each row, which is the same for equal rows alone."""
    return X @ np.random.default_rng(0).random(X.shape[1]) if sparse.issparse(X) else _hashed(as_frame(X))


def _hashed(cells: pd.DataFrame | pd.Series) -> Array:
    try:
        return pd.util.hash_pandas_object(cells, index=False).to_numpy()
    except TypeError:  # a user's Pipeline may read cells that are lists
        return _hashed(cells.astype(str))


def _count_distinct(columns: list[Array]) -> int:
    return len(pd.unique(_hashed(pd.DataFrame(dict(enumerate(columns))))))
