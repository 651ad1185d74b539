"""Totals worked out with pandas alone."""

import numpy as np
import pandas as pd


def as_numbers(table):
    """The standardised numbers with 0 where one is missing, and a 0 or 1 for each level and for being missing."""
    numbers = table.select_dtypes("number")
    standardised = ((numbers - numbers.mean()) / numbers.std().replace(0, 1)).fillna(0)
    levels = [pd.get_dummies(table[name], dummy_na=True) for name in table.columns.difference(numbers.columns)]
    return pd.concat([standardised, numbers.isna(), *levels], axis=1).to_numpy(float)


def errors(selector, table, weights=None):
    """How far the kept rows' totals are from the table's, for each unit of its weight."""
    weights = np.ones(len(table)) if weights is None else weights
    values = np.column_stack([np.ones(len(table)), as_numbers(table)])
    return abs(selector.sample_weight_ @ values[selector.sample_indices_] - weights @ values) / weights.sum()
