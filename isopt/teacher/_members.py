"""The teacher's training data, and two members of its ensemble: a linear model and kernel ridge regression."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import linalg, optimize
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from isopt.core import Array, Clock, Data, Floats, Ints

_ITERATIONS = 40

_JITTER = 1e-5  # keeps single precision from making the equations singular
_FARTHEST = 15.0  # a bump is flat from here on, since still smaller numbers are slow to multiply


@dataclass(frozen=True)
class TeacherData:
    """The teacher's training rows, with the folds by which each member makes its held-out predictions."""

    features: Data  # standardised float32 numbers, dense or CSR
    labels: Array  # class positions, or standardised numbers
    n_classes: int  # 0 for numbers
    weights: Floats  # float32, above 0, with a mean of 1
    units: Ints  # what is held out together: each row's group, numbered from 0, or the row itself
    folds: Ints  # each row's fold, numbered from 0
    clock: Clock

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def targets(self) -> Floats:
        """Rows x outputs: an indicator of each class, or the one number."""
        if self.n_classes:
            return (self.labels[:, None] == np.arange(self.n_classes)).astype(np.float32)
        return self.labels[:, None].astype(np.float32)

    def squared_error(self, outputs: Floats) -> float:
        return float(self.weights @ np.square(outputs - self.targets).sum(axis=1))


class Member(Protocol):
    """One fitted model of the ensemble."""

    held_out: Floats  # rows x outputs, each from a fit that saw nothing of the row's unit

    def outputs(self, features: Data) -> Floats:
        """Return rows x outputs, on the same scale as `held_out`."""


class LinearMember:
    """Logistic regression, which gives logits, or ridge regression.

    It is fitted without each fold at once, so that the fits share their matrix products. Their mean predicts new rows.
    """

    def __init__(self, data: TeacherData, penalty: float) -> None:
        features = data.features
        folds = data.folds
        n_fits = folds.max() + 1
        targets = np.ascontiguousarray(data.targets.T)
        weights = (data.weights * (folds != np.arange(n_fits)[:, None]))[:, None, :]
        shape = (n_fits, len(targets), features.shape[1] + 1)  # the last term is the intercept
        penalties = np.append(np.full(features.shape[1], penalty), 0.01)

        def scores_of(terms: Floats) -> Floats:
            """Fits x outputs x rows."""
            flat = terms.reshape(-1, shape[2]).astype(np.float32)
            return np.ascontiguousarray(flat[:, :-1] @ features.T + flat[:, -1:]).reshape(*shape[:2], -1)

        def loss_and_gradient(terms: Floats) -> tuple[float, Floats]:
            data.clock.check()
            terms = terms.reshape(-1, shape[2])
            losses, residuals = (_log_loss if data.n_classes else _squared_loss)(scores_of(terms), targets)
            residuals *= weights
            residuals = residuals.reshape(len(terms), -1)
            gradient = np.column_stack([residuals @ features, residuals.sum(axis=1)]) + penalties * terms
            loss = (weights * losses).sum(dtype=float) + (penalties * terms**2).sum() / 2
            return loss, gradient.ravel()

        options = {"maxiter": _ITERATIONS, "ftol": 1e-4}
        start = np.zeros(shape).ravel()
        terms = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.held_out = scores_of(terms)[folds, :, np.arange(len(data))]
        self._terms = terms.reshape(shape).mean(axis=0).T.astype(np.float32)

    def outputs(self, features: Data) -> Floats:
        return features @ self._terms[:-1] + self._terms[-1]


def _log_loss(scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return each row's loss, and its derivative in the scores."""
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


class KernelRidgeMember:
    """Ridge regression on Gaussian bumps around some of the rows: the Nystrom form of kernel ridge.

    The folds' equations add up to those of all rows, so holding a fold out costs one more solve.
    """

    def __init__(self, data: TeacherData, centres: Ints, narrowness: float, ridge: float) -> None:
        """Fit bumps of height exp(-narrowness * d / mean d), where d is the squared distance from a centre."""
        points = data.features[centres]
        self._stretch = np.float32((narrowness / _mean_squared_distance(points)) ** 0.5)
        self._centres = points * self._stretch
        among_centres = self._bumps(points)
        self._mean_bump = among_centres.mean(axis=0)
        self._mean_target = np.average(data.targets, axis=0, weights=data.weights)

        folds = [np.flatnonzero(data.folds == fold) for fold in range(data.folds.max() + 1)]
        roots = np.sqrt(data.weights)[:, None]
        targets = roots * (data.targets - self._mean_target)
        designs = []
        grams = []
        moments = []
        for rows in folds:
            data.clock.check()
            design = self._bumps(data.features[rows])
            design -= self._mean_bump
            design *= roots[rows]
            designs.append(design)
            grams.append(design.T @ design)
            moments.append(design.T @ targets[rows])
        gram = sum(grams, ridge * among_centres)
        gram[np.diag_indices_from(gram)] += _JITTER * (gram.trace() + 1) / len(gram) ** 0.5
        moment = np.sum(moments, axis=0)

        self.held_out: Floats = np.empty_like(targets)
        for fold, rows in enumerate(folds):
            data.clock.check()
            terms = _solve(gram - grams[fold], moment - moments[fold])
            self.held_out[rows] = designs[fold] @ terms / roots[rows] + self._mean_target
        self._terms = _solve(gram, moment)

    def outputs(self, features: Data) -> Floats:
        return self._bumps(features) @ self._terms + (self._mean_target - self._mean_bump @ self._terms)

    def _bumps(self, features: Data) -> Floats:
        """Return the height of each centre's bump at each row, as rows x centres."""
        points = features * self._stretch
        exponents = safe_sparse_dot(2 * points, self._centres.T, dense_output=True)
        exponents -= row_norms(points, squared=True)[:, None]
        exponents -= row_norms(self._centres, squared=True)
        return np.exp(np.clip(exponents, -_FARTHEST, 0, out=exponents), out=exponents)


def _mean_squared_distance(points: Data) -> float:
    variance = row_norms(points, squared=True).mean() - np.square(points.mean(axis=0)).sum()
    return max(2 * float(variance), 1e-6)


def _solve(gram: Floats, moment: Floats) -> Floats:
    factor = linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, moment, check_finite=False)
