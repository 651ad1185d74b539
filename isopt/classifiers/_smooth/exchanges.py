"""Which rows to exchange in one step, by matching pursuit on the quadratic model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isopt._types import Ints
from isopt.classifiers._marginals import Terms
from isopt.classifiers._smooth.landscape import Moves

NOBODY = -1


class Exchange(NamedTuple):
    """Either row may be NOBODY, which makes it a plain addition or removal."""

    leaving: int
    entering: int


class Exchanges:
    """Every pair of a row that may leave and one that may enter, with its gain net of prices."""

    def __init__(self, moves: Moves, leaving: Ints, entering: Ints, terms: Terms) -> None:
        self._terms = terms
        self._leaving = np.append(leaving, NOBODY)
        self._entering = np.append(entering, NOBODY)
        # Position len(leaving) and the last position stand for NOBODY, who has no effect and no price.
        slots = [len(leaving), len(moves.slopes)]
        net = moves.slopes + np.concatenate([terms.prices[leaving], -terms.prices[entering]])
        self._slopes = np.insert(net, slots, 0)
        self._effects = np.insert(moves.effects, slots, 0, axis=0)
        self._sizes = np.einsum("ij,ij->i", self._effects, self._effects) / 2
        self._overlaps = self._effects[: len(self._leaving)] @ self._effects[len(self._leaving) :].T

    def rule_out(self, exchange: Exchange) -> None:
        """Offer these two rows no more."""
        rows = np.concatenate([self._leaving, self._entering])
        self._slopes[(rows != NOBODY) & ((rows == exchange.leaving) | (rows == exchange.entering))] = -np.inf

    def pursue(self, rows: Ints, min_size: int, max_size: int, caution: float) -> Iterator[Exchange]:
        """The best exchange given those before it, while there is one that gains, or while there are too many rows.

        `caution` adds to each row's own curvature, against large effects that cancel only in the model.
        """
        terms = self._terms
        split = len(self._leaving)
        values = (self._slopes - (1 + caution) * self._sizes).astype(self._effects.dtype)
        spare = np.bincount(terms.strata[rows], minlength=len(terms.floors)) - np.maximum(terms.floors, 1)
        leaving_strata = terms.strata[self._leaving[:-1]]
        entering_strata = np.append(terms.strata[self._entering[:-1]], NOBODY)
        size = len(rows)
        while True:
            gains = values[:split, None] + values[split:]
            gains -= self._overlaps
            needed = np.flatnonzero(spare[leaving_strata] <= 0)  # these leave only for a row of their own stratum
            if len(needed):
                gains[needed] = np.where(leaving_strata[needed, None] == entering_strata, gains[needed], -np.inf)
            if size >= max_size:
                gains[-1] = -np.inf
            if size <= min_size:
                gains[:, -1] = -np.inf
            if size > max_size:
                gains[:, :-1] = -np.inf
            if size < min_size:
                gains[:-1] = -np.inf
            i, j = divmod(int(gains.argmax()), gains.shape[1])
            if not gains[i, j] > (0 if min_size <= size <= max_size else -np.inf):
                return
            exchange = Exchange(self._leaving[i], self._entering[j])
            yield exchange

            values -= self._effects @ (self._effects[i] + self._effects[split + j])
            if exchange.leaving != NOBODY:
                values[i] = -np.inf
                spare[leaving_strata[i]] -= 1
                size -= 1
            if exchange.entering != NOBODY:
                values[split + j] = -np.inf
                spare[entering_strata[j]] += 1
                size += 1


def exchanged(rows: Ints, plan: list[Exchange]) -> Ints:
    """The sorted rows after these exchanges."""
    leaving, entering = np.array(plan).T
    staying = np.delete(rows, np.searchsorted(rows, leaving[leaving != NOBODY]))
    return np.concatenate([staying, entering[entering != NOBODY]])
