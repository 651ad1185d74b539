import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from isopt.classifiers import NaiveBayes
from isopt.core._errors import IsoptError


def test_numeric_attributes_agree_with_gaussian_nb():
    X, y = load_iris(return_X_y=True)  # equal classes, so smoothing leaves the priors alone
    ours = NaiveBayes(variance_floor=1e-12).fit(X, y).predict_proba(X)
    assert ours == pytest.approx(GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X))


def test_nominal_attributes_agree_with_categorical_nb():
    codes, y = np.random.default_rng(0).integers(3, size=(60, 5)), np.arange(60) % 2
    X = pd.DataFrame(codes).astype("category")
    assert NaiveBayes().fit(X, y).predict_proba(X) == pytest.approx(CategoricalNB().fit(codes, y).predict_proba(codes))


def test_missing_values_and_unseen_levels_leave_the_smoothed_priors():
    X = pd.DataFrame({"size": [1.0, 2.0, 9.0], "colour": ["red", "red", "blue"]})
    unknown = pd.DataFrame({"size": [np.nan, np.nan], "colour": [None, "green"]})
    assert NaiveBayes().fit(X, ["a", "a", "b"]).predict_proba(unknown) == pytest.approx(np.array([[3 / 5, 2 / 5]] * 2))


def test_a_constant_attribute_and_a_large_offset_change_nothing():
    X, y = load_iris(return_X_y=True)
    awkward = np.column_stack([X + 1e9, np.full(150, 0.1)])
    expected = NaiveBayes().fit(X, y).predict_proba(X)
    assert NaiveBayes().fit(awkward, y).predict_proba(awkward) == pytest.approx(expected, abs=1e-4)


def test_one_row_per_class_predicts_the_nearer():
    assert NaiveBayes().fit([[0.0], [10.0]], ["a", "b"]).predict([[4.0], [6.0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("name", ["alpha", "variance_floor"])
@pytest.mark.parametrize("value", [0, np.inf, np.nan, "x", None])
def test_bad_parameters_are_refused(name, value):
    with pytest.raises(IsoptError, match=name):
        NaiveBayes(**{name: value}).fit([[0.0], [1.0]], ["a", "b"])
