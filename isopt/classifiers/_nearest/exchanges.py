"""Additions, removals and swaps, each made as soon as it is seen to pay."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._marginals import Terms
from isopt.classifiers._nearest.neighbourhoods import Neighbourhoods, State, value_of_adding
from isopt.classifiers._nearest.worth import Goal
from isopt.core import Bools, Floats, Ints, compiled

_NOBODY = -1


class Rules(NamedTuple):
    prices: Floats
    required: Bools
    strata: Ints
    spare: Ints  # each stratum's kept rows above its floor
    max_size: int
    noise: float  # values that differ by less are equal


class Offers(NamedTuple):
    candidates: Ints
    keys: Floats  # candidates x queries
    values: Floats  # of each candidate's best exchange, net of prices
    allowance: float  # what an exchange may lose


class Exchanges:
    """Changes `column` within the terms."""

    def __init__(self, column: Neighbourhoods, goal: Goal, terms: Terms, noise: float) -> None:
        self._column = column
        self._goal = goal
        strata = np.asarray(terms.strata, np.int32)
        spare = np.bincount(strata[column.rows], minlength=len(terms.floors)) - terms.floors
        prices = np.ascontiguousarray(terms.prices, float)
        self._rules = Rules(prices, terms.required, strata, spare, int(terms.max_size), noise)
        self._regained = np.zeros(len(prices))
        self.count = 0

    def offer(self, candidates: Ints, heat: float) -> Floats:
        """Let each candidate make its best exchange if that pays, then prune. Returns each exchange's net value.

        A full column also takes a swap that loses less than `heat` times the value of its median row.
        """
        column = self._column
        rules = self._rules
        is_hot = heat > 0 and len(column.rows) >= rules.max_size
        allowance = heat * max(float(np.median(column.state.lost[column.rows])), 0.0) if is_hot else 0.0
        offers = Offers(candidates.astype(np.int32), column.keys_of(candidates), np.empty(len(candidates)), allowance)
        line = 0
        while True:
            line, leaving = _first_that_pays(self._goal, column.state, rules, column.rows, offers, line, self._regained)
            if line == len(candidates):
                break
            column.add(candidates[line], offers.keys[line])
            rules.spare[rules.strata[candidates[line]]] += 1
            if leaving != _NOBODY:
                self._drop(leaving)
            self.count += 1
            line += 1
        self.prune()
        return offers.values

    def prune(self) -> None:
        """Drop the rows that are worth less than their price, and any past the largest size, the least first."""
        column = self._column
        rules = self._rules
        while len(column.rows) > 1:
            free = column.rows[~rules.required[column.rows] & (rules.spare[rules.strata[column.rows]] > 0)]
            savings = rules.prices[free] - column.state.lost[free]
            if not len(free) or (savings.max() <= rules.noise and len(column.rows) <= rules.max_size):
                return
            self._drop(free[np.argmax(savings >= savings.max() - rules.noise)])

    def _drop(self, row: int) -> None:
        self._column.drop(int(row))
        self._rules.spare[self._rules.strata[row]] -= 1


@compiled
def _first_that_pays(
    goal: Goal, state: State, rules: Rules, kept: Ints, offers: Offers, start: int, regained: Floats
) -> tuple[int, int]:
    """The first line from `start` on whose best exchange pays, and the row that then leaves.

    It writes the net value of each exchange that it looks at. `regained` is a zero per row, before and after.
    """
    candidates, keys, values, allowance = offers
    for line in range(start, len(candidates)):
        candidate = candidates[line]
        gained = value_of_adding(goal, state, keys[line], regained) - rules.prices[candidate]
        saved = 0.0 if len(kept) < rules.max_size else -np.inf
        leaving = _NOBODY
        for position in range(len(kept)):
            row = np.uint32(kept[position])
            saving = rules.prices[row] - state.lost[row] + regained[row]
            regained[row] = 0.0
            if saving > saved + rules.noise and not rules.required[row]:
                stratum = rules.strata[row]
                if rules.spare[stratum] > 0 or stratum == rules.strata[candidate]:
                    saved = saving
                    leaving = kept[position]
        values[line] = gained + saved
        if values[line] > rules.noise - allowance:
            return line, leaving
    return len(candidates), _NOBODY
