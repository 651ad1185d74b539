import os
import re
import signal
import subprocess
from itertools import pairwise

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

from isopt import ColumnGenerationSelector, IsoptError, SolverError
from isopt.colgen import Columns
from isopt.core._clock import Clock
from isopt.solvers import Proof, PyomoSolver, get_solver
from isopt.subsets._master import SubsetMaster
from tests.solvers.support import ROOT, blobs, every_solver, example, installed, require

N_ROWS, BUDGET = 12, 3
rng = np.random.default_rng(0)
COLUMNS = {
    "disjoint": Columns.of([[0], [1, 2], [3, 4, 5, 6], [7, 8, 9]], N_ROWS),  # a bound x <= 1 would take the duals
    "random": Columns.of([rng.choice(N_ROWS, size, replace=False) for size in rng.integers(2, 7, 25)], N_ROWS),
}


def scores_of(columns):
    return 0.4 + 0.08 * columns.sizes + np.random.default_rng(1).uniform(0, 0.1, len(columns))


def master_on(solver, master):
    return SubsetMaster(master, pd.DataFrame(index=range(N_ROWS)), solver, BUDGET)


def knapsack(domain=pyo.Binary, least=0):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(3), domain=domain, bounds=(0, 1))
    model.gain = pyo.Objective(expr=5 * model.x[0] + 4 * model.x[1] + 3 * model.x[2], sense=pyo.maximize)
    model.most = pyo.Constraint(expr=2 * sum(model.x.values()) <= 3)
    model.least = pyo.Constraint(expr=2 * sum(model.x.values()) >= least)
    return model


def market_split(with_slack):
    """Too hard for any solver to finish. With slack a solution is easy to find, and without it hard."""
    weights = np.random.default_rng(0).integers(100, size=(7, 60))
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(60), domain=pyo.Binary)
    model.slack = pyo.Var(range(7), bounds=(0, None if with_slack else 0))
    model.missed = pyo.Objective(expr=sum(model.slack.values()))
    model.half = pyo.Constraint(
        range(7),
        rule=lambda m, k: sum(w * m.x[i] for i, w in enumerate(weights[k])) + m.slack[k] == weights[k].sum() // 2,
    )
    return model


def small_run(solver, **settings):
    cheap = {"preset": "bennette", "initial_columns": "ladder", "n_initial": 8, "column_size": 8, "pool_size": 20}
    return ColumnGenerationSelector(solver=solver, max_rounds=3, random_state=0, **cheap | settings)


@every_solver
@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("formulation", ["packing", "best-column", "budget"])
def test_masters_reach_the_optimum_with_feasible_duals_of_equal_value(name, kind, formulation):
    columns, scores = COLUMNS[kind], scores_of(COLUMNS[kind])
    matrix, limits = {
        "packing": (columns.matrix().toarray().T, np.ones(N_ROWS)),
        "best-column": (np.ones((1, len(columns))), [1]),
        "budget": (np.array([np.ones(len(columns)), columns.sizes]), [1, BUDGET]),
    }[formulation]
    master = master_on(installed(name), formulation)
    solution = master.solve(columns, scores, Clock())
    duals = np.concatenate(list(solution.duals.values()))

    assert solution.objective == pytest.approx(-linprog(-scores, matrix, limits).fun, abs=1e-6)
    assert (duals >= -1e-7).all()
    assert duals @ limits == pytest.approx(solution.objective, abs=1e-6)
    reduced_costs = master.reduced_costs(columns, scores, solution.duals)
    assert reduced_costs == pytest.approx(scores - duals @ matrix)
    assert reduced_costs.max() < 1e-6


@every_solver
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_best_column_relaxation_is_integral_and_its_dual_is_the_best_score(name, kind):
    columns, scores = COLUMNS[kind], scores_of(COLUMNS[kind])
    master = master_on(installed(name), "best-column")
    relaxed, integer = master.solve(columns, scores, Clock()), master.solve_integer(columns, scores, None)
    assert relaxed.primal.tolist() == integer.primal.tolist() == (scores == scores.max()).tolist()
    assert relaxed.duals["one_column"] == pytest.approx([scores.max()])


@every_solver
def test_a_dual_is_the_gain_from_raising_the_right_hand_side_whatever_the_sense(name):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(3), domain=pyo.NonNegativeReals)
    model.gain = pyo.Objective(expr=-2 * model.x[0] + 3 * model.x[1] - 5 * model.x[2], sense=pyo.maximize)
    model.least = pyo.Constraint(expr=model.x[0] >= 1)
    model.equal = pyo.Constraint(expr=model.x[1] == 1)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    assert installed(name).solve(model) == "optimal"
    assert [model.dual[model.least], model.dual[model.equal]] == pytest.approx([-2, 3])


@every_solver
def test_infeasible_models_are_reported(name):
    solver = installed(name)
    assert solver.solve(knapsack(pyo.Reals, least=4)) == "infeasible"
    assert solver.solve(knapsack(pyo.Binary, least=4)) == "infeasible"
    assert solver.solve(knapsack(pyo.Binary, least=3)) == "infeasible"  # though its relaxation is feasible


@every_solver
def test_a_time_limit_ends_a_solve_with_the_solution_in_hand(name):
    model = market_split(with_slack=True)
    assert installed(name).solve(model, time_limit=0.2) == "feasible"
    assert all(pyo.value(row.body) == pytest.approx(row.ub, abs=1e-2) for row in model.half.values())
    assert all(x.value == pytest.approx(round(x.value), abs=1e-5) for x in model.x.values())


@every_solver
def test_a_time_limit_without_a_solution_is_not_taken_for_infeasibility(name):
    assert installed(name).solve(market_split(with_slack=False), time_limit=0.2) == "unfinished"


@every_solver
def test_native_options_and_the_log_pass_through(name, capfd):
    options, echo = {
        "highs": ({"solver": "ipm"}, r"IP[XM]|HiPO"),
        "cbc": ({"maxNodes": 4321}, "4321"),
        "glpk": ({"seed": 4321}, "4321"),
        "gurobi": ({"NodeLimit": 4321}, "4321"),
        "cplex": ({"mip_limits_nodes": 4321}, "4321"),
    }[name]
    model = knapsack()
    assert installed(name, options).solve(model) == "optimal"
    assert pyo.value(model.gain) == pytest.approx(5)
    assert capfd.readouterr().out == ""
    installed(name, options, log=True).solve(model)
    out, err = capfd.readouterr()
    assert out == ""
    assert re.search(echo, err)


@pytest.mark.parametrize("name", ["highs", "glpk", "gurobi", "cplex"])
def test_a_misspelt_option_is_named(name):
    with pytest.raises(SolverError, match="nonesuch") as raised:
        installed(name, {"nonesuch": 1}).solve(knapsack())
    assert "\n" not in str(raised.value)


def test_a_missing_solver_comes_with_the_way_to_install_it(monkeypatch, caplog):
    with pytest.raises(SolverError, match=r"^Pyomo finds no solver 'nonesuch': install it, or use 'highs'\.$"):
        PyomoSolver("nonesuch").solve(knapsack())
    assert not caplog.records
    with pytest.raises(IsoptError, match="did you mean 'gurobi'"):
        get_solver("gurobbi")
    monkeypatch.setattr(PyomoSolver, "available", lambda self: False)
    with pytest.raises(SolverError, match="cbc is not installed: apt-get install coinor-cbc"):
        small_run("cbc").fit(*blobs(20))


@pytest.mark.parametrize("name", ["gurobi", "cplex"])
def test_an_exceeded_licence_is_one_sentence(name, capfd):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(2_100), domain=pyo.Binary)
    model.gain = pyo.Objective(expr=sum(model.x.values()))
    with pytest.raises(
        SolverError, match=rf"^This model is too large for the size-limited licence of {name}: [^.]*\.$"
    ):
        installed(name).solve(model)
    assert capfd.readouterr() == ("", "")


@every_solver
def test_a_whole_run_with_the_solvers_profile_admits_only_improving_columns(name):
    installed(name)
    rounds = []
    selector = small_run(str(ROOT / "solvers" / f"{name}.toml"), master="packing", combine="integer")
    selector.set_params(callback=rounds.append).fit(*blobs(30))
    admitted = np.concatenate([one.reduced_costs[one.admitted] for one in rounds])
    assert len(admitted) and (admitted > 0).all()
    assert all(b.master_objective >= a.master_objective - 1e-6 for a, b in pairwise(rounds))
    assert selector.result_.training_score >= rounds[-1].best_score - 1e-9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("solver = ", "Cannot read"),
        ("log = true", "names no solver"),
        ("solver = 'highs'\n[option]", "did you mean 'options'"),
        ("solver = 3", "must be of type str"),
    ],
)
def test_a_faulty_profile_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(IsoptError, match=message):
        get_solver(tmp_path / "mine.toml")


def test_given_options_override_a_profile():
    assert get_solver(ROOT / "solvers" / "highs.toml", {"presolve": "on"}).options["presolve"] == "on"


def test_further_pyomo_solvers_select_the_same_rows_as_highs():
    scip = example("solvers/scip.py", "solver")
    require(scip.scip.available(), "pyscipopt")
    assert scip.solve(knapsack(least=3)) == "infeasible"
    solvers = "highs", scip, PyomoSolver("appsi_highs", {"mip_rel_gap": 0}, time_option="time_limit")
    expected, *others = (small_run(solver).fit(*blobs(30)).sample_indices_.tolist() for solver in solvers)
    assert others == [expected, expected]


@pytest.mark.parametrize("format", ["lp", "mps"])
@pytest.mark.parametrize("master", ["packing", "budget"])
def test_glpsol_and_cbc_solve_written_models_to_the_rounds_objectives(tmp_path, format, master):
    installed("glpk"), installed("cbc")
    X, y = blobs(20)
    facts = pd.DataFrame({"must_keep": np.arange(20) == 3, "must_drop": np.arange(20) < 2})
    price_out = example("models/forced_rows.py", "price_out") if master == "budget" else None
    selector = small_run("highs", master=master, price_out=price_out, min_per_class=1)
    run = selector.start(X, np.array(["a b", "ü/1"])[y], row_data=facts)
    last = [run.step() for _ in range(3)][-1]
    objectives = last.master_objective, pyo.value(last.price_out.estimated_reduced_cost)
    for path, objective in zip(last.write_models(tmp_path, format), objectives, strict=True):
        expected = pytest.approx(objective if format == "lp" else -objective, abs=1e-6)
        report = tmp_path / "report.txt"
        flag = "--lp" if format == "lp" else "--freemps"
        subprocess.run(["glpsol", flag, path, "-o", report], check=True, capture_output=True)
        assert float(re.search(r"Objective: .* = (\S+)", report.read_text())[1]) == expected
        subprocess.run(["cbc", path, "solve", "solu", report], check=True, capture_output=True)
        assert float(re.match(r"Optimal - objective value (\S+)", report.read_text())[1]) == expected


def hard_knapsack():
    rng = np.random.default_rng(0)
    sizes, gains = rng.integers(1, 50, (4, 25)).tolist(), rng.integers(1, 50, 25).tolist()
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(25), domain=pyo.Binary)
    model.gain = pyo.Objective(expr=100 + sum(gains[i] * model.x[i] for i in model.x), sense=pyo.maximize)
    model.fits = pyo.Constraint(range(4), rule=lambda m, k: sum(sizes[k][i] * m.x[i] for i in m.x) <= 300)
    return model


@every_solver
@pytest.mark.parametrize("domain", [pyo.NonNegativeReals, pyo.NonNegativeIntegers], ids=str)
def test_an_unbounded_program_is_called_so(name, domain):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(3), domain=domain)
    model.total = pyo.Objective(expr=sum(model.x.values()), sense=pyo.maximize)
    model.first = pyo.Constraint(expr=model.x[0] - model.x[1] + model.x[2] <= 4)
    model.second = pyo.Constraint(expr=-model.x[0] + model.x[1] + 2 * model.x[2] <= 4)
    with pytest.raises(SolverError, match="unbounded"):
        installed(name).solve(model)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("highs", {}),
        ("highs", {"mip_max_improving_sols": 1}),
        ("highs", {"objective_target": 400.0}),
        ("highs", {"simplex_iteration_limit": 1}),
        ("cbc", {"maxSolutions": 1}),
        ("cbc", {"ratioGap": 0.1}),
        ("glpk", {"mipgap": 0.1}),
        ("gurobi", {"SolutionLimit": 1}),
        ("gurobi", {"WorkLimit": 0}),
        ("gurobi", {"BestObjStop": 400}),
        ("cplex", {"mip_limits_solutions": 1}),
        ("cplex", {"dettimelimit": 0}),
    ],
    ids=str,
)
def test_a_native_limit_is_no_error_and_leaves_a_true_bound(name, options):
    solved, limited = hard_knapsack(), hard_knapsack()
    get_solver("highs").solve(solved)
    limited.proof = Proof()
    outcome = installed(name, options).solve(limited)
    assert outcome in ("optimal", "feasible", "unfinished")
    assert outcome != "optimal" if limited.proof.bound is None else limited.proof.bound >= solved.gain() - 1e-6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_highs_takes_another_number_of_threads_and_solves_in_a_forked_child():
    for threads in (1, 2):
        assert get_solver("highs", {"threads": threads}).solve(hard_knapsack()) == "optimal"
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(get_solver("highs").solve(hard_knapsack()) != "optimal")
    assert os.waitpid(child, 0)[1] == 0
