"""What a column's predictions are compared with: the training labels, or a teacher's probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn import config_context

from isopt._errors import IsoptError, unknown_choice
from isopt._types import Data, Floats, Ints
from isopt.data._encoding import take_rows
from isopt.data._training import TrainingSet
from isopt.scoring._learner import Learner, class_probabilities, failure_explained, make_classifier
from isopt.scoring._splits import sample_rows
from isopt.scoring._synthetic import Features, synthetic_rows
from isopt.scoring._teacher import StackedTeacher

BASIS_WORDS = {
    "training": "on the training labels",
    "teacher": "as the teacher expects",
    "leave-one-out": "on the training labels, leaving one out",
}
_REFERENCE_ROWS = {"training": 10_000, "leave-one-out": 10_000, "teacher": 4_000}  # the default bounds

_TEACHER_ROWS = 10_000
_SYNTHETIC_PER_REAL = 5
_CHUNK = 4_000  # rows that the teacher predicts at a time


@dataclass(frozen=True)
class Reference:
    X: Data  # of the same kind as the training rows
    labels: Ints  # the true labels, or a draw from the probabilities
    probabilities: Floats | None = None
    left_out: Ints | None = None  # each row's position among the training rows, which kNN may not use, or -1


def check_basis(score_on: str) -> None:
    if score_on not in BASIS_WORDS:
        raise unknown_choice("score_on", score_on, BASIS_WORDS)


def make_reference(
    learner: Learner, score_on: str, teacher: Any, limit: int | None, rng: np.random.Generator
) -> Reference:
    """At most `limit` rows to score on. Nothing but the learner's training rows goes into them."""
    check_basis(score_on)
    data, limit = learner.data, limit or _REFERENCE_ROWS[score_on]
    if score_on == "teacher":
        return teacher_reference(data, teacher, limit, rng)
    if score_on == "leave-one-out" and not learner.leaves_out:
        raise IsoptError("score_on='leave-one-out' is for the 'knn' classifier: use 'training' or 'teacher'.")
    rows = sample_rows(data.labels, limit, rng)
    X = data.X if len(rows) == len(data) else take_rows(data.X, rows)
    return Reference(X, data.labels[rows], left_out=rows if score_on == "leave-one-out" else None)


def teacher_reference(data: TrainingSet, teacher: Any, limit: int, rng: np.random.Generator) -> Reference:
    """Real and synthetic rows, with the probabilities of a teacher that is fitted on the real ones."""
    taught = sample_rows(data.labels, _TEACHER_ROWS, rng)
    X, labels = take_rows(data.X, taught), data.labels[taught]
    features = Features(X)
    seed = int(rng.integers(2**31))
    real = sample_rows(labels, limit, rng)
    count = min(_SYNTHETIC_PER_REAL * len(real), limit - len(real))
    rows = synthetic_rows(X, features, real, count, rng)
    starts = range(0, rows.shape[0], _CHUNK)
    chunks = [take_rows(rows, np.arange(start, min(start + _CHUNK, rows.shape[0]))) for start in starts]
    if teacher is None:
        groups = take_rows(data.groups, taught)
        # The user can do nothing about the members' warnings.
        with config_context(assume_finite=True, skip_parameter_validation=True), catch_warnings(action="ignore"):
            stack = StackedTeacher(features.of(X), labels, len(data.classes), groups, rng)
            probabilities = np.vstack([stack.predict_proba(features.of(chunk)) for chunk in chunks])
    else:
        estimator = make_classifier(teacher, seed)
        if not hasattr(estimator, "predict_proba"):
            raise IsoptError(f"The teacher {teacher!r} has no predict_proba: pass a classifier that has one.")
        with failure_explained(f"The teacher {type(estimator).__name__}"):
            estimator.fit(X, data.classes[labels])
        probabilities = np.vstack([class_probabilities(estimator, chunk, data.classes) for chunk in chunks])
    drawn = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((len(probabilities), 1))).sum(axis=1)
    left_out = np.concatenate([taught[real], np.full(len(probabilities) - len(real), -1)])
    return Reference(rows, drawn, probabilities, left_out)
