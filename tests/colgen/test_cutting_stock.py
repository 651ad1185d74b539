"""The driver with columns that are no subsets of rows: Chvátal's cutting-stock example (Linear Programming, ch. 13)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

from isopt.colgen import ColumnStore, Driver, Problem, RestrictedMaster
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
