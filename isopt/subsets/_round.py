"""Everything that happened in one pricing round."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel

from isopt.colgen import Step
from isopt.core import Floats, Ints, IsoptError, unknown_choice
from isopt.data import Columns
from isopt.solvers import write_model

HISTORY_COLUMNS = (
    *("round", "master_objective", "best_score", "columns_checked", "columns_added", "best_reduced_cost"),
    *("cuts", "column_size"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Round:
    """One pass from the master to the admitted columns. `print` it for a trace.

    Attributes
    ----------
    number
        The round's number, from 1.
    known, primal, master_objective, duals
        The restricted master's columns at the start of the round, and its optimum: x for each of them, the objective,
        and the unscaled duals by constraint name.
    ranks
        How promising each row is, scaled to [0, 1], or NaN where the pricer gave no ranks.
    column_size, cuts
        G, the most rows of a new column, and how many columns were cut off when the round began.
    columns, scores, reduced_costs
        The usable columns that were checked, with the price-out optimum first, and their true figures.
    estimated_reduced_costs
        Their price-out objectives, in the units of the ranks.
    admitted
        The positions in `columns` of those that entered the master.
    columns_checked
        How many columns were checked, unusable ones included.
    best_score
        The score of the best column so far that may be returned.
    master, price_out
        The Pyomo models that were solved. `price_out` is None if the pricer solved none.
    bound
        A bound on the full master's objective, if the pricer proved one.
    """

    number: int
    master_objective: float
    known: Columns
    primal: Floats
    duals: dict[str, Floats]
    ranks: Floats
    column_size: int
    columns: Columns
    scores: Floats
    estimated_reduced_costs: Floats
    reduced_costs: Floats
    admitted: Ints
    columns_checked: int
    cuts: int
    best_score: float
    master: ConcreteModel
    price_out: ConcreteModel | None
    bound: float | None = None

    def to_frame(self) -> pd.DataFrame:
        """A line for each checked column."""
        return pd.DataFrame(
            {
                "rows": [rows.tolist() for rows in self.columns],
                "score": self.scores,
                "estimated_reduced_cost": self.estimated_reduced_costs,
                "reduced_cost": self.reduced_costs,
                "admitted": np.isin(np.arange(len(self.columns)), self.admitted),
            }
        )

    def write_models(self, folder: str | PathLike[str], format: str = "lp") -> list[Path]:
        """Write the round's models as "lp" or "mps" files. An MPS file minimises the negated objective."""
        if format not in ("lp", "mps"):
            raise unknown_choice("model format", format, ("lp", "mps"))
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise IsoptError(f"Cannot make the folder {folder} ({error.strerror}): choose another.") from None
        paths = []
        for name, instance in {"master": self.master, "price-out": self.price_out}.items():
            if instance is not None:
                paths.append(Path(folder, f"round-{self.number}-{name}.{format}"))
                write_model(instance, paths[-1])
        return paths

    def __repr__(self) -> str:
        return f"<round {self.number}: {len(self.admitted)} of {self.columns_checked} columns admitted>"

    def __str__(self) -> str:
        primal = [
            f"x[{j}] = {self.primal[j]:.4g} for {_rows(self.known[j])}" for j in np.flatnonzero(self.primal > 1e-9)
        ]
        duals = [
            f"{name}{f'[{k}]' if len(values) > 1 else ''} = {values[k]:.4g}"
            for name, values in self.duals.items()
            for k in np.flatnonzero((abs(values) > 1e-12) | (len(values) == 1))
        ]
        ranks = [f"r[{i}] = {self.ranks[i]:.2f}" for i in np.argsort(-self.ranks, kind="stable")[:13]]
        lines = [
            f"Round {self.number}: master objective {self.master_objective:.6g} over {len(self.known)} columns",
            f"  primal  {_listed(primal, 4, ';')}",
            f"  duals   {_listed(duals, 12, ',')}",
            f"  ranks   {'none' if np.isnan(self.ranks).all() else _listed(ranks, 12, ',')}",
            f"  priced with G = {self.column_size} and {self.cuts} cuts; checked {self.columns_checked} columns, "
            f"admitted {len(self.admitted)}",
        ]
        if self.bound is not None:
            lines.append(f"  bound   {self.bound:.6g}, which the full master cannot pass")
        if len(self.columns):
            lines.append("  estimated     score  reduced cost  admitted  rows")
        for j in dict.fromkeys([0, *np.argsort(-self.reduced_costs, kind="stable")[:4]] if len(self.columns) else []):
            numbers = f"{self.estimated_reduced_costs[j]:11.3f}{self.scores[j]:10.4f}{self.reduced_costs[j]:+14.4f}"
            lines.append(f"{numbers}  {'yes' if j in self.admitted else 'no':8}  {_rows(self.columns[j])}")
        return "\n".join(lines)


def round_of(step: Step, number: int, best_score: float) -> Round:
    """The driver's step and the pricer's trace, as a user sees them."""
    context = step.context
    trace = context.trace
    unknown = np.full(context.n_rows, np.nan)
    weights = unknown if trace.weights is None else trace.weights
    return Round(
        number=number,
        master_objective=context.solution.objective,
        known=context.columns,
        primal=context.solution.primal,
        duals=context.duals,
        ranks=unknown if trace.ranks is None else trace.ranks,
        column_size=trace.column_size or int(step.columns.sizes.max(initial=0)),
        columns=step.columns,
        scores=step.scores,
        estimated_reduced_costs=step.columns.total(weights) + trace.constant,
        reduced_costs=step.reduced_costs,
        admitted=step.admitted,
        columns_checked=step.columns_checked,
        cuts=trace.cuts,
        best_score=best_score,
        master=context.solution.instance,
        price_out=trace.price_out,
        bound=context.bound,
    )


def history_line(finished: Round) -> tuple[Any, ...]:
    """A round's figures, in the order of `HISTORY_COLUMNS`."""
    return (
        finished.number,
        finished.master_objective,
        finished.best_score,
        finished.columns_checked,
        len(finished.admitted),
        finished.reduced_costs.max() if len(finished.columns) else np.nan,
        finished.cuts,
        finished.column_size,
    )


def _rows(rows: Ints) -> str:
    shown = ", ".join(map(str, rows[:8]))
    return f"{{{shown}}}" if len(rows) <= 8 else f"{{{shown}, ...}} ({len(rows)} rows)"


def _listed(entries: list[str], limit: int, separator: str) -> str:
    return f"{separator} ".join(entries[:limit] + ["..."] * (len(entries) > limit)) or "all zero"
