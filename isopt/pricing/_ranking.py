"""Ranks: a linear stand-in for a column's score."""

from __future__ import annotations

import numpy as np
from scipy import linalg, stats

from isopt.core import Floats, Ints, IsoptError
from isopt.data import sample_rows
from isopt.subsets import Search

_INFORMATION_ROWS = 10_000
_MAX_LEADING_COLUMNS = 500
_REGRESSION_COLUMNS, _REGRESSION_ROWS = 1_500, 6_000
_RIDGE = 0.3  # as a share of the mean squared length of a centred column


class FrequencyRanking:
    """How many of the leading columns hold the row."""

    def __init__(self, coverage: float) -> None:
        self._coverage = coverage

    def rank(self, search: Search) -> Floats:
        leading = search.columns.take(_leading_columns(search, self._coverage))
        return np.bincount(leading.rows, minlength=search.n_rows).astype(float)


class InformationRanking:
    """How much the classifier's behaviour suffers when a leading column that holds the row is taken away."""

    def __init__(self, coverage: float) -> None:
        self._coverage = coverage
        self._leading: list[int] = []

    def rank(self, search: Search) -> Floats:
        estimator = search.problem.objective.learner.estimator
        if not hasattr(estimator, "predict_proba"):
            raise IsoptError(
                f"Information ranks need predict_proba, which {type(estimator).__name__} lacks: "
                "use ranking='frequency' or 'regression'."
            )
        if (leading := _leading_columns(search, self._coverage).tolist()) != self._leading:
            columns = search.columns.take(leading)
            union, judged = np.unique(columns.rows), sample_rows(search.labels, _INFORMATION_ROWS, search.rng)
            before = _behaviour(search, union, judged)
            losses = [before - _behaviour(search, np.setdiff1d(union, rows), judged) for rows in columns]
            self._leading, self._ranks = leading, columns.matrix().T @ np.array(losses)
        return self._ranks


class RegressionRanking:
    """Each round adds what a ridge regression of the last pool's scores on its memberships says of each row.

    Size has terms of its own, so the ranks say which rows to take and leave how many to the master.
    """

    def __init__(self) -> None:
        self._worth: Floats | None = None

    def rank(self, search: Search) -> Floats:
        if self._worth is None:
            self._worth = np.zeros(search.n_rows)
        recent = slice(-_REGRESSION_COLUMNS, None)
        columns, scores = search.checked.take(recent), search.checked_scores[recent]
        holders = np.bincount(columns.rows, minlength=search.n_rows)
        variation = holders * (len(columns) - holders)
        rows = np.argsort(-variation, kind="stable")[: min(np.count_nonzero(variation), _REGRESSION_ROWS)]
        if len(columns) > 3 and len(rows):
            sizes = np.vander(np.log(columns.sizes / columns.sizes.mean()), 3)
            members = _beyond(sizes, columns.matrix()[:, rows].toarray())
            # Order statistics, because a few very poor columns would otherwise decide the fit.
            effects = _ridge(members, _beyond(sizes, stats.rankdata(scores)))
            if effects.std() > 1e-9:
                self._worth[rows] += effects / effects.std()
        return self._worth


def scaled(values: Floats, if_constant: float) -> Floats:
    """Values on [0, 1]."""
    spread = np.ptp(values)
    return (values - values.min()) / spread if spread > 1e-9 else np.full(len(values), if_constant)


def _leading_columns(search: Search, coverage: float) -> Ints:
    """The best known columns, as many as it takes to cover the share R of the rows."""
    order = np.argsort(-search.scores, kind="stable")[:_MAX_LEADING_COLUMNS]
    covered = np.zeros(search.n_rows, bool)
    for count, j in enumerate(order, start=1):
        covered[search.columns[j]] = True
        if np.count_nonzero(covered) >= coverage * search.n_rows:
            return order[:count]
    return order


def _behaviour(search: Search, rows: Ints, judged: Ints) -> float:
    """The mean probability of the true class, counted as negative where the prediction is wrong."""
    probabilities, labels = search.problem.objective.learner.probabilities(rows, judged), search.labels[judged]
    true_class = probabilities[np.arange(len(judged)), labels]
    return float(np.where(probabilities.argmax(axis=1) == labels, true_class, -true_class).mean())


def _beyond(terms: Floats, values: Floats) -> Floats:
    """What is left of the values after a least-squares fit on the terms."""
    basis = linalg.orth(terms)
    return values - basis @ (basis.T @ values)


def _ridge(members: Floats, targets: Floats) -> Floats:
    wide = members.shape[1] > len(members)
    gram = members @ members.T if wide else members.T @ members
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / len(members) + 1e-6
    factor = linalg.cho_factor(gram)
    return members.T @ linalg.cho_solve(factor, targets) if wide else linalg.cho_solve(factor, members.T @ targets)
