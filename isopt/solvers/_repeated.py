"""A small linear program that is solved thousands of times, each time for other costs.

HiGHS always does this work. Through Pyomo, a solver would be sent the whole program for each solve, and no basis.
"""

from typing import Any

import numpy as np

from isopt.core import Floats
from isopt.solvers._highs import Highs, relaxation
from isopt.solvers._matrix import MatrixForm
from isopt.solvers._protocol import one_at_a_time


class RepeatedProgram:
    """The linear relaxation of a feasible and bounded `MatrixForm`. Each solve starts from the last one's basis."""

    @one_at_a_time
    def __init__(self, form: MatrixForm) -> None:
        self._highs: Any = Highs().configured(None, "simplex")
        self._highs.passModel(relaxation(form))
        self._columns = np.arange(len(form.costs), dtype=np.int32)

    @one_at_a_time
    def solve(self, costs: Floats) -> tuple[Floats, Floats]:
        """The values and the duals at which the solver ended. They are unchecked, so derive any bound from them."""
        self._highs.changeColsCost(len(costs), self._columns, costs)
        self._highs.run()
        solution = self._highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)
