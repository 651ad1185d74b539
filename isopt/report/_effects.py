"""What each attribute does to a prediction, found by changing it alone in a typical row.

This sees through any Pipeline to the table's own levels and units. It is exact for a model that adds up its attributes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from isopt.core import Data, Floats, Ints
from isopt.data import TrainingSet, as_frame, like, take_rows
from isopt.report._attributes import Attributes
from isopt.report._estimators import Unwrapped

_MOST_LEVELS = 50  # of an attribute, the commonest
_MOST_ATTRIBUTES = 1_000
_COLUMNS = ["attribute", "change", "class", "against", "before", "after", "weight"]


@dataclass(frozen=True)
class _Probe:
    """The rows whose values of one attribute are tried. The first is the reference."""

    name: str
    rows: Ints
    values: Any
    shares: Floats | None = None  # of the levels among all rows; None for a number
    deviation: float = 0.0


def effects(before: Any, after: Any, data: TrainingSet, attributes: Attributes, reference: Any) -> pd.DataFrame:
    """Odds ratios against the class `reference`, or changes in the predicted number, the weightiest attribute first.

    An attribute's `weight` is its share of the spread that all attributes give the scores of `after`.
    """
    probes = list(_probes(attributes))[:_MOST_ATTRIBUTES]
    if not probes:
        return pd.DataFrame(columns=_COLUMNS)
    X = _probing_rows(data.X, probes)
    others = [None] if data.is_numeric else [label for label in data.classes.tolist() if label != reference]
    scores = np.array([_scores(model, X, others, reference) for model in (before, after)])
    ends = np.cumsum([len(probe.rows) for probe in probes])
    lines = []
    spreads = {}
    for probe, own in zip(probes, np.split(scores, ends[:-1], axis=1), strict=True):
        changes, spread = (_of_number if probe.shares is None else _of_levels)(probe, own - own[:, :1])
        spreads[probe.name] = float(np.sqrt(np.nansum(spread**2)))
        for at, label in enumerate(others):
            lines += [(probe.name, words, label, reference, *amounts[:, at]) for words, amounts in changes.items()]
    table = pd.DataFrame(lines, columns=_COLUMNS[:-1])
    table["weight"] = table["attribute"].map(spreads) / (sum(spreads.values()) or 1)
    if not data.is_numeric:
        table[["before", "after"]] = np.exp(table[["before", "after"]].clip(-700, 700))
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _probes(attributes: Attributes) -> Iterator[_Probe]:
    for name, column in attributes.numeric.items():
        known = column.dropna().sort_values()
        if known.nunique() > 1:
            tried = pd.concat([_quartiles(known), known.iloc[[0, -1, len(known) // 2]]])
            yield _Probe(str(name), tried.index.to_numpy(), tried.to_numpy(), deviation=known.std())
    for name, column in attributes.nominal.items():
        counts = column.value_counts().head(_MOST_LEVELS)
        if len(counts) > 1:
            rows = np.array([(column == level).to_numpy().argmax() for level in counts.index])
            yield _Probe(str(name), rows, counts.index.tolist(), counts.to_numpy() / counts.sum())


def _quartiles(ordered: pd.Series) -> pd.Series:
    """The lower and the upper. Where one value fills both, they are those of the distinct values."""
    quarter = len(ordered) // 4
    found = ordered.iloc[[quarter, -1 - quarter]]
    return found if found.nunique() > 1 else _quartiles(ordered.drop_duplicates())


def _probing_rows(X: Data, probes: list[_Probe]) -> Data:
    """Copies of a row of medians and commonest levels, each with one value changed. Every value is one of X's."""
    names = [f"x{j}" for j in range(X.shape[1])] if sparse.issparse(X) else list(map(str, as_frame(X).columns))
    positions = pd.Index(names).get_indexer([probe.name for probe in probes])
    tried = np.concatenate([probe.rows for probe in probes])
    changed = np.repeat(positions, [len(probe.rows) for probe in probes])
    lines = np.arange(len(tried))
    if sparse.issparse(X):  # whose typical row is empty
        values = take_rows(X, tried).multiply(
            type(X)((np.ones(len(tried)), (lines, changed)), (len(tried), X.shape[1]))
        )
        return values.tocsr()
    sources = np.zeros((len(tried), len(names)), int)
    sources[:, positions] = [probe.rows[-1 if probe.shares is None else 0] for probe in probes]
    sources[lines, changed] = tried
    frame = as_frame(X)
    columns = [frame.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(sources.T)]
    return like(X, pd.concat(columns, axis=1))


def _scores(model: Any, X: Data, others: list[Any], reference: Any) -> Floats:
    """Rows x others: the log odds against the reference class, or the predicted number. NaN for a lost class."""
    if reference is None:
        return np.reshape(model.predict(X), (-1, 1)).astype(float)
    parts = Unwrapped.of(model)
    if isinstance(parts.final, LogisticRegression):  # whose probabilities round to 0 and 1
        decisions = parts.final.decision_function(parts.prepared(X))
        logs = np.column_stack([np.zeros(X.shape[0]), decisions])[:, -len(parts.final.classes_) :]
    else:
        logs = np.log(np.clip(parts.final.predict_proba(parts.prepared(X)), 1e-300, 1))
    by_class = pd.DataFrame(logs, columns=parts.final.classes_).reindex(columns=[reference, *others]).to_numpy()
    return by_class[:, 1:] - by_class[:, :1]


def _of_levels(probe: _Probe, scores: Floats) -> tuple[dict[str, Floats], Floats]:
    """`scores` is models x probes x classes, from the reference. Gives each change in words, and the spread."""
    reference, *others = probe.values
    changes = {f"{level} against {reference}": scores[:, at] for at, level in enumerate(others, 1)}
    centred = scores[1] - np.average(scores[1], axis=0, weights=probe.shares)
    return changes, np.average(centred**2, axis=0, weights=probe.shares) ** 0.5


def _of_number(probe: _Probe, scores: Floats) -> tuple[dict[str, Floats], Floats]:
    """Per round step if the scores follow a line, and else from the lower quartile to the upper."""
    rises = probe.values - probe.values[0]
    slopes = scores[:, 1] / rises[1]
    spread = abs(slopes[1]) * probe.deviation
    on_line = slopes[:, None] * rises[:, None]
    is_linear = np.allclose(scores, on_line, rtol=1e-4, atol=1e-7 * np.abs(np.nan_to_num(scores)).max(), equal_nan=True)
    if is_linear and len(set(probe.values)) > 2:
        step = _round_step(probe.deviation, is_whole=not (probe.values % 1).any())
        return {f"{step:,.10g} more": slopes * step}, spread
    return {f"{probe.values[1]:,.10g} against {probe.values[0]:,.10g}": scores[:, 1]}, spread


def _round_step(deviation: float, is_whole: bool) -> float:
    """The nearest of 1, 2 and 5 times a power of ten."""
    steps = 10 ** np.floor(np.log10(deviation)) * np.array([1, 2, 5, 10])
    step = float(steps[abs(np.log(steps / deviation)).argmin()])
    return max(step, 1.0) if is_whole else step
