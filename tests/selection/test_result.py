import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from isopt import IsoptError, SelectionResult, evaluate
from isopt.validation._intervals import Comparison
from tests.selection.support import quick, unguarded

STORED = Path(__file__).parents[1] / "stored"


def comparison(before, after, margin):
    return Comparison(before, after, after - before, after - before - margin, after - before + margin)


def verdict(**changes):
    """Of a selection that clearly gains, but for these changes to the guard's report."""
    result = SelectionResult.from_json(STORED / "result-1.json")
    gain = {"change": 0.03, "low": 0.01, "high": 0.05, "baseline": comparison(0.33, 0.95, 0.05)}
    return replace(result, guard=replace(result.guard, **gain | changes)).verdict()


def test_a_clear_gain_is_recommended():
    assert verdict(auc=comparison(0.9, 0.88, 0.03)).endswith("to +5.0). Use the selection.")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"auc": comparison(0.9, 0.85, 0.01)}, "AUC falls from 90.0% to 85.0%: metric='roc_auc_ovr'"),
        ({"log_loss": comparison(0.609, 0.878, 0.05)}, "Log loss rises from 0.609 to 0.878: a higher soundness"),
        ({"recalls": {"setosa": comparison(0.8, 0.5, 0.1)}}, "setosa from 80.0% to 50.0%"),
    ],
)
def test_what_got_clearly_worse_is_named_with_its_remedy_and_not_recommended(change, words):
    assert words in verdict(**change)
    assert "Use the selection" not in verdict(**change)


def test_one_of_many_recalls_may_fall_by_chance():
    recalls = {label: comparison(0.8, 0.8, 0.1) for label in range(25)} | {25: comparison(0.8, 0.69, 0.1)}
    assert "Recall" not in verdict(recalls=recalls)


@pytest.mark.parametrize("baseline", [comparison(0.85, 0.84, 0.01), comparison(0.85, 0.856, 0.004)])
def test_a_model_no_better_than_the_commonest_class_is_said_so_first(baseline):
    text = verdict(baseline=baseline)
    assert text.startswith("The model does no better than always predicting the commonest class")
    assert "metric='balanced_accuracy'" in text
    assert "Use the selection" not in text


def test_with_no_guard_the_training_scores_show_a_useless_model():
    result = unguarded("tree").fit(np.zeros((40, 1)), np.arange(40) < 4).result_
    assert "commonest class: its training accuracy is 90.0% against 90.0%" in result.verdict()


def test_a_loss_that_the_fee_excuses_points_to_the_fee():
    assert "lower row_fee" in verdict(change=-0.005, low=-0.008, high=-0.002, allowance=0.01)


def test_json_opens_whole(mixed, tmp_path):
    X, y = mixed
    result = quick(costs=[[0, 5], [1, 0]]).fit(X, y == "plum").result_
    result.to_json(tmp_path / "result.json")
    loaded = SelectionResult.from_json(tmp_path / "result.json")
    assert (loaded.to_json(), loaded.summary()) == (result.to_json(), result.summary())
    assert loaded.guard == result.guard
    assert loaded.history.equals(result.history)
    assert loaded.settings["costs"] == [[0, 5], [1, 0]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_version_opens_whole(version):
    path = STORED / f"result-{version}.json"
    stored = json.loads(path.read_text())
    written = json.loads(SelectionResult.from_json(path).to_json())
    assert stored["format_version"] == version
    assert all(written[name] == value for name, value in stored.items() if not name.endswith("_version"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "isopt-result", "format_version": 99}', "upgrade isopt"),
        ('{"format": "isopt-result", "format_version": 1}', "damaged"),
        ("[]", "not an isopt result"),
        ("{", "Cannot read"),
    ],
)
def test_other_files_are_refused(text, message):
    with pytest.raises(IsoptError, match=message):
        SelectionResult.from_json(text)


@pytest.mark.parametrize(
    "change",
    [
        {"sample_indices": [5, 9999, -3]},
        {"sample_indices": []},
        {"sample_indices": [3, 4]},
        {"sample_indices": [22, 3, 31, 32, 53, 56, 89, 124, 135, 149]},
        {"n_rows": 151},
        {"training_score": 1.5},
        {"kept_all_because": "it was better"},
        {"stop_reason": 3},
        {"guard": None},
        {"guard": {"all_rows_score": 1, "selected_score": 1, "change": 0, "low": 1, "high": -1, "folds": 3}},
        {"size_curve": {"size": [151], "score": [0.5]}},
        {"settings": {}},
        {"seconds": -1},
    ],
    ids=str,
)
def test_an_impossible_result_is_refused(change):
    with pytest.raises(IsoptError, match="damaged"):
        SelectionResult.from_json(json.dumps(json.loads((STORED / "result-1.json").read_text()) | change))


def test_a_first_version_result_of_a_function_named_accuracy_opens():
    stored = json.loads((STORED / "result-1.json").read_text())
    in_percent = {name: 100 * value for name, value in stored.items() if name.endswith("_score")}
    assert SelectionResult.from_json(json.dumps(stored | in_percent)).training_score == 100 * stored["training_score"]


def test_a_summary_of_f1_names_the_class(mixed):
    X, y = mixed
    selector = unguarded(metric="f1", max_size=12)
    y = y.replace({"plum": "pear"})
    assert "F1 of class 'pear'" in selector.fit(X, y).result_.summary()
    assert "F1 of class 'pear'" in evaluate(selector, X, y, n_splits=1).summary()
