"""One step from a column: exchanges planned on the quadratic model, and judged by a real fit."""

from __future__ import annotations

from itertools import islice

import numpy as np

from isopt.classifiers._marginals import Terms
from isopt.classifiers._smooth.exchanges import Exchanges, Room, exchanged
from isopt.classifiers._smooth.landscape import Landscape, Point
from isopt.core import Ints

_ENTERING_PER_LEAVING = 6
_TRIES = 4  # real fits in a step
_LEAST_CAUTION = 0.02
_MOST_CAUTION = 2.0
_FIRST_CAUTION = 0.2


class Stepper:
    """Learns from step to step how far the model can be trusted."""

    def __init__(self, landscape: Landscape, terms: Terms, rng: np.random.Generator) -> None:
        self._landscape = landscape
        self._terms = terms
        self._rng = rng
        candidates = landscape.present(terms.candidates)
        self._candidates = candidates[np.argsort(terms.strata[candidates], kind="stable")]
        counts = np.bincount(terms.strata[candidates])
        self._stratum_sizes = counts[counts > 0]
        self._bound = 4.0  # on the exchanges in a step
        self._caution = _FIRST_CAUTION

    def net(self, point: Point) -> float:
        """What the steps raise."""
        return point.smooth_value - self._terms.prices[point.rows].sum()

    def work(self, point: Point) -> float:
        """Roughly the multiplications in a step."""
        return self._landscape.work(len(point.rows), _sample_size(point) * (1 + _ENTERING_PER_LEAVING))

    def step(self, point: Point, sizes: range) -> Point | None:
        """A better column, if one is found. From a size outside `sizes`, the best that is nearer to them."""
        exchanges = self._exchanges(point)
        room = self._room(point.rows, sizes)
        owed = -min(room.removals, room.additions)
        if owed > 0:
            count = min(owed, len(point.rows) // 12 + 1, _sample_size(point) // 3)
            plan = list(islice(exchanges.pursue(room, _FIRST_CAUTION), count))
            return self._landscape.at(exchanged(point.rows, plan), point.sharpness) if plan else None

        plan = []
        for _ in range(_TRIES):
            plan = plan or list(islice(exchanges.pursue(room, self._caution), int(self._bound)))
            if not plan:
                self._caution = max(self._caution / 2, _LEAST_CAUTION)
                return None
            trial = self._landscape.at(exchanged(point.rows, plan), point.sharpness)
            if self.net(trial) > self.net(point) + 1e-9 * abs(point.value):  # by more than rounding
                self._bound = max(self._bound, 1.5 * len(plan) + 0.5)
                self._caution = max(0.8 * self._caution, _LEAST_CAUTION)
                return trial
            self._bound = max(len(plan) / 2, 1)
            self._caution = min(1.3 * self._caution, _MOST_CAUTION)
            if len(plan) == 1:
                exchanges.rule_out(plan[0])
            plan = plan[: len(plan) // 2]
        return None

    def _exchanges(self, point: Point) -> Exchanges:
        """Among a fresh sample of the rows that may move."""
        count = _sample_size(point)
        leaving = self._rng.permutation(point.rows[~self._terms.required[point.rows]])[:count]
        entering = np.setdiff1d(self._draw(count * _ENTERING_PER_LEAVING), point.rows)
        moves = self._landscape.moves(point, leaving, entering, self._rng)
        # Copies of a row tie. Rounding, which depends on the target's units, must not choose among them.
        slopes = moves.slopes * (1 + 1e-7 * self._rng.random(len(moves.slopes)))
        return Exchanges(moves._replace(slopes=slopes), leaving, entering, self._terms)

    def _draw(self, count: int) -> Ints:
        """Candidates: half from all alike, and half from the strata alike, so that a rare class is among them."""
        if len(self._candidates) <= 1.5 * count:
            return self._candidates
        sizes = self._stratum_sizes
        strata = self._rng.integers(len(sizes), size=count // 2)
        by_stratum = sizes.cumsum()[strata] - 1 - self._rng.integers(sizes[strata])
        at_large = self._rng.integers(len(self._candidates), size=count // 2)
        return self._candidates[np.concatenate([by_stratum, at_large])]

    def _room(self, rows: Ints, sizes: range) -> Room:
        """No stratum goes below its floor, or vanishes from the model."""
        strata = self._terms.strata
        floors = self._terms.floors
        above_floor = np.bincount(strata[rows], minlength=len(floors)) - floors
        present = np.bincount(strata[self._landscape.present(rows)], minlength=len(floors))
        return Room(len(rows) - sizes[0], sizes[-1] - len(rows), np.minimum(above_floor, present - 1))


def _sample_size(point: Point) -> int:
    """The rows that a step considers for leaving."""
    return min(max(len(point.rows) // 8, 64), 256)
