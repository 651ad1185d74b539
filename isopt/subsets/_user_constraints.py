"""What a user added to the price-out model: constraints, variables of their own, and terms in the objective."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Objective, quicksum
from scipy import sparse

from isopt.core import Bools, Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.models import OWN_CONSTRAINTS
from isopt.solvers import ConstraintRows, Solver, linear_rows, linear_terms
from isopt.subsets._diagnosis import TOLERANCE, added_constraints

SOLVER_SECONDS = 60.0  # for one integer program
_LEAST_COEFFICIENT = 100 * TOLERANCE
_CELLS = 1 << 22  # values of constraints held at a time


class UserConstraints:
    """The constraints that a user added, read from a price-out instance over all rows.

    Those on the rows alone are checked by a matrix product. Those with variables of their own take a solve.

    Attributes
    ----------
    required, banned
        The rows that every selection must and must not have.
    choices
        The user's own variables that are not fixed: only the integer ones, if there are any.
    """

    def __init__(self, instance: ConcreteModel, column_only: tuple[str, ...], solver: Solver) -> None:
        self._instance = instance
        self._column_only = column_only
        self._solver = solver
        self._n_rows = len(instance.a)
        self._solved: dict[tuple[int, bool], bool] = {}  # whether it is feasible, by column key and `as_selection`

        added = added_constraints(instance, OWN_CONSTRAINTS)
        if unknown := set(column_only) - set(added):
            raise IsoptError(f"column_only names {unknown.pop()!r}, which was not added to the price-out model.")
        binding = [component for name, component in added.items() if name not in column_only]
        self._constraints = [row for component in added.values() for row in component.values() if row.active]
        self._column_rows = linear_rows(self._constraints, first=instance.a.values())
        self._selection_rows = _rows_of(binding, instance)
        self.required, self.banned = _forced_rows(self._selection_rows, self._n_rows)
        self._variables = self._column_rows.variables[self._n_rows :]
        self.choices = [variable for variable in self._variables if variable.is_integer()] or self._variables

    def require_sizeable(self) -> None:
        """Refuse a constraint whose coefficients are so small that the absolute tolerance would hide a breach."""
        largest = np.zeros(self._column_rows.matrix.shape[0])
        matrix = self._column_rows.matrix.tocoo()
        np.maximum.at(largest, matrix.row, abs(matrix.data))
        if len(tiny := np.flatnonzero((largest > 0) & (largest < _LEAST_COEFFICIENT))):
            raise IsoptError(
                f"The constraint {self._constraints[tiny[0]].name!r} has no coefficient above {largest[tiny[0]]:.1g}, "
                "which the search cannot tell from 0: multiply both its sides by a power of ten."
            )

    def needs_solver(self, as_selection: bool = False) -> bool:
        """Whether the constraints have variables of their own, so that checking a column takes a solve."""
        return len(self._rows(as_selection).variables) > self._n_rows

    def hold_on_rows(self, columns: Columns, as_selection: bool) -> Bools:
        """Which columns have the forced rows, and satisfy the constraints that have no variable of their own."""
        rows = self._rows(as_selection)
        matrix = rows.matrix[:, : self._n_rows]
        is_on_rows_alone = np.diff(rows.matrix[:, self._n_rows :].indptr) == 0
        lower = rows.lower - TOLERANCE
        upper = rows.upper + TOLERANCE
        forced = matrix @ self.required
        free = ~(self.required | self.banned)
        can_fail = (forced + matrix.minimum(0) @ free < lower) | (forced + matrix.maximum(0) @ free > upper)
        checked = np.flatnonzero(can_fail & is_on_rows_alone)

        members = columns.matrix()
        hold = (columns.total(self.required) == self.required.sum()) & (columns.total(self.banned) == 0)
        for some in np.array_split(checked, len(checked) * len(columns) // _CELLS + 1):
            values = (members @ matrix[some].T).toarray()
            hold &= ((values >= lower[some]) & (values <= upper[some])).all(axis=1)
        return hold

    def upper_limits(self) -> tuple[sparse.csr_array, Floats]:
        """The constraints on several rows and no other variable, as `matrix @ a <= limits`."""
        rows = self._column_rows
        matrix = rows.matrix[:, : self._n_rows]
        is_plain = (np.diff(rows.matrix[:, self._n_rows :].indptr) == 0) & (np.diff(matrix.indptr) > 1)
        above = np.flatnonzero(is_plain & np.isfinite(rows.upper))
        below = np.flatnonzero(is_plain & np.isfinite(rows.lower))
        stacked = sparse.csr_array(sparse.vstack([matrix[above], -matrix[below]]))
        return stacked, np.concatenate([rows.upper[above], -rows.lower[below]])

    def fewest_rows(self) -> int:
        """The fewest rows that can satisfy the most demanding of the `upper_limits`."""
        matrix, limits = self.upper_limits()
        lines = (np.sort(matrix[[k]].data) for k in np.flatnonzero(limits < 0))
        needs = (
            np.argmax(np.cumsum(line) <= limit + TOLERANCE) + 1
            for line, limit in zip(lines, limits[limits < 0], strict=True)
        )
        return int(max(needs, default=0))

    def known_feasibility(self, key: int, as_selection: bool) -> bool | None:
        """Whether the column with this key satisfies all constraints, if that is known."""
        return self._solved.get((key, False)) or self._solved.get((key, as_selection))

    def solve_feasibility(self, rows: Ints, key: int, as_selection: bool) -> bool:
        """Whether the user's own variables can take values that suit these rows."""
        instance = self._instance
        members = set(rows.tolist())
        for i, variable in instance.a.items():
            variable.fix(int(i in members))
        for name in OWN_CONSTRAINTS:
            instance.component(name).deactivate()
        for name in self._column_only:
            component = instance.component(name)
            component.deactivate() if as_selection else component.activate()
        self._solved[key, as_selection] = self._solver.solve(instance, SOLVER_SECONDS) in ("optimal", "feasible")
        return self._solved[key, as_selection]

    def mark_feasible(self, columns: Columns) -> None:
        """Note that these columns are known to be feasible, so that they take no solve."""
        self._solved.update({(key, False): True for key in columns.keys().tolist()})

    def chosen_values(self, solved: ConcreteModel) -> dict[Any, float]:
        """The values of `choices` in another instance, by name and index."""
        values = {}
        for choice in self.choices:
            name = choice.parent_component().name
            value = solved.find_component(name)[choice.index()].value or 0
            values[name, choice.index()] = round(value) if choice.is_integer() else round(value, 9)
        return values

    def total_of_variables(self, other: ConcreteModel) -> Any:
        """The sum, in another instance, of those of the user's own variables that have a lower bound."""
        return quicksum(other.find_component(variable) for variable in self._variables if variable.lb is not None)

    def _rows(self, as_selection: bool) -> ConstraintRows:
        return self._selection_rows if as_selection else self._column_rows


def objective_term(instance: ConcreteModel, ranks: Floats) -> tuple[Floats, bool]:
    """What the objective adds to each row's rank less price, and whether it has other variables too."""
    objectives = list(instance.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise IsoptError("A price-out model needs one objective: delete estimated_reduced_cost if you replace it.")
    [objective] = objectives
    terms = linear_terms(objective.expr, objective)
    sign = -1 if objective.is_minimizing() else 1
    gains = {id(variable): sign * gain for variable, gain in zip(terms.linear_vars, terms.linear_coefs, strict=True)}
    on_rows = np.array([gains.pop(id(a), rank * a.fixed) for a, rank in zip(instance.a.values(), ranks, strict=True)])
    return np.round(on_rows - ranks, 12), bool(gains)


def fix(instance: ConcreteModel, values: Mapping[Any, float]) -> None:
    """Fix variables that are given by their component's name and their index."""
    for (name, index), value in values.items():
        instance.find_component(name)[index].fix(value, skip_validation=True)


def _rows_of(components: list[Any], instance: ConcreteModel) -> ConstraintRows:
    rows = [row for component in components for row in component.values() if row.active]
    return linear_rows(rows, first=instance.a.values())


def _forced_rows(rows: ConstraintRows, n_rows: int) -> tuple[Bools, Bools]:
    """The rows that a bound, or a constraint on that row alone, forces in and out."""
    lower, upper = np.array([(a.value, a.value) if a.fixed else a.bounds for a in rows.variables[:n_rows]], float).T
    matrix = rows.matrix
    for number in np.flatnonzero(np.diff(matrix.indptr) == 1):
        i = matrix.indices[matrix.indptr[number]]
        coefficient = matrix.data[matrix.indptr[number]]
        if i < n_rows:
            low, high = sorted([rows.lower[number] / coefficient, rows.upper[number] / coefficient])
            lower[i] = max(lower[i], low)
            upper[i] = min(upper[i], high)
    return lower > TOLERANCE, upper < 1 - TOLERANCE
