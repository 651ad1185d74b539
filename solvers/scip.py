"""An adapter for SCIP, a solver that isopt does not know: pip install pyscipopt

isopt select FILE --solver solvers/scip.py

A Pyomo solver that gives duals needs only a line such as `solver = PyomoSolver("appsi_highs")`. SCIP gives
none, so this adapter hands it the integer programs, and leaves the restricted masters to HiGHS.
"""

from pyomo.environ import ConcreteModel

from isopt.solvers import Outcome, PyomoSolver, get_solver


class ScipWithDuals:
    def __init__(self) -> None:
        self.scip = PyomoSolver("scip_direct", options={"limits/gap": 0.0}, time_option="limits/time")
        self.highs = get_solver("highs")

    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        needs_duals = instance.component("dual") is not None
        return (self.highs if needs_duals else self.scip).solve(instance, time_limit)


solver = ScipWithDuals()
