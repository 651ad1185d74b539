"""Where a model errs: by class, by group, and in its probabilities. Rates follow the rows' weights."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from isopt.core import Array, Floats
from isopt.data import TrainingSet
from isopt.report._attributes import MISSING
from isopt.scoring import Predictions

_Z = 1.96
_MOST_BINS = 10
_BIN_ROWS = 30
_FEW_VALUES = 12  # a numeric group column with more is cut at its quartiles


def class_in_focus(data: TrainingSet) -> Any:
    """Of two classes the rarer, whose rate is what people call the risk. Otherwise None."""
    if len(data.classes) != 2:
        return None
    return data.classes.tolist()[int(data.class_shares[1] <= data.class_shares[0])]


def error_rates(before: Predictions, after: Predictions, keys: pd.Series) -> pd.DataFrame:
    """A line for each key: its rows, both models' error rates, and a 95% interval for the kept rows' rate."""
    weights = _weights(after)
    table = _means(keys, weights, before=before.predicted != before.true, after=after.predicted != after.true)
    table["low"], table["high"] = _wilson(table["after"], table.pop("effective"))
    return table


def group_errors(before: Predictions, after: Predictions, column: pd.Series) -> pd.DataFrame:
    """A line for each group: its error rates, and the share of its rows that the kept rows' model puts in each class.

    With two classes, it also has that model's error rate within each. For numbers, it has mean absolute errors and the
    mean residual.
    """
    keys = _groups(column.reset_index(drop=True))
    weights = _weights(after)
    if after.targets.is_numeric:
        residuals = after.true - after.predicted
        errors = {"before": abs(before.true - before.predicted), "after": abs(residuals), "residual": residuals}
        return _means(keys, weights, **errors).drop(columns="effective")
    table = error_rates(before, after, keys)
    for label in after.classes.tolist() if len(after.classes) == 2 else ():
        within = _means(keys, weights * (after.true == label), rate=after.predicted != after.true)
        table[f"among {label}"] = within["rate"]
    decisions = {f"predicted {label}": after.predicted == label for label in after.classes.tolist()}
    return table.join(_means(keys, weights, **decisions)[list(decisions)])


def reliability(calibrated: Predictions, focus: Any) -> pd.DataFrame:
    """Rows in bands of like probability: of the class in focus, or else of each row's likeliest class."""
    probabilities = np.asarray(calibrated.probabilities)
    classes = calibrated.classes.tolist()
    column = probabilities.argmax(axis=1) if focus is None else np.full(len(calibrated), classes.index(focus))
    stated = probabilities[np.arange(len(calibrated)), column]
    n_bins = int(np.clip(len(stated) // _BIN_ROWS, 1, _MOST_BINS))
    band = pd.Series(np.searchsorted(np.quantile(stated, np.linspace(0, 1, n_bins + 1)[1:-1]), stated))
    table = _means(band, _weights(calibrated), stated=stated, observed=calibrated.targets.labels == column)
    table["low"], table["high"] = _wilson(table["observed"], table.pop("effective"))
    return table.reset_index(drop=True)


def confusion(predictions: Predictions, classes: Array) -> pd.DataFrame:
    """Counts of rows. A prediction that is no class, such as a radius classifier's outlier label, is left out."""
    names = pd.Index(classes)
    known = predictions.responses["labels"] >= 0
    cells = names.get_indexer(predictions.true[known]), names.get_indexer(predictions.predicted[known])
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, cells, 1)
    return pd.DataFrame(counts, names.rename("actual"), names.rename("predicted"))


def _groups(column: pd.Series) -> pd.Series:
    """Each row's group, as categories of text that keep the order of the values."""
    if types.is_numeric_dtype(column) and column.nunique() > _FEW_VALUES:
        numbers = column.astype(float)
        band = np.searchsorted(numbers.quantile([0.25, 0.5, 0.75]), numbers)
        spans = numbers.groupby(np.where(numbers.isna(), np.nan, band)).agg(["min", "max"])
        names = {key: f"{low:.10g} to {high:.10g}" for key, low, high in spans.itertuples()}
        values = pd.Series(band).where(numbers.notna())
    else:
        values = column.astype("category")
        names = {level: str(level) for level in values.cat.categories}
    order = list(dict.fromkeys([*names.values(), MISSING]))
    return pd.Series(pd.Categorical(values.astype(object).map(names).fillna(MISSING), order))


def _weights(predictions: Predictions) -> Floats:
    return np.ones(len(predictions)) if predictions.weights is None else predictions.weights


def _means(keys: pd.Series, weights: Floats, **values: Array) -> pd.DataFrame:
    """The weighted means for each key. `effective` is the number of equally weighted rows that would be as precise."""
    weighted = {name: weights * line for name, line in values.items()}
    sums = pd.DataFrame(weighted | {"weight": weights, "square": weights**2}).groupby(keys, observed=True)
    totals = sums.sum()
    table = totals[list(values)].div(totals["weight"], axis=0)
    table.insert(0, "rows", sums.size())
    return table.assign(effective=totals["weight"] ** 2 / totals["square"])


def _wilson(rate: pd.Series, n: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Wilson's 95% interval for a rate among n rows."""
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * ((rate * (1 - rate)).clip(lower=0) / n + _Z**2 / (4 * n**2)) ** 0.5 / (1 + _Z**2 / n)
    return (centre - margin).clip(0, rate), (centre + margin).clip(rate, 1)
