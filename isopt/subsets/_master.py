"""The restricted master over subsets of rows, for the built-in formulations. A user's masters are subclasses."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pyomo.core import AbstractModel, ConcreteModel, value
from scipy import sparse

from isopt.colgen import MasterSolution, RestrictedMaster, objective_of
from isopt.core import Floats, InfeasibleError, Ints, IsoptError, unknown_choice
from isopt.data import Columns
from isopt.models import Master, best_column_master, budget_master, instantiate, packing_master
from isopt.solvers import Solver
from isopt.subsets._diagnosis import Slack
from isopt.subsets._store import Incumbent, SubsetStore

if TYPE_CHECKING:
    from isopt.subsets._reweighting import Committee

_BUILT_IN = {
    "packing": packing_master,
    "best-column": lambda: best_column_master(members=False),
    "budget": lambda: budget_master(members=False),
}
_MAX_PACKING_ROWS = 20_000
_PRUNE_FROM = 200  # columns
_LEAST_SCORE = 1e-9  # a master's scores are positive
_TIE = 1e-12


class SubsetMaster(RestrictedMaster):
    """A master whose objective is the score less a fee, and which lets any feasible column be returned.

    Parameters
    ----------
    master
        The name of a built-in formulation. Subclasses pass the user's own.
    budget
        The most rows of the column that is returned.
    fee
        What each row of a column costs, in the score's units.
    unit
        The linear program counts scores in multiples of this, and so do its duals.
    """

    greedy_candidates = 2_000  # the best known columns that each step of a greedy union tries

    def __init__(
        self,
        master: str | Master,
        row_data: pd.DataFrame,
        solver: Solver,
        budget: int,
        fee: float = 0.0,
        unit: float = 1.0,
    ) -> None:
        super().__init__(solver)
        self.formulation = _built_in(master, len(row_data)) if isinstance(master, str) else master
        self.admit_all = self.formulation.admit_all
        self.budget = budget
        self.fee = fee
        self.unit = unit
        self.shift = 0.0  # added to each score in the linear program, to make it positive
        self._row_data = row_data

    @property
    def has_budget(self) -> bool:
        """Whether the model limits the mean size of its columns, and so may mix in some above the budget."""
        return self.formulation.model.component("budget") is not None

    def budget_master(self) -> SubsetMaster:
        """The built-in budget master, with this one's budget and fee."""
        return SubsetMaster("budget", self._row_data, self.solver, self.budget, self.fee, self.unit)

    def with_budget(self, budget: int) -> Self:
        other = copy.copy(self)
        other.budget = budget
        return other

    def shifted_for(self, columns: Columns, scores: Floats) -> Self:
        """This master with a constant added to all scores, if any of these is negative once it has paid the fee."""
        other = copy.copy(self)
        other.shift = -2 * float(((scores - self.fee * columns.sizes) / self.unit).min(initial=0.0))
        return other

    def new_store(self) -> SubsetStore:
        """An empty store that remembers what `incumbent` needs."""
        return SubsetStore(len(self._row_data))

    # The linear program and its duals.

    def instance(self, columns: Columns, scores: Floats) -> ConcreteModel:
        included = self._undominated(columns, scores)
        return self._instance(columns, self._in_units(scores), included, self.budget, integer=False)

    def coefficients(self, columns: Columns) -> dict[str, Any]:
        given = self._given_coefficients(columns)
        return {
            name: matrix if sparse.issparse(matrix) else np.asarray(matrix, dtype=float).reshape(len(columns), -1)
            for name, matrix in given.items()
        }

    def reduced_costs(self, columns: Columns, scores: Floats, duals: Mapping[str, Floats]) -> Floats:
        return super().reduced_costs(columns, self._objective_coefficients(columns, scores), duals)

    def row_prices(self, duals: Mapping[str, Floats]) -> Floats:
        """What the duals charge for each row beyond what they charge for any column, in the score's units."""
        n_rows = len(self._row_data)
        empty_then_single = Columns(np.append(0, np.arange(n_rows + 1)), np.arange(n_rows, dtype=np.int32), n_rows)
        with np.errstate(all="ignore"):
            charges = np.nan_to_num(self.charges(empty_then_single, duals))
        return self.unit * (charges[1:] - charges[0])

    # Which columns are returned.

    def permits(self, chosen: Columns, budget: int) -> bool:
        """Whether these columns together satisfy the master's constraints on the final combination."""
        return True

    def permits_all_rows(self) -> bool:
        """Whether the guard may return all rows in the place of a selection."""
        n_rows = len(self._row_data)
        return self.permits(Columns.of([np.arange(n_rows)], n_rows), n_rows)

    def incumbent(self, store: SubsetStore, size_limit: int, max_size: int) -> Incumbent | None:
        """The best column seen of at most `size_limit` rows, among those permitted under a budget of `max_size`."""
        for rows, score in store.archive.best_first(size_limit, self.fee):
            if self.permits(Columns.of([rows], len(self._row_data)), max_size):
                return Incumbent(rows, score)
        return None

    def best_of(self, columns: Columns, scores: Floats) -> tuple[int, float] | None:
        """The position and objective of the usable column that does best as the only one, unless there is none."""
        objectives = self._in_units(scores - self.fee * columns.sizes)
        return (int(objectives.argmax()), float(objectives.max())) if len(columns) else None

    def improvements(self, incumbent: Incumbent | None, columns: Columns, scores: Floats) -> Iterator[int]:
        """The positions of the columns that beat the incumbent by the master's objective, best first."""
        to_beat = -np.inf if incumbent is None else incumbent.score - self.fee * len(incumbent.rows)
        net_scores = scores - self.fee * columns.sizes
        better = np.flatnonzero(net_scores > to_beat + _TIE)
        return iter(better[np.argsort(-net_scores[better], kind="stable")].tolist())

    def solve_integer(self, columns: Columns, scores: Floats, seconds: float | None) -> MasterSolution | None:
        """The integer program's solution, which has no duals, or None if none was found."""
        instance = self._instance(columns, self._in_units(scores), np.arange(len(columns)), self.budget, integer=True)
        if self.solver.solve(instance, seconds) not in ("optimal", "feasible"):
            return None
        primal = np.round([variable.value or 0.0 for variable in instance.x.values()])
        return MasterSolution(value(objective_of(instance)), primal, {}, instance)

    def integer_union(self, columns: Columns, scores: Floats, seconds: float | None) -> Ints | None:
        """The rows of the columns that the integer program picks, or None if it found no solution."""
        solution = self.solve_integer(columns, scores, seconds)
        return None if solution is None else np.unique(columns.take(solution.primal > 0).rows)

    def committee(self, columns: Columns, scores: Floats, solution: MasterSolution | None = None) -> Committee | None:
        """The voting models of the master's optimum, which only a `CommitteeMaster` has."""
        return None

    # Explaining a result.

    def refusal(self, columns: Columns, max_size: int) -> InfeasibleError:
        """The error for a search that ends with these feasible columns, and none that may be returned."""
        return InfeasibleError(
            "No column was found that satisfies the constraints and that the classifier can be fitted on: "
            "raise max_size or min_per_class, or relax the formulation."
        )

    def columns_of(self, selection: Ints) -> Columns:
        """The columns that the master's constraints count in this selection."""
        return Columns.of([selection], len(self._row_data))

    def slacks(self, selection: Ints, budget: int) -> dict[str, Slack]:
        """The slack of each of the user's constraints on the final combination."""
        return {}

    def objective_of(self, selection: Ints, score: float) -> float:
        """The master's objective with this selection as its only column, in the score's units."""
        return score - self.fee * len(selection)

    # Building the model.

    def _in_units(self, scores: Floats) -> Floats:
        """The scores as the linear program counts them."""
        return scores / self.unit + self.shift

    def _objective_coefficients(self, columns: Columns, scores: Floats) -> Floats:
        return self._in_units(scores - self.fee * columns.sizes)

    def _given_coefficients(self, columns: Columns) -> Mapping[str, Any]:
        return self.formulation.coefficients(columns, self._row_data)

    def _undominated(self, columns: Columns, scores: Floats) -> Ints:
        """The columns that the linear program needs: of many with the same coefficients, only the best."""
        matrices = list(self.coefficients(columns).values()) if len(columns) > _PRUNE_FROM else []
        if (self.fee and not self.has_budget) or not matrices or any(map(sparse.issparse, matrices)):
            return np.arange(len(columns))
        order = np.argsort(-scores, kind="stable")
        return np.sort(order[np.unique(np.hstack(matrices)[order], axis=0, return_index=True)[1]])

    def _instance(self, columns: Columns, scores: Floats, included: Ints, budget: int, integer: bool) -> ConcreteModel:
        """The model over the columns at the positions `included`."""
        data = self._model_data(columns, scores, included) | {"budget": budget, "integer": int(integer)}
        return instantiate(self.formulation.model, data, self._row_data)

    def _model_data(self, columns: Columns, scores: Floats, included: Ints) -> dict[str, Any]:
        data = column_data(self.formulation.model, columns, scores, included.tolist())
        return data | {"row_fee": self.fee / self.unit}


def column_data(model: AbstractModel, columns: Columns, scores: Floats, positions: list[int]) -> dict[str, Any]:
    """The sets and parameters that describe the columns at these positions to any master's model."""
    data = {
        "columns": positions,
        "score": dict(zip(positions, np.maximum(scores[positions], _LEAST_SCORE).tolist(), strict=True)),
        "size": dict(zip(positions, columns.sizes[positions].tolist(), strict=True)),
    }
    if model.component("members") is not None:
        data |= {"instances": range(columns.n_rows), "members": {j: columns[j].tolist() for j in positions}}
    return data


def _built_in(name: str, n_rows: int) -> Master:
    if name not in _BUILT_IN:
        raise unknown_choice("master", name, _BUILT_IN)
    if name == "packing" and n_rows > _MAX_PACKING_ROWS:
        raise IsoptError(
            f"The packing master has a constraint per row and cannot finish above {_MAX_PACKING_ROWS:,} "
            "rows: use master='best-column' or 'budget'."
        )
    return _BUILT_IN[name]()
