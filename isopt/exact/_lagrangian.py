"""The Lagrangian relaxation of medoids, and the subgradient steps that raise its bound.

The constraints "every row is served" are relaxed with duals u. A centre l then serves the rows with d_il < u_i, and has
the value v_l = sum_i min(d_il - u_i, 0). For any u, sum u plus the values of the best centres is a lower bound. Finding
those centres is the subproblem:

    min  sum_l v_l a_l
    s.t. the decisions of a node of the tree, sum_l a_l <= k, and the user's constraints on a

Without constraints its answer is the k least values. With them, its linear relaxation stands in for it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from isopt.core import Array, Clock, Floats, Ints, compiled
from isopt.exact._constraints import CLOSED, FREE, OPEN, RowConstraints
from isopt.exact._neighbours import Neighbours
from isopt.solvers import MatrixForm, RepeatedProgram

_LARGEST_VALUE = 100.0  # as the solver sees it
_PENALTY = 1e7  # for each unit by which a constraint is broken, on that scale
_MEMORY = 0.9  # the share of the last direction in the next
_PATIENCE = 10  # steps without a better bound, after which the step shrinks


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


def dual_total(duals: Floats) -> float:
    """The duals' part of the bound, less what rounding may add where a huge dual and a centre's value cancel."""
    return float(duals.sum() * (1 - 1e-14))


@dataclass
class Ascent:
    """Subgradient steps on the bound, along a running mean of the subgradients (Barahona and Anbil, 2000).

    They need no linear program, and bring the duals close to the full master's.
    """

    neighbours: Neighbours
    centres: Centres
    duals: Floats  # the best so far
    step: float = 0.1
    bound: float = -np.inf

    def __post_init__(self) -> None:
        self.shares = np.zeros(len(self.duals))  # how often each row was a centre of late: nearly the LP's solution
        self._direction = np.zeros(len(self.duals))

    def climb(self, target: float, n_steps: int, enough: float, clock: Clock) -> None:
        """Step towards a bound of `target`, and stop once it is past `enough`."""
        starts, rows, costs, ceilings = _near_pairs(
            self.neighbours.order, self.neighbours.costs, self.duals, self.centres.states
        )
        direction = self._direction
        trial = np.minimum(self.duals, ceilings)
        idle = 0
        for _ in range(n_steps):
            clock.check()
            values = _pair_values(starts, rows, costs, trial)
            relaxed = self.centres.relaxed(values)
            bound = dual_total(trial) + relaxed.bound
            unserved = _unserved(starts, rows, costs, trial, relaxed.centres, relaxed.shares)

            memory = _MEMORY if self.bound > -np.inf else 0.0
            direction += (1 - memory) * (unserved - direction)
            self.shares *= memory
            self.shares[relaxed.centres] += (1 - memory) * relaxed.shares
            idle += 1
            if bound > self.bound:
                self.bound = bound
                self.duals = trial
                self.step = min(self.step * (1.1 if direction @ unserved >= 0 else 1.0), 2.0)
                idle = 0
            elif idle % _PATIENCE == 0:
                self.step *= 0.66
            uphill = np.where(self.duals < ceilings, direction, np.minimum(direction, 0))
            if self.bound > enough or not uphill.any():
                return
            length = self.step * (target - self.bound) / (uphill @ uphill)
            trial = np.clip(self.duals + length * uphill, 0, ceilings)


@compiled
def centre_values(order: Ints, costs: Floats, duals: Floats) -> Floats:
    """The value v_l of every centre."""
    values = np.zeros(len(order))
    for i in range(len(order)):
        for place in range(len(order)):
            if costs[i, place] >= duals[i]:
                break
            values[order[i, place]] += costs[i, place] - duals[i]
    return values


@compiled
def _near_pairs(order: Ints, costs: Floats, duals: Floats, states: Array) -> tuple[Ints, Ints, Floats, Floats]:
    """List the pairs of a centre and a row that can matter in the next steps, so that a step need not read all pairs.

    Each row's dual gets a ceiling, which lies some centres beyond its present value, and never beyond an open centre.
    Only nearer centres can then serve the row. Gives where each centre's pairs start, their rows and their costs, and
    the ceilings.
    """
    n_rows = len(order)
    ends = np.zeros(n_rows, np.int64)
    ceilings = np.zeros(n_rows)
    starts = np.zeros(n_rows + 2, np.int64)
    for i in range(n_rows):
        spare = 4.0
        for place in range(n_rows):
            centre = order[i, place]
            if states[centre] == CLOSED:
                continue
            ends[i] = place
            spare += 0.25 if costs[i, place] <= duals[i] else -1.0
            if states[centre] == OPEN or spare < 0:
                break
        ceilings[i] = costs[i, ends[i]]
        for centre in order[i, : ends[i]]:
            starts[centre + 2] += states[centre] != CLOSED
    for centre in range(n_rows):
        starts[centre + 2] += starts[centre + 1]

    rows = np.empty(starts[-1], np.uint16)
    pair_costs = np.empty(starts[-1])
    for i in range(n_rows):
        for place in range(ends[i]):
            centre = order[i, place]
            if states[centre] != CLOSED:
                rows[starts[centre + 1]] = i
                pair_costs[starts[centre + 1]] = costs[i, place]
                starts[centre + 1] += 1
    return starts[:-1], rows, pair_costs, ceilings


@compiled
def _pair_values(starts: Ints, rows: Ints, costs: Floats, duals: Floats) -> Floats:
    """The same as `centre_values`, from the lists of `_near_pairs`."""
    values = np.empty(len(duals))
    for centre in range(len(duals)):
        value = 0.0
        for pair in range(np.uint64(starts[centre]), np.uint64(starts[centre + 1])):
            saving = costs[pair] - duals[rows[pair]]
            value += saving - abs(saving)  # twice min(saving, 0), without a branch
        values[centre] = value / 2
    return values


@compiled
def _unserved(starts: Ints, rows: Ints, costs: Floats, duals: Floats, chosen: Ints, shares: Floats) -> Floats:
    """The subgradient: 1 less the shares of the chosen centres that serve each row."""
    unserved = np.ones(len(duals))
    for centre, share in zip(chosen, shares):  # noqa: B905 (Numba has no strict zip)
        for pair in range(starts[centre], starts[centre + 1]):
            unserved[rows[pair]] -= share * (costs[pair] < duals[rows[pair]])
    return unserved
