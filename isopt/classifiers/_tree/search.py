"""The search for a tree's rows: the best of many guided samples, then simulated annealing on the true criterion."""

from collections.abc import Iterator
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import Settings
from isopt.classifiers._tree.guide import Guide
from isopt.classifiers._tree.live import LiveColumn, fit_effort
from isopt.classifiers._tree.moves import Moves
from isopt.classifiers._tree.payoffs import Judge
from isopt.classifiers._tree.trials import Limits
from isopt.core import Bools, Ints

_EFFORT_PER_CELL = 16_000  # of the table, so that a search takes about as long as fitting a forest
_LEAST_EFFORT = 3e8
_MOST_EFFORT = 1.2e9
_EFFORT_UNDER_CAP = 3  # times as much, where the user has asked for the best of few rows

# Shares of the effort.
_SAMPLING = 0.1
_RACING = 0.3  # between sizes
_ESCAPING = 0.5  # from a lone leaf
_RESUMING = 0.4  # from a given column, and the least for any long run
_SHEDDING = 0.1

_LEAST_SAMPLE = 25
_SAMPLES_PER_SIZE = 4
_SAMPLE_EFFORT = 200  # per row of the table
_MOST_SHED = 200  # the rows that annealing can be expected to drop from a sample, if that is at most half
_MOST_RUNNERS = 3
_SMALL_SIZES = (2 * _LEAST_SAMPLE, 8 * _LEAST_SAMPLE)
_ROUGH_SIZE = 100
_ROUGH_SAMPLES = 30

_BATCHES = 80  # of moves. Each is proposed for the tree as it then stands.
_BATCH_SIZES = (10, 200)
_BATCH_EFFORT = 800_000
_DOUBT = 2.0  # standard errors

# These are shares of the criterion's scale.
_CLOSE = 0.01  # a smaller size may catch up this much, since small columns anneal faster
_HOT = 0.03  # temperatures, times the column's size
_WARM = 0.015
_COLD = 0.003
_PRICE_STEP = 1e-4  # a row that is cheaper by this much is tried e times as often


class _Found(NamedTuple):
    net: float
    rows: Ints


class Search:
    """One run on one table, any of whose rows may enter."""

    def __init__(
        self,
        data: KernelData,
        settings: Settings,
        judge: Judge,
        limits: Limits,
        required: Bools,
        scale: float,
        rng: np.random.Generator,
    ) -> None:
        self._data = data
        self._limits = limits
        self._required = required
        self._scale = scale
        self._logarithmic = judge.logarithmic
        self._rng = rng
        self._price = float(np.median(limits.prices))
        self._appeal = np.exp(np.clip((self._price - limits.prices) / (_PRICE_STEP * scale), -4, 3))
        self._guide = Guide(data, settings, judge)
        self._moves = Moves(data, self._guide, self._appeal, required, rng)
        self._column = LiveColumn(data, settings, judge, limits)
        self._budget = float(np.clip(_EFFORT_PER_CELL * data.values.size, _LEAST_EFFORT, _MOST_EFFORT))
        if self._price <= 0 and limits.max_size < len(required) / 4:
            self._budget *= _EFFORT_UNDER_CAP

    def run(self, start: Ints) -> Iterator[Ints]:
        """Ever better columns. The effort does not depend on the clock."""
        best = _Found(-np.inf, start)
        for found in self._path(start):
            if found.net > best.net:
                best = found
                yield best.rows

    def _path(self, start: Ints) -> Iterator[_Found]:
        """A short run from the best sample of each promising size, then a long one from the winner."""
        runners = self._best_samples()
        best = _best([self._judged(start), *runners] if len(start) else runners)
        yield best
        self._column.hold(best.rows)
        heats = []
        if not self._column.has_tests:
            # Where one class nearly always wins, a lone leaf beats every rough tree, and no small move leaves it.
            heats = [self._anneal(self._rough_tree(), _ESCAPING, _HOT, _COLD, min_tests=1)]
        elif len(runners) > 1 and not len(start):
            heats = [self._anneal(runner.rows, _RACING / len(runners), _HOT, _WARM) for runner in runners]
        for found in chain(*heats):
            best = _best([best, found])
            yield found
        remaining = _RESUMING if len(start) else max(1 - self._column.effort / self._budget, _RESUMING)
        for found in self._anneal(best.rows, remaining, _WARM if len(start) else _HOT, _COLD):
            best = _best([best, found])
            yield found
        yield self._shed(best.rows)

    def _rough_tree(self) -> Ints:
        """The best of some samples that favour the rare classes enough for the tree to have a test."""
        size = min(_ROUGH_SIZE, self._limits.max_size)
        samples = []
        for balance in np.linspace(0.2, 1, _ROUGH_SAMPLES):
            sample = self._sample(size, balance)
            samples.append((self._column.has_tests, sample))
        return max(samples, key=lambda pair: (pair[0], pair[1].net))[1].rows

    def _best_samples(self) -> list[_Found]:
        """The best sample of each promising size. Sizes double until they have long stopped paying."""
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
        sizes = [size for size in samples if size <= leader and promise[size] >= bar][-_MOST_RUNNERS:]
        if self._logarithmic:  # a sample's loss then says little: it is mostly that of a few pure leaves
            sizes = [size for size in samples if size in (*_SMALL_SIZES, leader)]
        while self._column.effort < _SAMPLING * self._budget:
            for size in sizes:
                samples[size].append(self._sample(size))
        return [_best(samples[size]) for size in sizes]

    def _sample(self, size: int, balance: float = 0.0) -> _Found:
        self._column.effort += _SAMPLE_EFFORT * len(self._appeal)
        return self._judged(self._guide.sample(size, self._appeal, self._rng, balance))

    def _judged(self, rows: Ints) -> _Found:
        self._column.hold(self._within_limits(rows))
        return _Found(self._column.net, self._column.rows)

    def _within_limits(self, rows: Ints) -> Ints:
        """The required rows, those that the floors need, and as many of `rows` as fit."""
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
            column.attempt(moves, -temperature * self._rng.exponential(size=count), _DOUBT, min_tests)
            column.effort += _BATCH_EFFORT
            yield _Found(column.net, column.rows)

    def _shed(self, start: Ints) -> _Found:
        """Drop, one by one, the rows that are not worth their price. Annealing leaves some by chance."""
        column = self._column
        column.hold(start)
        end = column.effort + _SHEDDING * self._budget
        size = len(start) + 1
        while len(rows := column.rows) < size and column.effort < end:
            size = len(rows)
            count = int((end - column.effort) / fit_effort(size, self._data))
            drops = self._rng.permutation(rows[~self._required[rows]])[:count]
            column.attempt(drops.astype(np.int64).reshape(-1, 1), np.zeros(len(drops)), _DOUBT)
        return _Found(column.net, column.rows)


def _best(found: list[_Found]) -> _Found:
    return max(found, key=lambda column: column.net)
