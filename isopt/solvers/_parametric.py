"""A linear program that is solved many times, for different values of its first variables.

    min  c z
    s.t. row_lower <= A z <= row_upper    (duals y)
         lower <= z <= upper

Its optimum is a convex function of those variables, the parameters. Any duals y give a linear function that lies
below it everywhere: a Benders cut. The cut is worked out here from y and the data, apart from the solver.

HiGHS always does this work. Through Pyomo, a solver would be sent the whole program for each solve, and no basis.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Literal

import highspy
import numpy as np
from scipy import sparse

from isopt.core import Floats, SolverError
from isopt.solvers._protocol import one_at_a_time

_Status = highspy.HighsModelStatus
_BASIS_STATUSES = {int(status): status for status in highspy.HighsBasisStatus.__members__.values()}
_ZERO = 1e-6  # A dual or reduced cost below this share of a typical cost is rounding.


class Basis:
    """Where a solve ended, for the next one to start from. Unlike HiGHS's own, it can be sent to another process."""

    def __init__(self, native: highspy.HighsBasis) -> None:
        self.native = native

    def __getstate__(self) -> list[bytes]:
        return [bytes(map(int, statuses)) for statuses in (self.native.col_status, self.native.row_status)]

    def __setstate__(self, state: list[bytes]) -> None:
        self.native = highspy.HighsBasis()
        self.native.col_status, self.native.row_status = ([_BASIS_STATUSES[code] for code in part] for part in state)
        self.native.valid, self.native.alien = True, False


@dataclass(frozen=True, eq=False)
class ParametricOptimum:
    """An optimal solution, and the cut `intercept + slopes @ parameters` that no optimum lies below."""

    values: Floats
    objective: float
    intercept: float
    slopes: Floats
    basis: Basis


@dataclass(frozen=True, eq=False)
class ParametricProgram:
    """The program above, as arrays."""

    costs: Floats
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats

    @one_at_a_time
    def solve(
        self, parameters: Floats, basis: Basis | None = None, leeway: Floats | float = 0.0
    ) -> ParametricOptimum | Literal["infeasible", "unbounded"]:
        """Solve with the first variables held within `leeway` of these values, whatever their own bounds."""
        n_parameters = len(parameters)
        lower = np.concatenate([parameters - leeway, self.lower[n_parameters:]])
        upper = np.concatenate([parameters + leeway, self.upper[n_parameters:]])
        unit = typical_size(self.costs[n_parameters:])  # The solver's tolerances are absolute.
        costs = np.concatenate([np.zeros(n_parameters), self.costs[n_parameters:] / unit])
        highs = self._solved(costs, lower, upper, basis)
        status = highs.getModelStatus()
        if status == _Status.kInfeasible:
            return "infeasible"
        if status == _Status.kOptimal:
            solution = highs.getSolution()
            values, duals = np.array(solution.col_value), np.array(solution.row_dual)
            reduced_costs = costs - duals @ self.matrix
            zero = _ZERO + 1e-12 * abs(costs).max()
            rest = slice(n_parameters, None)
            intercept = _least(duals, self.row_lower, self.row_upper, self.matrix @ values, zero)
            intercept += _least(reduced_costs[rest], lower[rest], upper[rest], values[rest], zero)
            if np.isfinite(intercept):
                slopes = self.costs[:n_parameters] + unit * reduced_costs[:n_parameters]
                return ParametricOptimum(values, self.costs @ values, unit * intercept, slopes, Basis(highs.getBasis()))
        if basis is not None:  # Numerical trouble often comes from the starting point.
            return self.solve(parameters, None, leeway)
        if status == _Status.kUnbounded:
            return "unbounded"
        raise SolverError(
            f"HiGHS found no reliable optimum (its status is '{highs.modelStatusToString(status)}'): "
            "choose units in which the model's numbers are nearer to each other in size."
        )

    def _solved(self, costs: Floats, lower: Floats, upper: Floats, basis: Basis | None) -> highspy.Highs:
        highs: Any = _highs()  # Its stubs ask for narrower array types than it needs.
        matrix = self.matrix
        n_rows, n_columns = matrix.shape
        highs.passModel(
            *(n_columns, n_rows, matrix.nnz, int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0),
            *(costs, lower, upper, self.row_lower, self.row_upper),
            *(matrix.indptr, matrix.indices, matrix.data, np.zeros(n_columns, np.int32)),
        )
        if basis is not None:
            highs.setBasis(basis.native)  # HiGHS passes over a basis of another shape.
        highs.run()
        return highs


@functools.cache
def _highs() -> highspy.Highs:
    """One solver serves all programs, since making one takes longer than a solve from a good basis."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")  # Presolve may not tell an infeasible program from an unbounded one.
    highs.setOptionValue("small_matrix_value", 1e-12)
    return highs


def typical_size(numbers: Floats) -> float:
    """The geometric mean of the largest and the smallest size that is not 0, or 1 if there is none."""
    sizes = abs(numbers[numbers != 0])
    return float(np.sqrt(sizes.max() * max(sizes.min(), 1e-10 * sizes.max()))) if len(sizes) else 1.0


def _least(prices: Floats, lower: Floats, upper: Floats, values: Floats, zero: float) -> float:
    """The least that `prices @ z` can be between the bounds. A price within `zero` of 0 leaves z at its value."""
    return float(prices @ np.where(prices > zero, lower, np.where(prices < -zero, upper, values)))
