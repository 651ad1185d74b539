"""HEOM and the neighbour vote, straight from their definitions and in exact arithmetic."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd


def random_table(rng, n_rows):
    """Few distinct values, so that ties and duplicates abound: tenths, integers, text and missing values."""
    kinds = {
        "tenths": rng.integers(7, size=n_rows) / 10,
        "whole": rng.integers(4, size=n_rows).astype(float),
        "wide": rng.integers(40, size=n_rows).astype(float),
        "constant": np.full(n_rows, 2.0),
        "text": rng.choice(["a", "b", "c"], size=n_rows),
    }
    X = pd.DataFrame({name: kinds[name] for name in rng.permutation(list(kinds))[: rng.integers(1, 6)]})
    first = X.iloc[:, 0].rank(method="dense").to_numpy(int)
    n_classes = rng.integers(1, 5)
    y = np.where(rng.random(n_rows) < 0.7, first * n_classes // (first.max() + 1), rng.integers(n_classes, size=n_rows))
    return X.mask(rng.random(X.shape) < rng.choice([0, 0.15])), y


def squared_distances(X):
    total = np.zeros((len(X), len(X)), object)
    for name, column in X.items():
        values = [None if pd.isna(v) else v if name == "text" else round(10 * v) for v in column]
        known = [value for value in values if value is not None]
        span = max(known) - min(known) if known and name != "text" else 0
        for i, a in enumerate(values):
            for j, b in enumerate(values):
                if a is None or b is None:
                    total[i, j] += 1
                elif a != b:
                    total[i, j] += 1 if name == "text" else Fraction(a - b, span) ** 2
    return total


def orderings(distances):
    """For each row, all rows from nearest to farthest, with ties in row order."""
    return [sorted(range(len(line)), key=line.__getitem__) for line in distances]


def vote(neighbours, y, weights=None):
    tally = Counter()
    for row in neighbours:
        tally[y[row]] += 1 if weights is None else weights[row]
    return next((y[row] for row in neighbours if tally[y[row]] == max(tally.values())), -1)
