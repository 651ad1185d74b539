"""One step of the smooth search: exchanges planned by matching pursuit on the quadratic model, then a real fit."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from isopt.classifiers import SearchTask
from isopt.core import Floats, Ints
from isopt.pricing.local_search._quadratic_model import FittedColumn, MoveEffects, QuadraticModel

_ENTERING_PER_LEAVING = 6
_TRIES = 4  # real fits in a step
_LEAST_DAMPING = 0.02
_MOST_DAMPING = 2.0
_FIRST_DAMPING = 0.2

NO_ROW = -1


class Stepper:
    """Takes steps, and learns from each how far the model can be trusted, as a trust-region method does."""

    def __init__(self, model: QuadraticModel, task: SearchTask, rng: np.random.Generator) -> None:
        self._model = model
        self._task = task
        self._rng = rng
        candidates = model.present(task.candidates)
        self._candidates = candidates[np.argsort(task.strata[candidates], kind="stable")]
        counts = np.bincount(task.strata[candidates])
        self._stratum_sizes = counts[counts > 0]
        self._bound = 4.0  # on the exchanges in a step
        self._damping = _FIRST_DAMPING

    def net(self, point: FittedColumn) -> float:
        """Return what the steps maximise: the smoothed criterion less the prices of the rows."""
        return point.smooth_value - self._task.prices[point.rows].sum()

    def work(self, point: FittedColumn) -> float:
        """Estimate the multiplications in a step."""
        return self._model.work(len(point.rows), _sample_size(point) * (1 + _ENTERING_PER_LEAVING))

    def step(self, point: FittedColumn, sizes: range) -> FittedColumn | None:
        """Return a better column, if one is found. From a size outside `sizes`, return the best that is nearer."""
        exchanges = self._exchanges(point)
        room = self._room(point.rows, sizes)
        owed = -min(room.removals, room.additions)
        if owed > 0:
            count = min(owed, len(point.rows) // 12 + 1, _sample_size(point) // 3)
            plan = list(islice(exchanges.pursue(room, _FIRST_DAMPING), count))
            return self._model.at(exchanged(point.rows, plan), point.sharpness) if plan else None

        plan = []
        for _ in range(_TRIES):
            plan = plan or list(islice(exchanges.pursue(room, self._damping), int(self._bound)))
            if not plan:
                self._damping = max(self._damping / 2, _LEAST_DAMPING)
                return None
            trial = self._model.at(exchanged(point.rows, plan), point.sharpness)
            if self.net(trial) > self.net(point) + 1e-9 * abs(point.value):  # by more than rounding
                self._bound = max(self._bound, 1.5 * len(plan) + 0.5)
                self._damping = max(0.8 * self._damping, _LEAST_DAMPING)
                return trial
            self._bound = max(len(plan) / 2, 1)
            self._damping = min(1.3 * self._damping, _MOST_DAMPING)
            if len(plan) == 1:
                exchanges.rule_out(plan[0])
            plan = plan[: len(plan) // 2]
        return None

    def _exchanges(self, point: FittedColumn) -> ExchangePairs:
        """Model the exchanges among a fresh sample of the rows that may move."""
        count = _sample_size(point)
        leaving = self._rng.permutation(point.rows[~self._task.required[point.rows]])[:count]
        entering = np.setdiff1d(self._draw(count * _ENTERING_PER_LEAVING), point.rows)
        moves = self._model.moves(point, leaving, entering, self._rng)
        # Copies of a row tie. Rounding, which depends on the target's units, must not choose among them.
        slopes = moves.slopes * (1 + 1e-7 * self._rng.random(len(moves.slopes)))
        return ExchangePairs(moves._replace(slopes=slopes), leaving, entering, self._task)

    def _draw(self, count: int) -> Ints:
        """Draw candidates: half uniformly, and half by stratum, so that a rare class is among them."""
        if len(self._candidates) <= 1.5 * count:
            return self._candidates
        sizes = self._stratum_sizes
        strata = self._rng.integers(len(sizes), size=count // 2)
        by_stratum = sizes.cumsum()[strata] - 1 - self._rng.integers(sizes[strata])
        at_large = self._rng.integers(len(self._candidates), size=count // 2)
        return self._candidates[np.concatenate([by_stratum, at_large])]

    def _room(self, rows: Ints, sizes: range) -> Room:
        """Count the removals and additions that keep each stratum on its floor, and present in the model."""
        strata = self._task.strata
        floors = self._task.floors
        above_floor = np.bincount(strata[rows], minlength=len(floors)) - floors
        present = np.bincount(strata[self._model.present(rows)], minlength=len(floors))
        return Room(len(rows) - sizes[0], sizes[-1] - len(rows), np.minimum(above_floor, present - 1))


def _sample_size(point: FittedColumn) -> int:
    """Return the rows that a step considers for leaving."""
    return min(max(len(point.rows) // 8, 64), 256)


class Exchange(NamedTuple):
    """A swap of two rows. If either is NO_ROW, it is a plain addition or removal."""

    leaving: int
    entering: int


class Room(NamedTuple):
    """What a column's exchanges must keep to. A negative count is owed: it forces exchanges of the other kind."""

    removals: int  # beyond the additions
    additions: int  # beyond the removals
    spare: Ints  # removals per stratum


class ExchangePairs:
    """Every pair of a row that may leave and one that may enter, with its gain net of prices."""

    def __init__(self, moves: MoveEffects, leaving: Ints, entering: Ints, task: SearchTask) -> None:
        # Both lists end in NO_ROW, which has no effect, no price and no stratum.
        ends = [len(leaving), len(moves.slopes)]
        moved = np.concatenate([leaving, entering])
        savings = np.concatenate([task.prices[leaving], -task.prices[entering]])
        self._split = len(leaving) + 1
        self._rows = np.insert(moved, ends, NO_ROW)
        self._strata = np.insert(task.strata[moved], ends, NO_ROW)
        self._slopes = np.insert(moves.slopes + savings, ends, 0)
        self._curvatures = np.insert(moves.curvatures(), ends, 0)
        self._effects = np.insert(moves.effects, ends, 0, axis=0)
        self._overlaps = self._effects[: self._split] @ self._effects[self._split :].T

    def rule_out(self, exchange: Exchange) -> None:
        """Offer these rows no more."""
        is_named = (self._rows == exchange.leaving) | (self._rows == exchange.entering)
        self._slopes[is_named & (self._rows != NO_ROW)] = -np.inf

    def pursue(self, room: Room, damping: float) -> Iterator[Exchange]:
        """Yield the best exchange given those before it, for as long as one gains or is owed.

        `damping` adds to each row's own curvature, against large effects that cancel only in the model.
        """
        split = self._split
        strata = self._strata
        values = (self._slopes - (1 + damping) * self._curvatures).astype(self._effects.dtype)
        spare = room.spare.copy()
        growth = 0
        while True:
            gains = values[:split, None] + values[split:]  # leaving x entering
            gains -= self._overlaps
            needed = np.flatnonzero(spare[strata[: split - 1]] <= 0)  # these leave only for one of their stratum
            if len(needed):
                gains[needed] = np.where(strata[needed, None] == strata[split:], gains[needed], -np.inf)
            is_owed = _bar_by_size(gains, room.removals + growth, room.additions - growth)
            i, j = divmod(int(gains.argmax()), gains.shape[1])
            if not gains[i, j] > (-np.inf if is_owed else 0):
                return
            yield Exchange(self._rows[i], self._rows[split + j])

            values -= self._effects @ (self._effects[i] + self._effects[split + j])
            for position, change in (i, -1), (split + j, 1):
                if self._rows[position] != NO_ROW:
                    values[position] = -np.inf
                    spare[strata[position]] += change
                    growth += change


def exchanged(rows: Ints, plan: list[Exchange]) -> Ints:
    """Return what these sorted rows become by the planned exchanges."""
    leaving, entering = np.array(plan).T
    staying = np.delete(rows, np.searchsorted(rows, leaving[leaving != NO_ROW]))
    return np.concatenate([staying, entering[entering != NO_ROW]])


def _bar_by_size(gains: Floats, removals: int, additions: int) -> bool:
    """Strike out the exchanges that there is no room for. Returns whether one is owed."""
    if additions <= 0:
        gains[-1] = -np.inf
    if removals <= 0:
        gains[:, -1] = -np.inf
    if additions < 0:
        gains[:, :-1] = -np.inf
    if removals < 0:
        gains[:-1] = -np.inf
    return additions < 0 or removals < 0
