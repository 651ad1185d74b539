"""From a master's shares to solutions of the user's model: by reading them off, and by diving.

A dive gives a block the column with the largest share, generates columns for the blocks that are left, and repeats.
With limited discrepancy (Sadykov et al., 2019), it also backs up and tries the next best columns a few times.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from isopt.colgen._certificate import Certifier
from isopt.colgen._driver import Driver
from isopt.colgen.decomposition._master import BlockMaster, Shares
from isopt.colgen.decomposition._node import Node, tightened
from isopt.colgen.decomposition._pricing import BlockPricer, master_of
from isopt.colgen.decomposition._structure import USUAL_COST, Structure
from isopt.core import Floats, Ints
from isopt.solvers import MatrixForm

WHOLE = 1e-6  # a value this near to a whole number counts as one


@dataclass(frozen=True, eq=False)
class Mixture:
    """The columns that have a share in a master's solution."""

    master: BlockMaster
    numbers: Ints
    shares: Floats
    own: Floats  # the values of the master's own variables
    objective: float
    is_feasible: bool  # whether it does without the artificial variables

    @classmethod
    def of(cls, driver: Driver) -> Mixture:
        solution = driver.solution
        assert isinstance(solution, Shares)
        used = np.flatnonzero(solution.primal > 1e-9)
        numbers = driver.store.columns.numbers[used]
        shares = solution.primal[used]
        return cls(master_of(driver), numbers, shares, solution.own, solution.objective, not solution.shortfall)

    @cached_property
    def values(self) -> Floats:
        """Each variable's value, or its total over the open blocks of a group."""
        values = self.shares @ self.master.program.pool.points(self.numbers)
        values[self.master.program.structure.own_span] = self.own
        return values

    @cached_property
    def fractional(self) -> Ints:
        """The integer variables whose values are not whole."""
        return np.flatnonzero(self.master.node.form.is_integer & (abs(self.values - self.values.round()) > WHOLE))

    def offer_to(self, certifier: Certifier) -> None:
        """Offer the solution of the compact model that this is, if it is one and would be the best."""
        if self.is_feasible and self.objective < certifier.objective and not len(self.fractional):
            x = self._by_block()
            is_whole = abs(x - x.round()) < np.where(self.master.program.structure.compact.form.is_integer, 1e-5, 1e-11)
            certifier.offer(np.where(is_whole, x.round(), x) + 0.0)

    def _by_block(self) -> Floats:
        """The values of the compact model's variables.

        A group's columns are sorted by their integer values and laid end to end, each as long as its share. Each of
        the group's blocks then takes a length of 1, and the mean of the columns in it (Vanderbeck, 2011).
        """
        structure, pool = self.master.program.structure, self.master.program.pool
        settled = np.array(self.master.node.settled, dtype=np.int64)
        numbers, shares = np.append(self.numbers, settled), np.append(self.shares, np.ones(len(settled)))
        x = np.zeros(len(structure.compact.form.costs))
        x[structure.variables] = shares @ pool.points(numbers)
        x[structure.variables[structure.own_span]] = self.own
        for number in np.flatnonzero(structure.counts > 1):
            group = structure.groups[number]
            members = np.flatnonzero(pool.groups[numbers] == number)
            points = pool.points(numbers[members])[:, group.span].toarray()
            order = np.lexsort([members, *points.T[group.form.is_integer]])[::-1]
            ends = np.append(0.0, shares[members[order]].cumsum())
            for place, block in enumerate(group.blocks):
                x[block.variables] = np.diff(np.clip(ends, place, place + 1)) @ points[order]
        return x


class _Turn(NamedTuple):
    """A step of a dive that has yet to be taken."""

    node: Callable[[], Node]  # made when its turn comes, which for most it never does
    duals: Floats  # the parent's best
    bound: float  # the parent's
    discrepancy: int  # how many more times it may pass over the best column
    passed_over: frozenset[int]


class Diver:
    """It has a driver of its own, which shares the tree's columns. `rounds` counts its effort."""

    def __init__(self, driver: Driver, pricer: BlockPricer, certifier: Certifier, on_turn: Callable[[], None]) -> None:
        self.rounds = 0
        self._driver = driver
        self._pricer = pricer
        self._certifier = certifier
        self._on_turn = on_turn
        self._was_limited = False  # whether the discrepancy has kept the present dive from trying a column

    def dive(self, start: Driver, discrepancy: int, last_round: float, is_done: Callable[[], bool]) -> bool:
        """Dive from a solved node to the bottom, and back up until `rounds` reaches `last_round`.

        It says whether to go on with more discrepancy.
        """
        top = master_of(start)
        self._was_limited = False
        turns = self._next_turns(start, discrepancy, frozenset())
        is_first_descent = True
        while turns and (is_first_descent or self.rounds < last_round) and not is_done():
            self._on_turn()
            turn = turns.pop()
            n_waiting = len(turns)
            is_open = not self._certifier.rules_out(turn.bound)
            if is_open and self._solve(BlockMaster(top.program, top.penalty, node=turn.node()), turn.duals):
                mixture = Mixture.of(self._driver)
                mixture.offer_to(self._certifier)
                if mixture.is_feasible and not self._certifier.rules_out(mixture.objective):
                    turns += self._next_turns(self._driver, turn.discrepancy, turn.passed_over)
            is_first_descent &= len(turns) > n_waiting
        return self._was_limited and self.rounds < last_round and not is_done()

    def proves_infeasible(self, master: BlockMaster) -> bool:
        """Minimise the artificial variables alone. A bound above 0 proves that the node cannot do without them."""
        driver = self._driver
        driver.take_up(BlockMaster(master.program, USUAL_COST, node=master.node, cost_weight=0.0).problem())
        self._pricer.start(driver, np.zeros(len(master.node.form.row_lower)))
        is_proven = any(driver.bound is not None and driver.bound.value > WHOLE * USUAL_COST for _ in driver)
        driver.clock.check()
        return is_proven

    def _solve(self, master: BlockMaster, duals: Floats) -> bool:
        """Generate columns for a master, and say whether it may still hold a better solution than the best."""
        driver = self._driver
        driver.take_up(master.problem())
        self._pricer.start(driver, duals)
        self.rounds += 1
        if not is_beaten(driver, self._certifier):
            for _ in driver:
                self.rounds += 1
                if is_beaten(driver, self._certifier) or has_final_bound(driver, self._certifier):
                    break
        driver.clock.check()
        return not is_beaten(driver, self._certifier)

    def _next_turns(self, driver: Driver, discrepancy: int, passed_over: frozenset[int]) -> list[_Turn]:
        """The best comes last. Each settles the whole part of every share, and rounds one more share up."""
        assert driver.bound is not None
        parent = (driver.bound.duals["linking"], driver.bound.value)
        mixture = Mixture.of(driver)
        structure, pool = mixture.master.program.structure, mixture.master.program.pool
        has_integers = np.array([group.form.is_integer.any() for group in structure.groups], dtype=bool)
        # Continuous blocks may stay mixed, and idle ones stay in reserve.
        is_idle = np.diff(pool.points(mixture.numbers).indptr) == 0
        shares = mixture.shares * (has_integers[pool.groups[mixture.numbers]] & ~is_idle)
        whole = np.floor(shares + WHOLE).astype(int)
        rests = shares - whole
        best_first = [int(mixture.numbers[i]) for i in np.argsort(-rests, kind="stable") if rests[i] > WHOLE]
        if not best_first and len(mixture.fractional):  # only the master's own variables are left to round
            roundings = [partial(_rounding, mixture, side) for side in (np.floor, np.ceil)]
            return [_Turn(rounding, *parent, discrepancy, passed_over) for rounding in roundings]

        choices = [number for number in best_first if number not in passed_over]
        self._was_limited |= len(choices) > discrepancy + 1
        turns = []
        for rank, number in enumerate(choices[: discrepancy + 1]):
            node = partial(_settling, mixture.master, np.append(np.repeat(mixture.numbers, whole), number))
            turns.append(_Turn(node, *parent, discrepancy - rank, passed_over | frozenset(choices[:rank])))
        return turns[::-1]


def is_beaten(driver: Driver, certifier: Certifier) -> bool:
    return driver.bound is not None and certifier.rules_out(driver.bound.value)


def has_final_bound(driver: Driver, certifier: Certifier) -> bool:
    """Whether a feasible master has come down to its rounded bound, which further rounds can then not raise."""
    solution = driver.solution
    assert isinstance(solution, Shares) and driver.bound is not None
    return not solution.shortfall and solution.objective <= certifier.rounded(driver.bound.value) + 1e-6


def _rounding(mixture: Mixture, side: Callable[[float], float]) -> Node:
    """The node in which the last fractional variable is rounded to this side."""
    node, variable = mixture.master.node, mixture.fractional[-1]
    lower, upper = node.form.lower.copy(), node.form.upper.copy()
    lower[variable] = upper[variable] = side(mixture.values[variable])
    return replace(node, form=replace(node.form, lower=lower, upper=upper))


def _settling(master: BlockMaster, numbers: Ints) -> Node:
    """The node that is left when each of these columns is given to a block."""
    structure, pool, node = master.program.structure, master.program.pool, master.node
    used = node.form.matrix @ pool.points(numbers).sum(axis=0)
    counts = node.counts - np.bincount(pool.groups[numbers], minlength=len(node.counts))
    form = replace(node.form, row_lower=node.form.row_lower - used, row_upper=node.form.row_upper - used)
    settled = (*node.settled, *numbers.tolist())
    form = _without_surplus(tightened(form, structure.copies(counts)), structure, counts)
    return Node(form, counts, settled, node.settled_cost + pool.costs[numbers].sum())


def _without_surplus(form: MatrixForm, structure: Structure, counts: Ints) -> MatrixForm:
    """Let no block supply more than is still needed, where supplying less would do no harm.

    Otherwise half a roll with two pieces could stand in for the last piece, and the dive would end a roll over.
    """
    entries = form.matrix.tocoo()
    rows, columns = entries.row, entries.col
    copies = structure.copies(counts)[columns]
    needed = np.zeros(len(form.costs))
    for sign, limits in ((1, form.row_lower), (-1, form.row_upper)):
        values = sign * entries.data
        worst = np.where(values > 0, form.lower[columns], form.upper[columns])
        least = np.bincount(rows, copies * values * np.where(copies, worst, 0), len(limits))
        helps = (values > 0) & np.isfinite(limits[rows])
        missing = sign * limits[rows[helps]] - least[rows[helps]]
        np.maximum.at(needed, columns[helps], np.ceil(missing / values[helps] - WHOLE))
    can_fall = structure.can_fall & np.isfinite(form.lower)
    upper = form.upper.copy()
    upper[can_fall] = np.minimum(upper[can_fall], form.lower[can_fall] + needed[can_fall])
    return replace(form, upper=upper)
