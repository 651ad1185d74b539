"""The Lagrangian subproblem of medoids: given the value v_l of each centre, which centres are best?

    min  sum_l v_l a_l
    s.t. the decisions of a node of the tree, sum_l a_l <= k, and the user's constraints on a

Without constraints the answer is the k least values. With them, the linear relaxation stands in for the problem.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from isopt.core import Array, Floats, Ints
from isopt.exact._constraints import CLOSED, FREE, OPEN, RowConstraints
from isopt.solvers import MatrixForm, RepeatedProgram

_LARGEST_VALUE = 100.0  # as the solver sees it
_PENALTY = 1e7  # for each unit by which a constraint is broken, on that scale


class Relaxed(NamedTuple):
    """The subproblem's solution: some centres, the share of each, and a value that no choice of centres lies below."""

    centres: Ints
    shares: Floats
    bound: float


@dataclass(frozen=True, eq=False)
class Centres:
    """Which rows must be centres at a node of the tree, and which must not."""

    k: int
    states: Array  # CLOSED, FREE or OPEN, for each row

    @cached_property
    def open(self) -> Ints:
        return np.flatnonzero(self.states == OPEN)

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(self.states == FREE)

    @property
    def n_wanted(self) -> int:
        """How many of the free rows may still become centres."""
        return self.k - len(self.open)

    @property
    def only_choice(self) -> Ints | None:
        """The centres, if the decisions have left nothing to choose."""
        if self.n_wanted <= 0:
            return self.open
        return np.flatnonzero(self.states != CLOSED) if self.n_wanted >= len(self.free) else None

    def deciding(self, rows: Ints | int, state: int) -> Self:
        """These decisions, and this state for these rows."""
        states = self.states.copy()
        states[rows] = state
        return replace(self, states=states)

    def best(self, values: Floats) -> Ints:
        """The open centres, and the free ones of least value."""
        if not self.n_wanted:
            return self.open
        wanted = np.argpartition(values[self.free], self.n_wanted - 1)[: self.n_wanted]
        return np.concatenate([self.open, self.free[wanted]])

    def relaxed(self, values: Floats) -> Relaxed:
        """Solve the subproblem."""
        best = self.best(values)
        return Relaxed(best, np.ones(len(best)), values[best].sum())

    def fixed(self, values: Floats, limit: float) -> Self:
        """Reduced-cost fixing: decide each row whose other choice would lift the subproblem's value above `limit`."""
        by_value = self.free[np.argsort(values[self.free])]
        taken = by_value[: self.n_wanted]
        left = by_value[self.n_wanted :]
        room = limit - values[self.open].sum() - values[taken].sum()
        too_dear = left[values[left] - values[taken[-1]] > room]
        too_good = taken[values[left[0]] - values[taken] > room]
        return self.deciding(too_dear, CLOSED).deciding(too_good, OPEN)


@dataclass(frozen=True, eq=False)
class ConstrainedCentres(Centres):
    """A node under quotas, budgets or other constraints that tie rows together. Fewer than k centres may be best.

    The solver only suggests Lagrange multipliers for the constraints. The bound is worked out here, and holds for any
    multipliers. Its program may break a constraint at a high price, so an infeasible node just has a huge bound.
    """

    constraints: RowConstraints

    @property
    def only_choice(self) -> Ints | None:
        return self.open if self.n_wanted <= 0 or not len(self.free) else None

    def relaxed(self, values: Floats) -> Relaxed:
        return self._solved(values)[0]

    def fixed(self, values: Floats, limit: float) -> Self:
        relaxed, reduced_costs = self._solved(values)
        is_decided = abs(reduced_costs) > limit - relaxed.bound
        too_dear = self.free[is_decided & (reduced_costs > 0)]
        too_good = self.free[is_decided & (reduced_costs < 0)]
        return self.deciding(too_dear, CLOSED).deciding(too_good, OPEN)

    def _solved(self, values: Floats) -> tuple[Relaxed, Floats]:
        """The relaxation's solution, and the reduced cost of each free row."""
        lower, upper = self._limits
        costs = values[self.free]
        unit = (abs(costs).max(initial=0.0) or 1.0) / _LARGEST_VALUE
        x, duals = self._program.solve(np.concatenate([costs / unit, np.full(2 * len(lower), _PENALTY)]))

        limits = np.where(duals > 0, lower, upper)
        is_usable = np.isfinite(limits) & np.isfinite(duals)
        multipliers = unit * np.where(is_usable, duals, 0.0)
        reduced_costs = costs - self._coefficients @ multipliers
        products = multipliers[is_usable] * limits[is_usable]
        rounding = 1e-14 * abs(products).sum()
        bound = values[self.open].sum() + products.sum() + np.minimum(reduced_costs, 0).sum() - rounding

        taken = np.flatnonzero(x[: len(costs)] > 1e-9)
        shares = np.concatenate([np.ones(len(self.open)), x[taken]])
        return Relaxed(np.concatenate([self.open, self.free[taken]]), shares, bound), reduced_costs

    @cached_property
    def _coefficients(self) -> sparse.csr_array:
        """A line for each free row."""
        return self.constraints.by_row[self.free]

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """What the open centres leave of each constraint's limits."""
        used = self.constraints.matrix @ (self.states == OPEN)
        return self.constraints.lower - used, self.constraints.upper - used

    @cached_property
    def _program(self) -> RepeatedProgram:
        """Its variables are the free rows' shares, and then each constraint's shortfall and excess."""
        each = sparse.eye_array(len(self.constraints.lower))
        matrix = sparse.csr_array(sparse.hstack([self._coefficients.T, each, -each]))
        zeros = np.zeros(matrix.shape[1])
        upper = np.where(np.arange(len(zeros)) < len(self.free), 1.0, np.inf)
        return RepeatedProgram(MatrixForm(zeros, matrix, *self._limits, zeros, upper, zeros.astype(bool)))
