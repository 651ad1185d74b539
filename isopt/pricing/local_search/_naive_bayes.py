"""Naive Bayes as a smooth learner.

A class's score is linear in a row's levels and, for each number z that it has, in 1, z and z squared. A row that
comes or goes changes the statistics of its own class in closed form, and those of others through the variance floor.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from isopt.classifiers import KernelData
from isopt.classifiers.linear import first_terms
from isopt.classifiers.naive_bayes import (
    NaiveBayes,
    bayes_queries,
    bayes_rows,
    empty_densities,
    fit_naive_bayes,
    log_joints,
    smoothing_of,
)
from isopt.core import Floats, Ints
from isopt.pricing.local_search._quadratic_model import LinearFeatures, variance_changes

_NO_VARIANCE = 1e-4  # as a share of what there was


class SmoothNaiveBayes:
    """Naive Bayes as a `SmoothLearner`."""

    def __init__(self, estimator: NaiveBayes, data: KernelData) -> None:
        self.data = data
        self.smoothing = smoothing_of(estimator)
        self.training = bayes_rows(data.values, data.labels, data.weights, data.n_levels)
        self.queries = bayes_queries(data.queries, data.n_levels)
        self.features = LinearFeatures(data)
        # The numeric attributes that some queries lack. The others' constant terms go with the prior's.
        self.has_gaps = np.isnan(self.queries.numbers).sum(axis=1) > 0
        self.width = self.features.width + len(self.features.numeric) + int(self.has_gaps.sum())
        # For each level that has a feature: its slot, and its attribute's position among the nominal ones.
        is_level = np.repeat(data.n_levels > 0, np.diff(first_terms(data.n_levels)))
        self.slots = np.cumsum(is_level)[self.features.level_terms] - 1
        self.attributes = np.searchsorted(self.training.first_slot, self.slots, side="right") - 1

    def fit(self, rows: Ints) -> _NaiveBayesFit:
        return _NaiveBayesFit(self, rows)

    def work(self, n_rows: int, n_moved: int) -> float:
        return self.width * (50.0 * n_rows + 1000.0 * n_moved)


class _Moments(NamedTuple):
    """Classes x numeric attributes, in units of the column's own deviations."""

    known: Floats
    mean: Floats
    variance: Floats  # before the floor


class _NaiveBayesFit:
    def __init__(self, learner: SmoothNaiveBayes, rows: Ints) -> None:
        self._learner = learner
        self._rows = rows
        self._model = empty_densities(learner.training, learner.data.n_classes)
        fit_naive_bayes(learner.training, rows, learner.smoothing, self._model)
        self.lines: Ints = np.flatnonzero(self._model.members)
        self.scores = log_joints(self._model, learner.queries)

    def features(self, values: Floats) -> Floats:
        """Return the usual features, then the numbers' squares, then whether each number with gaps is known."""
        features = self._learner.features
        usual = features.of(values, *self._scaling)
        known = ~np.isnan(values[:, features.numeric[self._learner.has_gaps]])
        return np.hstack([usual, usual[:, features.numbers] ** 2, known])

    def effects(self, moved: Ints, signs: Floats, directions: Floats) -> Floats:
        learner = self._learner
        classes = learner.training.labels[moved]
        weights = (signs * learner.training.weights[moved])[:, None]
        usual = learner.features.of(learner.data.values[moved], *self._scaling)
        numbers = usual[:, learner.features.numbers]
        number_weights = weights * ~np.isnan(learner.training.numbers[moved])

        pooled_ratios = 1 + variance_changes(numbers, number_weights, self._moments.known.sum(axis=0))
        is_spent = pooled_ratios < _NO_VARIANCE  # without this row the attribute is constant, and so left out
        pooled_ratios[is_spent] = 1
        steps = self._density_steps(classes, numbers, number_weights * ~is_spent, pooled_ratios)
        steps[:, 0] += np.log1p(weights[:, 0] / (self._model.members[classes] + learner.smoothing.alpha))
        levels = slice(learner.features.numbers.stop, learner.features.width)
        steps[:, levels] = self._frequency_steps(moved, usual[:, levels], weights)
        steps = steps.astype(directions.dtype)

        shifts = np.hstack([np.log(pooled_ratios), 1 / pooled_ratios - 1, is_spent], dtype=directions.dtype)
        effects = shifts @ self._effects_on_all_classes(directions)
        for line, label in enumerate(self.lines):
            members = classes == label
            effects[members] += steps[members] @ directions[:, line].T
        return effects

    def _density_steps(self, classes: Ints, numbers: Floats, weights: Floats, pooled_ratios: Floats) -> Floats:
        """Return the change in the parameters of each row's class, from Welford's update of its means and variances."""
        floor = self._learner.smoothing.variance_share
        known, mean, variance = (moment[classes] for moment in self._moments)
        is_left = known + weights > 1e-6 * known
        shares = weights / np.where(is_left, known + weights, np.inf)
        offsets = numbers - mean
        new_mean = np.where(is_left, mean + shares * offsets, 0.0)
        new_variance = np.where(is_left, (1 - shares) * (variance + shares * offsets**2), 1.0)
        new_floor = floor * pooled_ratios
        old = _log_density(mean, np.where(variance < floor, new_floor, variance))  # once the floor has moved
        new = _log_density(new_mean, np.maximum(new_variance, new_floor))
        return self._as_parameters(new - old)

    def _frequency_steps(self, moved: Ints, has_level: Floats, weights: Floats) -> Floats:
        """Return the change in the log frequencies of the levels in each moved row's class."""
        learner = self._learner
        training = learner.training
        missing = training.first_slot[-1]
        totals = np.zeros((learner.data.n_classes, training.slots.shape[1]))
        is_known = training.slots[self._rows] != missing
        np.add.at(totals, training.labels[self._rows], is_known * training.weights[self._rows, None])
        totals += learner.smoothing.alpha * np.diff(training.first_slot)
        counts = np.exp(self._model.log_frequency[:, learner.slots]) * totals[:, learner.attributes]
        classes = training.labels[moved]
        dilution = np.log1p(weights * (training.slots[moved] != missing) / totals[classes])
        steps = -dilution[:, learner.attributes]
        row, level = np.nonzero(has_level)
        steps[row, level] += np.log1p(np.maximum(weights[row, 0] / counts[classes[row], level], 1e-9 - 1))
        return steps

    def _effects_on_all_classes(self, directions: Floats) -> Floats:
        """Return how changes in each attribute's variance floor move all classes' parameters.

        There are three blocks of attributes x directions: for a unit rise in the floor's logarithm, for one in its
        reciprocal as a share, and for leaving the attribute out.
        """
        floor = self._learner.smoothing.variance_share
        variance = self._moments.variance[self.lines]
        density = _log_density(self._moments.mean[self.lines], np.maximum(variance, floor))
        height = np.zeros(density.shape)
        height[0] = -1 / 2
        exponent = density - height * np.log(floor)
        on_floor = variance < floor
        changes = np.stack([height * on_floor, exponent * on_floor, -density]) * (self._scaling[1] > 0)
        # One product per attribute, over the classes' terms in 1, z and z squared
        n_numeric = variance.shape[1]
        changes = changes.transpose(3, 0, 2, 1).reshape(n_numeric, 3, 3 * len(self.lines))
        along = directions[:, :, self._positions].reshape(len(directions), 3 * len(self.lines), n_numeric).T
        effects = changes.astype(directions.dtype) @ np.ascontiguousarray(along)
        return effects.swapaxes(0, 1).reshape(3 * n_numeric, len(directions))

    def _as_parameters(self, terms: Floats) -> Floats:
        """Arrange each row's coefficients of 1, z and z squared as rows x features."""
        has_gaps = self._learner.has_gaps
        constant, linear, square = terms * (self._scaling[1] > 0)  # the model leaves a constant attribute out
        parameters = np.zeros((len(constant), self._learner.width))
        parameters[:, 0] = constant[:, ~has_gaps].sum(axis=1)
        parameters[:, self._positions[0, has_gaps]] = constant[:, has_gaps]
        parameters[:, self._positions[1]] = linear
        parameters[:, self._positions[2]] = square
        return parameters

    @cached_property
    def _positions(self) -> Ints:
        """The features that hold 1, z and z squared for each numeric attribute."""
        learner = self._learner
        each = np.arange(len(learner.has_gaps))
        squares = learner.features.width + each
        known = learner.features.width + len(each) + np.cumsum(learner.has_gaps) - 1
        return np.stack([np.where(learner.has_gaps, known, 0), 1 + each, squares])

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        """Each numeric attribute's mean over all classes, and 1 / its deviation, or 0 for a constant."""
        model = self._model
        variance = model.pooled_variance
        return model.pooled_mean, (variance > 1e-300) / np.sqrt(np.maximum(variance, 1e-300))

    @cached_property
    def _moments(self) -> _Moments:
        model = self._model
        means, units = self._scaling
        return _Moments(model.known, (model.mean - means) * units, model.variance * units**2)


def _log_density(mean: Floats, variance: Floats) -> Floats:
    """Return the coefficients of 1, z and z squared in the logarithm of a normal density."""
    precision = 1 / variance
    return np.stack([(np.log(precision) - mean**2 * precision) / 2, mean * precision, -precision / 2])
