"""What each attribute does to a prediction, found by changing it alone in a row.

This sees through any Pipeline to the table's own levels and units. It is exact for a model that adds up its attributes.
A changed row may be impossible, such as one that ends before it starts. If a Pipeline refuses it, nothing is found.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from isopt.core import Array, Data, Floats, Ints
from isopt.data import TrainingSet, as_frame, as_in_training, like, sample_rows, take_rows
from isopt.report._attributes import Attributes
from isopt.report._estimators import Unwrapped, adds_attributes, count_leaves

_MOST_LEVELS = 50  # of an attribute, the commonest
_MOST_ATTRIBUTES = 1_000
_MOST_ROWS = 1_000  # real rows in which an attribute is changed
_FEWEST_ROWS = 30
_MOST_CELLS = 3 * 10**7  # of changed rows, in one analysis
_CHUNK_CELLS = 4 * 10**6  # the same at one time
_SPARSE_WIDTH = 100  # the fewest cells that a sparse row counts as, since some learners make it dense
_MOST_COMPARISONS = 5 * 10**8  # of a changed row with a training row, for a model such as kNN that makes them
_TRIED_LEVELS = 6  # of an attribute, the commonest, in the search for distortions

# An effect is distorted when it is of some size, and differs by this much from that under all rows.
_LEAST_SHIFT = 0.05  # of all rows, or of a numeric target's standard deviation
_LEAST_DISTORTION = 0.2  # of the rows that get the decision at either value, or of that standard deviation

_DISTORTION_COLUMNS = [
    *("attribute", "start", "end", "decision", "kind"),
    *("before_start", "before_end", "after_start", "after_end", "difference"),
]
_COLUMNS = ["attribute", "change", "class", "against", "before", "after", "weight"]


@dataclass(frozen=True)
class _Probe:
    """The values of one attribute that are tried, and a row of the table that has each. The first is the reference."""

    name: str
    position: int  # of the column in X
    rows: Ints
    values: Any
    deviation: float | None = None  # the standard deviation of a number; None for levels


def effects(before: Any, after: Any, data: TrainingSet, attributes: Attributes, reference: Any) -> pd.DataFrame:
    """Odds ratios against the class `reference`, or changes in the predicted number, the weightiest attribute first.

    An attribute's `weight` is its share of what all attributes contribute to the scores of `after`, on real rows.
    """
    probes = _probes(attributes, data.X)
    if not probes:
        return pd.DataFrame(columns=_COLUMNS)
    X = _typical_rows(data.X, probes)
    others = [None] if data.is_numeric else [label for label in data.classes.tolist() if label != reference]
    try:
        scores = np.array([_scores(model, X, others, reference) for model in (before, after)])
        contributions = _contributions(partial(_scores, after, others=others, reference=reference), data, probes)
    except ValueError:  # the model refuses a changed row
        return pd.DataFrame(columns=_COLUMNS)
    ends = np.cumsum([len(probe.rows) for probe in probes])
    lines = []
    for probe, own in zip(probes, np.split(scores, ends[:-1], axis=1), strict=True):
        changes = (_of_levels if probe.deviation is None else _of_number)(probe, own - own[:, :1])
        for at, label in enumerate(others):
            lines += [(probe.name, words, label, reference, *amounts[:, at]) for words, amounts in changes.items()]
    table = pd.DataFrame(lines, columns=_COLUMNS[:-1])
    table["weight"] = table["attribute"].map(contributions / (contributions.sum() or 1))
    if not data.is_numeric:
        table[["before", "after"]] = np.exp(table[["before", "after"]].clip(-700, 700))
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def distortions(before: Any, after: Any, data: TrainingSet, attributes: Attributes) -> pd.DataFrame:
    """The attributes whose effect on real rows' predictions selection flips or greatly enlarges, the worst first.

    Each attribute is set to one value in all of the rows, and then to another. Decisions are compared, and not odds,
    because a model of few rows is surer of everything. For a numeric target, the mean predictions are compared.
    """
    changes = [
        (probe, at)
        for probe in _probes(attributes, data.X)
        for at in range(1, 2 if probe.deviation is not None else min(len(probe.rows), _TRIED_LEVELS))
    ]
    most_rows = _MOST_CELLS // _width(data.X)
    if not (adds_attributes(before) or count_leaves(after)):
        most_rows = min(most_rows, _MOST_COMPARISONS // len(data))
    lines = []
    if before is not after and 0 < 2 * len(changes) * _FEWEST_ROWS <= most_rows:
        sample = _real_rows(data, most_rows // (2 * len(changes)))
        settings = [(probe.position, donor) for probe, at in changes for donor in probe.rows[[0, at]]]
        with suppress(ValueError):  # the model refuses a changed row
            of_models = [_when_set(model.predict, data.X, sample, settings) for model in (before, after)]
            predictions = np.reshape(of_models, (2, len(changes), 2, len(sample))).swapaxes(0, 1)
            for (probe, at), own in zip(changes, predictions, strict=True):
                lines += [(probe.name, *probe.values[[0, at]], *found) for found in _distorted(own, data)]
    table = pd.DataFrame(lines, columns=_DISTORTION_COLUMNS).sort_values("difference", ascending=False, kind="stable")
    return table.drop_duplicates("attribute", ignore_index=True).drop(columns="difference")


def _distorted(predictions: Array, data: TrainingSet) -> Iterator[tuple[Any, ...]]:
    """The decisions on which one change has a distorted effect. `predictions` is models x values x rows."""
    for decision in [None] if data.is_numeric else data.classes.tolist():
        means = (predictions if data.is_numeric else predictions == decision).mean(axis=2)
        shifts = (means[:, 1] - means[:, 0]) / (data.labels.std() if data.is_numeric else 1)
        is_rare = not data.is_numeric and means.max(axis=1).min() * predictions.shape[2] < _FEWEST_ROWS
        if is_rare or abs(shifts[1]) < _LEAST_SHIFT:
            continue
        before, after = shifts if data.is_numeric else shifts / means.max(axis=1)
        is_flipped = before * after < 0 and abs(shifts[0]) >= _LEAST_SHIFT
        is_enlarged = abs(after) - abs(before) >= _LEAST_DISTORTION
        if data.is_numeric:  # a number has no ceiling, so its effect must also have grown by half
            is_enlarged &= abs(after) >= 1.5 * abs(before)
        if is_enlarged or (is_flipped and abs(after - before) >= _LEAST_DISTORTION):
            yield decision, "flipped" if is_flipped else "enlarged", *means.ravel(), abs(after - before)


def _contributions(score: Callable[[Data], Floats], data: TrainingSet, probes: list[_Probe]) -> pd.Series:
    """How far each attribute moves the score of a real row from where its mean contribution would, on average."""
    sample = _real_rows(data, _MOST_CELLS // (_width(data.X) * len(probes)))
    at_reference = _when_set(score, data.X, sample, [(probe.position, probe.rows[0]) for probe in probes])
    moves = score(take_rows(data.X, sample)) - at_reference
    centred = np.nan_to_num(moves - moves.mean(axis=1, keepdims=True))  # a lost class has no score
    return pd.Series(np.linalg.norm(centred, axis=2).mean(axis=1), [probe.name for probe in probes])


def _real_rows(data: TrainingSet, count: int) -> Ints:
    """About this many rows that stand for the table. With weights, they are drawn in proportion to those."""
    count = int(np.clip(count, _FEWEST_ROWS, _MOST_ROWS))
    rng = np.random.default_rng(0)
    if data.weights is None:
        return sample_rows(data.labels, count, rng)
    return rng.choice(len(data), count, p=data.weights / data.weights.sum())


def _width(X: Data) -> int:
    """The cells that one row counts as."""
    return max(X.nnz // X.shape[0], _SPARSE_WIDTH) if sparse.issparse(X) else X.shape[1]


def _probes(attributes: Attributes, X: Data) -> list[_Probe]:
    """For a number, its quartiles, extremes and median are tried. For levels, the commonest are."""
    names = [f"x{j}" for j in range(X.shape[1])] if sparse.issparse(X) else map(str, as_frame(X).columns)
    positions = {name: position for position, name in enumerate(names)}
    probes = []
    for name, column in attributes.numeric.items():
        known = column.dropna().sort_values()
        if known.nunique() > 1:
            tried = pd.concat([_low_and_high(known), known.iloc[[0, -1, len(known) // 2]]])
            probes.append(_Probe(str(name), positions[name], tried.index.to_numpy(), tried.to_numpy(), known.std()))
    for name, column in attributes.nominal.items():
        counts = column.value_counts().head(_MOST_LEVELS)
        if len(counts) > 1:
            rows = np.array([(column == level).to_numpy().argmax() for level in counts.index])
            probes.append(_Probe(str(name), positions[name], rows, counts.index.to_numpy(object)))
    return probes[:_MOST_ATTRIBUTES]


def _low_and_high(ordered: pd.Series) -> pd.Series:
    """The quartiles. Where one value fills both, as 0 does in a count, they are it and the median of the others."""
    quarter = len(ordered) // 4
    quartiles = ordered.iloc[[quarter, -1 - quarter]]
    if quartiles.nunique() > 1:
        return quartiles
    others = ordered[ordered != quartiles.iloc[0]]
    return pd.concat([quartiles.iloc[:1], others.iloc[[len(others) // 2]]]).sort_values()


def _typical_rows(X: Data, probes: list[_Probe]) -> Data:
    """Copies of a row of medians and commonest levels, each with one value changed. Every value is one of X's."""
    donors = np.concatenate([probe.rows for probe in probes])
    positions = np.repeat([probe.position for probe in probes], [len(probe.rows) for probe in probes])
    if sparse.issparse(X):  # whose typical row is empty
        return _one_cell_each(take_rows(X, donors), positions)
    sources = np.zeros((len(donors), X.shape[1]), int)
    for probe in probes:
        sources[:, probe.position] = probe.rows[0 if probe.deviation is None else -1]
    sources[np.arange(len(donors)), positions] = donors
    return _gathered(X, sources)


def _when_set(respond: Callable[[Data], Array], X: Data, sample: Ints, settings: list[tuple[int, int]]) -> Array:
    """Settings x rows x outputs: how a model responds to the sampled rows when one attribute is set to one value.

    A setting is the attribute's position, and a donor row that has the value.
    """
    rows = np.tile(sample, len(settings))
    positions, donors = np.repeat(settings, len(sample), axis=0).T
    size = max(_CHUNK_CELLS // X.shape[1], _MOST_ROWS)
    chunks = (slice(start, start + size) for start in range(0, len(rows), size))
    responses = [respond(_changed_rows(X, rows[chunk], positions[chunk], donors[chunk])) for chunk in chunks]
    return np.concatenate(responses).reshape(len(settings), len(sample), -1)


def _changed_rows(X: Data, rows: Ints, positions: Ints, donors: Ints) -> Data:
    """Copies of these rows, in each of which the attribute at one position takes the value that a donor row has."""
    if sparse.issparse(X):
        copies = take_rows(X, rows)
        return copies - _one_cell_each(copies, positions) + _one_cell_each(take_rows(X, donors), positions)
    sources = rows[:, None].repeat(X.shape[1], axis=1)
    sources[np.arange(len(rows)), positions] = donors
    return _gathered(X, sources)


def _one_cell_each(X: Data, positions: Ints) -> Data:
    """A sparse matrix with nothing left in each row but the cell at that row's position."""
    mask = type(X)((np.ones(len(positions), X.dtype), (np.arange(len(positions)), positions)), X.shape)
    return as_in_training(X.multiply(mask))


def _gathered(X: Data, sources: Ints) -> Data:
    """A table like X, whose every cell comes from the row that `sources` has in its place."""
    frame = as_frame(X)
    columns = [frame.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(sources.T)]
    return like(X, pd.concat(columns, axis=1))


def _scores(model: Any, X: Data, others: list[Any], reference: Any) -> Floats:
    """Rows x others: the log odds against the reference class, or the predicted number. NaN for a lost class."""
    if reference is None:
        return np.reshape(model.predict(X), (-1, 1)).astype(float)
    unwrapped = Unwrapped.of(model)
    if isinstance(unwrapped.final, LogisticRegression):  # whose probabilities round to 0 and 1
        decisions = unwrapped.final.decision_function(unwrapped.prepared(X))
        logs = np.column_stack([np.zeros(X.shape[0]), decisions])[:, -len(unwrapped.final.classes_) :]
    else:
        logs = np.log(np.clip(unwrapped.final.predict_proba(unwrapped.prepared(X)), 1e-300, 1))
    by_class = pd.DataFrame(logs, columns=unwrapped.final.classes_).reindex(columns=[reference, *others]).to_numpy()
    return by_class[:, 1:] - by_class[:, :1]


def _of_levels(probe: _Probe, scores: Floats) -> dict[str, Floats]:
    """Each change in words, with its effect. `scores` is models x values x classes, less those of the reference."""
    reference, *others = probe.values
    return {f"{level} against {reference}": scores[:, at] for at, level in enumerate(others, 1)}


def _of_number(probe: _Probe, scores: Floats) -> dict[str, Floats]:
    """The effect of a round step if the scores follow a line, and else of going from a low value to a high one."""
    assert probe.deviation is not None
    rises = probe.values - probe.values[0]
    slopes = scores[:, 1] / rises[1]
    on_line = slopes[:, None] * rises[:, None]
    is_linear = np.allclose(scores, on_line, rtol=1e-4, atol=1e-7 * np.abs(np.nan_to_num(scores)).max(), equal_nan=True)
    if is_linear and len(set(probe.values)) > 2:
        step = _round_step(probe.deviation, is_whole=not (probe.values % 1).any())
        return {f"{step:,.10g} more": slopes * step}
    return {f"{probe.values[1]:,.10g} against {probe.values[0]:,.10g}": scores[:, 1]}


def _round_step(deviation: float, is_whole: bool) -> float:
    """The nearest of 1, 2 and 5 times a power of ten."""
    steps = 10 ** np.floor(np.log10(deviation)) * np.array([1, 2, 5, 10])
    step = float(steps[abs(np.log(steps / deviation)).argmin()])
    return max(step, 1.0) if is_whole else step
