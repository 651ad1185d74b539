from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from isopt import ColumnGenerationSelector, InfeasibleError, IsoptError, score_columns
from isopt.colgen import solve_full_master
from tests.solvers.support import blobs, every_solver, example, installed
from tests.subsets.test_extensions import at_most_two_sites

X, y = blobs(7, 3)
EVERY_COLUMN = [np.array(rows) for size in range(1, 8) for rows in combinations(range(7), size)]
FACTS = pd.DataFrame({"group": [0, 0, 1, 1, 2, 2, 2], "must_keep": [1, 1, 1, 0, 0, 0, 0]})


def selector(**settings):
    cheap = {"preset": "bennette", "initial_columns": "ladder", "n_initial": 2, "restarts": 0, "random_state": 0}
    return ColumnGenerationSelector(**cheap | settings)


def final_objective(**settings):
    run = selector(**settings).start(X, y, row_data=FACTS)
    *_, last = run
    assert run.stop_reason == "no-improving-column"
    return last.master_objective


def test_the_full_best_column_master_is_integral_and_picks_the_best_subset():
    full = solve_full_master(selector(master="best-column"), X, y)
    best = score_columns("naive-bayes", X, y, EVERY_COLUMN).max()
    assert full.n_columns == 127
    assert [full.lp_objective, full.integer_objective] == pytest.approx([best, best])
    assert full.lp_solution.x.tolist() == [1]


def test_the_full_packing_master_picks_only_one_row_columns():
    full = solve_full_master(selector(master="packing"), X, y)
    assert full.integer_solution.rows.tolist() == [[i] for i in range(7)]
    assert full.lp_objective == pytest.approx((np.bincount(y) ** 2).sum() / 7)


@every_solver
@pytest.mark.parametrize("master", ["packing", "best-column", "budget"])
def test_exact_pricing_reaches_the_full_optimum_on_every_solver(name, master):
    optimum = solve_full_master(selector(master=master), X, y).lp_objective
    assert final_objective(master=master, pool="exact", solver=installed(name)) == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"master": "budget", "max_size": 2, "column_size": "priced"},
        {"master": "best-column", "pool_size": 1, "column_size": "best"},
        {"master": "packing", "min_per_class": 1},
        {"master": "packing", "price_out": example("models/forced_rows.py", "price_out")},
        {"master": example("models/disjoint_columns.py", "master")},
    ],
)
def test_exact_pricing_reaches_the_full_optimum_under_other_settings(settings):
    optimum = solve_full_master(selector(**settings), X, y, row_data=FACTS).lp_objective
    assert final_objective(pool="exact", **settings) == pytest.approx(optimum, abs=1e-6)
    assert final_objective(**{"pool_size": 5} | settings) <= optimum + 1e-6


def test_constraints_with_variables_of_their_own_lose_no_column():
    full = solve_full_master(selector(price_out=at_most_two_sites()), X, y, row_data=FACTS)
    assert full.n_columns == sum(FACTS.group[rows].nunique() <= 2 for rows in EVERY_COLUMN)


def test_an_infeasible_or_oversized_full_master_is_refused():
    with pytest.raises(IsoptError, match="at most 16 rows"):
        solve_full_master(selector(), *blobs(17))
    with pytest.raises(InfeasibleError, match="infeasible"):
        solve_full_master(selector(price_out=at_most_two_sites(), min_per_class=3), X, y, row_data=FACTS)
