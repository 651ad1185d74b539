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
_MOST_DISAGREEING = 0.25  # the share of the sets of equal rows that may differ in their targets, if they are copies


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
    """A number that rows with equal attributes share, or None unless many of them look like copies.

    Where the attributes take few values, different cases are often equal, and new cases will be equal to them too.
    Such rows are no copies. They show themselves by differing in their targets, or by repeating just as often when each
    column is shuffled on its own.
    """
    present = data.present_rows
    groups = pd.factorize(_fingerprints(data.X))[0]
    notable = _NOTABLE_SHARE * len(present)
    n_distinct = len(np.unique(groups[present]))
    if len(present) - n_distinct < notable:
        return None
    targets = pd.Series(data.labels[present]).groupby(groups[present])
    if (targets.nunique()[targets.size() > 1] > 1).mean() > _MOST_DISAGREEING:
        return None
    if sparse.issparse(data.X) or data.X.shape[1] == 1:  # a lone column can only be shuffled against the target
        columns = [groups, data.labels]
    else:
        columns = [_hashed(column) for _, column in as_frame(data.X).items()]
    rng = np.random.default_rng(0)
    shuffled = pd.DataFrame({at: rng.permutation(column[present]) for at, column in enumerate(columns)})
    return groups if len(np.unique(_hashed(shuffled))) - n_distinct >= notable else None


def _fingerprints(X: Data) -> Array:
    """A number for each row, which is the same for equal rows alone."""
    return X @ np.random.default_rng(0).random(X.shape[1]) if sparse.issparse(X) else _hashed(as_frame(X))


def _hashed(cells: pd.DataFrame | pd.Series) -> Array:
    try:
        return pd.util.hash_pandas_object(cells, index=False).to_numpy()
    except TypeError:  # a user's Pipeline may read cells that are lists
        return _hashed(cells.astype(str))
