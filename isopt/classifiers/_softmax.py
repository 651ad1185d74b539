"""From class scores to probabilities, in vector registers."""

import math

import numpy as np

from isopt.classifiers._lanes import Vector, fill, greater, load, multiply_add, or_else, reinterpret, store, where
from isopt.core import Floats, Ints, compiled


def exp_series(degree: int) -> tuple[float, ...]:
    """Taylor's coefficients, the highest first. Degree 10 gives `exp` 12 digits, and 12 gives it 14."""
    return tuple(1 / math.factorial(power) for power in range(degree, -1, -1))


STEP = 8  # lanes per vector
_SERIES = exp_series(12)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded number's float exponent in the low bits
_LOG_2 = math.log(2)
_LEAST_POWER = -700.0  # a little below this, floats lose digits and arithmetic becomes slow


def probabilities_of(scores: Floats) -> Floats:
    """The softmax of classes x rows of scores, as rows x classes."""
    n_classes, n_rows = scores.shape
    probabilities = np.empty(scores.shape)
    whole_vectors = np.zeros((n_classes, padded(n_rows, STEP)))
    whole_vectors[:, :n_rows] = scores
    write_softmax(whole_vectors, np.arange(n_classes, dtype=np.int32), probabilities, 0, n_rows)
    return probabilities.T


@compiled
def padded(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@compiled
def write_softmax(scores: Floats, classes: Ints, out: Floats, first: int, count: int) -> None:
    """Turn a padded line of scores for each of `classes` into `out[classes, first : first + count]`."""
    for i in range(0, count, STEP):
        top = load(scores, (0, i), STEP)
        for line in range(1, len(classes)):
            top = greater(load(scores, (line, i), STEP), top)
        total = fill(0.0, STEP)
        for line in range(len(classes)):
            power = or_else(load(scores, (line, i), STEP) - top, 0.0)  # infinite scores tie
            odds = where(power < _LEAST_POWER, 0.0, exp(greater(power, _LEAST_POWER), _SERIES))
            store(scores, (line, i), odds)
            total += odds
        share = 1.0 / total
        for line in range(len(classes)):
            store(scores, (line, i), load(scores, (line, i), STEP) * share)
    for line in range(len(classes)):
        source = scores[line]
        target = out[classes[line], first:]
        for i in range(count):
            target[i] = source[i]


@compiled
def exp(power: Vector, series: tuple[float, ...]) -> Vector:
    """e to a power between -700 and 0, from a series of even degree."""
    rounded = multiply_add(power, 1 / _LOG_2, _ROUNDER)
    rest = multiply_add(rounded - _ROUNDER, -_LOG_2, power)
    square = rest * rest
    even = fill(series[0], STEP)  # two short chains run faster than a long one
    odd = fill(0.0, STEP)
    for term in range(1, len(series), 2):
        odd = multiply_add(odd, square, series[term])
        even = multiply_add(even, square, series[term + 1])
    return multiply_add(odd, rest, even) * reinterpret(reinterpret(rounded) << 52)
