"""How the members' outputs become one prediction. Outputs come as members x rows x outputs."""

import numpy as np
from scipy import optimize, special

from isopt.core import Floats
from isopt.teacher._lesson import Lesson

_PULL = 3.0  # towards equal shares, with the force of about this many rows


class ClassPool:
    """The softmax of a weighted sum of the members' scores, with the least held-out log loss.

    The weights need not add up to one, so they also set how sure the teacher is.
    """

    def __init__(self, lesson: Lesson, held_out: Floats) -> None:
        sharpness = np.concatenate([_least_log_loss(lesson, scores[None], pull=0.02) for scores in held_out])
        self.shares = _least_log_loss(lesson, held_out * sharpness[:, None, None], _PULL)
        self._weights = self.shares * sharpness

    def __call__(self, outputs: Floats) -> Floats:
        return special.softmax(np.tensordot(self._weights, outputs, 1).astype(float), axis=1)


class NumberPool:
    """The weighted sum of the members' numbers with the least held-out squared error, within the targets' range."""

    def __init__(self, lesson: Lesson, held_out: Floats) -> None:
        self._range = (lesson.labels.min(), lesson.labels.max())
        roots = np.sqrt(lesson.weights)
        numbers = np.clip(held_out[:, :, 0], *self._range)
        count = len(numbers)
        least_error = min(lesson.squared_error(column[:, None]) for column in numbers) / len(lesson)
        pull = (_PULL * least_error + 1e-9) ** 0.5
        matrix = np.vstack([(numbers * roots).T, pull * np.eye(count)])
        wanted = np.concatenate([lesson.labels * roots, np.full(count, pull / count)])
        self.shares = optimize.nnls(matrix, wanted)[0]

    def __call__(self, outputs: Floats) -> Floats:
        return np.clip(self.shares @ np.clip(outputs[:, :, 0], *self._range), *self._range)


def _least_log_loss(lesson: Lesson, scores: Floats, pull: float) -> Floats:
    """A weight of at least 0 for each member."""
    by_class = np.ascontiguousarray(scores.transpose(0, 2, 1)).reshape(len(scores), -1)
    own = scores[:, np.arange(len(lesson)), lesson.labels] @ lesson.weights.astype(float)
    equal = np.full(len(scores), 1 / len(scores))

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        lesson.clock.check()
        pooled = np.dot(weights.astype(np.float32), by_class).reshape(lesson.n_classes, -1)
        largest = pooled.max(axis=0)
        odds = np.exp(np.maximum(pooled - largest, -30))
        totals = odds.sum(axis=0)
        loss = (np.log(totals) + largest).astype(float) @ lesson.weights - weights @ own
        gradient = by_class @ (odds * (lesson.weights / totals)).ravel() - own
        return loss + pull * np.square(weights - equal).sum() / 2, gradient + pull * (weights - equal)

    bounds = [(0, None)] * len(scores)
    return optimize.minimize(loss_and_gradient, equal, jac=True, bounds=bounds, tol=1e-4).x.astype(np.float32)
