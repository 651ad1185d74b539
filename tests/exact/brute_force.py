"""The four objectives, written out literally, and their optima over every subset."""

import itertools
import math

import numpy as np


def errors(distances, y, rows):
    """Of equally near rows the earlier one decides."""
    rows = np.asarray(rows)
    return y[rows[distances[:, rows].argmin(axis=1)]] != y


def objective(formulation, distances, y, rows, radius=None, weights=None):
    rows = list(rows)
    weights = np.ones(len(distances)) if weights is None else weights
    if formulation == "medoids":
        return weights @ distances[:, rows].min(axis=1)
    if formulation == "nearest-neighbor":
        return weights @ errors(distances, y, rows)
    if formulation == "consistent":
        return math.inf if errors(distances, y, rows).any() else len(rows)
    inside = distances[:, rows] < radius
    own = y[:, None] == y[rows]
    return weights @ (~(inside & own).any(axis=1) + (inside & ~own).sum(axis=1)) + len(rows) / len(y)


def subsets(n_rows, most):
    return itertools.chain.from_iterable(itertools.combinations(range(n_rows), size) for size in range(1, most + 1))


def optimum(formulation, distances, y, most, allows=lambda rows: True, **more):
    feasible = (rows for rows in subsets(len(distances), most) if allows(list(rows)))
    return min((objective(formulation, distances, y, rows, **more) for rows in feasible), default=math.inf)
