"""The best column seen at each size."""

from typing import NamedTuple

import numpy as np

from isopt.colgen import ColumnStore
from isopt.core import Floats, Ints
from isopt.data import Columns


class Archive:
    def __init__(self) -> None:
        self._by_size: dict[int, tuple[Ints, float]] = {}

    def add(self, columns: Columns, scores: Floats) -> None:
        """Of equal scores the earlier column stays. NaN scores are passed over."""
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        sizes, first = np.unique(columns.sizes[order], return_index=True)
        for size, j in zip(sizes.tolist(), order[first], strict=True):
            if size not in self._by_size or scores[j] > self._by_size[size][1]:
                self._by_size[size] = columns[j].copy(), float(scores[j])

    def by_size(self) -> list[tuple[Ints, float]]:
        return [entry for _, entry in sorted(self._by_size.items())]

    def best_first(self, max_size: int, fee: float = 0.0) -> list[tuple[Ints, float]]:
        """By score net of a fee for each row."""
        within = [(rows, score) for rows, score in self.by_size() if len(rows) <= max_size]
        return sorted(within, key=lambda entry: fee * len(entry[0]) - entry[1])

    def non_dominated(self) -> list[tuple[Ints, float]]:
        """The columns that outscore every smaller one, smallest first."""
        front: list[tuple[Ints, float]] = []
        for entry in self.by_size():
            if not front or entry[1] > front[-1][1]:
                front.append(entry)
        return front


class Leader(NamedTuple):
    """The best column of the first batches that were seen: a batch of one, or of none."""

    column: Columns
    score: Floats
    n_batches: int


class SubsetStore(ColumnStore):
    """A column that never entered the master may still be the best selection, so the best of each size is kept.

    Where the score alone does not say which is best, `seen` keeps every batch.
    """

    def __init__(self, n_rows: int, keeps_all: bool = False) -> None:
        super().__init__(Columns.of([], n_rows))
        self.archive = Archive()
        self.seen: list[tuple[Columns, Floats]] = []
        self.leaders: dict[int, Leader] = {}  # by size limit
        self._keeps_all = keeps_all

    def remember(self, columns: Columns, scores: Floats) -> None:
        self.archive.add(columns, scores)
        if self._keeps_all:
            self.seen.append((columns, scores))
