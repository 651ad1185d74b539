"""The column-generation loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from isopt._errors import InfeasibleError
from isopt._types import Floats, Ints
from isopt.colgen._initial import starting_columns
from isopt.colgen._master import MasterSolution
from isopt.colgen._pricing import Cuts, Pricing
from isopt.colgen._round import HISTORY_COLUMNS, Round
from isopt.colgen._search import Search
from isopt.colgen._strategies import Strategies
from isopt.data._columns import Columns

_IMPROVING = 1e-6  # the least reduced cost that counts as positive


class ColumnGeneration:
    """A search that advances a round at a time. `ColumnGenerationSelector.start` makes one.

    Iterate over it, or call `step`, and then ask for the `selection`.
    """

    def __init__(self, search: Search) -> None:
        self.search = search
        self.stop_reason: str | None = None
        self._strategies = Strategies(search)
        self._records: list[tuple[Any, ...]] = []
        self._solution: MasterSolution | None = None
        self._cuts = Cuts()
        self._age = self._failures = 0  # rounds so far, and the latest ones that admitted nothing
        starting_columns(search, self._strategies.initial)

    def step(self) -> Round:
        """Solve the restricted master, price out a pool of columns, and admit those that truly improve."""
        search, master, strategies = self.search, self.search._master, self._strategies
        known = search.columns
        solution = self._solve_master()

        size, cuts = strategies.column_size(solution), len(self._cuts.keys)
        ranks, prices = strategies.ranking.rank(search), master.row_prices(solution)
        pricing = Pricing(search, ranks, prices, size, self._cuts, self._age)
        pool = pricing._draw(strategies.pool, strategies.pool_size(size))

        search._check(pool)
        reduced_costs = master.reduced_costs(search.checked, search.checked_scores, solution)
        admitted = np.flatnonzero(reduced_costs > _IMPROVING)
        if len(admitted) and not master.formulation.admit_all:
            admitted = np.array([reduced_costs.argmax()])
        search._admit(admitted)

        self._age += 1
        self._failures = 0 if len(admitted) else self._failures + 1
        return self._report(known, solution, pricing, len(pool), reduced_costs, admitted, cuts)

    def __iter__(self) -> Iterator[Round]:
        """Rounds until the last restart finds nothing, or a bound or Ctrl-C ends the search."""
        settings, clock = self.search._settings, self.search._clock
        while self.stop_reason is None:
            if clock.reason is not None:
                self.stop_reason = clock.reason
            elif self._failures > settings.restarts:
                self.stop_reason = "no-improving-column"
            elif self._age >= settings.max_rounds:
                self.stop_reason = "max-rounds"
            else:
                with clock.stoppable():
                    clock.check()
                    yield self.step()

    def selection(self) -> Ints:
        """The sorted positions of the rows that the known columns combine into."""
        rows = np.unique(self._strategies.combination.combine(self.search))
        if not self.search.allows(rows) or np.isnan(self.search._scorer.score_rows(rows)):
            raise InfeasibleError(
                "The combination gave rows that break a constraint or that the classifier cannot be fitted on: "
                "check them with search.allows and search.score."
            )
        return rows.astype(np.int64)

    @property
    def history(self) -> pd.DataFrame:
        """A line for each round so far."""
        return pd.DataFrame(self._records, columns=list(HISTORY_COLUMNS))

    def _restart(self) -> None:
        """Count rounds afresh, as after a change of budget. The known columns stay."""
        self._age = self._failures = 0
        self._solution = self.stop_reason = None

    def _solve_master(self) -> MasterSolution:
        search, previous = self.search, self._solution
        if previous is not None and len(previous.primal) == len(search.columns):
            return previous  # a restart: nothing was admitted, so the duals stand
        solution = search._master.solve(search.columns, search.scores, search._budget, search._clock)
        if previous is None or not (search._master.formulation.permanent_cuts or solution.has_duals_of(previous)):
            self._cuts = Cuts()  # under other duals, a rejected column may improve
            self._cuts.add(search.columns)
        self._solution = solution
        return solution

    def _report(
        self,
        known: Columns,
        solution: MasterSolution,
        pricing: Pricing,
        checked: int,
        reduced_costs: Floats,
        admitted: Ints,
        cuts: int,
    ) -> Round:
        search, best = self.search, self.search._best()
        report = Round(
            number=len(self._records) + 1,
            master_objective=solution.objective,
            known=known,
            primal=solution.primal,
            duals=solution.duals,
            ranks=pricing._ranks,
            column_size=pricing._size,
            columns=search.checked,
            scores=search.checked_scores,
            estimated_reduced_costs=pricing._estimates(search.checked),
            reduced_costs=reduced_costs,
            admitted=admitted,
            columns_checked=checked,
            cuts=cuts,
            best_score=np.nan if best is None else best[1],
            master=solution.instance,
            price_out=pricing._instance,
        )
        self._records.append(report._record())
        return report
