"""Which estimators get a kernel and a local search: subclasses of the built-in ones, and registered ones."""

import cloudpickle
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from isopt import ColumnGenerationSelector, IsoptError, score_columns
from isopt.classifiers import LEARNERS, KNearest, Logistic, fast_kind_of, is_built_in, register_learner

X, Y = load_iris(return_X_y=True)
COLUMNS = [np.arange(0, 150, 10), np.arange(30, 120)]


def selected(estimator):
    settings = {"score_on": "training", "guard": False, "max_size": 9, "max_rounds": 1, "random_state": 0}
    return ColumnGenerationSelector(estimator, **settings).fit(X, Y)


def by_fitting(estimator):
    return [clone(estimator).fit(X[rows], Y[rows]).score(X, Y) for rows in COLUMNS]


def registered(predict):
    """One nearest neighbour, without probabilities, and with a kernel that predicts by this function."""

    class OneNeighbour(KNeighborsClassifier):
        predict_proba = property()

        def __init__(self):
            super().__init__(1, algorithm="kd_tree")

    class Kernel:
        def __init__(self, estimator, data):
            self.data = data

        def predict(self, columns):
            return np.array([predict(self.data, rows) for rows in columns])

    register_learner(OneNeighbour, Kernel)
    return OneNeighbour


def nearest_label(data, rows):
    return KNeighborsClassifier(1, algorithm="kd_tree").fit(data.values[rows], data.labels[rows]).predict(data.queries)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_subclass_that_overrides_nothing_is_built_in(name):
    class Mine(LEARNERS[name].estimator):
        def describe(self):
            return "mine"

    assert is_built_in(Mine())


def test_such_a_subclass_selects_the_rows_of_its_parent():
    class Mine(Logistic):
        pass

    selector = selected(Mine())
    assert type(selector.estimator_) is Mine and selector.result_.settings["pricer"] == "marginal"
    assert selector.sample_indices_.tolist() == selected(Logistic()).sample_indices_.tolist()


@pytest.mark.parametrize("method", ["fit", "predict", "predict_proba", "_fit", "_scores"])
def test_a_subclass_that_overrides_fitting_or_predicting_has_no_kernel(method):
    assert fast_kind_of(type("Mine", (Logistic,), {method: lambda self, *arguments: None})()) is None


def test_a_subclass_is_scored_by_its_own_predictions():
    class Stubborn(Logistic):
        def predict(self, X):
            return np.zeros(len(X), int)

    assert score_columns(Stubborn(), X, Y, COLUMNS) == pytest.approx([1 / 3, 1 / 3])


def test_a_subclass_without_the_whole_tables_parameters_is_fitted_on_each_column():
    class Five(KNearest):
        def __init__(self):
            super().__init__(5)

    assert score_columns(Five(), X, Y, COLUMNS) == pytest.approx(by_fitting(Five()))


def test_a_registered_kernel_scores_the_columns_and_travels_with_its_class():
    sizes = []
    learner = registered(lambda data, rows: sizes.append(len(rows)) or nearest_label(data, rows))()
    assert score_columns(learner, X, Y, COLUMNS) == pytest.approx(by_fitting(learner))
    assert sizes[-2:] == [15, 90] and not is_built_in(learner)
    assert b"_isopt_kind" in cloudpickle.dumps(learner)


def test_a_kernel_that_disagrees_with_its_estimator_is_refused():
    learner = registered(lambda data, rows: np.zeros(len(data.queries), int))()
    with pytest.raises(IsoptError, match="predicts otherwise"):
        score_columns(learner, X, Y, COLUMNS)


def test_a_kernel_that_lacks_the_estimators_probabilities_is_refused():
    learner = registered(nearest_label)
    del learner.predict_proba
    with pytest.raises(IsoptError, match="probabilities"):
        score_columns(learner(), X, Y, COLUMNS)


@pytest.mark.parametrize(("estimator", "message"), [(Logistic, "built in"), (Logistic(), "class")])
def test_only_a_class_of_ones_own_can_be_registered(estimator, message):
    with pytest.raises(IsoptError, match=message):
        register_learner(estimator, lambda estimator, data: None)
