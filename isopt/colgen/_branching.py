"""Branch-and-price: column generation at each node of a tree, best bound first."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from isopt.colgen._bound import Bound
from isopt.colgen._certificate import Certificate, Ledger, Progress
from isopt.colgen._driver import Driver, Step
from isopt.colgen._problem import Problem


class Brancher(Protocol):
    """What a tree needs to know of one integer problem."""

    @property
    def incumbent(self) -> float:
        """The objective of the best integer solution so far."""

    def prepare(self, driver: Driver) -> None:
        """Before a node's rounds: seed columns that make its master feasible.

        It may also `prove` a bound by other means, and spare the rounds by setting the driver's `stop_reason`.
        """

    def hear(self, step: Step) -> None:
        """After each round, whose columns may make a better incumbent."""

    def split(self, driver: Driver) -> Iterable[Problem]:
        """After a node's rounds: feasible problems that hold between them each of its solutions that beats the
        incumbent. There are none once the node's best solution has become the incumbent."""


@dataclass(frozen=True, order=True)
class _Node:
    priority: tuple[float, int]
    problem: Problem = field(compare=False)
    bound: Bound | None = field(compare=False)  # the parent's


class BranchAndPrice:
    """Solves the driver's problem in integers, given a pricer that proves bounds. Iterate over it for its `Progress`.

    Parameters
    ----------
    driver, brancher
        The `Driver`, at the root's problem, and a `Brancher`.
    gap, max_nodes
        The relative gap, and the number of nodes, at which to stop.
    grain
        A number of which every solution's objective is a multiple, such as 1, so that bounds can be rounded.
    bound
        One that is known beforehand.

    Attributes
    ----------
    step
        The driver's latest `Step`.
    """

    def __init__(
        self,
        driver: Driver,
        brancher: Brancher,
        *,
        gap: float = 0.0,
        max_nodes: int | None = None,
        grain: float = 0.0,
        bound: float | None = None,
    ) -> None:
        self.driver = driver
        self.brancher = brancher
        self.step: Step | None = None
        self._gap = gap
        self._max_nodes = max_nodes or math.inf
        self._sign = driver.problem.sign
        self._ledger = Ledger(driver.problem.sense, grain, bound)
        self._numbers = itertools.count()
        self._stop_reason: str | None = None
        self._open: list[_Node] = []  # a heap
        self._is_at_node = True  # whether the driver's problem has yet to be split or pruned
        self._lines = self._search()

    def __iter__(self) -> Iterator[Progress]:
        """A line for each round, and for each node that has none. A loop that is left can be taken up again."""
        while (line := next(self._lines, None)) is not None:
            yield line

    def certificate(self) -> Certificate:
        """What is proven so far."""
        if not self._ledger.lines or self._stop_reason != "gap":
            self._record()
        return Certificate.of(self._ledger.lines, self._stop_reason or self.driver.clock.reason or "interrupted")

    def _search(self) -> Iterator[Progress]:
        clock = self.driver.clock
        with clock.stoppable():
            while True:
                yield from self._solve_node()
                line = self._close_node()
                if self.driver.age == 0 or line.gap <= self._gap:
                    yield line
                if line.gap <= self._gap or self._ledger.node >= self._max_nodes:
                    self._stop_reason = "gap" if line.gap <= self._gap else "max-nodes"
                    return
                self._take_up_best_node()

    def _solve_node(self) -> Iterator[Progress]:
        driver = self.driver
        driver.clock.check()
        self.brancher.prepare(driver)
        for self.step in driver:
            self.brancher.hear(self.step)
            self._ledger.round += 1
            line = self._record(self.step.context.solution.objective)
            yield line
            if line.gap <= self._gap or self._is_beaten(driver.bound):
                return
        driver.clock.check()

    def _close_node(self) -> Progress:
        """Put the node's children in its place."""
        driver = self.driver
        if not self._is_beaten(driver.bound):
            priority = -self._sign * self._value(driver.bound)
            for child in self.brancher.split(driver):
                heapq.heappush(self._open, _Node((priority, next(self._numbers)), child, driver.bound))
        self._is_at_node = False
        return self._record()

    def _take_up_best_node(self) -> None:
        """The node leaves the heap last, so that an interruption at any point finds its bound."""
        node = self._open[0]
        self.driver.take_up(node.problem)
        if node.bound is not None:
            self.driver.prove(node.bound)
        self._is_at_node = True
        heapq.heappop(self._open)
        self._ledger.node += 1

    def _is_beaten(self, bound: Bound | None) -> bool:
        return self._ledger.gap(self.brancher.incumbent, self._value(bound)) == 0

    def _value(self, bound: Bound | None) -> float:
        return self._sign * math.inf if bound is None else bound.value

    def _record(self, master: float = math.nan) -> Progress:
        """A better solution than the incumbent can lie only in an open node, so the weakest of their bounds holds."""
        incumbent = self.brancher.incumbent
        bounds = [node.bound for node in self._open[:1]] + [self.driver.bound] * self._is_at_node
        weakest = max([incumbent, *map(self._value, bounds)], key=lambda value: self._sign * value)
        return self._ledger.record(incumbent, weakest, self.driver.clock.elapsed, master)
