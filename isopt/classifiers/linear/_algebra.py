"""Products with a design matrix, and the preconditioner that the linear models' solvers share."""

import numpy as np

from isopt.classifiers.linear._design import MAX_BLOCK, Design
from isopt.classifiers.simd import STEP, fill, load, multiply_add, padded, store, sum_of
from isopt.core import Floats, allocation_free, inner


@allocation_free
def score_rows(design: Design, weights: Floats, out: Floats) -> None:
    """Compute `out = weights @ X'`, with a line for each line of weights."""
    sparse = design.sparse
    _multiply(weights, design.dense, out)
    for line in range(len(weights)):
        for j in range(len(sparse)):
            for i in range(sparse.shape[1]):
                if sparse[j, i] >= 0:
                    out[line, i] += weights[line, sparse[j, i]]


@allocation_free
def add_rows(design: Design, amounts: Floats, out: Floats) -> None:
    """Compute `out += amounts @ X`, with a line for each line of amounts."""
    sparse = design.sparse
    for line in range(len(amounts)):
        _add_dots(amounts, line, design.dense, len(design.dense), out, line)
        for j in range(len(sparse)):
            for i in range(sparse.shape[1]):
                if sparse[j, i] >= 0:
                    out[line, sparse[j, i]] += amounts[line, i]


@inner
def empty_preconditioner(design: Design) -> tuple[Floats, Floats]:
    """Allocate the inverse: a full block for the dense features, and a diagonal for the others."""
    block = len(design.dense) if len(design.dense) <= MAX_BLOCK else 0
    return np.zeros((block, padded(block, STEP))), np.zeros(design.width)


@inner
def build_preconditioner(
    design: Design, row_curvature: Floats, ridge: float, inverse: Floats, diagonal: Floats
) -> None:
    """Invert `X' diag(h) X + ridge * I`: in full for the features of `inverse`, else by its diagonal."""
    dense = design.dense
    sparse = design.sparse
    block = len(inverse)
    weighted = np.zeros((1, dense.shape[1]))
    for j in range(block):
        for i in range(0, dense.shape[1], STEP):
            store(weighted, i, load(dense, (j, i), STEP) * load(row_curvature, i, STEP))
        for other in range(0, inverse.shape[1], STEP):
            store(inverse, (j, other), fill(0.0, STEP))
        _add_dots(weighted, 0, dense, j + 1, inverse, j)
        for other in range(j):
            inverse[other, j] = inverse[j, other]
        inverse[j, j] = inverse[j, j] * (1 + 1e-10) + ridge * (1.0 if j else 1e-6)
    _invert(inverse)

    for j in range(block, len(diagonal)):
        diagonal[j] = ridge
    for j in range(block, len(dense)):
        for i in range(dense.shape[1]):
            diagonal[j] += row_curvature[i] * dense[j, i] * dense[j, i]
    for j in range(len(sparse)):
        for i in range(sparse.shape[1]):
            if sparse[j, i] >= 0:
                diagonal[sparse[j, i]] += row_curvature[i]
    for j in range(block, len(diagonal)):
        diagonal[j] = 1 / diagonal[j]


@allocation_free
def _invert(matrix: Floats) -> None:
    """Invert by Gauss-Jordan elimination in place. A positive definite matrix needs no exchange of lines."""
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


@allocation_free
def precondition(inverse: Floats, diagonal: Floats, vector: Floats, out: Floats) -> None:
    """Multiply each line of `vector` by the inverse."""
    _multiply(vector, inverse, out)
    for line in range(len(out)):
        for j in range(0, len(diagonal), STEP):
            solved = load(vector, (line, j), STEP) * load(diagonal, j, STEP)
            if j < inverse.shape[1]:
                solved += load(out, (line, j), STEP)
            store(out, (line, j), solved)


@allocation_free
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    """Write the matrix product of the first `len(right)` entries of each line of `left`, and `right`."""
    for line in range(len(left)):
        for j in range(0, len(right), 4):
            a = left[line, j]
            b = left[line, j + 1]
            c = left[line, j + 2]
            d = left[line, j + 3]
            for i in range(0, right.shape[1], STEP):
                total = load(out, (line, i), STEP) if j else fill(0.0, STEP)
                total = multiply_add(a, load(right, (j, i), STEP), total)
                total = multiply_add(b, load(right, (j + 1, i), STEP), total)
                total = multiply_add(c, load(right, (j + 2, i), STEP), total)
                store(out, (line, i), multiply_add(d, load(right, (j + 3, i), STEP), total))


@allocation_free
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


@allocation_free
def dot(left: Floats, right: Floats) -> float:
    return line_dot(left, 0, right)


@allocation_free
def line_dot(lines: Floats, line: int, vector: Floats) -> float:
    """Return `lines[line] @ vector`."""
    total = fill(0.0, STEP)
    for i in range(0, vector.size, STEP):
        total = multiply_add(load(lines, (line, i), STEP), load(vector, i, STEP), total)
    return sum_of(total)


@allocation_free
def add_line(vector: Floats, factor: float, lines: Floats, line: int) -> None:
    """Compute `vector += factor * lines[line]`."""
    for i in range(0, vector.size, STEP):
        store(vector, i, multiply_add(factor, load(lines, (line, i), STEP), load(vector, i, STEP)))


@allocation_free
def combine(out: Floats, base: Floats, factor: float, other: Floats) -> None:
    """Compute `out = base + factor * other`."""
    for i in range(0, out.size, STEP):
        store(out, i, multiply_add(factor, load(other, i, STEP), load(base, i, STEP)))
