"""Scores on rows that no search has seen."""

from __future__ import annotations

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Data, Floats
from isopt.data._columns import Columns
from isopt.data._training import TrainingSet
from isopt.scoring._learner import UNUSABLE, Learner
from isopt.scoring._metrics import MetricChoice, get_metric


class HeldOut:
    """Test rows, which may hold classes that the training rows lack."""

    def __init__(self, X: Data, y: Data, metric: MetricChoice) -> None:
        self._test, self._metric = TrainingSet.of(X, y), metric

    def of_all_rows(self, learner: Learner) -> float:
        """The score of the real estimator, which also checks that the test rows are like the training rows."""
        if not set(self._test.classes.tolist()) & set(learner.data.classes.tolist()):
            raise IsoptError("The held-out labels share no class with the training labels: spell them alike.")
        try:
            predicted = learner.on_all_rows.predict(self._test.X)
        except ValueError as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise IsoptError(f"Cannot predict the held-out rows ({cause}): give them the columns of X.") from error
        return get_metric(self._metric).of_labels(self._test.y, predicted)

    def of_columns(self, learner: Learner, columns: Columns, weights: Floats | None = None) -> Floats:
        """NaN where the classifier cannot be fitted. `weights`, for kNN, is aligned with `columns.rows`."""
        kernel, y = learner.kernel(self._test.X), self._test.y
        lines = kernel.predict(columns) if weights is None else kernel.predict(columns, weights)  # type: ignore[call-arg]
        classes = learner.data.classes
        return np.array(
            [np.nan if line[0] == UNUSABLE else get_metric(self._metric).of_labels(y, classes[line]) for line in lines]
        )
