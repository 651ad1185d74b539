"""A quadratic model of the criterion around a column, from which the gain of many moves at once can be read.

A smooth learner's scores are linear in a row's features. Each row that comes or goes moves the parameters a little, and
the criterion is approximated to second order in them.

Credit goes by the predicted class, so it has no slope. It is smoothed into the credit of a class that is drawn with
odds `probability ** sharpness`, or under costs `utility ** sharpness`.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from isopt.classifiers import Criterion, KernelData
from isopt.classifiers.linear import first_terms
from isopt.core import Floats, Ints, in_place

_FEW_PARAMETERS = 128  # up to here many probes are cheap, for they reduce to one per parameter
_MANY_PROBES = 512
_PROBES = 256
_CALL_WORK = 1e7  # what Python's overhead comes to, in multiplications

_CREDIT_CURVATURE = 0.5  # the curvatures of queries on either side of a boundary partly cancel
_LEAST_LOG = -36.0  # scikit-learn's log loss goes no lower

_MAX_LEVELS = 256  # only the commonest levels get a feature. The others' terms are taken to stay as they are.
_FARTHEST = 1e4  # in deviations; powers of it stay within single precision


class SmoothFit(Protocol):
    """A model whose scores are linear in a row's features, with a line of parameters for each of `lines`."""

    lines: Ints
    scores: Floats  # classes x queries, or 1 x queries; minus infinity for a class that the column lacks

    def features(self, values: Floats) -> Floats:
        """Return the features of encoded rows, as rows x features."""

    def effects(self, moved: Ints, signs: Floats, directions: Floats) -> Floats:
        """Return how far each row, coming (1) or going (-1), moves the parameters, as rows x directions.

        A direction is an array of lines x features.
        """


class SmoothLearner(Protocol):
    """A learner that can be fitted on any rows of one table, and whose fits know each row's effect."""

    width: int  # the number of features

    def fit(self, rows: Ints) -> SmoothFit:
        """Fit on sorted rows of weight above 0, of which there is at least one."""

    def work(self, n_rows: int, n_moved: int) -> float:
        """Estimate the multiplications in a few fits on `n_rows`, and in the effects of `n_moved`."""


class FittedColumn(NamedTuple):
    """A column with its model, and the criterion that this model reaches."""

    rows: Ints
    fit: SmoothFit
    sharpness: float  # of the smoothed credit
    value: float
    smooth_value: float  # the value with the credit smoothed


class MoveEffects(NamedTuple):
    """Making some of these moves together gains about `sum(slopes) - |sum(effects)| ** 2 / 2`."""

    slopes: Floats
    effects: Floats

    def curvatures(self) -> Floats:
        """Return by how much each move, made alone, gains less than its slope."""
        return np.einsum("ij,ij->i", self.effects, self.effects) / 2


class QuadraticModel:
    """Evaluates the criterion at columns, and approximates it around them."""

    def __init__(self, learner: SmoothLearner, data: KernelData, criterion: Criterion) -> None:
        self.data = data
        self.has_credit = criterion.credit is not None
        self._learner = learner
        self._criterion = ClassCriterion(criterion) if data.n_classes else NumberCriterion(criterion)

    def present(self, rows: Ints) -> Ints:
        """Return those of the rows that weigh more than 0."""
        return rows if self.data.weights is None else rows[self.data.weights[rows] > 0]

    def at(self, rows: Ints, sharpness: float) -> FittedColumn:
        """Fit and score the column of these rows, some of which must weigh more than 0."""
        rows = np.sort(rows).astype(np.int32)
        fit = self._learner.fit(self.present(rows))
        return FittedColumn(rows, fit, sharpness, *self._criterion.values(fit.scores, sharpness))

    def moves(self, point: FittedColumn, leaving: Ints, entering: Ints, rng: np.random.Generator) -> MoveEffects:
        """Model a move for each row that may leave, and then for each that may enter."""
        fit = point.fit
        moved = np.concatenate([leaving, entering])
        if not len(fit.lines) or not len(moved):
            return MoveEffects(np.zeros(len(moved)), np.zeros((len(moved), 1)))
        signs = np.repeat([-1.0, 1.0], [len(leaving), len(entering)])
        effects = fit.effects(moved, signs, self._directions(point, rng))
        return MoveEffects(effects[:, 0].astype(float), effects[:, 1:])

    def work(self, n_rows: int, n_moved: int) -> float:
        """Estimate the multiplications in one call of `moves` and a few of `at`."""
        n_lines = max(self.data.n_classes, 1)
        per_query = 600 * n_lines + (30 + 5 * n_lines) * self._learner.width
        return _CALL_WORK + len(self.data.queries) * per_query + self._learner.work(n_rows, n_moved)

    def _directions(self, point: FittedColumn, rng: np.random.Generator) -> Floats:
        """Return the criterion's gradient in the parameters, and then the rows of a square root of its curvature."""
        fit = point.fit
        features = fit.features(self.data.queries)
        shape = (len(fit.lines), features.shape[1])
        are_few = shape[0] * shape[1] <= _FEW_PARAMETERS
        n_probes = _PROBES
        if are_few:
            n_probes = _MANY_PROBES if self.data.n_classes else len(features)
        reach = np.sqrt(np.einsum("qf,qf->q", features, features))
        quadratic = self._criterion.quadratic(fit.scores, point.sharpness, reach, n_probes, rng)
        gradient = quadratic.gradient[fit.lines] @ features
        root = quadratic.contrasts[fit.lines].T[:, :, None] * features[quadratic.probes, None]
        if are_few:
            flat = root.reshape(len(root), -1).astype(float)
            curvature = flat.T @ flat
            curvature += np.diag(1e-9 * np.diag(curvature) + 1e-20 * curvature.max() + 1e-300)
            root = np.linalg.cholesky(curvature).T.reshape(-1, *shape)
        return np.concatenate([gradient[None], root], dtype=features.dtype)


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
        """Return the criterion, and the same with its credit smoothed."""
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
        """Return the expected credit of a class that is drawn with these odds."""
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
        """Return the loss term's gradient and its Gauss-Newton curvature, for each score."""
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
        """Return the smoothed credit's gradient and curvature, for each score."""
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
    """Return the probabilities and their logarithms."""
    logs = np.fmax(scores - scores.max(axis=0), _LEAST_LOG).astype(np.float32, copy=False)
    odds = np.exp(logs)
    total = odds.sum(axis=0)
    odds /= total
    logs -= np.log(total)
    return odds, logs


def _sample(amounts: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, float]:
    """Draw positions systematically in proportion to the amounts. Also return the amount that each stands for."""
    running = amounts.cumsum(dtype=float)
    share = running[-1] / count
    return np.searchsorted(running[:-1], (np.arange(count) + rng.random()) * share), float(share)


class LinearFeatures:
    """Turns a row into a 1, then each number standardised (0 if missing), then a 0 or 1 for each level."""

    def __init__(self, data: KernelData) -> None:
        self._n_levels = data.n_levels
        self._first_term = first_terms(data.n_levels)
        self._dtype = np.float32 if data.n_classes else np.float64
        self.numeric = np.flatnonzero(data.n_levels == 0)
        counts = np.zeros(self._first_term[-1])
        for j in np.flatnonzero(data.n_levels):
            levels = data.values[:, j]
            found = np.bincount(levels[~np.isnan(levels)].astype(int), minlength=data.n_levels[j])
            counts[self._first_term[j] : self._first_term[j + 1]] = found
        commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        self.level_terms = np.sort(commonest[counts[commonest] > 0])
        terms = np.concatenate([self._first_term[self.numeric], self.level_terms])
        self.width = 1 + len(terms)
        self.numbers = slice(1, 1 + len(self.numeric))
        self._feature_of = np.zeros(len(counts), np.int64)
        self._feature_of[terms] = np.arange(1, self.width)

    def of(self, values: Floats, means: Floats, units: Floats) -> Floats:
        """Return rows x features, given a mean and 1 / deviation for each numeric attribute."""
        features = np.zeros((len(values), self.width), self._dtype)
        _fill(np.ascontiguousarray(values), means, units, self._n_levels, self._first_term, self._feature_of, features)
        return features


def variance_changes(standardised: Floats, weights: Floats, total: Floats | float) -> Floats:
    """Return the share by which each row would raise each attribute's variance.

    A row that leaves has a negative weight.
    """
    shares = weights / np.maximum(total + weights, 1e-3 * np.abs(weights) + 1e-30)
    return np.maximum(shares * ((1 - shares) * standardised**2 - 1), -1)


@in_place
def _fill(
    values: Floats, means: Floats, units: Floats, n_levels: Ints, first_term: Ints, feature_of: Ints, out: Floats
) -> None:
    for i in range(len(values)):
        number = 0
        for j in range(len(n_levels)):
            value = values[i, j]
            if not n_levels[j]:
                standard = (value - means[number]) * units[number]
                number += 1
                if not np.isnan(value):
                    out[i, number] = min(max(standard, -_FARTHEST), _FARTHEST)
            elif not np.isnan(value):
                out[i, feature_of[first_term[j] + int(value)]] = 1.0
        out[i, 0] = 1.0
