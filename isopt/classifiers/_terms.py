"""The terms of a linear model: one for each numeric attribute, and one for each level of a nominal one."""

import numpy as np

from isopt._types import Floats, Ints
from isopt.data._encoding import Schema


def first_terms(n_levels: Ints) -> Ints:
    """Where each attribute's terms start, and then their number."""
    return np.concatenate([[0], np.cumsum(np.maximum(n_levels, 1))])


def term_names(schema: Schema) -> list[str]:
    names = []
    for name, levels in zip(schema.names, schema.levels, strict=True):
        names += [f"{name}={level}" for level in levels] if levels else [name]
    return names


def attribute_parts(values: Floats, n_levels: Ints, means: Floats, coefficients: Floats) -> Floats:
    """What each attribute adds to each line of coefficients, as rows x lines x attributes. A missing value adds 0."""
    nominal = n_levels > 0
    missing = np.isnan(values)
    terms = first_terms(n_levels)[:-1] + np.where(nominal & ~missing, values, 0).astype(int)
    amounts = np.where(missing, 0.0, np.where(nominal, 1.0, values - means))
    return (coefficients[:, terms] * amounts).transpose(1, 0, 2)
