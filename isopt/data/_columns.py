"""A batch of columns. A column is a subset of the training rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from isopt.core import Array, Bools, Floats, Ints, IsoptError, compiled, in_place


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """Subsets of `n_rows` training rows, stored as positions: column j is `rows[starts[j]:starts[j + 1]]`.

    Positions rise within a column. Build a batch with `Columns.of` or `Columns.from_mask`.
    """

    starts: Ints  # int64
    rows: Ints  # int32
    n_rows: int

    @classmethod
    def of(cls, columns: Iterable[ArrayLike], n_rows: int) -> Columns:
        """From one array of row positions per column, in any order."""
        members = [np.asarray(column, dtype=np.int64) for column in columns]
        starts = _starts([len(column) for column in members])
        rows = np.concatenate([np.empty(0, np.int64), *members])
        if rows.size and not 0 <= rows.min() <= rows.max() < n_rows:
            raise IsoptError(f"A column names a row that does not exist: use positions from 0 to {n_rows - 1}.")
        membership = sparse.csr_array((np.ones(len(rows), bool), rows, starts), shape=(len(members), n_rows))
        membership.sort_indices()
        if not membership.has_canonical_format:
            raise IsoptError("A column names a row twice: give each position once, or pass booleans for a mask.")
        return cls(starts, membership.indices.astype(np.int32), n_rows)

    @classmethod
    def from_mask(cls, mask: Bools) -> Columns:
        """From a boolean matrix with a line for each column and an entry for each training row."""
        starts = _starts(np.count_nonzero(mask, axis=1))
        return cls(starts, _positions(np.ascontiguousarray(mask), starts[-1]), mask.shape[1])

    @classmethod
    def join(cls, *batches: Columns) -> Columns:
        sizes = np.concatenate([batch.sizes for batch in batches])
        return cls(_starts(sizes), np.concatenate([batch.rows for batch in batches]), batches[0].n_rows)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: int | np.integer) -> Ints:
        position = range(len(self))[position]
        return self.rows[self.starts[position] : self.starts[position + 1]]

    def __iter__(self) -> Iterator[Ints]:
        return (self[j] for j in range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self)} columns over {self.n_rows} rows>"

    @property
    def sizes(self) -> Ints:
        """The number of rows in each column."""
        return np.diff(self.starts)

    def take(self, which: ArrayLike | slice) -> Columns:
        """The columns at these positions, or where this boolean vector is true."""
        if isinstance(which, slice) and (span := range(len(self))[which]) and span.step == 1:
            starts = self.starts[span.start : span.stop + 1]  # neighbours need no copy
            return Columns(starts - starts[0], self.rows[starts[0] : starts[-1]], self.n_rows)
        chosen = np.arange(len(self))[which if isinstance(which, slice) else np.asarray(which)]
        starts = _starts(self.sizes[chosen])
        rows = np.empty(starts[-1], np.int32)
        _gather(self.starts, self.rows, chosen, rows)
        return Columns(starts, rows, self.n_rows)

    def matrix(self) -> sparse.csr_array:
        """The sparse membership matrix: entry (j, i) is 1 when column j holds row i."""
        ones = np.ones(len(self.rows))
        return sparse.csr_array((ones, self.rows, self.starts), shape=(len(self), self.n_rows))

    def total(self, values: ArrayLike) -> Floats:
        """Each column's sum of a quantity that is given per training row."""
        return self.matrix() @ np.asarray(values, dtype=float)

    def keys(self) -> Array:
        """A 64-bit hash of each column's rows."""
        keys = np.empty(len(self), np.uint64)
        _write_hashes(self.starts, self.rows, keys)
        return keys


def _starts(sizes: ArrayLike) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


@compiled
def _positions(mask: Bools, count: int) -> Ints:
    rows = np.empty(count + 1, np.int32)
    filled = 0
    for line in mask:
        for row in range(len(line)):
            rows[filled] = row
            filled += line[row]
    return rows[:count]


@in_place
def _gather(starts: Ints, rows: Ints, chosen: Ints, gathered: Ints) -> None:
    filled = np.uint64(0)
    for column in chosen:
        for position in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            gathered[filled] = rows[position]
            filled += np.uint64(1)


@in_place
def _write_hashes(starts: Ints, rows: Ints, keys: Array) -> None:
    for j in range(len(keys)):
        key = np.uint64(0)
        for position in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):  # a sum of SplitMix64 values
            mixed = np.uint64(rows[position] + 1) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            key += mixed ^ (mixed >> np.uint64(31))
        keys[j] = key
