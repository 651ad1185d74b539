"""The local search of the tree: the best of many guided samples, then simulated annealing on the true criterion.

No formula tells what one row does to a tree, so the tree is refitted for every move, in compiled loops.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np

from isopt.classifiers import Criterion, KernelData, LocalSearch, MoveGains, SearchTask
from isopt.classifiers.tree import C45Tree, TreeKernel, TreeSettings, likeliest_leaves, tree_settings
from isopt.core import Bools, Floats, Ints
from isopt.pricing.local_search._tree_moves import GuideTree, MoveProposer
from isopt.pricing.local_search._tree_trials import (
    TreeCriterion,
    TrialColumn,
    TrialLimits,
    fit_effort,
    leaf_changes,
    query_effort,
    scale_of,
    tree_criterion,
)

_MOST_CANDIDATES = 12_000  # the candidates that one search draws on
_CANDIDATES_PER_STRATUM = 200  # and beside them, so that a rare class has some
_MOST_EXACT_ROWS = 500  # in a column whose values are exact
_MOST_EXACT_EFFORT = 1e8

_EFFORT_PER_CELL = 16_000  # of the table, so that a search takes about as long as fitting a forest
_LEAST_EFFORT = 3e8
_MOST_EFFORT = 1.2e9
_EFFORT_UNDER_CAP = 3  # times as much, where the user has asked for the best of few rows

# These are shares of the effort.
_SAMPLING = 0.1
_RACING = 0.3  # between sizes
_ESCAPING = 0.5  # from a lone leaf
_RESUMING = 0.4  # from a given column, and the least for any long run
_SHEDDING = 0.1

_LEAST_SAMPLE = 25
_SAMPLES_PER_SIZE = 4
_SAMPLE_EFFORT = 200  # per row of the table
_MOST_SHED = 200  # the rows that annealing can be expected to drop from a sample, if that is at most half
_MOST_SIZES = 3
_SMALL_SIZES = (2 * _LEAST_SAMPLE, 8 * _LEAST_SAMPLE)
_ROUGH_SIZE = 100
_ROUGH_SAMPLES = 30

_BATCHES = 80  # of moves. Each is proposed for the tree as it then stands.
_BATCH_SIZES = (10, 200)
_BATCH_EFFORT = 800_000
_STANDARD_ERRORS = 2.0  # a move that is this far behind part of the way through the queries is given up

# These are shares of the criterion's scale.
_CLOSE = 0.01  # a smaller size may catch up this much, since small columns anneal faster
_HOT = 0.03  # temperatures, times the column's size
_WARM = 0.015
_COLD = 0.003
_PRICE_STEP = 1e-4  # a row that is cheaper by this much is tried e times as often


class TreeSearch(LocalSearch):
    """Move gains and a search for `C45Tree`."""

    def __init__(self, estimator: C45Tree, data: KernelData, criterion: Criterion) -> None:
        self._data = data
        self._settings = tree_settings(estimator)
        self._criterion = tree_criterion(data.queries, criterion)
        self._scale = scale_of(criterion)

    def move_gains(self, rows: Ints, candidates: Ints) -> MoveGains:
        """Refit for each row. For a large column or many candidates, hold the tests fixed instead."""
        table = self._part(np.concatenate([rows, candidates]))
        refit = fit_effort(len(rows), table) + len(self._criterion.weights) * query_effort(table.n_classes)
        affordable = len(rows) <= _MOST_EXACT_ROWS and refit * len(table.labels) <= _MOST_EXACT_EFFORT
        changes = self._refitted(table, len(rows)) if affordable else self._estimated(table, len(rows))
        return MoveGains(lost=-changes[: len(rows)], gained=changes[len(rows) :])

    def improve(self, rows: Ints, task: SearchTask, rng: np.random.Generator) -> Iterator[Ints]:
        working = self._working_rows(rows, task, rng)
        if not len(working):
            return
        strata = task.strata[working].astype(np.int64)
        required = task.required[working]
        n_strata = len(task.floors)
        floors = np.minimum(task.floors, np.bincount(strata, minlength=n_strata)).astype(np.int64)
        if np.maximum(floors, np.bincount(strata[required], minlength=n_strata)).sum() > task.max_size:
            return
        # A row that is free and changes nothing would still take up room.
        prices = task.prices[working] + 1e-9 * self._scale
        limits = TrialLimits(prices, strata, floors, int(min(task.max_size, len(working))))
        search = Annealing(self._part(working), self._settings, self._criterion, limits, required, self._scale, rng)
        for found in search.run(np.searchsorted(working, rows), task.effort):
            yield working[found]

    def _working_rows(self, rows: Ints, task: SearchTask, rng: np.random.Generator) -> Ints:
        """Return the rows that a search works with: the start, the required rows and some candidates."""
        candidates = task.candidates
        if self._data.weights is not None:
            candidates = candidates[self._data.weights[candidates] > 0]
        shuffled = rng.permutation(candidates)
        strata = task.strata[shuffled]
        chosen = [shuffled[strata == s][: floor + _CANDIDATES_PER_STRATUM] for s, floor in enumerate(task.floors)]
        cheap = shuffled[task.prices[shuffled] < 0]
        parts = [rows, np.flatnonzero(task.required), shuffled[:_MOST_CANDIDATES], cheap[:_MOST_CANDIDATES], *chosen]
        return np.unique(np.concatenate(parts).astype(np.int64))

    def _part(self, rows: Ints) -> KernelData:
        data = self._data
        weights = None if data.weights is None else data.weights[rows]
        values = np.ascontiguousarray(data.values[rows], np.float64)
        return replace(data, values=values, labels=data.labels[rows], weights=weights, queries=values[:0])

    def _refitted(self, table: KernelData, size: int) -> Floats:
        """Return the change from dropping each of the table's first `size` rows, and from adding each other one."""
        n_rows = len(table.labels)
        limits = TrialLimits(np.zeros(n_rows), np.zeros(n_rows, np.int64), np.zeros(1, np.int64), size + 1)
        column = TrialColumn(table, self._settings, self._criterion, limits)
        column.hold(np.arange(size))
        return column.attempt(np.arange(n_rows).reshape(-1, 1), np.full(n_rows, np.inf))

    def _estimated(self, table: KernelData, size: int) -> Floats:
        """Estimate what `_refitted` returns, as if a row changed only the class counts of its leaf."""
        criterion = self._criterion
        weights = np.ones(len(table.labels)) if table.weights is None else table.weights
        kept = replace(table, values=table.values[:size], labels=table.labels[:size], weights=weights[:size])
        tree = TreeKernel(kept, self._settings).tree()
        places = likeliest_leaves(tree, np.ascontiguousarray(criterion.queries.T))
        expected = np.zeros(tree.counts.shape)
        credit = np.zeros(tree.counts.shape)
        np.add.at(expected, places, criterion.weights[:, None] * criterion.expected)
        np.add.at(credit, places, criterion.weights[:, None] * criterion.credit)
        signed = np.where(np.arange(len(weights)) < size, -1.0, 1.0) * weights
        leaves = likeliest_leaves(tree, table.values)
        return leaf_changes(tree.counts, expected, credit, criterion, leaves, table.labels.astype(np.int64), signed)


class _Found(NamedTuple):
    net: float
    rows: Ints


class Annealing:
    """One run of the search on one table, any of whose rows may enter."""

    def __init__(
        self,
        data: KernelData,
        settings: TreeSettings,
        criterion: TreeCriterion,
        limits: TrialLimits,
        required: Bools,
        scale: float,
        rng: np.random.Generator,
    ) -> None:
        self._data = data
        self._limits = limits
        self._required = required
        self._scale = scale
        self._logarithmic = criterion.logarithmic
        self._rng = rng
        self._price = float(np.median(limits.prices))
        self._appeal = np.exp(np.clip((self._price - limits.prices) / (_PRICE_STEP * scale), -4, 3))
        self._guide = GuideTree(data, settings, criterion)
        self._moves = MoveProposer(data, self._guide, self._appeal, required, rng)
        self._column = TrialColumn(data, settings, criterion, limits)
        self._budget = float(np.clip(_EFFORT_PER_CELL * data.values.size, _LEAST_EFFORT, _MOST_EFFORT))
        if self._price <= 0 and limits.max_size < len(required) / 4:
            self._budget *= _EFFORT_UNDER_CAP

    def run(self, start: Ints, effort: float) -> Iterator[Ints]:
        """Yield ever better columns, until this share of a fixed effort is spent."""
        self._budget *= effort
        best = _Found(-np.inf, start)
        for found in self._path(start):
            if found.net > best.net:
                best = found
                yield best.rows

    def _path(self, start: Ints) -> Iterator[_Found]:
        """Anneal briefly from the best sample of each promising size, and then at length from the winner."""
        starts = self._best_samples()
        best = _best([self._scored(start), *starts] if len(start) else starts)
        yield best
        self._column.hold(best.rows)
        runs = []
        if not self._column.has_tests:
            # Where one class nearly always wins, a lone leaf beats every rough tree, and no small move leaves it.
            runs = [self._anneal(self._rough_tree(), _ESCAPING, _HOT, _COLD, min_tests=1)]
        elif len(starts) > 1 and not len(start):
            runs = [self._anneal(sample.rows, _RACING / len(starts), _HOT, _WARM) for sample in starts]
        for found in chain(*runs):
            best = _best([best, found])
            yield found
        remaining = _RESUMING if len(start) else max(1 - self._column.effort / self._budget, _RESUMING)
        for found in self._anneal(best.rows, remaining, _WARM if len(start) else _HOT, _COLD):
            best = _best([best, found])
            yield found
        yield self._shed(best.rows)

    def _rough_tree(self) -> Ints:
        """Return the best of some samples that favour the rare classes enough for the tree to have a test."""
        size = min(_ROUGH_SIZE, self._limits.max_size)
        samples = []
        for balance in np.linspace(0.2, 1, _ROUGH_SAMPLES):
            sample = self._sample(size, balance)
            samples.append((self._column.has_tests, sample))
        return max(samples, key=lambda pair: (pair[0], pair[1].net))[1].rows

    def _best_samples(self) -> list[_Found]:
        """Return the best sample of each promising size. Sizes double until they have long stopped paying."""
        size = min(_LEAST_SAMPLE, self._limits.max_size)
        leader = size
        samples: dict[int, list[_Found]] = {}
        promise: dict[int, float] = {}
        while size not in samples and size <= 8 * leader:
            samples[size] = [self._sample(size) for _ in range(_SAMPLES_PER_SIZE)]
            saving = min(size / 2, _MOST_SHED) * max(self._price, 0.0)
            promise[size] = fmean(sample.net for sample in samples[size]) + saving
            leader = max(promise, key=promise.__getitem__)
            size = min(2 * size, self._limits.max_size)
        bar = promise[leader] - _CLOSE * self._scale
        sizes = [size for size in samples if size <= leader and promise[size] >= bar][-_MOST_SIZES:]
        if self._logarithmic:  # a sample's loss then says little: it is mostly that of a few pure leaves
            sizes = [size for size in samples if size in (*_SMALL_SIZES, leader)]
        while self._column.effort < _SAMPLING * self._budget:
            for size in sizes:
                samples[size].append(self._sample(size))
        return [_best(samples[size]) for size in sizes]

    def _sample(self, size: int, balance: float = 0.0) -> _Found:
        self._column.effort += _SAMPLE_EFFORT * len(self._appeal)
        return self._scored(self._guide.sample(size, self._appeal, self._rng, balance))

    def _scored(self, rows: Ints) -> _Found:
        self._column.hold(self._within_limits(rows))
        return _Found(self._column.net, self._column.rows)

    def _within_limits(self, rows: Ints) -> Ints:
        """Return the required rows, those that the floors need, and as many of `rows` as fit."""
        limits = self._limits
        wanted = np.zeros(len(self._required), bool)
        wanted[rows] = True
        rank = self._rng.random(len(wanted)) / self._appeal * ~self._required
        order = np.lexsort((rank, ~(wanted | self._required)))
        needed = self._required.copy()
        for stratum, floor in enumerate(limits.floors):
            needed[order[limits.strata[order] == stratum][:floor]] = True
        optional = order[(wanted & ~needed)[order]]
        needed[optional[: limits.max_size - np.count_nonzero(needed)]] = True
        return np.flatnonzero(needed)

    def _anneal(self, start: Ints, share: float, hot: float, cold: float, min_tests: int = 0) -> Iterator[_Found]:
        """Keep each move that loses less than a random amount, which shrinks. Yield the column after each batch."""
        column = self._column
        column.hold(start)
        first = column.effort
        while (progress := (column.effort - first) / (share * self._budget)) < 1:
            rows = column.rows
            count = int(np.clip(self._budget / _BATCHES / fit_effort(len(rows), self._data), *_BATCH_SIZES))
            temperature = self._scale * hot * (cold / hot) ** progress / (len(rows) + 1)
            moves = self._moves.propose(rows, column.tree(), count)
            column.attempt(moves, -temperature * self._rng.exponential(size=count), _STANDARD_ERRORS, min_tests)
            column.effort += _BATCH_EFFORT
            yield _Found(column.net, column.rows)

    def _shed(self, start: Ints) -> _Found:
        """Drop, one by one, the rows that gain less than their price. Annealing leaves some by chance."""
        column = self._column
        column.hold(start)
        end = column.effort + _SHEDDING * self._budget
        size = len(start) + 1
        while len(rows := column.rows) < size and column.effort < end:
            size = len(rows)
            count = int((end - column.effort) / fit_effort(size, self._data))
            drops = self._rng.permutation(rows[~self._required[rows]])[:count]
            column.attempt(drops.astype(np.int64).reshape(-1, 1), np.zeros(len(drops)), _STANDARD_ERRORS)
        return _Found(column.net, column.rows)


def _best(found: list[_Found]) -> _Found:
    return max(found, key=lambda column: column.net)
