"""A `Master` formulation as the restricted master over subsets of rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel, Constraint, Var, quicksum, value
from scipy import sparse

from isopt.colgen import MasterSolution, RestrictedMaster, objective_of, rows_of
from isopt.core import Floats, InfeasibleError, Ints, IsoptError, unknown_choice
from isopt.data import Columns
from isopt.models import Master, best_column_master, budget_master, instantiate, packing_master
from isopt.scoring import Objective
from isopt.solvers import Solver, linear_rows
from isopt.subsets._additions import SOLVER_SECONDS
from isopt.subsets._parts import Parts
from isopt.subsets._terms import MasterObjective, master_data

_BUILT_IN = {
    "packing": packing_master,
    "best-column": lambda: best_column_master(members=False),
    "budget": lambda: budget_master(members=False),
}
_MAX_PACKING_ROWS = 20_000
_PRUNE_FROM = 200  # columns


class SubsetMaster(RestrictedMaster):
    """`fee` is charged for each row. The program counts scores in multiples of `unit`, and so do its duals.

    `has_terms` says that a user's objective is more than the score and the fee, and so must pick the best column.
    """

    def __init__(
        self,
        master: Any,
        row_data: pd.DataFrame,
        solver: Solver,
        budget: int,
        fee: float = 0.0,
        unit: float = 1.0,
        objective: Objective | None = None,
    ) -> None:
        super().__init__(solver)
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
        self.admit_all = self.formulation.admit_all
        self.budget = budget
        self.fee = fee
        self.unit = unit
        self._row_data = row_data
        self.shift = 0.0
        self._verified = not self.is_custom
        self._permitted: dict[tuple[int, ...], bool] = {}

        reweighting = self.formulation.reweighting
        self.parts = None if reweighting is None else Parts(reweighting, objective)
        self.is_committee = reweighting is not None and reweighting.is_committee
        self._terms = MasterObjective(self.formulation.model, row_data, budget) if self.is_custom else None
        self._score_weight = 1.0 if self._terms is None else self._terms.score_weight
        is_plain = self._terms is None or not (self._terms.has_variables or self._terms.has_direct_term)
        self.has_terms = not (is_plain or self.is_committee)
        if self._score_weight <= 0 and self.parts is None:
            raise IsoptError(
                "A master must maximise the sum of score[j] * x[j] and any terms of yours: put that sum in."
            )

    def plain(self) -> SubsetMaster:
        """The built-in budget master, with this one's budget and fee."""
        return SubsetMaster("budget", self._row_data, self.solver, self.budget, self.fee, self.unit)

    def with_budget(self, budget: int) -> SubsetMaster:
        other = copy.copy(self)
        other.budget = budget
        return other

    def shifted_for(self, columns: Columns, scores: Floats) -> SubsetMaster:
        """A master needs positive scores, so any that are negative net of the fee raise all by a constant."""
        other = copy.copy(self)
        other.shift = -2 * float(((scores - self.fee * columns.sizes) / self.unit).min(initial=0.0))
        if self.has_terms and self.parts is None and (best := other.best_of(columns, scores)) and best[1] <= 0:
            other.shift += (1 - best[1]) / self._score_weight  # or the terms would make it choose no column at all
        return other

    def instance(self, columns: Columns, scores: Floats) -> ConcreteModel:
        entered = self._undominated(columns, scores)
        instance = self._instance(columns, self._entered(scores), entered, self.budget, integer=False)
        if not self._verified:
            self._verify(instance, columns.take(entered))
        return instance

    def solve_integer(self, columns: Columns, scores: Floats, seconds: float | None) -> MasterSolution | None:
        """The integer program's solution, which has no duals, or None if none was found."""
        instance = self._instance(columns, self._entered(scores), np.arange(len(columns)), self.budget, integer=True)
        if self.solver.solve(instance, seconds) not in ("optimal", "feasible"):
            return None
        primal = np.round([variable.value or 0.0 for variable in instance.x.values()])
        return MasterSolution(value(objective_of(instance)), primal, {}, instance)

    def best_of(self, columns: Columns, scores: Floats) -> tuple[int, float] | None:
        """The position of the column that does best as the only one, with the objective, unless none is permitted."""
        if not len(columns):
            return None
        entered = self._entered(scores)
        lift = -2 * float(entered.min(initial=0.0))  # so that no poor score is clipped into a better one
        try:
            instance = self._final_instance(columns, entered + lift, self.budget)
        except InfeasibleError:
            return None
        instance.add_component("isopt_one_column", Constraint(expr=quicksum(instance.x.values()) == 1))
        if self.solver.solve(instance, SOLVER_SECONDS) not in ("optimal", "feasible"):
            return None
        position = int(np.argmax([x.value for x in instance.x.values()]))
        return position, value(objective_of(instance)) - self._score_weight * lift

    def reference_weights(self, duals: Mapping[str, Floats]) -> Floats:
        """What the duals and the objective give for getting each reference row right."""
        assert self.parts is not None
        return self.parts.row_weights(duals[self.parts.constraint], self._score_weight)

    def reduced_costs(self, columns: Columns, scores: Floats, duals: Mapping[str, Floats]) -> Floats:
        if self._terms is None or not self._terms.has_direct_term:
            return super().reduced_costs(columns, self._entered(scores - self.fee * columns.sizes), duals)
        gains = self._terms.gains(columns, self._entered(scores)) - self.fee / self.unit * columns.sizes
        return super().reduced_costs(columns, gains, duals)

    def row_prices(self, duals: Mapping[str, Floats]) -> Floats:
        """What the duals and any terms charge for each row, beyond what they charge for any column, in score units."""
        n_rows = len(self._row_data)
        if self.parts is not None:  # such duals price no row
            return np.zeros(n_rows)
        empty_then_single = Columns(np.append(0, np.arange(n_rows + 1)), np.arange(n_rows, dtype=np.int32), n_rows)
        with np.errstate(all="ignore"):
            charges = np.nan_to_num(self.charges(empty_then_single, duals))
        direct = 0.0 if self._terms is None else self._terms.row_charges
        return self.unit * (charges[1:] - charges[0] + direct) / self._score_weight

    def permits(self, chosen: Columns, budget: int) -> bool:
        """Whether these columns together satisfy the constraints that bind the final combination."""
        if not self.is_custom or self.is_committee:
            return True
        key = (budget, *chosen.keys().tolist())
        if key not in self._permitted:
            self._permitted[key] = self._is_feasible(chosen, budget)
        return self._permitted[key]

    def _is_feasible(self, chosen: Columns, budget: int) -> bool:
        try:
            instance = self._final_instance(chosen, np.ones(len(chosen)), budget)
        except InfeasibleError:
            return False
        instance.x.fix(1)
        rows = linear_rows(list(instance.component_data_objects(Constraint, active=True)))
        if rows.variables:
            return self.solver.solve(instance, None) == "optimal"
        return bool((rows.lower <= 1e-7).all() and (rows.upper >= -1e-7).all())

    def _final_instance(self, columns: Columns, scores: Floats, budget: int) -> ConcreteModel:
        """The integer program, with the constraints that bind the final combination."""
        instance = self._instance(columns, scores, np.arange(len(columns)), budget, integer=True)
        for component in instance.component_objects(Constraint):
            if component.name in self.formulation.search_only:
                component.deactivate()
        return instance

    def coefficients(self, columns: Columns) -> dict[str, Any]:
        try:
            given = self.formulation.coefficients(columns, self._row_data)
        except KeyError as error:
            raise IsoptError(f"The master needs {error} for each row: pass row_data with such a column.") from error
        if self.parts is not None:
            given = {**given, self.parts.constraint: -self.parts.credits(columns)}
        for name, matrix in given.items():
            if np.shape(matrix)[:1] != (len(columns),):
                raise IsoptError(
                    f"The master's coefficients for {name!r} have the wrong shape: give a line per column."
                )
        return {
            name: matrix if sparse.issparse(matrix) else np.asarray(matrix, dtype=float).reshape(len(columns), -1)
            for name, matrix in given.items()
        }

    def _entered(self, scores: Floats) -> Floats:
        return scores / self.unit + self.shift

    def _undominated(self, columns: Columns, scores: Floats) -> Ints:
        """Of many columns with the same coefficients, only the best can matter to the linear program."""
        matrices = list(self.coefficients(columns).values()) if len(columns) > _PRUNE_FROM else []
        if self.is_custom or (self.fee and not self.has_budget) or not matrices or any(map(sparse.issparse, matrices)):
            return np.arange(len(columns))
        order = np.argsort(-scores, kind="stable")
        return np.sort(order[np.unique(np.hstack(matrices)[order], axis=0, return_index=True)[1]])

    def _instance(self, columns: Columns, scores: Floats, entered: Ints, budget: int, integer: bool) -> ConcreteModel:
        model = self.formulation.model
        names = entered.tolist()
        fee = self.fee / self.unit
        data = master_data(model, columns, scores, names)
        data |= {"budget": budget, "row_fee": 0 if self.is_custom else fee, "integer": int(integer)}
        if self.parts is not None:
            by_part = self.parts.credits(columns.take(entered)).T.tolist()
            credit = [{j: share for j, share in zip(names, shares, strict=True) if share} for shares in by_part]
            data |= {"parts": range(len(credit)), "credit": dict(enumerate(credit))}
        instance = instantiate(model, data, self._row_data)
        if self.is_custom and fee:  # whether or not the user's objective mentions it
            objective_of(instance).expr -= quicksum(fee * instance.size[j] * instance.x[j] for j in names)
        return instance

    def _verify(self, instance: ConcreteModel, columns: Columns) -> None:
        """A coefficient function that disagrees with its model would misprice every column without a sign."""
        if not all(variable.is_continuous() for variable in instance.component_data_objects(Var)):
            raise IsoptError("A master's variables must be continuous unless model.integer is 1, or it has no duals.")
        given = self.coefficients(columns)
        components = {c.name: c for c in instance.component_objects(Constraint, active=True)}
        if unknown := (set(given) | set(self.formulation.search_only)) - set(components):
            raise unknown_choice("constraint of the master", unknown.pop(), components)
        for name, component in components.items():
            rows = rows_of(component)
            present = [number for number, row in enumerate(rows) if row is not None]
            written = linear_rows([rows[k] for k in present], first=instance.x.values()).matrix[:, : len(columns)].T
            claimed = sparse.csr_array(given.get(name, (len(columns), len(rows))))
            if claimed.shape != (len(columns), len(rows)) or (abs(claimed[:, present] - written).data > 1e-7).any():
                raise IsoptError(
                    f"The master's coefficients for {name!r} are missing or differ from the model's: "
                    "give them with Master.with_coefficients, as the constraint is written."
                )
        self._verified = True
