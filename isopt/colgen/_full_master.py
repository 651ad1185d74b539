"""The full master problem, for tables small enough to list every column."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pandas as pd

from isopt._clock import Clock
from isopt._errors import InfeasibleError
from isopt._types import Data
from isopt.colgen._pools import every_column
from isopt.colgen._pricing import widest_column
from isopt.colgen._search import Search
from isopt.colgen._selector import ColumnGenerationSelector
from isopt.colgen._settings import Settings
from isopt.data._training import TrainingSet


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
    data, settings = TrainingSet.of(X, y, row_data=row_data), Settings.of(selector.get_params(deep=False))
    columns = every_column(len(data))
    search = Search(data, replace(settings, pool="exact"), Clock())
    columns = columns.take(columns.sizes <= widest_column(search))
    search._check(columns.take(search._rules.allow(columns, any_size=True)))
    columns, scores, master = search.checked, search.checked_scores, search._master
    integer = master.solve_integer(columns, scores, search._budget, None) if len(columns) else None
    if integer is None:
        raise InfeasibleError("The full master is infeasible: relax its constraints.")
    relaxed = master.solve(columns, scores, search._budget, Clock())
    table = pd.DataFrame({"rows": [rows.tolist() for rows in columns], "score": scores})
    lp_solution, integer_solution = (table.assign(x=x)[x > 1e-9] for x in (relaxed.primal, integer.primal))
    return FullMaster(len(columns), relaxed.objective, lp_solution, integer.objective, integer_solution)
