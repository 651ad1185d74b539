"""`decompose`, and the object that it returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

from threadpoolctl import threadpool_limits

from isopt.colgen._certificate import Certificate, Certifier
from isopt.colgen.decomposition._pricing import PricingFunction
from isopt.colgen.decomposition._round import DecompositionRound
from isopt.colgen.decomposition._search import BlockSearch, SearchRequest
from isopt.colgen.decomposition._structure import CompactModel, Structure
from isopt.core import Clock, InfeasibleError, IsoptError, SolverError, check_positive, termination_as_interrupt
from isopt.solvers import Solver, get_solver, one_at_a_time

_FEW_BLOCKS = 12  # up to so many, identical blocks are told apart if the search cannot go on otherwise
_NODES_APART = 500  # that search meets each solution in every order of the blocks, so it must end somewhere


def decompose(
    model: Any,
    blocks: Any,
    *,
    pricer: PricingFunction | str | None = None,
    solver: Any = "highs",
    smoothing: float = 0.8,
) -> Decomposition:
    """Prepare to solve a linear Pyomo model with blocks by Dantzig-Wolfe decomposition and branch-and-price.

    Parameters
    ----------
    model : ConcreteModel
        The ordinary compact model. It is read now, and left as it is but for the values of a solution.
    blocks : Block
        An indexed `Block` of the model, or a list of blocks. Constraints outside them link them, and variables
        outside them stay in the master.
    pricer : callable or "solver", optional
        By default, a block that is one knapsack is priced by a dynamic program, and any other by the solver. With
        "solver", all are. A function `pricer(block, costs)` gets a `ComponentMap` from the block's variables to their
        costs in this round, to be minimised or maximised as the model is. It returns pairs of a variable and its
        value, where 0 may be left out, or None. It may be a heuristic: bounds come from the default pricing, which
        takes over in each round in which the function finds no improving column.
    solver : str or Solver, default "highs"
        A solver's name, the path of a profile, or a `Solver`.
    smoothing : float, default 0.8
        From 0 to below 1: how far the duals that pricing sees are moved towards those of the best bound. With 0,
        pricing sees the master's own, as in textbooks.

    Returns
    -------
    Decomposition
        Call its `solve()`, or its `step()` for one round.

    Examples
    --------
    Cut four pieces of width 6 and four of width 4 from rolls of width 10.

    >>> import pyomo.environ as pyo
    >>> from isopt.colgen import decompose
    >>> model = pyo.ConcreteModel()
    >>> @model.Block(range(8))
    ... def roll(b, r):
    ...     b.used = pyo.Var(domain=pyo.Binary)
    ...     b.pieces = pyo.Var([4, 6], domain=pyo.NonNegativeIntegers)
    ...     b.fits = pyo.Constraint(expr=4 * b.pieces[4] + 6 * b.pieces[6] <= 10 * b.used)
    >>> model.order = pyo.Constraint([4, 6], rule=lambda m, w: sum(b.pieces[w] for b in m.roll.values()) >= 4)
    >>> model.rolls = pyo.Objective(expr=sum(b.used for b in model.roll.values()))
    >>> decompose(model, blocks=model.roll).solve(verbose=False).summary()
    'The objective 4 is proven optimal.'
    """
    if not (pricer is None or pricer == "solver" or callable(pricer)):
        raise IsoptError(f"pricer must be a function of a block and its costs, 'solver' or None, not {pricer!r}.")
    _check_share("smoothing", smoothing)
    solver = solver if hasattr(solver, "solve") else get_solver(solver)
    return Decomposition(one_at_a_time(CompactModel)(model, blocks), pricer, solver, smoothing)


class Decomposition:
    """A model that `decompose` has split into a master and blocks.

    Call `solve` for the answer. Call `step`, or iterate over it, to watch the rounds.
    """

    def __init__(
        self, compact: CompactModel, pricer: PricingFunction | str | None, solver: Solver, smoothing: float
    ) -> None:
        self._compact = compact
        self._settings = (pricer, solver, smoothing)
        self._search = BlockSearch(Structure(compact), *self._settings)
        for group in self._search.structure.groups:
            compact.check_bounded(group)
        costs = abs(compact.form.costs[compact.form.costs != 0])
        self._certifier = Certifier(
            "min",
            compact.terms,
            grain=compact.grain,
            constant=compact.model.constant,
            unit=compact.unit,
            tolerance=Certifier.SOLVER_TOLERANCE,
            least_cost=costs.min() if len(costs) else 1.0,
        )
        self._rounds: Iterator[DecompositionRound] | None = None
        self._last_round: DecompositionRound | None = None
        self._certificate: Certificate | None = None

    def step(self) -> DecompositionRound:
        """Solve the restricted master and price each block once. After the last round, it gives that one again."""
        next(iter(self), None)
        if self._last_round is None:
            raise SolverError("The search ended before its first round: lift the solver's limits.")
        return self._last_round

    def __iter__(self) -> Iterator[DecompositionRound]:
        """The remaining rounds, down the whole tree. At their end, the best solution is loaded into the model."""
        if self._rounds is None:
            self._rounds = self._run(None, 0.0, verbose=False)
        while (finished := next(self._rounds, None)) is not None:
            self._last_round = finished
            yield finished

    def solve(self, time_limit: float | None = None, gap: float = 0.0, verbose: bool = True) -> Certificate:
        """Search for the optimum, and load the best solution into the model's variables.

        Ctrl-C ends the search as the time limit does. Another call starts from the root again, but keeps the columns,
        the best solution and the bound.

        Parameters
        ----------
        time_limit : float, optional
            The seconds after which to stop.
        gap : float, default 0
            The relative gap at which to stop.
        verbose : bool, default True
            Whether a line for each round goes to standard error.

        Returns
        -------
        Certificate
            The checked objective and the bound. If no solution was found in time, the objective is infinite.

        Raises
        ------
        InfeasibleError
            If the model is proven to have no solution.
        """
        check_positive("time_limit", time_limit)
        _check_share("gap", gap)
        self._rounds = None
        with termination_as_interrupt(), threadpool_limits(1):
            for _ in self._run(time_limit, gap, verbose):
                pass
        assert self._certificate is not None
        return self._certificate

    def _run(self, time_limit: float | None, gap: float, verbose: bool) -> Iterator[DecompositionRound]:
        certifier = self._certifier
        clock = _ResumedClock(time_limit, certifier.lines[-1].seconds if certifier.lines else 0.0)
        request = SearchRequest(certifier, clock, gap, verbose)
        certificate = yield from self._search.run(request)
        is_stuck = certificate.stop_reason == "unsolved-node" and self._search.structure.has_identical_blocks
        if is_stuck and (len(self._compact.blocks) <= _FEW_BLOCKS or certifier.solution is None):
            apart = BlockSearch(Structure(self._compact, merge=False), *self._settings)
            max_nodes = None if certifier.solution is None else certifier.node + _NODES_APART
            certificate = yield from apart.run(request, max_nodes)
            if certificate.stop_reason == "max-nodes":
                certificate = replace(certificate, stop_reason="unsolved-node")

        self._certificate = certificate
        if certifier.solution is not None:
            self._compact.load(certifier.solution)
        elif certificate.gap == 0:
            raise InfeasibleError("The model has no solution: relax a linking constraint, or one within a block.")


class _ResumedClock(Clock):
    """Its seconds go on from those of an earlier search."""

    def __init__(self, limit: float | None, earlier: float) -> None:
        super().__init__(None if limit is None else limit + earlier)
        self._earlier = earlier

    @property
    def elapsed(self) -> float:
        return super().elapsed + self._earlier


def _check_share(name: str, share: Any) -> None:
    if isinstance(share, bool) or not (isinstance(share, Real) and 0 <= float(share) < 1):
        raise IsoptError(f"{name} must be a number from 0 to below 1, such as 0.01 for 1%, not {share!r}.")
