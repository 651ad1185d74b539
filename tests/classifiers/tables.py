"""Small mixed tables for the tests of the parametric learners."""

import numpy as np
import pandas as pd

from isopt.classifiers import KernelData
from isopt.data._encoding import Schema


def table(n_rows, n_classes, n_numeric, n_levels, seed=0):
    """Correlated numbers on varied scales, and text with these numbers of levels; a tenth is missing."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    numbers = rng.normal(size=(n_classes, n_numeric))[y] + rng.normal(size=(n_rows, n_numeric))
    X = pd.DataFrame((numbers + rng.normal(size=(n_rows, 1))) * 10 ** rng.uniform(-3, 3, n_numeric))
    for count in n_levels:
        levels = np.where(rng.random(n_rows) < 0.3, y % count, rng.integers(count, size=n_rows))
        X[X.shape[1]] = [f"level {level}" for level in levels]
    return X.mask(rng.random(X.shape) < 0.1).add_prefix("x"), y


def numeric_table(n_rows, n_numeric, n_levels, seed=0):
    """Such a table with a number for its target."""
    X, y = table(n_rows, 5, n_numeric, n_levels, seed)
    return X, y + np.random.default_rng(seed).normal(size=n_rows)


def kernel_data(X, y, weights=None):
    """The table's rows as both the training rows and the queries. Fractions in `y` make it a numeric target."""
    schema = Schema.of(X)
    values = schema.encode(X)
    if y.dtype.kind == "f":
        return KernelData(values, y, 0, schema.n_levels, values, weights=weights)
    return KernelData(values, y.astype(np.int32), int(y.max()) + 1, schema.n_levels, values, weights=weights)
