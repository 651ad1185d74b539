"""What a search remembers of the columns that it has scored."""

from typing import NamedTuple

import numpy as np

from isopt.colgen import ColumnStore
from isopt.core import Floats, Ints
from isopt.data import Columns


class Incumbent(NamedTuple):
    """The best column so far that may be returned."""

    rows: Ints
    score: float


class Archive:
    """The best-scoring column of each size."""

    def __init__(self) -> None:
        self._by_size: dict[int, tuple[Ints, float]] = {}

    def add(self, columns: Columns, scores: Floats) -> None:
        """Keep the columns that beat the best of their size. Of equal scores the earlier stays, and NaN never does."""
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        sizes, first = np.unique(columns.sizes[order], return_index=True)
        for size, j in zip(sizes.tolist(), order[first], strict=True):
            if size not in self._by_size or scores[j] > self._by_size[size][1]:
                self._by_size[size] = columns[j].copy(), float(scores[j])

    def by_size(self) -> list[tuple[Ints, float]]:
        """Each column's rows and score, smallest first."""
        return [entry for _, entry in sorted(self._by_size.items())]

    def best_first(self, max_size: int, fee: float = 0.0) -> list[tuple[Ints, float]]:
        """The columns of at most `max_size` rows, in order of their score less a fee for each row."""
        within = [(rows, score) for rows, score in self.by_size() if len(rows) <= max_size]
        return sorted(within, key=lambda entry: fee * len(entry[0]) - entry[1])

    def non_dominated(self) -> list[tuple[Ints, float]]:
        """The columns that outscore every smaller one, smallest first."""
        front: list[tuple[Ints, float]] = []
        for entry in self.by_size():
            if not front or entry[1] > front[-1][1]:
                front.append(entry)
        return front


class SubsetStore(ColumnStore):
    """The master's columns, and an archive: a column that never entered the master may still be the best selection.

    Where the score alone does not say which column is best, `keeps_all` has every scored batch kept in `seen`. The
    master then notes in `incumbents`, for each size limit, its best column and how many batches it has looked at.
    """

    def __init__(self, n_rows: int, keeps_all: bool = False) -> None:
        super().__init__(Columns.of([], n_rows))
        self.archive = Archive()
        self.seen: list[tuple[Columns, Floats]] = []
        self.incumbents: dict[int, tuple[Incumbent | None, int]] = {}
        self._keeps_all = keeps_all

    def remember(self, columns: Columns, scores: Floats) -> None:
        self.archive.add(columns, scores)
        if self._keeps_all:
            self.seen.append((columns, scores))
