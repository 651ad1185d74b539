"""What a learner offers to a selection besides `fit` and `predict`: a kernel, and optionally a local search.

A *column* is a subset of the training rows. The *queries* are the rows on which a column's model is scored.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from isopt.core import Array, Bools, Floats, Ints
from isopt.data import Columns

UNUSABLE = -2  # what a kernel predicts throughout for a column that its classifier cannot be fitted on

Loss = Literal["log", "brier", "squared"]


@dataclass(frozen=True)
class KernelData:
    """The training rows and the queries as plain arrays, from which a kernel or a local search is built.

    Attributes
    ----------
    values : ndarray
        Training rows by attributes. A level is its position among the attribute's levels, and NaN is missing.
    labels : ndarray
        Each training row's position among the sorted classes, or its numeric target.
    n_classes : int
        The number of classes, or 0 for a numeric target.
    n_levels : ndarray
        Each attribute's number of levels, or 0 if it is numeric.
    queries : ndarray
        The rows to predict, encoded like `values`.
    left_out : ndarray or None
        For each query, the training row that may not be its neighbour, or -1. Only nearest neighbours need it.
    weights : ndarray or None
        The training rows' weights. A row of weight 0 counts as absent.
    """

    values: Floats
    labels: Array
    n_classes: int
    n_levels: Ints
    queries: Floats
    left_out: Ints | None = None
    weights: Floats | None = None


class Kernel(Protocol):
    """Fits one learner on many columns and predicts the queries, just as the estimator would, only faster.

    It must be picklable, and safe to call from several threads. The kernel of an estimator with `predict_proba` also
    has `probabilities(columns)`, which returns an array of columns by classes by queries.
    """

    def predict(self, columns: Columns) -> Array:
        """Return an array of columns by queries, which holds class positions or a regressor's numbers.

        Iterating over `columns` gives each one's row positions. No column is empty.
        """


class ClassifierKernel(Kernel, Protocol):
    def probabilities(self, columns: Columns) -> Floats:
        """Return columns x classes x queries, as `predict_proba` gives them. The first largest is the predicted class.

        A column's are all NaN if its model is degenerate, or cannot be fitted.
        """


def without_absent_rows(columns: Columns, weights: Floats | None) -> Columns:
    """Return the columns without their rows of weight 0, which may leave some empty."""
    if weights is None:
        return columns
    present = weights[columns.rows] > 0
    present_before = np.concatenate([[0], np.cumsum(present)])
    return Columns(present_before[columns.starts], columns.rows[present], columns.n_rows)


@dataclass(frozen=True)
class Criterion:
    """What a local search maximises: the score, or an approximation of it, as a sum over the queries q::

        sum_q weights[q] * (credit[q, predicted class] - loss_weight * loss[q])

    With the model's probabilities p, the log loss is ``-sum_c expected[q, c] * log p[c]``, and the Brier loss is
    ``sum_c (p[c] - expected[q, c]) ** 2``. The squared loss of a predicted number is ``(number - expected[q]) ** 2``.

    Attributes
    ----------
    weights : ndarray
        The queries' weights, which sum to 1.
    expected : ndarray
        Each query's class probabilities, or its number.
    credit : ndarray or None
        Queries by classes: what predicting that class earns. It is None when only the loss counts.
    loss : {"log", "brier", "squared"}
        Which loss counts.
    loss_weight : float
        How much it counts. It is 0 for a classifier without probabilities.
    decision : ndarray or None
        Under costs, the matrix by which probabilities p predict the class ``argmax(p @ decision)``.
    """

    weights: Floats
    expected: Floats
    credit: Floats | None
    loss: Loss
    loss_weight: float
    decision: Floats | None = None


class MoveGains(NamedTuple):
    """How the criterion changes when a single row leaves a column or enters it."""

    lost: Floats  # by dropping each row of the column
    gained: Floats  # by adding each candidate


@dataclass(frozen=True)
class SearchTask:
    """What a column pays for its rows, and the limits that it must keep to."""

    prices: Floats  # per training row, in the criterion's units
    candidates: Ints  # the rows that may enter
    required: Bools  # per training row: whether it may not leave
    strata: Ints  # per training row: the group that a floor applies to, which is usually its class
    floors: Ints  # the fewest rows of each stratum
    max_size: int
    effort: float = 1.0  # the share of its usual work that the search should spend


class LocalSearch(ABC):
    """Tells the default pricer which rows would improve a column, for one table and one `Criterion`.

    A subclass needs only `move_gains`, from which the pricer plans its own steps. It may also override `improve`.
    """

    @abstractmethod
    def move_gains(self, rows: Ints, candidates: Ints) -> tuple[Floats, Floats]:
        """Return how much the criterion falls without each of the sorted `rows`, and rises with each candidate.

        No candidate is among the rows. Estimates will do, since every column is scored before it is used.
        """

    def improve(self, rows: Ints, task: SearchTask, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield ever better columns, starting from `rows`, which may be empty. The caller may stop after any of them.

        A column is better if its criterion less the `task.prices` of its rows is higher. It takes new rows from
        `task.candidates`, holds every row marked in `task.required`, has at most `task.max_size` rows, and has at least
        ``task.floors[s]`` rows whose `task.strata` is s.
        """
        yield from ()

    @property
    def can_improve(self) -> bool:
        """Whether the subclass has an `improve` of its own."""
        return type(self).improve is not LocalSearch.improve
