"""The ranks against their literal definitions."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from isopt import IsoptError
from isopt.classifiers import NaiveBayes
from isopt.colgen import Columns
from isopt.pricing import FrequencyRanking, InformationRanking, RegressionRanking
from isopt.pricing._price_out import scaled
from tests.subsets.test_steps import Given, X, Y, start


def test_frequency_ranks_count_the_best_columns_that_cover_r():
    columns = Columns.of([[0, 1, 2], [1, 2, 3], [2, 4, 5], [6, 7]], 30)
    search = SimpleNamespace(n_rows=30, columns=columns, scores=np.array([0.9, 0.8, 0.7, 0.6]))
    assert FrequencyRanking(4 / 30).rank(search)[:6].tolist() == [1, 2, 2, 1, 0, 0]


@pytest.mark.parametrize("columns", [[range(8), range(4, 14), range(12, 20)], [range(8)]])
def test_information_ranks_follow_the_log_loss_definition(columns):
    def behaviour(rows):
        probabilities = NaiveBayes().fit(X[rows], Y[rows]).predict_proba(X) if rows else np.full((30, 2), 0.5)
        loss = -np.log10(probabilities[np.arange(30), Y] + 1e-300)
        return np.mean(np.where(probabilities.argmax(axis=1) == Y, 1, -1) * 0.1**loss)

    union, expected = set().union(*columns), np.zeros(30)
    for rows in columns:
        expected[rows] += behaviour(sorted(union)) - behaviour(sorted(union - set(rows)))
    search = start(initial_columns=Given(*columns), rank_coverage=1.0).search
    assert InformationRanking(1.0).rank(search) == pytest.approx(expected)


def test_information_ranks_need_probabilities():
    with pytest.raises(IsoptError, match="predict_proba"):
        start(LinearSVC(), ranking="information", initial_columns=Given(range(10))).step()


def test_regression_ranks_recover_each_rows_effect_whatever_size_adds():
    rng = np.random.default_rng(1)
    search, effects = SimpleNamespace(n_rows=30), rng.normal(size=30)
    search.checked = Columns.from_mask(rng.random((600, 30)) < rng.uniform(0.3, 0.7, (600, 1)))
    search.checked_scores = search.checked.total(effects) + 3 * np.log(search.checked.sizes)
    assert np.corrcoef(RegressionRanking().rank(search), effects)[0, 1] > 0.97


def test_scaling_spans_zero_to_one_and_has_a_rule_for_constants():
    assert scaled(np.array([2.0, 4.0, 3.0]), if_constant=1).tolist() == [0, 1, 0.5]
    assert scaled(np.full(2, 7.0), if_constant=0).tolist() == [0, 0]
