"""The columns of the weighted-rows problem. A unit is what is kept or left as one: a row, or a whole group of rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from isopt.core import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Units:
    """Some units with their encoded rows. It is a `Batch` of columns for the driver."""

    ids: Ints  # a row's position in the table, or a group's number
    weights: Floats  # how many times each unit counts
    values: Floats  # rows x attributes, with the rows of each unit together
    sizes: Ints  # the rows in each unit
    row_weights: Floats  # how many times each row counts in one copy of its unit; they average 1 in each unit

    @classmethod
    def of_rows(cls, ids: Ints, weights: Floats, values: Floats) -> Units:
        return cls(ids, weights, values, np.ones(len(ids), int), np.ones(len(ids)))

    @classmethod
    def join(cls, *batches: Units) -> Units:
        return cls(*(np.concatenate(parts) for parts in zip(*(vars(batch).values() for batch in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.ids)

    def keys(self) -> Array:
        return self.ids

    def take(self, which: Ints) -> Units:
        rows = self.rows_of(which)
        return Units(self.ids[which], self.weights[which], self.values[rows], self.sizes[which], self.row_weights[rows])

    def rows_of(self, which: Ints) -> Ints:
        """The positions in `values` of these units' rows."""
        sizes = self.sizes[which]
        shifts = (np.cumsum(self.sizes) - self.sizes)[which] - (np.cumsum(sizes) - sizes)
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def distinct(self) -> Units:
        """Each unit once, in the table's order."""
        return self.take(np.unique(self.ids, return_index=True)[1])

    def with_weights(self, weights: Floats) -> Units:
        return replace(self, weights=weights)

    def weight_of_each_row(self) -> Floats:
        return np.repeat(self.weights, self.sizes) * self.row_weights

    def sums(self, of_rows: Floats) -> Floats:
        """From a line for each row to a line for each unit."""
        if len(self.values) == len(self):
            return of_rows
        starts = np.concatenate([[0], np.cumsum(self.sizes)])
        return sparse.csr_array((self.row_weights, np.arange(starts[-1]), starts)) @ of_rows
