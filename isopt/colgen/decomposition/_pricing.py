"""Pricing the blocks. For any duals y of the linking rows, with the prices c - y A on the variables,

    L(y) = y b + sum over the blocks of their least price + the least price of the master's own variables

is a lower bound on the node: the Lagrangian bound. It needs nothing of the master but y, so no solver's tolerance
in the master can make it false. The solutions that attain it are the new columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyomo.common.collections import ComponentMap

from isopt.colgen._driver import Driver
from isopt.colgen._master import UnfinishedMasterError
from isopt.colgen._pricer import Bound, PricingContext
from isopt.colgen.decomposition._columns import ColumnPool, Numbers
from isopt.colgen.decomposition._knapsack import as_knapsack, solve_knapsacks
from isopt.colgen.decomposition._master import BlockMaster
from isopt.colgen.decomposition._node import Node
from isopt.colgen.decomposition._structure import Group, Structure
from isopt.core import Bools, Clock, Floats, IsoptError
from isopt.solvers import Solver, solve_checked

PricingFunction = Callable[[Any, ComponentMap], Any]


@dataclass(frozen=True, eq=False)
class Priced:
    """The best solution that was found for each group, side by side in x."""

    prices: Floats
    x: Floats
    is_found: Bools  # by group
    bound: float | None  # the Lagrangian bound, if the pricing was exact


class BlockPricer:
    """Prices by the user's function while that finds improving columns, and otherwise exactly.

    Attributes
    ----------
    last
        The latest round's `Priced`.
    is_switch
        Which variables switch a knapsack on and off.
    """

    def __init__(
        self, structure: Structure, pool: ColumnPool, solver: Solver, choice: PricingFunction | str | None
    ) -> None:
        self.last: Priced | None = None
        self._structure = structure
        self._pool = pool
        self._solver = solver
        self._function = choice if callable(choice) else None
        groups = structure.groups
        found = {number: as_knapsack(group.form) for number, group in enumerate(groups) if choice != "solver"}
        knapsacks = {number: knapsack for number, knapsack in found.items() if knapsack is not None}
        self._by_solver = [number for number in range(len(groups)) if number not in knapsacks]
        self._by_table = np.array(list(knapsacks), dtype=int)
        self._spans = np.array([(groups[k].span.start, groups[k].span.stop) for k in knapsacks], int).reshape(-1, 2)
        self._limits = np.array([knapsack.limits for knapsack in knapsacks.values()]).reshape(-1, 2, 2)

        n_variables = len(structure.variables)
        self._weights = np.zeros(n_variables, np.int64)
        self._lowers, self._uppers = np.zeros((2, 2, n_variables))
        self.is_switch = np.zeros(n_variables, bool)
        for number, knapsack in knapsacks.items():
            span = groups[number].span
            self._weights[span] = knapsack.weights
            self._lowers[:, span], self._uppers[:, span] = knapsack.lower, knapsack.upper
            self.is_switch[span] = np.arange(len(knapsack.weights)) == knapsack.switch
        if knapsacks:  # compiled now, as the pool's loops are
            unpriced = np.zeros(n_variables)
            solve_knapsacks(
                self._spans[:0], self._weights, self._lowers, self._uppers, self._limits, unpriced, unpriced
            )

    @property
    def uses_solver(self) -> bool:
        return bool(self._by_solver)

    def start(self, driver: Driver, duals: Floats) -> None:
        """Before a node's rounds: bound it by these duals, and seed a column of each group, for the convexity rows."""
        master = master_of(driver)
        if master.node.is_empty:
            driver.prove(Bound(np.inf, {}, 0.0))
            return
        priced = self._exactly(master, duals, driver.clock)
        assert priced.bound is not None
        driver.prove(Bound(priced.bound, {"linking": duals}, 0.0))
        if priced.bound < np.inf and not priced.is_found[master.node.counts > 0].all():
            raise UnfinishedMasterError("The solver stopped before it had any solution of a block: lift its limits.")
        driver.seed(self._pool.add(np.flatnonzero(priced.is_found), priced.x))

    def price(self, context: PricingContext) -> Iterator[Numbers]:
        master: BlockMaster = context.problem.master  # type: ignore[assignment]
        duals = context.duals["linking"]
        if self._function is not None:
            self.last = self._by_function(self._function, master, duals)
            if len(columns := self._improving(self.last, master, context.solution.duals)):
                yield columns
                return
        self.last = self._exactly(master, duals, context.clock)
        context.bound = self.last.bound
        yield self._improving(self.last, master, context.solution.duals)

    def reduced_costs(self, priced: Priced, master: BlockMaster, duals: Mapping[str, Floats]) -> Floats:
        """That of each group's solution, under the master's own duals."""
        in_groups = slice(0, self._structure.own_span.start)
        paid = (self._prices(master, duals["linking"]) * priced.x)[in_groups]
        return np.bincount(self._structure.group_of[in_groups], paid, len(priced.is_found)) - duals["convexity"]

    def _improving(self, priced: Priced, master: BlockMaster, duals: Mapping[str, Floats]) -> Numbers:
        is_improving = priced.is_found & (self.reduced_costs(priced, master, duals) < -2e-6)
        return self._pool.add(np.flatnonzero(is_improving), priced.x)

    def _prices(self, master: BlockMaster, duals: Floats) -> Floats:
        return master.cost_weight * self._structure.linking.costs - self._structure.by_variable @ duals

    def _exactly(self, master: BlockMaster, duals: Floats, clock: Clock) -> Priced:
        node, form = master.node, master.node.form
        limits = np.where(duals > 0, form.row_lower, form.row_upper)
        has_limit = np.isfinite(limits)  # a dual of the other sign is rounding, and counts as 0
        duals = np.where(has_limit, duals, 0.0)
        prices = self._prices(master, duals)

        x = np.zeros(len(prices))
        least = np.zeros(len(node.counts))
        if (is_open := node.counts[self._by_table] > 0).any():
            bounds = (np.maximum(self._lowers, form.lower), np.minimum(self._uppers, form.upper))
            costs = solve_knapsacks(self._spans[is_open], self._weights, *bounds, self._limits[is_open], prices, x)
            least[self._by_table[is_open]] = costs.min(axis=1)
        is_found = np.isfinite(least) & (node.counts > 0)
        for number in self._by_solver:
            if node.counts[number]:
                group = self._structure.groups[number]
                least[number], solution = self._solve_block(group, node, prices[group.span], clock)
                is_found[number] = solution is not None
                x[group.span] = 0.0 if solution is None else solution
        if np.isposinf(least).any():
            return Priced(prices, x, is_found, np.inf)

        bound = duals[has_limit] @ limits[has_limit] + node.counts @ least + self._least_own(master, duals, prices)
        # Bounds are rounded up to the next grain, so rounding errors must not lift one over a multiple of it.
        bound += master.cost_weight * (node.settled_cost - 1e-4 * self._structure.compact.grain)
        return Priced(prices, x, is_found, float(bound))

    def _solve_block(self, group: Group, node: Node, prices: Floats, clock: Clock) -> tuple[float, Floats | None]:
        """A bound on the block's least price, and its best solution."""
        lower, upper = node.form.lower[group.span], node.form.upper[group.span]
        # Prices that cancel leave rounding errors, which would pass for costs of a wide range.
        is_tiny = (abs(prices) < 1e-9 * abs(prices).max()) & np.isfinite(upper - lower)
        left_out = np.minimum(prices[is_tiny] * lower[is_tiny], prices[is_tiny] * upper[is_tiny]).sum()
        form = replace(group.form, costs=np.where(is_tiny, 0.0, prices), lower=lower, upper=upper)
        solved = solve_checked(self._solver, form, clock)
        clock.check()
        return solved.bound + left_out, solved.x

    def _least_own(self, master: BlockMaster, duals: Floats, prices: Floats) -> float:
        """The least price of the master's own variables. A price within the duals' precision of 0 counts as 0."""
        own, form = self._structure.own_span, master.node.form
        if own.start == own.stop:
            return 0.0
        precision = 1e-7 * (1 + abs(self._structure.by_variable[own]) @ abs(duals))
        ends = np.where(prices[own] > 0, form.lower[own], form.upper[own])
        is_rounding = (abs(prices[own]) <= precision) & (abs(ends) > 10)
        return float(prices[own] @ np.where(is_rounding, np.clip(0.0, form.lower[own], form.upper[own]), ends))

    def _by_function(self, function: PricingFunction, master: BlockMaster, duals: Floats) -> Priced:
        """The function knows no branch, so a solution that a branch rules out is passed over."""
        structure, node = self._structure, master.node
        compact = structure.compact
        prices = self._prices(master, duals)
        x = np.zeros(len(prices))
        is_found = np.zeros(len(structure.groups), bool)
        for number in np.flatnonzero(node.counts):
            group = structure.groups[number]
            block, span = group.blocks[0], group.span
            variables = [compact.model.variables[j] for j in block.variables]
            sizes = compact.sizes[block.variables]
            costs = ComponentMap(zip(variables, (compact.unit * prices[span] / sizes).tolist(), strict=True))
            if (answer := function(block.component, costs)) is not None:
                x[span] = _checked_solution(answer, variables, sizes, group)
                is_outside = (x[span] < node.form.lower[span]) | (x[span] > node.form.upper[span])
                is_found[number] = not is_outside[group.form.is_integer].any()
        return Priced(prices, x, is_found, None)


def master_of(driver: Driver) -> BlockMaster:
    assert isinstance(driver.problem.master, BlockMaster)
    return driver.problem.master


def _checked_solution(answer: Any, variables: list[Any], sizes: Floats, group: Group) -> Floats:
    """What the user's function returned, as the block's scaled values."""
    try:
        values = ComponentMap(answer.items() if isinstance(answer, Mapping) else answer)
        x = np.array([values.pop(variable, 0.0) for variable in variables], dtype=float) / sizes
        strangers = [variable.name for variable in values if not variable.fixed and values[variable]]
    except (TypeError, ValueError, AttributeError):
        raise IsoptError("A pricer must return pairs of a variable and its value, or None: return those.") from None
    if strangers:
        raise IsoptError(f"The pricer gave {strangers[0]} a value, though {group.name} does not use it: leave it out.")
    x = np.where(group.form.is_integer & (abs(x - x.round()) < 1e-6), x.round(), x)
    if not group.form.is_feasible(x):
        raise IsoptError(f"The pricer's solution breaks a constraint, bound or domain of {group.name}: correct it.")
    return x
