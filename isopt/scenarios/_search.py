"""The search for the scenarios. Each round may do two things, and both price a plan in all scenarios.

1. Choose weighted scenarios, and solve the small model. Its plan's true cost is an upper bound on the optimum.
2. Solve Benders' master over the cuts so far, which gives a lower bound, and take a step towards its plan.

Only a plan of the small model can be the result. The master's plans sharpen the cuts that the choice is made from.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from isopt.colgen import Certificate, Certifier, Progress
from isopt.core import Clock, Floats, InfeasibleError, Ints, IsoptError, SolverError
from isopt.scenarios._choice import Chooser, needed_scenarios
from isopt.scenarios._cuts import BendersCuts, within
from isopt.scenarios._pricing import PricedPlan, ScenarioPricer
from isopt.scenarios._scenario import Scenario, listed
from isopt.scenarios._small_model import Selection, small_model
from isopt.solvers import MatrixForm, Solver, UnboundedError, solve_checked

_FIRST_SIZE, _GROWTH = 6, 1.5  # Without max_size, the selection starts this large and grows by this factor.
_PATIENCE, _PATIENCE_TO_GROW = 10, 2  # The rounds without a gain after which the search ends, or the selection grows.
_GAIN = 0.1  # It is a gain to close this share of the gap.
_CHOOSE_EVERY = 5  # Scenarios are chosen at least once in this many rounds.
_MOST_ROUNDS = 200
_RISE = 3e-3  # The extra cost that the choice attends to, as a share of the cost.
_FAR = 1e3  # A plan this many times larger than the model's limits call for stands in for an infinite one.
_TILT, _HARMLESS = 1e-6, 1e-5  # The shares of the cost that break a tie, and within which tied plans are as good.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A selection, the small model's solution for it, and what that plan costs in all scenarios."""

    selection: Selection
    solution: Floats
    priced: PricedPlan


class ScenarioSearch:
    """Finds at most `max_size` scenarios, with the `forced` ones, whose plan is within `gap` of the optimum.

    Attributes
    ----------
    is_tied
        Whether the result's small model has another optimal plan, of a different true cost.
    """

    def __init__(
        self,
        scenarios: Sequence[Scenario],
        probabilities: Floats,
        *,
        max_size: int | None,
        forced: Ints,
        gap: float,
        solver: Solver,
        n_jobs: int | None,
        clock: Clock,
        rng: np.random.Generator,
    ) -> None:
        self.is_tied = False
        self._scenarios = scenarios
        self._max_size = max_size or len(scenarios)
        self._size = max_size or min(_FIRST_SIZE + len(forced), len(scenarios))
        self._forced = forced
        self._gap = gap
        self._solver = solver
        self._rng = rng
        self._time_limit, self._no_limit = clock, Clock()
        self._pricer = ScenarioPricer(scenarios, probabilities, n_jobs)
        self._cuts = BendersCuts(scenarios, probabilities)
        self._sense = scenarios[0].sense
        self._certifier = self._new_certifier()
        self._bound = -math.inf
        self._promising: list[Selection] = []  # the last round's, if its exchanges were still gaining
        self._candidates: list[Candidate] = []  # those whose plans serve all scenarios
        self._tied: list[Candidate] = []  # those set aside because their small model has other optimal plans
        self._rejected: list[PricedPlan] = []  # the small model's plans that left a scenario unserved

    def run(self, report: Callable[[Progress], None]) -> tuple[Candidate, Certificate]:
        """Search until the gap is reached, the rounds stall, the time is up or Ctrl-C is pressed."""
        reason = None
        with self._time_limit.stoppable():
            reason = self._rounds(report)
        reason = reason or self._time_limit.reason or "interrupted"
        if not self._candidates and not self._tied:
            raise KeyboardInterrupt if reason == "interrupted" else self._failure()
        self.is_tied = not self._candidates
        for candidate in self._candidates or self._tied:
            self._certifier.offer(candidate)
        if reason != "gap":
            self._record()
        return self._certifier.solution, self._certifier.certificate(reason)

    def needed_among(self, kept: Ints) -> Ints:
        """Those of these scenarios that were brought in because a plan made without them could not serve them."""
        return np.intersect1d(kept, [next(iter(priced.unserved)) for priced in self._rejected]).astype(int)

    def _rounds(self, report: Callable[[Progress], None]) -> str:
        """Run rounds, and say why they ended."""
        idle, at_last_gain = 0, self._standing
        for number in range(1, _MOST_ROUNDS + 1):
            self._certifier.round = number
            # The gap is `_loss` plus `_doubt`, and a new choice of scenarios is the remedy for the first.
            is_choice_at_fault = not self._loss < self._doubt / 4 < math.inf
            if is_choice_at_fault or number % _CHOOSE_EVERY == 0:
                if (selection := self._choose()) is None:
                    break
                self._try(selection)
            if not self._is_within_gap:
                self._tighten_bound()
            report(self._record())
            if self._candidates and self._certifier.is_within(self._gap) and self._best_has_no_tie():
                return "gap"

            idle, at_last_gain = (0, self._standing) if self._has_gained(at_last_gain) else (idle + 1, at_last_gain)
            if self._size < self._max_size and idle >= (_PATIENCE_TO_GROW if is_choice_at_fault else _PATIENCE):
                self._size, self._promising, idle = min(math.ceil(_GROWTH * self._size), self._max_size), [], 0
            elif idle >= _PATIENCE:
                break
        while self._candidates and not self._best_has_no_tie():
            continue  # That selection was set aside, so check the next best.
        return "stalled"

    def _choose(self) -> Selection | None:
        """The next selection, or None if `max_size` cannot hold the scenarios that are needed."""
        probabilities = self._cuts.probabilities
        required = needed_scenarios(self._rejected, self._forced, self._max_size)
        if len(required) > self._max_size:
            return None
        self._size = min(max(self._size, len(required) + _FIRST_SIZE // 2), self._max_size)
        if self._size == len(probabilities):
            return Selection.of(np.arange(self._size), probabilities)
        if not self._cuts.priced:
            order = np.argsort(self._rng.exponential(size=len(probabilities)) / (probabilities + 1e-300))
            kept = np.concatenate([required, order[~np.isin(order, required)]])[: self._size]
            return Selection.of(kept, np.ones(len(kept)))

        unit = self._cuts.cost_unit
        rise = np.clip(3 * (self._cost - self._bound), 1e-6 * unit, _RISE * unit)
        chooser = Chooser(self._scenarios, self._cuts, rise, required, self._rng)
        selection = chooser.matched(self._size, self._solver)
        if self._loss > self._doubt and not self._cuts.is_integer.all():
            starts = [selection, *(start for start in self._promising if np.isin(required, start.kept).all())]
            enough = self._least_cost + self._gap * abs(self._least_cost) / 4
            selection, is_gaining = chooser.exchanged(starts, enough, self._clock)
            self._promising = [selection] if is_gaining else []
        return selection

    def _try(self, selection: Selection) -> None:
        """Solve the small model, price its plan, and keep the selection if it is the best so far."""
        order = np.argsort(selection.kept)
        selection = Selection(selection.kept[order], selection.shares[order])
        model = small_model(self._scenarios, selection)
        try:
            solution, bound = self._solve(model, selection)
        except UnboundedError:
            self._price_a_far_plan(model, selection)
            return
        candidate = Candidate(selection, solution, self._price_decision(solution))
        if len(selection.kept) == len(self._scenarios) and self._cuts.probabilities.all():  # It is the whole problem.
            constant = float(selection.shares @ [scenario.constant for scenario in self._scenarios])
            self._bound = max(self._bound, bound + constant)
        if not candidate.priced.unserved:
            self._candidates.append(candidate)
            self._certifier.offer(candidate)

    def _best_has_no_tie(self) -> bool:
        """Whether any solver would get as good a plan from the best selection. If not, it is set aside.

        A small model may have several optimal plans, whose true costs differ. Tilting its costs each way finds them.
        """
        best = self._certifier.solution
        if len(best.selection.kept) == len(self._scenarios):
            return True
        plan, radius, unit = best.priced.plan, self._cuts.radius, self._cuts.cost_unit
        model = within(small_model(self._scenarios, best.selection), plan - radius, plan + radius)
        tilt = np.zeros(len(model.costs))
        tilt[: len(plan)] = _TILT * unit / radius * self._rng.uniform(-1, 1, len(plan))
        tilted = (self._solve(replace(model, costs=model.costs + side * tilt), best.selection)[0] for side in (1, -1))
        if all(abs(self._price_decision(other).cost - best.priced.cost) <= _HARMLESS * unit for other in tilted):
            return True

        self._tied.append(best)
        self._candidates.remove(best)
        history, self._certifier = self._certifier, self._new_certifier()
        self._certifier.lines, self._certifier.round = history.lines, history.round
        for candidate in self._candidates:
            self._certifier.offer(candidate)
        return False

    def _price_a_far_plan(self, model: MatrixForm, selection: Selection) -> None:
        """The small model is unbounded. Its best plan in a large box shows whether all scenarios together are."""
        limits = abs(np.concatenate([model.row_lower, model.row_upper, model.lower, model.upper]))
        coefficients = abs(model.matrix.data[model.matrix.data != 0])
        usual_coefficient = np.median(np.append(coefficients, 1))
        reach = np.ceil(_FAR * limits[limits < 1e15].max(initial=1.0) / min(usual_coefficient, 1))
        box = np.full(len(self._cuts.lower), reach)
        try:
            solution = self._solve(within(model, -box, box), selection)[0]
        except UnboundedError:  # A scenario is unbounded whatever the plan, and pricing will name it.
            solution = self._solve(replace(model, costs=0 * model.costs), selection)[0]
        far = self._price_decision(solution)
        outward = np.where(abs(far.plan) > reach / 100, far.plan, 0)
        if not far.unserved and self._cuts.probabilities @ far.slopes @ outward < -1e-9 * self._cuts.cost_unit:
            scenario = self._scenarios[int(np.argmin(far.slopes @ outward))]
            name = scenario.shared[np.argmin(self._cuts.probabilities @ far.slopes * outward)]
            raise IsoptError(
                f"The model is unbounded, for the objective improves without end along {name!r}, most of all in "
                f"{scenario}: give that variable a bound or a cost."
            )

    def _tighten_bound(self) -> None:
        """Solve Benders' master, and price a plan on the way to its own unless the best plan is as good as proven."""
        bound, plan = self._cuts.lower_bound(self._solver, self._clock, self._gap / 10)
        self._bound = max(self._bound, bound)
        self._clock.check()
        if plan is None or self._is_within_gap or self._doubt < min(self._loss / 20, self._gap * self._cuts.cost_unit):
            return
        for step in self._cuts.steps_towards(plan):
            self._price(step)

    def _solve(self, model: MatrixForm, selection: Selection) -> tuple[Floats, float]:
        """An optimal solution of a small model, and the solver's bound on its objective."""
        solved = solve_checked(self._solver, model, self._clock)
        self._clock.check()
        if solved.outcome == "infeasible":
            self._price(np.clip(0.0, self._cuts.lower, self._cuts.upper))  # It names a scenario that no plan serves.
            kept = listed([self._scenarios[position].label for position in selection.kept])
            raise InfeasibleError(
                f"No one plan serves the scenarios {kept}: let demand go unmet at a price, or drop some."
            )
        if solved.outcome != "optimal" or solved.x is None:
            raise SolverError("The solver did not solve the small model: lift its own limits, or try another solver.")
        return solved.x, solved.bound

    def _price_decision(self, solution: Floats) -> PricedPlan:
        """Price the plan in a solution of the small model, and remember it if it leaves a scenario unserved."""
        plan = solution[: len(self._cuts.lower)]
        clipped = np.clip(plan, self._cuts.lower, self._cuts.upper)
        priced = self._price(np.where(np.isclose(plan, clipped, rtol=1e-7, atol=1e-9), clipped, plan))
        if priced.unserved:
            self._rejected.append(priced)
        return priced

    def _price(self, plan: Floats) -> PricedPlan:
        for priced in self._cuts.priced:
            if np.allclose(priced.plan, plan, rtol=1e-8, atol=1e-12):
                return priced
        self._cuts.add(self._pricer.price(plan, self._clock))
        return self._cuts.priced[-1]

    def _new_certifier(self) -> Certifier:
        signed = self._sense * self._cuts.probabilities
        sense: Literal["min", "max"] = "min" if self._sense == 1 else "max"
        return Certifier(sense, lambda found: signed * found.priced.costs, tolerance=Certifier.SOLVER_TOLERANCE)

    def _record(self) -> Progress:
        return self._certifier.record(self._sense * self._bound, self._time_limit.elapsed)

    def _has_gained(self, before: Floats) -> bool:
        """Whether enough of the gap has closed since that standing. Learning of unserved scenarios is a gain too."""
        if not self._candidates and self._rejected:
            return True
        now = self._standing
        is_finite = np.isfinite(now)
        gap = min(self._cost - self._bound, self._cuts.cost_unit / 10)
        return bool((before[is_finite] - now[is_finite]).sum() > _GAIN * gap)

    def _failure(self) -> IsoptError:
        if not self._rejected:
            return IsoptError(
                f"Each choice of {self._size} scenarios was unbounded: raise max_size, or bound the plan."
            )
        needed = listed([self._scenarios[at].label for at in needed_scenarios(self._rejected, self._forced, 0)])
        return InfeasibleError(
            f"No {self._size} scenarios were found whose plan serves all the others, for the scenarios {needed} each "
            "rule out some plan: raise max_size, or leave it out."
        )

    @property
    def _clock(self) -> Clock:
        """The time limit strikes only once there is a plan to end with."""
        return self._time_limit if self._candidates or self._tied else self._no_limit

    @property
    def _standing(self) -> Floats:
        """Three figures that fall as the search goes well."""
        return np.array([self._cost, self._least_cost, -self._bound])

    @property
    def _cost(self) -> float:
        """The true cost of the best selection's plan."""
        return self._sense * self._certifier.objective

    @property
    def _least_cost(self) -> float:
        """The true cost of the best plan, which may be the master's."""
        return self._cuts.best.cost if self._cuts.priced else math.inf

    @property
    def _loss(self) -> float:
        """How much more the best selection's plan costs than the best plan."""
        return self._cost - self._least_cost if math.isfinite(self._cost) else math.inf

    @property
    def _doubt(self) -> float:
        """How far the best plan may be from the optimum."""
        return self._least_cost - self._bound

    @property
    def _is_within_gap(self) -> bool:
        return math.isfinite(self._cost) and self._cost - self._bound <= self._gap * abs(self._cost)
