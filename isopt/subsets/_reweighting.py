"""Masters with a constraint on the accuracy in each group of rows, whose duals weight the reference rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import accuracy_score

from isopt.colgen import MasterSolution
from isopt.core import Array, Clock, Data, Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.models import Master, Reweighting
from isopt.scoring import Objective
from isopt.solvers import Solver
from isopt.subsets._diagnosis import Slack
from isopt.subsets._user_masters import MasterObjective, ObjectiveMaster, UserMaster, missing_fact

_MAX_GROUPS = 2_000  # more are sampled, since each is a dense constraint
_CELLS = 1 << 22  # of columns x reference rows, held at a time


class GroupAccuracies:
    """Columns' accuracies on the groups that `Reweighting.parts` names. A synthetic reference row is in no group."""

    def __init__(self, reweighting: Reweighting, objective: Objective) -> None:
        data = objective.data
        if data.is_numeric or objective.metric.name != "accuracy":
            raise IsoptError(
                f"This master is about the accuracy on parts of the rows, not {objective.metric.name}: "
                "use a classifier, and leave metric and costs out."
            )
        try:
            names = pd.Series(reweighting.parts(data.row_data, data.y))
        except KeyError as error:
            raise missing_fact(error) from error
        self._group_of = pd.factorize(names)[0]
        if len(names) != len(data) or (self._group_of < 0).any():
            raise IsoptError("The master needs each training row's group or part, with none missing: fill them in.")
        self.constraint = reweighting.constraint
        self.objective = objective
        self._known: dict[int, Floats] = {}  # by the column's key

    def of(self, columns: Columns) -> Floats:
        """The accuracies, with a line for each column and an entry for each group."""
        n_groups, n_reference_rows = self._shares.shape
        keys = columns.keys().tolist()
        new = np.array([j for j, key in enumerate(keys) if key not in self._known], dtype=int)
        step = max(_CELLS // n_reference_rows, 1)
        for start in range(0, len(new), step):
            some = new[start : start + step]
            found = self.objective.correctness(columns.take(some)) @ self._shares.T
            self._known.update(zip([keys[j] for j in some], found.round(6), strict=True))
        return np.array([self._known[key] for key in keys]).reshape(len(keys), n_groups)

    def row_weights(self, group_weights: Floats, overall_weight: float) -> Floats:
        """The reference rows' weights under which accuracy is this weighted sum of group and overall accuracies."""
        return group_weights @ self._shares + overall_weight * self._weights / self._weights.sum()

    @cached_property
    def _weights(self) -> Floats:
        reference = self.objective.reference
        return np.ones(len(reference.labels)) if reference.weights is None else reference.weights

    @cached_property
    def _shares(self) -> sparse.csr_array:
        """Each reference row's share of its group's weight, with a line for each group."""
        rows = self._training_rows()
        real = np.flatnonzero(rows >= 0)
        _, groups = np.unique(self._group_of[rows[real]], return_inverse=True)
        shares = self._weights[real] / np.bincount(groups, self._weights[real])[groups]
        matrix = sparse.csr_array((shares, (groups, real)), shape=(groups.max() + 1, len(rows)))
        return matrix[np.sort(np.random.default_rng(0).permutation(matrix.shape[0])[:_MAX_GROUPS])]

    def _training_rows(self) -> Ints:
        """Each reference row's position among the training rows, or -1 for a synthetic one."""
        reference = self.objective.reference
        if reference.left_out is not None:
            return reference.left_out
        present = self.objective.data.present_rows
        if len(present) != len(reference.labels):
            raise IsoptError(
                f"With score_on='training', this master needs all rows as reference rows: "
                f"set max_reference_rows={len(present)}, or score_on='teacher'."
            )
        return present


class ReweightingMaster(UserMaster):
    """A user's master in which a column's coefficients in one constraint are its accuracies on groups of rows."""

    def __init__(
        self,
        master: Master,
        row_data: pd.DataFrame,
        solver: Solver,
        budget: int,
        fee: float,
        unit: float,
        model_objective: MasterObjective,
        accuracies: GroupAccuracies,
    ) -> None:
        super().__init__(master, row_data, solver, budget, fee, unit, model_objective)
        self._accuracies = accuracies

    def reference_weights(self, duals: Mapping[str, Floats]) -> Floats:
        """The reference rows' weights under which a column's accuracy is its reduced cost, but for a constant."""
        group_weights = np.maximum(duals[self._accuracies.constraint], 0)
        return self._accuracies.row_weights(group_weights, self._model_objective.score_weight)

    def row_prices(self, duals: Mapping[str, Floats]) -> Floats:
        """Zeros, since these duals weight the reference rows and charge nothing for a kept one."""
        return np.zeros(len(self._row_data))

    def slacks(self, selection: Ints, budget: int) -> dict[str, Slack]:
        """The constraint on the groups' accuracies is left out, since the master cannot be solved without it."""
        slacks = super().slacks(selection, budget)
        return {name: slack for name, slack in slacks.items() if name != self._accuracies.constraint}

    def _given_coefficients(self, columns: Columns) -> Mapping[str, Any]:
        return {**super()._given_coefficients(columns), self._accuracies.constraint: -self._accuracies.of(columns)}

    def _model_data(self, columns: Columns, scores: Floats, included: Ints) -> dict[str, Any]:
        by_group = self._accuracies.of(columns.take(included)).T.tolist()
        credit = {
            group: {j: accuracy for j, accuracy in zip(included.tolist(), accuracies, strict=True) if accuracy}
            for group, accuracies in enumerate(by_group)
        }
        return super()._model_data(columns, scores, included) | {"parts": range(len(credit)), "credit": credit}


class ReweightingObjectiveMaster(ReweightingMaster, ObjectiveMaster):
    """A reweighting master whose own objective, such as the worst group's accuracy, picks the column."""

    def shifted_for(self, columns: Columns, scores: Floats) -> Self:
        """Only the scores are shifted: the objective may give them no weight, and accuracies are not negative."""
        return UserMaster.shifted_for(self, columns, scores)


class CommitteeMaster(ReweightingMaster):
    """A reweighting master whose fractional optimum is the aim. The selection is just the best-scoring column."""

    def permits(self, chosen: Columns, budget: int) -> bool:
        return True

    def slacks(self, selection: Ints, budget: int) -> dict[str, Slack]:
        return {}

    def integer_union(self, columns: Columns, scores: Floats, seconds: float | None) -> Ints | None:
        return None

    def committee(self, columns: Columns, scores: Floats, solution: MasterSolution | None = None) -> Committee:
        """The models of the columns in this solution, or else in the optimum over these columns."""
        shares = (solution or self.solve(columns, scores, Clock())).primal
        members = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares > 1e-6)]
        rows: list[Ints] = [columns[j].astype(np.int64) for j in members]
        objective = self._accuracies.objective
        estimators = [objective.learner.fit(own) for own in rows]
        return Committee(estimators, rows, shares[members] / shares[members].sum(), objective.data.classes)


@dataclass(frozen=True, eq=False, repr=False)
class Committee:
    """Several small models that vote: the columns of a master's fractional optimum, weighted by their shares.

    Attributes
    ----------
    estimators_, sample_indices_, weights_
        For each member, heaviest first: the classifier fitted on its rows alone, their positions, and its weight.
    classes_
        All training classes.
    """

    estimators_: list[Any]
    sample_indices_: list[Ints]
    weights_: Floats
    classes_: Array

    def predict_proba(self, X: Data) -> Floats:
        """Each class's share of the vote, which is no calibrated probability."""
        votes = [np.asarray(member.predict(X))[:, None] == self.classes_ for member in self.estimators_]
        return np.average(votes, axis=0, weights=self.weights_)

    def predict(self, X: Data) -> Array:
        """The class with the largest share, and the first of equal ones."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def __len__(self) -> int:
        return len(self.estimators_)

    def __repr__(self) -> str:
        return f"<a committee of {len(self)} models on {len(np.unique(np.concatenate(self.sample_indices_)))} rows>"
