"""The optimiser of L2-penalised logistic regression: L-BFGS, preconditioned by an approximate Hessian.

Of K classes the first is the reference, with a score of 0, so the weights V have K - 1 lines. The penalty
on the symmetric K-line form is then `ridge / 2 * trace(V' A V)` with `A = I - 1 1' / K`, whose inverse is
`I + 1 1'`. The Hessian is close to the Kronecker product of A and `X' diag(h) X + ridge * I`, where h is each
row's mean curvature, and equal to it for two classes. Inverting that costs the same for any K.
"""

from typing import NamedTuple

import numpy as np

from isopt.classifiers.linear._algebra import (
    add_line,
    add_rows,
    build_preconditioner,
    combine,
    dot,
    empty_preconditioner,
    line_dot,
    precondition,
    score_rows,
)
from isopt.classifiers.linear._design import Design
from isopt.classifiers.simd import (
    STEP,
    Vector,
    exp,
    exp_series,
    fill,
    greater,
    load,
    multiply_add,
    product_of,
    store,
    sum_of,
    where,
)
from isopt.core import Floats, allocation_free, compiled, inner

_MEMORY = 8  # steps that L-BFGS remembers
_EXP_SERIES = exp_series(10)
_IS_PENALISED = np.array([0.0] + [1.0] * STEP)  # from 0 for a line's first vector, which holds the intercept


class PenalisedLoss(NamedTuple):
    """The data of the function to minimise: the weighted log loss of the rows, plus the penalty."""

    design: Design
    labels: Floats  # class positions, and -1 for padding
    is_weighted: bool  # whether any row's weight is not 1
    n_classes: int
    ridge: float


@compiled
def minimise(problem: PenalisedLoss, tolerance: float, max_steps: int) -> tuple[Floats, int]:
    """Return the best weights, and the number of steps taken to find them."""
    n_lines = problem.n_classes - 1
    width = problem.design.width
    weights = np.zeros((n_lines, width))
    trial = np.zeros((n_lines, width))
    gradient = np.zeros((n_lines, width))
    direction = np.zeros((n_lines, width))
    previous = np.zeros((n_lines, width))
    scratch = np.zeros((n_lines, width))
    moves = np.zeros((_MEMORY, n_lines * width))
    changes = np.zeros((_MEMORY, n_lines * width))
    curvatures = np.zeros(_MEMORY)
    shares = np.zeros(_MEMORY)
    residuals = np.zeros((n_lines, len(problem.labels)))
    row_curvature = np.zeros(len(problem.labels))
    inverse, diagonal = empty_preconditioner(problem.design)

    loss = _objective(problem, weights, residuals, row_curvature, gradient)
    remembered = 0
    next_refresh = 0
    for step in range(max_steps):
        if step == next_refresh:  # curvature changes fast at first, and a refresh costs several steps
            build_preconditioner(problem.design, row_curvature, problem.ridge, inverse, diagonal)
            remembered = 0
            next_refresh = 4 * step + 4

        # The two-loop recursion (Nocedal and Wright, algorithm 7.4) turns the gradient into a direction.
        oldest = max(remembered - _MEMORY, 0)
        combine(scratch, gradient, 0.0, gradient)
        for age in range(remembered - 1, oldest - 1, -1):
            slot = age % _MEMORY
            shares[slot] = line_dot(moves, slot, scratch) / curvatures[slot]
            add_line(scratch, -shares[slot], changes, slot)
        _precondition(inverse, diagonal, scratch, direction)
        for age in range(oldest, remembered):
            slot = age % _MEMORY
            share = shares[slot] - line_dot(changes, slot, direction) / curvatures[slot]
            add_line(direction, share, moves, slot)

        slope = dot(gradient, direction)  # about twice the loss that is still to be shed
        if not slope > tolerance * min(loss, 1.0):
            return weights, step
        combine(previous, gradient, 0.0, gradient)
        length = 1.0
        while True:
            combine(trial, weights, -length, direction)
            new_loss = _objective(problem, trial, residuals, row_curvature, gradient)
            if new_loss < loss - 1e-4 * length * slope:
                break
            if not length * slope > 1e-14 * loss:  # rounding hides any further gain
                return weights, step
            length *= max(0.1, 0.5 * length * slope / (new_loss - loss + length * slope))

        slot = remembered % _MEMORY
        curvature = fill(0.0, STEP)
        for i in range(0, weights.size, STEP):
            move = load(direction, i, STEP) * -length
            change = load(gradient, i, STEP) - load(previous, i, STEP)
            store(moves, (slot, i), move)
            store(changes, (slot, i), change)
            store(weights, i, load(trial, i, STEP))
            curvature = multiply_add(move, change, curvature)
        loss = new_loss
        curvatures[slot] = sum_of(curvature)
        remembered = remembered + 1 if curvatures[slot] > 0 else 0
    return weights, max_steps


@inner
def _objective(
    problem: PenalisedLoss, weights: Floats, residuals: Floats, row_curvature: Floats, gradient: Floats
) -> float:
    """Return the penalised loss, and fill in its gradient and each row's curvature."""
    n_lines, width = weights.shape
    score_rows(problem.design, weights, residuals)
    loss = _cross_entropy(problem, residuals, row_curvature)

    penalty = fill(0.0, STEP)
    for j in range(0, width, STEP):
        mean = fill(0.0, STEP)
        for line in range(n_lines):
            mean += load(weights, (line, j), STEP)
        mean = mean * (1 / problem.n_classes)
        ridge = load(_IS_PENALISED, min(j, 1), STEP) * problem.ridge
        for line in range(n_lines):
            weight = load(weights, (line, j), STEP)
            pull = (weight - mean) * ridge
            store(gradient, (line, j), pull)
            penalty = multiply_add(pull, weight, penalty)
    add_rows(problem.design, residuals, gradient)
    return loss + 0.5 * sum_of(penalty)


@inner
def _cross_entropy(problem: PenalisedLoss, scores: Floats, row_curvature: Floats) -> float:
    """Return the loss of these scores, which are replaced by the row's weight times probability minus indicator."""
    n_lines = len(scores)
    labels = problem.labels
    row_weights = problem.design.row_weights
    margins = fill(0.0, STEP)
    row_totals = np.zeros(len(labels))
    for i in range(0, len(labels), STEP):
        label = load(labels, i, STEP)
        weight = load(row_weights, i, STEP)
        top = fill(0.0, STEP)
        for line in range(n_lines):
            top = greater(top, load(scores, (line, i), STEP))
        total = _exp(0.0 - top)
        squares = total * total
        margin = top
        for line in range(n_lines):
            score = load(scores, (line, i), STEP) - top
            margin = where(label == line + 1, 0.0 - score, margin)
            odds = _exp(score)
            store(scores, (line, i), odds)
            total += odds
            squares = multiply_add(odds, odds, squares)
        share = 1.0 / total
        for line in range(n_lines):
            probability = load(scores, (line, i), STEP) * share
            store(scores, (line, i), where(label == line + 1, probability - 1.0, probability) * weight)
        margins += margin * weight
        store(row_curvature, i, greater(1.0 - squares * share * share, 0.0) * (1 / n_lines) * weight)
        store(row_totals, i, where(label > -1, total, 1.0))
    logs = 0.0
    totals = fill(1.0, STEP)
    if problem.is_weighted:
        for i in range(len(labels)):
            logs += row_weights[i] * np.log(row_totals[i])
    else:
        for i in range(0, len(labels), STEP):
            totals = totals * load(row_totals, i, STEP)
            if i % (8 * STEP) == 7 * STEP:  # one logarithm serves 64 rows, whose product cannot overflow
                logs += np.log(product_of(totals))
                totals = fill(1.0, STEP)
    return sum_of(margins) + logs + np.log(product_of(totals))


@allocation_free
def _exp(power: Vector) -> Vector:
    """Raise e to a power of at most 0, to 12 digits. Tiny results are raised so that their squares stay normal."""
    return exp(greater(power, -300.0), _EXP_SERIES)


@allocation_free
def _precondition(inverse: Floats, diagonal: Floats, vector: Floats, out: Floats) -> None:
    """Multiply by the inverse of the Kronecker product."""
    precondition(inverse, diagonal, vector, out)
    for j in range(0, len(diagonal), STEP):
        total = fill(0.0, STEP)
        for line in range(len(out)):
            total += load(out, (line, j), STEP)
        for line in range(len(out)):
            store(out, (line, j), load(out, (line, j), STEP) + total)
