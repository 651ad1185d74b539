"""A linear program that gains and loses columns between solves, as a restricted master does."""

from __future__ import annotations

from typing import Any

import highspy
import numpy as np
from pyomo.core import Suffix
from scipy import sparse

from isopt.core import Floats, Ints, SolverError
from isopt.solvers._highs import Highs, HighsRun
from isopt.solvers._matrix import MatrixForm
from isopt.solvers._protocol import Solver, UnboundedError, one_at_a_time


def growing_program(solver: Solver, n_rows: int) -> GrowingProgram:
    """A program without columns. HiGHS solves it from its last basis, and any other solver afresh."""
    return _WarmProgram(solver, n_rows) if isinstance(solver, Highs) else GrowingProgram(solver, n_rows)


class GrowingProgram:
    """Its cost is minimised. The solver gets a new Pyomo instance for each solve."""

    def __init__(self, solver: Solver, n_rows: int) -> None:
        self._solver = solver
        self._columns = sparse.csr_array((0, n_rows))
        self._costs_and_bounds = np.empty((3, 0))
        self._row_limits: tuple[Floats, Floats] = (np.zeros(n_rows), np.zeros(n_rows))

    def add_columns(self, costs: Floats, columns: sparse.csr_array) -> None:
        """Append variables of at least 0. `columns` has a line of coefficients for each."""
        self._columns = sparse.vstack([self._columns, columns], format="csr")
        added = [costs, np.zeros(len(costs)), np.full(len(costs), np.inf)]
        self._costs_and_bounds = np.hstack([self._costs_and_bounds, added])

    def delete_columns(self, positions: Ints) -> None:
        self._columns = self._columns[np.delete(np.arange(self._columns.shape[0]), positions)]
        self._costs_and_bounds = np.delete(self._costs_and_bounds, positions, axis=1)

    def change(self, costs: Floats, lower: Floats, upper: Floats, row_lower: Floats, row_upper: Floats) -> None:
        """Replace all the costs, bounds and limits."""
        self._costs_and_bounds = np.array([costs, lower, upper])
        self._row_limits = (row_lower, row_upper)

    @one_at_a_time
    def solve(self, time_limit: float | None) -> HighsRun:
        """The solution and its duals, if the outcome is "optimal"."""
        costs, lower, upper = self._costs_and_bounds
        matrix = sparse.csr_array(self._columns.T)
        instance = MatrixForm(costs, matrix, *self._row_limits, lower, upper, np.zeros(len(costs), bool)).instance()
        instance.dual = Suffix(direction=Suffix.IMPORT)
        outcome = self._solver.solve(instance, time_limit)
        if outcome != "optimal":
            return HighsRun(outcome)
        if len(instance.rows) and not len(instance.dual):
            raise SolverError("The solver gave no duals for the master: use one that does, such as 'highs'.")
        duals = np.zeros(matrix.shape[0])
        duals[list(instance.rows)] = [instance.dual.get(row, 0.0) for row in instance.rows.values()]
        return HighsRun(
            outcome, np.clip([variable.value or 0.0 for variable in instance.x.values()], lower, upper), duals
        )


class _WarmProgram(GrowingProgram):
    def __init__(self, solver: Highs, n_rows: int) -> None:
        self._highs: Any = solver.configured(None, "simplex")
        self._own_limit = self._highs.getOptions().time_limit
        if "simplex_strategy" not in solver.options:
            self._highs.setOptionValue("simplex_strategy", 0)  # primal after new columns, and dual after new bounds
        self._highs.addRows(n_rows, np.zeros(n_rows), np.zeros(n_rows), 0, np.zeros(n_rows, np.int32), [], [])

    def add_columns(self, costs: Floats, columns: sparse.csr_array) -> None:
        bounds = (np.zeros(len(costs)), np.full(len(costs), np.inf))
        self._highs.addCols(len(costs), costs, *bounds, columns.nnz, columns.indptr[:-1], columns.indices, columns.data)

    def delete_columns(self, positions: Ints) -> None:
        self._highs.deleteCols(len(positions), np.sort(positions).astype(np.int32))

    def change(self, costs: Floats, lower: Floats, upper: Floats, row_lower: Floats, row_upper: Floats) -> None:
        everything = np.arange(len(costs), dtype=np.int32)
        self._highs.changeColsCost(len(costs), everything, costs)
        self._highs.changeColsBounds(len(costs), everything, lower, upper)
        for row, limits in enumerate(zip(row_lower.tolist(), row_upper.tolist(), strict=True)):
            self._highs.changeRowBounds(row, *limits)

    @one_at_a_time
    def solve(self, time_limit: float | None) -> HighsRun:
        highs = self._highs
        seconds = self._own_limit if time_limit is None else min(time_limit, self._own_limit)
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds)  # its clock runs on from solve to solve
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:  # trouble often comes from the last basis
            highs.clearSolver()
            highs.run()
        if highs.getModelStatus() == highspy.HighsModelStatus.kUnbounded:
            raise UnboundedError("HiGHS")
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return HighsRun("unfinished")
        solution = highs.getSolution()
        return HighsRun("optimal", np.array(solution.col_value), np.array(solution.row_dual))
