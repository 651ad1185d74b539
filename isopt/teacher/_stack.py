"""The teacher: a stacked ensemble of forests, linear models and kernel ridge regressions.

Each member predicts the training rows from fits that did not see them. The members are then weighted so that these
held-out predictions, which come as members x rows x outputs, have the least loss.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

from isopt.core import Array, Bools, Clock, Data, Floats, Ints
from isopt.data import fold_numbers, sample_rows, strata_of
from isopt.teacher._forest import Forest
from isopt.teacher._members import KernelRidgeMember, LinearMember, Member, TeacherData
from isopt.teacher._synthetic import clipping_bounds

_FOLDS = 5
_PENALTIES = (20.0, 0.5)
_KERNELS = ((0.25, 0.05), (1.0, 0.3), (4.0, 0.1))  # narrowness and ridge
_CENTRES = 400
_MORE_CENTRES = 1_200  # for the narrowest kernel, where it is the best one and has earned a share
_EARNED_SHARE = 0.1
_CHUNK = 2_000  # rows predicted at a time

_PULL = 3.0  # towards equal shares, with the force of about this many rows


class StackedTeacher:
    """Learns class positions, or numbers if `n_classes` is 0. `features` are standardised, and `weights` above 0.

    `held_out` predicts each training row from fits that saw neither it nor its group. There must be two rows.
    """

    def __init__(
        self,
        features: Data,
        labels: Array,
        n_classes: int,
        groups: Ints | None,
        rng: np.random.Generator,
        weights: Floats | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._clock = clock or Clock()
        self._scale = None if n_classes else _Scale(labels)
        strata = strata_of(labels if n_classes else labels.astype(float))
        units = pd.factorize(groups)[0] if groups is not None and np.ptp(groups) else np.arange(len(labels))
        weights = np.ones(len(labels)) if weights is None else np.maximum(weights / weights.mean(), 1e-6)
        data = TeacherData(
            features=_single_precision(features),
            labels=labels if self._scale is None else self._scale.standardised(labels),
            n_classes=n_classes,
            weights=weights.astype(np.float32),
            units=units,
            folds=fold_numbers(strata, units, _FOLDS, rng),
            clock=self._clock,
        )
        self._targets = data.targets if self._scale is None else self._scale.restored(data.labels)
        centres = sample_rows(strata, _CENTRES, rng)
        loose = Forest(data, greed=1.0, least_mass=0.0, rng=rng)
        greedy = Forest(data, greed=4.0, least_mass=loose.shrinkage / 2, rng=rng)  # smaller nodes would hardly count
        forests = [loose, greedy]
        kernels = [KernelRidgeMember(data, centres, *kernel) for kernel in _KERNELS]
        linears = [LinearMember(data, penalty) for penalty in _PENALTIES]
        self._simplest = linears[-1]
        self._members: list[Member] = [
            *(map(_LogOfVotes, forests) if n_classes else forests),
            *linears,
            *kernels,
        ]
        self._fit_ensemble(data)
        more_centres = min(_MORE_CENTRES, len(data) // 2)
        best_kernel = min(kernels, key=lambda kernel: data.squared_error(kernel.held_out))
        if more_centres > 1.5 * _CENTRES and best_kernel is kernels[-1] and self._ensemble.shares[-1] > _EARNED_SHARE:
            self._members[-1] = KernelRidgeMember(data, sample_rows(strata, more_centres, rng), *_KERNELS[-1])
            self._fit_ensemble(data)

    def predict(self, features: Data) -> Floats:
        """Return each row's class probabilities, or its number."""
        features = _single_precision(features)
        parts = []
        for start in range(0, features.shape[0], _CHUNK):
            self._clock.check()
            chunk = features[start : start + _CHUNK]
            parts.append(self._combined(np.array([member.outputs(chunk) for member in self._members])))
        return np.concatenate(parts)

    def contested(self, features: Data, probabilities: Floats) -> Bools:
        """Mark the rows to which the linear member gives another class than these probabilities do."""
        return self._simplest.outputs(_single_precision(features)).argmax(axis=1) != probabilities.argmax(axis=1)

    @property
    def contested_share(self) -> float:
        """Of the training rows, when they are held out."""
        return float(np.mean(self._simplest.held_out.argmax(axis=1) != self.held_out.argmax(axis=1)))

    def with_own_label(self, share: float) -> Floats:
        """Return `held_out`, moved by this share towards each row's own label."""
        return self.held_out + share * (self._targets - self.held_out)

    def _fit_ensemble(self, data: TeacherData) -> None:
        held_out = np.array([member.held_out for member in self._members])
        self._ensemble = ClassEnsemble(data, held_out) if data.n_classes else NumberEnsemble(data, held_out)
        self.held_out = self._combined(held_out)

    def _combined(self, outputs: Floats) -> Floats:
        combined = self._ensemble(outputs)
        return combined if self._scale is None else self._scale.restored(combined)


class _LogOfVotes:
    """A forest's shares of the votes, as scores that can be added to logits."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self.held_out = self._scores(forest.held_out)

    def outputs(self, features: Data) -> Floats:
        return self._scores(self._forest.outputs(features))

    @staticmethod
    def _scores(shares: Floats) -> Floats:
        return np.log(shares + 0.1 / shares.shape[1])


class _Scale:
    """Standardises a numeric target, after clipping its outliers."""

    def __init__(self, numbers: Floats) -> None:
        self._bounds = clipping_bounds(numbers)
        clipped = np.clip(numbers, *self._bounds)
        self._centre = np.sort(clipped)[len(clipped) // 2]
        largest = np.abs(clipped - self._centre).max()
        self._spread = largest * np.std((clipped - self._centre) / largest) if largest else 0.0

    def standardised(self, numbers: Floats) -> Floats:
        """Rounded to single precision, which makes them the very same numbers in any units."""
        return ((np.clip(numbers, *self._bounds) - self._centre) / (self._spread or 1.0)).astype(np.float32)

    def restored(self, standardised: Floats) -> Floats:
        return self._centre + self._spread * standardised.astype(float)


def _single_precision(features: Data) -> Data:
    if sparse.issparse(features):
        return sparse.csr_array(features, dtype=np.float32)
    return np.ascontiguousarray(features, dtype=np.float32)


class ClassEnsemble:
    """The softmax of a weighted sum of the members' scores, with the least held-out log loss.

    The weights need not add up to one, so they also set how sure the teacher is.
    """

    def __init__(self, data: TeacherData, held_out: Floats) -> None:
        sharpness = np.concatenate([_least_log_loss(data, scores[None], pull=0.02) for scores in held_out])
        self.shares = _least_log_loss(data, held_out * sharpness[:, None, None], _PULL)
        self._weights = self.shares * sharpness

    def __call__(self, outputs: Floats) -> Floats:
        return special.softmax(np.tensordot(self._weights, outputs, 1).astype(float), axis=1)


class NumberEnsemble:
    """The weighted sum of the members' numbers with the least held-out squared error, within the targets' range."""

    def __init__(self, data: TeacherData, held_out: Floats) -> None:
        self._range = (data.labels.min(), data.labels.max())
        roots = np.sqrt(data.weights)
        numbers = np.clip(held_out[:, :, 0], *self._range)
        count = len(numbers)
        least_error = min(data.squared_error(column[:, None]) for column in numbers) / len(data)
        pull = (_PULL * least_error + 1e-9) ** 0.5
        matrix = np.vstack([(numbers * roots).T, pull * np.eye(count)])
        wanted = np.concatenate([data.labels * roots, np.full(count, pull / count)])
        self.shares = optimize.nnls(matrix, wanted)[0]

    def __call__(self, outputs: Floats) -> Floats:
        return np.clip(self.shares @ np.clip(outputs[:, :, 0], *self._range), *self._range)


def _least_log_loss(data: TeacherData, scores: Floats, pull: float) -> Floats:
    """Find the members' weights, each at least 0, that give the least log loss."""
    by_class = np.ascontiguousarray(scores.transpose(0, 2, 1)).reshape(len(scores), -1)
    own = scores[:, np.arange(len(data)), data.labels] @ data.weights.astype(float)
    equal = np.full(len(scores), 1 / len(scores))

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        data.clock.check()
        combined = np.dot(weights.astype(np.float32), by_class).reshape(data.n_classes, -1)
        largest = combined.max(axis=0)
        odds = np.exp(np.maximum(combined - largest, -30))
        totals = odds.sum(axis=0)
        loss = (np.log(totals) + largest).astype(float) @ data.weights - weights @ own
        gradient = by_class @ (odds * (data.weights / totals)).ravel() - own
        return loss + pull * np.square(weights - equal).sum() / 2, gradient + pull * (weights - equal)

    bounds = [(0, None)] * len(scores)
    return optimize.minimize(loss_and_gradient, equal, jac=True, bounds=bounds, tol=1e-4).x.astype(np.float32)
