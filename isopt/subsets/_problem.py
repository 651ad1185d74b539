"""The problem whose columns are subsets of the training rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from isopt.colgen import Problem
from isopt.core import Ints, IsoptError
from isopt.data import Columns
from isopt.models import Master
from isopt.scoring import Objective
from isopt.solvers import Solver
from isopt.subsets._diagnosis import Gain, Slack
from isopt.subsets._master import SubsetMaster
from isopt.subsets._reweighting import CommitteeMaster, GroupAccuracies, ReweightingMaster, ReweightingObjectiveMaster
from isopt.subsets._rules import Rules
from isopt.subsets._store import Incumbent, SubsetStore
from isopt.subsets._user_masters import MasterObjective, ObjectiveMaster, UserMaster


@dataclass(frozen=True)
class SubsetProblem(Problem):
    """How subsets of rows are scored, which are feasible, and the master that chooses among them."""

    objective: Objective
    feasibility: Rules
    master: SubsetMaster
    most_harm: float = math.inf  # the greatest loss of score that the fee can excuse

    @property
    def n_rows(self) -> int:
        return len(self.objective.data)

    @property
    def widest_column(self) -> int:
        """The most rows of any column of the full master. One with a budget may mix in columns above `max_size`."""
        rules = self.feasibility
        widest = self.n_rows if self.master.has_budget else rules.max_size
        return min(rules.column_size or widest, widest)

    def with_budget(self, budget: int) -> SubsetProblem:
        return replace(self, master=self.master.with_budget(budget))

    def new_store(self) -> SubsetStore:
        return self.master.new_store()

    def allowance(self, size: int) -> float:
        """How far a selection of this size may score below all rows without being worse: the fee that it saves."""
        return min(self.master.fee * (self.n_rows - size), self.most_harm)

    def permits(self, chosen: list[Ints]) -> bool:
        """Whether the master lets these columns make up the final selection."""
        return self.master.permits(Columns.of(chosen, self.n_rows), self.feasibility.max_size)

    def allows_all_rows(self) -> bool:
        """Whether the constraints and the master let all rows be returned in the place of a selection."""
        return self.feasibility.allow_selection(np.arange(self.n_rows)) and self.master.permits_all_rows()

    def best(self, store: SubsetStore) -> Incumbent | None:
        """The column seen that is best by the master's objective and may be returned: within the budget, if any is."""
        max_size = self.feasibility.max_size
        within_budget = self.master.incumbent(store, self.master.budget, max_size)
        return within_budget or self.master.incumbent(store, max_size, max_size)

    def slacks(self, selection: Ints) -> dict[str, Slack]:
        """The slack of each of the user's constraints, on the rows and in the master."""
        return self.master.slacks(selection, self.feasibility.max_size) | self.feasibility.slacks(selection)

    def gain(self, selection: Ints, relaxed: SubsetProblem, relaxed_selection: Ints) -> Gain:
        """By how much the selection of a problem with fewer constraints beats this problem's.

        If it is feasible here too, then the search could have found it here, and its luck is no cost of a constraint.
        """
        score = self.objective.score_rows(relaxed_selection)
        attained = self.master.objective_of(selection, self.objective.score_rows(selection))
        chosen = relaxed.master.columns_of(relaxed_selection)
        if self.feasibility.allow(Columns.of([relaxed_selection], self.n_rows))[0] and self.permits(list(chosen)):
            attained = max(attained, self.master.objective_of(relaxed_selection, score))
        return Gain(relaxed.master.objective_of(relaxed_selection, score) - attained)


def make_master(
    master: Any, row_data: pd.DataFrame, solver: Solver, budget: int, fee: float, unit: float, objective: Objective
) -> SubsetMaster:
    """The restricted master of the right kind for a built-in name or a user's `Master`.

    One that weights the reference rows needs the `objective` that holds them.
    """
    if isinstance(master, str):
        return SubsetMaster(master, row_data, solver, budget, fee, unit)
    if not isinstance(master, Master):
        raise IsoptError("master must be a name, or an isopt.models.Master with a model and its coefficients.")
    model_objective = MasterObjective(master.model, row_data, budget)
    arguments = master, row_data, solver, budget, fee, unit, model_objective

    if master.reweighting is None:
        if model_objective.score_weight <= 0:
            raise IsoptError(
                "A master must maximise the sum of score[j] * x[j] and any terms of yours: put that sum in."
            )
        return UserMaster(*arguments) if model_objective.is_score else ObjectiveMaster(*arguments)

    accuracies = GroupAccuracies(master.reweighting, objective)
    if master.reweighting.is_committee:
        return CommitteeMaster(*arguments, accuracies)
    kind = ReweightingMaster if model_objective.is_score else ReweightingObjectiveMaster
    return kind(*arguments, accuracies)
