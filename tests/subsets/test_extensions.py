import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.base import clone

from isopt import ColumnGenerationSelector, InfeasibleError, IsoptError
from isopt.colgen import RandomColumns
from isopt.models import Master, PriceOut, best_column_master, master_model, price_out_problem
from tests.solvers.support import blobs, every_solver, example, installed

N_ROWS = 36
X, y = blobs(N_ROWS, 3)
FACTS = pd.DataFrame(
    {
        "cost": np.random.default_rng(0).integers(1, 10, N_ROWS),
        "group": np.repeat(["north", "south", "west"], [18, 10, 8]),
        "must_keep": np.isin(np.arange(N_ROWS), [1, 14, 30]),
        "must_drop": np.arange(N_ROWS) % 4 == 0,
    },
    index=np.arange(N_ROWS)[::-1],  # positions count, not the index
)


def worked(name, *arguments):
    return example(f"models/{name}.py", name)(*arguments)


def at_most_two_sites():
    model = price_out_problem().model
    model.group = pyo.Param(model.instances, within=pyo.Any)
    model.sites = pyo.Set(initialize=lambda m: sorted(set(m.group.values())))
    model.visit = pyo.Var(model.sites, domain=pyo.Binary)
    model.visited = pyo.Constraint(model.instances, rule=lambda m, i: m.a[i] <= m.visit[m.group[i]])
    model.two_sites = pyo.Constraint(rule=lambda m: sum(m.visit.values()) <= 2)
    return PriceOut(model)


def costs(columns, row_data):
    return {"spending": columns.total(row_data["cost"])}


def spending(m):
    return sum(m.cost[i] * m.x[j] for j in m.columns for i in m.members[j])


def costed_master(most, coefficients=costs):
    master = best_column_master()
    master.model.cost = pyo.Param(master.model.instances)
    master.model.spending = pyo.Constraint(rule=lambda m: spending(m) <= most)
    return master.with_coefficients(coefficients)


EXTENSIONS = {
    "quotas": (
        worked("class_quotas", {0: (4, 5), 1: (0, 1)}, (2, 3)),
        lambda rows: 4 <= sum(y[rows] == 0) <= 5 and sum(y[rows] == 1) <= 1 and 2 <= sum(y[rows] == 2) <= 3,
    ),
    "budget": (worked("labelling_budget", 20), lambda rows: FACTS.cost.iloc[rows].sum() <= 20),
    "forced": (
        example("models/forced_rows.py", "price_out"),
        lambda rows: {1, 14, 30} <= set(rows) and not FACTS.must_drop.iloc[rows].any(),
    ),
    "groups": (
        worked("equal_groups"),
        lambda rows: FACTS.group.iloc[rows].value_counts().tolist() == [len(rows) / 3] * 3,
    ),
    "own variables": (at_most_two_sites(), lambda rows: FACTS.group.iloc[rows].nunique() <= 2),
}
# Every preset, pool and combination occurs.
VARIANTS = [
    {"preset": "guided", "score_on": "training"},
    {"preset": "guided", "score_on": "training", "pool": "cuts", "pool_size": 3, "combine": "greedy"},
    {"preset": "bennette", "pool": "k-best", "initial_columns": RandomColumns(9)},
    {"preset": "bennette", "metric": "class_balance_accuracy", "pool": "native", "combine": "integer", "max_rounds": 1},
]


def selector(**settings):
    if settings.get("pool") == "native":
        settings["solver"] = installed("gurobi")
    cheap = {"max_rounds": 2, "pool_size": 12, "n_initial": 4, "guard": False, "random_state": 0}
    return ColumnGenerationSelector(**cheap | {"preset": "bennette"} | settings)


def fitted(**settings):
    """The fitted selector and its rounds."""
    rounds = []
    return selector(callback=rounds.append, **settings).fit(X, y, row_data=FACTS), rounds


def is_union_of_disjoint(rows, columns, most):
    inside = {frozenset(column) for column in columns if set(column) <= set(rows)}
    choices = (chosen for count in range(1, most + 1) for chosen in combinations(inside, count))
    return any(sorted(i for column in chosen for i in column) == list(rows) for chosen in choices)


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.get("pool", "sampled"))
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_column_and_the_selection_satisfy_the_extension(extension, variant):
    price_out, holds = EXTENSIONS[extension]
    done, rounds = fitted(price_out=price_out, **variant)
    assert holds(done.sample_indices_)
    assert sum(len(one.columns) for one in rounds) >= 3
    assert all(holds(rows) for one in rounds for rows in (*one.known, *one.columns))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_exchanges_of_rows_satisfy_the_extension(extension, monkeypatch):
    monkeypatch.setattr("isopt.pricing._pools._SAMPLED_ROUNDS", 1)
    price_out, holds = EXTENSIONS[extension]
    done, rounds = fitted(price_out=price_out, preset="guided", score_on="training", pool_size=30, max_rounds=3)
    assert holds(done.sample_indices_)
    assert all(len(one.columns) and all(map(holds, one.columns)) for one in rounds)


@pytest.mark.parametrize("extension", ["quotas", "budget", "forced", "groups"])
def test_the_guard_cross_validates_an_extension_and_never_falls_back_to_breaking_it(extension):
    price_out, holds = EXTENSIONS[extension]
    done, _ = fitted(price_out=price_out, preset="guided", score_on="training", guard=True, max_rounds=1)
    assert done.result_.guard is not None
    assert holds(done.sample_indices_)


def test_the_default_preset_keeps_to_an_extension_with_its_teacher():
    price_out, holds = EXTENSIONS["budget"]
    assert holds(fitted(price_out=price_out, preset="guided")[0].sample_indices_)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_extensions_hold_when_only_some_rows_are_priced(extension):
    price_out, holds = EXTENSIONS[extension]
    done, rounds = fitted(price_out=price_out, max_candidates=10, preset="guided", score_on="training")
    assert all(len(one.columns) for one in rounds)
    assert all(holds(rows) for one in rounds for rows in (done.sample_indices_, *one.columns))


@every_solver
def test_variables_of_the_users_own_work_on_every_solver(name):
    price_out, holds = EXTENSIONS["own variables"]
    search = selector(price_out=price_out, solver=installed(name), initial_columns=RandomColumns(6), n_initial=1)
    search = search.start(X, y, row_data=FACTS).search
    assert all(holds(rows) for rows in search.columns)
    assert [search.allows(rows) for rows in ([0, 1, 20], [0, 20, 35])] == [True, False]


def test_a_column_constraint_does_not_bind_the_union():
    price_out = replace(worked("labelling_budget", 2), column_only=("within_budget",))
    done, rounds = fitted(price_out=price_out, master="packing", n_initial=12)
    assert all((one.columns.total(FACTS.cost) <= 2).all() for one in rounds)
    assert FACTS.cost.iloc[done.sample_indices_].sum() > 2


@pytest.mark.parametrize("variant", [*VARIANTS, {"preset": "guided", "score_on": "training", "guard": True}])
def test_the_selection_is_at_most_p_disjoint_columns(variant):
    done, rounds = fitted(master=worked("disjoint_columns", 2), max_size=20, **variant | {"initial_columns": "ladder"})
    seen = [rows for one in rounds for rows in (*one.known, *one.columns)]
    assert is_union_of_disjoint(done.sample_indices_, seen, most=2)
    for one in rounds:
        charged = one.columns.total(one.duals["used_at_most_once"]) + one.duals["at_most_p"]
        assert one.reduced_costs == pytest.approx(one.scores - charged)
        assert one.primal.sum() <= 2 + 1e-6


@pytest.mark.parametrize("combine", ["best", "greedy", "integer"])
def test_a_users_master_row_is_priced_and_binds_the_selection(combine):
    done, rounds = fitted(master=costed_master(12), combine=combine, initial_columns="ladder", n_initial=40, max_size=8)
    assert rounds[0].duals["spending"] > 0
    for one in rounds:
        charged = one.duals["one_column"] + one.duals["spending"] * one.columns.total(FACTS.cost)
        assert one.reduced_costs == pytest.approx(one.scores - charged)
    assert FACTS.cost.iloc[done.sample_indices_].sum() <= 12
    first = selector(master=costed_master(12), initial_columns="ladder", n_initial=40, max_size=8)
    search = first.start(X, y, row_data=FACTS).search
    assert done.result_.search_score >= search.scores[search.columns.total(FACTS.cost) <= 12].max()


def test_a_whole_new_master_may_have_variables_of_its_own():
    model = master_model("overspending")
    model.cost = pyo.Param(model.instances)
    model.excess = pyo.Var(domain=pyo.NonNegativeReals)
    model.total_score.deactivate()
    model.net = pyo.Objective(rule=lambda m: pyo.sum_product(m.score, m.x) - 0.001 * m.excess, sense=pyo.maximize)
    model.two = pyo.Constraint(rule=lambda m: sum(m.x.values()) == 2)
    model.spending = pyo.Constraint(rule=lambda m: spending(m) - m.excess <= 1)
    master = Master(model, lambda columns, row_data: {"two": np.ones(len(columns))} | costs(columns, row_data))
    done, rounds = fitted(master=master)
    for one in rounds:
        assert one.duals["spending"] == pytest.approx([0.001])
        assert [one.master_objective] == pytest.approx(2 * one.duals["two"] + one.duals["spending"])
    known = [*rounds[-1].known, *rounds[-1].columns.take(rounds[-1].admitted)]
    assert any(np.array_equal(np.union1d(*pair), done.sample_indices_) for pair in combinations(known, 2))


@pytest.mark.parametrize(
    "settings",
    [
        {"price_out": worked("labelling_budget", 0.5)},
        {"price_out": worked("class_quotas", {0: (13, 20)})},
        {"price_out": EXTENSIONS["forced"][0], "max_size": 2},
        {"price_out": at_most_two_sites(), "min_per_class": 12, "initial_columns": "ladder"},
        {"master": costed_master(-1)},
        {"master": costed_master(0.5)},
    ],
)
def test_an_infeasible_formulation_says_so(settings):
    with pytest.raises(InfeasibleError, match="relax"):
        fitted(**settings)


@pytest.mark.parametrize(
    ("coefficients", "message"),
    [
        (lambda columns, row_data: {}, "'spending' are missing or differ"),
        (lambda columns, row_data: {"spending": columns.sizes}, "'spending' are missing or differ"),
        (lambda columns, row_data: {"spending": 1.0}, "wrong shape"),
        (lambda columns, row_data: {"spendings": columns.sizes}, "did you mean 'spending'"),
        (lambda columns, row_data: {"spending": columns.total(row_data["fee"])}, "needs 'fee' for each row"),
    ],
)
def test_wrong_coefficients_are_caught(coefficients, message):
    with pytest.raises(IsoptError, match=message):
        fitted(master=costed_master(50, coefficients))


def test_an_objective_that_would_misprice_columns_is_refused():
    master = best_column_master()
    master.model.total_score.deactivate()
    master.model.count = pyo.Objective(rule=lambda m: sum(m.x.values()), sense=pyo.maximize)
    with pytest.raises(IsoptError, match="must maximise"):
        fitted(master=master)


def test_missing_facts_and_nonlinear_constraints_are_named():
    with pytest.raises(IsoptError, match="needs 'cost' for each row"):
        selector(price_out=EXTENSIONS["budget"][0]).fit(X, y)
    with pytest.raises(IsoptError, match="'cost' of row_data has missing values"):
        selector(price_out=EXTENSIONS["budget"][0]).fit(X, y, row_data=FACTS.assign(cost=np.nan))
    model = price_out_problem().model
    model.not_both = pyo.Constraint(rule=lambda m: m.a[0] * m.a[1] <= 0)
    with pytest.raises(IsoptError, match="'not_both' is not linear"):
        fitted(price_out=model)


def test_a_selector_with_formulations_survives_cloning_and_pickling():
    original = selector(price_out=EXTENSIONS["groups"][0], master=worked("disjoint_columns", 2), max_rounds=1)
    expected = original.fit(X, y, row_data=FACTS).sample_indices_.tolist()
    for copy in (clone(original), pickle.loads(pickle.dumps(original))):
        assert copy.fit(X, y, row_data=FACTS).sample_indices_.tolist() == expected
