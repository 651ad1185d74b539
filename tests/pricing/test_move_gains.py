import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.naive_bayes import GaussianNB

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from isopt.classifiers import KNearest
from isopt.models import PriceOut, best_column_master, price_out_problem
from isopt.solvers import get_solver
from tests.solvers.support import blobs, example

N_ROWS = 150
X, y = blobs(N_ROWS, 3)
COSTS = np.where(np.arange(N_ROWS) % 2, 1, 20)
FACTS = pd.DataFrame({"cost": COSTS})


def selector(classifier=KNearest(1), **settings):  # noqa: B008
    return ColumnGenerationSelector(
        classifier, **{"score_on": "training", "guard": False, "random_state": 0} | settings
    )


def costed_master(most):
    master = best_column_master()
    master.model.cost = pyo.Param(master.model.instances)
    master.model.spending = pyo.Constraint(
        rule=lambda m: sum(m.cost[i] * m.x[j] for j in m.columns for i in m.members[j]) <= most
    )
    return master.with_coefficients(lambda columns, row_data: {"spending": columns.total(row_data["cost"])})


class WithoutSpendingDual:
    def solve(self, instance, time_limit=None):
        outcome = get_solver("highs").solve(instance, time_limit)
        if instance.component("dual") is not None:
            instance.dual[instance.spending] = 0.0
        return outcome


def test_a_dual_changes_the_rows_that_are_chosen():
    def first_round(solver):
        run = selector(master=costed_master(30), max_size=20, solver=solver).start(X, y, row_data=FACTS)
        finished = run.step()
        return finished, finished.columns[finished.reduced_costs.argmax()]

    priced, with_dual = first_round("highs")
    _, without_dual = first_round(WithoutSpendingDual())
    assert priced.duals["spending"] > 0
    assert np.mean(COSTS[with_dual] == 20) < 0.1 < np.mean(COSTS[without_dual] == 20)


def test_the_price_out_model_holds_true_values_raw_prices_and_a_bound_on_changes():
    finished = selector(master=costed_master(30), max_size=20).start(X, y, row_data=FACTS).step()
    model = finished.price_out
    anchor = sorted(model.anchor_rows)
    others = [i for i in model.instances if i not in anchor][:20]
    [at_anchor, *with_one_more] = score_columns(KNearest(1), X, y, [anchor, *([*anchor, i] for i in others)])
    assert [model.rank[i] for i in others] == pytest.approx(np.array(with_one_more) - at_anchor, abs=1e-6)
    assert [model.price[i] for i in others] == pytest.approx(finished.duals["spending"] * COSTS[others])
    assert len(set(finished.columns[0]) ^ set(anchor)) <= model.max_changes.value


@pytest.mark.parametrize("classifier", ["naive-bayes", "logistic", "tree", "knn"])
def test_a_higher_fee_keeps_fewer_rows_and_the_best_column_net_of_it(classifier):
    sizes = []
    for fee in (0.0005, 0.05):
        run = selector(classifier, row_fee=fee).start(X, y)
        *_, last = run
        rows = run.selection()
        [score] = score_columns(classifier, X, y, [rows])
        known = run.search.columns
        within = known.sizes <= N_ROWS // 2
        assert score - fee * len(rows) >= (run.search.scores - fee * known.sizes)[within].max() - 1e-9
        assert last.master.row_fee.value == fee
        sizes.append(len(rows))
    assert sizes[1] < sizes[0]


@pytest.mark.parametrize(
    ("settings", "fee"), [({}, 2e-5), ({"max_size": 30}, 0), ({"max_size": 30, "row_fee": 0.01}, 0.01)]
)
def test_a_size_limit_turns_the_default_fee_off(settings, fee):
    assert selector(**settings).start(X, y).step().master.row_fee.value == pytest.approx(fee)


@pytest.mark.parametrize(
    ("classifier", "settings", "pricer"),
    [
        ("knn", {}, "marginal"),
        ("knn", {"ranking": "frequency"}, "ranks"),
        ("knn", {"pool": "sampled"}, "ranks"),
        ("knn", {"preset": "bennette"}, "ranks"),
        (GaussianNB(), {}, "ranks"),
    ],
)
def test_no_setting_of_the_ranks_is_ignored(classifier, settings, pricer):
    assert selector(classifier, max_rounds=0, n_initial=2, **settings).fit(X, y).result_.settings["pricer"] == pricer


def test_the_sizes_of_columns_and_pools_bind_the_marginal_pricer():
    rounds = list(selector(column_size=6, pool_size=2).start(X, y))
    assert all(1 <= one.columns_checked <= 2 and (one.columns.sizes <= 6).all() for one in rounds)


def test_under_a_users_constraint_it_beats_the_best_of_many_random_columns():
    price_out = example("models/labelling_budget.py", "labelling_budget")(10)
    done = selector(price_out=price_out).fit(X, y, row_data=FACTS)
    rng = np.random.default_rng(0)
    random = [rng.choice(np.flatnonzero(COSTS == 1), 10, replace=False) for _ in range(200)]
    assert COSTS[done.sample_indices_].sum() <= 10
    assert done.result_.training_score > score_columns(KNearest(1), X, y, random).max()


def test_a_learner_without_a_local_search_is_told_so():
    with pytest.raises(IsoptError, match="needs a learner with a local search"):
        selector(GaussianNB(), pricer="marginal").fit(X, y)


def stripes():
    """A table that needs many rows."""
    X = np.random.default_rng(0).normal(size=(400, 2))
    return (
        X,
        (np.floor(1.5 * X[:, 0]) + np.floor(X[:, 1])).astype(int) % 3,
        pd.DataFrame({"cost": np.arange(400) % 7 + 1}),
    )


def constrained(rule):
    model = price_out_problem().model
    model.cost = pyo.Param(model.instances)
    model.added = pyo.Constraint(rule=rule)
    return PriceOut(model)


def test_a_limit_on_a_group_of_rows_does_about_as_well_as_banning_each():
    X, y, facts = stripes()
    few_dear = constrained(lambda m: sum(m.a[i] for i in m.instances if m.cost[i] > 1) <= 3)
    banning = example("models/forced_rows.py", "price_out")
    limited = selector("knn", price_out=few_dear, max_size=40).fit(X, y, row_data=facts)
    banned = selector("knn", price_out=banning, max_size=40).fit(X, y, row_data=facts.assign(must_drop=facts.cost > 1))
    assert (facts.cost[limited.sample_indices_] > 1).sum() <= 3
    assert limited.result_.search_score > banned.result_.search_score - 0.03


def test_a_constraint_that_needs_half_the_rows_leaves_room_to_search():
    X, y, facts = stripes()
    at_least = constrained(lambda m: sum(m.a.values()) >= 201)
    done = selector(price_out=at_least, max_rounds=2).fit(X, y, row_data=facts)
    assert len(done.sample_indices_) >= 201
    assert done.result_.search_score > 0.97


def test_a_masters_budget_is_nearly_used_up():
    X, y, facts = stripes()
    done = selector(master=costed_master(50)).fit(X, y, row_data=facts)
    assert 40 <= facts.cost[done.sample_indices_].sum() <= 50


def test_a_class_of_weight_zero_gets_no_row():
    labels = np.where(np.arange(N_ROWS) == 3, 9, y)
    done = selector(max_size=10).fit(X, labels, sample_weight=labels != 9)
    assert 3 not in done.sample_indices_


@pytest.mark.parametrize(
    ("price_out", "holds"),
    [
        (example("models/equal_groups.py", "equal_groups")(), lambda kept: np.ptp(kept.group.value_counts()) == 0),
        (
            constrained(lambda m: sum(m.cost[i] * m.a[i] for i in m.instances) == 150),
            lambda kept: kept.cost.sum() == 150,
        ),
    ],
    ids=["equal groups", "exact cost"],
)
def test_an_equality_that_has_nothing_to_do_with_the_classes_costs_little(price_out, holds):
    X, y, facts = stripes()
    facts["group"] = np.random.default_rng(1).choice(4, len(X), p=[0.55, 0.2, 0.15, 0.1])
    free = selector(max_size=40).fit(X, y)
    done = selector(price_out=price_out, max_size=40).fit(X, y, row_data=facts)
    assert holds(facts.iloc[done.sample_indices_])
    assert done.result_.search_score > free.result_.search_score - 0.03
