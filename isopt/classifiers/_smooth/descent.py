"""A local search for the column that is best net of prices.

Steps alone soon settle: once the rows are tuned to each other, each is too dear to drop and no other is worth adding.
So the search goes on to shrink or grow the column by force, lets it settle again, and keeps it if it is better.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from isopt.classifiers._marginals import Terms
from isopt.classifiers._smooth.landscape import Landscape, Point
from isopt.classifiers._smooth.start import starting_column
from isopt.classifiers._smooth.steps import Stepper
from isopt.core import Ints

SOFT = 4.0  # the stand-in for credit that is best on most tables
_SHARP = 16.0  # and one for tables whose best model decides by narrow margins

# Effort is counted in multiplications and not by the clock, so that a seed fixes the result.
_WORK = 1.1e10  # about a second's
_FEWEST_STEPS = 40
_MOST_STEPS = 300
_PATIENCE = 8  # steps that together gain less than a third of a row's price end a descent
_SHRINK = 0.75
_GROW = 1.5
_MOST_FAILURES = 4  # of resizing, in a row

Search = Generator[Ints, None, Point]  # yields each column that is the best so far, and returns where it ends


class Descent:
    def __init__(self, landscape: Landscape, terms: Terms, rng: np.random.Generator) -> None:
        self._landscape = landscape
        self._terms = terms
        self._rng = rng
        self._stepper = Stepper(landscape, terms, rng)
        self._sizes = range(terms.max_size + 1)
        self._most_steps = min(100 + len(terms.candidates) // 12, _MOST_STEPS)
        self._effort = 1.0  # what is left, as a share of a whole search's

    def run(self, rows: Ints) -> Iterator[Ints]:
        """Columns within the terms, each truly better net of prices than the last."""
        start = starting_column(rows, self._terms, self._landscape.data.weights, self._rng)
        if not len(self._landscape.present(start)):
            return
        if np.isin(start, rows).all():  # a column that is taken up again needs less
            self._effort /= 2
        whole = self._effort
        first = self._best = self._landscape.at(start, SOFT)
        yield first.rows

        point = yield from self._settle(first, self._sizes, 0.3 * whole)
        if self._landscape.has_credit:
            rival = yield from self._settle(self._landscape.at(start, _SHARP), self._sizes, 0.12 * whole)
            lead = self._true_net(rival) - self._true_net(point)
            if lead > abs(self._true_net(point) - self._true_net(first)) / 4:  # a small lead is only overfitting
                point = rival
        yield from self._resize(point, reserve=0.1 * whole)
        yield from self._settle(self._landscape.at(self._best.rows, _SHARP), self._sizes, 0.1 * whole)

    def _resize(self, point: Point, reserve: float) -> Iterator[Ints]:
        rows_are_free = self._terms.prices[point.rows].sum() <= 0 and len(point.rows) < self._terms.max_size
        factor = _GROW if rows_are_free else _SHRINK
        failures = 0
        while self._effort > reserve and failures < _MOST_FAILURES:
            size = int(factor * len(point.rows))
            trial = yield from self._settle(point, range(size, size + 1), 0.1)
            trial = yield from self._settle(trial, self._sizes, 0.1)
            if len(trial.rows) in self._sizes and self._stepper.net(trial) > self._stepper.net(point):
                point = trial
                failures = 0
            else:
                factor = _GROW if factor == _SHRINK else _SHRINK
                failures += 1

    def _settle(self, point: Point, sizes: range, effort: float) -> Search:
        """Step into these sizes, and on until the steps stop gaining or the effort is spent."""
        until = self._effort - effort
        nets: list[float] = []
        while self._effort > until or len(point.rows) > self._terms.max_size == sizes[-1]:
            self._effort -= np.clip(self._stepper.work(point) / _WORK, 1 / self._most_steps, 1 / _FEWEST_STEPS)
            found = self._stepper.step(point, sizes)
            if found is not None:
                point = found
                if len(point.rows) in self._sizes and self._true_net(point) > self._true_net(self._best):
                    self._best = point
                    yield point.rows
            if len(point.rows) in sizes:
                nets.append(self._stepper.net(point))
            elif found is None:
                break
            trifle = max(self._terms.prices[point.rows].mean(), 1e-5 * abs(point.value)) / 3
            if len(nets) > _PATIENCE and nets[-1] - nets[-1 - _PATIENCE] <= trifle:
                break
        return point

    def _true_net(self, point: Point) -> float:
        return point.value - self._terms.prices[point.rows].sum()
