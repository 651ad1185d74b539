"""What the priced plans have shown of every scenario's cost, and the lower bound that follows.

A scenario's cost is convex in the plan x, so it lies above the cut a_sk + g_sk x from each priced plan k. Scenarios
with like slopes form a group G, whose cuts are added up under the probabilities p. Benders' master problem is then

    min  sum_G cost_G
    s.t. cost_G >= sum_{s in G} p_s (a_sk + g_sk x)    for each group G and priced plan k
         b + h x <= 0                                  for each feasibility cut of an unserved scenario
         the constraints and bounds that hold x alone in any scenario, and x integer where the user says so

It is a relaxation of the whole problem, so its optimum is a lower bound.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from isopt.core import Clock, Floats, InfeasibleError, Ints
from isopt.scenarios._pricing import PricedPlan
from isopt.scenarios._scenario import Scenario
from isopt.scenarios._small_model import shared_bounds
from isopt.solvers import MatrixForm, Solver, UnboundedError, solve_checked

_MOST_GROUPS, _LEAST_GROUPS = 50, 4
_GROUPED_BY = 8  # The slopes at this many of the latest plans decide the groups.
_MOST_CUTS = 800  # They keep the master quick, and within the free licences of Gurobi and CPLEX.
_CUTS_PER_VARIABLE = 75  # A plan with many variables needs more.
_STEP = 0.4  # The share of the way from the best plan to the master's. Whole steps zigzag.
_FEASIBILITY_CUTS = 5  # Of each plan, from the scenarios that are furthest from being served.


class BendersCuts:
    """The priced plans, and the estimates that their cuts give for other plans.

    Attributes
    ----------
    priced
        Every plan that was priced, in order.
    lower, upper, is_integer
        The bounds of the shared variables that hold in all scenarios, and which variables must be whole.
    """

    def __init__(self, scenarios: Sequence[Scenario], probabilities: Floats) -> None:
        self.probabilities = probabilities
        self.priced: list[PricedPlan] = []
        self.lower, self.upper = shared_bounds(scenarios)
        self.is_integer = scenarios[0].is_integer
        self._limits = _first_stage_rows(scenarios)  # each row (b, h) says that b + h x <= 0

    def add(self, priced: PricedPlan) -> None:
        """Learn the cuts of one more plan."""
        furthest = list(priced.unserved.values())[:_FEASIBILITY_CUTS]
        self._limits = np.vstack([self._limits, *(np.append(*cut) for cut in furthest)])
        self.priced.append(priced)

    @property
    def best(self) -> PricedPlan:
        """The cheapest plan that is whole where it must be. While none serves all scenarios, it is the latest."""
        whole = [priced for priced in self.priced if (priced.plan == priced.plan.round())[self.is_integer].all()]
        return min(reversed(whole), key=lambda priced: priced.cost)

    @property
    def cost_unit(self) -> float:
        """The usual size of a scenario's cost."""
        return float(self.probabilities @ abs(self.best.costs)) or 1.0

    @property
    def radius(self) -> Floats:
        """A large step in each shared variable: half of its value, and what moves a scenario's cost by a tenth."""
        best = self.best
        slopes = np.sqrt(self.probabilities @ best.slopes**2)
        matters = slopes * np.maximum(abs(best.plan), 1) > 1e-12 * self.cost_unit
        steps = abs(best.plan) / 2 + np.divide(self.cost_unit / 10, slopes, out=np.ones(len(slopes)), where=matters)
        return np.where(self.is_integer, np.ceil(steps), steps)

    def costs_at(self, plans: Floats) -> Floats:
        """The least that the cuts allow each scenario (row) to cost at each of these plans (column)."""
        costs = np.full((len(self.probabilities), len(plans)), -np.inf)
        for priced in self.priced:
            np.maximum(costs, priced.intercepts[:, None] + priced.slopes @ plans.T, out=costs)
        return costs

    def estimate(self, plan: Floats) -> float:
        """The least that this plan's mean cost can be. It is infinite if the plan is known to leave one unserved."""
        terms = self._limits * np.append(1, plan)
        if (terms.sum(axis=1) > 1e-7 * (1 + abs(terms).sum(axis=1))).any():
            return math.inf
        return float(self.probabilities @ self.costs_at(plan[None])[:, 0])

    def lower_bound(self, solver: Solver, clock: Clock, gap: float) -> tuple[float, Floats | None]:
        """Solve the master within this gap. Give its bound, and the most promising plan within `radius` of the best."""
        master, n_shared = self._master(), len(self.lower)
        centre, radius = self.best.plan, self.radius
        try:
            solved = solve_checked(solver, master, clock, gap)
        except UnboundedError:  # The cuts do not yet surround the optimum.
            bound, plan = -math.inf, None
        else:
            bound, plan = solved.bound, None if solved.x is None else solved.x[:n_shared]
        if bound == math.inf:
            if math.isinf(self.best.cost):
                raise InfeasibleError("No one plan serves all scenarios: let demand go unmet at a price, or drop some.")
            bound = -math.inf  # The best plan disproves that verdict.
        if plan is None or (abs(plan - centre) > radius).any():
            near = solve_checked(solver, within(master, centre - radius, centre + radius), clock, gap).x
            plan = plan if near is None else near[:n_shared]
        return bound, None if plan is None else np.clip(plan, self.lower, self.upper)

    def steps_towards(self, plan: Floats) -> list[Floats]:
        """The plans to price next. Only its own cuts rule out an integer plan, so such a one is priced too."""
        best = self.best
        if best.unserved:
            return [plan]
        on_the_way = best.plan + _STEP * (plan - best.plan)
        return [plan, on_the_way] if (plan != best.plan)[self.is_integer].any() else [on_the_way]

    def _master(self) -> MatrixForm:
        """The problem at the head of this file. Its columns are the plan, and then each group's cost."""
        groups = self._groups()
        n_shared, n_groups = len(self.lower), groups.max() + 1
        adding = sparse.csr_array((self.probabilities, (groups, np.arange(len(groups)))))
        cuts = np.vstack([adding @ np.column_stack([priced.intercepts, priced.slopes]) for priced in self.priced])
        cuts[abs(cuts) < 1e-12 * abs(cuts).max(axis=0)] = 0  # Rounding errors would mislead the scaling.
        rows = np.vstack([cuts, self._limits])  # Each row (b, h) says that b + h x is at most a group's cost, or 0.
        of_group = sparse.vstack(
            [*[sparse.eye_array(n_groups)] * len(self.priced), sparse.coo_array((len(self._limits), n_groups))]
        )
        return MatrixForm(
            costs=np.append(np.zeros(n_shared), np.ones(n_groups)),
            matrix=sparse.hstack([sparse.csr_array(rows[:, 1:]), -of_group], format="csr"),
            row_lower=np.full(len(rows), -np.inf),
            row_upper=-rows[:, 0],
            lower=np.append(self.lower, np.full(n_groups, -np.inf)),
            upper=np.append(self.upper, np.full(n_groups, np.inf)),
            is_integer=np.append(self.is_integer, np.zeros(n_groups, bool)),
        )

    def _groups(self) -> Ints:
        """Each scenario's group. More groups give a better bound, but as the plans add up there is room for fewer."""
        most_cuts = max(_MOST_CUTS, _CUTS_PER_VARIABLE * len(self.lower))
        n_groups = min(max(most_cuts // len(self.priced), _LEAST_GROUPS), _MOST_GROUPS)
        if len(self.probabilities) <= n_groups:
            return np.arange(len(self.probabilities))
        radius = self.radius
        slopes = np.hstack([priced.slopes * radius for priced in self.priced[-_GROUPED_BY:]])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Few slopes may be distinct.
            groups = KMeans(n_groups, n_init=1, max_iter=10, random_state=0).fit_predict(slopes)
        return np.unique(groups, return_inverse=True)[1]


def within(form: MatrixForm, lower: Floats, upper: Floats) -> MatrixForm:
    """The program with these further bounds on the plan, which is its first columns."""
    n_shared = len(lower)
    return replace(
        form,
        lower=np.append(np.maximum(form.lower[:n_shared], lower), form.lower[n_shared:]),
        upper=np.append(np.minimum(form.upper[:n_shared], upper), form.upper[n_shared:]),
    )


def _first_stage_rows(scenarios: Sequence[Scenario]) -> Floats:
    """The constraints on the plan alone, as rows (b, h) that say b + h x <= 0. Of parallel ones, the tightest."""
    n_shared = len(scenarios[0].shared)
    tightest: dict[tuple[float, ...], float] = {}
    for scenario in scenarios:
        program = scenario.program
        is_own = np.arange(len(program.costs)) >= n_shared
        if not len(rows := np.flatnonzero(abs(program.matrix) @ is_own == 0)):
            continue
        slopes = program.matrix[rows][:, :n_shared].toarray()
        intercepts = np.append(program.row_lower[rows], -program.row_upper[rows])
        for intercept, row in zip(intercepts, map(tuple, np.vstack([-slopes, slopes])), strict=True):
            if intercept > tightest.get(row, -np.inf):
                tightest[row] = float(intercept)
    return np.array([[intercept, *row] for row, intercept in tightest.items()]).reshape(-1, n_shared + 1)
