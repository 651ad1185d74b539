import numpy as np
import pytest
from sklearn import metrics

from isopt.data._splits import folds, sample_rows
from isopt.metrics import class_balance_accuracy
from isopt.scoring import EvaluationTargets, get_metric
from isopt.validation._intervals import paired_interval


def test_class_balance_accuracy_matches_a_hand_calculation():
    confusion = np.array([[1000, 500, 500], [100, 500, 0], [100, 0, 500]])
    true, predicted = (np.repeat(axis.ravel(), confusion.ravel()) for axis in np.indices((3, 3)))
    assert class_balance_accuracy(true, predicted) == pytest.approx(0.5)


def test_class_balance_accuracy_counts_a_class_that_is_only_predicted():
    assert class_balance_accuracy(["a", "a"], ["a", "b"]) == pytest.approx((1 / 2 + 0) / 2)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1_macro", lambda true, predicted: metrics.f1_score(true, predicted, average="macro")),
    ],
)
def test_named_metrics_agree_with_scikit_learn(name, peer):
    rng = np.random.default_rng(0)
    for _ in range(20):
        true, predicted = rng.choice(list("abcd"), (2, 9))
        assert get_metric(name).of_labels(true, predicted) == pytest.approx(peer(true, predicted))


def test_a_teachers_probabilities_give_the_expected_confusion_matrix():
    probabilities, predictions = np.array([[0.75, 0.25], [0.5, 0.5]]), np.array([[0, 0]], np.int16)
    scores = [
        get_metric(metric).scores(predictions, EvaluationTargets(np.arange(2), np.zeros(2, int), probabilities))[0]
        for metric in ("accuracy", "class_balance_accuracy")
    ]
    assert scores == pytest.approx([1.25 / 2, (1.25 / 2 + 0) / 2])


def test_folds_partition_the_rows_and_keep_groups_whole():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=60), rng.integers(14, size=60)
    splits = folds(labels, groups, 3, rng)
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(60))
    assert all(not set(groups[training]) & set(groups[held_out]) for training, held_out in splits)


def test_a_sample_keeps_class_shares_and_the_rarest_class():
    labels = np.repeat([0, 1, 2], [700, 299, 1])
    assert np.bincount(labels[sample_rows(labels, 101, np.random.default_rng(0))]).tolist() == [70, 30, 1]


def test_the_paired_interval_is_students():
    interval = paired_interval(np.array([1.0, 2.0, 3.0]))
    assert (interval.low, interval.high) == pytest.approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)
