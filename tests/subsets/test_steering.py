"""What a user adds to a formulation changes the result, or is refused."""

from itertools import combinations

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

from isopt import ColumnGenerationSelector, IsoptError
from isopt.classifiers import KNearest
from isopt.colgen import solve_full_master
from isopt.models import PriceOut, best_column_master, budget_master, price_out_problem
from tests.solvers.support import blobs, example

QUICK = {"score_on": "training", "guard": False, "random_state": 0}
X, y = blobs(48, 3)
FACTS = pd.DataFrame({"cost": (np.arange(48) % 4 > 0).astype(int)})  # a quarter of the rows are free


def net_score(m):
    return sum(m.score[j] * m.x[j] for j in m.columns)


def spending(m):
    return sum(m.cost[i] * m.x[j] for j in m.columns for i in m.members[j])


def fee_master(rate, through_variable, start=budget_master):
    master = start()
    model = master.model
    model.cost = pyo.Param(model.instances)
    model.del_component(model.total_score)
    if not through_variable:
        model.net = pyo.Objective(rule=lambda m: net_score(m) - rate * spending(m), sense=pyo.maximize)
        return master
    model.spent = pyo.Var(domain=pyo.NonNegativeReals)
    model.paid = pyo.Constraint(rule=lambda m: spending(m) - m.spent <= 0)
    model.net = pyo.Objective(rule=lambda m: net_score(m) - rate * m.spent, sense=pyo.maximize)
    return master.with_coefficients(lambda columns, row_data: {"paid": columns.total(row_data["cost"])})


@pytest.mark.parametrize("through_variable", [False, True])
@pytest.mark.parametrize("combine", ["best", "greedy", "integer"])
def test_a_term_in_the_master_picks_the_best_of_all_selections(combine, through_variable):
    rows = np.arange(9)
    settings = QUICK | {"pool": "exact", "max_size": 4, "min_per_class": 0, "max_rounds": 2, "n_initial": 4}
    selector = ColumnGenerationSelector(KNearest(1), combine=combine, **settings)

    def net(kept):
        kept = list(kept)
        model = KNearest(1, scales=tuple(np.ptp(X[rows], axis=0))).fit(X[kept], y[kept])
        return model.score(X[rows], y[rows]) - 0.15 * FACTS.cost[kept].sum()

    free = selector.fit(X[rows], y[rows]).sample_indices_
    selector.set_params(master=fee_master(0.15, through_variable)).fit(X[rows], y[rows], row_data=FACTS[:9])
    best = max(net(kept) for size in range(1, 5) for kept in combinations(rows, size))
    assert net(selector.sample_indices_) == pytest.approx(best)
    assert net(free) < best - 0.01


@pytest.mark.parametrize(
    ("settings", "through_variable"),
    [({}, True), ({"guard": True}, False), ({"pool": "sampled", "pool_size": 30, "n_initial": 14}, True)],
)
def test_a_heavy_term_in_the_master_steers_the_search_to_the_free_rows(settings, through_variable):
    selector = ColumnGenerationSelector(master=fee_master(0.5, through_variable), max_rounds=2, **QUICK | settings)
    assert FACTS.cost[selector.fit(X, y, row_data=FACTS).sample_indices_].sum() == 0


def test_a_direct_term_is_in_the_reduced_costs_and_the_row_prices():
    seen = []

    class Watching:
        def price(self, context):
            seen.append((context.row_prices, context.reduced_costs(context.columns), context.solution.primal))
            return []

    master = fee_master(0.01, False, best_column_master)
    ColumnGenerationSelector(master=master, pricer=Watching(), n_initial=8, **QUICK).start(X, y, row_data=FACTS).step()
    [(prices, reduced_costs, primal)] = seen
    assert prices == pytest.approx(0.01 * FACTS.cost.to_numpy())
    assert reduced_costs.max() == pytest.approx(0) and reduced_costs[primal.argmax()] == pytest.approx(0)


def test_a_term_may_be_added_by_a_build_action_that_also_writes_constraints():
    master = best_column_master()
    model = master.model
    model.cost = pyo.Param(model.instances)
    model.spent = pyo.Var()
    model.paid = pyo.ConstraintList()

    @model.BuildAction()
    def charge(m):
        m.paid.add(spending(m) - m.spent <= 0)
        m.total_score.expr -= 0.5 * m.spent

    master = master.with_coefficients(lambda columns, row_data: {"paid": columns.total(row_data["cost"])})
    selector = ColumnGenerationSelector(master=master, max_rounds=2, **QUICK).fit(X, y, row_data=FACTS)
    assert FACTS.cost[selector.sample_indices_].sum() == 0


def price_out_with(term):
    model = price_out_problem().model
    model.cost = pyo.Param(model.instances)
    model.del_component(model.estimated_reduced_cost)
    model.steered = pyo.Objective(
        rule=lambda m: sum(term(m.rank[i] - m.price[i], m.cost[i]) * m.a[i] for i in m.instances), sense=pyo.maximize
    )
    return PriceOut(model)


@pytest.mark.parametrize("pool", ["sampled", "k-best", "cuts"])
def test_a_term_in_the_price_out_objective_steers_the_pool(pool):
    price_out = price_out_with(lambda weight, cost: weight - 5 * cost)
    selector = ColumnGenerationSelector(price_out=price_out, pool=pool, pool_size=8, column_size=6, **QUICK)
    checked = selector.start(X, y, row_data=FACTS).step().columns
    assert len(checked) > 4
    assert checked.total(FACTS.cost).sum() / checked.sizes.sum() < 0.25  # of 0.75 by chance


@pytest.mark.parametrize(
    ("term", "settings"),
    [
        (lambda weight, cost: weight - cost, {}),
        (lambda weight, cost: weight - cost, {"pool": "refining"}),
        (lambda weight, cost: weight - cost, {"pricer": "exchanges"}),
        (lambda weight, cost: weight * (1 - cost), {"pool": "sampled"}),
    ],
)
def test_a_term_that_the_pricer_cannot_follow_is_refused(term, settings):
    with pytest.raises(IsoptError, match="can steer only pool="):
        ColumnGenerationSelector(price_out=price_out_with(term), **QUICK | settings).fit(X, y, row_data=FACTS)


@pytest.mark.parametrize("settings", [{}, {"pool": "sampled", "pool_size": 30, "max_rounds": 3, "n_initial": 7}])
def test_the_search_finds_the_one_good_choice_of_a_users_binaries(settings):
    """Only one of eight sites has rows that teach anything."""
    rng = np.random.default_rng(0)
    X, y = blobs(160, 4)
    X = X + 3 * y[:, None]
    site = np.arange(160) // 20
    X[site != 5] = rng.normal(6, 0.01, (140, 2))
    model = price_out_problem().model
    model.site = pyo.Param(model.instances)
    model.visit = pyo.Var(range(8), domain=pyo.Binary)
    model.visited = pyo.Constraint(model.instances, rule=lambda m, i: m.a[i] <= m.visit[m.site[i]])
    model.one_site = pyo.Constraint(rule=lambda m: sum(m.visit.values()) <= 1)
    selector = ColumnGenerationSelector(KNearest(1), price_out=PriceOut(model), max_size=8, **QUICK | settings)
    selector.fit(X, y, row_data=pd.DataFrame({"site": site}), sample_weight=np.where(site == 5, 1, 0.01))
    assert set(site[selector.sample_indices_]) == {5}
    assert selector.estimator_.score(X[site == 5], y[site == 5]) == 1


def test_columns_are_solved_for_under_continuous_variables_of_the_users_own():
    model = price_out_problem().model
    model.off = pyo.Var(model.classes, domain=pyo.NonNegativeReals)
    model.above = pyo.Constraint(model.classes, rule=lambda m, c: sum(m.a[i] for i in m.rows_of[c]) - 4 <= m.off[c])
    model.below = pyo.Constraint(model.classes, rule=lambda m, c: 4 - sum(m.a[i] for i in m.rows_of[c]) <= m.off[c])
    model.nearly_even = pyo.Constraint(rule=lambda m: sum(m.off.values()) <= 1)
    settings = {"pool": "sampled", "pool_size": 60, "n_initial": 4, "column_size": 13}
    checked = ColumnGenerationSelector(price_out=PriceOut(model), **QUICK | settings).start(X, y).step().columns
    assert len(checked) > 60
    assert all(abs(np.bincount(y[rows], minlength=3) - 4).sum() <= 1 for rows in checked)


@pytest.mark.parametrize(("master", "max_size"), [("packing", None), ("best-column", 3), ("budget", 3)])
def test_the_exact_pricer_proves_the_full_masters_optimum(master, max_size):
    settings = {"master": master, "max_size": max_size, "n_initial": 3, "random_state": 0}
    selector = ColumnGenerationSelector(KNearest(1), preset="bennette", **settings)
    full = solve_full_master(selector, X[:9], y[:9]).lp_objective
    run = selector.set_params(pricer="nearest-neighbor", restarts=0).start(X[:9], y[:9])
    rounds = list(run)
    assert rounds[0].master_objective < full - 0.01
    assert all(finished.bound >= full - 1e-6 for finished in rounds)
    assert (rounds[-1].master_objective, rounds[-1].bound) == pytest.approx((full, full), abs=1e-4)


def test_the_exact_pricer_refuses_a_score_that_it_has_no_formula_for():
    with pytest.raises(IsoptError, match=r"only for KNearest\(1\)"):
        ColumnGenerationSelector("knn", pricer="nearest-neighbor", **QUICK).fit(X, y)


def test_the_worst_group_master_lifts_a_small_group_that_the_plain_search_gives_up():
    rng = np.random.default_rng(0)
    group = (np.arange(200) >= 170).astype(int)
    y = np.arange(200) % 2
    X = rng.normal(y + 1.5 * group, 0.5)[:, None]  # no threshold suits both groups
    facts = pd.DataFrame({"group": group})

    def worst(master):
        selector = ColumnGenerationSelector("naive-bayes", master=master, max_size=10, **QUICK)
        right = selector.fit(X, y, row_data=facts).estimator_.predict(X) == y
        return pd.Series(right).groupby(group).mean().min()

    cuts = np.sort(X[:, 0])[:, None]
    right = (X[:, 0] > cuts) == y
    best_threshold = np.minimum(right[:, :170].mean(axis=1), right[:, 170:].mean(axis=1)).max()
    assert worst("budget") < best_threshold - 0.05
    assert worst(example("models/worst_group.py", "master")) >= best_threshold - 0.03


def test_a_committee_of_straight_lines_learns_a_ring_that_none_of_them_can():
    X = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    y = np.where((X**2).sum(axis=1) < 0.6, "in", "out")
    master = example("models/committee.py", "committee")(0.3)
    selector = ColumnGenerationSelector("logistic", master=master, max_size=12, max_rounds=15, **QUICK).fit(X * 9, y)
    committee = selector.committee_
    assert committee.weights_.sum() == pytest.approx(1) and max(map(len, committee.sample_indices_)) <= 12
    assert max(member.score(X * 9, y) for member in committee.estimators_) < 0.75
    assert committee.score(X * 9, y) > 0.85
    assert len(selector.sample_indices_) <= 12
