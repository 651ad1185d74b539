"""A local search for the column that is best net of prices: steps along the quadratic model, judged by real fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from isopt._types import Ints
from isopt.classifiers._marginals import Terms
from isopt.classifiers._smooth.exchanges import Exchanges, exchanged
from isopt.classifiers._smooth.landscape import Landscape, Point

_LEAVING = 64  # rows that a step considers, drawn afresh each time
_ENTERING = 384
_WORK = 1.2e10  # multiplications in a search, about a second's worth
_STEP_WORK = 1e7  # of any step, however small the table
_FEWEST_STEPS = 40
_MOST_STEPS = 300
_TRIES = 4  # real fits in a step
_PATIENCE = 8
_SEEDS = 120
_PER = 30
_SHRINK = 0.75
_CAUTION = (0.02, 2.0, 0.8, 1.3)
_STALL = 0.3
_FORCED = 12
_FC = 0.2
_BASE = 80
_GROW = 1.5
_FIRST = 3
_PHASE = 12
_FAILS = 4
_POLISH = 0.1
STATS = {}


class Descent:
    def __init__(self, landscape: Landscape, terms: Terms, rng: np.random.Generator) -> None:
        self._landscape = landscape
        self._terms = terms
        self._rng = rng
        weights = landscape.data.weights
        self._candidates = terms.candidates if weights is None else terms.candidates[weights[terms.candidates] > 0]
        work = _STEP_WORK + landscape.work(_LEAVING + _ENTERING)
        self._steps_left = int(np.clip(_WORK / work, _FEWEST_STEPS, min(_MOST_STEPS, _BASE + len(self._candidates) // 12)))
        self._bound = 4.0  # on the exchanges in a step
        self._caution = 0.2

    def run(self, rows: Ints) -> Iterator[Ints]:
        start = self._start(rows)
        if not len(start):
            return
        total = self._steps_left
        point = self._best = self._landscape.at(start)
        cap = self._terms.max_size
        self._is_smooth = True
        yield point.rows
        self._markup = 1
        point = yield from self._descend(point, 0, cap, total // _FIRST)
        STATS["sizes"] = [len(point.rows)]
        failures = 0
        factor = _SHRINK
        while self._steps_left > total * _POLISH and failures < _FAILS:
            size = int(factor * len(point.rows))
            trial = yield from self._descend(point, size, size, total // _PHASE)
            trial = yield from self._descend(trial, 0, cap, total // _PHASE)
            STATS["sizes"].append(len(trial.rows))
            if self._net(trial) > self._net(point):
                point = trial
                failures = 0
            else:
                failures += 1
                factor = _GROW if factor < 1 else _SHRINK
        self._is_smooth = False
        if _POLISH:
            yield from self._descend(self._best, 0, cap, int(total * _POLISH))
        STATS["steps"] = f"{total - self._steps_left}/{total} b{self._bound:.1f} c{self._caution:.2f}"

    def _net(self, point: Point) -> float:
        return (point.smooth_value if self._is_smooth else point.value) - self._markup * self._terms.prices[point.rows].sum()

    def _true(self, point):
        return point.value - self._terms.prices[point.rows].sum()

    def _start(self, rows: Ints) -> Ints:
        terms = self._terms
        rng = self._rng
        required = np.flatnonzero(terms.required)
        offered = np.concatenate([required, rng.permutation(rows), rng.permutation(self._candidates)])
        offered = offered[np.sort(np.unique(offered, return_index=True)[1])]
        strata = terms.strata[offered]
        order = np.argsort(strata, kind="stable")
        rank = np.empty(len(offered), int)
        rank[order] = np.arange(len(offered)) - np.searchsorted(strata[order], strata[order])
        needed = terms.required[offered] | (rank < terms.floors[strata])
        wanted = np.isin(offered, rows) | (rank < (1 if len(rows) else max(_SEEDS // len(terms.floors), _PER)))
        extra = np.flatnonzero(wanted & ~needed)
        extra = extra[np.argsort(rank[extra], kind="stable")]
        return np.concatenate([offered[needed], offered[extra[: max(terms.max_size - needed.sum(), 0)]]])

    def _descend(self, point: Point, min_size: int, max_size: int, most_steps: int) -> Iterator[Point]:
        history = []
        while len(history) < most_steps:
            self._steps_left -= 1
            found = self._step(point, min_size, max_size)
            if found is not None:
                point = found
                if len(point.rows) <= self._terms.max_size and self._true(point) > self._true(self._best):
                    self._best = point
                    yield point.rows
            if not min_size <= len(point.rows) <= max_size and found is not None:
                continue
            history.append(self._net(point))
            if len(history) > _PATIENCE and history[-1] - history[-1 - _PATIENCE] <= _STALL * max(self._terms.prices[point.rows].mean(), 1e-5 * abs(point.value)):
                break
        return point

    def _step(self, point: Point, min_size: int, max_size: int) -> Point | None:
        free = point.rows[~self._terms.required[point.rows]]
        leaving = self._draw(free, _LEAVING)
        entering = np.setdiff1d(self._draw(self._candidates, _ENTERING), point.rows, assume_unique=True)
        moves = self._landscape.moves(point, leaving, entering, self._rng)
        exchanges = Exchanges(moves, leaving, entering, replace(self._terms, prices=self._terms.prices * self._markup))
        excess = max(len(point.rows) - max_size, min_size - len(point.rows))
        if excess > 0:
            plan = list(islice(exchanges.pursue(point.rows, min_size, max_size, _FC), min(excess, len(point.rows) // _FORCED + 1, _LEAVING // 3)))
            return self._landscape.at(exchanged(point.rows, plan)) if plan else None
        plan = []
        for _ in range(_TRIES):
            plan = plan or list(islice(exchanges.pursue(point.rows, min_size, max_size, self._caution), int(self._bound)))
            if not plan:
                self._caution = max(self._caution / 2, _CAUTION[0])
                return None
            trial = self._landscape.at(exchanged(point.rows, plan))
            if self._net(trial) > self._net(point) + 1e-9 * abs(point.value):
                self._bound = max(self._bound, 1.5 * len(plan) + 0.5)
                self._caution = max(self._caution * _CAUTION[2], _CAUTION[0])
                return trial
            self._caution = min(self._caution * _CAUTION[3], _CAUTION[1])
            self._bound = max(len(plan) / 2, 1)
            if len(plan) == 1:
                exchanges.rule_out(plan[0])
            plan = plan[: len(plan) // 2]
        return None

    def _draw(self, rows: Ints, count: int) -> Ints:
        return rows if len(rows) <= count else self._rng.choice(rows, count, replace=False)
