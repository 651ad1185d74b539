"""Naive Bayes from sufficient statistics. The estimator and the batch run these same loops."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._rounding import is_constant
from isopt.classifiers._terms import Position
from isopt.core import Floats, Ints, compiled


class Smoothing(NamedTuple):
    alpha: float
    variance_share: float
    like_gaussian_nb: bool  # add a share of the largest variance, as scikit-learn does, in place of a floor


class Training(NamedTuple):
    numbers: Floats  # rows x numeric attributes
    slots: Ints  # rows x nominal attributes: positions in one list of all levels, whose last is "missing"
    labels: Ints
    weights: Floats
    first_slot: Ints  # where each nominal attribute's levels start, then the missing slot


class Queries(NamedTuple):
    numbers: Floats  # attributes x rows, so that loops over rows vectorise
    slots: Ints


class Model(NamedTuple):
    """Every array but the pooled ones has a line per class."""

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


def training_rows(values: Floats, labels: Ints, weights: Floats | None, n_levels: Ints) -> Training:
    weights = np.ones(len(labels)) if weights is None else weights
    numbers, slots, first_slot = _split(values, n_levels)
    return Training(np.ascontiguousarray(numbers), np.ascontiguousarray(slots), labels, weights, first_slot)


def query_rows(values: Floats, n_levels: Ints) -> Queries:
    numbers, slots, _ = _split(values, n_levels)
    return Queries(np.ascontiguousarray(numbers.T), np.ascontiguousarray(slots.T))


def _split(values: Floats, n_levels: Ints) -> tuple[Floats, Ints, Ints]:
    nominal = n_levels > 0
    first_slot = np.concatenate([[0], np.cumsum(n_levels[nominal])])
    slots = np.nan_to_num(values[:, nominal] + first_slot[:-1], nan=first_slot[-1]).astype(np.uint32)
    return values[:, ~nominal] if nominal.any() else values, slots, first_slot


def empty_model(training: Training, n_classes: int) -> Model:
    per_class = np.zeros((2, n_classes))
    per_number = np.zeros((5, n_classes, training.numbers.shape[1]))
    per_level = np.zeros((n_classes, training.first_slot[-1] + 1))
    pooled = np.zeros((2, training.numbers.shape[1]))
    return Model._make([*per_class, *per_number, per_level, *pooled])


@compiled
def fit(training: Training, rows: Ints, smoothing: Smoothing, model: Model) -> bool:
    """Fill in the model. Returns whether it has probabilities, which only scikit-learn's smoothing can fail to give."""
    count = model.members
    labels = training.labels
    weights = training.weights
    count[:] = 0
    for row in rows:
        count[np.uint32(labels[np.uint32(row)])] += weights[np.uint32(row)]
    total = count.sum() + smoothing.alpha * np.count_nonzero(count)
    for label in range(len(count)):
        model.log_prior[label] = np.log((count[label] + smoothing.alpha) / total)
    is_sound = True
    if training.numbers.shape[1]:
        _fit_moments(training, rows, model)
        is_sound = _fit_densities(smoothing, model)
    if training.slots.shape[1]:
        _fit_frequencies(training, rows, smoothing.alpha, model)
    return is_sound


@compiled
def _fit_moments(training: Training, rows: Ints, model: Model) -> None:
    """Leave each class's means in `mean`, and its sums of squared deviations in `variance`."""
    numbers = training.numbers
    labels = training.labels
    weights = training.weights
    known = model.known
    mean = model.mean
    squares = model.variance
    n_classes, width = mean.shape
    # Sums are taken about one of the attribute's own values: a constant then has a variance of exactly 0.
    pivot = np.zeros(width)
    for j in range(width):
        for row in rows:
            if not np.isnan(numbers[row, j]):
                pivot[j] = numbers[row, j]
                break
    known[:] = 0
    mean[:] = 0
    squares[:] = 0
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


@compiled
def _fit_densities(smoothing: Smoothing, model: Model) -> bool:
    known = model.known
    mean = model.mean
    pooled_mean = model.pooled_mean
    pooled_variance = model.pooled_variance
    n_classes, width = mean.shape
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
            model.variance[:, j] = 0.0
    largest = pooled_variance.max()
    is_sound = largest > 0 or not smoothing.like_gaussian_nb
    if not is_sound:
        model.log_prior[:] = 0  # scikit-learn's densities are all NaN here, and its first class wins
    for c in range(n_classes):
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


@compiled
def _fit_frequencies(training: Training, rows: Ints, alpha: float, model: Model) -> None:
    table = model.log_frequency
    slots = training.slots
    labels = training.labels
    weights = training.weights
    first_slot = training.first_slot
    table[:] = 0
    for row in rows:
        line = np.uint32(row)
        label = np.uint32(labels[row])
        weight = weights[line]
        for j in range(slots.shape[1]):
            table[label, slots[line, j]] += weight
    for c in range(len(table)):
        table[c, -1] = 0
        for j in range(slots.shape[1] if model.members[c] else 0):
            total = 0.0
            for slot in range(first_slot[j], first_slot[j + 1]):
                total += table[c, slot] + alpha
            for slot in range(first_slot[j], first_slot[j + 1]):
                table[c, slot] = np.log((table[c, slot] + alpha) / total)


@compiled
def log_joint(model: Model, label: Position, queries: Queries, first: Position, out: Floats) -> None:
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


@compiled
def log_joints(model: Model, queries: Queries) -> Floats:
    """Classes x queries, with minus infinity for a class that has no rows."""
    scores = np.empty((len(model.members), queries.numbers.shape[1]))
    for label in range(len(scores)):
        if model.members[label]:
            log_joint(model, label, queries, np.int64(0), scores[label])
        else:
            scores[label] = -np.inf
    return scores
