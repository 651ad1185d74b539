"""The full master problem, for tables small enough to list every column."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from isopt.core import Clock, Data, InfeasibleError
from isopt.pricing import every_column
from isopt.selection._assembly import make_objective, make_problem
from isopt.selection._selector import ColumnGenerationSelector
from isopt.selection._settings import prepare


@dataclass(frozen=True, eq=False)
class FullMaster:
    """The optima that column generation can at best reach. A solution lists each chosen column's rows, score and x."""

    n_columns: int
    lp_objective: float
    lp_solution: pd.DataFrame
    integer_objective: float
    integer_solution: pd.DataFrame


def solve_full_master(
    selector: ColumnGenerationSelector, X: Data, y: Data, *, row_data: pd.DataFrame | None = None
) -> FullMaster:
    """Score every feasible column of up to 16 rows, and solve the selector's master as an LP and in integers."""
    data, settings = prepare(selector.get_params(deep=False), X, y, row_data=row_data)
    settings = replace(settings, pool="exact")
    columns = every_column(len(data))
    problem = make_problem(make_objective(data, settings), settings, Clock())
    columns = columns.take(columns.sizes <= problem.widest_column)
    columns = columns.take(problem.feasibility.admits(columns))
    scores = problem.objective.score(columns)
    columns = columns.take(~np.isnan(scores))
    scores = scores[~np.isnan(scores)]

    master = problem.master.shifted_for(columns, scores)
    integer = master.solve_integer(columns, scores, None) if len(columns) else None
    if integer is None:
        raise InfeasibleError("The full master is infeasible: relax its constraints.")
    relaxed = master.solve(columns, scores, Clock())
    table = pd.DataFrame({"rows": [rows.tolist() for rows in columns], "score": scores})
    lp_solution, integer_solution = (table.assign(x=x)[x > 1e-9] for x in (relaxed.primal, integer.primal))
    return FullMaster(len(columns), relaxed.objective, lp_solution, integer.objective, integer_solution)
