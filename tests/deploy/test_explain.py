from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isopt import IsoptError
from isopt.classifiers import C45Tree, KNearest, Linear, Logistic, NaiveBayes
from isopt.deploy import _parts, explain, load_model
from isopt.teacher import audit
from tests.deploy.models import CLASSIFIERS, COSTS, LEARNERS, make_model
from tests.selection.support import blobs, quick


def summed(reasons):
    return (reasons.filter(like="contribution: ").sum(axis=1) + reasons["baseline"]).to_numpy()


@pytest.mark.parametrize("costs", [None, COSTS])
@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_predictions_are_the_models_and_probabilities_are_calibrated(mixed, learner, costs):
    X, y = mixed
    model = make_model(learner, X, y, costs)
    reasons = explain(model, X)
    own = np.searchsorted(model.classes_, reasons["prediction"])
    assert reasons.index.equals(X.index)
    assert reasons["prediction"].tolist() == model.estimator_.predict(X).tolist()
    assert reasons["probability"].tolist() == model.calibrated_.predict_proba(X)[np.arange(120), own].tolist()
    assert reasons["explanation"].str.contains("calibrated on all training rows").all()
    assert (reasons["explanation"].str.contains("least expected cost") == (costs is not None)).all()


@pytest.mark.parametrize("estimator", [Logistic(), NaiveBayes()])
def test_contributions_add_up_to_the_log_odds_against_the_runner_up(mixed, estimator):
    X, y = mixed
    reasons = explain(estimator.fit(X, y), X)
    probabilities = np.sort(estimator.predict_proba(X))
    assert summed(reasons) == pytest.approx(np.log(probabilities[:, -1] / probabilities[:, -2]))
    assert reasons["score"].to_numpy() == pytest.approx(summed(reasons))
    assert reasons["explanation"].str.contains("not calibrated").all()


def test_a_regressions_contributions_add_up_to_its_prediction_and_are_ranked():
    X = pd.DataFrame({"small": [0.0, 1, 0, 1], "large": [0.0, 0, 2, 2]})
    model = Linear(alpha=1e-9).fit(X, 10 + 2 * X["small"] - 5 * X["large"])
    reasons = explain(model, X)
    assert summed(reasons) == pytest.approx(model.predict(X))
    expected = "Predicted 2. The sum is +2, from large = 2 (-5), small = 1 (+1), baseline (+6)."
    assert reasons["explanation"][3] == expected


def test_examples_are_the_nearest_kept_rows_of_the_predicted_class_and_are_no_causes(mixed):
    X, y = mixed
    reasons = explain(make_model("logistic", X, y), X[::3].dropna())
    for row, reason in reasons.iterrows():
        assert set(y[list(reason["examples"])]) == {reason["prediction"]}
        assert (reason["examples"][0] == row) == (y[row] == reason["prediction"])
    assert reasons["explanation"].str.contains("as examples and not as causes").all()


def test_the_listed_neighbours_reproduce_a_weighted_vote_and_a_mean(mixed):
    X, y = mixed
    weights = np.random.default_rng(0).random(120) * (np.arange(120) % 5 > 0)
    for _, reason in explain(make_model("knn", X, y, weights=weights), X).iterrows():
        votes = pd.Series(weights, X.index)[list(reason["neighbors"])]
        assert votes.groupby(y).sum().idxmax() == reason["prediction"]
        assert reason["votes"] == pytest.approx((votes / votes.sum()).tolist())
    reasons = explain(make_model("knn-regressor", X, y), X)
    assert reasons["neighbor_targets"].map(np.mean).to_numpy() == pytest.approx(reasons["prediction"].to_numpy())


def test_a_neighbour_is_told_by_its_identifier_distance_and_differing_fields():
    X = pd.DataFrame({"age": [20, 60], "job": ["clerk", "cook"], "town": ["Ely", "Ely"]}, index=["A7", "B2"])
    model = make_model(KNearest(1), X, ["good", "bad"], rows=np.arange(2))
    reason = explain(model, pd.DataFrame({"age": [30], "job": ["clerk"], "town": ["Ely"]})).iloc[0]
    assert reason["explanation"].endswith("Decided by row A7 (good) at distance 0.25, with age 20 (here 30).")


def test_a_rule_holds_for_its_row_and_has_its_rate_on_all_training_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(50, size=300), "b": rng.integers(50, size=300)})
    y = ((X["a"] > 20) & (X["b"] < 35)) ^ (rng.random(300) < 0.1)
    for row, reason in explain(make_model("tree", X, y), X).drop_duplicates("rule").iterrows():
        under = X.eval(reason["rule"])
        assert under[row]
        assert reason["training_rows"] == under.sum()
        assert reason["training_rate"] == pytest.approx(np.mean(y[under] == reason["prediction"]))
        assert reason["kept_rows"] == tuple(X.index[under & (X.index % 3 == 0)])


def test_the_leaves_of_a_divided_row_reproduce_the_trees_probabilities(mixed):
    X, y = mixed
    tree = C45Tree().fit(X, y)
    reasons = explain(tree, X)
    found = [sum(share * tree.leaf_probabilities()[leaf] for leaf, share in own) for own in reasons["leaf_shares"]]
    assert np.array(found) == pytest.approx(tree.predict_proba(X))
    assert reasons["explanation"].str.contains("divides the row").any()


@pytest.mark.parametrize("learner", LEARNERS)
def test_chunks_change_nothing_and_a_blank_row_is_flagged(mixed, monkeypatch, learner):
    X, y = mixed
    model = make_model(learner, X, y)
    X = X.reindex([*X.index[:9], "blank"])
    whole = explain(model, X)
    monkeypatch.setattr(_parts, "_CHUNK_ROWS", 3)
    pd.testing.assert_frame_equal(explain(model, X), whole)
    assert whole["flags"]["blank"].count("is missing") == 4


def test_a_pipeline_is_explained_by_its_last_step_and_other_estimators_are_refused():
    X = np.random.default_rng(0).normal(size=(40, 2))
    y = X[:, 0] > 0
    pipeline = make_pipeline(StandardScaler(), KNearest(1)).fit(X, y)
    assert explain(pipeline, X)["neighbors"].tolist() == [(row,) for row in range(40)]
    with pytest.raises(IsoptError, match="not GaussianNB"):
        explain(GaussianNB().fit(X, y), X)
    with pytest.raises(NotFittedError):
        explain(Logistic(), X)


def test_a_polars_frame_is_explained_and_audited_as_a_pandas_one_is(mixed):
    polars = pytest.importorskip("polars")
    X, y = (part.reset_index(drop=True) for part in mixed)
    frame = polars.DataFrame(X.astype(object).where(X.notna(), None).to_dict("list"))
    found = explain(make_model("knn", frame, y), frame[:, ::-1])
    pd.testing.assert_frame_equal(found, explain(make_model("knn", X, y), X))
    pd.testing.assert_frame_equal(audit(frame, polars.Series(y.tolist()), random_state=0), audit(X, y, random_state=0))


def test_a_selector_for_a_pipeline_is_explained_by_its_model():
    X, y = blobs()
    selector = quick(make_pipeline(StandardScaler(), NaiveBayes()), max_size=12).fit(X, y)
    assert explain(selector, X)["prediction"].tolist() == selector.estimator_.predict(X).tolist()


def test_columns_named_by_whole_numbers_are_found_in_any_order():
    X, y = blobs()
    X.columns = [5, 6, 7]
    selector = quick(max_size=12).fit(X, y)
    assert selector.to_model().predict(X[[7, 5, 6]]).tolist() == selector.estimator_.predict(X).tolist()


def test_a_sum_of_weights_is_not_called_rows():
    X = pd.DataFrame({"a": np.arange(30)})
    words = explain(make_model("tree", X, X["a"] > 12, weights=np.full(30, 1500.0)), X)["explanation"][0]
    assert "have a weight of 19500, of which 100.0% is False" in words


def test_a_difference_that_the_distance_ignores_is_still_named():
    X = pd.DataFrame({"age": [20, 60], "defaults": 0})
    words = explain(KNearest(1).fit(X, [0, 1]), X.assign(defaults=7))["explanation"][0]
    assert words.endswith("at distance 0, with defaults 0 (here 7).")


@pytest.mark.parametrize("learner", ["linear", "logistic", "naive-bayes"])
def test_contributions_start_from_the_training_tables_mean_and_keep_their_sum(mixed, learner):
    X, y = mixed[0].dropna(), mixed[1][mixed[0].notna().all(axis=1)]
    model = make_model(learner, X, y, rows=np.argsort(X["length"].to_numpy())[::-1][:60:2])
    average = explain(model, X[:1].assign(length=X["length"].mean())).iloc[0]
    assert average["contribution: length"] == pytest.approx(0, abs=1e-9)
    assert "measured from the training table's mean" in average["explanation"]
    reasons = explain(model, X)
    assert summed(reasons) == pytest.approx(explain(model.estimator_, X)["score"].to_numpy())
    if learner == "linear":
        assert reasons["baseline"].to_numpy() == pytest.approx(model.predict(X).mean())


def test_a_file_of_version_1_says_that_it_has_only_the_kept_rows_mean(mixed):
    model = load_model(Path(__file__).parents[1] / "stored" / "model-1" / "linear.json")
    mean = np.ma.average(np.ma.masked_invalid(model.kept_rows_["length"].to_numpy()), weights=model.sample_weight_)
    reasons = explain(model, mixed[0].assign(length=mean))
    assert reasons["explanation"].str.contains("from the kept rows' mean").all()
    assert reasons["contribution: length"].to_numpy() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("learner", ["logistic", "naive-bayes"])
def test_the_reasons_are_the_attributes_that_speak_for_the_decision_strongest_first(mixed, learner):
    X, y = mixed
    for _, row in explain(make_model(learner, X, y, COSTS), X).iterrows():
        amounts = row.filter(like="contribution: ").astype(float).sort_values(ascending=False)
        expected = [name.removeprefix("contribution: ") for name in amounts.index[amounts > 0]]
        assert [reason.partition(" = ")[0] for reason in row.filter(like="reason_") if reason] == expected
        assert f", from {row['reason_1'] or 'baseline'} (" in row["explanation"]


def test_a_trees_reasons_leave_out_the_tests_that_the_row_passed():
    X = pd.DataFrame([(income, late) for income in range(10) for late in range(4)] * 3, columns=["income", "late"])
    y = np.where((X["income"] < 4) | (X["late"] == 3), "decline", "approve")
    reasons = explain(make_model("tree", X, y, rows=np.arange(120)), pd.DataFrame({"income": [9, 0], "late": [3, 0]}))
    assert reasons[["reason_1", "reason_2"]].to_numpy().tolist() == [["late > 2", ""], ["income <= 3", ""]]


def test_a_neighbours_reasons_are_the_voters_of_the_predicted_class():
    model = KNearest(3).fit([[0], [1], [2]], ["good", "bad", "bad"])
    reasons = explain(model, [[0]]).filter(like="reason_").iloc[0].tolist()
    assert reasons == ["like row 1 (bad)", "like row 2 (bad)", "", ""]


@pytest.mark.parametrize("learner", CLASSIFIERS)
def test_a_decision_against_the_printed_risk_says_why_and_calibrated_decisions_have_none(mixed, learner):
    X, y = mixed[0], np.where(mixed[1] == "pear", "bad", "good")
    model = make_model(learner, X, y, costs=[[0, 4], [1, 0]], rows=np.arange(0, 120, 8))
    is_past = model.predict_proba(X)[:, 0] > 0.2
    reasons = explain(model, X)
    contradicts = is_past != (reasons["prediction"] == "bad")
    assert contradicts.any() and reasons["explanation"].str.contains("cut-off for bad at 20.0%").all()
    for column in ("flags", "explanation"):
        assert reasons[column].str.contains("decides by its raw probability").tolist() == contradicts.tolist()
    reasons = explain(model.with_calibrated_decisions(), X)
    assert (reasons["prediction"] == "bad").tolist() == is_past.tolist()
    assert not reasons["flags"].str.contains("cut-off").any()


def test_rules_are_listed_by_coverage_and_thin_ones_are_flagged():
    X = pd.DataFrame({"job": ["cook"] * 10 + ["clerk"] * 20 + ["spy"] * 3})
    model = make_model("tree", X, X["job"] == "cook", rows=np.arange(30))
    rules = model.rules()
    assert rules["rule"].tolist() == ["job = clerk", "job = cook", "job = spy"]
    assert (rules["training_rows"].tolist(), rules["thin"].tolist()) == ([20, 10, 3], [False, False, True])
    assert model.flags(X)["flags"].tolist() == [""] * 30 + ["its rule covers few training rows"] * 3
