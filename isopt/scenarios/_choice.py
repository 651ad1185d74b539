"""Choosing the scenarios and their weights.

The small model decides as the whole problem does if its cost rises as theirs does, whichever way a plan moves from
the best one. So each scenario's statistics are its rises in cost, which the cuts give for any plan. `matched` finds
weighted rows for those statistics. `exchanged` then improves them by what the small model really decides.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from isopt.core import Clock, Floats, Ints, SolverError
from isopt.represent import match_totals
from isopt.scenarios._cuts import BendersCuts, within
from isopt.scenarios._pricing import PricedPlan
from isopt.scenarios._scenario import Scenario
from isopt.scenarios._small_model import Selection, small_model
from isopt.solvers import Basis, ParametricProgram, Solver

_NEARBY_PLANS = 150
_LEVEL_WEIGHT = 3.0  # How much the mean cost itself counts among the statistics. It does not move the plan.
_MOST_TRIALS, _LEAST_TRIALS = 100, 10
_TRIAL_BUDGET = 400_000  # The trials of one round may solve this many non-zeros in all.
_SUM_WEIGHT = 100.0  # It holds the sum of the shares at 1 in a least-squares fit.


class Chooser:
    """Chooses scenarios for the best plan that the cuts know.

    Parameters
    ----------
    rise
        The extra cost that matters. The statistics are taken at plans that cost about this much more than the best.
    required
        The scenarios that every selection must hold.
    """

    def __init__(
        self, scenarios: Sequence[Scenario], cuts: BendersCuts, rise: float, required: Ints, rng: np.random.Generator
    ) -> None:
        self._scenarios = scenarios
        self._cuts = cuts
        self._best = cuts.best
        self._rise = rise
        self._required = required
        self._rng = rng
        nearby = self._relative_rises(self._nearby_plans()) / np.sqrt(_NEARBY_PLANS)
        known = self._relative_rises(np.array([priced.plan for priced in cuts.priced])) / np.sqrt(len(cuts.priced))
        self._statistics = np.column_stack([nearby, known / 2, _LEVEL_WEIGHT * self._best.costs / cuts.cost_unit])

    def matched(self, size: int, solver: Solver) -> Selection:
        """At most `size` weighted scenarios whose mean statistics are near to those of all."""
        nothing_exactly = self._statistics[:, :0]
        kept, shares = match_totals(
            nothing_exactly,
            self._statistics,
            self._cuts.probabilities,
            size,
            solver=solver,
            rng=self._rng,
            forced=self._required,
        )
        return Selection.of(kept, shares)

    def exchanged(self, starts: Sequence[Selection], enough: float, clock: Clock) -> tuple[Selection, bool]:
        """Improve the best of these selections until its plan's estimated cost is `enough`, or the trials run out.

        Each trial changes the weights, and perhaps one scenario, and solves the small model from the last basis.
        Gives the selection, and whether it gained enough for a further round to go on from it.
        """
        solved = [(*self._decision(start, None), start) for start in starts]
        estimate, plan, basis, selection = min(solved, key=lambda solution: solution[0])
        first_estimate = estimate
        n_nonzeros = sum(self._scenarios[position].program.matrix.nnz for position in selection.kept)
        for _ in range(np.clip(_TRIAL_BUDGET // (n_nonzeros + 1), _LEAST_TRIALS, _MOST_TRIALS)):
            clock.check()
            if estimate <= enough:
                break
            trial = self._neighbour(selection, plan)
            if (decision := self._decision(trial, basis))[0] <= estimate:
                (estimate, plan, basis), selection = decision, trial
        return selection, estimate - enough < 0.9 * (first_estimate - enough)

    def _nearby_plans(self) -> Floats:
        """Random plans around the best one, in the directions in which other good plans lie."""
        cuts, best = self._cuts, self._best
        moves = np.array([priced.plan - best.plan for priced in cuts.priced])
        extra_costs = np.array([cuts.probabilities @ (priced.costs - best.costs) for priced in cuts.priced])
        moves *= (self._rise / (self._rise + abs(extra_costs)))[:, None] ** 0.75
        if len(moves) < 4:  # So few plans show few directions.
            moves = np.vstack([moves, np.diag(cuts.radius / 20)])
        moves = self._rng.normal(size=(_NEARBY_PLANS, len(moves))) @ moves / np.sqrt(len(moves))

        def plans() -> Floats:
            moved = np.clip(best.plan + moves, cuts.lower, cuts.upper)
            return np.where(cuts.is_integer, moved.round(), moved)

        # Stretch each move until it costs about `rise`. Costs grow faster than the move, and slower than its square.
        extra_costs = cuts.probabilities @ (cuts.costs_at(plans()) - best.costs[:, None])
        moves *= (self._rise / np.maximum(abs(extra_costs), self._rise / 10))[:, None] ** 0.7
        return plans()

    def _relative_rises(self, plans: Floats) -> Floats:
        """How much more each scenario (row) costs at each plan (column) than at the best, over the mean of that."""
        rises = self._cuts.costs_at(plans) - self._best.costs[:, None]
        return rises / (abs(self._cuts.probabilities @ rises) + self._rise)

    def _decision(self, selection: Selection, basis: Basis | None) -> tuple[float, Floats, Basis | None]:
        """The estimated true cost of the small model's plan, that plan, and the basis. Integers stay as in the best."""
        best, is_integer = self._best.plan, self._cuts.is_integer
        form = small_model(self._scenarios, selection)
        form = within(form, np.where(is_integer, best, -np.inf), np.where(is_integer, best, np.inf))
        program = ParametricProgram(form.costs, form.matrix, form.row_lower, form.row_upper, form.lower, form.upper)
        try:
            optimum = program.solve(np.empty(0), basis)
        except SolverError:  # One trial is no great loss.
            return np.inf, best, basis
        if isinstance(optimum, str):
            return np.inf, best, basis
        plan = optimum.values[: len(best)]
        return self._cuts.estimate(plan), plan, optimum.basis

    def _neighbour(self, selection: Selection, plan: Floats) -> Selection:
        """A like selection whose means are some way nearer to those of all, above all on the way to its own plan."""
        rng, best = self._rng, self._best.plan
        on_the_way = self._relative_rises((best + rng.uniform(0.2, 1) * (plan - best))[None])
        statistics = np.column_stack([self._statistics, rng.uniform(1, 3) * on_the_way])
        means = selection.shares @ statistics[selection.kept]
        correction = rng.uniform(0.1, 0.7) * (self._cuts.probabilities @ statistics - means)
        correction[:-1] *= rng.random()
        errors = np.column_stack([statistics - (means + correction), np.full(len(statistics), _SUM_WEIGHT)])
        goal = np.append(np.zeros(statistics.shape[1]), _SUM_WEIGHT)

        kept = selection.kept.copy()
        free = np.flatnonzero(~np.isin(kept, self._required))
        if len(free) and rng.random() < 0.6:
            leaving = rng.choice(free)
            kept[leaving] = self._entering(errors, goal, kept, leaving)
        return Selection.of(kept, nnls(errors[kept].T, goal, maxiter=100 * len(kept))[0])

    def _entering(self, errors: Floats, goal: Floats, kept: Ints, leaving: int) -> int:
        """One of the scenarios that would help the fit most, beside the kept ones that stay."""
        staying = np.linalg.qr(errors[np.delete(kept, leaving)].T)[0]
        new = errors - errors @ staying @ staying.T
        gains = np.maximum(new @ goal, 0) ** 2 / ((new**2).sum(axis=1) + 1e-9)
        gains[kept] = -1
        rank = min(int(self._rng.exponential(5)), len(gains) - len(kept) - 1)
        return int(np.argsort(-gains)[rank])


def needed_scenarios(rejected: Sequence[PricedPlan], forced: Ints, room: int) -> Ints:
    """The forced scenarios, and few others, such that each of these plans leaves one of them unserved.

    The small model then cannot return to those plans. A scenario that a plan misses by far rules out more plans than
    one that it misses narrowly, so narrow misses count only if there is no `room` otherwise.
    """
    for least_miss in (0.5, 0.0):
        needed = forced.tolist()
        for priced in reversed(rejected):
            misses = {position: cut.intercept + cut.slopes @ priced.plan for position, cut in priced.unserved.items()}
            furthest = next(iter(misses))
            if not any(misses[position] >= least_miss * misses[furthest] for position in needed if position in misses):
                needed.append(furthest)
        if len(needed) <= room:
            break
    return np.array(needed, int)
