"""Equal, whole and bounded weights, and a user's constraints."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from isopt import InfeasibleError, RepresentativeSelector
from isopt.represent._constraints import LinearLimits
from tests.represent.support import errors
from tests.represent.test_totals import fitted
from tests.solvers.support import every_solver, example, installed


def test_equal_weights_give_a_plain_sample_of_just_that_size(policies):
    selector = fitted(policies, 50, weights="equal")
    assert len(set(selector.sample_indices_)) == 50 and selector.sample_weight_ == pytest.approx([12] * 50)
    assert errors(selector, policies).mean() < 0.01
    assert "Not exact" in selector.summary()


def test_equal_weights_fill_their_size_from_rows_that_are_all_alike():
    assert len(fitted(np.ones((30, 2)), 10, weights="equal").sample_indices_) == 10


def test_whole_weights_count_the_rows_and_miss_little(policies):
    selector = fitted(policies, weights="whole", max_weight=25)
    weights = selector.sample_weight_
    assert (weights % 1 == 0).all() and weights.sum() == 600 and 1 <= weights.min() <= weights.max() <= 25
    assert errors(selector, policies).max() < 0.005


@every_solver
def test_bounded_weights_stay_exact_where_they_can(policies, name):
    table = policies[["age", "premium", "claims", "smokes"]]
    selector = fitted(table, 30, min_weight=17, max_weight=23, solver=installed(name))
    assert 17 <= selector.sample_weight_.min() <= selector.sample_weight_.max() <= 23
    assert errors(selector, table).max() < 1e-6


def test_without_a_size_there_are_enough_rows_for_the_largest_weight(policies):
    weights = fitted(policies, None, max_weight=5).sample_weight_
    assert weights.max() <= 5 and weights.sum() == pytest.approx(600)


def test_a_named_total_that_the_weights_rule_out_gets_a_warning(policies):
    with pytest.warns(UserWarning, match="do not keep the mean of 'premium'"):
        fitted(policies, 10, weights="equal", totals=["premium"])


@pytest.mark.parametrize("weights", ["free", "equal", "whole"])
def test_forced_and_banned_rows_are_obeyed(policies, weights):
    flags = pd.DataFrame({"must_keep": np.arange(600) < 3, "must_drop": np.arange(600) >= 400})
    price_out = example("models/forced_rows.py", "price_out")
    selector = fitted(policies, weights=weights, price_out=price_out, fit={"row_data": flags})
    rows = selector.sample_indices_
    assert rows[:3].tolist() == [0, 1, 2] and rows.max() < 400 and len(rows) <= 40
    assert selector.sample_weight_.min() > 0
    assert errors(selector, policies).max() < (1e-6 if weights == "free" else 0.05)


def test_totals_that_the_allowed_rows_cannot_reach_are_reported_or_refused(policies):
    table, facts = policies[["age", "premium"]], {"row_data": {"must_drop": policies.age.to_numpy() < 65}}
    price_out = example("models/forced_rows.py", "price_out")
    selector = fitted(table, 10, price_out=price_out, fit=facts)
    assert selector.sample_weight_.sum() == pytest.approx(600) and "The worst is age" in selector.summary()
    with pytest.raises(InfeasibleError, match="keep the mean of 'age' under the constraints"):
        fitted(table, 10, price_out=price_out, totals="age", fit=facts)


def test_quotas_on_the_target_hold_beside_exact_totals(policies):
    table = policies[["age", "premium", "claims"]]
    price_out = example("models/class_quotas.py", "class_quotas")({True: (20, 20), False: (1, 10)})
    selector = fitted(table, 30, policies.smokes, price_out=price_out)
    assert policies.smokes.iloc[selector.sample_indices_].sum() == 20
    assert errors(selector, table.assign(smokes=policies.smokes)).max() < 1e-6


@every_solver
def test_fixed_charges_are_paid_once_for_each_environment(policies, name):
    table = policies[["age", "premium"]][:120]
    facts = pd.DataFrame({"environment": np.arange(120) % 8, "size_in_gb": 1 + np.arange(120) % 8 / 4})
    price_out = example("models/fixed_charges.py", "fixed_charges")(3.3)
    selector = fitted(table, 20, weights="equal", price_out=price_out, solver=installed(name), fit={"row_data": facts})
    kept = facts.iloc[selector.sample_indices_]
    assert len(kept) == 20 and kept.groupby("environment").size_in_gb.max().sum() <= 3.3


def test_a_budget_on_rows_binds_whole_groups_and_has_a_cost(policies):
    table, groups = policies[["age", "premium"]][:200], np.arange(200) // 4
    price_out = example("models/labelling_budget.py", "labelling_budget")(20)
    selector = fitted(table, 20, price_out=price_out, fit={"groups": groups, "row_data": {"cost": np.ones(200)}})
    assert len(selector.sample_indices_) == 20 and len(set(groups[selector.sample_indices_])) == 5
    assert "'within_budget' binds" in selector.summary()
    assert selector.constraint_costs_.loc["within_budget"].slack == 0 < selector.constraint_costs_.cost.item()


def test_a_conflict_is_named(policies):
    selector = RepresentativeSelector(2, price_out=example("models/forced_rows.py", "price_out"))
    with pytest.raises(InfeasibleError, match="'kept' and max_size=2 together"):
        selector.fit(policies, row_data={"must_keep": np.arange(600) < 3})


def test_the_allowed_swaps_are_those_that_brute_force_finds():
    rng = np.random.default_rng(0)
    matrix, is_kept = rng.integers(-1, 2, (3, 9)), np.arange(9) < 4
    limits = LinearLimits(sparse.coo_array(matrix), matrix @ is_kept - [0, 1, 1], matrix @ is_kept + [1, 0, 1])
    for leaving, entering in itertools.product(range(4), range(4, 9)):
        values = matrix @ is_kept - matrix[:, leaving] + matrix[:, entering]
        is_feasible = ((values >= limits.lower) & (values <= limits.upper)).all()
        assert limits.allow_swap(is_kept, leaving)[entering] == is_feasible
