"""Finding the labels that the rest of the table contradicts."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from isopt.core import Array, Bools, Data, Floats, Ints, IsoptError, as_seed, unknown_choice
from isopt.data import Schema, TrainingSet, folds, looks_numeric, sample_rows, take_rows
from isopt.teacher._stack import StackedTeacher
from isopt.teacher._synthetic import Features

_TASKS = ("classification", "regression")
_TEACHER_ROWS = 20_000
_CHUNK = 20_000
_LEAST_ROWS = 10
_SUSPECT_ODDS = 3.0  # how much likelier another class must be than a suspect label
_LEAST_CLASS = 5  # A class of fewer different rows is too small to show what is usual in it.
_LEAST_DIFFERENT_ROWS = 20  # In a table of fewer, equal rows are the rule and not copies.
_SUSPECT_DEVIATION = 5.0
_TAIL_DEGREES = 6  # of Student's t, for real errors have heavier tails than normal ones
_FEWEST_OTHERS = 5
_SPREAD_BAND = 200  # rows of like predictions, whose errors show how far off such rows usually are


def audit(X: Data, y: Data, groups: Data = None, random_state: Any = None, *, task: str | None = None) -> pd.DataFrame:
    """Judge each row's label by what the teacher learns from the other rows. The result is indexed like X.

    Few suspects do not mean clean labels: where a class is hard to predict, no wrong label stands out enough to be
    flagged, and a warning says so. The lowest `label_probability` still marks the rows to check first.

    Parameters
    ----------
    X : table
        The rows' attributes. Copies of a row never vouch for each other.
    y : array-like
        The labels or numbers to check.
    groups : array-like, optional
        Rows of one group, such as one patient's, never vouch for each other.
    random_state : int, optional
        The same seed gives the same result.
    task : {"classification", "regression"}, optional
        By default a target is a number if it has fractions or seldom repeats.

    Returns
    -------
    DataFrame
        `label`, its held-out `label_probability`, the `likely_label`, `suspect`, and `conflict`, a number shared by
        equal rows whose labels differ. A class also has the `likely_probability`. A number has its `deviation` from
        the likely one, in standard deviations of like rows' errors, and its probability is that of a larger one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import isopt
    >>> X, y = load_iris(return_X_y=True)
    >>> y[3] = 2
    >>> int(isopt.audit(X, y, random_state=0)["label_probability"].idxmin())
    3
    """
    if task is not None and task not in _TASKS:
        raise unknown_choice("task", task, _TASKS)
    data = TrainingSet.of(X, y, groups, numeric=looks_numeric(y) if task is None else task == "regression")
    if len(data) < _LEAST_ROWS:
        raise IsoptError(f"The audit judges each row by the others, and has only {len(data)}: give it {_LEAST_ROWS}.")
    if data.groups is not None and not np.ptp(data.groups):
        raise IsoptError("All rows are in one group, so none can be judged by another: give finer groups, or none.")
    if not sparse.issparse(data.X):
        Schema.of(data.X)  # its refusals, without the advice to do without a teacher
    features = Features(data.X)
    twins = _twins(data.X, features)
    data = replace(data, groups=_groups_with_copies(data, twins))
    with threadpool_limits(1):
        held_out = _held_out(data, features, np.random.default_rng(as_seed(random_state)))
    columns = _judged_numbers(data.labels, held_out) if data.is_numeric else _judged_labels(data, held_out)
    columns["conflict"] = _conflicts(twins, data.labels)
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)


def _groups_with_copies(data: TrainingSet, twins: Ints) -> Ints | None:
    """The groups to hold out together: the user's, joined wherever they hold copies of one row."""
    n_rows = len(data)
    if twins.max() + 1 == n_rows or twins.max() + 1 < _LEAST_DIFFERENT_ROWS:
        return data.groups
    rows = np.arange(n_rows)
    originals = np.where(_are_equal_by_chance(data, twins), rows, _first_rows(twins))
    leaders = rows if data.groups is None else _first_rows(data.groups)
    links = sparse.coo_array((np.ones(2 * n_rows), (np.tile(rows, 2), np.append(originals, leaders))), (n_rows, n_rows))
    n_groups, groups = connected_components(links, directed=False)
    return groups if n_groups > 1 else data.groups


def _first_rows(numbers: Ints) -> Ints:
    """For each row, the first row that has the same number."""
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first[inverse]


def _are_equal_by_chance(data: TrainingSet, twins: Ints) -> Bools:
    """Whether each row's values are so common that independent attributes would give it a twin.

    Such twins are separate cases, as in a survey of a few questions, and are the best evidence on each other.
    """
    if sparse.issparse(data.X):
        return np.zeros(len(data), bool)
    n_twins = np.bincount(twins)[twins]
    expected = np.full(len(data), float(len(data)))
    for column in data.values.T:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= (np.bincount(codes)[codes] - n_twins) / (len(data) - n_twins)
    return expected >= 1


def _held_out(data: TrainingSet, features: Features, rng: np.random.Generator) -> Floats:
    """A large table is halved, and a teacher that learns from a sample of each half judges the other."""
    n_classes = len(data.classes)

    def teacher_of(rows: Ints) -> StackedTeacher:
        taught = features.of(take_rows(data.X, rows))
        return StackedTeacher(taught, data.labels[rows], n_classes, take_rows(data.groups, rows), rng)

    if len(data) <= _TEACHER_ROWS:
        return teacher_of(np.arange(len(data))).held_out
    held_out = np.empty((len(data), n_classes) if n_classes else len(data))
    for others, judged in folds(data.labels, data.groups, 2, rng):
        taught = others[sample_rows(data.labels[others], _TEACHER_ROWS, rng)]
        teacher = teacher_of(np.resize(taught, max(len(taught), 2)))
        for chunk in np.array_split(judged, -(-len(judged) // _CHUNK)):
            held_out[chunk] = teacher.predict(features.of(take_rows(data.X, chunk)))
    return held_out


def _judged_labels(data: TrainingSet, probabilities: Floats) -> dict[str, Any]:
    own = probabilities[np.arange(len(data)), data.labels]
    return {
        "label": data.y,
        "label_probability": own,
        "likely_label": data.classes[probabilities.argmax(axis=1)],
        "likely_probability": probabilities.max(axis=1),
        "suspect": _suspect_labels(data, probabilities),
    }


def _suspect_labels(data: TrainingSet, probabilities: Floats) -> Bools:
    """Another class is far likelier, and the label is much less likely than is usual in its class.

    The second test spares the ordinary rows of a rare class, whose own label is never the likely one. A class of very
    few rows among many is not spared, since it may be a misspelling.
    """
    own = probabilities[np.arange(len(data)), data.labels]
    usual = np.bincount(data.labels, own) / data.class_counts
    units = np.arange(len(data)) if data.groups is None else data.groups
    sizes = pd.Series(units).groupby(data.labels).nunique().to_numpy()
    is_stray = (sizes < _LEAST_CLASS) & (sizes * _LEAST_CLASS <= sizes.max())
    if (hard := data.classes[~is_stray & (usual < 0.5)]).size:
        warnings.warn(
            f"Class {hard.tolist()[0]!r} is hard to predict, so few suspects do not mean clean labels: check the rows "
            "in the order of their label_probability, lowest first.",
            stacklevel=4,
        )
    is_unusual = is_stray[data.labels] | (own < usual[data.labels] / 2)
    return (probabilities.max(axis=1) > _SUSPECT_ODDS * own) & is_unusual


def _judged_numbers(numbers: Floats, expected: Floats) -> dict[str, Any]:
    errors = numbers - expected
    usual = _spread(errors)
    spreads = np.empty(len(errors))
    for band in np.array_split(np.argsort(expected, kind="stable"), max(len(errors) // _SPREAD_BAND, 1)):
        spreads[band] = max(_spread(errors[band]), usual / 2)
    with np.errstate(divide="ignore"):
        deviations = np.divide(errors, spreads, out=np.zeros(len(errors)), where=errors != 0)
    return {
        "label": numbers,
        "label_probability": 2 * stats.t.sf(np.abs(deviations), _TAIL_DEGREES),
        "likely_label": expected,
        "deviation": deviations,
        "suspect": (np.abs(deviations) > _SUSPECT_DEVIATION)
        & (np.abs(errors) > _SUSPECT_DEVIATION * _rare_spread(numbers, errors)),
    }


def _rare_spread(numbers: Floats, errors: Floats) -> float:
    """Where most rows share one value, such as 0, their small errors say nothing of the other rows' usual error."""
    is_other = numbers != np.median(numbers)
    is_inflated = _FEWEST_OTHERS <= np.count_nonzero(is_other) < len(numbers) / 2
    return float(np.median(np.abs(errors[is_other])) / stats.norm.ppf(0.75)) if is_inflated else 0.0


def _spread(errors: Floats) -> float:
    """The standard deviation of normal errors whose worst tenth begins where that of these does."""
    return float(np.quantile(np.abs(errors), 0.9, method="lower") / stats.norm.ppf(0.95))


def _twins(X: Data, features: Features) -> Ints:
    """A number for each row, which equal rows share."""
    if not sparse.issparse(X):
        return pd.factorize(features.fingerprints(X))[0]
    rows = sparse.csr_array(X, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    stretches = map(slice, rows.indptr[:-1], rows.indptr[1:])
    contents = (rows.indices[stretch].tobytes() + rows.data[stretch].tobytes() for stretch in stretches)
    return pd.factorize(np.fromiter(contents, dtype=object))[0]


def _conflicts(twins: Ints, labels: Array) -> Any:
    is_conflict = pd.Series(labels).groupby(twins).transform("nunique").to_numpy() > 1
    numbers = np.zeros(len(twins), np.int64)
    numbers[is_conflict] = pd.factorize(twins[is_conflict])[0] + 1
    return pd.arrays.IntegerArray(numbers, mask=~is_conflict)
