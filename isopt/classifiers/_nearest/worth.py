"""What a query adds to the criterion when all but one of k + 1 neighbours vote.

That one question prices every exchange. Of a query's k + 1 nearest kept rows, leaving out the last gives the present
vote, and leaving out another gives the vote after dropping it. Of its k nearest and a candidate, leaving out the
farthest gives the vote after adding the candidate, and leaving out another gives the vote after swapping the two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._lanes import TILE, fill, load, store, where
from isopt.classifiers._marginals import Criterion
from isopt.core import Floats, Ints, compiled

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # where scikit-learn clips the log loss
_TIE = 1e-13  # tallies that differ by this share of the whole are equal


class Goal(NamedTuple):
    """A `Criterion` and the training rows' part in it, for compiled loops. A number counts as one class."""

    labels: Floats  # per training row
    row_weights: Floats
    query_weights: Floats
    expected: Floats  # queries x classes
    credit: Floats  # queries x classes
    decision: Floats  # empty without costs
    unvoted: Floats  # the worth of each query when it has no neighbour
    is_numeric: bool
    square_weight: float  # of the Brier or squared loss
    log_weight: float


def goal_of(data: KernelData, criterion: Criterion) -> Goal:
    """Worths leave out what no column can change, such as the Brier loss's sum of squared expectations."""
    expected = np.ascontiguousarray(criterion.expected, dtype=float).reshape(len(criterion.weights), -1)
    labels = data.labels.astype(float)
    log_weight = float(criterion.loss_weight) if criterion.loss == "log" else 0.0
    square_weight = float(criterion.loss_weight) - log_weight
    credit = np.zeros(expected.shape) if criterion.credit is None else np.ascontiguousarray(criterion.credit, float)
    decision = np.empty((0, 0)) if criterion.decision is None else np.ascontiguousarray(criterion.decision, float)
    if data.n_classes:
        share = 1 / data.n_classes
        mass = expected.sum(axis=1)
        unvoted = square_weight * share * (2 * mass - 1) + log_weight * mass * np.log(share / _LEAST_PROBABILITY)
    else:
        unvoted = -square_weight * (np.average(labels, weights=data.weights) - expected[:, 0]) ** 2
    return Goal(
        labels=labels,
        row_weights=np.ones(len(labels)) if data.weights is None else np.ascontiguousarray(data.weights, float),
        query_weights=np.ascontiguousarray(criterion.weights, float),
        expected=expected,
        credit=credit,
        decision=decision,
        unvoted=unvoted,
        is_numeric=not data.n_classes,
        square_weight=square_weight,
        log_weight=log_weight,
    )


@compiled
def worths_without_each(goal: Goal, queries: Ints, voters: Ints, count: int, worths: Floats) -> None:
    """For the first `count` queries, write `worths[j, line]`: the vote of `voters[line]` without its j-th.

    Voters are nearest first, and -1 where there are too few. `worths` is padded to whole tiles.
    """
    n_voters = voters.shape[1]
    # A tile of lines at a time, by voter: the label and its weight, and the query's expectation and credit for it.
    labels = np.zeros((n_voters, TILE))
    weights = np.zeros((n_voters, TILE))
    expected = np.zeros((n_voters, TILE))
    credit = np.zeros((n_voters, TILE))
    tallies = np.zeros((n_voters, TILE))
    query_weights = np.zeros(TILE)
    unvoted = np.zeros(TILE)
    further = np.zeros((n_voters, TILE))
    for first in range(0, count, TILE):
        n_lanes = min(TILE, count - first)
        for lane in range(n_lanes):
            query = np.uint32(queries[first + lane])
            query_weights[lane] = goal.query_weights[query]
            unvoted[lane] = goal.unvoted[query]
            for rank in range(n_voters):
                voter = voters[np.uint32(first + lane), rank]
                row = np.uint32(max(voter, 0))
                label = np.uint32(0) if goal.is_numeric else np.uint32(goal.labels[row])
                labels[rank, lane] = goal.labels[row]
                weights[rank, lane] = goal.row_weights[row] * (voter >= 0)
                expected[rank, lane] = goal.expected[query, label]
                credit[rank, lane] = goal.credit[query, label]

        if not goal.is_numeric:
            for rank in range(n_voters):
                tally = fill(0.0, TILE)
                for other in range(n_voters):
                    agrees = load(labels, (other, 0), TILE) == load(labels, (rank, 0), TILE)
                    tally += where(agrees, load(weights, (other, 0), TILE), 0.0)
                store(tallies, (rank, 0), tally)
            if goal.log_weight or len(goal.decision):
                _logs_and_decisions(goal, queries[first : first + n_lanes], labels, weights, further)

        for absent in range(n_voters):
            total = fill(0.0, TILE)
            worth = fill(0.0, TILE)
            for rank in range(n_voters):
                if rank != absent:
                    total += load(weights, (rank, 0), TILE)
            if goal.is_numeric:
                error = fill(0.0, TILE)
                for rank in range(n_voters):
                    if rank != absent:
                        gap = load(labels, (rank, 0), TILE) - load(expected, (rank, 0), TILE)
                        error += load(weights, (rank, 0), TILE) * gap
                worth = (error / total) * (error / total) * -goal.square_weight
            else:
                most = fill(0.0, TILE)
                brier = fill(0.0, TILE)  # times the total
                unit = 1.0 / total
                for rank in range(n_voters):
                    if rank != absent:
                        agrees = load(labels, (absent, 0), TILE) == load(labels, (rank, 0), TILE)
                        tally = load(tallies, (rank, 0), TILE) - where(agrees, load(weights, (absent, 0), TILE), 0.0)
                        share = tally * unit
                        brier += load(weights, (rank, 0), TILE) * (share - 2.0 * load(expected, (rank, 0), TILE))
                        leads = share > most + _TIE
                        most = where(leads, share, most)
                        worth = where(leads, load(credit, (rank, 0), TILE), worth)
                if len(goal.decision):
                    worth = fill(0.0, TILE)
                worth += load(further, (absent, 0), TILE) - brier * unit * goal.square_weight
            worth = where(total > 0.0, worth, load(unvoted, 0, TILE))
            store(worths, (absent, first), worth * load(query_weights, 0, TILE))


@compiled
def _logs_and_decisions(goal: Goal, queries: Ints, labels: Floats, weights: Floats, worths: Floats) -> None:
    """The parts of a tile's worths that go a query at a time: the log loss, and the credit under costs."""
    n_voters = len(labels)
    tally = np.zeros(goal.expected.shape[1])
    for lane in range(len(queries)):
        query = queries[lane]
        for absent in range(n_voters):
            total = 0.0
            for rank in range(n_voters):
                weight = weights[rank, lane] * (rank != absent)
                tally[np.uint32(labels[rank, lane])] += weight
                total += weight
            worth = 0.0
            best = -np.inf
            for decided in range(len(goal.decision)):
                payoff = 0.0
                for label in range(len(tally)):
                    payoff += tally[label] / total * goal.decision[label, decided]
                if payoff > best:
                    best = payoff
                    worth = goal.credit[query, decided]
            for rank in range(n_voters):
                voted = np.uint32(labels[rank, lane])
                if goal.log_weight and tally[voted] > total * _LEAST_PROBABILITY:
                    above_least = np.log(tally[voted] / total / _LEAST_PROBABILITY)
                    worth += goal.log_weight * goal.expected[query, voted] * above_least
                tally[voted] = 0.0
            worths[absent, lane] = worth
