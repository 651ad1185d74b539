"""The dynamic program against every point of small blocks."""

import itertools

import numpy as np
import pytest
from scipy import sparse

from isopt.colgen.decomposition._knapsack import as_knapsack, solve_knapsacks
from isopt.solvers import MatrixForm


def test_its_optimum_is_that_of_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(150):
        lower = np.append(rng.integers(-2, 2, 3), 0.0)
        upper = lower + np.append(rng.integers(2, 5, 3), 1)
        unit = rng.choice([1, 0.1, 1e6])
        rows = np.array([rng.integers(-6, 10, 4), [1, 0, 0, -rng.integers(4)]])  # the last variable is the switch
        row_lower = np.array([rng.choice([-np.inf, -3, 4]), -np.inf])
        row_upper = np.array([rng.choice([np.inf, 4, 11]), 0])
        costs = rng.normal(size=4)
        matrix = sparse.csr_array(unit * rows.astype(float))
        knapsack = as_knapsack(
            MatrixForm(costs, matrix, unit * row_lower, unit * row_upper, lower, upper, np.ones(4, bool))
        )
        if knapsack is None:  # the rows have fixed the switch
            continue

        x = np.zeros(4)
        arrays = (knapsack.weights, knapsack.lower, knapsack.upper, knapsack.limits[None])
        least = solve_knapsacks(np.array([[0, 4]]), *arrays, costs, x).min()
        points = np.array(list(itertools.product(*map(np.arange, lower, upper + 1))))
        points = points[((points @ rows.T >= row_lower) & (points @ rows.T <= row_upper)).all(axis=1)]
        assert least == pytest.approx((points @ costs).min(initial=np.inf))
        assert least == np.inf or (x.tolist() in points.tolist() and costs @ x == pytest.approx(least))
