import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from isopt.classifiers import Linear, kind_of
from isopt.core._errors import IsoptError
from isopt.data._columns import Columns
from isopt.data._encoding import Schema
from tests.classifiers.tables import kernel_data, numeric_table

pytestmark = pytest.mark.filterwarnings("ignore::isopt.classifiers.UnseenLevelWarning")


def ridge_predictions(X, y, n_rows, alpha, weights):
    """scikit-learn's, from the first rows."""
    numbers = X.select_dtypes("number")
    numbers = numbers.fillna(
        dict(zip(numbers, StandardScaler().fit(numbers[:n_rows], sample_weight=weights).mean_, strict=True))
    )
    features = [StandardScaler().fit(numbers[:n_rows], sample_weight=weights).transform(numbers)]
    features += [pd.get_dummies(X[name], dtype=float) for name in X.columns.difference(numbers.columns)]
    features = np.hstack(features)
    return Ridge(alpha, solver="svd").fit(features[:n_rows], y[:n_rows], sample_weight=weights).predict(features)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n_rows", "n_numeric", "n_levels", "alpha"),
    [
        (80, 5, [2, 7], 1),
        (80, 5, [2, 7], 1e-4),
        (80, 5, [], 1e4),
        (9, 30, [3], 1),
        (50, 300, [], 1),
        (600, 2, [400], 0.1),
    ],
)
def test_predictions_equal_scikit_learns_ridge(n_rows, n_numeric, n_levels, alpha, weighted):
    X, y = numeric_table(n_rows + 50, n_numeric, n_levels)
    weights = np.random.default_rng(0).exponential(size=n_rows) if weighted else None
    found = Linear(alpha).fit(X[:n_rows], y[:n_rows], sample_weight=weights).predict(X)
    assert found == pytest.approx(ridge_predictions(X, y, n_rows, alpha, weights), abs=1e-7)


def test_the_kernel_predicts_as_the_estimator():
    X, y = numeric_table(100, 4, [3, 30])
    weights = np.arange(100.0) % 3
    estimator = Linear(schema=Schema.of(X))
    columns = Columns.of([np.arange(100), np.arange(5), [1], [0]], 100)
    *found, weightless = kind_of(estimator).kernel(estimator, kernel_data(X, y, weights)).predict(columns)
    for rows, predictions in zip(columns, found, strict=False):
        fitted = clone(estimator).fit(X.iloc[rows], y[rows], sample_weight=weights[rows])
        assert np.array_equal(predictions, fitted.predict(X))
    assert np.isnan(weightless).all()


def test_a_constant_target_is_predicted_exactly():
    X, _ = numeric_table(20, 3, [3])
    assert (Linear().fit(X, np.full(20, 0.1)).predict(X) == 0.1).all()


def test_collinear_attributes_share_their_coefficient():
    x = np.arange(10.0)
    model = Linear(alpha=1e-9).fit(np.column_stack([x, x, 2 * x]), 3 * x + 1)
    assert [*model.coef_, model.intercept_] == pytest.approx([1, 1, 0.5, 1], abs=1e-4)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_targets_units_do_not_matter(factor):
    X, y = numeric_table(40, 3, [3])
    assert Linear().fit(X, y * factor).predict(X) / factor == pytest.approx(Linear().fit(X, y).predict(X))


def test_coefficients_and_contributions_reproduce_the_predictions():
    X, y = numeric_table(60, 2, [3])
    model = Linear().fit(X, y)
    assert model.contributions(X).sum(axis=2)[:, 0] == pytest.approx(model.predict(X))
    complete = X.dropna()
    by_hand = pd.get_dummies(complete, prefix_sep="=", dtype=float) @ model.coefficients()["coefficient"]
    assert model.predict(complete) == pytest.approx(by_hand + model.intercept_)


@pytest.mark.parametrize("alpha", [0, -1, np.inf, "1"])
def test_a_bad_penalty_is_refused(alpha):
    with pytest.raises(IsoptError, match="alpha"):
        Linear(alpha).fit([[0.0], [1.0]], [0.0, 1.0])
