"""An attribute that is constant but for rounding is constant, and a row of weight 0 is absent."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from isopt import ColumnGenerationSelector, score_columns
from isopt.classifiers import LEARNERS


def noisy_table(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"load": rng.normal(size=120), "total": 1.0})
    signal = X["load"] + rng.normal(size=120)
    return X, (signal > 0).to_numpy() if is_classifier(estimator) else signal.to_numpy()


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("level", [1.0, -3e9, 7e-12])
@pytest.mark.parametrize("name", LEARNERS)
def test_rounding_errors_are_not_learnt_from_even_if_they_tell_the_target(name, level):
    make = LEARNERS[name].estimator
    X, y = noisy_table(make())
    exact = X.assign(total=np.where(np.arange(120) % 9, level, np.nan))
    rounded = exact.assign(total=exact["total"] * (1 + np.where(y > 0, 4e-16, -4e-16)))
    new = X.assign(total=0.9999 * level)
    assert answers(make().fit(rounded, y), new) == pytest.approx(answers(make().fit(exact, y), new))
    columns = [np.arange(40), np.arange(120)]
    assert score_columns(name, rounded, y, columns) == pytest.approx(score_columns(name, exact, y, columns))


@pytest.mark.parametrize("name", LEARNERS)
def test_small_differences_on_a_large_offset_are_still_data(name):
    model = LEARNERS[name].estimator()
    X, y = noisy_table(model)
    X = X.assign(load=0.0, total=1e9 + 1e-2 * y)
    assert model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("name", LEARNERS)
def test_the_values_of_a_row_of_weight_0_change_no_selection(name):
    X, y = noisy_table(LEARNERS[name].estimator())
    weights = np.append(np.ones(119), 0)
    found = []
    for load in (0.0, 1e12):
        X.loc[119, "load"] = load
        selector = ColumnGenerationSelector(name, guard=False, max_rounds=1, max_size=12, random_state=0)
        selector.fit(X, y, sample_weight=weights)
        found.append((selector.sample_indices_.tolist(), answers(selector.estimator_, X[:119]).tolist()))
    assert found[0] == found[1]
