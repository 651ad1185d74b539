"""Choosing kNN's k."""

from __future__ import annotations

import numpy as np

from isopt.classifiers import KNearest
from isopt.classifiers._nearest.heom import nearest_rows
from isopt.classifiers._nearest.kernel import vote_each
from isopt.data._columns import Columns
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet
from isopt.pareto._sweep_steps import seed_columns
from isopt.scoring._learner import Learner
from isopt.scoring._metrics import Metric
from isopt.scoring._objective import Objective
from isopt.scoring._splits import sample_rows
from isopt.scoring._truth import Truth

_LARGEST_K = 7
_JUDGED_ROWS = 10_000
_TRIAL_SHARE, _TRIAL_COLUMNS, _TRIAL_ROWS = 0.01, 24, 500
_CLEAR_GAIN = 0.02  # a search helps k = 1 most, so a larger k must lead by this share before any search


def k_by_leave_one_out(data: TrainingSet, metric: Metric, rng: np.random.Generator) -> int:
    """The k from 1 to 7 with which the other training rows classify each one best; the smallest of equals."""
    judged, most = sample_rows(data.labels, _JUDGED_ROWS, rng), min(_LARGEST_K, len(data) - 1)
    neighbours, _ = nearest_rows(data.values, data.values[judged], data.schema.n_levels, most, left_out=judged)
    voters = (np.ascontiguousarray(neighbours[:, :k]) for k in range(1, most + 1))
    predictions = [vote_each(rows, np.ones(rows.shape), data.labels, len(data.classes)) for rows in voters]
    scores = metric.scores(np.array(predictions, np.int16), Truth.of(data.classes, data.labels[judged]))
    return int(scores.argmax()) + 1


def k_for_small_subsets(objective: Objective, rng: np.random.Generator) -> int:
    """The odd k up to 7 with which the best of some small subsets has the best search score."""
    data = objective.data
    reference = objective.reference
    size = min(max(int(_TRIAL_SHARE * len(data)), len(data.classes)), len(data))
    columns = seed_columns(objective.trust, np.empty(0, int), np.full(_TRIAL_COLUMNS, size), rng)
    judged = sample_rows(reference.labels, _TRIAL_ROWS, rng)
    truth = Truth.of(data.classes, reference.labels[judged], take_rows(reference.probabilities, judged))

    def best_score(k: int, columns: Columns) -> float:
        kernel = Learner(KNearest(k), data, 0).kernel(
            take_rows(reference.X, judged), take_rows(reference.left_out, judged)
        )
        score = objective.metric.scores(kernel.predict(columns), truth).max()
        return score + _CLEAR_GAIN * abs(score) * (k == 1)

    return max(range(1, _LARGEST_K + 1, 2), key=lambda k: best_score(k, columns))
