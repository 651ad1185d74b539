"""Logistic or ridge regression, fitted without each fold at once."""

import numpy as np
from scipy import optimize

from isopt.core import Data, Floats
from isopt.teacher._lesson import Lesson

_ITERATIONS = 40


class Linear:
    """Gives logits for classes. The folds' fits share their matrix products, and their mean predicts new rows."""

    def __init__(self, lesson: Lesson, penalty: float) -> None:
        features = lesson.features
        folds = lesson.folds
        n_fits = folds.max() + 1
        targets = np.ascontiguousarray(lesson.targets.T)
        weights = (lesson.weights * (folds != np.arange(n_fits)[:, None]))[:, None, :]
        shape = (n_fits, len(targets), features.shape[1] + 1)  # the last term is the intercept
        penalties = np.append(np.full(features.shape[1], penalty), 0.01)

        def scores_of(terms: Floats) -> Floats:
            """Fits x outputs x rows."""
            flat = terms.reshape(-1, shape[2]).astype(np.float32)
            return np.ascontiguousarray(flat[:, :-1] @ features.T + flat[:, -1:]).reshape(*shape[:2], -1)

        def loss_and_gradient(terms: Floats) -> tuple[float, Floats]:
            lesson.clock.check()
            terms = terms.reshape(-1, shape[2])
            losses, residuals = (_log_loss if lesson.n_classes else _squared_loss)(scores_of(terms), targets)
            residuals *= weights
            residuals = residuals.reshape(len(terms), -1)
            gradient = np.column_stack([residuals @ features, residuals.sum(axis=1)]) + penalties * terms
            loss = (weights * losses).sum(dtype=float) + (penalties * terms**2).sum() / 2
            return loss, gradient.ravel()

        options = {"maxiter": _ITERATIONS, "ftol": 1e-4}
        start = np.zeros(shape).ravel()
        terms = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.held_out = scores_of(terms)[folds, :, np.arange(len(lesson))]
        self._terms = terms.reshape(shape).mean(axis=0).T.astype(np.float32)

    def outputs(self, features: Data) -> Floats:
        return features @ self._terms[:-1] + self._terms[-1]


def _log_loss(scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Each row's loss, and its derivative in the scores."""
    scores -= scores.max(axis=1, keepdims=True)
    own = np.einsum("fkn,kn->fn", scores, targets)[:, None]
    odds = np.exp(np.maximum(scores, -30, out=scores), out=scores)
    totals = odds.sum(axis=1, keepdims=True)
    odds /= totals
    odds -= targets
    return np.log(totals) - own, odds


def _squared_loss(scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    residuals = scores - targets
    return residuals**2 / 2, residuals
