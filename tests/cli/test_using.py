"""From a file to a saved model to explained predictions, and the audit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score

import isopt
from isopt.cli import _checking, _predicting
from isopt.deploy import REASON_COLUMNS
from isopt.tables import _source
from tests.deploy.models import make_model

from .conftest import CHEAP, SETTINGS

NEW_COLUMNS = ["prediction", "probability_apple", "probability_pear", "probability_plum"]


@pytest.fixture
def saved(shell):
    assert shell(f"select fruit.csv {CHEAP} --ignore farm --model m.json").status == 0
    return isopt.load_model("m.json")


def later_rows():
    return isopt.read_table("fruit.csv", ignore="farm").read_like("test.csv")


@pytest.mark.parametrize("learner", ["naive-bayes", "logistic", "tree", "knn", "linear", "knn-regressor"])
def test_two_commands_lead_from_a_file_to_explained_predictions(shell, learner):
    is_numeric = learner in ("linear", "knn-regressor")
    target = "weight" if is_numeric else "fruit"
    shell(f"select fruit.csv {CHEAP} --classifier {learner} --target {target} --ignore farm --model m.json")
    new = pd.read_csv("test.csv").drop(columns=target).iloc[:, ::-1]
    new.to_csv("new.csv", index=False)
    run = shell("predict m.json new.csv --explain --output out.csv")
    assert (run.status, run.err) == (0, "")

    table = isopt.read_table("fruit.csv", target=target, ignore="farm")
    X = table.read_like("test.csv").X
    selector = isopt.ColumnGenerationSelector(learner, random_state=0, **SETTINGS).fit(table.X, table.y)
    out = pd.read_csv("out.csv")
    assert list(out) == [*new, *NEW_COLUMNS[: 1 if is_numeric else None], "explanation", "flags", *REASON_COLUMNS]
    assert out["prediction"].tolist() == pytest.approx(selector.estimator_.predict(X).tolist())
    assert out["explanation"].tolist() == isopt.explain(selector, X)["explanation"].tolist()
    if not is_numeric:
        np.testing.assert_allclose(out[NEW_COLUMNS[1:]], selector.calibrated_.predict_proba(X))


def test_strange_rows_are_flagged_and_counted(shell, saved):
    Path("new.csv").write_text("length,weight,colour,ripe\n1,1,red,True\n1,1,Red,TRUE\n99,1,red,False\n,,,\n")
    run = shell("predict m.json new.csv --output out.csv")
    flags = pd.read_csv("out.csv")["flags"].fillna("")
    assert flags[0] == "" and "'Red'" in flags[1] and "length 99" in flags[2] and flags[3].count("missing") == 4
    assert "Flagged 3 of the rows" in run.out and "1 with a level that the model never saw: colour (1)" in run.out


def test_rows_that_have_a_label_are_scored_over_all_batches(shell, saved, monkeypatch):
    monkeypatch.setattr(_source, "BATCH_ROWS", 7)
    monkeypatch.setattr(_predicting, "_PLAIN_PROGRESS_ROWS", 10)
    test = later_rows()
    frame = pd.read_csv("test.csv").rename(columns={"fruit": "later"})
    frame.loc[:3, "later"] = [None, None, "NA", "quince"]
    frame.to_csv("new.csv", index=False)
    run = shell("predict m.json new.csv --target later --json")
    document = json.loads(run.out)
    X, y = test.X[4:], test.y[4:]
    assert (document["n_rows"], document["n_labelled"], document["n_unknown_labels"]) == (30, 26, 1)
    assert document["scores"]["accuracy"] == pytest.approx(saved.score(X, y))
    assert document["scores"]["neg_log_loss"] == pytest.approx(-log_loss(y, saved.predict_proba(X)))
    assert list(document["recalls"].values()) == pytest.approx(recall_score(y, saved.predict(X), average=None))
    assert "Predicted 28 rows" in run.err


def test_more_labels_than_memory_should_hold_are_scored_by_a_sample(shell, saved, monkeypatch):
    monkeypatch.setattr(_checking, "_MOST_CELLS", 100)
    assert "the 30 rows whose target is known (a random 1" in shell("predict m.json test.csv").out


def test_explanations_call_the_kept_rows_by_their_identifiers(shell):
    frame = pd.read_csv("fruit.csv")
    frame.insert(0, "tag", [f"T-{number:03}" for number in range(90)])
    frame.to_csv("fruit.csv", index=False)
    shell(f"select fruit.csv {CHEAP} --classifier knn --ignore farm --model m.json --output kept.csv")
    assert list(isopt.load_model("m.json").kept_rows_.index) == pd.read_csv("kept.csv")["tag"].tolist()
    assert "T-0" in shell("predict m.json test.csv --explain").out


@pytest.mark.parametrize("as_array", [False, True])
def test_a_model_saved_from_python_predicts_in_the_shell(shell, as_array):
    frame = pd.read_csv("fruit.csv")
    X = frame[["length", "weight"]]
    X.to_csv("new.csv", index=False, header=not as_array)
    X = X.to_numpy() if as_array else X
    selector = isopt.ColumnGenerationSelector(**SETTINGS).fit(X, frame["fruit"])
    selector.save_model("m.json")
    shell("predict m.json new.csv -o out.csv")
    assert pd.read_csv("out.csv")["prediction"].tolist() == selector.estimator_.predict(X).tolist()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("predict m.json few.csv -o out.csv", "lacks 'colour'"),
        ("predict m.json test.csv --target kind", "lacks 'kind'"),
        ("predict cut.json test.csv", "cut short"),
        ("predict test.csv m.json", "not JSON"),
        ("predict m.json test.csv -o m.json", "overwrite the input (model)"),
        ("predict m.json test.csv -o out.arff", "write a .csv"),
    ],
)
def test_a_mistake_in_predicting_is_one_sentence_and_writes_nothing(shell, saved, line, words):
    pd.read_csv("test.csv").drop(columns="colour").to_csv("few.csv", index=False)
    Path("cut.json").write_text(Path("m.json").read_text()[:-20])
    run = shell(line)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1) and words in run.err
    assert not list(Path().glob("out.*"))


def test_a_point_of_the_front_is_saved_as_a_model(shell):
    line = "front fruit.csv --ignore farm --score-on training --max-size 12 --model m.json --json"
    assert list(json.loads(shell(line).out)["sample_indices"]) == list(isopt.load_model("m.json").kept_rows_.index)


def test_row_values_are_a_column_of_the_output(shell):
    shell(f"select fruit.csv {CHEAP} --output valued.csv --row-values --all-rows")
    table = isopt.read_table("fruit.csv")
    selector = isopt.ColumnGenerationSelector(random_state=0, **SETTINGS).fit(table.X, table.y)
    out = pd.read_csv("valued.csv")
    assert np.flatnonzero(out["kept"]).tolist() == selector.sample_indices_.tolist()
    np.testing.assert_allclose(out["row_value"], selector.row_values_)


@pytest.mark.parametrize(
    ("targets", "wrong"), [(["low", "high"], "high"), ([0.5, 10.5], 90.5)], ids=["class", "number"]
)
def test_the_audit_names_a_wrong_target_and_its_twin_by_their_lines(shell, targets, wrong):
    frame = pd.DataFrame({"x": np.r_[np.linspace(0, 1, 40), np.linspace(9, 10, 40)], "y": np.repeat(targets, 40)})
    frame.loc[80] = [frame["x"][5], wrong]
    frame.to_csv("flipped.csv", index=False)
    document = json.loads(shell("audit flipped.csv --json --output checked.csv").out)
    assert (document["suspects"][0]["line"], document["conflicts"]) == (82, [[5, 80]])
    assert pd.read_csv("checked.csv")["suspect"][80]
    assert f"{targets[0]} on line 7; {wrong} on line 82" in shell("audit flipped.csv").out


def test_under_costs_the_cut_off_is_stated_and_every_decision_against_it_says_why(shell):
    frame = pd.read_csv("fruit.csv")
    y = np.where(frame["fruit"] == "pear", "bad", "good")
    model = make_model("knn", frame[["length", "weight"]], y, costs=[[0, 4], [1, 0]], rows=np.arange(0, 90, 8))
    model.save_model("m.json")
    run = shell("predict m.json fruit.csv -o out.csv")
    out = pd.read_csv("out.csv")
    contradicts = (out["probability_bad"] > 0.2) != (out["prediction"] == "bad")
    assert "bad is predicted above a raw probability of 20.0%" in run.out and "add --calibrated" in run.out
    assert out["flags"].fillna("").str.contains("cut-off of 20.0%").equals(contradicts)
    shell("predict m.json fruit.csv -o out.csv --calibrated")
    assert (pd.read_csv("out.csv")["prediction"] == "bad").tolist() == (out["probability_bad"] > 0.2).tolist()


def test_a_file_with_other_numbers_as_column_names_is_refused(shell):
    X = pd.DataFrame({2021: np.arange(9.0), 2022: 1.0})
    make_model("linear", X, X[2021]).save_model("m.json")
    X.set_axis([2022, 2023], axis=1).to_csv("new.csv", index=False)
    assert "lacks '2021'" in shell("predict m.json new.csv").err
