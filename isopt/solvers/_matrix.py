"""Linear Pyomo models as sparse matrices, and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Integers, Objective, Reals, Var, maximize
from pyomo.core.expr import LinearExpression
from pyomo.repn import generate_standard_repn
from scipy import sparse

from isopt.core import Bools, Floats, Ints, IsoptError


@dataclass(frozen=True)
class ConstraintRows:
    """`lower <= matrix @ variables <= upper`. Fixed variables count as constants."""

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    variables: list[Any]


def linear_rows(constraints: Sequence[Any], first: Iterable[Any] = ()) -> ConstraintRows:
    """The constraints over the variables `first`, followed by any others that occur in them."""
    variables = {id(variable): variable for variable in first}
    positions = {key: position for position, key in enumerate(variables)}
    values: list[float] = []
    indices: list[int] = []
    starts, bounds = [0], np.empty((2, len(constraints)))
    for number, constraint in enumerate(constraints):
        terms = linear_terms(constraint.body, constraint)
        for variable in terms.linear_vars:
            variables[id(variable)] = variable
            indices.append(positions.setdefault(id(variable), len(positions)))
        values.extend(terms.linear_coefs)
        starts.append(len(values))
        bounds[:, number] = np.subtract(limits(constraint.lb, constraint.ub), terms.constant)
    shape = len(constraints), len(variables)
    matrix = sparse.csr_array((np.array(values, dtype=float), np.array(indices, dtype=int), starts), shape=shape)
    return ConstraintRows(matrix, bounds[0], bounds[1], list(variables.values()))


def linear_terms(expression: Any, owner: Any) -> Any:
    terms = generate_standard_repn(expression, quadratic=False)
    if not terms.is_linear():
        raise IsoptError(f"{owner.name!r} is not linear: rewrite it with linear terms and, if needed, new variables.")
    return terms


def limits(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


@dataclass(frozen=True, eq=False)
class MatrixForm:
    """Minimise `costs @ x` subject to `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`."""

    costs: Floats
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    is_integer: Bools

    def instance(self, variables: Sequence[Any] | None = None, rows: Sequence[Any] | None = None) -> ConcreteModel:
        """The same program in Pyomo. `x` and `rows` are indexed by these names, or else by position."""
        variables = range(len(self.costs)) if variables is None else variables
        rows = range(len(self.row_lower)) if rows is None else rows
        model = ConcreteModel()
        model.x = Var(variables)
        x = list(model.x.values())
        for variable, lower, upper, is_integer in zip(x, self.lower, self.upper, self.is_integer, strict=True):
            variable.domain = Integers if is_integer else Reals
            variable.bounds = _finite(lower), _finite(upper)
        model.cost = Objective(expr=LinearExpression(linear_coefs=self.costs.tolist(), linear_vars=x))
        positions = {name: i for i, name in enumerate(rows)}
        model.rows = Constraint(rows, rule=lambda m, name: self._relation(positions[name], x))
        return model

    def part(self, rows: Ints, columns: Ints) -> MatrixForm:
        """The program of these rows and variables alone."""
        matrix = self.matrix[rows][:, columns].sorted_indices()
        of_columns = (self.lower[columns], self.upper[columns], self.is_integer[columns])
        return MatrixForm(self.costs[columns], matrix, self.row_lower[rows], self.row_upper[rows], *of_columns)

    def in_units(self, row_sizes: Floats, sizes: Floats, unit: float) -> MatrixForm:
        """The same program, with each row, each variable and the cost measured in these units."""
        matrix = self.matrix.copy()
        matrix.data *= sizes[matrix.indices] / np.repeat(row_sizes, np.diff(matrix.indptr))
        of_rows = (matrix, self.row_lower / row_sizes, self.row_upper / row_sizes)
        return MatrixForm(self.costs * sizes / unit, *of_rows, self.lower / sizes, self.upper / sizes, self.is_integer)

    def is_feasible(self, x: Floats) -> bool:
        """Whether x meets every bound and row, up to a small share of the size of that row's terms.

        The terms of integer variables are exact but for rounding. Continuous ones have a solver's tolerance, and
        count as having a size of at least 1, which is theirs once the program is scaled.
        """
        errors = np.where(self.is_integer, 1e-9 * abs(x), 1e-6 * np.maximum(abs(x), 1))
        activity = self.matrix @ x
        allowed = abs(self.matrix) @ errors + 1e-12 * abs(self.matrix).sum(axis=1)
        meets_rows = (activity >= self.row_lower - allowed) & (activity <= self.row_upper + allowed)
        meets_bounds = (x >= self.lower - errors) & (x <= self.upper + errors)
        return bool(meets_rows.all() and meets_bounds.all() and (x == x.round())[self.is_integer].all())

    def _relation(self, i: int, x: list[Any]) -> Any:
        """Row i between its limits, as a Pyomo rule returns it. A row without terms or limits is skipped."""
        entries = slice(self.matrix.indptr[i], self.matrix.indptr[i + 1])
        used = [x[j] for j in self.matrix.indices[entries]]
        lower, upper = _finite(self.row_lower[i]), _finite(self.row_upper[i])
        if not used or (lower is None and upper is None):
            return Constraint.Skip
        body = LinearExpression(linear_coefs=self.matrix.data[entries].tolist(), linear_vars=used)
        return body == lower if lower == upper else (lower, body, upper)


@dataclass(frozen=True, eq=False)
class MatrixModel:
    """A Pyomo instance as a `MatrixForm`. Its objective is `constant + direction * form.costs @ x`."""

    instance: ConcreteModel
    form: MatrixForm
    variables: list[Any]
    constraints: list[Any]
    constant: float
    direction: int  # 1 if the instance minimises, and -1 if it maximises

    @classmethod
    def of(cls, instance: ConcreteModel) -> MatrixModel:
        constraints = list(instance.component_data_objects(Constraint, active=True))
        [objective] = instance.component_data_objects(Objective, active=True)
        terms = linear_terms(objective.expr, objective)
        rows = linear_rows(constraints, first=terms.linear_vars)
        direction = -1 if objective.sense == maximize else 1
        costs = np.zeros(len(rows.variables))
        costs[: len(terms.linear_coefs)] = terms.linear_coefs
        lower, upper = np.array([limits(*x.bounds) for x in rows.variables], dtype=float).reshape(-1, 2).T
        is_integer = np.array([variable.is_integer() for variable in rows.variables], dtype=bool)
        form = MatrixForm(direction * costs, rows.matrix, rows.lower, rows.upper, lower, upper, is_integer)
        return cls(instance, form, rows.variables, constraints, float(terms.constant), direction)

    def load(self, x: Floats) -> None:
        """Give the instance's variables these values."""
        for variable, value in zip(self.variables, x.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)


def _finite(limit: float) -> float | None:
    """A limit as Pyomo takes it, with None for an infinite one."""
    return float(limit) if np.isfinite(limit) else None
