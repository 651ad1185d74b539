"""What single rows are worth to a tree. No formula gives that, so the tree is refitted, in compiled loops."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._marginals import Criterion, RowValues, Terms
from isopt.classifiers._tree.arrays import Settings
from isopt.classifiers._tree.kernel import TreeKernel
from isopt.classifiers._tree.live import LiveColumn, fit_effort, judge_of, query_effort, scale_of
from isopt.classifiers._tree.payoffs import leaf_changes
from isopt.classifiers._tree.prediction import homes
from isopt.classifiers._tree.search import Search
from isopt.classifiers._tree.trials import Limits
from isopt.core import Floats, Ints

_POOL = 12_000  # the candidates that one search draws on
_POOL_PER_STRATUM = 200  # and beside them, so that a rare class has some
_MOST_EXACT_ROWS = 500  # in a column whose values are exact
_MOST_EXACT_EFFORT = 5e9


class TreeMarginals:
    def __init__(self, data: KernelData, settings: Settings, criterion: Criterion) -> None:
        self._data = data
        self._settings = settings
        self._judge = judge_of(data.queries, criterion)
        self._scale = scale_of(criterion)

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        """Exact, unless the column is large or refitting would take many seconds. Then the tests are held fixed."""
        table = self._part(np.concatenate([rows, candidates]))
        refit = fit_effort(len(rows), table) + len(self._judge.weights) * query_effort(table.n_classes)
        affordable = len(rows) <= _MOST_EXACT_ROWS and refit * len(table.labels) <= _MOST_EXACT_EFFORT
        changes = self._refitted(table, len(rows)) if affordable else self._estimated(table, len(rows))
        return RowValues(lost=-changes[: len(rows)], gained=changes[len(rows) :])

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        pool = self._pool(rows, terms, rng)
        if not len(pool):
            return
        strata = terms.strata[pool].astype(np.int64)
        required = terms.required[pool]
        n_strata = len(terms.floors)
        floors = np.minimum(terms.floors, np.bincount(strata, minlength=n_strata)).astype(np.int64)
        if np.maximum(floors, np.bincount(strata[required], minlength=n_strata)).sum() > terms.max_size:
            return
        # A row that is free and changes nothing would still take up room.
        prices = terms.prices[pool] + 1e-9 * self._scale
        limits = Limits(prices, strata, floors, int(min(terms.max_size, len(pool))))
        search = Search(self._part(pool), self._settings, self._judge, limits, required, self._scale, rng)
        for found in search.run(np.searchsorted(pool, rows)):
            yield pool[found]

    def _pool(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Ints:
        """The sorted rows that a search works with: the start, the required rows and a sample of the candidates."""
        candidates = terms.candidates
        if self._data.weights is not None:
            candidates = candidates[self._data.weights[candidates] > 0]
        shuffled = rng.permutation(candidates)
        strata = terms.strata[shuffled]
        chosen = [shuffled[strata == s][: floor + _POOL_PER_STRATUM] for s, floor in enumerate(terms.floors)]
        cheap = shuffled[terms.prices[shuffled] < 0]
        parts = [rows, np.flatnonzero(terms.required), shuffled[:_POOL], cheap[:_POOL], *chosen]
        return np.unique(np.concatenate(parts).astype(np.int64))

    def _part(self, rows: Ints) -> KernelData:
        data = self._data
        weights = None if data.weights is None else data.weights[rows]
        values = np.ascontiguousarray(data.values[rows], np.float64)
        return replace(data, values=values, labels=data.labels[rows], weights=weights, queries=values[:0])

    def _refitted(self, table: KernelData, size: int) -> Floats:
        """The change from dropping each of the table's first `size` rows, and from adding each other one."""
        n_rows = len(table.labels)
        limits = Limits(np.zeros(n_rows), np.zeros(n_rows, np.int64), np.zeros(1, np.int64), size + 1)
        column = LiveColumn(table, self._settings, self._judge, limits)
        column.hold(np.arange(size))
        return column.attempt(np.arange(n_rows).reshape(-1, 1), np.full(n_rows, np.inf))

    def _estimated(self, table: KernelData, size: int) -> Floats:
        """As `_refitted`, but a row changes only the class counts of its leaf."""
        judge = self._judge
        weights = np.ones(len(table.labels)) if table.weights is None else table.weights
        kept = replace(table, values=table.values[:size], labels=table.labels[:size], weights=weights[:size])
        tree = TreeKernel(kept, self._settings).tree()
        places = homes(tree, np.ascontiguousarray(judge.queries.T))
        expected = np.zeros(tree.counts.shape)
        credit = np.zeros(tree.counts.shape)
        np.add.at(expected, places, judge.weights[:, None] * judge.expected)
        np.add.at(credit, places, judge.weights[:, None] * judge.credit)
        signed = np.where(np.arange(len(weights)) < size, -1.0, 1.0) * weights
        leaves = homes(tree, table.values)
        return leaf_changes(tree.counts, expected, credit, judge, leaves, table.labels.astype(np.int64), signed)
