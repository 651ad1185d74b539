"""Column generation over subsets of rows, from the initial columns to one selection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from isopt.colgen import Driver, Step
from isopt.core import InfeasibleError, Ints
from isopt.pricing import with_nested_searches
from isopt.selection._assembly import SearchPlan
from isopt.subsets import (
    HISTORY_COLUMNS,
    Committee,
    Round,
    Search,
    SubsetContext,
    history_line,
    round_of,
    seed_master,
)


def run_search(plan: SearchPlan, on_round: Callable[[Round], object] | None = None) -> ColumnGeneration:
    """Build the initial columns, and run rounds until the search ends or its clock stops it."""
    run = ColumnGeneration(plan)
    with plan.clock.stoppable():
        for finished in run:
            if on_round is not None:
                on_round(finished)
    return run


def started_driver(plan: SearchPlan) -> Driver:
    """A driver whose restricted master has its initial columns."""
    problem = plan.problem
    store = problem.new_store()
    pricer = with_nested_searches(plan.pricer, problem, plan.searches_regions)
    driver = Driver(problem, store, pricer, plan.stopping, clock=plan.clock, rng=plan.rng, make_context=SubsetContext)
    seed_master(driver, Search(driver, plan.n_initial), plan.initial)
    driver.take_up(replace(problem, master=problem.master.shifted_for(store.columns, store.scores)))
    return driver


class ColumnGeneration:
    """A search that advances a round at a time. `ColumnGenerationSelector.start` makes one.

    Iterate over it, or call `step`, and then ask for the `selection`.
    """

    def __init__(self, plan: SearchPlan) -> None:
        self._driver = started_driver(plan)
        self._combination = plan.combination
        self._history: list[tuple[Any, ...]] = []
        self.search = Search(self._driver, plan.n_initial)

    @property
    def stop_reason(self) -> str | None:
        """Why the rounds ended, once they have. Set it to end them, or to None to go on."""
        return self._driver.stop_reason

    @stop_reason.setter
    def stop_reason(self, reason: str | None) -> None:
        self._driver.stop_reason = reason

    def step(self) -> Round:
        """Solve the restricted master, price out a pool of columns, and admit those that truly improve."""
        return self._record(self._driver.step())

    def __iter__(self) -> Iterator[Round]:
        """Rounds until the last restart finds nothing, or a bound or Ctrl-C ends the search."""
        return map(self._record, self._driver)

    def selection(self) -> Ints:
        """The sorted positions of the rows that the known columns combine into."""
        rows = np.unique(self._combination.combine(self.search))
        if not self.search.allows(rows) or np.isnan(self.search.problem.objective.score_rows(rows)):
            raise InfeasibleError(
                "The combination gave rows that break a constraint or that the classifier cannot be fitted on: "
                "check them with search.allows and search.score."
            )
        return rows.astype(np.int64)

    def committee(self) -> Committee | None:
        """The models of the columns in the master's optimum, if that is what the master is for."""
        search = self.search
        solution = None if search.clock.reason is None else self._driver.solution
        return search.problem.master.committee(search.columns, search.scores, solution)

    @property
    def history(self) -> pd.DataFrame:
        """A line for each round so far."""
        return pd.DataFrame(self._history, columns=list(HISTORY_COLUMNS))

    def _record(self, step: Step) -> Round:
        best = self.search.best()
        report = round_of(step, len(self._history) + 1, np.nan if best is None else best.score)
        self._history.append(history_line(report))
        return report
