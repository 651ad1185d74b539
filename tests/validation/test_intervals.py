import numpy as np
import pytest

from isopt.core import Clock
from isopt.scoring import EvaluationTargets, Predictions
from isopt.validation import compare


def test_the_interval_matches_the_standard_error_of_paired_differences():
    rng = np.random.default_rng(0)
    true, before, after = np.zeros(2000, int), *(rng.random((2, 2000)) < [[0.3], [0.2]]).astype(int)
    differences = before - after
    old, new = (
        Predictions(EvaluationTargets(np.arange(2), true), {"labels": line.astype(np.int16)})
        for line in (before, after)
    )
    report = compare("accuracy", old, new, rng)
    assert report.change == pytest.approx(differences.mean())
    assert report.high - report.change == pytest.approx(1.96 * differences.std() / 2000**0.5, rel=0.15)


def test_one_heavy_row_does_not_push_an_interval_past_100_points():
    true = np.arange(40) % 2
    targets = EvaluationTargets(np.arange(2), true, weights=np.where(np.arange(40) == 0, 1000.0, 1.0))
    right, wrong = (Predictions(targets, {"labels": line.astype(np.int16)}) for line in (true, np.r_[1, true[1:]]))
    interval = compare("accuracy", right, wrong, np.random.default_rng(0))
    assert interval.low == -1
    assert interval.change == pytest.approx(-1000 / 1039)


def test_a_users_metric_is_resampled_less_once_the_time_is_up():
    calls = []

    def counted(true, predicted):
        calls.append(1)
        return np.mean(true == predicted)

    true = np.arange(40) % 2
    old, new = (Predictions(EvaluationTargets(np.arange(2), true), {"labels": line}) for line in (true, np.sort(true)))
    interval = compare(counted, old, new, np.random.default_rng(0), Clock(0))
    assert interval.low < -0.5 < interval.high
    assert len(calls) < 50
