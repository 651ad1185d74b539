import numpy as np
import pytest

from isopt.report._conclusion import conclusion
from isopt.report._judgement import judge_held_out
from isopt.report._run import run_of
from tests.report.support import keeping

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
