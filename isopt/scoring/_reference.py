"""The reference rows, on which columns are scored: training rows, or real and synthetic rows that a teacher labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor

from isopt.core import Array, Bools, Clock, Data, Floats, Ints, IsoptError, unknown_choice
from isopt.data import TrainingSet, fit_weighted, stratified_order, take_rows
from isopt.scoring._learner import Learner, failure_explained, make_classifier
from isopt.teacher import Features, StackedTeacher, synthetic_rows

BASIS_WORDS = {
    "training": "on the training labels",
    "teacher": "as the teacher expects",
    "leave-one-out": "on the training labels, leaving one out",
}
_REFERENCE_ROWS = {"training": 10_000, "leave-one-out": 10_000, "teacher": 4_000}  # the default bounds

_TEACHER_ROWS = 10_000
_SYNTHETIC_PER_REAL = 5
_OWN_LABEL = 0.2  # the share of a real row's own label in its target. It offsets what the teacher has smoothed away.
_CONTESTED_EXCESS = 1.5
_CHUNK = 4_000  # rows that the teacher predicts at a time


@dataclass(frozen=True)
class Reference:
    """The rows on which a column's model is scored, with what it should predict for them."""

    X: Data  # of the same kind as the training rows
    labels: Array  # the true labels or a draw from the probabilities; for a numeric target, true or expected numbers
    probabilities: Floats | None = None
    left_out: Ints | None = None  # each row's position among the training rows, which kNN may not use, or -1
    weights: Floats | None = None  # above 0; a synthetic row has its parent's


def check_basis(score_on: str) -> None:
    if score_on not in BASIS_WORDS:
        raise unknown_choice("score_on", score_on, BASIS_WORDS)


def make_reference(
    learner: Learner,
    score_on: str,
    teacher: Any,
    limit: int | None,
    rng: np.random.Generator,
    clock: Clock | None = None,
) -> Reference:
    """Choose at most `limit` rows to score on. Nothing but the learner's training rows goes into them."""
    check_basis(score_on)
    data = learner.data
    limit = limit or _REFERENCE_ROWS[score_on]
    if score_on == "teacher":
        return teacher_reference(data, teacher, limit, rng, clock)
    if score_on == "leave-one-out" and not learner.leaves_out:
        raise IsoptError("score_on='leave-one-out' is for the 'knn' classifier: use 'training' or 'teacher'.")
    rows = np.sort(representative_order(data, limit, rng)[:limit])
    X = data.X if len(rows) == len(data) else take_rows(data.X, rows)
    left_out = rows if score_on == "leave-one-out" else None
    return Reference(X, data.labels[rows], left_out=left_out, weights=take_rows(data.weights, rows))


def teacher_reference(
    data: TrainingSet, teacher: Any, limit: int, rng: np.random.Generator, clock: Clock | None = None
) -> Reference:
    """Return real and synthetic rows, with the predictions of a teacher that is fitted on real ones.

    May raise `Stopped`.
    """
    clock = clock or Clock()
    order = representative_order(data, min(limit, _TEACHER_ROWS), rng)
    taught = np.sort(order[:_TEACHER_ROWS])
    real = np.sort(order[:limit])
    clock.check()
    features = Features(take_rows(data.X, np.union1d(taught, real)))
    count = min(_SYNTHETIC_PER_REAL * len(real), limit - len(real))
    rows, parents = synthetic_rows(take_rows(data.X, real), features, count, rng, clock)
    own_rows = np.concatenate([real, np.full(len(parents) - len(real), -1)])
    if teacher is None:
        predicted, sound = _from_the_stack(data, taught, features, rows, own_rows, rng, clock)
        if len(sound) < len(own_rows):
            rows, predicted, own_rows, parents = (
                take_rows(part, sound) for part in (rows, predicted, own_rows, parents)
            )
    else:
        predicted = _from_an_estimator(teacher, data, taught, rows, rng, clock)
    weights = take_rows(data.weights, real[parents])
    if data.is_numeric:
        return Reference(rows, predicted, None, own_rows, weights)
    drawn = (predicted.cumsum(axis=1)[:, :-1] < rng.random((len(predicted), 1))).sum(axis=1)
    return Reference(rows, drawn, predicted, own_rows, weights)


def representative_order(data: TrainingSet, limit: int, rng: np.random.Generator) -> Ints:
    """Return the rows of weight above 0. If they pass `limit`, every prefix is a stratified sample."""
    present = data.present_rows
    if len(present) <= limit:
        return present
    return present[stratified_order(data.labels[present], rng)]


def _from_the_stack(
    data: TrainingSet,
    taught: Ints,
    features: Features,
    rows: Data,
    own_rows: Ints,
    rng: np.random.Generator,
    clock: Clock,
) -> tuple[Floats, Ints]:
    """Return the predictions, and the rows that are fit to score on.

    A row that the stack was taught gets its held-out prediction, since the forests know its label by heart.
    """
    if len(taught) == 1:
        taught = np.repeat(taught, 2)
    clock.check()
    stack = StackedTeacher(
        features.of(take_rows(data.X, taught)),
        data.labels[taught],
        len(data.classes),
        take_rows(data.groups, taught),
        rng,
        take_rows(data.weights, taught),
        clock,
    )
    was_taught = np.isin(own_rows, taught)
    predicted = np.empty((len(own_rows), *stack.held_out.shape[1:]))
    predicted[was_taught] = stack.with_own_label(_OWN_LABEL)[np.searchsorted(taught, own_rows[was_taught])]
    is_contested = np.zeros(len(own_rows), bool)
    for chunk in _chunks(np.flatnonzero(~was_taught), clock):
        encoded = features.of(take_rows(rows, chunk))
        predicted[chunk] = stack.predict(encoded)
        if not data.is_numeric:
            is_contested[chunk] = stack.contested(encoded, predicted[chunk])
    if data.is_numeric:
        return predicted, np.arange(len(own_rows))
    return predicted, _without_surplus(is_contested, own_rows < 0, stack.contested_share)


def _without_surplus(is_contested: Bools, is_synthetic: Bools, real_share: float) -> Ints:
    """Return the rows to keep, with contested synthetic ones only up to a multiple of the real rows' share.

    A row is contested if the teacher's members disagree on it. Where that happens far more often on synthetic rows than
    on real ones, those synthetic rows are unlike real ones.
    """
    share = min(_CONTESTED_EXCESS * real_share, 1.0)
    contested = is_contested & is_synthetic
    n_agreed = np.count_nonzero(is_synthetic & ~is_contested)
    return np.flatnonzero(~contested | (np.cumsum(contested) * (1 - share) <= n_agreed * share))


def _from_an_estimator(
    teacher: Any, data: TrainingSet, taught: Ints, rows: Data, rng: np.random.Generator, clock: Clock
) -> Floats:
    """Return the predictions of a user's own teacher for the rows."""
    estimator = make_classifier(teacher, int(rng.integers(2**31)))
    is_numeric = data.is_numeric
    if is_regressor(estimator) != is_numeric:
        needed = "a regressor" if is_numeric else "a classifier"
        raise IsoptError(f"The teacher {teacher!r} cannot learn this target: pass {needed}, or leave it out.")
    if not is_numeric and not hasattr(estimator, "predict_proba"):
        raise IsoptError(f"The teacher {teacher!r} has no predict_proba: pass a classifier that has one.")
    clock.check()
    with failure_explained(f"The teacher {type(estimator).__name__}"):
        if clone(estimator) is not estimator:  # A frozen estimator is its own clone, and comes fitted.
            fit_weighted(estimator, take_rows(data.X, taught), data.y[taught], take_rows(data.weights, taught))
        predict = estimator.predict if is_numeric else estimator.predict_proba
        parts = [predict(take_rows(rows, chunk)) for chunk in _chunks(np.arange(rows.shape[0]), clock)]
    predicted = np.concatenate(parts).astype(float)
    return predicted.ravel() if is_numeric else _among_classes(predicted, estimator.classes_, data.classes)


def _among_classes(probabilities: Floats, known: Array, classes: Array) -> Floats:
    """Return a teacher's probabilities of the table's classes.

    One that came fitted may know further classes, or fewer.
    """
    found = pd.DataFrame(probabilities[:, : len(known)], columns=known)
    is_shared = found.columns.isin(classes)
    if not is_shared.any():
        raise IsoptError("The teacher knows none of the target's classes: fit it on labels that are spelt alike.")
    shared = found.reindex(columns=classes, fill_value=0.0).to_numpy(copy=True)
    if not is_shared.all():
        shared += 1e-12
        shared /= shared.sum(axis=1, keepdims=True)
    return np.ascontiguousarray(shared)


def _chunks(rows: Ints, clock: Clock) -> Iterator[Ints]:
    for start in range(0, len(rows), _CHUNK):
        clock.check()
        yield rows[start : start + _CHUNK]
