"""The Lagrangian relaxation of medoids: what each centre is worth at given duals, and the bound that follows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isopt.core import Array, Clock, Floats, Ints, compiled
from isopt.exact._neighbours import Neighbours

CLOSED = -1
FREE = 0
OPEN = 1
_MEMORY = 0.9  # the share of the last direction in the next
_PATIENCE = 10  # steps without a better bound, after which the step shrinks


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
        """How many of the free rows become centres."""
        return self.k - len(self.open)

    @property
    def is_decided(self) -> bool:
        return self.n_wanted in (0, len(self.free))

    def deciding(self, rows: Ints | int, state: int) -> Centres:
        states = self.states.copy()
        states[rows] = state
        return Centres(self.k, states)

    def best(self, worths: Floats) -> Ints:
        """The open centres, and the free ones of least worth."""
        if not self.n_wanted:
            return self.open
        wanted = np.argpartition(worths[self.free], self.n_wanted - 1)[: self.n_wanted]
        return np.concatenate([self.open, self.free[wanted]])

    def fixed(self, duals: Floats, worths: Floats, to_beat: float) -> Centres:
        """Reduced-cost fixing: decide each row whose other choice would lift the bound above `to_beat`."""
        by_worth = self.free[np.argsort(worths[self.free])]
        taken = by_worth[: self.n_wanted]
        left = by_worth[self.n_wanted :]
        room = to_beat - duals.sum() - worths[self.open].sum() - worths[taken].sum()
        too_dear = left[worths[left] - worths[taken[-1]] > room]
        too_good = taken[worths[left[0]] - worths[taken] > room]
        return self.deciding(too_dear, CLOSED).deciding(too_good, OPEN)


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
            worths = _pair_worths(starts, rows, costs, trial)
            chosen = self.centres.best(worths)
            bound = trial.sum() + worths[chosen].sum()
            unserved = _unserved(starts, rows, costs, trial, chosen)

            memory = _MEMORY if self.bound > -np.inf else 0.0
            direction += (1 - memory) * (unserved - direction)
            self.shares *= memory
            self.shares[chosen] += 1 - memory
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
def centre_worths(order: Ints, costs: Floats, duals: Floats) -> Floats:
    """v_l = sum_i min(d_il - u_i, 0), for every centre l."""
    worths = np.zeros(len(order))
    for i in range(len(order)):
        for place in range(len(order)):
            if costs[i, place] >= duals[i]:
                break
            worths[order[i, place]] += costs[i, place] - duals[i]
    return worths


@compiled
def _near_pairs(order: Ints, costs: Floats, duals: Floats, states: Array) -> tuple[Ints, Ints, Floats, Floats]:
    """By centre, the rows that it may serve while each dual stays under its ceiling, with their costs.

    A ceiling lies some centres beyond the present dual, and never beyond an open centre.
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
def _pair_worths(starts: Ints, rows: Ints, costs: Floats, duals: Floats) -> Floats:
    worths = np.empty(len(duals))
    for centre in range(len(duals)):
        worth = 0.0
        for pair in range(np.uint64(starts[centre]), np.uint64(starts[centre + 1])):
            saving = costs[pair] - duals[rows[pair]]
            worth += saving - abs(saving)  # twice min(saving, 0), without a branch
        worths[centre] = worth / 2
    return worths


@compiled
def _unserved(starts: Ints, rows: Ints, costs: Floats, duals: Floats, chosen: Ints) -> Floats:
    """The subgradient: 1 less the number of chosen centres that take each row."""
    unserved = np.ones(len(duals))
    for centre in chosen:
        for pair in range(starts[centre], starts[centre + 1]):
            unserved[rows[pair]] -= costs[pair] < duals[rows[pair]]
    return unserved
