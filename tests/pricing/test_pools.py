from itertools import combinations, product
from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from tests.solvers.support import blobs, example, installed

N_ROWS, G, K = 9, 4, 10
X, y = blobs(N_ROWS, 3)
COSTS = np.arange(N_ROWS) % 4 + 1
EVERY_MASK = np.array(list(product([False, True], repeat=N_ROWS)))[1:]


def start(pool, **settings):
    solver = installed("gurobi" if pool == "native" else "highs")
    settings = {"initial_columns": "ladder", "n_initial": 4, "column_size": G, "pool_size": K} | settings
    selector = ColumnGenerationSelector(preset="bennette", pool=pool, solver=solver, random_state=0, **settings)
    return selector.start(X, y, row_data=pd.DataFrame({"cost": COSTS}))


@pytest.mark.parametrize("pool", ["k-best", "cuts", "native"])
@pytest.mark.parametrize("case", ["positive", "mixed", "tied", "negative", "floors", "budget"])
def test_ranked_pools_find_the_objective_values_of_brute_force(pool, case):
    rng = np.random.default_rng(1)
    ranks = rng.random(N_ROWS)
    ranks = {"tied": ranks.round(), "negative": ranks**4}.get(case, ranks)
    master = "packing" if case in ("mixed", "negative") else "best-column"  # its duals make some weights negative
    feasible = EVERY_MASK.sum(axis=1) <= G
    if case == "floors":
        feasible &= (EVERY_MASK @ np.eye(3)[y] >= 1).all(axis=1)
    if case == "budget":
        feasible &= EVERY_MASK @ COSTS <= 6
    price_out = example("models/labelling_budget.py", "labelling_budget")(6) if case == "budget" else None
    ranking = SimpleNamespace(rank=lambda search: ranks)
    run = start(pool, min_per_class=int(case == "floors"), price_out=price_out, master=master, ranking=ranking)

    finished = run.step()
    weights = np.array([finished.price_out.rank[i] - finished.price_out.price[i] for i in range(N_ROWS)])
    known = [rows.tolist() for rows in finished.known]
    left = [mask for mask in EVERY_MASK[feasible] if np.flatnonzero(mask).tolist() not in known]
    best = np.sort(left @ weights)[::-1][:K]
    assert (weights.min() < 0) == (master == "packing")
    assert np.sort(finished.estimated_reduced_costs)[::-1] == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("pool", ["k-best", "sampled", "refining", "cuts", "native", "exact"])
def test_no_column_repeats_or_comes_back_after_its_cut(pool, monkeypatch):
    monkeypatch.setattr("isopt.pricing._pools._SAMPLED_ROUNDS", 1)
    run = start(pool, restarts=2, max_rounds=3, min_per_class=1)
    initial = [tuple(rows) for rows in run.search.columns]
    checked = [tuple(rows) for finished in run for rows in finished.columns]
    assert len(checked) >= K
    assert len(set(initial + checked)) == len(initial + checked)
    assert all(len(rows) <= G and set(y[list(rows)]) == {0, 1, 2} for rows in checked)


@pytest.mark.parametrize("pool", ["k-best", "cuts", "native", "exact"])
def test_a_pool_that_runs_out_of_columns_ends_the_search(pool):
    run = start(pool, column_size=1, pool_size=20)
    seen = {tuple(rows) for rows in run.search.columns} | {tuple(rows) for one in run for rows in one.columns}
    assert seen == {(i,) for i in range(N_ROWS)}
    assert run.stop_reason == "no-improving-column"


def test_exchanges_reach_the_best_column_that_brute_force_finds(monkeypatch):
    monkeypatch.setattr("isopt.pricing._pools._SAMPLED_ROUNDS", 0)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(24, 2)), np.arange(24) % 2
    best = score_columns("knn", X, y, list(combinations(range(24), 5))).max()
    options = {"score_on": "training", "guard": False, "max_size": 5, "column_size": 5, "pool_size": 200}
    result = (
        ColumnGenerationSelector("knn", pool="refining", max_rounds=10, random_state=0, **options).fit(X, y).result_
    )
    assert result.training_score >= best
    assert result.columns_scored < comb(24, 5) / 10


def test_the_native_pool_names_the_solver_that_it_needs():
    with pytest.raises(IsoptError, match="needs the solver 'gurobi'"):
        ColumnGenerationSelector(preset="bennette", pool="native").start(X, y)
