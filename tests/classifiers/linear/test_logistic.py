import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from isopt.classifiers import KernelData, Logistic, kind_of
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.tables import table

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def pipeline(X, C):
    numeric = X.select_dtypes("number").columns
    steps = [("numeric", make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()), numeric)]
    for name in X.columns.difference(numeric):
        steps.append(
            (
                name,
                OneHotEncoder(categories=[sorted(X[name].dropna().unique())], handle_unknown="ignore"),
                [name],
            )
        )
    return make_pipeline(
        ColumnTransformer(steps), LogisticRegression(C=C, tol=1e-10, solver="newton-cg", max_iter=1000)
    )


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "n_numeric", "n_levels", "C"),
    [
        (2, 2, 3, [], 1),
        (9, 4, 30, [3], 1),
        (80, 2, 5, [2, 7], 1),
        (80, 3, 5, [2, 7], 0.001),
        (80, 3, 5, [2, 7], 1000),
        (80, 2, 0, [3, 3, 3], 1),
        (60, 3, 300, [4], 1),
        (400, 26, 8, [40], 1),
        (300, 3, 2, [12] * 30, 1),
        (3000, 3, 2, [2000, 30], 1),
    ],
)
def test_probabilities_agree_with_the_scikit_learn_pipeline(n_rows, n_classes, n_numeric, n_levels, C):
    X, y = table(n_rows + 50, n_classes, n_numeric, n_levels)
    expected = pipeline(X, C).fit(X[:n_rows], y[:n_rows]).predict_proba(X)
    assert np.abs(Logistic(C).fit(X[:n_rows], y[:n_rows]).predict_proba(X) - expected).max() < 1e-3


def test_the_kernel_predicts_as_the_estimator_whatever_the_batch():
    X, y = table(150, 4, 3, [2, 6, 50])
    X = X.assign(constant=0.1, absent=np.nan, far=X["x0"] + 1e9)
    X.iloc[1] = X.iloc[0]
    schema, rng = Schema.of(X), np.random.default_rng(0)
    values = schema.encode(X)
    frozen = Logistic(schema=schema)
    kernel = kind_of(frozen).kernel(frozen, KernelData(values, y.astype(np.int32), 4, schema.n_levels, values))
    drawn = [rng.choice(150, size, replace=False) for size in (1, 2, 3, 5, 8, 9, 40, 150)]
    columns = Columns.of([*drawn, [0, 1], np.flatnonzero(y == 2), np.flatnonzero(y % 2)], 150)
    expected = [clone(frozen).fit(X.iloc[rows], y[rows]).predict(X).tolist() for rows in columns]
    assert kernel.predict(columns).tolist() == expected
    assert pickle.loads(pickle.dumps(kernel)).predict(columns.take(slice(None, None, -1))).tolist() == expected[::-1]


def test_shifts_scales_and_uninformative_attributes_change_nothing():
    X, y = table(60, 3, 2, [3])
    X["x0"] = X["x0"].rank()
    changed = X.assign(x0=X["x0"] + 1e9, x1=X["x1"] * 1e200, constant=0.1, absent=np.nan)
    expected = Logistic().fit(X, y).predict_proba(X)
    found = Logistic().fit(changed, y).predict_proba(changed.assign(constant=5.0, absent=7.0))
    assert found == pytest.approx(expected, abs=1e-4)


def test_one_class_is_always_predicted():
    model = Logistic().fit([[1.0], [2.0]], ["only", "only"])
    assert model.predict([[9.0]]).tolist() == ["only"] and model.predict_proba([[9.0]]).tolist() == [[1]]
    assert model.coefficients().to_numpy().tolist() == [[0]] and model.odds_ratios().empty


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coefficients_in_original_units_reproduce_the_probabilities(n_classes):
    X, y = table(90, n_classes, 2, [3])
    model, complete = Logistic().fit(X, y), X.dropna()
    terms = pd.get_dummies(complete, prefix_sep="=", dtype=float)
    scores = (terms @ model.coefficients() + model.intercept_).reindex(columns=model.classes_, fill_value=0)
    assert softmax(scores, axis=1) == pytest.approx(model.predict_proba(complete))


def test_odds_ratios_compare_each_class_with_the_first(mixed):
    X, y = mixed
    model, row = Logistic().fit(X, y), X.dropna().iloc[[0]]

    def odds(**changes):
        probabilities = model.predict_proba(row.assign(**changes))[0]
        return probabilities[1:] / probabilities[0]

    ratios = model.odds_ratios()
    assert ratios.columns.tolist() == ["pear", "plum"]
    assert ratios.loc["weight"].to_numpy() == pytest.approx(odds(weight=3.0) / odds(weight=2.0))
    assert ratios.loc["colour=red"].to_numpy() == pytest.approx(odds(colour="red") / odds(colour=None))


def test_a_weak_penalty_gives_the_odds_ratio_of_a_two_by_two_table():
    exposed, ill = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [30, 10, 20, 40], axis=0).T
    ratios = Logistic(1e9).fit(pd.DataFrame({"exposed": exposed}), ill).odds_ratios()
    assert ratios.loc["exposed", 1] == pytest.approx(30 * 40 / (10 * 20), rel=1e-3)


@pytest.mark.parametrize("C", [1e6, 1e12])
def test_separable_rows_with_almost_no_penalty_are_fitted_exactly(C):
    X, y = table(30, 3, 40, [3, 3])
    assert Logistic(C).fit(X, y).predict_proba(X)[np.arange(30), y].min() > 0.9999


def test_stopping_early_warns(mixed):
    with pytest.warns(ConvergenceWarning):
        Logistic(max_iter=1).fit(*mixed)


@pytest.mark.parametrize("bad", [{"C": 0}, {"C": np.inf}, {"C": "1"}, {"tol": np.nan}, {"max_iter": 0}])
def test_bad_parameters_are_refused(bad, mixed):
    with pytest.raises(IsoptError):
        Logistic(**bad).fit(*mixed)
