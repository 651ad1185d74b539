"""Solving a compact model whose constraints are too many to write: add those that a solution violates, and repeat.

Every program on the way is a relaxation, so each one's bound holds. Linear programs come first, since they are cheap.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from pyomo.core import ConcreteModel, Constraint, TransformationFactory, value

from isopt.colgen import Certificate, Ledger, Progress
from isopt.core import Clock, Floats, InfeasibleError, Ints, SolverError
from isopt.exact._compact import Cut, values_of
from isopt.exact._program import Program, objective_in
from isopt.solvers import Proof
from isopt.subsets import SOLVER_SECONDS

_PATIENCE = 2  # linear programs
_STALL = 0.05  # of the gap
_NEW_TERMS = 400_000  # that one round's cuts may add, so that building a model stays short
_SOLVER_TOLERANCE = 1e-6


class RowGeneration:
    """Iterate over it for its `Progress`. `rows` is the best selection so far, and `incumbent` its objective."""

    def __init__(self, program: Program, gap: float, clock: Clock, rng: np.random.Generator) -> None:
        self._program = program
        self._problem = program.problem
        self._gap = gap
        self._clock = clock
        self._rng = rng
        self._grain = 0.0 if program.is_extended else self._problem.grain
        is_never_negative = not program.is_extended and self._problem.is_never_negative
        self._bound = 0.0 if is_never_negative else -math.inf
        self._ledger = Ledger("min", self._grain)
        self._best: tuple[float, Ints] = (math.inf, np.empty(0, np.int64))
        self._objectives: dict[bytes, float] = {}
        self._cuts = dict.fromkeys(_shortest(self._problem.first_cuts()))
        self._stop_reason: str | None = None
        self._lines = self._search()

    @property
    def incumbent(self) -> float:
        return self._best[0]

    @property
    def rows(self) -> Ints:
        return self._best[1]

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
        return Certificate.of(self._ledger.lines, self._stop_reason or self._clock.reason or "interrupted")

    def _search(self) -> Iterator[Progress]:
        with self._clock.stoppable():
            self._offer_near(np.zeros(len(self._problem.data)))
            if self.incumbent < math.inf:
                self._add_cuts(self._problem.neighbours.mask(self.rows).astype(float), None)
            line = self._record()
            yield line
            is_integer = False
            while line.gap > self._gap and self._stop_reason is None:
                self._clock.check()
                master, has_new_cuts = self._solve(is_integer)
                is_integer = is_integer or not has_new_cuts or self._has_stalled(master)
                line = self._record(master)
                yield line
            self._stop_reason = self._stop_reason or "gap"

    def _has_stalled(self, master: float) -> bool:
        """Whether the last few linear programs have closed little of the gap."""
        if self._ledger.round <= _PATIENCE:
            return False
        earlier = self._ledger.lines[-_PATIENCE].master
        return master - earlier <= _STALL * (self.incumbent - earlier)

    def _solve(self, is_integer: bool) -> tuple[float, bool]:
        """One round. It gives the value of a linear program, and whether cuts were added."""
        instance = self._program.instance(self._cuts)
        cutoff = self._prepare(instance, is_integer)
        self._clock.check()
        outcome = "interrupted"
        with self._clock.stoppable():
            outcome = self._program.solver.solve(instance, self._clock.solver_limit())
        self._ledger.round += 1

        if outcome == "infeasible" and self._clock.remaining:  # some solvers say so when their time runs out
            self._take_infeasible(cutoff)
            return math.nan, False
        bound = instance.proof.bound if is_integer else None
        if bound is None and outcome == "optimal":
            bound = value(objective_in(instance))
        if bound is not None and outcome != "infeasible":
            self._bound = max(self._bound, min(bound, cutoff) - 1e-3 * self._grain)

        shares = values_of(instance.a)
        has_new_cuts = outcome == "optimal" and self._add_cuts(shares, instance)
        if is_integer:
            self._offer(np.flatnonzero(shares > 0.5))
        if has_new_cuts or (outcome == "optimal" and not is_integer):
            self._offer_near(shares)
        elif outcome == "optimal":
            self._take_optimal()
        else:
            self._clock.check()
            self._stop_reason = "solver-limit" if self._clock.remaining > 1 else "time-limit"
        return (bound if bound is not None and not is_integer else math.nan), has_new_cuts

    def _prepare(self, instance: ConcreteModel, is_integer: bool) -> float:
        """An integer program asks only for solutions that are better enough to matter: those up to the cutoff."""
        if not is_integer:
            TransformationFactory("core.relax_integer_vars").apply_to(instance)
            return math.inf
        instance.proof = Proof(self._gap)
        margin = max(0.9 * self._grain, 0.999 * self._gap * abs(self.incumbent)) if self.incumbent < math.inf else 0
        if margin <= _SOLVER_TOLERANCE:
            return math.inf
        instance.cutoff = Constraint(expr=objective_in(instance).expr <= self.incumbent - margin)
        return self.incumbent - margin

    def _take_infeasible(self, cutoff: float) -> None:
        if self.incumbent == math.inf:
            raise InfeasibleError(
                "No selection satisfies the formulation within max_size and your constraints: relax one of them."
            )
        if cutoff < math.inf:
            self._bound = max(self._bound, cutoff)
        self._stop_reason = "gap" if cutoff < math.inf else "solver-limit"

    def _take_optimal(self) -> None:
        """The solver's optimum violates no cut, so it is the whole model's, as far as the solver's tolerances go."""
        if self._bound + 1e-3 * self._grain >= self.incumbent - _SOLVER_TOLERANCE * abs(self.incumbent):
            self._bound = self.incumbent
        self._stop_reason = "gap" if self._gap else "solver-limit"

    def _add_cuts(self, shares: Floats, solved: ConcreteModel | None) -> bool:
        new = [cut for cut in self._problem.cuts_at(shares, solved) if cut not in self._cuts]
        self._cuts.update(dict.fromkeys(_shortest(new)))
        return bool(new)

    def _offer_near(self, shares: Floats) -> None:
        """A heuristic's rows, which know nothing of the user's constraints, or the nearest that satisfy them."""
        guess = self._problem.guess(shares, self._clock, self._rng)
        if self._program.is_custom and self.incumbent < math.inf:
            self._clock.check()
        if self._offer(guess) == math.inf and self._program.is_custom:
            is_guessed = self._problem.neighbours.mask(guess)
            gains = shares + 0.1 * is_guessed + 0.01 * self._rng.random(len(shares)) - self._problem.reluctance
            seconds = SOLVER_SECONDS if self.incumbent == math.inf else self._clock.solver_limit(SOLVER_SECONDS)
            self._offer(self._program.nearest_feasible(gains, seconds))

    def _offer(self, rows: Ints) -> float:
        rows = np.unique(rows).astype(np.int64)
        key = rows.tobytes()
        if key not in self._objectives:
            self._objectives[key] = self._program.objective(rows)
        if self._objectives[key] < self.incumbent:
            self._best = (self._objectives[key], rows)
        return self._objectives[key]

    def _record(self, master: float = math.nan) -> Progress:
        return self._ledger.record(self.incumbent, self._bound, self._clock.elapsed, master)


def _shortest(cuts: list[Cut]) -> list[Cut]:
    """As many as one round may add. A cut has at most a term for each place before its own."""
    by_place = sorted(cuts, key=lambda cut: cut[1])
    return by_place[: np.searchsorted(np.cumsum([place for _, place in by_place]), _NEW_TERMS) + 1]
