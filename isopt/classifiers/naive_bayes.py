"""Naive Bayes for mixed tables. The estimator and its kernel run the same compiled loops."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from isopt.classifiers._estimator import TableClassifier
from isopt.classifiers._interfaces import UNUSABLE, KernelData, without_absent_rows
from isopt.classifiers._rounding import is_constant
from isopt.classifiers.simd import Position, probabilities_of, write_softmax
from isopt.core import Data, Floats, Ints, IsoptError, compiled, for_batch, in_place, inner
from isopt.data import Columns, Schema

_BLOCK = 1024  # queries predicted at a time, to stay in the processor's cache


class NaiveBayes(TableClassifier):
    """Normal densities for numeric attributes, and smoothed frequencies for nominal ones and the classes.

    A missing value or an unseen level leaves its attribute out for that row. So does a numeric attribute
    that is constant in the training rows.

    Parameters
    ----------
    alpha
        Added to the count of every level and class.
    variance_floor
        The least variance of a class, as a share of the attribute's variance over all classes.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit_naive_bayes`.
    """

    def __init__(self, *, alpha: float = 1.0, variance_floor: float = 0.01, schema: Schema | None = None) -> None:
        self.alpha = alpha
        self.variance_floor = variance_floor
        self.schema = schema

    def contributions(self, X: Data) -> Floats:
        """Return what each attribute adds to each class's score, as rows x classes x (attributes, then the log prior).

        The softmax of the sums is `predict_proba`, and the difference of two classes' sums is their log odds.
        Each entry is measured from the mean over the classes. A missing value adds 0.
        """
        values = self._encode(X)
        queries = bayes_queries(values, self.schema_.n_levels)
        model = self.densities_
        offsets = queries.numbers.T[:, None] - model.mean
        log_densities = model.log_height - model.half_precision * offsets * offsets
        is_nominal = self.schema_.n_levels > 0
        parts = np.empty((len(values), len(self.classes_), values.shape[1] + 1))
        parts[:, :, np.flatnonzero(~is_nominal)] = np.where(np.isnan(offsets), 0.0, log_densities)
        parts[:, :, np.flatnonzero(is_nominal)] = model.log_frequency[:, queries.slots].transpose(2, 0, 1)
        parts[:, :, -1] = model.log_prior
        return parts - parts.mean(axis=1, keepdims=True)

    def _check_parameters(self) -> None:
        smoothing_of(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        training = bayes_rows(values, labels, weights, self.schema_.n_levels)
        self.densities_ = empty_densities(training, len(self.classes_))
        fit_naive_bayes(training, np.arange(len(values), dtype=np.int32), smoothing_of(self), self.densities_)
        return self

    def _log_joint(self, values: Floats) -> Floats:
        return log_joints(self.densities_, bayes_queries(values, self.schema_.n_levels))

    def _predict(self, values: Floats) -> Ints:
        return self._log_joint(values).argmax(axis=0)

    def _probabilities(self, values: Floats) -> Floats:
        return probabilities_of(self._log_joint(values))


def smoothing_of(estimator: NaiveBayes) -> Smoothing:
    """Return the parameters as the kernel takes them. Raise IsoptError for one outside its range."""
    parameters = (estimator.alpha, estimator.variance_floor)
    if not all(isinstance(value, Real) and 0 < float(value) < np.inf for value in parameters):
        raise IsoptError("NaiveBayes needs alpha and variance_floor to be finite numbers above 0.")
    return Smoothing(float(estimator.alpha), float(estimator.variance_floor), False)


class Smoothing(NamedTuple):
    """The estimator's parameters, as the compiled loops take them."""

    alpha: float
    variance_share: float
    like_gaussian_nb: bool  # add a share of the largest variance, as scikit-learn does, in place of a floor


class BayesRows(NamedTuple):
    """The training rows, with the numeric attributes apart from the nominal ones."""

    numbers: Floats  # rows x numeric attributes
    slots: Ints  # rows x nominal attributes: positions in one list of all levels, whose last is "missing"
    labels: Ints
    weights: Floats
    first_slot: Ints  # where each nominal attribute's levels start, then the missing slot


class BayesQueries(NamedTuple):
    """The rows to predict, split like `BayesRows`."""

    numbers: Floats  # attributes x rows, so that loops over rows vectorise
    slots: Ints


class Densities(NamedTuple):
    """A fitted model. Every array has a line per class, but for the pooled ones, which are over all classes."""

    members: Floats  # the weight of its rows
    log_prior: Floats
    known: Floats  # the weight of the values that are not missing
    mean: Floats
    variance: Floats  # before smoothing
    half_precision: Floats
    log_height: Floats
    log_frequency: Floats
    pooled_mean: Floats
    pooled_variance: Floats


def bayes_rows(values: Floats, labels: Ints, weights: Floats | None, n_levels: Ints) -> BayesRows:
    weights = np.ones(len(labels)) if weights is None else weights
    numbers, slots, first_slot = _split(values, n_levels)
    return BayesRows(np.ascontiguousarray(numbers), np.ascontiguousarray(slots), labels, weights, first_slot)


def bayes_queries(values: Floats, n_levels: Ints) -> BayesQueries:
    numbers, slots, _ = _split(values, n_levels)
    return BayesQueries(np.ascontiguousarray(numbers.T), np.ascontiguousarray(slots.T))


def _split(values: Floats, n_levels: Ints) -> tuple[Floats, Ints, Ints]:
    nominal = n_levels > 0
    first_slot = np.concatenate([[0], np.cumsum(n_levels[nominal])])
    slots = np.nan_to_num(values[:, nominal] + first_slot[:-1], nan=first_slot[-1]).astype(np.uint32)
    return values[:, ~nominal] if nominal.any() else values, slots, first_slot


def empty_densities(training: BayesRows, n_classes: int) -> Densities:
    per_class = np.zeros((2, n_classes))
    per_number = np.zeros((5, n_classes, training.numbers.shape[1]))
    per_level = np.zeros((n_classes, training.first_slot[-1] + 1))
    pooled = np.zeros((2, training.numbers.shape[1]))
    return Densities._make([*per_class, *per_number, per_level, *pooled])


@inner
def fit_naive_bayes(training: BayesRows, rows: Ints, smoothing: Smoothing, model: Densities) -> bool:
    """Fill in the model. Returns whether it has probabilities, which only scikit-learn's smoothing can fail to give."""
    _fit_priors(training.labels, training.weights, rows, smoothing.alpha, model.members, model.log_prior)
    is_sound = True
    if training.numbers.shape[1]:
        _fit_moments(training, rows, model)
        is_sound = _fit_densities(smoothing, model)
    if training.slots.shape[1]:
        _fit_frequencies(training, rows, smoothing.alpha, model.members, model.log_frequency)
    return is_sound


@in_place
def _fit_priors(labels: Ints, weights: Floats, rows: Ints, alpha: float, members: Floats, log_prior: Floats) -> None:
    """Fill in each class's weight, and the logarithm of its smoothed share."""
    for label in range(len(members)):
        members[label] = 0
    for row in rows:
        members[np.uint32(labels[np.uint32(row)])] += weights[np.uint32(row)]
    total = 0.0
    n_present = 0
    for weight in members:
        total += weight
        n_present += weight != 0
    for label in range(len(members)):
        log_prior[label] = np.log((members[label] + alpha) / (total + alpha * n_present))


@in_place
def _fit_moments(training: BayesRows, rows: Ints, model: Densities) -> None:
    """Leave each class's means in `mean`, and its sums of squared deviations in `variance`."""
    numbers = training.numbers
    labels = training.labels
    weights = training.weights
    known = model.known
    mean = model.mean
    squares = model.variance
    n_classes, width = mean.shape
    # Sums are taken about one of the attribute's own values: a constant then has a variance of exactly 0.
    pivot = model.pooled_mean  # free until the densities are fitted
    for j in range(width):
        pivot[j] = 0.0
        for row in rows:
            if not np.isnan(numbers[row, j]):
                pivot[j] = numbers[row, j]
                break
        for c in range(n_classes):
            known[c, j] = mean[c, j] = squares[c, j] = 0.0
    for row in rows:
        line = np.uint32(row)
        label = np.uint32(labels[row])
        weight = weights[line]
        for j in range(width):
            offset = numbers[line, j] - pivot[j]
            known[label, j] += 0.0 if np.isnan(offset) else weight
            mean[label, j] += 0.0 if np.isnan(offset) else weight * offset
    for c in range(n_classes):
        for j in range(width):
            mean[c, j] = pivot[j] + mean[c, j] / max(known[c, j], 1e-300)
    for row in rows:
        line = np.uint32(row)
        label = np.uint32(labels[row])
        weight = weights[line]
        for j in range(width):
            offset = numbers[line, j] - mean[label, j]
            squares[label, j] += 0.0 if np.isnan(offset) else weight * offset * offset


@in_place
def _fit_densities(smoothing: Smoothing, model: Densities) -> bool:
    """Turn the classes' moments into normal densities. Return whether they give probabilities."""
    known = model.known
    mean = model.mean
    pooled_mean = model.pooled_mean
    pooled_variance = model.pooled_variance
    n_classes, width = mean.shape
    largest = 0.0
    for j in range(width):
        total = spread = pooled_mean[j] = 0.0
        for c in range(n_classes):  # merge the classes' moments one by one (Chan, Golub and LeVeque)
            if known[c, j]:
                step = mean[c, j] - pooled_mean[j]
                share = known[c, j] / (total + known[c, j])
                spread += model.variance[c, j] + total * share * step * step
                pooled_mean[j] += share * step
                total += known[c, j]
        pooled_variance[j] = spread / max(total, 1e-300)
        deviation = np.sqrt(pooled_variance[j])
        if not smoothing.like_gaussian_nb and is_constant(pooled_mean[j], pooled_mean[j] + deviation):
            pooled_variance[j] = 0.0
            for c in range(n_classes):
                model.variance[c, j] = 0.0
        largest = np.maximum(largest, pooled_variance[j])
    is_sound = largest > 0 or not smoothing.like_gaussian_nb
    for c in range(n_classes):
        if not is_sound:
            model.log_prior[c] = 0  # scikit-learn's densities are all NaN here, and its first class wins
        for j in range(width):
            variance = model.variance[c, j] / known[c, j]
            if not known[c, j]:
                mean[c, j] = pooled_mean[j]
                variance = pooled_variance[j]
            model.variance[c, j] = variance
            if smoothing.like_gaussian_nb:
                variance += smoothing.variance_share * largest
            else:
                variance = max(variance, smoothing.variance_share * pooled_variance[j])
            informative = variance > 1e-300 and model.members[c] > 0
            model.half_precision[c, j] = 0.5 / variance if informative else 0.0
            model.log_height[c, j] = -0.5 * np.log(variance) if informative else 0.0
    return is_sound


@in_place
def _fit_frequencies(training: BayesRows, rows: Ints, alpha: float, members: Floats, table: Floats) -> None:
    """Fill in the smoothed log frequency of each level in each class."""
    slots = training.slots
    labels = training.labels
    weights = training.weights
    first_slot = training.first_slot
    for c in range(len(table)):
        for slot in range(table.shape[1]):
            table[c, slot] = 0
    for row in rows:
        line = np.uint32(row)
        label = np.uint32(labels[row])
        weight = weights[line]
        for j in range(slots.shape[1]):
            table[label, slots[line, j]] += weight
    for c in range(len(table)):
        table[c, -1] = 0
        for j in range(slots.shape[1] if members[c] else 0):
            total = 0.0
            for slot in range(first_slot[j], first_slot[j + 1]):
                total += table[c, slot] + alpha
            for slot in range(first_slot[j], first_slot[j + 1]):
                table[c, slot] = np.log((table[c, slot] + alpha) / total)


@in_place
def log_joint(model: Densities, label: Position, queries: BayesQueries, first: int, out: Floats) -> None:
    """Fill `out` with one class's log joint density, up to a constant, for the queries from `first` on."""
    numbers = queries.numbers
    slots = queries.slots
    table = model.log_frequency
    start = np.uint64(first)  # unsigned positions need no check for wrap-around
    line = np.uint64(label)
    count = np.uint64(len(out))
    prior = model.log_prior[label]
    for i in range(count):
        out[i] = prior
    for j in range(len(numbers)):
        mean = model.mean[label, j]
        weight = model.half_precision[label, j]
        height = model.log_height[label, j]
        for i in range(count if weight else np.uint64(0)):
            offset = numbers[j, start + i] - mean
            out[i] += 0.0 if np.isnan(offset) else height - weight * offset * offset
    for j in range(0, len(slots) - 1, 2):
        for i in range(count):
            out[i] += table[line, slots[j, start + i]] + table[line, slots[j + 1, start + i]]
    if len(slots) % 2:
        last = len(slots) - 1
        for i in range(count):
            out[i] += table[line, slots[last, start + i]]


def log_joints(model: Densities, queries: BayesQueries) -> Floats:
    """Return the log joint densities as classes x queries, with minus infinity for a class that has no rows."""
    scores = np.empty((len(model.members), queries.numbers.shape[1]))
    for label in range(len(scores)):
        if model.members[label]:
            log_joint(model, label, queries, 0, scores[label])
        else:
            scores[label] = -np.inf
    return scores


class NaiveBayesKernel:
    """Fits naive Bayes on many columns, and predicts the queries from each."""

    def __init__(self, data: KernelData, smoothing: Smoothing) -> None:
        self._training = bayes_rows(data.values, data.labels, data.weights, data.n_levels)
        self._queries = bayes_queries(data.queries, data.n_levels)
        self._n_classes = data.n_classes
        self._weights = data.weights
        self._smoothing = smoothing

    def predict(self, columns: Columns) -> Ints:
        columns = without_absent_rows(columns, self._weights)
        model = empty_densities(self._training, self._n_classes)
        return _predict(self._training, self._queries, self._smoothing, model, columns.starts, columns.rows)

    def probabilities(self, columns: Columns) -> Floats:
        columns = without_absent_rows(columns, self._weights)
        model = empty_densities(self._training, self._n_classes)
        loop = for_batch(_probabilities, len(columns))
        return loop(self._training, self._queries, self._smoothing, model, columns.starts, columns.rows)


@compiled
def _predict(
    training: BayesRows, queries: BayesQueries, smoothing: Smoothing, model: Densities, starts: Ints, rows: Ints
) -> Ints:
    n_queries = queries.numbers.shape[1]
    predictions = np.empty((len(starts) - 1, n_queries), np.int16)
    density = np.empty(_BLOCK)
    best = np.empty(_BLOCK)
    winner = np.empty(_BLOCK)
    for column in range(len(predictions)):
        members = rows[starts[column] : starts[column + 1]]
        if not len(members) or not fit_naive_bayes(training, members, smoothing, model):
            predictions[column] = UNUSABLE
            continue
        present = np.flatnonzero(model.members)
        for first in range(0, n_queries, _BLOCK):
            count = min(_BLOCK, n_queries - first)
            log_joint(model, present[0], queries, first, best[:count])
            for i in range(count):
                winner[i] = present[0]
            for label in present[1:]:
                log_joint(model, label, queries, first, density[:count])
                for i in range(count):
                    winner[i] += (label - winner[i]) * (density[i] > best[i])
                    best[i] = max(density[i], best[i])
            out = predictions[column, first:]
            for i in range(count):
                out[i] = np.int32(winner[i])
    return predictions


@compiled
def _probabilities(
    training: BayesRows, queries: BayesQueries, smoothing: Smoothing, model: Densities, starts: Ints, rows: Ints
) -> Floats:
    n_classes = len(model.members)
    n_queries = queries.numbers.shape[1]
    probabilities = np.empty((len(starts) - 1, n_classes, n_queries))
    scores = np.zeros((n_classes, _BLOCK))
    for column, out in enumerate(probabilities):
        members = rows[starts[column] : starts[column + 1]]
        if not len(members) or not fit_naive_bayes(training, members, smoothing, model):
            out[:] = np.nan
            continue
        present = np.flatnonzero(model.members).astype(np.int32)
        if len(present) < n_classes:
            out[:] = 0.0
        for first in range(0, n_queries, _BLOCK):
            count = min(_BLOCK, n_queries - first)
            for line in range(len(present)):
                log_joint(model, np.int64(present[line]), queries, first, scores[line, :count])
            write_softmax(scores, present, out, first, count)
    return probabilities
