"""What a learner can say of single rows: the change in score from adding one to a column, or from dropping one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from isopt.core import Bools, Floats, Ints

Loss = Literal["log", "brier", "squared"]


@dataclass(frozen=True)
class Criterion:
    """The search score, or a stand-in for it, as a sum over the queries q:

        sum_q weights[q] * (credit[q, predicted class] - loss_weight * loss[q])

    With the model's probabilities p, the log loss is `-sum_c expected[q, c] * log p[c]` and the Brier loss
    `sum_c (p[c] - expected[q, c]) ** 2`. The squared loss of a predicted number is `(number - expected[q]) ** 2`.
    """

    weights: Floats  # they sum to 1
    expected: Floats  # queries x classes, or a number per query
    credit: Floats | None  # queries x classes; None when only the loss counts
    loss: Loss
    loss_weight: float
    decision: Floats | None = None  # classes x classes: under costs, the prediction is `argmax(p @ decision)`


class RowValues(NamedTuple):
    """In the criterion's units."""

    lost: Floats  # by dropping each row of the column
    gained: Floats  # by adding each candidate


@dataclass(frozen=True)
class Terms:
    """What a column pays for its rows, and the limits that it must keep to."""

    prices: Floats  # per training row, in the criterion's units
    candidates: Ints  # the rows that may enter
    required: Bools  # per training row: whether it may not leave
    strata: Ints  # per training row: its class, or 0 for a numeric target
    floors: Ints  # the fewest rows of each stratum
    max_size: int


class Marginals(Protocol):
    """Row values for one table and one criterion."""

    def values(self, rows: Ints, candidates: Ints) -> RowValues:
        """Of the column of these sorted rows. No candidate is among them."""


@runtime_checkable
class LocalSearch(Protocol):
    """Marginals that can make their own exchanges, faster or better than steps along `values` would."""

    def improve(self, rows: Ints, terms: Terms, rng: np.random.Generator) -> Iterator[Ints]:
        """Columns within the terms that seek the most criterion net of prices, the most promising last.

        `rows` is where to start, and may be empty. The caller may stop after any column, so they come often.
        """
