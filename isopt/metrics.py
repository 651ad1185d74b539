"""Metrics, from labels or from the three margins of a confusion matrix."""

import numpy as np
from sklearn.utils import check_consistent_length

from isopt.core import Data, Floats, IsoptError

__all__ = ["class_balance_accuracy"]


def class_balance_accuracy(y_true: Data, y_pred: Data) -> float:
    """Mosley's class balance accuracy: the mean over classes of the lesser of recall and precision."""
    check_consistent_length(y_true, y_pred)
    if not len(y_true):
        raise IsoptError("Class balance accuracy needs at least one label.")
    classes, codes = np.unique(np.concatenate([np.ravel(y_true), np.ravel(y_pred)]), return_inverse=True)
    true, predicted = np.split(codes, 2)
    margins = [np.bincount(part, minlength=len(classes)) for part in (true[true == predicted], predicted, true)]
    return float(_class_balance_accuracy(*np.array(margins, dtype=float)))


# Each function below takes, per class along the last axis, the correct, predicted and actual counts.


def _class_balance_accuracy(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(correct, np.maximum(predicted, actual))


def _balanced_accuracy(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(correct, actual)


def _f1_macro(correct: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _mean_ratio(2 * correct, predicted + actual)


def _mean_ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The mean over the classes that have a denominator."""
    counted = denominator > 0
    return (numerator / np.where(counted, denominator, 1)).sum(axis=-1) / counted.sum(axis=-1)
