"""Masters that a user wrote: with constraints of their own, and with an objective of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pyomo.core import (
    AbstractModel,
    BuildAction,
    ConcreteModel,
    Constraint,
    NonNegativeIntegers,
    Var,
    maximize,
    quicksum,
    value,
)
from scipy import sparse

from isopt.colgen import MasterSolution, objective_of, rows_of
from isopt.core import Clock, Floats, InfeasibleError, Ints, IsoptError, unknown_choice
from isopt.data import Columns
from isopt.models import Master, instantiate
from isopt.solvers import Solver, linear_rows, linear_terms
from isopt.subsets._diagnosis import TOLERANCE, Slack, added_constraints, conflict_error, slacks_of
from isopt.subsets._master import SubsetMaster, column_data
from isopt.subsets._store import Incumbent, SubsetStore
from isopt.subsets._user_constraints import SOLVER_SECONDS

_TIE = 1e-9


class MasterObjective:
    """The objective of a user's master, without the fee. It is read from the model, so a term may take any form.

    Attributes
    ----------
    score_weight
        The factor on `score[j] * x[j]`.
    is_score
        Whether the objective is the sum of `score[j] * x[j]` and nothing else.
    """

    def __init__(self, model: AbstractModel, row_data: pd.DataFrame, budget: int) -> None:
        self._model = model.clone()
        if not model.component_map(BuildAction):  # which might refer to the constraints
            for constraint in list(self._model.component_objects(Constraint, descend_into=False)):
                self._model.del_component(constraint)
        self._row_data = row_data
        self._budget = budget

        everything = np.arange(len(row_data))
        probes = Columns.of([everything, everything, everything[::2], everything[:1]], len(row_data))
        scores = np.array([1.0, 0.5, 1.0, 1.0])
        coefficients, has_other_variables = self._read(probes, scores)
        self.score_weight = float(coefficients[0] - coefficients[1]) / 0.5
        self._has_term_on_x = not np.allclose(coefficients, scores, rtol=0, atol=1e-12)
        self.is_score = not (has_other_variables or self._has_term_on_x)

    def coefficients(self, columns: Columns, scores: Floats) -> Floats:
        """The coefficient of each column's `x[j]`."""
        return self._read(columns, scores)[0] if self._has_term_on_x and len(columns) else scores

    @cached_property
    def row_charges(self) -> Floats:
        """What the terms on `x[j]` charge for each row, beyond what they charge for any column."""
        n_rows = len(self._row_data)
        if not self._has_term_on_x:
            return np.zeros(n_rows)
        pair_then_single = Columns.of([[0, 1], *np.arange(n_rows)[:, None]], n_rows)
        pair, *singles = self.coefficients(pair_then_single, np.ones(n_rows + 1))
        for_any_column = singles[0] + singles[1] - pair
        return np.round(for_any_column - np.array(singles), 12)

    def _read(self, columns: Columns, scores: Floats) -> tuple[Floats, bool]:
        """The coefficients of `x`, and whether the objective has other variables too."""
        data = column_data(self._model, columns, scores, list(range(len(columns))))
        instance = instantiate(self._model, data | {"budget": self._budget, "parts": []}, self._row_data)
        objective = objective_of(instance)
        if objective.sense != maximize:
            raise IsoptError("A master must maximise its objective: negate it, and give it sense=maximize.")
        terms = linear_terms(objective.expr, objective)
        by_variable = dict(zip(map(id, terms.linear_vars), terms.linear_coefs, strict=True))
        coefficients = np.array([by_variable.pop(id(x), 0.0) for x in instance.x.values()], dtype=float)
        return coefficients, bool(by_variable)


class UserMaster(SubsetMaster):
    """A master with a user's constraints, which also bind the final combination and so may refuse a column."""

    def __init__(
        self,
        master: Master,
        row_data: pd.DataFrame,
        solver: Solver,
        budget: int,
        fee: float,
        unit: float,
        model_objective: MasterObjective,
    ) -> None:
        super().__init__(master, row_data, solver, budget, fee, unit)
        self._model_objective = model_objective
        self._is_verified = False
        self._permitted: dict[tuple[int, ...], bool] = {}  # by the budget and the columns' keys
        self._unions: dict[tuple[int, ...], Columns] = {}  # the columns of each permitted union, by its rows

    def instance(self, columns: Columns, scores: Floats) -> ConcreteModel:
        instance = self._instance(columns, self._in_units(scores), np.arange(len(columns)), self.budget, integer=False)
        if not self._is_verified:
            self._verify(instance, columns)
        return instance

    def solve(self, columns: Columns, scores: Floats, clock: Clock) -> MasterSolution:
        try:
            return super().solve(columns, scores, clock)
        except InfeasibleError:
            instance = self.instance(columns, scores)
        raise conflict_error(
            instance, self.solver, added_constraints(instance, ()), subject="No mix of the initial columns"
        )

    def row_prices(self, duals: Mapping[str, Floats]) -> Floats:
        objective = self._model_objective
        return (super().row_prices(duals) + self.unit * objective.row_charges) / objective.score_weight

    def permits(self, chosen: Columns, budget: int) -> bool:
        key = (budget, *chosen.keys().tolist())
        if key not in self._permitted:
            self._permitted[key] = self._is_feasible(chosen, budget)
            if self._permitted[key] and len(chosen) > 1:
                self._unions[tuple(np.unique(chosen.rows).tolist())] = chosen
        return self._permitted[key]

    def solve_integer(self, columns: Columns, scores: Floats, seconds: float | None) -> MasterSolution | None:
        solution = super().solve_integer(columns, scores, seconds)
        if solution is not None:
            chosen = columns.take(solution.primal > 0)
            self._unions[tuple(np.unique(chosen.rows).tolist())] = chosen
        return solution

    def refusal(self, columns: Columns, max_size: int) -> InfeasibleError:
        columns = columns.take(columns.sizes <= max_size)
        if not len(columns):
            return super().refusal(columns, max_size)
        instance = self._final_instance(columns, np.ones(len(columns)), max_size)
        constraints = added_constraints(instance, ())
        instance.isopt_one_column = Constraint(expr=quicksum(instance.x.values()) == 1)
        return conflict_error(instance, self.solver, constraints, subject="No single column that was found")

    def columns_of(self, selection: Ints) -> Columns:
        return self._unions.get(tuple(selection.tolist())) or super().columns_of(selection)

    def slacks(self, selection: Ints, budget: int) -> dict[str, Slack]:
        chosen = self.columns_of(selection)
        instance = self._final_instance(chosen, np.ones(len(chosen)), budget)
        instance.x.fix(1)
        if not all(variable.fixed for variable in instance.component_data_objects(Var)):
            self.solver.solve(instance, SOLVER_SECONDS)
        instance.x.unfix()
        instance.x.domain = NonNegativeIntegers  # so that a limit on the number of columns can be broken
        return slacks_of(added_constraints(instance, ()), float(chosen.sizes.mean()))

    def _is_feasible(self, chosen: Columns, budget: int) -> bool:
        try:
            instance = self._final_instance(chosen, np.ones(len(chosen)), budget)
        except InfeasibleError:
            return False
        instance.x.fix(1)
        rows = linear_rows(list(instance.component_data_objects(Constraint, active=True)))
        if rows.variables:
            return self.solver.solve(instance, None) == "optimal"
        return bool((rows.lower <= TOLERANCE).all() and (rows.upper >= -TOLERANCE).all())

    def _final_instance(self, columns: Columns, scores: Floats, budget: int) -> ConcreteModel:
        """The integer program, with only the constraints that bind the final combination."""
        instance = self._instance(columns, scores, np.arange(len(columns)), budget, integer=True)
        for component in instance.component_objects(Constraint):
            if component.name in self.formulation.search_only:
                component.deactivate()
        return instance

    def _objective_coefficients(self, columns: Columns, scores: Floats) -> Floats:
        fees = self.fee / self.unit * columns.sizes
        return self._model_objective.coefficients(columns, self._in_units(scores)) - fees

    def _given_coefficients(self, columns: Columns) -> Mapping[str, Any]:
        try:
            given = super()._given_coefficients(columns)
        except KeyError as error:
            raise missing_fact(error) from error
        for name, matrix in given.items():
            if np.shape(matrix)[:1] != (len(columns),):
                raise IsoptError(
                    f"The master's coefficients for {name!r} have the wrong shape: give a line per column."
                )
        return given

    def _instance(self, columns: Columns, scores: Floats, included: Ints, budget: int, integer: bool) -> ConcreteModel:
        instance = super()._instance(columns, scores, included, budget, integer)
        if fee := self.fee / self.unit:
            objective_of(instance).expr -= quicksum(fee * instance.size[j] * x for j, x in instance.x.items())
        return instance

    def _model_data(self, columns: Columns, scores: Floats, included: Ints) -> dict[str, Any]:
        """The model's own fee is 0, since a user's objective need not mention it: `_instance` charges it."""
        return super()._model_data(columns, scores, included) | {"row_fee": 0}

    def _verify(self, instance: ConcreteModel, columns: Columns) -> None:
        """Refuse a coefficient function that disagrees with its model, which would silently misprice every column."""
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
            has_right_shape = claimed.shape == (len(columns), len(rows))
            if not has_right_shape or (abs(claimed[:, present] - written).data > TOLERANCE).any():
                raise IsoptError(
                    f"The master's coefficients for {name!r} are missing or differ from the model's: "
                    "give them with Master.with_coefficients, as the constraint is written."
                )
        self._is_verified = True


class ObjectiveMaster(UserMaster):
    """A user's master whose objective is more than the score, so that its integer program must compare columns."""

    greedy_candidates = 200  # each step takes a solve

    def shifted_for(self, columns: Columns, scores: Floats) -> Self:
        """The shift also makes up for the user's terms, or the master would rather choose no column at all."""
        other = super().shifted_for(columns, scores)
        if (best := other.best_of(columns, scores)) and best[1] <= 0:
            other.shift += (1 - best[1]) / self._model_objective.score_weight
        return other

    def new_store(self) -> SubsetStore:
        return SubsetStore(len(self._row_data), keeps_all=True)

    def permits_all_rows(self) -> bool:
        """Never, since the guard compares scores, and the user has asked for something else."""
        return False

    def incumbent(self, store: SubsetStore, size_limit: int, max_size: int) -> Incumbent | None:
        """The best of the last incumbent and the columns that were seen since."""
        best, n_batches = store.incumbents.get(size_limit, (None, 0))
        if batches := store.seen[n_batches:]:
            if best is not None:
                batches.insert(0, self._as_batch(best))
            columns = Columns.join(*(columns for columns, _ in batches))
            scores = np.concatenate([scores for _, scores in batches])
            within = np.flatnonzero(columns.sizes <= size_limit)
            best = None
            if winner := self.best_of(columns.take(within), scores[within]):
                j = within[winner[0]]
                best = Incumbent(columns[j].copy(), float(scores[j]))
            store.incumbents[size_limit] = best, len(store.seen)
        return best

    def improvements(self, incumbent: Incumbent | None, columns: Columns, scores: Floats) -> Iterator[int]:
        valued = None if incumbent is None else self.best_of(*self._as_batch(incumbent))
        to_beat = -np.inf if valued is None else valued[1]
        left = np.flatnonzero(~np.isnan(scores))
        while (winner := self.best_of(columns.take(left), scores[left])) and winner[1] > to_beat + _TIE:
            yield int(left[winner[0]])
            left = np.delete(left, winner[0])

    def best_of(self, columns: Columns, scores: Floats) -> tuple[int, float] | None:
        """The integer program chooses, among the columns that it permits."""
        if not len(columns):
            return None
        in_units = self._in_units(scores)
        lift = -2 * float(in_units.min(initial=0.0))  # so that no poor score is clipped into a better one
        try:
            instance = self._final_instance(columns, in_units + lift, self.budget)
        except InfeasibleError:
            return None
        instance.isopt_one_column = Constraint(expr=quicksum(instance.x.values()) == 1)
        if self.solver.solve(instance, SOLVER_SECONDS) not in ("optimal", "feasible"):
            return None
        position = int(np.argmax([x.value for x in instance.x.values()]))
        return position, value(objective_of(instance)) - self._model_objective.score_weight * lift

    def objective_of(self, selection: Ints, score: float) -> float:
        best = self.best_of(*self._as_batch(Incumbent(selection, score)))
        return np.nan if best is None else self.unit * (best[1] - self._model_objective.score_weight * self.shift)

    def _as_batch(self, incumbent: Incumbent) -> tuple[Columns, Floats]:
        return Columns.of([incumbent.rows], len(self._row_data)), np.array([incumbent.score])


def missing_fact(error: KeyError) -> IsoptError:
    return IsoptError(f"The master needs {error} for each row: pass row_data with such a column.")
