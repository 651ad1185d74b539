"""What a leaf's probabilities earn under a criterion."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._tree.arrays import inner
from isopt.core import Floats, Ints, compiled

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # as in scikit-learn's log loss


class Judge(NamedTuple):
    """A criterion, with the queries in random order."""

    queries: Floats  # attributes x queries
    gaps: bool  # whether a query lacks a value
    weights: Floats
    expected: Floats
    credit: Floats
    decision: Floats  # without costs, it has no lines
    logarithmic: bool
    loss_weight: float
    grain: float  # the least standard error that a comparison claims


class Payoffs(NamedTuple):
    """Per node, and in a last line for a mixture of leaves: the class, and a loss that is linear in `expected`."""

    choices: Ints
    slopes: Floats
    constants: Floats


@inner
def write_payoffs(rates: Floats, line: int, judge: Judge, payoffs: Payoffs, at: int) -> None:
    """Write the payoffs of these probabilities into line `at`."""
    best = -np.inf
    squares = 0.0
    for c in range(rates.shape[1]):
        rate = rates[line, c]
        merit = 0.0 if len(judge.decision) else rate
        for true in range(len(judge.decision)):
            merit += rates[line, true] * judge.decision[true, c]
        if merit > best:
            best = merit
            payoffs.choices[at] = c
        if judge.logarithmic:
            payoffs.slopes[at, c] = -judge.loss_weight * np.log(max(rate, _LEAST_PROBABILITY))
        else:
            payoffs.slopes[at, c] = -judge.loss_weight * 2 * rate
            squares += rate * rate
    payoffs.constants[at] = judge.loss_weight * squares


@compiled
def leaf_changes(
    counts: Floats, expected: Floats, credit: Floats, judge: Judge, leaves: Ints, labels: Ints, weights: Floats
) -> Floats:
    """The gain from adding each weight to one class of one leaf. `expected` and `credit` are summed by leaf."""
    n_classes = counts.shape[1]
    payoffs = Payoffs(np.empty(1, np.uint32), np.empty((1, n_classes)), np.empty(1))
    rates = np.empty((1, n_classes))
    changes = np.zeros(len(leaves))
    for row, leaf in enumerate(leaves):
        for sign, added in ((-1.0, 0.0), (1.0, weights[row])):
            total = 0.0
            for c in range(n_classes):
                rates[0, c] = max(counts[leaf, c] + added * (c == labels[row]), 1e-12)
                total += rates[0, c]
            for c in range(n_classes):
                rates[0, c] /= total
            write_payoffs(rates, 0, judge, payoffs, 0)
            changes[row] += sign * credit[leaf, payoffs.choices[0]]
            for c in range(n_classes):
                changes[row] -= sign * (payoffs.slopes[0, c] + payoffs.constants[0]) * expected[leaf, c]
    return changes
