"""Metrics, costs, weights, time order, learners' parameters and numeric targets, from the shell."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, log_loss, root_mean_squared_error

import isopt
from isopt.classifiers import C45Tree, KNearest, Linear, NaiveBayes
from isopt.cli._goal import chosen_learner, read_costs

from .conftest import CHEAP, EVEN_ROWS, SETTINGS

NUMBERS = "--target weight --regressor linear --ignore farm"


def add_column(name, values, file="fruit.csv"):
    frame = pd.read_csv(file)
    frame.insert(0, name, values[: len(frame)])
    frame.to_csv(file, index=False)


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("tree", ["min-leaf=20", "prune=false"], C45Tree(min_leaf=20, prune=False)),
        ("knn", ["K=5", "distance=nan-heom"], KNearest(5, distance="nan-heom")),
        ("naive-bayes", ["variance_floor=1e-3"], NaiveBayes(variance_floor=0.001)),
    ],
)
def test_a_learners_parameters_are_set_by_their_names(name, words, expected):
    assert chosen_learner(name, words).get_params() == expected.get_params()


@pytest.mark.parametrize(
    "text",
    ["<=50K=5", "0,5;1,0", "0 5 / 1 0", "[[0, 5], [1, 0]]", "0,5,1,0", "plain.csv", "labelled.csv", "costs.json"],
)
def test_each_spelling_of_costs_gives_one_matrix(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plain.csv").write_text("0;5,0\n1;0\n")
    Path("labelled.csv").write_text("true,>50K,<=50K\n>50K,0,1\n<=50K,5,0\n")
    Path("costs.json").write_text("[\n  [0, 5],\n  [1, 0]\n]\n")
    costs = read_costs(text, pd.Series([">50K", "<=50K"]))
    assert costs.loc[["<=50K", ">50K"], ["<=50K", ">50K"]].to_numpy().tolist() == [[0, 5], [1, 0]]


def test_costs_and_weights_give_the_rows_that_python_does(shell):
    weights = 1 + np.arange(90) % 4
    add_column("count", weights)
    document = json.loads(shell(f"select fruit.csv {CHEAP} --costs plum=4 --weights count --json").out)
    table = isopt.read_table("fruit.csv", ignore="count")
    selector = isopt.ColumnGenerationSelector(costs=[[0, 1, 1], [1, 0, 1], [4, 4, 0]], random_state=0, **SETTINGS)
    selector.fit(table.X, table.y, sample_weight=weights)
    assert document["sample_indices"] == selector.sample_indices_.tolist()
    assert document["search_score"] == selector.result_.search_score
    assert "4 for predicting apple when it is plum" in document["table"]


def test_a_probability_metric_scores_the_test_table_as_scikit_learn_does(shell):
    document = json.loads(shell(f"select fruit.csv {CHEAP} --metric neg_log_loss --test test.csv --json").out)
    table = isopt.read_table("fruit.csv")
    test = table.read_like("test.csv")
    with pytest.warns(UserWarning, match="farm"):
        probabilities = NaiveBayes().fit(table.X, table.y).predict_proba(test.X)
    assert document["test"]["all_rows_score"] == pytest.approx(-log_loss(test.y, probabilities))


def test_time_order_trains_on_earlier_rows_alone_wherever_they_lie_in_the_file(shell):
    days = pd.date_range("2024-01-01", periods=90)[np.random.default_rng(0).permutation(90)]
    add_column("picked", days.strftime("%d/%m/%Y"))
    document = json.loads(shell(f"evaluate fruit.csv {CHEAP} --time-order picked --splits 1 --json").out)
    table = isopt.read_table("fruit.csv")
    early = days < "2024-02-15"
    expected = NaiveBayes().fit(table.X[early], table.y[early]).score(table.X[~early], table.y[~early])
    assert [split["test_all_rows"] for split in document["splits"]] == [pytest.approx(expected)]


def test_tune_takes_a_learners_parameter_and_names_the_option_that_repeats_it(shell):
    run = shell(f"tune fruit.csv {CHEAP} --grid alpha=0.5,2 --output tuned.csv --model tuned.json")
    [options] = [line.removeprefix("As options:") for line in run.out.splitlines() if line.startswith("As options:")]
    shell(f"select fruit.csv {CHEAP} {options} --output again.csv")
    assert options == f" --param alpha={isopt.load_model('tuned.json').estimator_.alpha}"
    assert Path("tuned.csv").read_text() == Path("again.csv").read_text()


def test_a_regressor_reads_whole_numbers_as_numbers_and_is_scored_by_rmse(shell):
    for file in ("fruit.csv", "test.csv"):
        pd.read_csv(file).round({"weight": 0}).to_csv(file, index=False)
    document = json.loads(shell(f"select fruit.csv {CHEAP} {NUMBERS} --test test.csv --json").out)
    table = isopt.read_table("fruit.csv", target="weight", ignore="farm", numeric_target=True)
    test = table.read_like("test.csv")
    expected = root_mean_squared_error(test.y, Linear().fit(table.X, table.y).predict(test.X))
    assert document["test"]["all_rows_score"] == pytest.approx(-expected)


@pytest.mark.parametrize(
    "command",
    [f"evaluate {CHEAP} --splits 2", f"tune {CHEAP} --grid max-size=10,20", "front --max-size 12 --score-on training"],
)
def test_every_study_takes_a_numeric_target(shell, command):
    run = shell(f"{command} fruit.csv {NUMBERS}")
    assert (run.status, run.err) == (0, "") and "RMSE" in run.out


def test_a_front_keeps_to_floors_and_to_a_formulation(shell):
    Path("even.py").write_text(EVEN_ROWS)
    line = "front fruit.csv --max-size 16 --score-on training --min-per-class 3 --formulation even.py --json"
    y = pd.read_csv("fruit.csv")["fruit"]
    for point in json.loads(shell(line).out)["points"]:
        assert y[point["sample_indices"]].value_counts().reindex(y.unique()).min() >= 3
        assert {row % 2 for row in point["sample_indices"]} == {0}


def test_exact_medoids_need_no_target_and_come_with_their_proof(shell):
    Path("line.csv").write_text("x\n" + "".join(f"{x}\n" for x in (0, 1, 3, 20, 22, 23)))
    run = shell("exact line.csv --no-target --max-size 2 --distance euclidean -o kept.csv --plot bounds.svg --json")
    document = json.loads(run.out)
    assert (document["objective"], document["bound"], document["is_optimal"]) == (6, pytest.approx(6), True)
    assert Path("kept.csv").read_text() == "x\n1\n22\n"
    assert Path("bounds.svg").is_file()


def test_exact_takes_labels_and_a_users_constraints(shell):
    Path("even.py").write_text(EVEN_ROWS)
    Path("line.csv").write_text("x,class\n0,a\n1,a\n3,a\n20,b\n22,b\n23,b\n")
    run = shell("exact line.csv --formulation consistent --constraints even.py -o marked.csv --all-rows")
    kept = pd.read_csv("marked.csv").query("kept")
    assert "Kept 2 of 6 rows" in run.out and kept["class"].tolist() == ["a", "b"] and set(kept.index % 2) == {0}


@pytest.mark.parametrize(
    "code",
    [
        "from pyomo.environ import Param\nfrom isopt.models import price_out_problem\nprice_out = price_out_problem()\n"
        "price_out.model.fee = Param(price_out.model.instances)",
        "from isopt.models import budget_master\n"
        "master = budget_master().with_coefficients(lambda columns, row_data: {} if row_data['fee'].any() else {})",
    ],
    ids=["parameter", "row_data"],
)
def test_a_column_that_a_formulation_reads_is_not_learnt_from_in_silence(shell, code):
    add_column("fee", np.arange(90) % 4)
    Path("fees.py").write_text(code)
    line = f"select fruit.csv {CHEAP} --formulation fees.py"
    assert "Column 'fee' is named in fees.py and is learnt from too" in shell(line).out
    assert "fees.py" not in shell(f"{line} --ignore fee").out


def test_the_column_of_identifiers_keeps_its_spelling(shell):
    parts = [f"{row}.10" for row in range(90)]
    add_column("part", parts)
    document = json.loads(shell(f"select fruit.csv {CHEAP} --id part --model m.json --json").out)
    assert list(isopt.load_model("m.json").kept_rows_.index) == [parts[row] for row in document["sample_indices"]]


def test_the_positive_class_is_chosen_in_the_metrics_name(shell):
    for file in ("fruit.csv", "test.csv"):
        pd.read_csv(file).replace("plum", "pear").to_csv(file, index=False)
    document = json.loads(shell(f"select fruit.csv {CHEAP} --ignore farm --metric f1:apple --test test.csv --json").out)
    table = isopt.read_table("fruit.csv", ignore="farm")
    test = table.read_like("test.csv")
    expected = f1_score(test.y, NaiveBayes().fit(table.X, table.y).predict(test.X), pos_label="apple")
    assert document["test"]["all_rows_score"] == pytest.approx(expected)
