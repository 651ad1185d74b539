"""Medoids for the driver: the columns, the master over them, and the exact pricer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel
from scipy import sparse

from isopt.colgen import PricingContext, RestrictedMaster
from isopt.core import Array, Bools, Clock, Floats, Ints, compiled
from isopt.data import Columns
from isopt.exact._constraints import CLOSED
from isopt.exact._lagrangian import Centres, centre_values, dual_total
from isopt.exact._neighbours import Neighbours
from isopt.models import instantiate, medoids_master
from isopt.solvers import Solver


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """A batch of columns. Each is a centre, the rows that it serves, and the sum of their distances to it."""

    centres: Ints
    members: Columns
    costs: Floats

    @classmethod
    def none(cls, n_rows: int) -> Clusters:
        return cls(np.empty(0, np.int64), Columns.of([], n_rows), np.empty(0))

    @classmethod
    def around(cls, centres: Ints, neighbours: Neighbours) -> Clusters:
        """Each row goes to its nearest centre."""
        nearest = neighbours.nearest(centres)
        costs = np.bincount(nearest, neighbours.paid(centres), len(neighbours))
        return cls(centres, Columns.from_mask(nearest == centres[:, None]), costs[centres].astype(float))

    @classmethod
    def at_duals(cls, centres: Ints, neighbours: Neighbours, duals: Floats) -> Clusters:
        """Each centre takes the rows that are nearer to it than their duals."""
        numbers = np.full(len(neighbours), -1)
        numbers[centres] = np.arange(len(centres))
        taken, costs = _taken(neighbours.order, neighbours.costs, duals, numbers, len(centres))
        return cls(centres, Columns.from_mask(taken), costs)

    @classmethod
    def join(cls, *batches: Clusters) -> Clusters:
        centres = np.concatenate([batch.centres for batch in batches])
        costs = np.concatenate([batch.costs for batch in batches])
        return cls(centres, Columns.join(*(batch.members for batch in batches)), costs)

    def __len__(self) -> int:
        return len(self.centres)

    def __repr__(self) -> str:
        return f"<{len(self)} clusters>"

    def keys(self) -> Array:
        return self.members.keys() + self.centres.astype(np.uint64)

    def take(self, which: Ints) -> Clusters:
        return Clusters(self.centres[which], self.members.take(which), self.costs[which])

    def to_frame(self) -> pd.DataFrame:
        """A line for each column."""
        rows = [members.tolist() for members in self.members]
        return pd.DataFrame({"centre": self.centres, "rows": rows, "cost": self.costs})


class ClusterCost:
    """The master's objective: a cluster costs its rows' distances to its centre."""

    def score(self, clusters: Clusters, clock: Clock) -> Floats:
        return clusters.costs


@dataclass(frozen=True, eq=False)
class NotClosed:
    """A node admits the clusters of the centres that it has not closed."""

    centres: Centres

    def admits(self, clusters: Clusters) -> Bools:
        return self.centres.states[clusters.centres] != CLOSED


class MedoidMaster(RestrictedMaster):
    """The linear program `isopt.models.medoids_master` at one node of the tree."""

    _model = medoids_master()

    def __init__(self, solver: Solver, centres: Centres) -> None:
        super().__init__(solver)
        self._centres = centres

    def instance(self, columns: Clusters, scores: Floats) -> ConcreteModel:
        serving = columns.members.matrix().T.tolil().rows
        opened = self._centres.open.tolist()
        data = {
            "instances": range(len(serving)),
            "columns": range(len(columns)),
            "cost": dict(enumerate(scores.tolist())),
            "serving": dict(enumerate(serving)),
            "k": self._centres.k,
            "open": opened,
            "centred_on": {centre: np.flatnonzero(columns.centres == centre).tolist() for centre in opened},
        }
        return instantiate(self._model, data, pd.DataFrame())

    def coefficients(self, columns: Clusters) -> dict[str, Any]:
        ones = np.ones(len(columns))
        shape = (len(columns), columns.members.n_rows)
        own_centre = sparse.csr_array((ones, (np.arange(len(columns)), columns.centres)), shape=shape)
        return {"served": columns.members.matrix(), "at_most_k": ones[:, None], "opened": own_centre}


class MedoidPricer:
    """The exact pricer, which solves the Lagrangian subproblem at the master's duals."""

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours

    def price(self, context: PricingContext) -> Iterator[Clusters]:
        """The best cluster of each of the k best centres, whose values give the Lagrangian bound."""
        duals = np.maximum(context.duals["served"], 0)
        values = centre_values(self._neighbours.order, self._neighbours.costs, duals)
        best = centres_of(context.problem).best(values)
        context.bound = dual_total(duals) + values[best].sum()
        yield Clusters.at_duals(best, self._neighbours, duals)


def centres_of(problem: Any) -> Centres:
    """The decisions of a node's `Problem`."""
    return problem.feasibility.centres


@compiled
def _taken(order: Ints, costs: Floats, duals: Floats, numbers: Ints, n_centres: int) -> tuple[Bools, Floats]:
    """Which rows each numbered centre serves at these duals, and the sum of their costs."""
    taken = np.zeros((n_centres, len(order)), np.bool_)
    totals = np.zeros(n_centres)
    for i in range(len(order)):
        for place in range(len(order)):
            if costs[i, place] >= duals[i]:
                break
            number = numbers[order[i, place]]
            if number >= 0:
                taken[number, i] = True
                totals[number] += costs[i, place]
    return taken, totals
