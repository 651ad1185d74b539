"""`score_columns`: the scores of subsets that the user gives."""

from typing import Any

import numpy as np

from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data import Columns, TrainingSet
from isopt.scoring._learner import Learner, is_numeric
from isopt.scoring._metrics import MetricChoice, metric_for
from isopt.scoring._objective import Objective
from isopt.scoring._reference import Reference


def score_columns(
    classifier: Any,
    X: Data,
    y: Data,
    columns: Any,
    *,
    metric: MetricChoice = "accuracy",
    costs: Any = None,
    sample_weight: Data = None,
    n_jobs: int | None = None,
) -> Floats:
    """The score on all of (X, y) of the classifier or regressor fitted on each column's rows alone.

    `columns` is a boolean matrix with a line per column and an entry per row, or a list of arrays of row
    positions. A column that is empty, or that the classifier cannot be fitted on, scores NaN.
    Higher is better, so a loss is negative. `sample_weight` counts in both the fits and the scores.
    """
    data = TrainingSet.of(X, y, sample_weight=sample_weight, numeric=is_numeric(classifier))
    batch = _as_columns(columns, len(data))
    learner = Learner(classifier, data, seed=0, costs=costs)
    reference = Reference(data.X, data.labels, weights=data.weights)
    return Objective(learner, metric_for(metric, learner), reference, n_jobs).score(batch)


def _as_columns(columns: Any, n_rows: int) -> Columns:
    if isinstance(columns, Columns) and columns.n_rows == n_rows:
        return columns
    if getattr(columns, "ndim", None) == 2:
        columns = np.asarray(columns)
        if columns.dtype == bool and columns.shape[1] == n_rows:
            return Columns.from_mask(columns)
    return Columns.of((_as_positions(np.asarray(column), n_rows) for column in columns), n_rows)


def _as_positions(column: np.ndarray, n_rows: int) -> Ints:
    if column.dtype == bool and column.shape == (n_rows,):
        return np.flatnonzero(column)
    if column.ndim != 1 or (column.size and column.dtype.kind not in "iu"):
        raise IsoptError(f"Give each column as {n_rows:,} booleans, or as an array of whole row positions.")
    return column
