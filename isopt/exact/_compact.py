"""Each compact model on one table: its data, its objective, a heuristic for it, and the cuts that a point violates."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from isopt.core import Clock, Floats, Ints, IsoptError
from isopt.data import TrainingSet
from isopt.exact._constraints import RowConstraints
from isopt.exact._neighbours import Neighbours, grain_of
from isopt.exact._swaps import perturbed, swapped

Cut = tuple[int, int]  # a row, and a place in its list of neighbours

VIOLATED = 1e-6
_NEGLIGIBLE = 1e-9  # of the largest distance in a model
_PERTURBATIONS = 2
_MAX_COVERINGS = 2_000_000  # pairs of a ball and a row in it


class CompactProblem(ABC):
    """What row generation needs to know of one formulation on one table.

    A row's share is its a_i in a solution of the linear relaxation.

    Attributes
    ----------
    k
        The most rows to keep.
    names
        Each row's index in the Pyomo model. It is its position in the user's table, which may have rows of weight 0.
    grain
        A number of which every objective is a multiple, or 0.
    least_share
        A repaired selection leaves out the rows with a smaller share where it can.
    """

    grain = 0.0
    least_share = 0.0

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int) -> None:
        self.neighbours = neighbours
        self.data = data
        self.k = k
        self.names = names
        self.weights = np.ones(len(data)) if data.weights is None else data.weights

    @abstractmethod
    def terms(self, rows: Ints) -> Floats:
        """The terms of the objective. One is infinite if these rows do not satisfy the formulation."""

    def objective(self, rows: Ints) -> float:
        return float(self.terms(rows).sum())

    @abstractmethod
    def guess(self, shares: Floats, clock: Clock, rng: np.random.Generator) -> Ints:
        """A good selection, from a start that prefers the rows with large shares."""

    @abstractmethod
    def model_data(self, cuts: Collection[Cut], ceiling: float | None) -> dict[str, Any]:
        """The data of the model with these cuts, beyond those that all models have.

        No good solution pays a cost as large as `ceiling`. Given one, larger costs may be lowered to it, which gives a
        relaxation that is better scaled.
        """

    def by_name(self, values: Iterable[Any]) -> dict[int, Any]:
        """A value for each row, as the data of a Pyomo parameter."""
        return dict(zip(self.names.tolist(), values, strict=True))

    @property
    def is_never_negative(self) -> bool:
        """Whether 0 is a bound on the objective."""
        return True

    def first_cuts(self) -> list[Cut]:
        """The cuts with which the first program starts."""
        return []

    def cuts_at(self, shares: Floats, solved: ConcreteModel | None) -> list[Cut]:
        """The cuts that a solved instance violates. Without an instance, those that are tight at these shares."""
        return []


def best_by_swaps(
    neighbours: Neighbours, k: int, shares: Floats, n_perturbations: int, clock: Clock, rng: np.random.Generator
) -> Ints:
    """k rows that pay little: a local optimum near the largest shares, perturbed a few times."""
    any_k_rows = RowConstraints.none(len(shares), k)
    best = swapped(neighbours, np.lexsort((rng.random(len(shares)), -shares))[:k], any_k_rows, clock)
    for _ in range(n_perturbations):
        if clock.reason:
            break
        rival = swapped(neighbours, perturbed(best, len(shares), rng), any_k_rows, clock)
        if neighbours.paid(rival).sum() <= neighbours.paid(best).sum():
            best = rival
    return best


def values_of(variables: Any) -> Floats:
    """The values of an indexed Pyomo variable, with 0 where the solver gave none."""
    return np.array([variable.value or 0.0 for variable in variables.values()])


class Medoids(CompactProblem):
    """Medoids with variables or objective terms of the user's own, which the fast solver cannot take."""

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int) -> None:
        super().__init__(neighbours, data, names, k)
        self.grain = grain_of(neighbours.costs)

    def terms(self, rows: Ints) -> Floats:
        return self.neighbours.paid(rows)

    def guess(self, shares: Floats, clock: Clock, rng: np.random.Generator) -> Ints:
        return best_by_swaps(self.neighbours, self.k, shares, _PERTURBATIONS, clock, rng)

    def model_data(self, cuts: Collection[Cut], ceiling: float | None) -> dict[str, Any]:
        """Distances above the ceiling count as the ceiling, and those that vanish beside the largest count as 0."""
        order = self.neighbours.order
        costs = self.neighbours.costs
        floor = 0.0
        if ceiling is not None:
            floor = _NEGLIGIBLE * min(ceiling, max((costs[cut] for cut in cuts), default=0.0))
        radius = {}
        nearer = {}
        for i, place in cuts:
            name = (int(self.names[i]), int(self.names[order[i, place]]))
            distances = np.minimum(costs[i, : place + 1], ceiling or np.inf)
            *within, radius[name] = np.where(distances < floor, 0.0, distances).tolist()
            nearer[name] = list(zip(self.names[order[i, :place]].tolist(), within, strict=True))
        return {"cuts": list(radius), "radius": radius, "nearer": nearer}

    def cuts_at(self, shares: Floats, solved: ConcreteModel | None) -> list[Cut]:
        """A row's strongest cut has the radius within which the shares add up to 1."""
        reach = np.zeros(len(shares)) if solved is None else values_of(solved.reach)
        cuts = []
        for i, (order, costs) in enumerate(zip(self.neighbours.order, self.neighbours.costs, strict=True)):
            near = shares[order]
            place = min(int(np.searchsorted(near.cumsum(), 1 - VIOLATED)), len(order) - 1)
            needed = costs[place] - (costs[place] - costs[:place]) @ near[:place]
            if reach[i] < needed * (1 - 1e-9):
                cuts.append((i, place))
        return cuts


class Cover(CompactProblem):
    """Covering each class with balls. The model is small enough to write whole, so it has no cuts."""

    least_share = 0.05

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int, radius: float | None) -> None:
        super().__init__(neighbours, data, names, k)
        self.radius = self._usual_margin() if radius is None else float(radius)
        self._fee = 1 / len(data)
        self.grain = self._fee * grain_of(self.weights)
        inside = neighbours.costs < self.radius
        if np.count_nonzero(inside) > _MAX_COVERINGS:
            raise IsoptError(
                f"Balls of radius {self.radius:.4g} hold more than the limit of {_MAX_COVERINGS:,} rows between them: "
                "give a smaller radius, or fewer rows."
            )
        rows, places = np.nonzero(inside)
        centres = neighbours.order[rows, places]
        is_own = data.labels[rows] == data.labels[centres]
        self._strays = np.bincount(centres[~is_own], self.weights[rows[~is_own]], len(data))
        self._rows = rows[is_own]  # with `_centres`, the pairs of a row and a ball of its class that holds it
        self._centres = centres[is_own]

    def terms(self, rows: Ints) -> Floats:
        return np.concatenate([self._uncovered(rows), self._strays[rows], np.full(len(rows), self._fee)])

    def guess(self, shares: Floats, clock: Clock, rng: np.random.Generator) -> Ints:
        """Bien and Tibshirani's greedy rule, after the rows whose shares are over a half."""
        rows = np.flatnonzero(shares > 0.5)[: self.k]
        while len(rows) < self.k:
            newly_covered = np.bincount(self._centres, self._uncovered(rows)[self._rows], len(shares))
            gains = newly_covered - self._strays - self._fee
            if len(rows) and (gains.max() <= 0 or clock.reason or not clock.remaining):
                break
            rows = np.append(rows, gains.argmax())
        return rows

    def model_data(self, cuts: Collection[Cut], ceiling: float | None) -> dict[str, Any]:
        covering = np.split(self._centres, np.searchsorted(self._rows, np.arange(1, len(self.data))))
        return {
            "row_weight": self.by_name(self.weights.tolist()),
            "covering": self.by_name(self.names[centres].tolist() for centres in covering),
            "strays": self.by_name(self._strays.tolist()),
            "fee": self._fee,
        }

    def _uncovered(self, rows: Ints) -> Floats:
        """Each row's weight, or 0 if it is covered."""
        weights = self.weights.copy()
        weights[self._rows[self.neighbours.mask(rows)[self._centres]]] = 0
        return weights

    def _usual_margin(self) -> float:
        """The median distance from a row to the nearest of another class, leaving out those at no distance."""
        labels = self.data.labels
        places = [(labels[order] != label).argmax() for order, label in zip(self.neighbours.order, labels, strict=True)]
        margins = self.neighbours.costs[np.arange(len(labels)), places]
        return float(np.median(margins[margins > 0])) if margins.any() else 1.0
