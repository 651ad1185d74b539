"""The Lagrangian relaxation of medoids, and the subgradient steps that raise its bound.

The constraints "every row is served" are relaxed with duals u. A centre l then serves the rows with d_il < u_i, and has
the value v_l = sum_i min(d_il - u_i, 0). For any u, sum u plus the values of the best centres is a lower bound.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from isopt.core import Array, Clock, Floats, Ints, compiled
from isopt.exact._centres import Centres
from isopt.exact._constraints import CLOSED, OPEN
from isopt.exact._neighbours import Neighbours

_MEMORY = 0.9  # the share of the last direction in the next
_PATIENCE = 10  # steps without a better bound, after which the step shrinks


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
