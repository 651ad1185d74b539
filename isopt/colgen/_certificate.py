"""What a search has proven, line by line and at its end."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import pandas as pd

from isopt.colgen._bound import relative_gap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDINGS = {
    "gap": "the gap that was asked for",
    "time-limit": "the time limit",
    "interrupted": "an interruption",
    "max-nodes": "max_nodes",
    "solver-limit": "a limit of the solver's own",
}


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
        "optimal", "gap", "time-limit", "interrupted", "max-nodes" or "solver-limit".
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
        return (
            f"The objective is {self.objective:.8g}, and the optimum is proven to be no better than {self.bound:.8g}: "
            f"a gap of {100 * self.gap:.3g}%. The search ended at {_ENDINGS.get(self.stop_reason, self.stop_reason)}."
        )

    def plot(self) -> Figure:
        """Both bounds and the master's objective over the search."""
        from isopt.plots import draw_bounds

        return draw_bounds(self.history)


class Ledger:
    """The history of a search. Its bound never weakens, and never passes the best solution.

    `grain` is a number of which every solution's objective is a multiple, or 0.
    """

    TOLERANCE = 1e-9  # relative: nearer values than this differ only by rounding

    def __init__(self, sense: Literal["max", "min"], grain: float = 0.0, bound: float | None = None) -> None:
        self.lines: list[Progress] = []
        self.round = 0
        self.node = 1
        self._sign = 1 if sense == "max" else -1
        self._grain = grain
        self._bound = self._sign * math.inf if bound is None else bound

    def rounded(self, bound: float) -> float:
        """The first value within this bound that a solution can have."""
        if not self._grain or math.isinf(bound):
            return bound
        grains = self._sign * bound / self._grain
        return self._sign * math.floor(grains + 1e-6 + 1e-12 * abs(grains)) * self._grain

    def gap(self, objective: float, bound: float) -> float:
        gap = relative_gap(objective, self.rounded(bound), self._sign)
        return gap if gap > self.TOLERANCE else 0.0

    def record(self, objective: float, bound: float, seconds: float, master: float = math.nan) -> Progress:
        if self._sign * bound < self._sign * self._bound:
            self._bound = bound
        gap = self.gap(objective, self._bound)
        proven = self.rounded(self._bound) if gap else objective
        self.lines.append(Progress(self.round, self.node, seconds, master, float(objective), float(proven), gap))
        return self.lines[-1]
