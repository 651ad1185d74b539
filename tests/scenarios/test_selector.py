import pickle
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from joblib import parallel_config
from sklearn.base import clone

from isopt.scenarios import ScenarioSelector
from isopt.solvers import get_solver, is_installed
from tests.scenarios.oracle import check, demands, stocks

MODELS = Path(__file__).parents[2] / "models"


def fitted(build, table=None, shared="stock", groups=None, sample_weight=None, keep=(), **settings):
    selector = ScenarioSelector(build, shared=shared, **{"max_size": 6, "random_state": 0} | settings)
    return selector.fit(demands() if table is None else table, groups, sample_weight, keep=keep)


def no_shortage(rows, **settings):
    m = stocks(rows, **settings)
    m.short.setub(0)
    return m


@pytest.mark.parametrize("solver", ["highs", "cbc", "glpk", "gurobi", "cplex"])
@pytest.mark.parametrize(
    "build",
    [stocks, partial(stocks, domain=pyo.NonNegativeIntegers, sense=pyo.maximize), partial(no_shortage, goods=1 / 3)],
    ids=["linear", "integer", "infeasible"],
)
def test_every_solver_agrees_with_the_whole_problem(solver, build):
    if not is_installed(solver):
        pytest.skip(f"{solver} is not installed")
    table = demands(20)
    selector = fitted(build, table, solver=solver)
    assert check(selector, table) == pytest.approx(selector.plan_, 1e-6)


def own_first_stage(rows):
    m = stocks(rows)
    m.room = pyo.Constraint(expr=m.stock["a"] + rows.price.item() / 20 * m.stock["b"] <= 25 + rows.a.item())
    m.stock["b"].setlb(rows.b.item() / 4)
    m.cost.expr += rows.b.item() / 10 * m.stock["a"] + rows.a.item()
    return m


def equalities(rows):
    m = stocks(rows)
    m.total, m.again = pyo.Var(), pyo.Var()
    m.defined = pyo.Constraint(expr=m.total == m.stock["a"] + m.stock["b"])
    m.twice = pyo.Constraint(expr=2 * m.again == 2 * m.total)
    m.redundant = pyo.Constraint(expr=m.again == m.stock["a"] + m.stock["b"])
    m.ranged = pyo.Constraint(expr=(5, m.again, 45))
    return m


def idle_variables(rows):
    m = stocks(rows)
    m.unused, m.settled = pyo.Var(), pyo.Var()
    m.settled.fix(3)
    m.cost.expr += m.settled
    return m


def unbounded_alone(rows):
    """Where the price is high, selling stock on pays without limit. On average it does not."""
    m = stocks(rows)
    m.sold = pyo.Var(domain=pyo.NonNegativeReals)
    m.in_stock = pyo.Constraint(expr=m.sold <= m.stock["a"])
    m.cost.expr -= (150 if rows.name.item() == 0 else 0) * m.sold
    return m


def free_but_needed(rows):
    """Any licence that is large enough is optimal, so a small model without the largest demand has harmful ties."""
    m = stocks(rows)
    m.licence = pyo.Var(bounds=(0, 1000))
    m.licensed = pyo.Constraint(expr=m.licence >= rows.price.item())
    return m


def in_a_block(rows):
    m = pyo.ConcreteModel()
    m.part = stocks(rows)
    return m


def no_second_stage(rows):
    m = pyo.ConcreteModel()
    m.stock = pyo.Var(range(2), bounds=(0, 1))
    m.one = pyo.Constraint(expr=m.stock[0] + m.stock[1] == 1)
    m.cost = pyo.Objective(expr=rows.a.item() * m.stock[0] + rows.b.item() * m.stock[1])
    return m


ODD = {
    "maximising": (partial(stocks, sense=pyo.maximize, constant=-1000), ["stock"]),
    "money": (partial(stocks, money=1e7, goods=1e3), ["stock"]),
    "tiny": (partial(stocks, money=1e-3, goods=1e-2), ["stock"]),
    "free": (partial(stocks, domain=pyo.Reals), ["stock"]),
    "large infeasible": (partial(no_shortage, goods=1e5), ["stock"]),
    "own first stage": (own_first_stage, ["stock"]),
    "equalities": (equalities, ["stock", "total"]),
    "idle variables": (idle_variables, ["stock", "unused", "settled"]),
    "free but needed": (free_but_needed, ["stock", "licence"]),
    "in a block": (in_a_block, ["part.stock"]),
    "no second stage": (no_second_stage, ["stock"]),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_models_agree_with_the_whole_problem(name):
    build, shared = ODD[name]
    check(fitted(build, shared=shared), demands())


def test_a_small_model_may_be_unbounded_where_the_whole_is_not():
    table = demands().assign(name=range(30))
    check(fitted(unbounded_alone, table, keep=[0]), table)


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_optimum_gives_the_same_cost_again(seed):
    """With equal weights and a critical ratio of a half, every stock between the two middle demands is optimal."""

    def newsvendor(rows):
        m = pyo.ConcreteModel()
        m.stock, m.short = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
        m.demand = pyo.Constraint(expr=m.stock + m.short >= rows.a.item())
        m.cost = pyo.Objective(expr=m.stock + 2 * m.short)
        return m

    table = demands(12, seed)
    check(fitted(newsvendor, table, max_size=2, random_state=seed), table)


def test_scenarios_may_differ_in_length_and_probability():
    rng = np.random.default_rng(0)
    table, groups = demands(50), rng.choice(list("abcdefghijklmnopqrst"), 50)
    weights = pd.Series(groups).map({label: rng.integers(4) for label in sorted(set(groups))}).to_numpy()
    selector = fitted(no_shortage, table, groups=groups, sample_weight=weights)
    check(selector, table, groups, weights)
    by_name = fitted(stocks, table.assign(day=groups, p=weights), groups="day", sample_weight="p")
    check(by_name, table, groups, weights)


def test_a_scenario_that_plans_cannot_serve_is_kept_and_named():
    table = demands().rename(index="day {}".format)
    table.loc["day 17", ["a", "b"]] = 200
    weights = (table.index != "day 17").astype(float)
    selector = fitted(no_shortage, table, sample_weight=weights, max_size=3)
    check(selector, table, sample_weight=weights)
    assert selector.scenarios_.query("needed").index.tolist() == ["day 17"]
    assert "could not serve them: 'day 17'" in selector.summary()


def test_forced_scenarios_are_kept():
    selector = fitted(stocks, keep=[3, 29], gap=0.003)
    check(selector, demands())
    assert {3, 29} <= set(selector.sample_indices_)
    assert fitted(stocks, keep=[3, 29], max_size=2).sample_indices_.tolist() == [3, 29]


@pytest.mark.parametrize("gap", [0.02, 1e-5, 0])
def test_without_max_size_the_gap_is_reached(gap):
    selector = fitted(stocks, max_size=None, gap=gap)
    check(selector, demands(), within=gap + 1e-6)
    assert selector.certificate_.gap <= gap and len(selector.sample_indices_) < 30


@pytest.mark.parametrize("n_scenarios", [1, 5])
def test_few_scenarios_are_the_whole_problem(n_scenarios):
    selector = fitted(partial(stocks, constant=7), demands(n_scenarios))
    check(selector, demands(n_scenarios), within=1e-9)
    assert selector.certificate_.is_optimal and selector.sample_weight_ == pytest.approx(1)


def test_the_joined_model_holds_the_plan_and_gives_it_again():
    selector = fitted(own_first_stage)
    model = selector.model_
    assert list(model.scenario) == selector.sample_indices_.tolist()
    assert model.scenario[selector.sample_indices_[0]].stock["a"].value == pytest.approx(selector.plan_["stock[a]"])
    model.plan.set_values(dict.fromkeys(model.plan, 0))
    pyo.SolverFactory("highs").solve(model)
    assert model.plan.extract_values() == pytest.approx(selector.plan_)


def test_a_builder_may_return_one_model_again_and_again():
    m = pyo.ConcreteModel()
    m.demand = pyo.Param(mutable=True)
    m.stock, m.short = pyo.Var(bounds=(0, None)), pyo.Var(bounds=(0, None))
    m.met = pyo.Constraint(expr=m.stock + m.short >= m.demand)
    m.cost = pyo.Objective(expr=m.stock + 3.5 * m.short)

    def build(rows):
        m.demand = rows.a.item()
        return m

    check(fitted(build), demands())


@pytest.mark.parametrize(("name", "groups", "size"), [("capacity_planning", "day", 14), ("facility_location", None, 3)])
def test_the_worked_models(name, groups, size):
    defined = runpy.run_path(str(MODELS / f"{name}.py"))
    table = defined["example_table"](size)
    selector = fitted(defined["build"], table, defined["shared"], groups, max_size=4, gap=0.015)
    check(selector, table, groups and table[groups], within=0.015)


def test_workers_change_nothing():
    distributed = pytest.importorskip("distributed")
    alone = fitted(own_first_stage)
    in_processes = fitted(own_first_stage, n_jobs=2)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback)
    with cluster, distributed.Client(cluster), parallel_config(backend="dask"):
        on_dask = fitted(own_first_stage, n_jobs=2)
    for other in (in_processes, on_dask):
        assert other.plan_ == alone.plan_ and other.sample_weight_.tolist() == alone.sample_weight_.tolist()


@pytest.mark.filterwarnings("error")
def test_a_time_limit_leaves_a_plan_that_serves_all():
    assert fitted(stocks, time_limit=1e-9, n_jobs=2).certificate_.stop_reason == "time-limit"
    selector = fitted(no_shortage, time_limit=1e-9)
    assert selector.plan_["stock[a]"] + selector.plan_["stock[b]"] >= (demands().a + demands().b).max() - 1e-6


def test_ctrl_c_leaves_the_best_plan_so_far(capsys):
    class Impatient:
        def solve(self, instance, time_limit=None):
            if "round   2" in capsys.readouterr().err:
                raise KeyboardInterrupt
            return get_solver("highs").solve(instance, time_limit)

    proof = fitted(stocks, solver=Impatient(), gap=0, verbose=True).certificate_
    assert proof.stop_reason == "interrupted" and proof.objective == proof.history.objective.min() > proof.bound


def test_it_clones_pickles_and_draws():
    selector = fitted(no_shortage)
    assert clone(selector).fit(demands()).plan_ == pickle.loads(pickle.dumps(selector)).plan_ == selector.plan_
    [ax] = selector.plot().axes
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(selector.sample_indices_)
    assert selector.certificate_.plot().axes
