"""The column-generation loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isopt._clock import Clock
from isopt._errors import IsoptError
from isopt._types import Floats, Ints
from isopt.colgen._master import MasterSolution
from isopt.colgen._pricer import Pricer, PricingContext
from isopt.colgen._problem import Problem
from isopt.colgen._store import ColumnStore

_IMPROVING = 1e-6  # the least reduced cost that counts


@dataclass(frozen=True)
class Stopping:
    """When a search of one problem ends."""

    max_rounds: int = 1_000
    restarts: int = 0  # further rounds in a row after one that admits nothing


@dataclass(frozen=True, eq=False)
class Step:
    """What one round did."""

    context: Any  # the pricer's, with the master's solution and any bound
    columns: Any  # the usable columns that were checked
    scores: Floats
    reduced_costs: Floats
    admitted: Ints  # positions in `columns`
    columns_checked: int  # unusable ones too


class Driver:
    """Solves a problem's linear relaxation by column generation: `seed` it, then iterate or call `step`."""

    def __init__(
        self,
        problem: Problem,
        store: ColumnStore,
        pricer: Pricer,
        stopping: Stopping | None = None,
        *,
        clock: Clock | None = None,
        rng: np.random.Generator | None = None,
        make_context: Callable[[Driver, MasterSolution], PricingContext] = PricingContext,
    ) -> None:
        self.store = store
        self.clock = clock or Clock()
        self.rng = rng or np.random.default_rng(0)
        self._stopping = stopping or Stopping()
        self._make_context = make_context
        self.take_up(problem, pricer)

    def take_up(self, problem: Problem, pricer: Pricer | None = None) -> None:
        """Turn to another problem over the same store, and count the rounds afresh."""
        self.problem = problem
        self.pricer: Pricer = self.pricer if pricer is None else pricer
        self.age = 0  # the rounds so far
        self.stop_reason: str | None = None
        self._failures = 0  # the latest rounds that admitted nothing
        self._solution: MasterSolution | None = None

    def seed(self, columns: Any, most: int | None = None) -> None:
        """Give the master these columns whatever their reduced costs, or only the `most` best-scoring."""
        self.store.set_checked([self._scored(columns)])
        scores = self.store.checked_scores
        best_first = np.argsort(-self.problem.sign * scores, kind="stable")
        self.store.admit(np.sort(best_first[:most]))

    def remember(self, columns: Any) -> None:
        """Let the store hear of feasible columns that are not for the master."""
        self._scored(columns)

    def step(self) -> Step:
        """Solve the restricted master, ask the pricer for columns, and admit those that truly improve."""
        store = self.store
        solution = self._solve_master()

        context = self._make_context(self, solution)
        columns_checked = self._check(self.pricer.price(context))

        reduced_costs = self.problem.master.reduced_costs(store.checked, store.checked_scores, solution.duals)
        admitted = self._improving(reduced_costs)
        store.admit(admitted)

        self.age += 1
        self._failures = 0 if len(admitted) else self._failures + 1
        return Step(context, store.checked, store.checked_scores, reduced_costs, admitted, columns_checked)

    def __iter__(self) -> Iterator[Step]:
        """Rounds until the last restart finds nothing, or a limit or Ctrl-C ends the search."""
        while self.stop_reason is None:
            if self.clock.reason is not None:
                self.stop_reason = self.clock.reason
            elif self._failures > self._stopping.restarts:
                self.stop_reason = "no-improving-column"
            elif self.age >= self._stopping.max_rounds:
                self.stop_reason = "max-rounds"
            else:
                with self.clock.stoppable():
                    self.clock.check()
                    yield self.step()

    def _solve_master(self) -> MasterSolution:
        store = self.store
        if self._solution is None or len(self._solution.primal) != len(store.columns):  # or else the duals stand
            self._solution = self.problem.master.solve(store.columns, store.scores, self.clock)
        return self._solution

    def _check(self, batches: Iterable[Any]) -> int:
        """Score each batch's new and feasible columns as it comes, and count them."""
        kind = type(self.store.columns)
        seen: set[int] = set()
        scored = []
        count = 0
        for batch in batches:
            if not isinstance(batch, kind):
                raise IsoptError(f"A pricer must yield batches of {kind.__name__}, not {type(batch).__name__}.")
            columns = _unseen(batch, seen)
            columns = _those(columns, np.flatnonzero(self.problem.feasibility.admits(columns)))
            scored.append(self._scored(columns))
            count += len(columns)
            self.clock.check()
        self.store.set_checked(scored)
        return count

    def _scored(self, columns: Any) -> tuple[Any, Floats]:
        """The usable columns and their scores. The store hears of them at once."""
        scores = self.problem.objective.score(columns, self.clock)
        usable = np.flatnonzero(~np.isnan(scores))
        columns = _those(columns, usable)
        self.store.remember(columns, scores[usable])
        return columns, scores[usable]

    def _improving(self, reduced_costs: Floats) -> Ints:
        gains = self.problem.sign * reduced_costs
        improving = np.flatnonzero(gains > _IMPROVING)
        if len(improving) and not self.problem.master.admit_all:
            return np.array([gains.argmax()])
        return improving


def _unseen(columns: Any, seen: set[int]) -> Any:
    """The columns whose keys are not yet in `seen`, which gains them."""
    positions = []
    for position, key in enumerate(columns.keys().tolist()):
        if key not in seen:
            seen.add(key)
            positions.append(position)
    return _those(columns, np.array(positions, dtype=int))


def _those(columns: Any, positions: Ints) -> Any:
    return columns if len(positions) == len(columns) else columns.take(positions)
