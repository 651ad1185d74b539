"""The nearest-neighbor model as an exact pricer for the masters over subsets of rows.

With one nearest neighbour and training accuracy, a column's score has a formula, and its reduced cost is

    1 - (sum_i w_i wrong_i) / sum_i w_i - sum_i pi_i a_i - a constant

so the model's bound limits every column's, and proves the full master's optimum.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from isopt.classifiers import KNearest
from isopt.core import Clock, IsoptError
from isopt.data import Columns
from isopt.exact._friends import NearestNeighbor
from isopt.exact._neighbours import Neighbours, check_size
from isopt.exact._program import CompactProgram
from isopt.exact._row_generation import RowGeneration
from isopt.subsets import SubsetContext, SubsetProblem, UserMaster

_IMPROVING = 1e-6


class NearestNeighborPricer:
    """A round ends at the first improving column, which is often a heuristic's. Only a round without one proves."""

    def __init__(self, problem: SubsetProblem, score_on: str) -> None:
        objective = problem.objective
        learner = objective.learner.estimator
        is_one_neighbour = type(learner) is KNearest and learner.n_neighbors == 1
        is_on_labels = score_on == "training" and objective.metric.name == "accuracy" and not objective.soundness
        if not (is_one_neighbour and is_on_labels) or objective.data.weights is not None:
            raise IsoptError(
                "pricer='nearest-neighbor' is exact only for KNearest(1) with accuracy, score_on='training' and no "
                "weights: set those, or use another pricer."
            )
        if isinstance(problem.master, UserMaster):
            raise IsoptError("pricer='nearest-neighbor' is for the built-in masters: use one, or another pricer.")
        check_size(problem.n_rows)
        if len(objective.reference.labels) < problem.n_rows:
            raise IsoptError("pricer='nearest-neighbor' needs all rows as reference rows: raise max_reference_rows.")
        self._neighbours = Neighbours.of(objective.data, learner.distance, Clock(), learner, with_its_ties=True)

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        problem = context.problem
        rules = problem.feasibility
        n_rows = context.n_rows
        fewest_errors = NearestNeighbor(
            self._neighbours, problem.objective.data, np.arange(n_rows), problem.widest_column
        )
        fewest_errors.charge(n_rows * context.row_prices)
        is_constrained = rules.is_custom or rules.floors.any()
        constraints = (lambda: rules.constraints(as_selection=False)) if is_constrained else None
        program = CompactProgram(fewest_errors, "nearest-neighbor", rules.solver, constraints)
        search = RowGeneration(program, 0.0, context.clock, context.rng)

        for line in search:
            if len(search.rows):
                column = Columns.of([search.rows], n_rows)
                [reduced_cost] = context.reduced_costs(column)
                room = (line.objective - line.bound) / n_rows
                context.prove(reduced_cost + room, _most_columns(context))
                yield column
                if reduced_cost + room <= _IMPROVING or reduced_cost > _IMPROVING:
                    return
        context.clock.check()


def _most_columns(context: SubsetContext) -> int:
    """The packing master's columns are disjoint, and the others take one."""
    return 1 if "one_column" in context.duals else context.n_rows
