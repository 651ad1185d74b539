from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from isopt import DropSelector, IsoptError, RepresentativeSelector, diagnose
from isopt.classifiers import C45Tree, KNearest, LeastCostClassifier
from isopt.report import _judgement
from tests.report.support import keeping, select

NUMBERS = ["income", "age"]


@pytest.fixture(scope="module")
def loans():
    """Income matters most, though one unit of it hardly does."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 60, 400), "income": rng.normal(50_000, 10_000, 400)})
    X["job"] = rng.choice(["clerk", "farmer", "nurse"], 400, p=[0.2, 0.2, 0.6])
    log_odds = -(X["income"] - 45_000) / 5_000 + (X["job"] == "farmer")
    y = pd.Series(np.where(rng.logistic(size=400) < log_odds, "bad", "good"))
    return (X[:300], y[:300]), {"X_test": X[300:], "y_test": y[300:]}


def prepared(model):
    steps = (StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["job"])
    return make_pipeline(make_column_transformer(*steps), model)


def test_without_test_rows_the_scores_are_the_guards(loans):
    training, _ = loans
    selector = select("logistic", *training, 1 + np.arange(300) % 3, guard=True, max_size=30, metric="neg_log_loss")
    scores = diagnose(selector, *training).held_out_scores
    guard = selector.result_.guard
    expected = [guard.baseline.before, guard.all_rows_score, guard.selected_score]
    assert scores["score"].drop("tuned").tolist() == pytest.approx(expected)
    assert (scores["low"] < scores["score"]).all() and (scores["score"] < scores["high"]).all()


def test_test_scores_follow_the_metric_and_the_weights(loans):
    training, test = loans
    weights = 1 + np.arange(100) % 4
    selector = select("logistic", *training, max_size=30, metric="neg_log_loss")
    found = diagnose(selector, *training, **test, sample_weight_test=weights)
    loss = log_loss(test["y_test"], selector.estimator_.predict_proba(test["X_test"]), sample_weight=weights)
    assert found.held_out_scores.loc["kept rows", "score"] == pytest.approx(-loss)
    assert found.scores.loc["test", "after"] == pytest.approx(-loss)


def test_no_model_learns_from_the_rows_or_groups_that_judge_it(monkeypatch):
    """Twins share a random label, which only a leak can predict."""
    rng = np.random.default_rng(0)
    groups = np.arange(240) // 4
    X = rng.random((60, 3))[groups]
    y = rng.integers(2, size=60)[groups]
    tuned_on = []
    monkeypatch.setattr(_judgement, "tuned", lambda model, data, metric: tuned_on.append(data.groups) or model)
    selector = DropSelector(2, n_neighbors=1).fit(X, y)
    assert diagnose(selector, X, y, groups=groups).held_out_scores["score"].max() < 0.7
    assert [len(set(own)) for own in tuned_on] == [40, 40, 40]
    assert diagnose(selector, X, y).held_out_scores["score"].max() < 0.7  # the copies are found without groups
    assert diagnose(selector, X + rng.normal(0, 1e-6, X.shape), y).held_out_scores.loc["all rows", "score"] > 0.9


def test_tuning_mends_a_single_neighbour_on_noisy_labels(loans):
    (X, y), test = loans
    found = diagnose(keeping([0, 1], X[NUMBERS]), X[NUMBERS], y, X_test=test["X_test"][NUMBERS], y_test=test["y_test"])
    scores = found.held_out_scores["score"]
    of_larger_k = [
        KNearest(k).fit(X[NUMBERS], y).score(test["X_test"][NUMBERS], test["y_test"]) for k in (7, 15, 31, 63)
    ]
    assert scores["tuned"] in of_larger_k
    assert scores["tuned"] > scores["all rows"]


@pytest.mark.parametrize("costs", [None, [[0, 9], [1, 0]]])
def test_each_leaf_has_the_rates_and_the_decision_of_the_rows_that_follow_its_rule(loans, costs):
    (X, y), test = loans
    selector = select("tree", X, y, max_size=60, costs=costs)
    leaves = diagnose(selector, X, y, **test).leaves
    assert len(leaves) > 1
    for leaf in leaves[leaves["training_rows"] > 0].itertuples():
        query = pd.Series(leaf.rule).replace(r" = (\w+)", r" == '\1'", regex=True)[0]
        rows = X.query(query)
        assert [leaf.training_rows, leaf.training_rate] == pytest.approx([len(rows), (y[rows.index] == "bad").mean()])
        assert leaf.test_rows == len(test["X_test"].query(query))
        assert set(selector.estimator_.predict(rows)) == {leaf.prediction}
        assert selector.calibrated_.predict_proba(rows)[:, 0] == pytest.approx(leaf.probability)


@pytest.mark.parametrize("tree", [C45Tree(), DecisionTreeClassifier(max_depth=2)])
def test_a_tree_in_a_pipeline_names_its_attributes(loans, tree):
    (X, y), _ = loans
    selector = select(prepared(tree), X, y, max_size=60, max_rounds=0)
    found = diagnose(selector, X, y)
    steps = selector.estimator_[:-1]
    seen = pd.DataFrame(steps.transform(X), columns=steps.get_feature_names_out())
    assert "standardscaler__income" in found.tree_rules.after
    for leaf in found.leaves.itertuples():
        assert leaf.training_rate == pytest.approx((y[seen.eval(leaf.rule)] == "bad").mean())


@pytest.mark.parametrize(
    "classifier", ["logistic", prepared(LogisticRegression()), prepared(LeastCostClassifier(LogisticRegression()))]
)
def test_odds_ratios_are_ranked_by_effect_in_round_units_against_the_commonest_level(loans, classifier):
    (X, y), _ = loans
    selector = select(classifier, X, y, max_size=60, max_rounds=0)
    found = diagnose(selector, X, y)
    effects = found.effects.set_index("change")
    assert effects.iloc[0][["attribute", "class", "against"]].tolist() == ["income", "bad", "good"]
    assert found.plot_odds_ratios().axes[0].get_yticklabels()[0].get_text() == "income: 10,000 more"
    rows = pd.DataFrame({"age": 30, "income": [3e4, 4e4, 3e4], "job": ["nurse", "nurse", "farmer"]})
    odds = np.divide(*selector.estimator_.predict_proba(rows).T)
    assert effects.loc[["10,000 more", "farmer against nurse"], "after"].tolist() == pytest.approx(odds[1:] / odds[0])


def test_a_model_without_probabilities_or_rules_still_shows_what_matters(loans):
    (X, y), _ = loans
    assert diagnose(select(prepared(SVC()), X, y, max_size=60, max_rounds=0), X, y).effects["attribute"][0] == "income"


def test_a_regressions_effects_and_residuals_are_in_the_targets_units(loans):
    X = loans[0][0]
    y = 3.0 * X["age"] + 7 * (X["job"] == "clerk")
    selector = select("linear", X, y, max_size=100)
    found = diagnose(selector, X, y, X_test=X[:9], y_test=y[:9])
    assert found.effects.set_index("change")["before"][["10 more", "clerk against nurse"]].tolist() == pytest.approx(
        [30, 7], rel=0.03
    )
    assert found.residuals["residual"].tolist() == pytest.approx((y[:9] - selector.estimator_.predict(X[:9])).tolist())
    assert found.confusion is None and found.class_counts.empty and np.isnan(found.dunn_index.after)


@pytest.mark.parametrize("classifier", [KNearest(1), KNeighborsClassifier(1)])
def test_each_kept_row_of_a_knn_speaks_for_the_rows_nearest_to_it(loans, classifier):
    X, y = loans[0][0][["income"]], loans[0][1]
    selector = select(classifier, X, y, max_size=8, max_rounds=0)
    rows = selector.sample_indices_
    nearest = rows[abs(X.to_numpy() - X.to_numpy()[rows].T).argmin(axis=1)]
    rates = diagnose(selector, X, y).neighborhoods["training_rate"]
    assert rates.to_dict() == pytest.approx((y == "bad").groupby(nearest).mean().to_dict())


def test_errors_by_group_and_calibration_match_a_hand_count(loans):
    training, test = loans
    X, y = test.values()
    selector = select("naive-bayes", *training, max_size=30)
    found = diagnose(selector, *training, **test)
    is_wrong = selector.estimator_.predict(X) != y
    nurses = is_wrong[X["job"] == "nurse"]
    interval = stats.binomtest(nurses.sum(), len(nurses)).proportion_ci(method="wilson")
    line = found.errors_by("job").loc["nurse", ["after", "low", "high", "among bad"]]
    assert line.tolist() == pytest.approx([nurses.mean(), *interval, nurses[y == "bad"].mean()], abs=1e-4)
    declined = pd.Series(selector.estimator_.predict(X) == "bad", X.index).groupby(X["job"]).mean()
    assert found.errors_by("job")["predicted bad"].to_dict() == pytest.approx(declined.to_dict())
    assert found.errors_by(X["income"])["rows"].tolist() == [25] * 4
    assert found.error_rates["after"].to_dict() == pytest.approx(is_wrong.groupby(y).mean().to_dict())
    bands = found.calibration
    assert bands["stated"] @ bands["rows"] == pytest.approx(selector.calibrated_.predict_proba(X)[:, 0].sum())
    assert bands["observed"] @ bands["rows"] == pytest.approx((y == "bad").sum())
    for mistake, cause in [("jobs", "'job'"), (X["job"][:5], "100 test rows")]:
        with pytest.raises(IsoptError, match=cause):
            found.errors_by(mistake)


def test_levels_that_no_kept_row_has_are_listed():
    X = pd.DataFrame({"job": ["clerk", "nurse", "nurse", None]})
    assert diagnose(keeping([0], X), X, [0, 1, 1, 0]).absent_levels.to_numpy().tolist() == [["job", "nurse", 2]]


@pytest.mark.parametrize(("effect", "kind"), [(0, "enlarged"), (-2, "flipped")])
def test_an_effect_that_only_the_kept_rows_have_is_found(effect, kind):
    """Of the rows with a late payment, only those of class 1 are kept."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(size=600), "late": (np.arange(600) % 6 == 0).astype(int)})
    y = (rng.logistic(size=600) < 2 * X["income"] + effect * X["late"]).astype(int)
    selector = keeping(np.flatnonzero((X["late"] == 0) | (y == 1)), X)
    selector.classifier = LogisticRegression()
    found = diagnose(selector, X, y)
    [line] = found.distortions.itertuples()
    assert (line.attribute, line.start, line.end, line.kind) == ("late", 0, 1, kind)
    shares = [(model.predict(X.assign(late=n)) == line.decision).mean() for model in found.estimators for n in (0, 1)]
    assert [line.before_start, line.before_end, line.after_start, line.after_end] == pytest.approx(shares)

    selector.sample_indices_ = np.arange(400)
    assert diagnose(selector, X, y).distortions.empty


def test_attributes_are_ranked_by_what_they_contribute_on_real_rows():
    """Two huge values give `rare` the greater standard deviation, but it moves hardly any row."""
    X = pd.DataFrame({"rare": np.where(np.arange(200) < 2, 30.0, 0.0), "common": np.linspace(-2, 2, 200)})
    selector = keeping(np.arange(0, 200, 2), X)
    selector.classifier = LinearRegression()
    effects = diagnose(selector, X, X.sum(axis=1)).effects
    contributions = (X - X.mean()).abs().mean()
    assert effects["attribute"].tolist() == ["common", "rare"]
    assert effects["weight"].tolist() == pytest.approx(
        (contributions / contributions.sum())[["common", "rare"]].tolist()
    )


def test_under_costs_the_drawn_leaves_show_the_decisions(loans):
    (X, y), _ = loans
    selector = select("tree", X, y, costs=[[0, 20], [1, 0]], max_size=60)
    selector.result_ = replace(selector.result_, sample_indices=np.arange(len(X)))
    selector.estimator_.fit(X, y)
    found = diagnose(selector, X, y)
    commonest = selector.estimator_.estimator_.leaves()["prediction"]
    drawn = [text.get_text() for text in found.plot_tree(max_depth=30).axes[0].texts if "(" in text.get_text()]
    assert (found.leaves["prediction"] != commonest).any()
    assert drawn == [
        f"{leaf.prediction} ({leaf.training_rate:.0%} of {leaf.training_rows:.0f} are bad)"
        if leaf.training_rows
        else f"{leaf.prediction} (no rows)"
        for leaf in found.leaves.itertuples()
    ]
    assert selector.estimator_.estimator_.leaves()["prediction"].equals(commonest)


def log_duration(X):
    return np.log(X[:, 1:] - X[:, :1])


@pytest.mark.parametrize("learner", [KNeighborsClassifier(1), LogisticRegression()])
def test_a_pipeline_that_refuses_impossible_rows_still_gets_its_page(report, learner):
    y = np.arange(90) % 2
    starts = np.arange(90.0)
    X = np.column_stack([starts, starts + 1 + 3 * y])
    selector = select(make_pipeline(FunctionTransformer(log_duration), learner), X, y, max_size=10)
    assert 'id="distortions"' not in report(selector, X, y, X_test=X, y_test=y)


def test_weighted_rows_are_not_judged_without_their_weights(loans):
    (X, y), _ = loans
    with pytest.raises(IsoptError, match=r"read its summary\(\)"):
        diagnose(RepresentativeSelector(20, random_state=0).fit(X), X, y)
