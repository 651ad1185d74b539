"""What a search has proven, line by line and at its end. The `Certifier` issues every certificate in isopt."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDINGS = {
    "gap": "the gap that was asked for",
    "time-limit": "the time limit",
    "interrupted": "an interruption",
    "max-nodes": "max_nodes",
    "solver-limit": "a limit of the solver's own",
    "stalled": "a stall, for the last rounds gained too little",
    "unsolved-node": "a node that could be neither solved nor split",
    "cost-range": "the tolerances, which cannot tell costs of so wide a range apart: narrow the range for a proof",
    "contradiction": "a bound that a checked solution disproved, so that no bound is trusted: try another solver",
}


def relative_gap(objective: float, bound: float, sign: int) -> float:
    """The share of the objective by which it may still improve. `sign` is 1 for a maximum and -1 for a minimum."""
    room = sign * (bound - objective)
    if room <= 0:
        return 0.0
    return room / abs(objective) if objective and math.isfinite(objective) else math.inf


class Progress(NamedTuple):
    """Both bounds at one moment of a search. `print` it for a log line."""

    round: int  # the linear or integer programs solved so far
    node: int  # of the branching tree, from 1
    seconds: float
    master: float  # the value of this round's program, or NaN if none was solved
    objective: float  # of the best solution so far
    bound: float  # which no solution beats
    gap: float

    def __str__(self) -> str:
        master = "" if math.isnan(self.master) else f"{self.master:.8g}"
        return (
            f"round {self.round:4}  node {self.node:4}  master {master:>10}  objective {self.objective:10.8g}  "
            f"bound {self.bound:10.8g}  gap {self.gap:7.2%}  {self.seconds:5.1f} s"
        )


@dataclass(frozen=True, eq=False)
class Certificate:
    """The optimum lies between `objective`, which a known solution attains, and `bound`.

    Attributes
    ----------
    gap
        Their difference as a share of the objective.
    stop_reason
        "optimal", "gap", "time-limit", "interrupted", "max-nodes", "solver-limit", "stalled", "unsolved-node",
        "cost-range" or "contradiction". `summary()` explains each.
    history
        A line for each `Progress` of the search.
    """

    objective: float
    bound: float
    gap: float
    stop_reason: str
    seconds: float
    history: pd.DataFrame = field(repr=False)

    @classmethod
    def of(cls, history: Iterable[Progress], stop_reason: str) -> Certificate:
        """From a history whose last line is the state at the end."""
        lines = list(history)
        last = lines[-1]
        table = pd.DataFrame(lines, columns=list(Progress._fields))
        return cls(last.objective, last.bound, last.gap, stop_reason if last.gap else "optimal", last.seconds, table)

    @property
    def is_optimal(self) -> bool:
        """Whether the bound has met the objective."""
        return self.gap == 0

    def summary(self) -> str:
        """What is proven, in a sentence or two."""
        if self.is_optimal:
            return f"The objective {self.objective:.8g} is proven optimal."
        found = f"The objective is {self.objective:.8g}" if math.isfinite(self.objective) else "No solution was found"
        known = f"the optimum is proven to be no better than {self.bound:.8g}"
        if math.isinf(self.bound):
            known = "there is no bound on the optimum"
        elif math.isfinite(self.gap):
            known += f": a gap of {100 * self.gap:.3g}%"
        return f"{found}, and {known}. The search ended at {_ENDINGS.get(self.stop_reason, self.stop_reason)}."

    def plot(self) -> Figure:
        """Both bounds and the master's objective over the search."""
        from isopt.plots import draw_bounds

        return draw_bounds(self.history)


class Certifier:
    """Keeps a search's best solution and its best bound, and issues its `Certificate`.

    It takes no objective on trust: `evaluate` recomputes each solution's. A bound must be a Lagrangian one, or come
    from `isopt.solvers.solve_checked`, which scales the costs first. Where the costs span more than the arithmetic
    can tell apart, or a solution disproves the bound, it claims no proof.

    Parameters
    ----------
    sense
        Whether the objective is maximised or minimised.
    evaluate
        A function of a solution that gives the terms whose sum is its objective, or None if it breaks a constraint.
    grain
        A number of which every solution's objective is a multiple, so that bounds can be rounded, or 0.
    bound
        One that is known beforehand.
    constant, unit
        A value v that is given here is reported as `constant + unit * v`. So a search may leave out the objective's
        constant and scale its costs, and with a negative unit, minimise where the user maximises.
    tolerance
        The share of the terms' size within which a bound has met the objective. Bounds that rest on a solver's
        tolerances need `SOLVER_TOLERANCE`.
    least_cost
        The size of the smallest cost, which stands in for the size of the terms where they are all 0.

    Attributes
    ----------
    solution, objective
        The best solution so far and its objective, without the constant. At first they are None and infinite.
    lines, round, node
        Each `Progress` so far, and the counts for the next one, which the search advances.
    """

    ROUNDING = 1e-9  # relative: nearer values than this differ only by rounding
    SOLVER_TOLERANCE = 1e-6

    def __init__(
        self,
        sense: Literal["max", "min"],
        evaluate: Callable[[Any], ArrayLike | None],
        *,
        grain: float = 0.0,
        bound: float | None = None,
        constant: float = 0.0,
        unit: float = 1.0,
        tolerance: float = ROUNDING,
        least_cost: float = 0.0,
    ) -> None:
        self.lines: list[Progress] = []
        self.round = 0
        self.node = 1
        self.constant = constant
        self._unit = unit
        self._sign = 1 if sense == "max" else -1
        self._evaluate = evaluate
        self._grain = grain
        self._tolerance = tolerance
        self._least_cost = least_cost
        self._bound = self._sign * math.inf if bound is None else bound
        self._best = _Incumbent(None, -self._sign * math.inf, 0.0, True)  # one object, which Ctrl-C cannot split

    @property
    def solution(self) -> Any:
        return self._best.solution

    @property
    def objective(self) -> float:
        return self._best.objective

    def offer(self, solution: Any) -> float:
        """Check a solution, and keep it if it is the best. Gives its objective, which is infinite if it fails."""
        terms = self._evaluate(solution)
        if terms is None:
            return -self._sign * math.inf
        terms = np.asarray(terms, dtype=float).ravel()
        objective = math.fsum(terms.tolist())
        if self._sign * objective > self._sign * self.objective:
            size = max(float(abs(terms).sum()), self._least_cost)
            visible = abs(terms[abs(terms) > 1e-14 * size])  # smaller terms vanish from the sum itself
            small_term = np.quantile(visible, 0.25, method="lower") if len(visible) else size
            # A proof must tell apart solutions that differ by a small part of a small term.
            finest = max(small_term / 100, self._grain / 2)
            allowance = max(self.ROUNDING * size, min(self._tolerance * size, finest))
            self._best = _Incumbent(solution, objective, allowance, allowance <= finest)
        return objective

    def rules_out(self, bound: float) -> bool:
        """Whether nothing within this bound is better than the best solution, as far as the tolerances can tell."""
        if self._sign * bound == -math.inf:
            return True
        return self._sign * (self.rounded(bound) - self.objective) <= self._best.allowance

    def is_within(self, gap: float) -> bool:
        """Whether the search may end: the last line has this gap, or the least that the tolerances allow."""
        return self.lines[-1].gap <= gap or self.rules_out(self._bound)

    def record(self, bound: float, seconds: float, master: float = math.nan) -> Progress:
        """Add a line to the history. The bound is kept if it is the best so far."""
        if self._sign * bound < self._sign * self._bound:
            self._bound = bound
        objective = self.objective
        proven = self.rounded(self._bound)
        if self._is_disproved:
            proven = self._sign * math.inf
        elif self.rules_out(proven) and math.isfinite(objective):
            proven = objective if self._best.can_be_proven else objective + self._sign * self._best.allowance
        is_proven = proven == objective
        master, objective, proven = (float(self.constant + self._unit * v) for v in (master, objective, proven))
        room = relative_gap(objective, proven, self._sign if self._unit > 0 else -self._sign)
        gap = 0.0 if is_proven else max(room, 1e-16)  # a large constant may swallow the difference
        self.lines.append(Progress(self.round, self.node, seconds, master, objective, proven, gap))
        return self.lines[-1]

    def certificate(self, stop_reason: str) -> Certificate:
        """What the last line has proven. `stop_reason` is for a search that ended with a gap."""
        if self._is_disproved:
            stop_reason = "contradiction"
        elif self.rules_out(self._bound):
            stop_reason = "cost-range"
        return Certificate.of(self.lines, stop_reason)

    @property
    def _is_disproved(self) -> bool:
        """Whether the best solution beats the bound by more than any tolerance explains."""
        return self._sign * (self.objective - self._bound) > 1000 * self._best.allowance + 1e-3 * self._grain > 0

    def rounded(self, bound: float) -> float:
        """The first value within this bound that a solution can have."""
        if not self._grain or math.isinf(bound):
            return bound
        grains = self._sign * bound / self._grain
        return self._sign * math.floor(grains + min(1e-6 + 1e-12 * abs(grains), 0.5)) * self._grain + 0.0


class _Incumbent(NamedTuple):
    solution: Any
    objective: float
    allowance: float  # how near a bound must come to have met the objective
    can_be_proven: bool  # whether that is fine enough for its small terms
