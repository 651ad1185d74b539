"""Branch-and-price: column generation at each node of a tree, best bound first."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from isopt.colgen._certificate import Certificate, Certifier, Progress
from isopt.colgen._driver import Driver, Step
from isopt.colgen._master import UnfinishedMasterError
from isopt.colgen._pricer import Bound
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

    def split(self, driver: Driver) -> Iterable[Problem] | None:
        """After a node's rounds: feasible problems that hold between them each of its solutions that beats the
        incumbent. There are none once the node's best solution has become the incumbent.

        A node keeps its bound, so that the search ends with a gap, if this gives None, or if it gives no problems
        although the rounds ended before the master had met the bound.
        """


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
        # isopt's own branchers bring a certifier, which checks their solutions. Of others, only a value is known.
        self._certifier: Certifier = getattr(brancher, "certifier", None) or Certifier(
            driver.problem.sense, lambda objective: [objective], grain=grain, bound=bound
        )
        self._is_checked = hasattr(brancher, "certifier")
        self._unsolved = -self._sign * math.inf  # the weakest bound of the nodes that were left without children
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
        if not self._certifier.lines or self._stop_reason != "gap":
            self._record()
        return self._certifier.certificate(self._stop_reason or self.driver.clock.reason or "interrupted")

    def _search(self) -> Iterator[Progress]:
        with self.driver.clock.stoppable():
            while True:
                try:
                    yield from self._solve_node()
                    line = self._close_node()
                except UnfinishedMasterError:
                    self._stop_reason = "solver-limit"
                    return
                self._stop_reason = self._reason_to_stop()
                if self.driver.age == 0 or self._stop_reason == "gap":
                    yield line
                if self._stop_reason is not None:
                    return
                self._take_up_best_node()

    def _reason_to_stop(self) -> str | None:
        if self._certifier.is_within(self._gap):
            return "gap"
        if not self._open or self._is_beaten(self._open[0].bound):
            return "unsolved-node"
        return "max-nodes" if self._certifier.node >= self._max_nodes else None

    def _solve_node(self) -> Iterator[Progress]:
        driver = self.driver
        driver.clock.check()
        self.brancher.prepare(driver)
        for self.step in driver:
            self.brancher.hear(self.step)
            self._certifier.round += 1
            line = self._record(self.step.context.solution.objective)
            yield line
            if self._certifier.is_within(self._gap) or self._is_beaten(driver.bound):
                return
        driver.clock.check()

    def _close_node(self) -> Progress:
        """Put the node's children in its place."""
        driver = self.driver
        if not self._is_beaten(driver.bound):
            split = self.brancher.split(driver)
            children = list(split or ())
            priority = -self._sign * self._value(driver.bound)
            for child in children:
                heapq.heappush(self._open, _Node((priority, next(self._numbers)), child, driver.bound))
            if not children and (split is None or not self._is_solved()):
                self._unsolved = self._weakest([self._unsolved, self._value(driver.bound)])
        self._is_at_node = False
        return self._record()

    def _is_solved(self) -> bool:
        """Whether the node's master has met its bound, or the brancher has bounded the node in place of any round."""
        driver = self.driver
        return driver.gap <= Certifier.SOLVER_TOLERANCE or (driver.age == 0 and driver.stop_reason != "max-rounds")

    def _take_up_best_node(self) -> None:
        """The node leaves the heap last, so that an interruption at any point finds its bound."""
        node = self._open[0]
        self.driver.take_up(node.problem)
        if node.bound is not None:
            self.driver.prove(node.bound)
        self._is_at_node = True
        heapq.heappop(self._open)
        self._certifier.node += 1

    def _is_beaten(self, bound: Bound | None) -> bool:
        self._update_incumbent()
        return self._certifier.rules_out(self._value(bound))

    def _update_incumbent(self) -> None:
        if not self._is_checked:
            self._certifier.offer(self.brancher.incumbent)

    def _weakest(self, bounds: list[float]) -> float:
        return max(bounds, key=lambda value: self._sign * value)

    def _value(self, bound: Bound | None) -> float:
        return self._sign * math.inf if bound is None else bound.value

    def _record(self, master: float = math.nan) -> Progress:
        """A better solution can lie only in an open or unsolved node: their weakest bound holds."""
        self._update_incumbent()
        bounds = [node.bound for node in self._open[:1]] + [self.driver.bound] * self._is_at_node
        weakest = self._weakest([self._certifier.objective, self._unsolved, *map(self._value, bounds)])
        return self._certifier.record(weakest, self.driver.clock.elapsed, master)
