"""The search for a tree's rows: the best of many guided samples, then simulated annealing on the true criterion."""

from collections.abc import Iterator

import numpy as np

from isopt._types import Bools, Floats, Ints
from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import Settings
from isopt.classifiers._tree.guide import Guide
from isopt.classifiers._tree.live import LiveColumn, fit_effort
from isopt.classifiers._tree.moves import Moves
from isopt.classifiers._tree.trials import Judge, Limits

_EFFORT = 1.3e9  # for a table of at least `_FULL_ROWS`
_FULL_ROWS = 3_000
_SAMPLING = 0.1  # the share of the effort that goes into samples
_LEAST_SAMPLE = 25
_SAMPLES_PER_SIZE = 4
_MOST_SHED = 200  # the rows that annealing can be expected to drop from a sample, if that is at most half
_BATCHES = 100  # of moves. Each is proposed for the tree as it then stands.
_BATCH_SIZES = (10, 200)
_HOT = 1e-4  # temperatures, as shares of the criterion's scale
_COLD = 1e-5
_DOUBT = 1.5  # standard errors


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
        self._rng = rng
        self._appeal = _appeal(limits.prices, _HOT * scale)
        self._guide = Guide(data, settings, judge)
        self._moves = Moves(data, self._appeal, required, rng)
        self._column = LiveColumn(data, settings, judge, limits)
        self._budget = _EFFORT * min(1.0, len(data.labels) / _FULL_ROWS) ** 0.5

    def run(self, start: Ints) -> Iterator[Ints]:
        """Ever better columns."""
        rows = self._best_sample()
        if len(start):
            rows = max(self._within_limits(start), rows, key=self._net)
        best = self._net(rows)
        yield rows
        for _ in self._anneal():
            if self._column.net > best:
                best = self._column.net
                yield self._column.rows

    def _best_sample(self) -> Ints:
        """Double the size for as long as that pays, then draw more samples of the best size."""
        size = min(_LEAST_SAMPLE, self._limits.max_size)
        samples: dict[int, list[tuple[float, Ints]]] = {}
        promise: dict[int, float] = {}
        while size not in samples:
            samples[size] = [self._sample(size) for _ in range(_SAMPLES_PER_SIZE)]
            shed = min(size / 2, _MOST_SHED) * max(float(np.median(self._limits.prices)), 0.0)
            promise[size] = float(np.mean([net for net, _ in samples[size]])) + shed
            if size < 8 * max(promise, key=promise.__getitem__):
                size = min(2 * size, self._limits.max_size)
        size = max(promise, key=promise.__getitem__)
        while self._column.effort < _SAMPLING * self._budget:
            samples[size].append(self._sample(size))
        return max(samples[size], key=lambda sample: sample[0])[1]

    def _sample(self, size: int) -> tuple[float, Ints]:
        rows = self._within_limits(self._guide.sample(size, self._appeal, self._rng))
        self._column.effort += 100 * len(self._appeal)
        return self._net(rows), rows

    def _net(self, rows: Ints) -> float:
        self._column.hold(rows)
        return self._column.net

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

    def _anneal(self) -> Iterator[None]:
        """Keep each move that loses less than a random amount, which shrinks. Pause after each batch."""
        column = self._column
        first = column.effort
        budget = (1 - _SAMPLING) * self._budget
        while (progress := (column.effort - first) / budget) < 1:
            rows = column.rows
            affordable = budget / _BATCHES / fit_effort(len(rows), len(self._data.n_levels))
            count = int(np.clip(affordable, *_BATCH_SIZES))
            temperature = self._scale * _HOT * (_COLD / _HOT) ** progress
            moves = self._moves.propose(rows, column.tree(), count)
            column.attempt(moves, -temperature * self._rng.exponential(size=count), _DOUBT)
            column.effort += 500_000 + 50 * len(self._appeal)
            yield


def _appeal(prices: Floats, step: float) -> Floats:
    """Each row's relative chance of being tried: higher for a cheaper row."""
    return np.exp(np.clip((np.median(prices) - prices) / step, -4, 3))
