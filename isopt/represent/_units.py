"""The columns of the weighted-rows problem. A unit is what is kept or left as one: a row, or a whole group of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from isopt.core import Array, Floats, Ints

_CHUNK_ROWS = 8_000  # whose statistics are held at a time


@dataclass(frozen=True, eq=False)
class Units:
    """Some units with their encoded rows. It is a `Batch` of columns for the driver."""

    # One entry for each unit.
    ids: Ints  # a row's position in the table, or a group's number
    weights: Floats  # how many times it counts
    sizes: Ints  # its rows
    # One entry for each row, with the rows of a unit together.
    positions: Ints  # in the table
    values: Floats  # rows x attributes
    row_weights: Floats  # how many times it counts in one copy of its unit; they average 1 in each unit

    @classmethod
    def of_rows(cls, positions: Ints, weights: Floats, values: Floats) -> Units:
        return cls(positions, weights, np.ones(len(positions), int), positions, values, np.ones(len(positions)))

    @classmethod
    def join(cls, *batches: Units) -> Units:
        fields = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*map(np.concatenate, fields))

    def __len__(self) -> int:
        return len(self.ids)

    def keys(self) -> Array:
        return self.ids

    def take(self, which: Ints) -> Units:
        sizes = self.sizes[which]
        shifts = self.starts[which] - (np.cumsum(sizes) - sizes)
        return self._part(which, np.repeat(shifts, sizes) + np.arange(sizes.sum()))

    def chunks(self) -> Iterator[Units]:
        """These units in order, a few thousand rows at a time."""
        starts = np.append(self.starts, len(self.values))
        cuts = np.unique([*np.searchsorted(starts, np.arange(0, len(self.values), _CHUNK_ROWS)), len(self)])
        for first, end in pairwise(cuts):
            yield self._part(slice(first, end), slice(starts[first], starts[end]))

    def distinct(self) -> Units:
        """Each unit once, in the order of the ids."""
        return self.take(np.unique(self.ids, return_index=True)[1])

    def with_weights(self, weights: Floats) -> Units:
        return replace(self, weights=weights)

    def as_rows(self) -> Units:
        """Each row as a unit of its own, with its whole weight."""
        return Units.of_rows(self.positions, np.repeat(self.weights, self.sizes) * self.row_weights, self.values)

    def sums(self, of_rows: Floats) -> Floats:
        """From a line for each row to a line for each unit."""
        n_rows = len(self.values)
        if n_rows == len(self):
            return of_rows
        return sparse.csr_array((self.row_weights, np.arange(n_rows), np.append(self.starts, n_rows))) @ of_rows

    def moments(self, of_rows: Floats) -> Floats:
        """Three lines of weighted sums: of the rows' values, of their squares, and of the units' squares per row."""
        weights = self.as_rows().weights.astype(of_rows.dtype)
        squares = weights @ of_rows**2
        if len(self.values) == len(self):
            return np.array([weights @ of_rows, squares, squares])
        return np.array([weights @ of_rows, squares, self.weights @ self.sums(of_rows) ** 2 / self.sizes.mean()])

    @property
    def starts(self) -> Ints:
        """Where each unit's rows begin."""
        return np.cumsum(self.sizes) - self.sizes

    def _part(self, units: Ints | slice, rows: Ints | slice) -> Units:
        of_units = self.ids[units], self.weights[units], self.sizes[units]
        return Units(*of_units, self.positions[rows], self.values[rows], self.row_weights[rows])
