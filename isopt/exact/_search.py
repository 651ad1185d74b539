"""From a formulation and a table to the search that solves it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isopt import models
from isopt.colgen import BranchAndPrice, Certificate, Progress
from isopt.core import Clock, InfeasibleError, Ints, IsoptError
from isopt.data import TrainingSet
from isopt.exact._compact import CompactProblem, Cover, Medoids
from isopt.exact._friends import Consistent, NearestNeighbor
from isopt.exact._medoid_tree import Effort, MedoidBrancher, medoid_tree
from isopt.exact._neighbours import Neighbours
from isopt.exact._program import Program
from isopt.exact._row_generation import RowGeneration
from isopt.solvers import Solver
from isopt.subsets import Limits, Rules

FORMULATIONS = {
    "medoids": models.medoids,
    "cover": models.cover,
    "consistent": models.consistent,
    "nearest-neighbor": models.nearest_neighbor,
}
_PROBLEMS: dict[str, Callable[[Neighbours, TrainingSet, int], CompactProblem]] = {
    "medoids": Medoids,
    "consistent": Consistent,
    "nearest-neighbor": NearestNeighbor,
}
_LARGEST_COST = 1e15  # solvers take much larger ones for infinite


@dataclass(frozen=True)
class Task:
    """What an exact search is asked, checked."""

    name: str
    extended: models.Compact | None  # the user's own version of the model
    k: int
    distance: str
    radius: float | None
    price_out: Any
    estimator: Any  # the unfitted one nearest neighbour whose ties count, if there is one


class ExactSearch:
    """An exact search that advances a line at a time. `ExactSelector.start` makes one.

    Iterate over it for its `Progress`, and ask at any time for the `selection` and the `certificate`.

    Attributes
    ----------
    tree
        The `BranchAndPrice` of medoids, with its `driver` and latest `step`. It is None for a compact model.
    radius
        That of the balls of "cover", and else None.
    """

    def __init__(
        self, data: TrainingSet, task: Task, effort: Effort, solver: Solver, clock: Clock, rng: np.random.Generator
    ) -> None:
        self._positions = data.present_rows
        if len(self._positions) < len(data):
            on_all_rows = _rules(data, task, solver, clock)
            if on_all_rows is not None and np.delete(on_all_rows.required, self._positions).any():
                raise InfeasibleError(
                    "A row of weight 0 counts as absent, yet a constraint keeps it: give it a weight."
                )
            data = _without_absent_rows(data, self._positions, task.distance)
        rules = _rules(data, task, solver, clock)
        is_by_distance = task.name in ("medoids", "cover")
        neighbours = Neighbours.of(data, task.distance, clock, task.estimator, with_its_ties=not is_by_distance)
        if task.name == "medoids":
            _weigh(neighbours, data)
        k = min(task.k, len(data))

        self.tree: BranchAndPrice | None = None
        self.radius: float | None = None
        self._search: BranchAndPrice | RowGeneration
        self._best: MedoidBrancher | RowGeneration
        if task.name == "medoids" and task.extended is None and rules is None:
            self.tree, self._best = medoid_tree(neighbours, k, effort, solver, clock, rng)
            self._search = self.tree
        else:
            problem = self._compact_problem(neighbours, data, task, k)
            formulation = task.extended or FORMULATIONS[task.name]()
            constraints = None if rules is None else rules.constraints
            program = Program(problem, formulation, constraints, solver, is_extended=task.extended is not None)
            self._search = RowGeneration(program, effort.gap, clock, rng)
            self._best = self._search

    def __iter__(self) -> Iterator[Progress]:
        return iter(self._search)

    def selection(self) -> Ints:
        """The sorted positions of the best rows so far."""
        return self._positions[self._best.rows]

    def certificate(self) -> Certificate:
        """What is proven of them."""
        return self._search.certificate()

    def _compact_problem(self, neighbours: Neighbours, data: TrainingSet, task: Task, k: int) -> CompactProblem:
        if task.name == "cover":
            cover = Cover(neighbours, data, k, task.radius)
            self.radius = cover.radius
            return cover
        return _PROBLEMS[task.name](neighbours, data, k)


def _without_absent_rows(data: TrainingSet, present: Ints, distance: str) -> TrainingSet:
    """A row of weight 0 counts for nothing, and is never kept."""
    part = data.take(present)
    if distance != "precomputed":
        return part
    return TrainingSet(part.values[:, present], part.target, part.row_data, part.groups, part.weights)


def _rules(data: TrainingSet, task: Task, solver: Solver, clock: Clock) -> Rules | None:
    if task.price_out is None:
        return None
    rules = Rules(data, Limits(price_out=task.price_out), solver, clock)
    if rules.has_term:
        raise IsoptError(
            "ExactSelector takes only the constraints of price_out: add the objective term to a compact model, "
            "such as isopt.models.medoids().model, and pass that as the formulation."
        )
    return rules


def _weigh(neighbours: Neighbours, data: TrainingSet) -> None:
    if data.weights is not None:
        np.multiply(neighbours.costs, data.weights[:, None], out=neighbours.costs)
    if not neighbours.costs[:, -1].max() <= _LARGEST_COST:
        raise IsoptError(f"A weighted distance is above {_LARGEST_COST:g}, too large for a solver: use smaller units.")
