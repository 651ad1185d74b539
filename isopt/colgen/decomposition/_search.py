"""The wiring: one structure's master, pricer and brancher on the driver and the tree."""

from __future__ import annotations

import math
import sys
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from isopt.colgen._branching import BranchAndPrice
from isopt.colgen._certificate import Certificate, Certifier, Progress
from isopt.colgen._driver import Driver, Stopping
from isopt.colgen._problem import ColumnStore
from isopt.colgen.decomposition._brancher import BlockBrancher
from isopt.colgen.decomposition._columns import NO_COLUMNS, ColumnPool, Numbers
from isopt.colgen.decomposition._diving import Diver
from isopt.colgen.decomposition._master import BlockMaster, SharedProgram
from isopt.colgen.decomposition._pricing import BlockPricer, PricingFunction
from isopt.colgen.decomposition._round import DecompositionRound
from isopt.colgen.decomposition._structure import USUAL_COST, Structure
from isopt.core import Clock, Floats, SolverError
from isopt.solvers import Solver, get_solver, growing_program, solve_checked

_GRACE_SECONDS = 1.0  # after Ctrl-C, to find a first solution
_REPORT_SECONDS = 2.0  # between log lines during a long dive


@dataclass(frozen=True)
class SearchRequest:
    """What one call asks of a search."""

    certifier: Certifier
    clock: Clock
    gap: float
    verbose: bool

    def log(self, line: Progress) -> None:
        if self.verbose:
            print(line, file=sys.stderr)

    def report_dive(self) -> None:
        """A dive has no rounds of the tree, so it adds a line now and then."""
        if self.clock.elapsed > self.certifier.lines[-1].seconds + _REPORT_SECONDS:
            self.log(self.certifier.record(-math.inf, self.clock.elapsed))


class BlockSearch:
    """Branch-and-price on one structure. Its columns last from one run to the next."""

    def __init__(
        self, structure: Structure, pricer: PricingFunction | str | None, solver: Solver, smoothing: float
    ) -> None:
        self.structure = structure
        self._solver = solver
        self._smoothing = smoothing
        self._pool = ColumnPool(structure)
        self._pricer = BlockPricer(structure, self._pool, solver, pricer)

    def run(
        self, request: SearchRequest, max_nodes: int | None = None
    ) -> Generator[DecompositionRound, None, Certificate]:
        """Yield each round of a tree, and return its certificate."""
        clock, certifier = request.clock, request.certifier
        half_time = clock.remaining / 2
        tree = self._tree(request, max_nodes)
        step = None
        with suppress(KeyboardInterrupt):  # between two lines of the tree, which catches it elsewhere
            for line in tree:
                request.log(line)
                if certifier.solution is None and clock.remaining < half_time:
                    half_time = 0.0
                    self._offer_compact_solution(request, clock.remaining / 2)
                if tree.step is not None and tree.step is not step:
                    step = tree.step
                    yield DecompositionRound(step, self._pricer, line)
            if certifier.solution is None and clock.reason == "interrupted":
                self._offer_compact_solution(request, _GRACE_SECONDS)
        return tree.certificate()

    def _offer_compact_solution(self, request: SearchRequest, seconds: float) -> None:
        """Dives start only once the root is solved. So that an earlier end has a solution, HiGHS looks for one."""
        clock = Clock(seconds)
        with suppress(SolverError):
            if (x := solve_checked(get_solver("highs"), self.structure.compact.form, clock, gap=0.05).x) is not None:
                request.certifier.offer(x)
        request.clock.reason = request.clock.reason or clock.reason

    def _tree(self, request: SearchRequest, max_nodes: int | None) -> BranchAndPrice:
        duals = _relaxation_duals(self.structure, request.clock)
        costs = abs(self.structure.linking.costs)
        penalty = 10 * max(abs(duals).max(initial=0.0), np.median(costs[costs > 0]) if costs.any() else USUAL_COST)
        root = BlockMaster(SharedProgram(self.structure, self._pool, self._solver), float(penalty)).problem()
        store, stopping = ColumnStore(NO_COLUMNS), Stopping(max_rounds=sys.maxsize)
        driver, second_driver = (
            Driver(root, store, self._pricer, stopping, smoothing=self._smoothing, clock=request.clock)
            for _ in range(2)
        )
        driver.seed(Numbers(np.arange(len(self._pool))))
        diver = Diver(second_driver, self._pricer, request.certifier, request.report_dive)
        brancher = BlockBrancher(driver, self._pricer, diver, request.certifier, duals, request.gap)
        return BranchAndPrice(driver, brancher, gap=request.gap, max_nodes=max_nodes)


def _relaxation_duals(structure: Structure, clock: Clock) -> Floats:
    """The linking duals of the compact model's linear relaxation, or zeros if it has none.

    They give a first bound that is at least that relaxation's, and a good point to smooth towards. They prove nothing
    themselves, so HiGHS finds them whatever the solver. The variables of a group are totals over its blocks.
    """
    linking, copies = structure.linking, structure.copies(structure.counts)
    n_linking = len(linking.row_lower)
    groups = list(zip(structure.counts, (group.form for group in structure.groups), strict=True))
    blocks = sparse.block_diag([*(form.matrix for _, form in groups), linking.matrix[:0, structure.own_span]])
    matrix = sparse.vstack([linking.matrix, blocks], format="csr")
    row_lower = np.concatenate([linking.row_lower, *(count * form.row_lower for count, form in groups)])
    row_upper = np.concatenate([linking.row_upper, *(count * form.row_upper for count, form in groups)])
    program = growing_program(get_solver("highs"), matrix.shape[0])
    program.add_columns(linking.costs, sparse.csr_array(matrix.T))
    program.change(linking.costs, copies * linking.lower, copies * linking.upper, row_lower, row_upper)
    with suppress(SolverError), clock.stoppable():
        if (duals := program.solve(clock.solver_limit(clock.remaining / 4)).duals) is not None:
            return duals[:n_linking]
    return np.zeros(n_linking)
