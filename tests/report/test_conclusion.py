import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from isopt.classifiers import KNearest
from isopt.report._judgement import judge_held_out
from isopt.report._run import run_of
from isopt.report._words import conclusion
from tests.report.support import keeping, select

X = np.arange(400.0)[:, None]
TRUTH = (X[:, 0] >= 200).astype(int)


@pytest.mark.parametrize(
    ("rows", "noise", "expected"),
    [
        ([199, 200], 0.0, "Use the 2 kept rows if you want fewer rows"),
        ([100, 301], 0.2, "Use the 2 kept rows: they do better than all rows"),
        ([0, 250], 0.0, "All rows do better"),
        ([0, 1], 0.0, "Do not rely on this model: it does no better than always predicting the commonest class"),
        (range(400), 0.0, "Train on all rows"),
    ],
)
def test_the_conclusion_follows_the_test_rows(rows, noise, expected):
    is_flipped = np.random.default_rng(0).random(400) < noise
    is_flipped[list(rows)] = False
    run = run_of(keeping(rows, X), X, TRUTH ^ is_flipped, X_test=X + 0.1, y_test=TRUTH)
    assert conclusion(judge_held_out(run)).sentence.startswith(expected)


def test_a_gain_in_accuracy_does_not_hide_more_errors_on_one_class():
    """The kept rows are never wrong on class 0, which the noise of all rows harms, and they miss half of class 1."""
    truth = (X[:, 0] >= 300).astype(int)
    is_flipped = (np.arange(400) % 3 == 1) & (truth == 0)
    run = run_of(keeping([290, 399], X), X, truth ^ is_flipped, X_test=X + 0.1, y_test=truth)
    held_out = judge_held_out(run)
    assert held_out.report.low > 0
    assert conclusion(held_out).sentence.endswith("only if you accept a lower AUC and more errors on class 1.")


def test_the_headline_says_when_tuning_wins_and_what_to_try():
    """One neighbour copies the noise of all rows, and the kept rows put the border in the wrong place."""
    is_flipped = np.arange(400) % 7 == 3
    run = run_of(keeping([102, 358], X), X, TRUTH ^ is_flipped, X_test=X + 0.1, y_test=TRUTH)
    sentence = conclusion(judge_held_out(run)).sentence
    k = int(re.search(r"try n_neighbors=(\d+)", sentence)[1])
    tuned = KNearest(k).fit(X, TRUTH ^ is_flipped).score(X + 0.1, TRUTH)
    assert sentence.startswith(f"Tuning the classifier on all rows does better (accuracy {tuned:.1%} against 92.5%)")


def test_a_tree_is_set_against_an_ordinary_one_with_as_many_leaves():
    noisy = TRUTH ^ (np.arange(400) % 3 == 1) * (np.random.default_rng(0).random(400) < 0.7)
    selector = select(DecisionTreeClassifier(), X, noisy, max_size=8, score_on="teacher", pool_size=40)
    held_out = judge_held_out(run_of(selector, X, noisy, X_test=X + 0.1, y_test=TRUTH))
    ordinary = DecisionTreeClassifier(max_leaf_nodes=selector.estimator_.get_n_leaves()).fit(X, noisy)
    assert held_out.scores.loc["small tree", "score"] == ordinary.score(X + 0.1, TRUTH)
    assert held_out.report.low > 0
    assert "small tree" in held_out.verdict.unbeaten_rivals


def test_a_tree_of_one_leaf_is_not_said_to_lose_to_another_of_one_leaf():
    selector = select(DecisionTreeClassifier(min_samples_leaf=5), X, TRUTH, max_size=8)
    held_out = judge_held_out(run_of(selector, X, TRUTH, X_test=X + 0.1, y_test=TRUTH))
    assert selector.estimator_.get_n_leaves() == 1
    assert held_out.scores.loc["small tree", "score"] == 0.5
    assert "ordinary tree" not in conclusion(held_out).sentence
