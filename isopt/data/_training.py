"""The training rows, checked and encoded once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Data, Floats, Ints, IsoptError
from isopt.data._encoding import Schema, as_frame, nominal_as_in, take_rows
from isopt.data._frames import foreign, to_pandas
from isopt.data._per_row import check_weights, one_per_row, warn_of_reordering
from isopt.data._target import Target


@dataclass(frozen=True, eq=False, repr=False)
class TrainingSet:
    """A table with its target, groups and weights.

    X stays as the user gave it, for their own classifier. `values` encodes it as numbers when it is first needed.
    """

    X: Data
    target: Target
    row_data: pd.DataFrame
    groups: Ints | None = None
    weights: Floats | None = None

    @classmethod
    def of(
        cls,
        X: Data,
        y: Data,
        groups: Data = None,
        row_data: Data = None,
        sample_weight: Data = None,
        numeric: bool = False,
    ) -> TrainingSet:
        X = _as_table(X)
        warn_of_reordering(X, y=y, groups=groups, row_data=row_data, sample_weight=sample_weight)
        target = Target.of(y, numeric)
        facts = pd.DataFrame(index=range(X.shape[0])) if row_data is None else pd.DataFrame(to_pandas(row_data))
        groups = None if groups is None else one_per_row(groups, "groups", tuples=True)
        for name, aligned in {"y": target.labels, "groups": groups, "row_data": facts}.items():
            if aligned is not None and len(aligned) != X.shape[0]:
                raise IsoptError(f"X has {X.shape[0]:,} rows but {name} has {len(aligned):,}: give one per row.")
        if groups is not None:
            groups = pd.factorize(pd.Series(groups))[0]
            if (groups < 0).any():
                raise IsoptError(f"The group of the row at position {groups.argmin()} is missing: fill it in.")
        return cls(X, target, facts.reset_index(drop=True), groups, check_weights(sample_weight, X.shape[0]))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def present_rows(self) -> Ints:
        """The positions of the rows that count: one of weight 0 is absent."""
        return np.arange(len(self)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def is_numeric(self) -> bool:
        return self.target.is_numeric

    @property
    def classes(self) -> Array:
        return self.target.classes

    @property
    def labels(self) -> Array:
        return self.target.labels

    @property
    def y(self) -> Array:
        return self.target.y

    @property
    def strata(self) -> Ints:
        return self.target.strata

    @property
    def stratum_counts(self) -> Ints:
        return self.target.stratum_counts

    @property
    def class_counts(self) -> Ints:
        return self.stratum_counts[: len(self.classes)]

    @property
    def class_shares(self) -> Floats:
        """Each class's share of the weight."""
        totals = np.bincount(self.strata, self.weights, len(self.classes))[: len(self.classes)]
        return totals / totals.sum()

    @cached_property
    def schema(self) -> Schema:
        """The attributes' kinds and levels, to which a row of weight 0 adds nothing."""
        present = self.present_rows
        return Schema.of(self.X if len(present) == len(self) else nominal_as_in(self.X, take_rows(self.X, present)))

    @cached_property
    def values(self) -> Floats:
        return self.schema.encode(self.X)

    def require_two_classes(self) -> None:
        """Refuse a target with only one class, or only one number. Rows of weight 0 do not count."""
        self.target.require_variety(slice(None) if self.weights is None else np.flatnonzero(self.weights))

    def take(self, rows: Ints) -> TrainingSet:
        """These rows as a training set of their own: nothing of the other rows is carried over."""
        return TrainingSet(
            nominal_as_in(self.X, take_rows(self.X, rows)),
            self.target.take(rows),
            self.row_data.iloc[rows].reset_index(drop=True),
            take_rows(self.groups, rows),
            take_rows(self.weights, rows),
        )


def _as_table(X: Data) -> Data:
    """A frame as it is, a sparse matrix by rows, and anything else as an array."""
    if isinstance(X, list | tuple):
        X = as_frame(X).to_numpy() if len(X) else np.empty((0, 0))
    elif not (sparse.issparse(X) or isinstance(X, pd.DataFrame)) and foreign(X) is None:
        X = np.asarray(X)
    if len(np.shape(X)) != 2:
        raise IsoptError("X must be a table of rows and attributes. Reshape your data to two dimensions.")
    if 0 in X.shape:
        raise IsoptError(
            f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} feature(s) (shape={X.shape}) "
            "while a minimum of 1 is required."
        )
    if isinstance(X, pd.DataFrame) and X.columns.has_duplicates:
        raise IsoptError(f"X has two columns called {X.columns[X.columns.duplicated()][0]!r}: rename one.")
    return as_in_training(X)


def as_in_training(X: Data) -> Data:
    """A sparse matrix by rows, and with 32-bit indices, since many of scikit-learn's estimators refuse longer ones."""
    if not sparse.issparse(X):
        return X
    X = X.tocsr()
    if X.indices.dtype == np.int32 or max(X.nnz, *X.shape) > np.iinfo(np.int32).max:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
