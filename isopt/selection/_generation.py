"""Column generation over subsets of rows, from the initial columns to one selection."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from isopt.colgen import Driver, Pricer, Step, Stopping
from isopt.core import Clock, InfeasibleError, Ints, IsoptError
from isopt.pricing import RankedPricer, with_nested_searches
from isopt.subsets import (
    HISTORY_COLUMNS,
    Combination,
    Committee,
    InitialColumns,
    Round,
    Rules,
    Search,
    SubsetContext,
    SubsetProblem,
    SubsetStore,
    history_line,
    round_of,
    seed_master,
)


@dataclass(frozen=True)
class Method:
    """How a problem is searched."""

    initial: InitialColumns
    pricer: Pricer
    combination: Combination
    stopping: Stopping
    n_initial: int | None = None
    searches_regions: bool = True  # under constraints with variables of their own


def started_driver(problem: SubsetProblem, method: Method, clock: Clock, rng: np.random.Generator) -> Driver:
    """A driver whose master has its initial columns."""
    _check_term(problem.feasibility, method.pricer)
    store = SubsetStore(problem.n_rows, keeps_all=problem.master.has_terms)
    pricer = with_nested_searches(method.pricer, problem, method.searches_regions)
    driver = Driver(problem, store, pricer, method.stopping, clock=clock, rng=rng, make_context=SubsetContext)
    seed_master(driver, Search(driver, method.n_initial), method.initial)
    driver.take_up(replace(problem, master=problem.master.shifted_for(store.columns, store.scores)))
    return driver


def _check_term(rules: Rules, pricer: Pricer) -> None:
    """A term in the price-out objective that the pricer would not follow is refused."""
    if rules.has_term and not (isinstance(pricer, RankedPricer) and pricer.follows_term(rules)):
        pools = "'cuts' or 'native'" if rules.has_other_term else "'sampled', 'k-best', 'cuts' or 'native'"
        raise IsoptError(
            f"This term in the price-out objective can steer only pool={pools}: set one of those, or put the term "
            "in the master's objective, where it also decides which rows come back."
        )


class ColumnGeneration:
    """A search that advances a round at a time. `ColumnGenerationSelector.start` makes one.

    Iterate over it, or call `step`, and then ask for the `selection`.
    """

    def __init__(self, problem: SubsetProblem, method: Method, clock: Clock, rng: np.random.Generator) -> None:
        self._driver = started_driver(problem, method, clock, rng)
        self._combination = method.combination
        self._history: list[tuple[Any, ...]] = []
        self.search = Search(self._driver, method.n_initial)

    @property
    def stop_reason(self) -> str | None:
        """Why the rounds ended, once they have. Set it to end them, or to None to go on."""
        return self._driver.stop_reason

    @stop_reason.setter
    def stop_reason(self, reason: str | None) -> None:
        self._driver.stop_reason = reason

    def step(self) -> Round:
        """Solve the restricted master, price out a pool of columns, and admit those that truly improve."""
        return self._report(self._driver.step())

    def __iter__(self) -> Iterator[Round]:
        """Rounds until the last restart finds nothing, or a bound or Ctrl-C ends the search."""
        return (self._report(step) for step in self._driver)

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
        problem = search.problem
        if not problem.master.is_committee:
            return None
        solution = self._driver.solution
        if solution is None or search.clock.reason is None:
            solution = problem.master.solve(search.columns, search.scores, Clock())
        members = np.argsort(-solution.primal, kind="stable")[: np.count_nonzero(solution.primal > 1e-6)]
        rows: list[Ints] = [search.columns[j].astype(np.int64) for j in members]
        weights = solution.primal[members] / solution.primal[members].sum()
        objective = problem.objective
        return Committee([objective.learner.fit(own) for own in rows], rows, weights, objective.data.classes)

    @property
    def history(self) -> pd.DataFrame:
        """A line for each round so far."""
        return pd.DataFrame(self._history, columns=list(HISTORY_COLUMNS))

    def _report(self, step: Step) -> Round:
        best = self.search.best()
        report = round_of(step, len(self._history) + 1, np.nan if best is None else best.score)
        self._history.append(history_line(report))
        return report
