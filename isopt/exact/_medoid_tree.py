"""Branch-and-price for medoids: the incumbent, the work at each node, and the branch on a centre."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isopt.colgen import Bound, BranchAndPrice, Certifier, ColumnStore, Driver, Problem, Step, Stopping
from isopt.core import Clock, Floats, Ints
from isopt.exact._clusters import ClusterCost, Clusters, MedoidMaster, MedoidPricer, NotClosed, centres_of
from isopt.exact._constraints import CLOSED, OPEN, RowConstraints
from isopt.exact._lagrangian import Ascent, Centres, ConstrainedCentres, centre_values, dual_total
from isopt.exact._neighbours import Neighbours, grain_of
from isopt.exact._swaps import perturbed, swapped
from isopt.solvers import Solver, solve_checked

_ROOT_ROUNDS = 3  # after the ascent, the master has little to add
_ROOT_CLIMBS = 30  # A climb is a batch of subgradient steps.
_NODE_CLIMBS = 4
_CLIMB_STEPS = 50
_NODE_STEP = 0.5  # the first step size below the root
_STALL = 0.05  # A node ends with a climb that closes less than this share of its gap.
_ROUNDING_GAP = 0.02  # of the integer program that rounds the centres' shares
_ROUNDING_SECONDS = 2.0


@dataclass(frozen=True)
class Effort:
    """How hard an exact search tries, and by what means."""

    gap: float = 0.0
    smoothing: float = 0.9
    heuristics: bool = True
    max_nodes: int | None = None


class CentreDecision(NamedTuple):
    """One branch of the tree: this row is a centre, or it is not."""

    centre: int
    is_open: bool


def medoid_tree(
    neighbours: Neighbours,
    constraints: RowConstraints,
    feasible: Ints | None,
    effort: Effort,
    solver: Solver,
    clock: Clock,
    rng: np.random.Generator,
) -> tuple[BranchAndPrice, MedoidBrancher]:
    """The search at its root. Constraints with a matrix need the heuristics, and some `feasible` rows to start from."""
    n_rows = len(neighbours)
    k, states = constraints.k, constraints.states
    brancher: MedoidBrancher
    centres: Centres
    if constraints.has_matrix:
        assert feasible is not None
        centres = ConstrainedCentres(k, states, constraints)
        brancher = ConstrainedBrancher(neighbours, constraints, feasible, effort.gap)
    else:
        centres = Centres(k, states)
        start = centres.best(-1.0 * neighbours.mask(rng.choice(n_rows, k, replace=False)))
        brancher = (FastBrancher if effort.heuristics else MedoidBrancher)(neighbours, constraints, start, effort.gap)

    root = _problem(centres, solver, ())
    stopping = Stopping(_ROOT_ROUNDS if effort.heuristics else 1_000_000, gap=max(effort.gap, Certifier.ROUNDING))
    store = ColumnStore(Clusters.none(n_rows))
    driver = Driver(root, store, MedoidPricer(neighbours), stopping, smoothing=effort.smoothing, clock=clock, rng=rng)
    return BranchAndPrice(driver, brancher, gap=effort.gap, max_nodes=effort.max_nodes), brancher


def _problem(centres: Centres, solver: Solver, branching: tuple[CentreDecision, ...]) -> Problem:
    return Problem(ClusterCost(), NotClosed(centres), MedoidMaster(solver, centres), "min", branching)


class MedoidBrancher:
    """The textbook's way: solve each node's linear program, round it, and branch on its most fractional centre."""

    def __init__(self, neighbours: Neighbours, constraints: RowConstraints, rows: Ints, gap: float) -> None:
        self._neighbours = neighbours
        self._constraints = constraints
        self._grain = grain_of(neighbours.costs)
        self._gap = gap
        self.certifier = Certifier("min", self._terms, grain=self._grain, bound=0.0)
        self._offer(rows)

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
        """Open and close the free centre whose share is nearest to a half. A child with one solution is just tried."""
        if centres.only_choice is not None:
            self._offer(centres.only_choice)
            return self._exhausted(driver)
        centre = int(centres.free[np.argmin(abs(shares[centres.free] - 0.5))])
        problem = driver.problem
        children = []
        for state in (OPEN, CLOSED):
            child = centres.deciding(centre, state)
            if child.only_choice is not None:
                self._offer(child.only_choice)
            else:
                branching = (*problem.branching, CentreDecision(centre, state == OPEN))
                children.append(_problem(child, problem.master.solver, branching))
        return children or self._exhausted(driver)

    def _exhausted(self, driver: Driver) -> list[Problem]:
        """Each of the node's solutions that could beat the incumbent has been tried, so the incumbent bounds it."""
        driver.prove(Bound(self.incumbent, {}, self.incumbent))
        return []

    def _offer(self, rows: Ints) -> None:
        self.certifier.offer(np.sort(rows))

    def _terms(self, rows: Ints) -> Floats | None:
        return self._neighbours.paid(rows) if self._constraints.allow(rows) else None


class FastBrancher(MedoidBrancher):
    """Swaps improve the incumbent, subgradient steps bound each node, and reduced costs rule out centres.

    Only the root has rounds of the master, which start from the ascent's duals.
    """

    _shares: Floats

    def prepare(self, driver: Driver) -> None:
        neighbours = self._neighbours
        centres = centres_of(driver.problem)
        if driver.bound is None:
            self._improve(self.rows, driver)
            self._ascend(driver, Ascent(neighbours, centres, neighbours.paid(self.rows)), _ROOT_CLIMBS)
            self._prepare_master(driver)
        else:
            self._ascend(driver, Ascent(neighbours, centres, driver.bound.duals["served"], _NODE_STEP), _NODE_CLIMBS)
            driver.stop_reason = "bounded"

    def split(self, driver: Driver) -> list[Problem]:
        assert driver.bound is not None
        centres = centres_of(driver.problem)
        if centres.only_choice is None:
            duals = np.maximum(driver.bound.duals["served"], 0)
            values = centre_values(self._neighbours.order, self._neighbours.costs, duals)
            centres = centres.fixed(values, self._to_beat - dual_total(duals))
        return self._children(driver, centres, self._shares)

    @property
    def _to_beat(self) -> float:
        """A node whose bound is above this holds no better solution."""
        noise = Certifier.ROUNDING * self.incumbent
        return self.incumbent - max(self._grain - 1e-5 - noise, noise / 2)

    def _ascend(self, driver: Driver, ascent: Ascent, n_climbs: int) -> None:
        """Raise the bound until the node is ruled out or the bound stalls, and try swaps from new starts."""
        is_root = driver.bound is None
        for _ in range(n_climbs):
            before = ascent.bound
            ascent.climb(self.incumbent, _CLIMB_STEPS, self._to_beat, driver.clock)
            driver.prove(Bound(ascent.bound, {"served": ascent.duals}, ascent.duals.sum()))
            self._shares = ascent.shares
            if ascent.bound > self._to_beat:
                return
            has_stalled = ascent.bound - before < _STALL * (self._to_beat - ascent.bound) / (10 if is_root else 1)
            if is_root or has_stalled:
                self._improve(self._new_start(ascent, driver, may_perturb=not is_root), driver)
            if has_stalled or ascent.bound >= (1 - self._gap) * self.incumbent:
                return

    def _new_start(self, ascent: Ascent, driver: Driver, may_perturb: bool) -> Ints:
        """The node's likeliest centres or, half of the time, the incumbent with a few rows exchanged."""
        if not may_perturb or driver.rng.random() < 0.5:
            return self._rounded(ascent.shares, ascent.centres, driver)
        nearby = self._neighbours.mask(perturbed(self.rows, len(self._neighbours), driver.rng))
        root = Centres(self._constraints.k, self._constraints.states)
        return self._rounded(nearby.astype(float), root, driver)

    def _improve(self, rows: Ints, driver: Driver) -> None:
        self._offer(swapped(self._neighbours, rows, self._constraints, driver.clock))

    def _rounded(self, shares: Floats, centres: Centres, driver: Driver) -> Ints:
        """Feasible rows with large shares."""
        return centres.best(-shares)

    def _prepare_master(self, driver: Driver) -> None:
        super().prepare(driver)


class ConstrainedBrancher(FastBrancher):
    """The same search under quotas and budgets. The master has no rows for them, so not even the root solves it."""

    def _rounded(self, shares: Floats, centres: Centres, driver: Driver) -> Ints:
        """A small integer program chooses among the rows with a share and the incumbent's, which keep it feasible."""
        candidates = np.union1d(np.flatnonzero(shares > 1e-3), self.rows)
        program = self._constraints.program(candidates, -np.maximum(shares[candidates], 0.01))
        clock = Clock(driver.clock.solver_limit(_ROUNDING_SECONDS))
        x = solve_checked(driver.problem.master.solver, program, clock, _ROUNDING_GAP).x
        if clock.reason == "interrupted":
            raise KeyboardInterrupt
        return self.rows if x is None else candidates[x > 0.5]

    def _prepare_master(self, driver: Driver) -> None:
        driver.stop_reason = "bounded"
