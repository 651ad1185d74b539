"""Which rows to exchange in one step, by matching pursuit on the quadratic model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isopt.classifiers._marginals import Terms
from isopt.classifiers._smooth.landscape import Moves
from isopt.core import Floats, Ints

NOBODY = -1


class Exchange(NamedTuple):
    """Either row may be NOBODY, which makes it a plain addition or removal."""

    leaving: int
    entering: int


class Room(NamedTuple):
    """What a column's exchanges must keep to. A negative count is owed: it forces exchanges of the other kind."""

    removals: int  # beyond the additions
    additions: int  # beyond the removals
    spare: Ints  # removals per stratum


class Exchanges:
    """Every pair of a row that may leave and one that may enter, with its gain net of prices."""

    def __init__(self, moves: Moves, leaving: Ints, entering: Ints, terms: Terms) -> None:
        # Both lists end in NOBODY, who has no effect, no price and no stratum.
        ends = [len(leaving), len(moves.slopes)]
        moved = np.concatenate([leaving, entering])
        savings = np.concatenate([terms.prices[leaving], -terms.prices[entering]])
        self._split = len(leaving) + 1
        self._rows = np.insert(moved, ends, NOBODY)
        self._strata = np.insert(terms.strata[moved], ends, NOBODY)
        self._slopes = np.insert(moves.slopes + savings, ends, 0)
        self._curvatures = np.insert(moves.curvatures(), ends, 0)
        self._effects = np.insert(moves.effects, ends, 0, axis=0)
        self._overlaps = self._effects[: self._split] @ self._effects[self._split :].T

    def rule_out(self, exchange: Exchange) -> None:
        """Offer these rows no more."""
        is_named = (self._rows == exchange.leaving) | (self._rows == exchange.entering)
        self._slopes[is_named & (self._rows != NOBODY)] = -np.inf

    def pursue(self, room: Room, caution: float) -> Iterator[Exchange]:
        """The best exchange given those before it, for as long as one gains or is owed.

        `caution` adds to each row's own curvature, against large effects that cancel only in the model.
        """
        split = self._split
        strata = self._strata
        values = (self._slopes - (1 + caution) * self._curvatures).astype(self._effects.dtype)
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
                if self._rows[position] != NOBODY:
                    values[position] = -np.inf
                    spare[strata[position]] += change
                    growth += change


def exchanged(rows: Ints, plan: list[Exchange]) -> Ints:
    """What these sorted rows become."""
    leaving, entering = np.array(plan).T
    staying = np.delete(rows, np.searchsorted(rows, leaving[leaving != NOBODY]))
    return np.concatenate([staying, entering[entering != NOBODY]])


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
