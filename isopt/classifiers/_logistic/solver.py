"""The optimiser of L2-penalised logistic regression: L-BFGS, preconditioned by an approximate Hessian.

Of K classes the first is the reference, with a score of 0, so the weights V have K - 1 lines. The penalty
on the symmetric K-line form is then `ridge / 2 * trace(V' A V)` with `A = I - 1 1' / K`, whose inverse is
`I + 1 1'`. The Hessian is close to the Kronecker product of A and `X' diag(h) X + ridge * I`, where h is each
row's mean curvature, and equal to it for two classes. Inverting that costs the same for any K.
"""

from typing import NamedTuple

import numpy as np

from isopt._compiled import compiled
from isopt._types import Floats, Ints
from isopt.classifiers._lanes import Vector, fill, greater, load, multiply_add, product_of, store, sum_of, where
from isopt.classifiers._softmax import STEP, exp, exp_series, padded

MAX_BLOCK = 256  # with more dense features than this, the preconditioner is diagonal
_MEMORY = 8  # steps that L-BFGS remembers
_EXP_SERIES = exp_series(10)
_IS_PENALISED = np.array([0.0] + [1.0] * STEP)  # from 0 for a line's first vector, which holds the intercept


class Problem(NamedTuple):
    """Rows are padded to a multiple of STEP, and dense features to a multiple of 4, with zeros."""

    dense: Floats  # features x rows; the first is the intercept's 1
    sparse: Ints  # attributes x rows (not padded): the one feature that is 1, or -1 for none
    labels: Floats  # class positions, and -1 for padding
    row_weights: Floats  # 0 for padding
    is_weighted: bool  # whether any row's weight is not 1
    n_classes: int
    width: int  # of a line of weights: the dense features, then the sparse ones, padded
    ridge: float


@compiled
def minimise(problem: Problem, tolerance: float, max_steps: int) -> tuple[Floats, int]:
    """The best weights, and the number of steps taken to find them."""
    n_lines, width, n_rows = problem.n_classes - 1, problem.width, len(problem.labels)
    vectors = np.zeros((6, n_lines, width))
    weights, trial, gradient, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    previous, scratch = vectors[4], vectors[5]
    moves, changes = np.empty((_MEMORY, n_lines * width)), np.empty((_MEMORY, n_lines * width))
    curvatures, shares = np.empty(_MEMORY), np.empty(_MEMORY)
    residuals, row_curvature = np.empty((n_lines, n_rows)), np.empty(n_rows)
    block = len(problem.dense) if len(problem.dense) <= MAX_BLOCK else 0
    inverse, diagonal = np.empty((block, padded(block, STEP))), np.zeros(width)

    loss = _objective(problem, weights, residuals, row_curvature, gradient)
    remembered, next_refresh = 0, 0
    for step in range(max_steps):
        if step == next_refresh:  # curvature changes fast at first, and a refresh costs several steps
            _build_preconditioner(problem, row_curvature, inverse, diagonal)
            remembered, next_refresh = 0, 4 * step + 4

        # The two-loop recursion (Nocedal and Wright, algorithm 7.4) turns the gradient into a direction.
        oldest = max(remembered - _MEMORY, 0)
        _combine(scratch, gradient, 0.0, gradient)
        for age in range(remembered - 1, oldest - 1, -1):
            slot = age % _MEMORY
            shares[slot] = _line_dot(moves, slot, scratch) / curvatures[slot]
            _add_line(scratch, -shares[slot], changes, slot)
        _precondition(inverse, diagonal, scratch, direction)
        for age in range(oldest, remembered):
            slot = age % _MEMORY
            share = shares[slot] - _line_dot(changes, slot, direction) / curvatures[slot]
            _add_line(direction, share, moves, slot)

        slope = _dot(gradient, direction)  # about twice the loss that is still to be shed
        if not slope > tolerance * min(loss, 1.0):
            return weights, step
        _combine(previous, gradient, 0.0, gradient)
        length = 1.0
        while True:
            _combine(trial, weights, -length, direction)
            new_loss = _objective(problem, trial, residuals, row_curvature, gradient)
            if new_loss < loss - 1e-4 * length * slope:
                break
            if not length * slope > 1e-14 * loss:  # rounding hides any further gain
                return weights, step
            length *= max(0.1, 0.5 * length * slope / (new_loss - loss + length * slope))

        slot, curvature = remembered % _MEMORY, fill(0.0, STEP)
        for i in range(0, weights.size, STEP):
            move = load(direction, i, STEP) * -length
            change = load(gradient, i, STEP) - load(previous, i, STEP)
            store(moves, (slot, i), move)
            store(changes, (slot, i), change)
            store(weights, i, load(trial, i, STEP))
            curvature = multiply_add(move, change, curvature)
        loss, curvatures[slot] = new_loss, sum_of(curvature)
        remembered = remembered + 1 if curvatures[slot] > 0 else 0
    return weights, max_steps


@compiled
def _objective(problem: Problem, weights: Floats, residuals: Floats, row_curvature: Floats, gradient: Floats) -> float:
    """The penalised loss. Also fills in its gradient and each row's curvature."""
    dense, sparse = problem.dense, problem.sparse
    n_lines, width = weights.shape
    _multiply(weights, dense, residuals)
    for line in range(n_lines):
        for j in range(len(sparse)):
            for i in range(sparse.shape[1]):
                if sparse[j, i] >= 0:
                    residuals[line, i] += weights[line, sparse[j, i]]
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
    for line in range(n_lines):
        _add_dots(residuals, line, dense, len(dense), gradient, line)
        for j in range(len(sparse)):
            for i in range(sparse.shape[1]):
                if sparse[j, i] >= 0:
                    gradient[line, sparse[j, i]] += residuals[line, i]
    return loss + 0.5 * sum_of(penalty)


@compiled
def _cross_entropy(problem: Problem, scores: Floats, row_curvature: Floats) -> float:
    """The loss of these scores, which are replaced by the row's weight times probability minus truth."""
    n_lines = len(scores)
    margins = fill(0.0, STEP)
    totals = fill(1.0, STEP)
    logs = 0.0
    for i in range(0, len(problem.labels), STEP):
        label = load(problem.labels, i, STEP)
        weight = load(problem.row_weights, i, STEP)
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
        if problem.is_weighted:
            store(row_curvature, i, total)  # borrowed, to reach single lanes
            for row in range(i, i + STEP):
                logs += problem.row_weights[row] * np.log(row_curvature[row])
        else:
            totals = totals * where(label > -1, total, 1.0)
            if i % (8 * STEP) == 7 * STEP:  # one logarithm serves 64 rows, whose product cannot overflow
                logs += np.log(product_of(totals))
                totals = fill(1.0, STEP)
        store(row_curvature, i, greater(1.0 - squares * share * share, 0.0) * (1 / n_lines) * weight)
    return sum_of(margins) + logs + np.log(product_of(totals))


@compiled
def _exp(power: Vector) -> Vector:
    """e to a power of at most 0, to 12 digits. Tiny results are raised so that their squares stay normal."""
    return exp(greater(power, -300.0), _EXP_SERIES)


@compiled
def _build_preconditioner(problem: Problem, row_curvature: Floats, inverse: Floats, diagonal: Floats) -> None:
    """Invert `X' diag(h) X + ridge * I`: in full for the features of `inverse`, else by its diagonal."""
    dense, sparse, block = problem.dense, problem.sparse, len(inverse)
    weighted = np.empty((1, dense.shape[1]))
    for j in range(block):
        for i in range(0, dense.shape[1], STEP):
            store(weighted, i, load(dense, (j, i), STEP) * load(row_curvature, i, STEP))
        for other in range(0, inverse.shape[1], STEP):
            store(inverse, (j, other), fill(0.0, STEP))
        _add_dots(weighted, 0, dense, j + 1, inverse, j)
        for other in range(j):
            inverse[other, j] = inverse[j, other]
        inverse[j, j] = inverse[j, j] * (1 + 1e-10) + problem.ridge * (1.0 if j else 1e-6)
    _invert(inverse)

    for j in range(block, len(diagonal)):
        diagonal[j] = problem.ridge
    for j in range(block, len(dense)):
        for i in range(dense.shape[1]):
            diagonal[j] += row_curvature[i] * dense[j, i] * dense[j, i]
    for j in range(len(sparse)):
        for i in range(sparse.shape[1]):
            if sparse[j, i] >= 0:
                diagonal[sparse[j, i]] += row_curvature[i]
    for j in range(block, len(diagonal)):
        diagonal[j] = 1 / diagonal[j]


@compiled
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan elimination in place. A positive definite matrix needs no exchange of lines."""
    size, width = matrix.shape
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for j in range(0, width, STEP):
            store(matrix, (pivot, j), load(matrix, (pivot, j), STEP) * scale)
        for line in range(size):
            if line != pivot:
                factor = -matrix[line, pivot]
                for j in range(0, width, STEP):
                    old = load(matrix, (line, j), STEP)
                    store(matrix, (line, j), multiply_add(factor, load(matrix, (pivot, j), STEP), old))
                matrix[line, pivot] = factor * scale


@compiled
def _precondition(inverse: Floats, diagonal: Floats, vector: Floats, out: Floats) -> None:
    _multiply(vector, inverse, out)
    for j in range(0, len(diagonal), STEP):
        total = fill(0.0, STEP)
        for line in range(len(out)):
            solved = load(vector, (line, j), STEP) * load(diagonal, j, STEP)
            if j < inverse.shape[1]:
                solved += load(out, (line, j), STEP)
            store(out, (line, j), solved)
            total += solved
        for line in range(len(out)):
            store(out, (line, j), load(out, (line, j), STEP) + total)


@compiled
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    """The matrix product of the first `len(right)` entries of each line of `left`, and `right`."""
    for line in range(len(left)):
        for j in range(0, len(right), 4):
            a, b, c, d = left[line, j], left[line, j + 1], left[line, j + 2], left[line, j + 3]
            for i in range(0, right.shape[1], STEP):
                total = load(out, (line, i), STEP) if j else fill(0.0, STEP)
                total = multiply_add(a, load(right, (j, i), STEP), total)
                total = multiply_add(b, load(right, (j + 1, i), STEP), total)
                total = multiply_add(c, load(right, (j + 2, i), STEP), total)
                store(out, (line, i), multiply_add(d, load(right, (j + 3, i), STEP), total))


@compiled
def _add_dots(left: Floats, line: int, right: Floats, count: int, out: Floats, out_line: int) -> None:
    """Add the dot products of `left[line]` with the first `count` lines of `right`, taken four at a time."""
    for j in range(0, count, 4):
        a = b = c = d = fill(0.0, STEP)
        for i in range(0, right.shape[1], STEP):
            factor = load(left, (line, i), STEP)
            a = multiply_add(factor, load(right, (j, i), STEP), a)
            b = multiply_add(factor, load(right, (j + 1, i), STEP), b)
            c = multiply_add(factor, load(right, (j + 2, i), STEP), c)
            d = multiply_add(factor, load(right, (j + 3, i), STEP), d)
        out[out_line, j] += sum_of(a)
        out[out_line, j + 1] += sum_of(b)
        out[out_line, j + 2] += sum_of(c)
        out[out_line, j + 3] += sum_of(d)


@compiled
def _dot(left: Floats, right: Floats) -> float:
    return _line_dot(left, 0, right)


@compiled
def _line_dot(lines: Floats, line: int, vector: Floats) -> float:
    total = fill(0.0, STEP)
    for i in range(0, vector.size, STEP):
        total = multiply_add(load(lines, (line, i), STEP), load(vector, i, STEP), total)
    return sum_of(total)


@compiled
def _add_line(vector: Floats, factor: float, lines: Floats, line: int) -> None:
    for i in range(0, vector.size, STEP):
        store(vector, i, multiply_add(factor, load(lines, (line, i), STEP), load(vector, i, STEP)))


@compiled
def _combine(out: Floats, base: Floats, factor: float, other: Floats) -> None:
    for i in range(0, out.size, STEP):
        store(out, i, multiply_add(factor, load(other, i, STEP), load(base, i, STEP)))
