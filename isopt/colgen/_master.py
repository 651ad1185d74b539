"""Solving a master over the known columns, and pricing any column with its duals."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel, Constraint, Objective, Suffix, Var, maximize, value
from scipy import sparse

from isopt._clock import Clock, Stopped
from isopt._errors import InfeasibleError, IsoptError, SolverError, unknown_choice
from isopt._types import Floats, Ints
from isopt.data._columns import Columns
from isopt.models import Master, best_column_master, budget_master, packing_master
from isopt.models._data import instantiate
from isopt.solvers import Solver
from isopt.solvers._matrix import linear_rows, linear_terms

_BUILT_IN = {
    "packing": packing_master,
    "best-column": lambda: best_column_master(members=False),
    "budget": lambda: budget_master(members=False),
}
_MAX_PACKING_ROWS = 20_000
_PRUNE_FROM = 200  # columns


@dataclass(frozen=True)
class MasterSolution:
    objective: float
    primal: Floats  # x, for each known column
    duals: dict[str, Floats]  # by constraint name, with an entry for each index
    instance: ConcreteModel = field(repr=False)

    def has_duals_of(self, other: MasterSolution) -> bool:
        return all(np.allclose(duals, other.duals[name], rtol=0, atol=1e-9) for name, duals in self.duals.items())


class RestrictedMaster:
    def __init__(self, master: Any, row_data: pd.DataFrame, solver: Solver) -> None:
        self.is_custom = not isinstance(master, str)
        if self.is_custom and not isinstance(master, Master):
            raise IsoptError("master must be a name, or an isopt.models.Master with a model and its coefficients.")
        if not self.is_custom and master not in _BUILT_IN:
            raise unknown_choice("master", master, _BUILT_IN)
        if master == "packing" and len(row_data) > _MAX_PACKING_ROWS:
            raise IsoptError(
                f"The packing master has a constraint per row and cannot finish above {_MAX_PACKING_ROWS:,} "
                "rows: use master='best-column' or 'budget'."
            )
        self.formulation: Master = master if self.is_custom else _BUILT_IN[master]()
        self.has_budget = self.formulation.model.component("budget") is not None
        self._row_data, self._solver = row_data, solver
        self._shift: float | None = None
        self._verified = not self.is_custom
        self._permitted: dict[tuple[int, ...], bool] = {}

    def solve(self, columns: Columns, scores: Floats, budget: int, clock: Clock) -> MasterSolution:
        """The linear program's optimum and duals."""
        entered = self._undominated(columns, scores)
        instance = self._instance(columns, self._shifted(scores), entered, budget, integer=False)
        if not self._verified:
            self._verify(instance, columns.take(entered))
        instance.dual = Suffix(direction=Suffix.IMPORT)
        outcome = self._solver.solve(instance, clock.solver_limit())
        if outcome == "infeasible":
            raise InfeasibleError("The master is infeasible on the initial columns: relax it or give it other ones.")
        if outcome != "optimal":  # the duals of an unfinished program mean nothing
            if clock.solver_limit() is None:
                raise SolverError("The solver stopped before the master was solved: lift its limits.")
            clock.reason = "time-limit"
            raise Stopped
        if not len(instance.dual):
            raise SolverError("The solver gave no duals for the master: use one that does, such as 'highs'.")
        duals = {
            component.name: np.array([instance.dual.get(row, 0.0) for row in _rows(component)])
            for component in instance.component_objects(Constraint, active=True)
        }
        primal = np.zeros(len(columns))
        primal[entered] = [variable.value or 0.0 for variable in instance.x.values()]
        return MasterSolution(value(_objective(instance)), primal, duals, instance)

    def solve_integer(
        self, columns: Columns, scores: Floats, budget: int, seconds: float | None
    ) -> MasterSolution | None:
        """The integer program's solution, which has no duals, or None if none was found."""
        instance = self._instance(columns, self._shifted(scores), np.arange(len(columns)), budget, integer=True)
        if self._solver.solve(instance, seconds) not in ("optimal", "feasible"):
            return None
        primal = np.round([variable.value or 0.0 for variable in instance.x.values()])
        return MasterSolution(value(_objective(instance)), primal, {}, instance)

    def reduced_costs(self, columns: Columns, scores: Floats, solution: MasterSolution) -> Floats:
        """Score minus coefficients times duals: the one formula for every master."""
        return self._shifted(scores) - self._costs(columns, solution)

    def row_prices(self, solution: MasterSolution) -> Floats:
        """What the duals charge for each row, beyond what they charge for any column at all."""
        n_rows = len(self._row_data)
        empty_then_single = Columns(np.append(0, np.arange(n_rows + 1)), np.arange(n_rows, dtype=np.int32), n_rows)
        with np.errstate(all="ignore"):
            costs = np.nan_to_num(self._costs(empty_then_single, solution))
        return costs[1:] - costs[0]

    def permits(self, chosen: Columns, budget: int) -> bool:
        """Whether these columns together satisfy the constraints that bind the final combination."""
        if not self.is_custom:
            return True
        key = (budget, *chosen.keys().tolist())
        if key not in self._permitted:
            self._permitted[key] = self._is_feasible(chosen, budget)
        return self._permitted[key]

    def _is_feasible(self, chosen: Columns, budget: int) -> bool:
        instance = self._instance(chosen, np.ones(len(chosen)), np.arange(len(chosen)), budget, integer=True)
        instance.x.fix(1)
        for component in instance.component_objects(Constraint):
            if component.name in self.formulation.search_only:
                component.deactivate()
        rows = linear_rows(list(instance.component_data_objects(Constraint, active=True)))
        if rows.variables:
            return self._solver.solve(instance, None) == "optimal"
        return bool((rows.lower <= 1e-7).all() and (rows.upper >= -1e-7).all())

    def _shifted(self, scores: Floats) -> Floats:
        """A master needs positive scores, so a metric that is negative at the start is raised by a constant."""
        if self._shift is None:
            self._shift = -2 * min(float(scores.min()), 0.0)
        return scores + self._shift

    def _coefficients(self, columns: Columns) -> dict[str, Any]:
        try:
            given = self.formulation.coefficients(columns, self._row_data)
        except KeyError as error:
            raise IsoptError(f"The master needs {error} for each row: pass row_data with such a column.") from error
        for name, matrix in given.items():
            if np.shape(matrix)[:1] != (len(columns),):
                raise IsoptError(
                    f"The master's coefficients for {name!r} have the wrong shape: give a line per column."
                )
        return {
            name: matrix if sparse.issparse(matrix) else np.asarray(matrix, dtype=float).reshape(len(columns), -1)
            for name, matrix in given.items()
        }

    def _costs(self, columns: Columns, solution: MasterSolution) -> Floats:
        costs = np.zeros(len(columns))
        for name, matrix in self._coefficients(columns).items() if len(columns) else ():
            costs += matrix @ solution.duals[name]
        return costs

    def _undominated(self, columns: Columns, scores: Floats) -> Ints:
        """Of many columns with the same coefficients, only the best can matter to the linear program."""
        matrices = list(self._coefficients(columns).values()) if len(columns) > _PRUNE_FROM else []
        if self.is_custom or not matrices or any(map(sparse.issparse, matrices)):
            return np.arange(len(columns))
        order = np.argsort(-scores, kind="stable")
        return np.sort(order[np.unique(np.hstack(matrices)[order], axis=0, return_index=True)[1]])

    def _instance(self, columns: Columns, scores: Floats, entered: Ints, budget: int, integer: bool) -> ConcreteModel:
        model, names = self.formulation.model, entered.tolist()
        data = {
            "columns": names,
            "score": dict(zip(names, np.maximum(scores[entered], 1e-9).tolist(), strict=True)),
            "size": dict(zip(names, columns.sizes[entered].tolist(), strict=True)),
            "budget": budget,
            "integer": int(integer),
        }
        if model.component("members") is not None:
            data |= {"instances": range(columns.n_rows), "members": {j: columns[j].tolist() for j in names}}
        return instantiate(model, data, self._row_data)

    def _verify(self, instance: ConcreteModel, columns: Columns) -> None:
        """A coefficient function that disagrees with its model would misprice every column without a sign."""
        if not all(variable.is_continuous() for variable in instance.component_data_objects(Var)):
            raise IsoptError("A master's variables must be continuous unless model.integer is 1, or it has no duals.")
        objective = _objective(instance)
        terms = linear_terms(objective.expr, objective)
        gains = dict(zip(map(id, terms.linear_vars), terms.linear_coefs, strict=True))
        is_scored = all(abs(gains.get(id(x), 0) - instance.score[j]) < 1e-7 for j, x in instance.x.items())
        if objective.sense != maximize or not is_scored:
            raise IsoptError(
                "A master must maximise the sum of score[j] * x[j]: charge anything else to a variable of your own."
            )
        given = self._coefficients(columns)
        components = {c.name: c for c in instance.component_objects(Constraint, active=True)}
        if unknown := (set(given) | set(self.formulation.search_only)) - set(components):
            raise unknown_choice("constraint of the master", unknown.pop(), components)
        for name, component in components.items():
            rows = _rows(component)
            present = [number for number, row in enumerate(rows) if row is not None]
            written = linear_rows([rows[k] for k in present], first=instance.x.values()).matrix[:, : len(columns)].T
            claimed = sparse.csr_array(given.get(name, (len(columns), len(rows))))
            if claimed.shape != (len(columns), len(rows)) or (abs(claimed[:, present] - written).data > 1e-7).any():
                raise IsoptError(
                    f"The master's coefficients for {name!r} are missing or differ from the model's: "
                    "give them with Master.with_coefficients, as the constraint is written."
                )
        self._verified = True


def _objective(instance: ConcreteModel) -> Objective:
    objectives = list(instance.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise IsoptError("A master needs exactly one active objective: deactivate total_score if you replace it.")
    return objectives[0]


def _rows(component: Constraint) -> list[Any]:
    """A constraint's row for each of its indices, with None where it was skipped."""
    return [component[index] if index in component else None for index in component.index_set()]  # noqa: SIM401
