import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from isopt import IsoptError, score_columns
from isopt.classifiers import LeastCostClassifier, Logistic
from isopt.data._costs import check_costs
from isopt.data._training import TrainingSet
from isopt.scoring import Learner

X, CODES = make_classification(150, 5, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)
NAMES = ["ash", "elm", "oak"]
Y = np.array(NAMES)[CODES]
COSTS = np.array([[0, 1, 2], [6, 0, 5], [1, 3, 0.5]])


@pytest.mark.parametrize("choice", ["naive-bayes", "logistic", "tree", "knn", GaussianNB(), DecisionTreeClassifier()])
def test_a_columns_score_is_the_mean_cost_of_a_clone_fitted_on_it(choice):
    columns = [np.arange(40), np.flatnonzero(Y != "elm")[:20]]
    estimator = Learner(choice, TrainingSet.of(X, Y), 0, COSTS).estimator
    for rows, score in zip(columns, score_columns(choice, X, Y, columns, costs=COSTS), strict=True):
        model = clone(estimator).fit(X[rows], Y[rows])
        assert model.predict(X).tolist() == model.classes_[(model.predict_proba(X) @ COSTS).argmin(axis=1)].tolist()
        assert -score == pytest.approx((confusion_matrix(Y, model.predict(X)) * COSTS).sum() / len(Y))


@pytest.mark.parametrize("inner", [Logistic(), LogisticRegression()])
def test_five_to_one_is_a_threshold_of_one_sixth(inner):
    y = Y == "elm"
    expected = clone(inner).fit(X, y).predict_proba(X)[:, 1] > 1 / 6
    assert LeastCostClassifier(inner, [[0, 1], [5, 0]]).fit(X, y).predict(X).tolist() == expected.tolist()


@pytest.mark.parametrize("choice", ["tree", "knn", DecisionTreeClassifier()])
def test_a_zero_does_not_defeat_a_thousand_to_one(choice):
    model = Learner(choice, TrainingSet.of(X, Y == "elm"), 0, [[0, 1], [1000, 0]]).fit(np.arange(40))
    assert (model.estimator_.predict_proba(X)[:, 1] == 0).any()
    assert model.predict(X).all()


def test_labelled_costs_may_come_in_any_order_and_serve_a_part_without_a_class():
    labelled = pd.DataFrame(COSTS, NAMES, NAMES).iloc[[2, 0, 1], [1, 2, 0]]
    assert check_costs(labelled, np.array(NAMES)).to_numpy().tolist() == COSTS.tolist()
    part = TrainingSet.of(X, Y).take(np.flatnonzero(Y != "elm"))
    assert Learner("tree", part, 0, labelled).on_all_rows.costs_.tolist() == [[0, 2], [1, 0.5]]


@pytest.mark.parametrize("classes", [[False, True], [0.0, 1.0], [1, 2]])
def test_classes_of_any_type_label_the_costs(classes):
    y = np.array(classes)[CODES % 2]
    for costs in (
        [[0, 1], [5, 0]],
        pd.DataFrame([[0, 1], [5, 0]]),
        pd.DataFrame([[0, 5], [1, 0]], *[classes[::-1]] * 2),
    ):
        model = Learner("tree", TrainingSet.of(X, y), 0, costs).on_all_rows
        assert (model.costs_.tolist(), model.predict(X).dtype) == ([[0, 1], [5, 0]], y.dtype)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([[0, 1], [5, 0]], "3 x 3"),
        ([[0, 1, 1], [5, 0], [1, 1, 0]], "3 x 3"),
        (5, "in the order 'ash', 'elm', 'oak'"),
        ({"ash": 5}, "matrix of numbers"),
        (-COSTS, "negative"),
        (np.where(COSTS == 6, np.nan, COSTS), "missing"),
        (np.zeros((3, 3)), "no error is dearer"),
        (np.eye(3), "not gains"),
        (pd.DataFrame(COSTS, ["ash", "elm", "Oak"], NAMES), "no row for class 'oak'"),
        (pd.DataFrame(np.ones((4, 3)), [*NAMES, "ash"], NAMES), "one twice"),
    ],
)
def test_malformed_costs_are_refused(costs, message):
    with pytest.raises(IsoptError, match=message):
        score_columns("tree", X, Y, [range(9)], costs=costs)


@pytest.mark.parametrize(("choice", "message"), [(LinearSVC(), "predict_proba"), ("linear", "numeric target")])
def test_costs_need_a_classifier_with_probabilities(choice, message):
    with pytest.raises(IsoptError, match=message):
        score_columns(choice, X, CODES, [range(9)], costs=COSTS)


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(LeastCostClassifier(Logistic()), on_fail=None)
    assert [(found["check_name"], found["exception"]) for found in results if found["status"] == "failed"] == []
