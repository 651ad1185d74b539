"""What a plan costs in every scenario, and how each cost changes with the plan."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse

from isopt.core import Clock, Floats, InfeasibleError, IsoptError, SolverError
from isopt.scenarios._scenario import Scenario
from isopt.solvers import Basis, ParametricProgram

_ROUNDING = 2e-7  # A solver's plan may be off by this share of each value: CBC writes eight digits.
_BATCHES_PER_WORKER = 4
_LARGEST_BATCH = 50

Result = TypeVar("Result")


class Cut(NamedTuple):
    """The linear function `intercept + slopes @ plan`."""

    intercept: float
    slopes: Floats


class Price(NamedTuple):
    """One scenario at one plan. If the plan cannot serve it, the cost is continued from the nearest plan that can."""

    cost: float
    cost_cut: Cut  # No plan costs less than this in the scenario.
    feasibility_cut: Cut | None  # It is above 0 at this plan, and at no plan that serves the scenario.
    basis: Basis


@dataclass(frozen=True, eq=False)
class PricedPlan:
    """A plan in all scenarios. The arrays have a row for each scenario.

    Attributes
    ----------
    costs
        What the plan costs in each scenario.
    intercepts, slopes
        Each scenario's cut: no plan x costs less there than `intercepts + slopes @ x`.
    unserved
        The feasibility cut of each scenario that the plan cannot serve, by position, with the furthest first.
    cost
        The true mean cost, which is infinite if a scenario is unserved.
    """

    plan: Floats
    costs: Floats
    intercepts: Floats
    slopes: Floats
    unserved: dict[int, Cut]
    cost: float


class ScenarioPricer:
    """Prices plans in all scenarios, and keeps each scenario's last basis to start from."""

    def __init__(self, scenarios: Sequence[Scenario], probabilities: Floats, n_jobs: int | None) -> None:
        self._scenarios = scenarios
        self._probabilities = probabilities
        self._n_jobs = n_jobs
        self._bases: list[Basis | None] = [None] * len(scenarios)

    def price(self, plan: Floats, clock: Clock) -> PricedPlan:
        """Solve every scenario with the shared variables fixed at the plan."""
        tasks = [(scenario, plan, basis) for scenario, basis in zip(self._scenarios, self._bases, strict=True)]
        prices = []
        for price in in_parallel(price_scenario, tasks, self._n_jobs):
            clock.check()
            prices.append(price)
        self._bases = [price.basis for price in prices]

        costs = np.array([price.cost for price in prices])
        intercepts = np.array([price.cost_cut.intercept for price in prices])
        slopes = np.array([price.cost_cut.slopes for price in prices])
        cuts = [(position, price.feasibility_cut) for position, price in enumerate(prices) if price.feasibility_cut]
        unserved = dict(sorted(cuts, key=lambda pair: -(pair[1].intercept + pair[1].slopes @ plan)))
        cost = math.inf if unserved else float(self._probabilities @ costs)
        return PricedPlan(plan, costs, intercepts, slopes, unserved, cost)


def price_scenario(scenario: Scenario, plan: Floats, basis: Basis | None) -> Price:
    """Solve one scenario at the plan, or else at the nearest plan that serves it."""
    program, n_shared = scenario.program, len(plan)
    is_within_bounds = (program.lower[:n_shared] <= plan).all() and (plan <= program.upper[:n_shared]).all()
    optimum = program.solve(plan, basis) if is_within_bounds else "infeasible"
    feasibility_cut = None
    if optimum == "infeasible":
        sizes = np.maximum(abs(plan), 1.0)
        nearest, cut = _nearest_plan(scenario, plan, sizes)
        feasibility_cut = cut if (abs(nearest - plan) > _ROUNDING * sizes).any() else None
        optimum = program.solve(nearest, basis, leeway=_ROUNDING * np.maximum(abs(nearest), 1.0))
    if optimum == "unbounded":
        raise IsoptError(f"The model of {scenario} is unbounded, even with the plan fixed: bound its other variables.")
    if optimum == "infeasible":
        raise SolverError(f"HiGHS cannot settle whether {scenario} is feasible: scale its numbers to be nearer to 1.")
    cost = scenario.constant + optimum.objective + float(optimum.slopes @ (plan - optimum.values[:n_shared]))
    return Price(cost, Cut(scenario.constant + optimum.intercept, optimum.slopes), feasibility_cut, optimum.basis)


def _nearest_plan(scenario: Scenario, plan: Floats, sizes: Floats) -> tuple[Floats, Cut]:
    """The nearest plan x that serves the scenario, and a cut below the distance to it.

    min  sum_j (up_j + down_j) / size_j
    s.t. x = plan + up - down
         the scenario's constraints on x and on its own variables
         up, down >= 0
    """
    program, n_shared = scenario.program, len(plan)
    n_columns = len(program.costs)
    identity, zeros, unlimited = sparse.eye_array(n_shared), np.zeros(n_shared), np.full(n_shared, np.inf)
    moves = [identity, -sparse.eye_array(n_shared, n_columns), identity, -identity]
    distance = ParametricProgram(  # Its columns are the plan, the scenario's own, up and down.
        np.concatenate([zeros, np.zeros(n_columns), 1 / sizes, 1 / sizes]),
        sparse.block_array([moves, [None, program.matrix, None, None]], format="csr"),
        np.concatenate([zeros, program.row_lower]),
        np.concatenate([zeros, program.row_upper]),
        np.concatenate([plan, program.lower, zeros, zeros]),
        np.concatenate([plan, program.upper, unlimited, unlimited]),
    )
    optimum = distance.solve(plan)
    if isinstance(optimum, str):
        raise InfeasibleError(f"The model of {scenario} is infeasible whatever the plan: mend it, or those rows.")
    return optimum.values[n_shared : 2 * n_shared], Cut(optimum.intercept, optimum.slopes)


def in_parallel(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Result]:
    """Yield `function(*task)` for each task in order. Workers get the tasks in batches, as each is short."""
    if (n_workers := effective_n_jobs(n_jobs)) == 1:
        yield from (function(*task) for task in tasks)
        return
    size = min(math.ceil(len(tasks) / (_BATCHES_PER_WORKER * n_workers)), _LARGEST_BATCH)
    batches = (delayed(_run_batch)(function, tasks[start : start + size]) for start in range(0, len(tasks), size))
    finished = Parallel(n_jobs, batch_size=1, max_nbytes=None, return_as="generator")(batches)
    try:
        for results in finished:
            yield from results
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that a time limit cancels.
            finished.close()


def _run_batch(function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]]) -> list[Result]:
    return [function(*task) for task in tasks]
