"""A user's constraints on which rows are kept, from a price-out model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyomo.core import Constraint, ConstraintList, Objective, maximize, quicksum
from scipy import sparse

from isopt.core import Bools, Clock, Floats, InfeasibleError, Ints, IsoptError
from isopt.data import TrainingSet
from isopt.models import OWN_CONSTRAINTS
from isopt.solvers import Proof, Solver, linear_rows
from isopt.subsets import SOLVER_SECONDS, TOLERANCE, Limits, Rules, added_constraints, chosen_rows, conflict_error

_GAP = 0.02  # the ranks are rough, so a choice near their optimum will do


@dataclass(frozen=True)
class LinearLimits:
    """`lower <= matrix @ is_kept <= upper`, over the candidates."""

    matrix: sparse.coo_array
    lower: Floats
    upper: Floats

    @classmethod
    def none(cls, n_candidates: int) -> LinearLimits:
        return cls(sparse.coo_array((0, n_candidates)), np.empty(0), np.empty(0))

    def allow_swap(self, is_kept: Bools, leaving: int) -> Bools:
        """Which candidates may take the place of this one."""
        lines, candidates = self.matrix.coords
        without = self.matrix @ (is_kept & (np.arange(len(is_kept)) != leaving))
        is_broken = self._is_outside(without, slice(None))
        newly_broken = self._is_outside(without[lines] + self.matrix.data, lines).astype(int) - is_broken[lines]
        return is_broken.sum() + np.bincount(candidates, newly_broken, len(is_kept)) == 0

    def _is_outside(self, values: Floats, lines: Ints | slice) -> Bools:
        return (values < self.lower[lines] - TOLERANCE) | (values > self.upper[lines] + TOLERANCE)


class UsersConstraints:
    """The price-out model over all rows, in which the rows of a group are kept or left together.

    Attributes
    ----------
    rules
        The constraints as every selector reads them.
    required, banned
        The ids of the units that every selection must and must not have.
    """

    def __init__(self, price_out: Any, data: TrainingSet, solver: Solver, clock: Clock) -> None:
        self.rules = rules = Rules(data, Limits(price_out=price_out), solver, clock)
        assert rules.user_constraints is not None
        rules.user_constraints.require_sizeable()
        if rules.has_term:
            raise IsoptError("Weighted rows take no terms in the price-out objective: write them as constraints.")
        self._solver = solver
        self._unit_of = np.arange(len(data)) if data.groups is None else data.groups
        self.required = np.unique(self._unit_of[rules.required])
        self.banned = np.unique(self._unit_of[rules.banned])

        self._instance = model = rules.constraints()
        self._users = added_constraints(model, OWN_CONSTRAINTS)
        present = data.present_rows
        ids, firsts = np.unique(self._unit_of[present], return_index=True)
        self._keeps = {unit: model.a[row] for unit, row in zip(ids.tolist(), present[firsts].tolist(), strict=True)}
        if len(absent := np.setdiff1d(np.flatnonzero(rules.required), present)):
            raise InfeasibleError(f"The row at position {absent[0]} must be kept, but its weight is 0: give it some.")
        model.isopt_whole_groups = ConstraintList()
        for row in np.setdiff1d(present, present[firsts]).tolist():
            model.isopt_whole_groups.add(model.a[row] == self._keeps[self._unit_of[row]])
        for row in np.setdiff1d(np.arange(len(data)), present).tolist():
            model.a[row].setub(0)

    def choose(self, ids: Ints, ranks: Floats, least: int, most: int) -> Ints:
        """The feasible selection among these units, of a size within these limits, whose ranks add up to most."""
        model = self._instance
        rank_of = dict(zip(ids.tolist(), ranks.tolist(), strict=True))
        for unit, keeps in self._keeps.items():
            if unit not in rank_of:
                keeps.setub(0)
        for name in ("isopt_size", "isopt_rank"):
            model.del_component(name)
        model.isopt_size = Constraint(expr=(least, quicksum(self._keeps.values()), most))
        model.isopt_rank = Objective(expr=quicksum(rank_of[i] * self._keeps[i] for i in rank_of), sense=maximize)
        model.proof = Proof(gap=_GAP)
        outcome = self._solver.solve(model, SOLVER_SECONDS)
        if outcome == "infeasible":
            if least == 1:
                size = f"max_size={most}"
            elif least == most:
                size = f"a size of exactly {most}"
            else:
                size = f"a size from {least} to {most}"
            raise conflict_error(model, self._solver, self._users, {size: model.isopt_size})
        if outcome == "unfinished":
            raise InfeasibleError(
                f"No selection was found in {SOLVER_SECONDS:g} s that satisfies the constraints: relax them."
            )
        return np.unique(self._unit_of[chosen_rows(model)])

    def limits(self, candidates: Ints) -> LinearLimits:
        """The constraints on the candidates, with the user's own variables at their values in the last choice."""
        model = self._instance
        rows = linear_rows(list(model.component_data_objects(Constraint, active=True)), first=model.a.values())
        n_rows = len(self._unit_of)
        own = [round(x.value or 0) if x.is_integer() else x.value or 0.0 for x in rows.variables[n_rows:]]
        used = rows.matrix[:, n_rows:] @ np.array(own, float)
        membership = sparse.csc_array((np.ones(n_rows), (np.arange(n_rows), self._unit_of)))[:, candidates]
        # A row that the user fixed is a constant in the constraints, so its unit gets a limit of its own.
        is_required = np.isin(candidates, self.required)
        matrix = sparse.vstack([rows.matrix[:, :n_rows] @ membership, sparse.coo_array(is_required[None] * 1.0)])
        lower, upper = np.append(rows.lower - used, is_required.sum()), np.append(rows.upper - used, np.inf)
        return LinearLimits(sparse.coo_array(matrix), lower, upper)
