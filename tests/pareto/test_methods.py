import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

from isopt import DropSelector, Front, InfeasibleError, IsoptError, load_model, pareto_front, score_columns
from isopt.classifiers import KNearest
from isopt.pareto._sweep import budget_ladder
from tests.solvers.support import blobs, example

QUICK = {
    "column-generation": {"score_on": "training", "max_rounds": 1, "pool_size": 20},
    "nsga2": {"population_size": 16, "generations": 5},
    "drop-ensemble": {},
}
every_method = pytest.mark.parametrize("method", QUICK)


def quick_front(classifier, X, y, method, **options):
    return pareto_front(classifier, X, y, method=method, **{"random_state": 0} | QUICK[method] | options)


def outline(front):
    return [(point.sample_indices.tolist(), point.score) for point in front.points]


def errors_above_the_exact_front(classifier, X, y, **options):
    """For each budget from 1 to 12: how many more rows the front's point gets wrong than the best of all subsets."""
    subsets = np.array(list(itertools.product([False, True], repeat=12))[1:])
    scores = score_columns(classifier, X, y, subsets)
    front = pareto_front(classifier, X, y, score_on="training", random_state=0, **options)
    return {b: round(12 * (scores[subsets.sum(axis=1) <= b].max() - front.at(b).score)) for b in range(1, 13)}


@pytest.mark.parametrize("classifier", ["naive-bayes", "tree", KNearest(1)], ids=str)
def test_nsga2_finds_the_exact_front_of_twelve_rows(twelve, classifier):
    assert set(errors_above_the_exact_front(classifier, *twelve, method="nsga2", generations=20).values()) == {0}


@pytest.mark.parametrize("classifier", ["naive-bayes", "tree", KNearest(1)], ids=str)
def test_column_generation_is_exact_at_its_budgets_and_within_one_error_between_them(twelve, classifier):
    errors = errors_above_the_exact_front(classifier, *twelve)
    assert [errors[budget] for budget in budget_ladder(12, 3, 12)] == [0, 0, 0]
    assert set(errors.values()) <= {0, 1}


@every_method
@pytest.mark.parametrize("classifier", ["naive-bayes", "knn"])
def test_a_score_is_that_of_the_classifier_refitted_on_the_rows_alone(mixed, classifier, method):
    X, y = mixed
    front = quick_front(classifier, X, y, method, score_on="training")
    assert [point.size for point in front.points] == sorted({point.size for point in front.points})
    for point in front.points[::2]:
        refitted = clone(point.estimator).fit(X.iloc[point.sample_indices], y.iloc[point.sample_indices])
        assert refitted.score(X, y) == point.estimator.score(X, y) == pytest.approx(point.score)


@every_method
def test_one_seed_gives_one_front_whatever_the_workers(mixed, method):
    assert outline(quick_front("tree", *mixed, method)) == outline(quick_front("tree", *mixed, method, n_jobs=2))


@every_method
def test_no_point_passes_max_size(mixed, method):
    assert quick_front("knn", *mixed, method, max_size=0.1).points[-1].size <= 12


def test_a_row_is_worth_what_it_adds_to_the_budget_masters_optimum(mixed):
    front = quick_front("naive-bayes", *mixed, "column-generation")
    sizes, scores = front.to_frame()[["size", "search_score"]].to_numpy().T

    def optimum(budget):
        return -linprog(-scores, A_ub=[np.ones(len(sizes)), sizes], b_ub=[1, budget]).fun

    gains = [optimum(size + 1) - optimum(size) for size in sizes]
    assert gains[0] > 0
    assert [point.row_value for point in front.points] == pytest.approx(gains, abs=1e-7)


def test_the_ladder_lands_on_round_shares_and_ends_at_the_bound():
    assert budget_ladder(1_000, 3, 300) == [3, 5, 10, 20, 50, 100, 200, 300]
    assert budget_ladder(1_000, 3, 2) == [2]


@pytest.mark.parametrize("method", ["column-generation", "nsga2"])
def test_with_a_teacher_the_score_is_its_probability_of_the_predicted_class(twelve, method):
    X, y = twelve
    options = {"score_on": "teacher", "teacher": GaussianNB(), "max_reference_rows": 12}  # no synthetic rows
    point = quick_front("naive-bayes", X, y, method, **options).points[-1]
    expected = GaussianNB().fit(X, y).predict_proba(X)[np.arange(12), point.estimator.predict(X)].mean()
    assert point.score == pytest.approx(expected, abs=1e-5)


def test_column_generation_consults_a_teacher_by_default_and_its_points_carry_their_k(mixed):
    front = pareto_front("knn", *mixed, max_rounds=1, pool_size=10, random_state=0)
    assert (front.method, front.score_on, front.stop_reason) == ("column-generation", "teacher", "completed")
    assert front.knee().estimator.n_neighbors == front.settings["n_neighbors"]


@pytest.mark.parametrize("method", ["nsga2", "drop-ensemble"])
def test_k_is_the_best_by_leave_one_out(method):
    y = np.arange(30) % 2
    X = minmax_scale(np.random.default_rng(1).normal(size=(30, 2)) + y[:, None])
    by_k = {k: cross_val_score(KNeighborsClassifier(k), X, y, cv=LeaveOneOut()).mean() for k in (1, 3, 5, 7)}
    front = quick_front("knn", X, y, method)  # with two classes, an even k votes as k - 1 does
    assert front.settings["n_neighbors"] == max(by_k, key=by_k.get) > 1
    assert (front.score_on, front.all_rows_score) == ("leave-one-out", pytest.approx(max(by_k.values())))


def test_nsga2_keeps_both_ends_of_the_front():
    y = np.repeat(np.arange(40), 2)  # every class needs a row, so each further row gains
    front = quick_front(KNearest(1), y[:, None], y, "nsga2", score_on="training", population_size=96, generations=10)
    assert (front.points[0].size, front.points[-1].score) == (1, 1.0)


def test_kept_weights_pass_the_cutoff_and_reach_the_estimator(mixed):
    front = quick_front(KNearest(3), *mixed, "nsga2", weighting="keep", weight_cutoff=0.3, score_on="training")
    for point, tested in zip(front.points, front.held_out(*mixed)["held_out_score"], strict=True):
        assert 0.3 <= point.weights.min() <= point.weights.max() <= 1
        assert point.estimator.score(*mixed) == tested == pytest.approx(point.score)


def test_weights_turned_to_ones_are_scored_again(mixed):
    front = quick_front(KNearest(3), *mixed, "nsga2", weighting="to-ones", score_on="training")
    unweighted = score_columns(KNearest(3), *mixed, [point.sample_indices for point in front.points])
    assert [point.score for point in front.points] == pytest.approx(unweighted)
    assert front.points[-1].weights is None


def test_members_that_see_everything_all_vote_for_drop5s_rows(mixed):
    [point] = pareto_front(KNearest(3), *mixed, method="drop-ensemble", row_share=1.0, n_members=3).points
    assert point.votes == 3
    assert point.sample_indices.tolist() == DropSelector(5, 3).fit(*mixed).sample_indices_.tolist()


@pytest.mark.parametrize("bagging", [{}, {"row_share": 1.0, "attribute_share": 0.5}], ids=["rows", "attributes"])
def test_lower_vote_thresholds_give_nested_larger_selections(mixed, bagging):
    points = quick_front("knn", *mixed, "drop-ensemble", **bagging).points
    assert len(points) > 2
    for strict, lenient in itertools.pairwise(points):
        assert strict.votes > lenient.votes
        assert set(strict.sample_indices) < set(lenient.sample_indices)


@every_method
@pytest.mark.parametrize("classifier", ["knn", KNearest(7)], ids=str)
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(20.0)[:, None], np.arange(20) > 17),
        (np.array([[0.0], [1.0]]), np.array([0, 1])),
        (np.ones((10, 2)), np.arange(10) % 2),
    ],
    ids=["class smaller than k", "table smaller than k", "all duplicates"],
)
def test_degenerate_tables_give_a_usable_front(X, y, classifier, method):
    front = quick_front(classifier, X, y, method)
    assert set(front.knee().estimator.predict(X)) <= set(y)
    assert 0 <= front.hypervolume() <= 1
    assert "all rows" in front.summary(X, y)


@every_method
def test_a_budget_that_fits_no_classifier_is_refused(twelve, method):
    with pytest.raises(InfeasibleError, match="raise max_size"):
        quick_front(QuadraticDiscriminantAnalysis(), *twelve, method, max_size=2)


@every_method
def test_the_time_limit_gives_the_front_so_far(mixed, method):
    front = quick_front("tree", *mixed, method, time_limit=1e-6)
    assert front.stop_reason == "time-limit"
    assert "found so far" in " ".join(front.summary().split())


@pytest.mark.parametrize("method", ["column-generation", "nsga2"])
def test_ctrl_c_gives_the_front_so_far(mixed, method):
    calls = itertools.count()

    def interrupted(y_true, y_pred):
        if next(calls) == 70:
            raise KeyboardInterrupt
        return accuracy_score(y_true, y_pred)

    front = quick_front("tree", *mixed, method, metric=interrupted)
    assert front.stop_reason == "interrupted"
    assert front.points[-1].estimator.score(*mixed) == pytest.approx(front.points[-1].score)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "nsga"}, "did you mean 'nsga2'"),
        ({"generations": 5}, "no use for generations"),
        ({"method": "nsga2", "solver": "cbc"}, "no use for solver"),
        ({"method": "nsga2", "generation": 5}, "did you mean 'generations'"),
        ({"method": "nsga2", "weighting": "keep"}, "is for the 'knn' classifier"),
        ({"method": "nsga2", "weight_cutoff": 0.1}, "no use without weighting"),
        ({"method": "drop-ensemble", "row_share": 80}, "row_share must be"),
        ({"max_size": 0.01}, "less than one row"),
        ({"teacher": GaussianNB(), "score_on": "training"}, "teacher has no use"),
    ],
)
def test_mistakes_are_named(twelve, arguments, message):
    with pytest.raises(IsoptError, match=message):
        pareto_front("tree", *twelve, **arguments)


@pytest.mark.parametrize("classifier", ["naive-bayes", GaussianNB()], ids=["marginal", "ranks"])
def test_every_point_keeps_to_the_floors_and_the_users_constraint(classifier):
    X, y = blobs(90, 3)
    facts = pd.DataFrame({"cost": np.arange(90) % 5 + 1})
    price_out = example("models/labelling_budget.py", "labelling_budget")(30)
    settings = {"min_per_class": 2, "price_out": price_out, "score_on": "training", "max_rounds": 1}
    front = pareto_front(classifier, X, y, row_data=facts, random_state=0, **settings)
    for point in front.points:
        assert np.bincount(y[point.sample_indices], minlength=3).min() >= 2
        assert facts.cost[point.sample_indices].sum() <= 30


def test_no_point_has_undefined_probabilities():
    X, y = blobs(60, 3)
    front = pareto_front(GaussianNB(), X, y, method="nsga2", generations=3, population_size=16, random_state=0)
    assert all(np.isfinite(point.estimator.predict_proba(X)).all() for point in front.points)


@pytest.mark.parametrize("learner", ["linear", "knn-regressor"])
def test_a_front_of_a_numeric_target_is_scored_by_rmse_and_stored(learner):
    X = np.random.default_rng(0).normal(size=(160, 3))
    y = 100 * (X @ [1, 2, 0] + 0.3 * np.sin(np.arange(160)))
    front = pareto_front(learner, X[:120], y[:120], random_state=0)
    again = Front.from_json(front.to_json(), X=X[:120], y=y[:120])
    errors = [root_mean_squared_error(y[120:], point.estimator.predict(X[120:])) for point in again.points]
    assert front.metric == "rmse"
    assert front.held_out(X[120:], y[120:])["held_out_score"].tolist() == pytest.approx([-error for error in errors])
    assert errors[-1] < errors[0] / 2


def test_a_front_under_costs_and_weights_is_stored_and_gives_a_model(tmp_path):
    X, y = blobs(90, 3)
    weights, costs = np.arange(90) % 3 + 1.0, np.array([[0, 1, 1], [5, 0, 5], [1, 1, 0]])
    front = pareto_front("logistic", X, y, costs=costs, sample_weight=weights, score_on="training", random_state=0)
    point = Front.from_json(front.to_json(), X=X, y=y, sample_weight=weights).knee()
    assert point.score == pytest.approx(-np.average(costs[y, point.estimator.predict(X)], weights=weights))
    point.save_model(tmp_path / "point.json")
    assert load_model(tmp_path / "point.json").predict(X).tolist() == point.estimator.predict(X).tolist()
    with pytest.raises(IsoptError, match="made with weights"):
        Front.from_json(front.to_json(), X=X, y=y)


def test_a_front_refuses_a_master_that_weights_the_rows(twelve):
    groups = pd.DataFrame({"group": np.arange(12) % 2})
    with pytest.raises(IsoptError, match="cannot follow a master that weights the rows"):
        pareto_front("naive-bayes", *twelve, master=example("models/worst_group.py", "master"), row_data=groups)
