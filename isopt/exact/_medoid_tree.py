"""Branch-and-price for medoids: the incumbent, the work at each node, and the branch on a centre."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isopt.colgen import Bound, BranchAndPrice, Certifier, ColumnStore, Driver, Problem, Step, Stopping
from isopt.core import Clock, Floats, Ints
from isopt.exact._clusters import ClusterCost, Clusters, MedoidMaster, MedoidPricer, NotClosed, centres_of
from isopt.exact._lagrangian import CLOSED, OPEN, Ascent, Centres, centre_worths
from isopt.exact._neighbours import Neighbours, grain_of
from isopt.exact._swaps import shaken, swapped
from isopt.solvers import Solver

_ROOT_ROUNDS = 3  # after the ascent, the master has little to add
_ROOT_CLIMBS = 30
_NODE_CLIMBS = 4
_CLIMB_STEPS = 50
_NODE_STEP = 0.5
_STALL = 0.05  # of the way to the incumbent: a climb that gains less is a node's last


@dataclass(frozen=True)
class Effort:
    """How hard an exact search tries, and by what means."""

    gap: float = 0.0
    smoothing: float = 0.9
    heuristics: bool = True
    max_nodes: int | None = None


class Branch(NamedTuple):
    centre: int
    is_open: bool


def medoid_tree(
    neighbours: Neighbours, k: int, effort: Effort, solver: Solver, clock: Clock, rng: np.random.Generator
) -> tuple[BranchAndPrice, MedoidBrancher]:
    n_rows = len(neighbours)
    root = _problem(Centres(k, np.zeros(n_rows, np.int8)), solver, ())
    stopping = Stopping(_ROOT_ROUNDS if effort.heuristics else 1_000_000, gap=max(effort.gap, Certifier.ROUNDING))
    store = ColumnStore(Clusters.none(n_rows))
    driver = Driver(root, store, MedoidPricer(neighbours), stopping, smoothing=effort.smoothing, clock=clock, rng=rng)

    grain = grain_of(neighbours.costs)
    start = np.sort(rng.choice(n_rows, k, replace=False))
    brancher = (FastBrancher if effort.heuristics else MedoidBrancher)(neighbours, start, grain, effort.gap)
    tree = BranchAndPrice(driver, brancher, gap=effort.gap, max_nodes=effort.max_nodes)
    return tree, brancher


def _problem(centres: Centres, solver: Solver, branching: tuple[Branch, ...]) -> Problem:
    return Problem(ClusterCost(), NotClosed(centres), MedoidMaster(solver, centres), "min", branching)


class MedoidBrancher:
    """The textbook's way: solve each node's linear program, round it, and branch on its most fractional centre."""

    def __init__(self, neighbours: Neighbours, rows: Ints, grain: float, gap: float) -> None:
        self._neighbours = neighbours
        self._grain = grain
        self._gap = gap
        self.certifier = Certifier("min", neighbours.paid, grain=grain, bound=0.0)
        self.certifier.offer(rows)

    @property
    def incumbent(self) -> float:
        return self.certifier.objective

    @property
    def rows(self) -> Ints:
        return self.certifier.solution

    def prepare(self, driver: Driver) -> None:
        """Seed the clusters of the solution that is nearest to the incumbent at this node."""
        centres = centres_of(driver.problem).best(-1.0 * self._neighbours.mask(self.rows))
        driver.seed(Clusters.around(centres, self._neighbours))
        # The first master's duals are wild, and a poor point to smooth towards. Duals of 0 prove a bound of 0.
        driver.prove(Bound(0.0, {"served": np.zeros(len(self._neighbours))}, 0.0))

    def hear(self, step: Step) -> None:
        """The k centres that priced best are a solution too."""
        self._offer(step.columns.centres)

    def split(self, driver: Driver) -> list[Problem]:
        assert driver.solution is not None
        primal = driver.solution.primal
        shares = np.zeros(len(self._neighbours))
        np.add.at(shares, driver.store.columns.centres[: len(primal)], primal)
        centres = centres_of(driver.problem)
        self._offer(centres.best(-shares))
        return self._children(driver, centres, shares)

    def _children(self, driver: Driver, centres: Centres, shares: Floats) -> list[Problem]:
        if centres.is_decided:
            self._offer(centres.best(-shares))
            return self._exhausted(driver)
        centre = int(centres.free[np.argmin(abs(shares[centres.free] - 0.5))])
        problem = driver.problem
        children = []
        for state in (OPEN, CLOSED):
            child = centres.deciding(centre, state)
            if child.is_decided:
                self._offer(child.best(-shares))
            else:
                branching = (*problem.branching, Branch(centre, state == OPEN))
                children.append(_problem(child, problem.master.solver, branching))
        return children or self._exhausted(driver)

    def _exhausted(self, driver: Driver) -> list[Problem]:
        """Each of the node's solutions that could beat the incumbent has been tried, so the incumbent bounds it."""
        driver.prove(Bound(self.incumbent, {}, self.incumbent))
        return []

    def _offer(self, rows: Ints) -> None:
        self.certifier.offer(np.sort(rows))


class FastBrancher(MedoidBrancher):
    """Swaps improve the incumbent, subgradient steps bound each node, and reduced costs rule out centres.

    Only the root has rounds of the master, which start from the ascent's duals.
    """

    _shares: Floats

    def prepare(self, driver: Driver) -> None:
        neighbours = self._neighbours
        centres = centres_of(driver.problem)
        if driver.bound is None:
            self._offer(swapped(neighbours, self.rows, driver.clock))
            self._ascend(driver, Ascent(neighbours, centres, neighbours.paid(self.rows)), _ROOT_CLIMBS)
            super().prepare(driver)
        else:
            self._ascend(driver, Ascent(neighbours, centres, driver.bound.duals["served"], _NODE_STEP), _NODE_CLIMBS)
            driver.stop_reason = "bounded"

    def split(self, driver: Driver) -> list[Problem]:
        assert driver.bound is not None
        centres = centres_of(driver.problem)
        if not centres.is_decided:
            duals = np.maximum(driver.bound.duals["served"], 0)
            centres = centres.fixed(duals, self._worths(duals), self._to_beat)
        return self._children(driver, centres, self._shares)

    @property
    def _to_beat(self) -> float:
        """A node whose bound is above this holds no better solution."""
        noise = Certifier.ROUNDING * self.incumbent
        return self.incumbent - max(self._grain - 1e-5 - noise, noise / 2)

    def _ascend(self, driver: Driver, ascent: Ascent, n_climbs: int) -> None:
        """Climb until the node is beaten or the bound stalls. Its likeliest centres are a start for swaps."""
        is_root = driver.bound is None
        n_rows = len(self._neighbours)
        for _ in range(n_climbs):
            before = ascent.bound
            ascent.climb(self.incumbent, _CLIMB_STEPS, self._to_beat, driver.clock)
            driver.prove(Bound(ascent.bound, {"served": ascent.duals}, ascent.duals.sum()))
            self._shares = ascent.shares
            if ascent.bound > self._to_beat:
                return
            has_stalled = ascent.bound - before < _STALL * (self._to_beat - ascent.bound) / (10 if is_root else 1)
            if is_root or has_stalled:
                likeliest = ascent.centres.best(-ascent.shares)
                start = likeliest if is_root or driver.rng.random() < 0.5 else shaken(self.rows, n_rows, driver.rng)
                self._offer(swapped(self._neighbours, start, driver.clock))
            if has_stalled or ascent.bound >= (1 - self._gap) * self.incumbent:
                return

    def _worths(self, duals: Floats) -> Floats:
        return centre_worths(self._neighbours.order, self._neighbours.costs, duals)
