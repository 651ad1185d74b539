"""The instances in models/, against the answers worked out by hand in their comments."""

import json

import numpy as np
import pytest
from pyomo.scripting.pyomo_main import main
from sklearn.neighbors import KNeighborsClassifier

from isopt import models
from tests.solvers.support import ROOT, example, installed


@pytest.fixture
def pyomo_solve(tmp_path, monkeypatch):
    installed("glpk")
    monkeypatch.chdir(tmp_path)

    def solve(model, data, *options):
        files = [str(ROOT / "models" / name) for name in (f"{model}.py", f"{data}.dat")]
        main(["solve", *files, "--solver=glpk", "--save-results=results.json", "--results-format=json", *options])
        solution = json.loads((tmp_path / "results.json").read_text())["Solution"][1]
        [objective] = solution["Objective"].values()
        chosen = {name: entry["Value"] for name, entry in solution["Variable"].items() if entry["Value"]}
        return objective["Value"], chosen, solution["Constraint"]

    return solve


def test_the_master_picks_the_one_row_columns(pyomo_solve):
    assert pyomo_solve("master", "master")[:2] == (2, {"x[c0]": 1, "x[c1]": 1, "x[c2]": 1, "x[c3]": 1})


def test_the_restricted_master_has_the_stated_solution_and_duals(pyomo_solve):
    objective, chosen, rows = pyomo_solve("restricted_master", "restricted_master", "--solver-suffix=dual")
    assert (objective, chosen) == (1.5, {"x[c01]": 0.5, "x[c03]": 0.5, "x[c13]": 0.5, "x[c2]": 1})
    assert [rows[f"used_at_most_once[{i}]"]["Dual"] for i in range(4)] == [0.25, 0.5, 0.5, 0.25]


def test_the_price_out_problem_passes_over_the_cut_column(pyomo_solve):
    assert pyomo_solve("price_out", "price_out")[:2] == (1, {"a[0]": 1})


def test_three_overlapping_columns_leave_an_integrality_gap(pyomo_solve):
    assert pyomo_solve("master", "integrality_gap")[0] == pytest.approx(0.8)
    assert pyomo_solve("restricted_master", "integrality_gap")[0] == pytest.approx(1.2)


@pytest.mark.parametrize(("name", "count"), [("master", 15), ("restricted_master", 4)])
def test_the_written_scores_are_those_of_one_nearest_neighbour(name, count):
    X, y = np.array([[0], [2], [5], [9]]), np.array(list("ABBA"))
    instance = example(f"models/{name}.py", "model").create_instance(str(ROOT / "models" / f"{name}.dat"))
    assert len({tuple(rows) for rows in instance.members.values()}) == count
    for j in instance.columns:
        rows = list(instance.members[j])
        assert instance.score[j] == KNeighborsClassifier(1).fit(X[rows], y[rows]).score(X, y)


def test_the_p_median_instance_has_its_stated_optimum_and_relaxation(pyomo_solve, tmp_path):
    assert pyomo_solve("p_median", "p_median")[0] == 20
    (tmp_path / "relaxed.dat").write_text((ROOT / "models" / "p_median.dat").read_text() + "param integer := 0;\n")
    assert pyomo_solve("p_median", tmp_path / "relaxed")[0] == pytest.approx(19)


def test_the_medoids_master_has_true_costs_and_duals_that_add_up(pyomo_solve):
    objective, chosen, rows = pyomo_solve("medoids_master", "medoids_master", "--solver-suffix=dual")
    assert (objective, chosen) == (20, {"x[c0_013]": 1, "x[c2_245]": 1})
    assert sum(row["Dual"] * (2 if name == "at_most_k" else 1) for name, row in rows.items()) == pytest.approx(20)

    points = example("models/p_median.py", "model").create_instance(str(ROOT / "models" / "p_median.dat"))
    master = example("models/medoids_master.py", "model").create_instance(str(ROOT / "models" / "medoids_master.dat"))
    for j in master.columns:
        assert master.cost[j] == sum(points.distance[i, int(j[1])] for i in range(6) if j in master.serving[i])


@pytest.mark.parametrize("build", ["packing_master", "budget_master", "price_out_problem", "medoids", "cover"])
def test_an_abstract_model_can_be_printed(build, capsys):
    getattr(models, build)().model.pprint()
    assert "Constraint Declarations" in capsys.readouterr().out
