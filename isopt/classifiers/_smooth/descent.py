"""A local search for the column that is best net of prices: steps along the quadratic model, judged by real fits."""

from __future__ import annotations

from collections.abc import Iterator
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
_MOST_STEPS = 400
_TRIES = 4  # real fits in a step
_PATIENCE = 8
_SEEDS = 30
_SHRINK = 0.75
_CAUTION = (0.02, 2.0, 0.8, 1.3)
_STALL = 1.0
STATS = {}


class Descent:
    def __init__(self, landscape: Landscape, terms: Terms, rng: np.random.Generator) -> None:
        self._landscape = landscape
        self._terms = terms
        self._rng = rng
        weights = landscape.data.weights
        self._candidates = terms.candidates if weights is None else terms.candidates[weights[terms.candidates] > 0]
        work = _STEP_WORK + landscape.work(_LEAVING + _ENTERING)
        self._steps_left = int(np.clip(_WORK / work, _FEWEST_STEPS, _MOST_STEPS))
        self._bound = 4.0  # on the exchanges in a step
        self._caution = 0.2

    def run(self, rows: Ints) -> Iterator[Ints]:
        start = self._start(rows)
        if not len(start):
            return
        total = self._steps_left
        best = self._landscape.at(start)
        yield best.rows
        for best in self._descend(best, self._terms.max_size, total // 2):
            yield best.rows
        STATS["first"] = len(best.rows)
        point = best
        while self._steps_left > total // 6 and self._terms.prices[best.rows].sum() > 0:
            size = int(_SHRINK * len(point.rows))
            for point in self._descend(point, size, total // 6):
                if self._net(point) > self._net(best):
                    best = point
                    yield best.rows
            if point is not best or len(point.rows) > size:
                break
        for best in self._descend(best, self._terms.max_size, self._steps_left):
            yield best.rows
        STATS["steps"] = f"{total - self._steps_left}/{total} b{self._bound:.1f} c{self._caution:.2f}"

    def _net(self, point: Point) -> float:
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
        wanted = np.isin(offered, rows) | (rank < (1 if len(rows) else _SEEDS))
        extra = np.flatnonzero(wanted & ~needed)
        extra = extra[np.argsort(rank[extra], kind="stable")]
        return np.concatenate([offered[needed], offered[extra[: max(terms.max_size - needed.sum(), 0)]]])

    def _descend(self, point: Point, max_size: int, most_steps: int) -> Iterator[Point]:
        history = []
        for _ in range(most_steps):
            self._steps_left -= 1
            found = self._step(point, max_size)
            if found is not None:
                point = found
                yield point
            if len(point.rows) > max_size and found is not None:
                continue
            history.append(self._net(point))
            if len(history) > _PATIENCE and history[-1] - history[-1 - _PATIENCE] <= _STALL * 1e-5:
                return

    def _step(self, point: Point, max_size: int) -> Point | None:
        free = point.rows[~self._terms.required[point.rows]]
        leaving = self._draw(free, _LEAVING)
        entering = np.setdiff1d(self._draw(self._candidates, _ENTERING), point.rows, assume_unique=True)
        moves = self._landscape.moves(point, leaving, entering, self._rng)
        exchanges = Exchanges(moves, leaving, entering, self._terms)
        excess = len(point.rows) - max_size
        if excess > 0:
            plan = list(islice(exchanges.pursue(point.rows, max_size, 0.0), min(excess, len(leaving) // 3 + 1)))
            return self._landscape.at(exchanged(point.rows, plan)) if plan else None
        plan = []
        for _ in range(_TRIES):
            plan = plan or list(islice(exchanges.pursue(point.rows, max_size, self._caution), int(self._bound)))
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
