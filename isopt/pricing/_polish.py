"""Pricing by local search on the master's own objective, where that is more than the score."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt.colgen import Pricer
from isopt.data import Columns
from isopt.pricing._exchange import random_exchanges
from isopt.subsets import SubsetContext

_STEP_COLUMNS = 60
_PATIENCE = 3  # steps in a row that find nothing better
_MOST_STEPS = 12


class PolishingPricer:
    """Duals price a mix of columns, and one column comes back. Exchanges of rows look for the best single one."""

    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        yield from self._pricer.price(context)
        best = context.search.best()
        if best is None:
            return
        master = context.problem.master
        limit = max(min(context.budget, context.problem.feasibility.column_cap), len(best.rows))
        odds = np.cumsum(context.problem.objective.trust**2)
        leader = Columns.of([best.rows], context.n_rows)
        worth = -np.inf
        failures = 0
        for _ in range(_MOST_STEPS):
            centre = np.isin(np.arange(context.n_rows), leader[0])
            nearby = Columns.from_mask(random_exchanges(centre, odds, limit, _STEP_COLUMNS, context.rng))
            columns = Columns.join(leader, nearby.take(context.feasible(nearby)))
            scores = context.score(columns)
            usable = np.flatnonzero(~np.isnan(scores))
            winner = master.best_of(columns.take(usable), scores[usable])
            failures += 1
            if winner is not None and winner[1] > worth + 1e-9:
                leader = columns.take(usable[[winner[0]]])
                worth = winner[1]
                failures = 0
                yield leader
            if failures == _PATIENCE:
                return
            context.clock.check()
