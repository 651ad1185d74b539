"""The base class for a metric of your own, and the dissertation's class balance accuracy."""

import numpy as np
from sklearn.utils import check_consistent_length

from isopt.core import Data, IsoptError
from isopt.scoring import Metric, class_balance

__all__ = ["Metric", "class_balance_accuracy"]


def class_balance_accuracy(y_true: Data, y_pred: Data) -> float:
    """Return Mosley's class balance accuracy: the mean over classes of min(recall, precision).

    Examples
    --------
    >>> class_balance_accuracy(["a", "a", "b", "b"], ["a", "a", "a", "b"])  # the mean of 2/3 and 1/2
    0.5833333333333333
    """
    check_consistent_length(y_true, y_pred)
    if not len(y_true):
        raise IsoptError("Class balance accuracy needs at least one label.")
    classes, codes = np.unique(np.concatenate([np.ravel(y_true), np.ravel(y_pred)]), return_inverse=True)
    true, predicted = np.split(codes, 2)
    margins = [np.bincount(part, minlength=len(classes)) for part in (true[true == predicted], predicted, true)]
    return float(class_balance(*np.array(margins, dtype=float)))
