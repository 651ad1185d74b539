"""A user's linear constraints on which rows are kept, as the matrix that the fast medoids solver works with."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Objective
from scipy import sparse

from isopt.core import Array, Floats, Ints
from isopt.solvers import MatrixForm, linear_rows, linear_terms

CLOSED = -1
FREE = 0
OPEN = 1
ROUNDING = 1e-9  # the share of its terms' size by which a constraint may be broken


@dataclass(frozen=True, eq=False)
class RowConstraints:
    """At most `k` rows are kept, with all that are OPEN in `states` and none that are CLOSED.

    They satisfy `lower <= matrix @ a <= upper`, where a_i is 1 for a kept row. The matrix has no lines if forced rows,
    banned rows and the size are the only limits.
    """

    k: int
    states: Array
    matrix: sparse.csr_array
    lower: Floats
    upper: Floats

    @classmethod
    def none(cls, n_rows: int, k: int) -> RowConstraints:
        """Any k rows may be kept."""
        return cls(k, np.zeros(n_rows, np.int8), sparse.csr_array((0, n_rows)), np.empty(0), np.empty(0))

    @classmethod
    def of(cls, form: MatrixForm, k: int) -> RowConstraints:
        """Simplify a feasible program from `program_on_rows`.

        A constraint on one row forces or bans it, and one that counts all rows lowers k. The others are scaled.
        """
        n_rows = len(form.costs)
        matrix = form.matrix.copy()
        matrix.eliminate_zeros()
        n_terms = np.diff(matrix.indptr)

        states = np.where(form.lower > 0, OPEN, np.where(form.upper < 1, CLOSED, FREE)).astype(np.int8)
        single = np.flatnonzero(n_terms == 1)
        rows, coefficients = matrix.indices[matrix.indptr[single]], matrix.data[matrix.indptr[single]]
        lowest = form.row_lower[single] - ROUNDING * abs(coefficients)
        highest = form.row_upper[single] + ROUNDING * abs(coefficients)
        states[rows[(lowest > 0) | (highest < 0)]] = OPEN
        states[rows[(lowest > coefficients) | (highest < coefficients)]] = CLOSED

        counts_all = (matrix == 1).sum(axis=1) == n_rows
        most = form.row_upper[counts_all].min(initial=min(k, int(np.count_nonzero(states != CLOSED))))
        k = math.floor(most * (1 + ROUNDING))

        forced = matrix @ (states == OPEN)
        least_activity = forced + matrix.minimum(0) @ (states == FREE)
        most_activity = forced + matrix.maximum(0) @ (states == FREE)
        can_fail = (n_terms > 1) & ((least_activity < form.row_lower) | (most_activity > form.row_upper))
        if not (can_fail & ~counts_all).any():  # Then k rows are best, and meet any lower limit on the size.
            return replace(cls.none(n_rows, k), states=states)

        lines = np.flatnonzero(can_fail)
        matrix = sparse.csr_array(sparse.vstack([matrix[lines], np.ones((1, n_rows))]))
        typical = [np.median(abs(line)) for line in np.split(matrix.data, matrix.indptr[1:-1])]
        scales = 2.0 ** -np.round(np.log2(typical))
        lower, upper = np.append(form.row_lower[lines], 1), np.append(form.row_upper[lines], k)
        return cls(k, states, sparse.csr_array(sparse.diags_array(scales) @ matrix), scales * lower, scales * upper)

    @property
    def has_matrix(self) -> bool:
        """Whether some constraint ties several rows together, as a quota or a budget does."""
        return len(self.lower) > 0

    @cached_property
    def by_row(self) -> sparse.csr_array:
        """The transposed matrix, whose line i holds row i's coefficients."""
        return sparse.csr_array(self.matrix.T)

    def room(self, rows: Ints) -> tuple[Floats, Floats]:
        """How far each line of the matrix may fall and rise from its value at these rows."""
        kept = np.bincount(rows, minlength=len(self.states))
        activity = self.matrix @ kept
        rounding = ROUNDING * (self._sizes @ kept) + 1e-12
        return activity - self.lower + rounding, self.upper - activity + rounding

    def allow(self, rows: Ints) -> bool:
        """Whether these distinct rows may be the selection."""
        states = self.states[rows]
        has_forced_rows = np.count_nonzero(states == OPEN) == np.count_nonzero(self.states == OPEN)
        if not (0 < len(rows) <= self.k and has_forced_rows) or (states == CLOSED).any():
            return False
        return all((room >= 0).all() for room in self.room(rows))

    def program(self, rows: Ints, costs: Floats) -> MatrixForm:
        """The integer program that chooses among these rows at these costs. They must include the forced rows."""
        states = self.states[rows]
        bounds = (states == OPEN).astype(float), (states != CLOSED).astype(float)
        matrix = sparse.csr_array(self.by_row[rows].T)
        return MatrixForm(costs, matrix, self.lower, self.upper, *bounds, np.ones(len(rows), bool))

    @cached_property
    def _sizes(self) -> sparse.csr_array:
        return abs(self.matrix)


def program_on_rows(instance: ConcreteModel) -> MatrixForm | None:
    """The constraints of a medoids instance as a program in its a_i alone, with no costs.

    It is None if the user changed the objective or the distances, or if a constraint has any other variable.
    """
    cuts = instance.component("reaches_a_medoid")
    if cuts is None or not cuts.active or not _minimises_distances(instance):
        return None
    price_out = instance.component("price_out")
    copies = [instance.a] if price_out is None else [instance.a, price_out.a]
    variables = [a[i] for a in copies for i in instance.instances]
    if price_out is not None:
        instance.same_rows.deactivate()  # The two copies of each a_i are merged below.
        for absent in instance.absent_rows:
            price_out.a[absent].fix(0)
    cuts.deactivate()
    rows = linear_rows(list(instance.component_data_objects(Constraint, active=True)), first=variables)
    if len(rows.variables) > len(variables) or not all(a.is_integer() for a in variables):
        return None

    n_rows = len(instance.instances)
    merged = rows.matrix @ sparse.vstack([sparse.eye_array(n_rows)] * len(copies))
    bounds = np.array([(a.value, a.value) if a.fixed else a.bounds for a in variables], float).reshape(-1, n_rows, 2)
    lower, upper = bounds[..., 0].max(axis=0), bounds[..., 1].min(axis=0)
    zeros = np.zeros(n_rows)
    return MatrixForm(zeros, sparse.csr_array(merged), rows.lower, rows.upper, lower, upper, np.ones(n_rows, bool))


def _minimises_distances(instance: ConcreteModel) -> bool:
    """Whether the objective is still the plain sum of `reach`, which has no bounds but 0."""
    [objective] = instance.component_data_objects(Objective, active=True)
    terms = linear_terms(objective.expr, objective)
    reach = list(instance.reach.values())
    is_their_sum = set(map(id, terms.linear_vars)) == set(map(id, reach)) and set(terms.linear_coefs) == {1}
    return is_their_sum and not terms.constant and all(x.bounds == (0, None) and x.is_continuous() for x in reach)
