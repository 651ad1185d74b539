"""The column-generation loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyomo.core import maximize

from isopt.colgen._certificate import relative_gap
from isopt.colgen._master import MasterSolution, objective_of
from isopt.colgen._pricer import Bound, Pricer, PricingContext
from isopt.colgen._problem import ColumnStore, Problem
from isopt.core import Clock, Floats, Ints, IsoptError

_IMPROVING = 1e-6  # the least reduced cost that counts, in the master's unit of cost


@dataclass(frozen=True)
class Stopping:
    """When a search of one problem ends."""

    max_rounds: int = 1_000
    restarts: int = 0  # further rounds in a row after one that admits nothing
    gap: float | None = None  # between the master's objective and the pricer's best bound, relative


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
    """Solves a problem's linear relaxation by column generation: `seed` it, then iterate or call `step`.

    With a pricer that proves bounds, `bound` is the best `Bound` so far. `smoothing`, from 0 to below 1, is then how
    far the duals that the pricer sees are moved towards that bound's.
    """

    def __init__(
        self,
        problem: Problem,
        store: ColumnStore,
        pricer: Pricer,
        stopping: Stopping | None = None,
        *,
        smoothing: float = 0.0,
        clock: Clock | None = None,
        rng: np.random.Generator | None = None,
        make_context: Callable[[Driver, MasterSolution], PricingContext] = PricingContext,
    ) -> None:
        self.store = store
        self.smoothing = smoothing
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
        self.solution: MasterSolution | None = None  # the restricted master's, when it was last solved
        self.bound: Bound | None = None
        self._failures = 0  # the latest rounds that admitted nothing under the master's own duals
        self._mispricings = 0  # the same under smoothed ones

    @property
    def gap(self) -> float:
        """The most by which the restricted master's objective can still improve, as a share of it."""
        if self.solution is None or self.bound is None:
            return math.inf
        return relative_gap(self.solution.objective, self.bound.value, self.problem.sign)

    @property
    def centre_weight(self) -> float:
        """The weight of the best bound's duals in the next round. It falls while smoothed duals find nothing."""
        weight = 1 - (self._mispricings + 1) * (1 - self.smoothing)
        return weight if self.bound is not None and weight > 1e-9 else 0.0

    def prove(self, bound: Bound) -> None:
        """Keep this bound on the present problem if it is the best so far."""
        if self.bound is None or self.problem.sign * bound.value < self.problem.sign * self.bound.value:
            self.bound = bound

    def seed(self, columns: Any, most: int | None = None) -> None:
        """Give the master these columns whatever their reduced costs, or only the `most` best-scoring."""
        self.store.set_checked([self._scored(columns)])
        scores = self.store.checked_scores
        best_first = np.argsort(-self.problem.sign * scores, kind="stable")
        self.store.admit(np.sort(best_first[:most]))

    def remember(self, columns: Any) -> None:
        """Score feasible columns and show them to the store, without giving them to the master."""
        self._scored(columns)

    def step(self) -> Step:
        """Solve the restricted master, ask the pricer for columns, and admit those that truly improve."""
        store = self.store
        solution = self._solve_master()

        context = self._make_context(self, solution)
        columns_checked = self._check(self.pricer.price(context))
        if context.bound is not None:
            self.prove(Bound(context.bound, context.duals, context.dual_objective))

        reduced_costs = self.problem.master.reduced_costs(store.checked, store.checked_scores, solution.duals)
        admitted = self._improving(reduced_costs / solution.unit)
        store.admit(admitted)

        self._count_round(len(admitted), context.is_smoothed)
        return Step(context, store.checked, store.checked_scores, reduced_costs, admitted, columns_checked)

    def __iter__(self) -> Iterator[Step]:
        """Rounds until the last restart finds nothing, or the gap, a limit or Ctrl-C ends the search."""
        while self.stop_reason is None:
            if self.clock.reason is not None:
                self.stop_reason = self.clock.reason
            elif self._stopping.gap is not None and self.gap <= self._stopping.gap:
                self.stop_reason = "gap"
            elif self._failures > self._stopping.restarts:
                self.stop_reason = "no-improving-column"
            elif self.age >= self._stopping.max_rounds:
                self.stop_reason = "max-rounds"
            else:
                with self.clock.stoppable():
                    self.clock.check()
                    yield self.step()

    def _solve_master(self) -> MasterSolution:
        if self.solution is None or len(self.solution.primal) != len(self.store.columns):  # or else the duals stand
            self.solution = self._optimum()
            self._check_sense(self.solution)
        return self.solution

    def _check_sense(self, solution: MasterSolution) -> None:
        """With the wrong sense no column would seem to improve, and any bound would seem to be met."""
        if self.age or solution.instance is None:
            return
        sense = "max" if objective_of(solution.instance).sense == maximize else "min"
        if sense != self.problem.sense:
            raise IsoptError(
                f"The problem's sense is {self.problem.sense!r}, but its master's objective is {sense}imised: "
                f"give Problem sense={sense!r}, or change the objective."
            )

    def _optimum(self) -> MasterSolution:
        """Below a branch, the master does without the known columns that its decisions rule out."""
        problem = self.problem
        store = self.store
        if not problem.branching:
            return problem.master.solve(store.columns, store.scores, self.clock)
        allowed = np.flatnonzero(problem.feasibility.admits(store.columns))
        solution = problem.master.solve(store.columns.take(allowed), store.scores[allowed], self.clock)
        primal = np.zeros(len(store.columns))
        primal[allowed] = solution.primal
        return replace(solution, primal=primal)

    def _count_round(self, n_admitted: int, is_smoothed: bool) -> None:
        self.age += 1
        if n_admitted:
            self._failures = 0
            self._mispricings = 0
        elif is_smoothed:
            self._mispricings += 1
        else:
            self._failures += 1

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
        """The usable columns and their scores. The store sees them at once, so an interruption loses none."""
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
