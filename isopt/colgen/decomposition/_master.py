"""The Dantzig-Wolfe master. Column p of group k is a solution x_p of its block, and has the share s_p.

    min  sum_p (c_k x_p) s_p + d z + penalty * (sum of the artificial variables)
    s.t. sum_p (A_k x_p) s_p + B z + artificial variables  within limits    (duals "linking")
         sum_{p of group k} s_p = the group's number of blocks              (duals "convexity")
         s >= 0

The artificial variables make it feasible on any columns, as long as each group has one.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from pyomo.core import ConcreteModel
from scipy import sparse

from isopt.colgen._master import MasterSolution, RestrictedMaster, UnfinishedMasterError
from isopt.colgen._problem import Problem
from isopt.colgen.decomposition._columns import ColumnPool, Numbers
from isopt.colgen.decomposition._node import Branch, Node
from isopt.colgen.decomposition._structure import Structure
from isopt.core import Bools, Clock, Floats, Ints, IsoptError, Stopped
from isopt.solvers import GrowingProgram, MatrixForm, Solver, UnboundedError, growing_program

LARGEST_PENALTY = 1e13
_COLUMNS_PER_ROW = 3  # in the linear program, which sheds its worst columns when it has twice as many


@dataclass(frozen=True)
class Shares(MasterSolution):
    """A master's optimum. It has no Pyomo instance, since the program stays in the solver from round to round."""

    own: Floats = field(default_factory=lambda: np.empty(0))  # the values of the master's own variables
    shortfall: float = 0.0  # the sum of the artificial variables, or 0 if that is within the solver's tolerance


class SharedProgram:
    """The one linear program that all nodes share, so that each solve starts from the last one's basis.

    It holds only the columns that were useful of late. Any other known column comes back when its reduced cost is
    negative, so the optimum is that over all of them.
    """

    def __init__(self, structure: Structure, pool: ColumnPool, solver: Solver) -> None:
        self.structure = structure
        self.pool = pool
        self.solver = solver
        self._master: BlockMaster | None = None  # whose costs and limits the program has
        self._rows: Ints = np.empty(0, int)  # the linking rows that it holds: those that have had a limit
        self._numbers: Ints = np.empty(0, int)  # the columns that it holds, after the own and artificial variables
        self._n_seen = 0  # the size of the pool at the last solve
        self._program: GrowingProgram | None = None

    def solve(self, master: BlockMaster, numbers: Ints, clock: Clock) -> Shares:
        """The optimum over these columns."""
        program = self._turn_to(master)
        is_held = np.zeros(len(self.pool), bool)
        is_held[self._numbers] = True
        n_rows = len(self._rows) + len(self.structure.groups)
        self._add(self._first_columns(numbers, is_held))
        while True:
            x, duals = self._optimum(program, master, clock)
            is_held[self._numbers] = True
            waiting = numbers[~is_held[numbers]]
            reduced_costs = master.reduced_costs(Numbers(waiting), master.score(Numbers(waiting), clock), duals)
            improving = np.flatnonzero(reduced_costs < -1e-6)
            if not len(improving):
                break
            self._add(waiting[improving[np.argsort(reduced_costs[improving])[:n_rows]]])

        n_own = len(x) - len(self._numbers) - 2 * len(self._rows)
        own, artificial, held_shares = np.split(x, [n_own, len(x) - len(self._numbers)])
        shares = np.zeros(len(self.pool))
        shares[self._numbers] = held_shares
        objective = float(self._costs(master) @ x) + master.cost_weight * master.node.settled_cost
        self._shed(master, duals, _COLUMNS_PER_ROW * n_rows + 50, clock)
        shortfall = float(artificial.sum()) if artificial.sum() > 1e-7 else 0.0
        return Shares(objective, shares[numbers], duals, None, own=own, shortfall=shortfall)

    def _first_columns(self, numbers: Ints, is_held: Bools) -> Ints:
        """The columns that are newer than any solve, and one for each group that would otherwise have none."""
        is_served = np.zeros(len(self.structure.groups), bool)
        is_served[self.pool.groups[numbers[is_held[numbers]]]] = True
        unserved = numbers[~is_served[self.pool.groups[numbers]]][::-1]
        newest = unserved[np.unique(self.pool.groups[unserved], return_index=True)[1]]
        new = numbers[numbers >= self._n_seen]
        self._n_seen = len(self.pool)
        return np.union1d(newest, new)

    def _optimum(self, program: GrowingProgram, master: BlockMaster, clock: Clock) -> tuple[Floats, dict[str, Floats]]:
        try:
            run = program.solve(clock.solver_limit())
        except UnboundedError:  # The master's own variables may gain more than the artificial ones cost.
            if master.penalty >= LARGEST_PENALTY:
                raise IsoptError(
                    "The model is unbounded or infeasible: bound its variables outside the blocks."
                ) from None
            master.penalty *= 100
            self._change(program, master)
            return self._optimum(program, master, clock)
        if run.x is None or run.duals is None:
            if clock.remaining <= 1:
                clock.reason = "time-limit"
                raise Stopped
            raise UnfinishedMasterError("The solver stopped before the master was solved: lift its limits.")
        linking = np.zeros(len(master.node.form.row_lower))
        linking[self._rows] = run.duals[: len(self._rows)]
        return run.x, {"linking": linking, "convexity": run.duals[len(self._rows) :]}

    def _turn_to(self, master: BlockMaster) -> GrowingProgram:
        if self._program is not None and master is self._master:
            return self._program
        form = master.node.form
        rows = np.union1d(self._rows, np.flatnonzero(np.isfinite(form.row_lower) | np.isfinite(form.row_upper)))
        if self._program is None or len(rows) > len(self._rows):
            self._program = self._new_program(rows)
        self._change(self._program, master)
        self._master = master
        return self._program

    def _new_program(self, rows: Ints) -> GrowingProgram:
        structure = self.structure
        self._rows, self._numbers, self._n_seen = rows, np.empty(0, int), len(self.pool)
        n_rows = len(rows) + len(structure.groups)
        self._by_variable = structure.by_variable[:, rows]
        own = self._by_variable[structure.own_span]
        artificial = sparse.eye_array(len(rows), format="csr")
        columns = sparse.vstack([own, artificial, -artificial], format="csr")
        columns.resize((columns.shape[0], n_rows))
        program = growing_program(self.solver, n_rows)
        program.add_columns(np.zeros(columns.shape[0]), columns)
        return program

    def _change(self, program: GrowingProgram, master: BlockMaster) -> None:
        node, own = master.node, self.structure.own_span
        n_artificial = 2 * len(self._rows)
        lower = np.concatenate([node.form.lower[own], np.zeros(n_artificial + len(self._numbers))])
        column_upper = np.where(master.admits(Numbers(self._numbers)), np.inf, 0.0)
        upper = np.concatenate([node.form.upper[own], np.full(n_artificial, np.inf), column_upper])
        counts = node.counts.astype(float)
        limits = (np.append(side[self._rows], counts) for side in (node.form.row_lower, node.form.row_upper))
        program.change(self._costs(master), lower, upper, *limits)

    def _costs(self, master: BlockMaster) -> Floats:
        own = master.cost_weight * self.structure.linking.costs[self.structure.own_span]
        artificial = np.full(2 * len(self._rows), master.penalty)
        return np.concatenate([own, artificial, master.cost_weight * self.pool.costs[self._numbers]])

    def _add(self, numbers: Ints) -> None:
        if not len(numbers):
            return
        assert self._program is not None and self._master is not None
        linking = self.pool.points(numbers) @ self._by_variable
        linking.data[abs(linking.data) < 1e-12] = 0  # What is left of terms that cancel can make GLPK cycle.
        linking.eliminate_zeros()
        ends = linking.indptr[1:]  # each line gains a 1 in its group's convexity row
        rows = np.insert(linking.indices, ends, len(self._rows) + self.pool.groups[numbers])
        entries = (np.insert(linking.data, ends, 1.0), rows, linking.indptr + np.arange(len(numbers) + 1))
        columns = sparse.csr_array(entries, shape=(len(numbers), len(self._rows) + len(self.structure.groups)))
        self._program.add_columns(self._master.cost_weight * self.pool.costs[numbers], columns)
        self._numbers = np.append(self._numbers, numbers)

    def _shed(self, master: BlockMaster, duals: dict[str, Floats], n_kept: int, clock: Clock) -> None:
        """Drop the columns that are ruled out or far from entering. Any that may be in the basis stay."""
        if len(self._numbers) <= 2 * n_kept:
            return
        assert self._program is not None
        held = Numbers(self._numbers)
        reduced_costs = master.reduced_costs(held, master.score(held, clock), duals)
        worst_last = np.argsort(np.where(master.admits(held), reduced_costs, np.inf), kind="stable")[n_kept:]
        dropped = worst_last[abs(reduced_costs[worst_last]) > 1e-4]
        n_others = len(self.structure.variables[self.structure.own_span]) + 2 * len(self._rows)
        self._program.delete_columns(n_others + dropped)
        self._numbers = np.delete(self._numbers, dropped)


class BlockMaster(RestrictedMaster):
    """The master at one node. It is also that problem's objective, and says which columns the node admits.

    With a `cost_weight` of 0, only the artificial variables cost anything: that is the first phase of the simplex
    method, which finds out whether the node is feasible.
    """

    def __init__(
        self,
        program: SharedProgram,
        penalty: float,
        branches: tuple[Branch, ...] = (),
        node: Node | None = None,
        cost_weight: float = 1.0,
    ) -> None:
        super().__init__(program.solver)
        self.program = program
        self.penalty = penalty
        self.branches = branches
        self.cost_weight = cost_weight
        self._node = node
        self._is_admitted: Bools = np.empty(0, bool)  # by number

    @property
    def node(self) -> Node:
        """It is made on first use, since a tree's many waiting nodes would fill the memory with their bounds."""
        if self._node is None:
            self._node = Node.below(self.program.structure, self.branches)
        return self._node

    def problem(self) -> Problem:
        """The root too has a branching decision, since bounds that were tightened may rule out known columns."""
        return Problem(self, self, self, "min", self.branches or (None,))

    def score(self, columns: Numbers, clock: Clock) -> Floats:
        return self.cost_weight * self.program.pool.costs[columns.numbers]

    def admits(self, columns: Numbers) -> Bools:
        pool = self.program.pool
        if len(new := np.arange(len(self._is_admitted), len(pool))):
            is_admitted = pool.within(new, self.node.form) & (self.node.counts[pool.groups[new]] > 0)
            self._is_admitted = np.append(self._is_admitted, is_admitted)
        return self._is_admitted[columns.numbers]

    def solve(self, columns: Numbers, scores: Floats, clock: Clock) -> Shares:
        return self.program.solve(self, columns.numbers, clock)

    def charges(self, columns: Numbers, duals: Any) -> Floats:
        """The same as with `coefficients`, but without building them."""
        pool = self.program.pool
        prices = self.program.structure.by_variable @ duals["linking"]
        return pool.totals(columns.numbers, prices) + duals["convexity"][pool.groups[columns.numbers]]

    def coefficients(self, columns: Numbers) -> dict[str, Any]:
        structure, pool = self.program.structure, self.program.pool
        convexity = sparse.eye_array(len(structure.groups), format="csr")[pool.groups[columns.numbers]]
        return {"linking": pool.points(columns.numbers) @ structure.by_variable, "convexity": convexity}

    def instance(self, columns: Numbers, scores: Floats) -> ConcreteModel:
        """The program for a reader, in the user's units, sense and names."""
        structure, form = self.program.structure, self.node.form
        compact, own = structure.compact, structure.own_span
        rows = np.flatnonzero(np.isfinite(form.row_lower) | np.isfinite(form.row_upper))
        linking, convexity = self.coefficients(columns).values()
        may_be_short, may_be_over = np.isfinite(form.row_lower[rows]), np.isfinite(form.row_upper[rows])
        each = sparse.eye_array(len(rows), format="csr")
        artificial = sparse.hstack([each[:, may_be_short], -each[:, may_be_over]])
        upper_part = sparse.hstack([linking.T[rows], form.matrix[rows][:, own], artificial], format="csr")
        lower_part = sparse.csr_array(convexity.T)
        lower_part.resize((len(structure.groups), upper_part.shape[1]))

        def by_variable(of_columns: Any, of_own: Floats, of_artificial: float) -> Floats:
            ends = np.full(len(columns), of_columns), np.full(artificial.shape[1], of_artificial)
            return np.concatenate([ends[0], of_own, ends[1]])

        scaled = MatrixForm(
            by_variable(scores, form.costs[own], self.penalty),
            sparse.vstack([upper_part, lower_part], format="csr"),
            np.append(form.row_lower[rows], self.node.counts),
            np.append(form.row_upper[rows], self.node.counts),
            by_variable(0.0, form.lower[own], 0.0),
            by_variable(np.inf, form.upper[own], np.inf),
            np.zeros(upper_part.shape[1], bool),
        )
        row_names = np.array(structure.row_names(), dtype=object)[rows].tolist()
        names = [f"share_{number}" for number in columns.numbers] + structure.variable_names(own)
        names += [f"short_{name}" for name in compress(row_names, may_be_short)]
        names += [f"over_{name}" for name in compress(row_names, may_be_over)]
        row_sizes = np.append(structure.row_sizes[rows], np.ones(len(structure.groups)))
        sizes = by_variable(1.0, compact.sizes[structure.variables[own]], 1.0)
        row_names += [f"convexity_{group.name}" for group in structure.groups]
        return compact.readable(scaled, names, row_names, sizes, row_sizes, compact.model.constant)
