"""Which members the teacher has, and the order in which they are fitted."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.core import Array, Bools, Clock, Data, Floats, Ints
from isopt.data import fold_numbers, sample_rows, strata_of
from isopt.teacher._forest import Forest
from isopt.teacher._gaussian import Gaussian
from isopt.teacher._lesson import Lesson, Member
from isopt.teacher._linear import Linear
from isopt.teacher._pools import ClassPool, NumberPool
from isopt.teacher._synthetic import fences

_FOLDS = 5
_PENALTIES = (20.0, 0.5)
_KERNELS = ((0.25, 0.05), (1.0, 0.3), (4.0, 0.1))  # narrowness and ridge
_CENTRES = 400
_MORE_CENTRES = 1_200  # for the narrowest kernel, where it is the best one and has earned a share
_EARNED_SHARE = 0.1
_CHUNK = 2_000  # rows predicted at a time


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
        lesson = Lesson(
            features=_single_precision(features),
            labels=labels if self._scale is None else self._scale.standardised(labels),
            n_classes=n_classes,
            weights=weights.astype(np.float32),
            units=units,
            folds=fold_numbers(strata, units, _FOLDS, rng),
            clock=self._clock,
        )
        self._targets = lesson.targets if self._scale is None else self._scale.restored(lesson.labels)
        centres = sample_rows(strata, _CENTRES, rng)
        loose = Forest(lesson, greed=1.0, least_mass=0.0, rng=rng)
        greedy = Forest(lesson, greed=4.0, least_mass=loose.shrinkage / 2, rng=rng)  # smaller nodes would hardly count
        forests = [loose, greedy]
        kernels = [Gaussian(lesson, centres, *kernel) for kernel in _KERNELS]
        linears = [Linear(lesson, penalty) for penalty in _PENALTIES]
        self._simplest = linears[-1]
        self._members: list[Member] = [
            *(map(_LogOfVotes, forests) if n_classes else forests),
            *linears,
            *kernels,
        ]
        self._fit_pool(lesson)
        more_centres = min(_MORE_CENTRES, len(lesson) // 2)
        best_kernel = min(kernels, key=lambda kernel: lesson.squared_error(kernel.held_out))
        if more_centres > 1.5 * _CENTRES and best_kernel is kernels[-1] and self._pool.shares[-1] > _EARNED_SHARE:
            self._members[-1] = Gaussian(lesson, sample_rows(strata, more_centres, rng), *_KERNELS[-1])
            self._fit_pool(lesson)

    def predict(self, features: Data) -> Floats:
        """Rows x classes of probabilities, or a number for each row."""
        features = _single_precision(features)
        parts = []
        for start in range(0, features.shape[0], _CHUNK):
            self._clock.check()
            chunk = features[start : start + _CHUNK]
            parts.append(self._pooled(np.array([member.outputs(chunk) for member in self._members])))
        return np.concatenate(parts)

    def contested(self, features: Data, probabilities: Floats) -> Bools:
        """The rows to which the linear member gives another class than these predictions of the whole teacher do."""
        return self._simplest.outputs(_single_precision(features)).argmax(axis=1) != probabilities.argmax(axis=1)

    @property
    def contested_share(self) -> float:
        """Of the training rows, when they are held out."""
        return float(np.mean(self._simplest.held_out.argmax(axis=1) != self.held_out.argmax(axis=1)))

    def with_own_label(self, share: float) -> Floats:
        """`held_out`, moved by this share towards each row's own label."""
        return self.held_out + share * (self._targets - self.held_out)

    def _fit_pool(self, lesson: Lesson) -> None:
        held_out = np.array([member.held_out for member in self._members])
        self._pool = ClassPool(lesson, held_out) if lesson.n_classes else NumberPool(lesson, held_out)
        self.held_out = self._pooled(held_out)

    def _pooled(self, outputs: Floats) -> Floats:
        pooled = self._pool(outputs)
        return pooled if self._scale is None else self._scale.restored(pooled)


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
    """Takes the units, and any wild value, out of a numeric target."""

    def __init__(self, numbers: Floats) -> None:
        self._fences = fences(numbers)
        tamed = np.clip(numbers, *self._fences)
        self._centre = np.sort(tamed)[len(tamed) // 2]
        largest = np.abs(tamed - self._centre).max()
        self._spread = largest * np.std((tamed - self._centre) / largest) if largest else 0.0

    def standardised(self, numbers: Floats) -> Floats:
        """Rounded to single precision, which makes them the very same numbers in any units."""
        return ((np.clip(numbers, *self._fences) - self._centre) / (self._spread or 1.0)).astype(np.float32)

    def restored(self, standardised: Floats) -> Floats:
        return self._centre + self._spread * standardised.astype(float)


def _single_precision(features: Data) -> Data:
    if sparse.issparse(features):
        return sparse.csr_array(features, dtype=np.float32)
    return np.ascontiguousarray(features, dtype=np.float32)
