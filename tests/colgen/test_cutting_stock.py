"""The driver with columns that are no subsets of rows: Chvátal's cutting-stock example (Linear Programming, ch. 13)."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

from isopt import IsoptError
from isopt.colgen import BranchAndPrice, ColumnStore, Driver, Problem, RestrictedMaster, Stopping
from isopt.solvers import get_solver
from tests.solvers.support import every_solver, installed

ROLL = 100
WIDTHS = np.array([45, 36, 31, 14])
ORDERS = np.array([97, 610, 395, 211])


@dataclass
class Patterns:
    counts: np.ndarray  # patterns x widths

    def __len__(self):
        return len(self.counts)

    def keys(self):
        return self.counts @ ROLL ** np.arange(len(WIDTHS))

    def take(self, which):
        return Patterns(self.counts[which])

    @classmethod
    def join(cls, *batches):
        return cls(np.vstack([batch.counts for batch in batches]))


class OneRollEach:
    def score(self, patterns, clock):
        return np.ones(len(patterns))


class FitsTheRoll:
    def admits(self, patterns):
        return patterns.counts @ WIDTHS <= ROLL


class FewestRolls(RestrictedMaster):
    def instance(self, patterns, scores):
        model = pyo.ConcreteModel()
        model.x = pyo.Var(range(len(patterns)), domain=pyo.NonNegativeReals)
        model.rolls = pyo.Objective(expr=sum(scores[j] * model.x[j] for j in model.x))
        model.ordered = pyo.Constraint(
            range(len(WIDTHS)), rule=lambda m, i: sum(int(patterns.counts[j, i]) * m.x[j] for j in m.x) >= ORDERS[i]
        )
        return model

    def coefficients(self, patterns):
        return {"ordered": patterns.counts}


class Knapsack:
    def price(self, context):
        model = pyo.ConcreteModel()
        model.cuts = pyo.Var(range(len(WIDTHS)), domain=pyo.NonNegativeIntegers)
        worth = sum(dual * model.cuts[i] for i, dual in enumerate(context.duals["ordered"]))
        model.worth = pyo.Objective(expr=worth, sense=pyo.maximize)
        model.fits = pyo.Constraint(expr=sum(width * model.cuts[i] for i, width in enumerate(WIDTHS)) <= ROLL)
        get_solver("highs").solve(model)
        context.bound = context.solution.objective / pyo.value(worth)  # Farley's
        yield Patterns(np.array([[round(cut.value) for cut in model.cuts.values()]]))


@every_solver
def test_cutting_stock_reaches_its_known_optimum(name):
    problem = Problem(OneRollEach(), FitsTheRoll(), FewestRolls(installed(name)), sense="min")
    driver = Driver(problem, ColumnStore(Patterns(np.empty((0, len(WIDTHS)), int))), Knapsack())
    driver.seed(Patterns(np.diag(ROLL // WIDTHS)))
    rounds = [step.context for step in driver]

    every_pattern = np.array([cuts for cuts in product(range(8), repeat=4) if cuts @ WIDTHS <= ROLL])
    optimum = linprog(np.ones(len(every_pattern)), -every_pattern.T, -ORDERS).fun
    assert optimum == pytest.approx(452.25)
    assert rounds[0].solution.objective > optimum + 1
    assert rounds[-1].solution.objective == pytest.approx(optimum)
    assert rounds[-1].bound == pytest.approx(optimum)
    assert all(context.bound <= optimum + 1e-4 for context in rounds)


class Enumerating:
    """Gives the best reduced cost, and leaves the bound to the driver."""

    patterns = Patterns(np.array([cuts for cuts in product(range(8), repeat=4) if 0 < cuts @ WIDTHS <= ROLL]))

    def price(self, context):
        reduced_costs = context.reduced_costs(self.patterns)
        context.prove(reduced_costs.min(), most_columns=context.solution.objective)
        yield self.patterns.take([reduced_costs.argmin()])


def seeded_driver(stopping=None, smoothing=0.0):
    problem = Problem(OneRollEach(), FitsTheRoll(), FewestRolls(get_solver("highs")), sense="min")
    store = ColumnStore(Patterns(np.empty((0, len(WIDTHS)), int)))
    driver = Driver(problem, store, Enumerating(), stopping, smoothing=smoothing)
    driver.seed(Patterns(np.diag(ROLL // WIDTHS)))
    return driver


@pytest.mark.parametrize("smoothing", [0.0, 0.5, 0.9])
def test_smoothed_duals_give_valid_bounds_and_reach_the_same_optimum(smoothing):
    driver = seeded_driver(smoothing=smoothing)
    rounds = [step.context for step in driver]
    assert any(context.is_smoothed for context in rounds) == (smoothing > 0)
    assert all(context.dual_objective == pytest.approx(context.duals["ordered"] @ ORDERS) for context in rounds)
    assert all(context.bound <= 452.25 + 1e-6 for context in rounds)
    assert (driver.solution.objective, driver.bound.value) == pytest.approx((452.25, 452.25))
    assert driver.stop_reason == "no-improving-column"


def test_the_driver_stops_at_a_gap():
    driver = seeded_driver(Stopping(gap=0.3))
    list(driver)
    assert driver.stop_reason == "gap" and 0 < driver.gap <= 0.3
    assert driver.bound.value < 452.25 < driver.solution.objective


class NeverSplits:
    incumbent = 600.0

    def prepare(self, driver):
        pass

    def hear(self, step):
        pass

    def split(self, driver):
        return []


@pytest.mark.parametrize("stopping", [Stopping(max_rounds=1), Stopping(gap=0.3)], ids=str)
def test_an_unsolved_node_without_children_keeps_its_bound(stopping):
    tree = BranchAndPrice(seeded_driver(stopping), NeverSplits())
    list(tree)
    certificate = tree.certificate()
    assert certificate.bound < 452.25 and certificate.stop_reason == "unsolved-node"


def test_a_bound_that_a_solution_disproves_is_withdrawn():
    tree = BranchAndPrice(seeded_driver(), NeverSplits(), bound=700)
    list(tree)
    assert tree.certificate().stop_reason == "contradiction" and tree.certificate().bound == -np.inf


def test_a_sense_that_contradicts_the_master_is_refused():
    driver = seeded_driver()
    driver.take_up(replace(driver.problem, sense="max"))
    with pytest.raises(IsoptError, match="sense='min'"):
        driver.step()


def test_a_solvers_own_limit_on_a_master_ends_the_tree():
    driver = seeded_driver()
    driver.problem.master.solver = get_solver("highs", {"simplex_iteration_limit": 0})
    tree = BranchAndPrice(driver, NeverSplits())
    list(tree)
    assert tree.certificate().stop_reason == "solver-limit"
