"""Scores on rows that no search has seen."""

from __future__ import annotations

from typing import Any

import numpy as np

from isopt.core import Data, Floats, IsoptError
from isopt.data import Columns, TrainingSet
from isopt.pareto._point import fitted_on
from isopt.scoring import Learner, MetricChoice, Objective, Reference, get_metric, score_model


class HeldOut:
    """Test rows, which may hold classes that the training rows lack."""

    def __init__(self, X: Data, y: Data, metric: MetricChoice, numeric: bool = False) -> None:
        self._test = TrainingSet.of(X, y, numeric=numeric)
        self._metric = metric

    def of_all_rows(self, learner: Learner) -> float:
        """The score of the real estimator, which also checks that the test rows are like the training rows."""
        shared = set(self._test.classes.tolist()) & set(learner.data.classes.tolist())
        if not (shared or self._test.is_numeric):
            raise IsoptError("The held-out labels share no class with the training labels: spell them alike.")
        try:
            return self._of_model(learner.on_all_rows)
        except ValueError as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            raise IsoptError(f"Cannot predict the held-out rows ({cause}): give them the columns of X.") from error

    def of_columns(self, learner: Learner, columns: Columns, votes: list[Floats] | None = None) -> Floats:
        """NaN where the learner cannot be fitted. `votes`, for kNN, weights the rows of each column."""
        classes = learner.data.classes
        if votes is None and np.isin(self._test.classes, classes).all():
            labels = self._test.labels if self._test.is_numeric else np.searchsorted(classes, self._test.y)
            metric = get_metric(self._metric, self._test.is_numeric, learner.costs)
            return Objective(learner, metric, Reference(self._test.X, labels)).score(columns)
        scores = np.full(len(columns), np.nan)
        for j, rows in enumerate(columns):
            try:
                scores[j] = self._of_model(fitted_on(learner, rows, None if votes is None else votes[j]))
            except (ValueError, IndexError, np.linalg.LinAlgError):  # too few rows for the user's estimator
                continue
        return scores

    def _of_model(self, fitted: Any) -> float:
        return score_model(self._metric, fitted, self._test)
