"""Solving a compact model whose constraints are too many to write: add those that a solution violates, and repeat.

Every program on the way is a relaxation, so each one's bound holds. Linear programs come first, since they are cheap.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from pyomo.core import ConcreteModel, Constraint, TransformationFactory

from isopt.colgen import Certificate, Certifier, Progress
from isopt.core import Clock, Floats, Ints, SolverError
from isopt.exact._compact import Cut, values_of
from isopt.exact._program import CompactProgram, objective_in
from isopt.solvers import MatrixModel, solve_checked
from isopt.subsets import SOLVER_SECONDS

_PATIENCE = 2  # Integer programs begin once this many linear ones in a row ...
_STALL = 0.05  # ... have closed less than this share of the gap.
_NEW_TERMS = 400_000  # that one round's cuts may add, so that building a model stays short
_CEILING = 10  # times the best rows' own objective: a larger cost, such as one for "out of reach", counts as that


class RowGeneration:
    """Iterate over it for its `Progress`. `rows` is the best selection so far, and `incumbent` its objective."""

    def __init__(self, program: CompactProgram, gap: float, clock: Clock, rng: np.random.Generator) -> None:
        self._program = program
        self._problem = program.problem
        self._gap = gap
        self._clock = clock
        self._rng = rng
        self._grain = 0.0 if program.is_extended else self._problem.grain
        is_never_negative = not program.is_extended and self._problem.is_never_negative
        self._bound = 0.0 if is_never_negative else -math.inf
        self._certifier = Certifier(
            "min",
            attrgetter("terms"),
            grain=self._grain,
            constant=program.constant,
            tolerance=Certifier.SOLVER_TOLERANCE,
        )
        self._has_wide_costs = False  # whether those of the last program were more than a solver can tell apart
        self._objectives: dict[bytes, float] = {}
        self._cuts = dict.fromkeys(_shortest(self._problem.first_cuts()))
        self._stop_reason: str | None = None
        self._lines = self._search()

    @property
    def incumbent(self) -> float:
        return self._certifier.objective

    @property
    def rows(self) -> Ints:
        return np.empty(0, np.int64) if self._certifier.solution is None else self._certifier.solution.rows

    @property
    def instance(self) -> ConcreteModel:
        """The instance that holds the values of the user's variables at those rows."""
        return self._certifier.solution.instance

    def __iter__(self) -> Iterator[Progress]:
        while (line := next(self._lines, None)) is not None:
            yield line

    def certificate(self) -> Certificate:
        if self.incumbent == math.inf:
            raise SolverError(
                "The search ended before it found a selection that satisfies the constraints: give it more time, "
                "raise max_size, or relax the formulation."
            )
        if self._stop_reason is None:
            self._record()
        return self._certifier.certificate(self._stop_reason or self._clock.reason or "interrupted")

    def _search(self) -> Iterator[Progress]:
        with self._clock.stoppable():
            self._offer_near(np.zeros(len(self._problem.data)))
            if self.incumbent < math.inf:
                self._add_cuts(self._problem.neighbours.mask(self.rows).astype(float), None)
            yield self._record()
            is_integer = False
            while not self._certifier.is_within(self._gap) and self._stop_reason is None:
                self._clock.check()
                master, has_new_cuts = self._solve(is_integer)
                is_integer = is_integer or not has_new_cuts or self._has_stalled(master)
                yield self._record(master)
            if self._certifier.is_within(self._gap):
                self._stop_reason = "gap"

    def _has_stalled(self, master: float) -> bool:
        """Whether the last few linear programs have closed little of the gap."""
        if self._certifier.round <= _PATIENCE:
            return False
        earlier = self._certifier.lines[-_PATIENCE].master - self._program.constant
        return master - earlier <= _STALL * (self.incumbent - earlier)

    def _solve(self, is_integer: bool) -> tuple[float, bool]:
        """One round. It gives the value of a linear program, and whether cuts were added."""
        own = self._problem.objective(self.rows) if len(self.rows) else 0.0
        instance = self._program.instance(self._cuts, _CEILING * own or math.inf)
        cutoff = self._cut_off(instance) if is_integer else math.inf
        if not is_integer:
            TransformationFactory("core.relax_integer_vars").apply_to(instance)
        model = MatrixModel.of(instance)
        self._clock.check()
        gap = self._gap * min(abs(1 + model.constant / self.incumbent), 1) if self.incumbent else 0.0
        solved = solve_checked(self._program.solver, model.form, self._clock, gap, model)
        self._certifier.round += 1
        self._has_wide_costs = solved.has_wide_costs

        if solved.outcome == "infeasible":
            self._take_infeasible(cutoff)
            return math.nan, False
        self._bound = max(self._bound, min(solved.bound, cutoff) - 1e-3 * self._grain)
        master = math.nan if is_integer or math.isinf(solved.bound) else solved.bound
        if solved.x is None:
            if is_integer or solved.outcome != "optimal":
                self._give_up()
            return master, False

        model.load(solved.x)
        shares = values_of(instance.a)
        has_new_cuts = solved.outcome == "optimal" and self._add_cuts(shares, instance)
        if is_integer:
            self._offer(np.flatnonzero(shares > 0.5))
        if has_new_cuts or not is_integer:
            self._offer_near(shares)
        elif not (len(self.rows) and self._problem.objective(self.rows) < own / _CEILING):  # or scale it afresh
            self._give_up()
        return master, has_new_cuts

    def _cut_off(self, instance: ConcreteModel) -> float:
        """Ask an integer program only for solutions that are better enough to matter, and give that cutoff."""
        if self.incumbent == math.inf or self._has_wide_costs:
            return math.inf
        constant = self._program.constant
        margin = max(0.9 * self._grain, 0.999 * self._gap * abs(self.incumbent + constant))
        if margin <= 10 * Certifier.SOLVER_TOLERANCE * abs(self.incumbent):
            return math.inf
        instance.cutoff = Constraint(expr=objective_in(instance).expr - constant <= self.incumbent - margin)
        return self.incumbent - margin

    def _take_infeasible(self, cutoff: float) -> None:
        """An infeasible program shows that nothing beats the cutoff or, with no rows in hand, that there are none."""
        if self.incumbent == math.inf:
            raise self._program.conflict(self._cuts)
        if cutoff < math.inf and not self._has_wide_costs:
            self._bound = max(self._bound, cutoff)
        self._give_up()

    def _give_up(self) -> None:
        """No further program would tell more. If a gap is left, this is the reason."""
        self._clock.check()
        if self._clock.remaining <= 1:
            self._stop_reason = "time-limit"
        else:
            self._stop_reason = "cost-range" if self._has_wide_costs else "solver-limit"

    def _add_cuts(self, shares: Floats, solved: ConcreteModel | None) -> bool:
        """Add the cuts that this point violates, and say whether any is new."""
        new = [cut for cut in self._problem.cuts_at(shares, solved) if cut not in self._cuts]
        self._cuts.update(dict.fromkeys(_shortest(new)))
        return bool(new)

    def _offer_near(self, shares: Floats) -> None:
        """Offer a heuristic's rows. It knows nothing of the user's constraints, so the solver may repair them."""
        guess = self._problem.guess(shares, self._clock, self._rng)
        if self._program.is_custom and self.incumbent < math.inf:
            self._clock.check()
        if self._offer(guess) == math.inf and self._program.is_custom:
            is_guessed = self._problem.neighbours.mask(guess)
            gains = shares + 0.1 * is_guessed + 0.01 * self._rng.random(len(shares)) - self._problem.least_share
            seconds = SOLVER_SECONDS if self.incumbent == math.inf else self._clock.solver_limit(SOLVER_SECONDS)
            self._offer(self._program.nearest_feasible(gains, seconds))

    def _offer(self, rows: Ints) -> float:
        """Keep these rows if they are the best. Gives their objective, which is infinite if they are infeasible."""
        rows = np.unique(rows).astype(np.int64)
        key = rows.tobytes()
        if key not in self._objectives:
            checked = self._program.check(rows)
            self._objectives[key] = math.inf if checked is None else self._certifier.offer(checked)
        return self._objectives[key]

    def _record(self, master: float = math.nan) -> Progress:
        return self._certifier.record(self._bound, self._clock.elapsed, master)


def _shortest(cuts: list[Cut]) -> list[Cut]:
    """The shortest cuts, as many as one round may add. A cut has at most one term for each nearer row."""
    by_place = sorted(cuts, key=lambda cut: cut[1])
    return by_place[: np.searchsorted(np.cumsum([place for _, place in by_place]), _NEW_TERMS) + 1]
