"""From a formulation and a table to the search that solves it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel, Constraint, Var

from isopt.colgen import BranchAndPrice, Certificate, Progress
from isopt.core import Clock, Ints, IsoptError
from isopt.data import TrainingSet
from isopt.exact._compact import CompactProblem, Cover, Medoids
from isopt.exact._constraints import RowConstraints, program_on_rows
from isopt.exact._medoid_tree import Effort, MedoidBrancher, medoid_tree
from isopt.exact._nearest_neighbor import Consistent, NearestNeighbor
from isopt.exact._neighbours import Neighbours
from isopt.exact._program import CompactProgram, Extension
from isopt.exact._row_generation import RowGeneration
from isopt.exact._solution import Solution, assignment_in, values_by_name
from isopt.models import Compact
from isopt.solvers import Solver
from isopt.subsets import SOLVER_SECONDS, Limits, Rules, slacks_of, without_constraint

_PROBLEMS: dict[str, Callable[[Neighbours, TrainingSet, Ints, int], CompactProblem]] = {
    "medoids": Medoids,
    "consistent": Consistent,
    "nearest-neighbor": NearestNeighbor,
}
_LARGEST_COST = 1e15  # solvers take much larger ones for infinite


@dataclass(frozen=True)
class ExactTask:
    """The selector's settings that define the problem, once they have been checked."""

    name: str
    extended: Compact | None  # the user's own version of the model
    k: int
    distance: str
    radius: float | None
    price_out: Any
    estimator: Any  # the unfitted one nearest neighbour whose ties count, if there is one

    def without(self, constraint: str) -> ExactTask:
        """The same task without one of the user's constraints."""
        if self.extended is not None and self.extended.model.component(constraint) is not None:
            return replace(self, extended=without_constraint(self.extended, constraint))
        price_out = without_constraint(self.price_out, constraint.removeprefix("price_out."))
        return replace(self, extended=without_constraint(self.extended, constraint), price_out=price_out)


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
        self, data: TrainingSet, task: ExactTask, effort: Effort, solver: Solver, clock: Clock, rng: np.random.Generator
    ) -> None:
        price_out = _price_out(data, task, solver, clock)
        extension = None if task.extended is None else Extension(task.extended, data.row_data)
        problem = _problem(data, task, clock)
        self._n_rows = len(data)
        self._program = CompactProgram(problem, task.name, solver, price_out, extension)
        self.radius = problem.radius if isinstance(problem, Cover) else None
        self.tree: BranchAndPrice | None = None
        self._search: BranchAndPrice | RowGeneration
        self._best: MedoidBrancher | RowGeneration
        if task.name == "medoids" and (start := _start_of_tree(self._program, effort)) is not None:
            self.tree, self._best = medoid_tree(problem.neighbours, *start, effort, solver, clock, rng)
            self._search = self.tree
        else:
            self._search = self._best = RowGeneration(self._program, effort.gap, clock, rng)

    def __iter__(self) -> Iterator[Progress]:
        return iter(self._search)

    def selection(self) -> Ints:
        """The sorted positions of the best rows so far."""
        return self._program.problem.names[self._best.rows]

    def certificate(self) -> Certificate:
        """What is proven of them."""
        return self._search.certificate()

    def solution(self) -> Solution:
        """Each row's medoid, the values of your variables and the slacks of your constraints, at the best rows."""
        program = self._program
        names, rows = program.problem.names, self._best.rows
        nearest = np.full(self._n_rows, -1)
        nearest[names] = names[program.problem.neighbours.nearest(rows)]
        if not program.is_custom:
            return Solution(nearest, {}, {})
        instance = self._best.instance if isinstance(self._best, RowGeneration) else program.instance_at(rows)
        variables = values_by_name(program.added(instance, Var))
        assigned = assignment_in(variables, names, names[rows])
        if assigned is not None:
            nearest[names] = assigned
        return Solution(nearest, variables, slacks_of(program.added(instance, Constraint)))


def _start_of_tree(program: CompactProgram, effort: Effort) -> tuple[RowConstraints, Ints | None] | None:
    """The constraints as the fast solver takes them, and rows that meet them. None if it takes a compact model."""
    n_rows, k = len(program.problem.data), program.problem.k
    if not program.is_custom:
        return RowConstraints.none(n_rows, k), None
    form = program_on_rows(program.instance([(0, 0)]))
    if form is None:
        return None
    feasible = program.nearest_feasible(np.zeros(n_rows), SOLVER_SECONDS)
    constraints = RowConstraints.of(form, k)
    if not constraints.allow(feasible) or (constraints.has_matrix and not effort.heuristics):
        return None
    return constraints, feasible


def _problem(data: TrainingSet, task: ExactTask, clock: Clock) -> CompactProblem:
    """The formulation on the rows that count. One of weight 0 is absent, and is never kept."""
    present = data.present_rows
    if len(present) < len(data):
        data = data.take(present)
        if task.distance == "precomputed":
            data = TrainingSet(data.values[:, present], data.target, data.row_data, data.groups, data.weights)
    is_by_distance = task.name in ("medoids", "cover")
    neighbours = Neighbours.of(data, task.distance, clock, task.estimator, with_its_ties=not is_by_distance)
    if task.name == "medoids":
        _weigh(neighbours, data)
    k = min(task.k, len(data))
    if task.name == "cover":
        return Cover(neighbours, data, present, k, task.radius)
    return _PROBLEMS[task.name](neighbours, data, present, k)


def _price_out(data: TrainingSet, task: ExactTask, solver: Solver, clock: Clock) -> Callable[[], ConcreteModel] | None:
    """A function that builds the price-out model's constraints over all rows, if there is such a model."""
    if task.price_out is None:
        return None
    rules = Rules(data, Limits(price_out=task.price_out), solver, clock)
    if rules.has_term:
        raise IsoptError(
            "ExactSelector takes only the constraints of price_out: add the objective term to a compact model, "
            "such as isopt.models.medoids().model, and pass that as the formulation."
        )
    return rules.constraints


def _weigh(neighbours: Neighbours, data: TrainingSet) -> None:
    """Multiply each row's distances by its weight."""
    if data.weights is not None:
        np.multiply(neighbours.costs, data.weights[:, None], out=neighbours.costs)
    if not neighbours.costs[:, -1].max() <= _LARGEST_COST:
        raise IsoptError(f"A weighted distance is above {_LARGEST_COST:g}, too large for a solver: use smaller units.")
