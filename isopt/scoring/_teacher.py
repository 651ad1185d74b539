"""The default teacher: forests, linear models and kernel models, weighted by how well they cross-validate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, special
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances

from isopt._types import Data, Floats, Ints
from isopt.scoring._splits import folds, sample_rows

_FOLDS = 5
_TREES = 14  # per fold and kind of forest
_LOGISTIC_C = (0.05, 2.0)
_KERNELS = ((0.25, 0.05), (1.0, 0.3), (4.0, 0.3))  # Gaussian width, as a multiple of the usual, and ridge
_KERNEL_ROWS = 1_000
_SHRINKAGE = 2.0  # pulls the weights towards equal, with the force of about this many rows


class StackedTeacher:
    """Fits every member on each of five folds, and averages the folds. `features` are standardised numbers."""

    def __init__(
        self, features: Data, labels: Ints, n_classes: int, groups: Ints | None, rng: np.random.Generator
    ) -> None:
        everything = np.arange(len(labels))
        splits = folds(labels, groups, _FOLDS, rng)
        splits = splits if len(splits) > 1 else [(everything, everything)]
        self._folds = [_Members.fit(features[rows], labels[rows], n_classes, rng) for rows, _ in splits]
        outputs = [members.outputs(features[rows]) for members, (_, rows) in zip(self._folds, splits, strict=True)]
        held_out = np.concatenate(outputs, axis=1)[:, np.argsort(np.concatenate([rows for _, rows in splits]))]
        self._sharpness = np.array([_sharpness(margins, labels) for margins in held_out[-len(_KERNELS) :]])
        self._weights = _stacking_weights(self._calibrated(held_out), np.eye(n_classes)[labels])

    def predict_proba(self, features: Data) -> Floats:
        mean = sum(self._calibrated(members.outputs(features)) for members in self._folds) / len(self._folds)
        return np.tensordot(self._weights, mean, 1)

    def _calibrated(self, outputs: Floats) -> Floats:
        probabilities, margins = np.split(outputs, [-len(_KERNELS)])
        return np.concatenate([probabilities, special.softmax(margins * self._sharpness[:, None, None], axis=2)])


@dataclass
class _Members:
    forests: list[Any]
    linear: list[Any]
    centres: Data
    spread: float
    kernel_weights: list[Floats]
    class_shares: Floats

    @classmethod
    def fit(cls, features: Data, labels: Ints, n_classes: int, rng: np.random.Generator) -> _Members:
        seed = int(rng.integers(2**31))
        forests = [
            kind(_TREES, random_state=seed).fit(features, labels)
            for kind in (RandomForestClassifier, ExtraTreesClassifier)
        ]
        linear = [
            LogisticRegression(C=C, tol=1e-3, max_iter=1000).fit(features, labels) if np.ptp(labels) else forests[0]
            for C in _LOGISTIC_C
        ]
        rows = sample_rows(labels, _KERNEL_ROWS, rng)
        indicators = np.eye(n_classes)[labels[rows]]
        distances = euclidean_distances(features[rows], squared=True)
        spread, shares = max(distances.mean(), 1e-12), indicators.mean(axis=0)
        kernel_weights = [
            linalg.cho_solve(
                linalg.cho_factor(np.exp(-width / spread * distances) + ridge * np.eye(len(rows))),
                indicators - shares,
            )
            for width, ridge in _KERNELS
        ]
        return cls(forests, linear, features[rows], spread, kernel_weights, shares)

    def outputs(self, features: Data) -> Floats:
        """Members x rows x classes: the forests' and linear models' probabilities, then the kernels' margins."""
        distances = euclidean_distances(features, self.centres, squared=True).astype(np.float32)
        return np.array(
            [
                np.mean([self._probabilities(forest, features) for forest in self.forests], axis=0),
                *(self._probabilities(model, features) for model in self.linear),
                *(
                    self.class_shares + np.exp(np.float32(-width / self.spread) * distances) @ weights
                    for (width, _), weights in zip(_KERNELS, self.kernel_weights, strict=True)
                ),
            ]
        )

    def _probabilities(self, model: Any, features: Data) -> Floats:
        probabilities = np.zeros((features.shape[0], len(self.class_shares)))
        probabilities[:, model.classes_] = model.predict_proba(features)
        return probabilities


def _sharpness(margins: Floats, labels: Ints) -> float:
    """The factor under which the softmax of the margins has the least log loss."""

    def log_loss(factor: float) -> float:
        return -special.log_softmax(factor * margins, axis=1)[np.arange(len(labels)), labels].mean()

    return optimize.minimize_scalar(log_loss, bounds=(0.1, 30), method="bounded", options={"xatol": 0.1}).x


def _stacking_weights(probabilities: Floats, indicators: Floats) -> Floats:
    """Non-negative weights that sum to one and minimise the Brier score."""
    count = len(probabilities)
    pull, must = _SHRINKAGE**0.5, 1e3
    matrix = np.vstack([probabilities.reshape(count, -1).T, pull * np.eye(count), np.full(count, must)])
    weights = optimize.nnls(matrix, np.concatenate([indicators.ravel(), np.full(count, pull / count), [must]]))[0]
    return weights / weights.sum()
