"""For each row, all rows from the nearest to the farthest. Every exact formulation works on these lists."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.classifiers import distance_matrix, distance_named
from isopt.core import Array, Bools, Clock, Data, Floats, Ints, IsoptError, compiled
from isopt.data import TrainingSet

MAX_ROWS = 10_000  # a pair of rows takes 10 bytes, so these take 1 GB
_BLOCK_CELLS = 1 << 20
_POSITION_BITS = 14  # the last bits of a distance, which give way to a row's position for the sort
_TIE_BITS = 24  # those that `KNearest` rounds off a squared distance


@dataclass(frozen=True, eq=False)
class Neighbours:
    """`order[i, place]` is a row, and `costs[i, place]` what row i pays if that is its nearest kept row."""

    order: Ints
    costs: Floats

    @classmethod
    def of(
        cls, data: TrainingSet, distance: str, clock: Clock, estimator: Any = None, with_its_ties: bool = False
    ) -> Neighbours:
        """Sort each row's distances, which become the costs. Of equally near rows the earlier one comes first.

        The columns are scaled as the `estimator`, a `KNearest`, scales them. `with_its_ties` makes two distances count
        as equal exactly where that estimator counts them so.
        """
        n_rows = len(data)
        check_size(n_rows)
        measure = _measure(data, distance, estimator)
        order = np.empty((n_rows, n_rows), np.uint16)
        costs = np.empty((n_rows, n_rows))
        done = 0
        while done < n_rows:
            with clock.stoppable():  # nothing can be proven without the lists, so Ctrl-C takes effect after them
                block = slice(done, done + _BLOCK_CELLS // n_rows)
                distances = measure(block)
                if estimator is None or not with_its_ties:
                    order[block] = _sorted_positions(distances, _POSITION_BITS)
                else:
                    squares = distances if distance_named(distance).by_angle else distances**2
                    order[block] = _sorted_positions(squares, _TIE_BITS)
                costs[block] = np.take_along_axis(distances, order[block], axis=1)
                done = block.stop
        return cls(order, costs)

    def __len__(self) -> int:
        return len(self.order)

    def mask(self, rows: Ints) -> Bools:
        """Whether each row is one of these."""
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        return kept

    def places(self, rows: Ints) -> Ints:
        """Where in each list the first of these rows stands."""
        return first_places(self.order, self.mask(rows))

    def nearest(self, rows: Ints) -> Ints:
        """Each row's nearest of these rows."""
        return self.order[np.arange(len(self)), self.places(rows)].astype(np.int64)

    def paid(self, rows: Ints) -> Floats:
        """What each row pays when these rows are kept."""
        return self.costs[np.arange(len(self)), self.places(rows)]


def grain_of(costs: Floats) -> float:
    """1 if all costs are whole numbers, and else 0."""
    return float(all((line == np.rint(line)).all() for line in np.atleast_2d(costs)))


def check_size(n_rows: int) -> None:
    """Refuse a table whose pairs of rows would not fit in memory."""
    if n_rows > MAX_ROWS:
        raise IsoptError(
            f"An exact formulation holds every pair of rows in memory and takes at most {MAX_ROWS:,} rows, not "
            f"{n_rows:,}: use a sample, or ColumnGenerationSelector."
        )


def whole_and_aligned(X: Data) -> Data:
    """Precomputed distances with every pair present, and with labelled columns in the order of the rows."""
    if sparse.issparse(X) and X.shape[0] == X.shape[1]:
        pairs = X.tocsr().tocoo()
        if np.count_nonzero(pairs.row != pairs.col) < X.shape[0] * (X.shape[0] - 1):
            raise IsoptError(
                "This sparse matrix leaves pairs out, which would count as distance 0: pass a dense one, with a large "
                "distance for pairs that are out of reach."
            )
    if not isinstance(X, pd.DataFrame) or X.shape[0] != X.shape[1]:
        return X
    rows, columns = (pd.Index([str(label).strip() for label in axis]) for axis in X.axes)
    if not columns.is_unique:
        if not rows.equals(columns) and set(rows) == set(columns):
            raise IsoptError(
                "The distances repeat a label, and their columns are in another order than their rows: "
                "make the labels unique, or pass X.to_numpy() to pair them by position."
            )
        return X
    positions = columns.get_indexer(rows)
    if rows.is_unique and (positions >= 0).all():
        return X.iloc[:, positions]
    is_labelled = not any(axis.equals(pd.RangeIndex(len(X))) for axis in X.axes)
    if is_labelled and ((positions >= 0) & (positions != np.arange(len(X)))).any():
        raise IsoptError(
            "The rows and the columns of the distances share some labels, in another order, but not all: "
            "give both the same labels, or pass X.to_numpy() to pair them by position."
        )
    return X


def check_precomputed(data: TrainingSet) -> None:
    """Refuse a table that is no matrix of distances."""
    n_rows, n_columns = data.X.shape
    if n_rows != n_columns:
        raise IsoptError(
            f"With distance='precomputed', X must be a square matrix of distances, not {n_rows:,} x {n_columns:,}: "
            "pass that, or name a distance."
        )
    if data.schema.n_levels.any() or not (data.values >= 0).all():
        raise IsoptError("Precomputed distances must be numbers of at least 0, with none missing (NaN): correct X.")


def _measure(data: TrainingSet, distance: str, estimator: Any) -> Callable[[slice], Floats]:
    """A function from some rows to their distances to all rows."""
    values = data.values
    schema = data.schema
    if distance == "precomputed":
        return lambda block: values[block] + 0.0  # the sign of a negative zero would upset the sort
    scales = None if estimator is None else estimator.scales
    return lambda block: distance_matrix(
        values, schema.n_levels, distance, queries=values[block], scales=scales, names=schema.names
    )


def _sorted_positions(distances: Floats, bits: int) -> Array:
    """A stable `argsort` of each line, only several times faster.

    Each distance's last `bits` are replaced by its position, and the results are sorted as whole numbers.
    """
    unit = 1 << bits
    keys = (np.ascontiguousarray(distances).view(np.int64) + unit // 2) & -unit
    keys |= np.arange(distances.shape[1])
    keys.sort(axis=1)
    return keys & (unit - 1)


@compiled
def first_places(order: Ints, kept: Bools) -> Ints:
    """Where in each list the first kept row stands. At least one row must be kept."""
    places = np.zeros(len(order), np.int64)
    for i in range(len(order)):
        while not kept[order[i, places[i]]]:
            places[i] += 1
    return places
