"""The criterion as a function of the queries' scores: its value, and a quadratic that approximates it nearby.

Credit goes by the predicted class, so it has no slope. Its smooth stand-in is the credit of a class drawn with odds
`probability ** sharpness`, or under costs `utility ** sharpness`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._marginals import Criterion
from isopt.core import Floats, Ints

_CREDIT_CURVATURE = 0.5  # the curvatures of queries on either side of a boundary partly cancel
_LEAST_LOG = -36.0  # scikit-learn's log loss goes no lower


class Quadratic(NamedTuple):
    """When the scores (classes x queries) move by `d`, the criterion gains about

        sum(gradient * d) - sum_k (contrasts[:, k] @ d[:, probes[k]]) ** 2 / 2

    The probes are a sample of the queries, drawn in proportion to the criterion's curvature there, and to their
    `reach`: a measure of how far their scores tend to move.
    """

    gradient: Floats
    probes: Ints
    contrasts: Floats


class NumberCriterion:
    """The squared loss of one line of scores, which are the predictions."""

    def __init__(self, criterion: Criterion) -> None:
        self._weights = criterion.weights * criterion.loss_weight
        self._expected = criterion.expected

    def values(self, scores: Floats, sharpness: float) -> tuple[float, float]:
        value = -float(self._weights @ (scores[0] - self._expected) ** 2)
        return value, value

    def quadratic(
        self, scores: Floats, sharpness: float, reach: Floats, n_probes: int, rng: np.random.Generator
    ) -> Quadratic:
        curvature = 2 * self._weights
        gradient = curvature * (self._expected - scores)
        if n_probes >= len(curvature):
            return Quadratic(gradient, np.arange(len(curvature)), np.sqrt(curvature)[None])
        probes, share = _sample(curvature * reach, n_probes, rng)
        return Quadratic(gradient, probes, np.sqrt(share / reach[probes])[None])


class ClassCriterion:
    """Credit and loss of scores whose softmax is the probabilities. Single precision is ample, and twice as fast."""

    def __init__(self, criterion: Criterion) -> None:
        self._weights = criterion.weights
        self._expected = _by_class(criterion.expected)
        self._credit = None if criterion.credit is None else _by_class(criterion.credit)
        self._is_log_loss = criterion.loss == "log"
        self._loss_weight = float(criterion.loss_weight)
        self._utility = None  # predicted class x true class
        if criterion.decision is not None:
            # A constant per true class changes no decision. Without it, utilities are positive and have logarithms.
            utility = criterion.decision - criterion.decision.min(axis=1, keepdims=True)
            self._utility = _by_class(utility / (utility.max() or 1.0) + 1e-12)

    def values(self, scores: Floats, sharpness: float) -> tuple[float, float]:
        """The criterion, and its smooth stand-in."""
        probabilities, logs = _softmax(scores)
        if self._is_log_loss:
            gains = self._loss_weight * (self._expected * logs).sum(axis=0)
        else:
            gains = -self._loss_weight * ((probabilities - self._expected) ** 2).sum(axis=0)
        loss_term = float(self._weights @ gains)
        if self._credit is None:
            return loss_term, loss_term
        merits = logs if self._utility is None else np.log(self._utility @ probabilities)
        behind = merits - merits.max(axis=0)
        is_best = (behind == 0).astype(np.float32)  # much faster than argmax along this axis
        odds = np.exp(np.maximum(sharpness * behind, _LEAST_LOG))
        return loss_term + self._mean_credit(self._credit, is_best), loss_term + self._mean_credit(self._credit, odds)

    def _mean_credit(self, credit: Floats, odds: Floats) -> float:
        """Of a class that is drawn with these odds."""
        return float(self._weights @ ((odds * credit).sum(axis=0) / odds.sum(axis=0)))

    def quadratic(
        self, scores: Floats, sharpness: float, reach: Floats, n_probes: int, rng: np.random.Generator
    ) -> Quadratic:
        probabilities, logs = _softmax(scores)
        gradient, curvature = self._loss_slopes(probabilities, logs)
        if self._credit is not None:
            credit_gradient, credit_curvature = self._credit_slopes(self._credit, probabilities, logs, sharpness)
            gradient += credit_gradient
            curvature += credit_curvature
        weights = self._weights.astype(np.float32)

        # The softmax's Hessian is a sum over pairs of classes, so a probe compares one class with a rival.
        cells, share = _sample((curvature * (weights * reach)).ravel(), n_probes, rng)
        classes, probes = np.divmod(cells, len(weights))
        each = np.arange(n_probes)
        odds = probabilities[:, probes]
        odds[classes, each] = 0
        odds = odds.cumsum(axis=0)
        rivals = (odds[:-1] < odds[-1] * rng.random(n_probes)).sum(axis=0)
        contrasts = np.zeros(odds.shape, np.float32)
        sizes = np.sqrt(share / 2 / reach[probes])
        contrasts[classes, each] = sizes
        contrasts[rivals, each] -= sizes
        return Quadratic(gradient * weights, probes, contrasts)

    def _loss_slopes(self, probabilities: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """Per score, the loss term's gradient and its curvature (after Gauss and Newton)."""
        curvature = probabilities * (1 - probabilities)
        if self._is_log_loss:
            pull = self._expected
        else:
            pull = 2 * probabilities * (self._expected - probabilities)
            curvature = 4 * curvature**2
        gradient = pull - probabilities * pull.sum(axis=0)
        return self._loss_weight * gradient, self._loss_weight * curvature

    def _credit_slopes(
        self, credit: Floats, probabilities: Floats, logs: Floats, sharpness: float
    ) -> tuple[Floats, Floats]:
        """The same for the stand-in for credit."""
        if self._utility is not None:
            utilities = self._utility @ probabilities
            logs = np.log(utilities)
        choice, _ = _softmax(sharpness * logs)
        gradient = sharpness * choice * (credit - (choice * credit).sum(axis=0))
        curvature = _CREDIT_CURVATURE * sharpness * np.abs(gradient * (1 - 2 * choice))
        if self._utility is not None:
            gradient = probabilities * (self._utility.T @ (gradient / utilities))
        return gradient, curvature


def _by_class(per_query: Floats) -> Floats:
    return np.ascontiguousarray(per_query.T, np.float32)


def _softmax(scores: Floats) -> tuple[Floats, Floats]:
    """The probabilities and their logarithms."""
    logs = np.fmax(scores - scores.max(axis=0), _LEAST_LOG).astype(np.float32, copy=False)
    odds = np.exp(logs)
    total = odds.sum(axis=0)
    odds /= total
    logs -= np.log(total)
    return odds, logs


def _sample(amounts: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, float]:
    """Positions drawn systematically in proportion to the amounts, and the amount that each stands for."""
    running = amounts.cumsum(dtype=float)
    share = running[-1] / count
    return np.searchsorted(running[:-1], (np.arange(count) + rng.random()) * share), float(share)
