"""The two compact problems about one nearest neighbour's errors, and the exact pricer that is built on one of them.

A row's friends are the rows of its class, and its enemies are the others. A cut is for a row and one of its enemies: if
that enemy is kept, then a nearer friend is kept too, or the row is misclassified.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel

from isopt.classifiers import KNearest
from isopt.core import Bools, Clock, Floats, InfeasibleError, Ints, IsoptError, compiled
from isopt.data import Columns, TrainingSet
from isopt.exact._compact import VIOLATED, CompactProblem, Cut, best_by_swaps, values_of
from isopt.exact._neighbours import Neighbours, check_size, grain_of
from isopt.exact._program import CompactProgram
from isopt.exact._row_generation import RowGeneration
from isopt.subsets import SubsetContext, SubsetProblem, UserMaster

_FIRST_CUTS = 12_000  # all cuts are written at once if there are no more
_PERTURBATIONS = 30
_CONDENSINGS = 2
_IMPROVING = 1e-6  # the least reduced cost that counts


class _FriendsFirst(CompactProblem):
    """The cuts that both problems share."""

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int) -> None:
        super().__init__(neighbours, data, names, k)
        self._is_enemy = np.array(
            [data.labels[order] != label for order, label in zip(neighbours.order, data.labels, strict=True)]
        )

    def model_data(self, cuts: Collection[Cut], ceiling: float | None) -> dict[str, Any]:
        friends = {}
        for i, place in cuts:
            nearest = self.names[self.neighbours.order[i, : place + 1]]
            friends[int(self.names[i]), int(nearest[-1])] = nearest[~self._is_enemy[i, : place + 1]].tolist()
        return {"cuts": list(friends), "nearer_friends": friends}

    def first_cuts(self) -> list[Cut]:
        """All of them on a small table, and else each row's nearest enemy."""
        if np.count_nonzero(self._is_enemy) <= _FIRST_CUTS:
            return [(i, place) for i, place in np.argwhere(self._is_enemy).tolist()]
        return [(i, int(is_enemy.argmax())) for i, is_enemy in enumerate(self._is_enemy) if is_enemy.any()]

    def _cuts_above(self, shares: Floats, allowed: Floats) -> list[Cut]:
        """Each row's most violated cut, if it is violated by more than is allowed for that row."""
        places, excesses = _strongest_enemies(self.neighbours.order, self._is_enemy, shares)
        rows = np.flatnonzero(excesses > allowed + VIOLATED)
        return list(zip(rows.tolist(), places[rows].tolist(), strict=True))

    def _wrong(self, rows: Ints) -> Bools:
        return self.data.labels[self.neighbours.nearest(rows)] != self.data.labels


class NearestNeighbor(_FriendsFirst):
    """The fewest training errors. It replaces the neighbours' costs, so that swaps count errors."""

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int) -> None:
        super().__init__(neighbours, data, names, k)
        self.prices: Floats = np.zeros(len(data))
        self.grain = grain_of(self.weights)
        np.multiply(self._is_enemy, self.weights[:, None], out=neighbours.costs)

    def charge(self, prices: Floats) -> None:
        """Add a price, counted in errors, for keeping each row."""
        self.prices = prices
        self.grain *= grain_of(prices)

    @property
    def is_never_negative(self) -> bool:
        return bool((self.prices >= 0).all())

    def terms(self, rows: Ints) -> Floats:
        return np.concatenate([self.weights[self._wrong(rows)], self.prices[rows]])

    def guess(self, shares: Floats, clock: Clock, rng: np.random.Generator) -> Ints:
        """The best rows by swaps, less each row that saves no more than its price."""
        rows = best_by_swaps(self.neighbours, self.k, shares - self.prices, _PERTURBATIONS, clock, rng)
        objective = self.objective(rows)
        with clock.stoppable():
            for row in rows[np.argsort(-self.prices[rows], kind="stable")]:
                clock.check()
                if len(rows) > 1 and (without := self.objective(rows[rows != row])) <= objective:
                    rows = rows[rows != row]
                    objective = without
        return rows

    def model_data(self, cuts: Collection[Cut], ceiling: float | None) -> dict[str, Any]:
        return super().model_data(cuts, ceiling) | {
            "row_weight": self.by_name(self.weights.tolist()),
            "row_price": self.by_name(self.prices.tolist()),
            "class_of": self.by_name(self.data.y.tolist()),
        }

    def cuts_at(self, shares: Floats, solved: ConcreteModel | None) -> list[Cut]:
        return self._cuts_above(shares, np.zeros(len(shares)) if solved is None else values_of(solved.wrong))


class Consistent(_FriendsFirst):
    """The fewest rows that make no training error."""

    grain = 1.0

    def __init__(self, neighbours: Neighbours, data: TrainingSet, names: Ints, k: int) -> None:
        super().__init__(neighbours, data, names, k)
        for i in np.flatnonzero(self._is_enemy[:, 0]):
            twin = neighbours.order[i, 0]
            if np.array_equal(neighbours.order[i], neighbours.order[twin]):
                raise InfeasibleError(
                    f"The rows at positions {names[twin]} and {names[i]} have the same neighbours but different "
                    "classes, so no subset classifies both: drop one, or use the formulation 'nearest-neighbor'."
                )

    def terms(self, rows: Ints) -> Floats:
        return np.full(len(rows), math.inf if self._wrong(rows).any() else 1.0)

    def guess(self, shares: Floats, clock: Clock, rng: np.random.Generator) -> Ints:
        """The smallest of a few condensed and reduced subsets, or all rows if there is no time for one."""
        best: Ints = np.arange(len(shares))
        with clock.stoppable():
            for _ in range(_CONDENSINGS):
                preference = shares + 0.3 * rng.random(len(shares))
                rows = self._condensed(preference, clock)
                best = min(best, rows, key=self.objective)
                best = min(best, self._reduced(rows, preference, clock), key=self.objective)
        return best

    def cuts_at(self, shares: Floats, solved: ConcreteModel | None) -> list[Cut]:
        return self._cuts_above(shares, np.zeros(len(shares)))

    def _condensed(self, preference: Floats, clock: Clock) -> Ints:
        """Hart's rule: add misclassified rows until there are none, a few more at a time as the subset grows."""
        rows = np.append(np.flatnonzero(preference > 0.8), preference.argmax())
        while len(wrong := np.setdiff1d(np.flatnonzero(self._wrong(rows)), rows)):
            clock.check()
            rows = np.append(rows, wrong[np.argsort(-preference[wrong])[: 1 + len(rows) // 20]])
        return np.unique(rows)

    def _reduced(self, rows: Ints, preference: Floats, clock: Clock) -> Ints:
        """Gates's rule: drop each row without which the subset stays consistent."""
        for row in rows[np.argsort(preference[rows])]:
            clock.check()
            if len(rows) > 1 and not self._wrong(rows[rows != row]).any():
                rows = rows[rows != row]
        return rows


class NearestNeighborPricer:
    """The nearest-neighbor model as an exact pricer for the masters over subsets of rows.

    With one nearest neighbour and training accuracy, a column's score has a formula, and its reduced cost is

        1 - (sum_i wrong_i) / n - sum_i pi_i a_i - a constant

    so the model's bound limits every column's. A round ends at the first improving column, which is often a
    heuristic's. Only a round that finds none proves the full master's optimum.
    """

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


@compiled
def _strongest_enemies(order: Ints, is_enemy: Bools, shares: Floats) -> tuple[Ints, Floats]:
    """For each row, the place of the enemy whose share most exceeds those of the nearer friends, and by how much."""
    places = np.zeros(len(order), np.int64)
    excesses = np.zeros(len(order))
    for i in range(len(order)):
        friends = 0.0
        for place in range(len(order)):
            share = shares[order[i, place]]
            if not is_enemy[i, place]:
                friends += share
            elif share - friends > excesses[i]:
                places[i] = place
                excesses[i] = share - friends
            if friends >= 1:
                break
    return places, excesses
