"""A solve whose answer can go into a proof: scaled beforehand, and checked afterwards without the solver.

A solver's tolerances are absolute, so they decide the answer where costs are tiny or huge. Here the program is scaled
by powers of two, which changes no digit of it, and the objective's constant is left out. Where the costs still span
more than the tolerances allow, the bound is lowered by what they may hide.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from isopt.core import Clock, Floats, SolverError
from isopt.solvers._highs import Highs
from isopt.solvers._matrix import MatrixForm, MatrixModel
from isopt.solvers._protocol import Outcome, Proof, Solver, UnboundedError, one_at_a_time

_WIDEST_RANGE = 1e5  # of the largest scaled cost over the least, up to which a solver's bound is taken as it is
_LARGEST_COST = 2.0**14  # after scaling, so that the least cost of that range is far above any tolerance
_SCALING_PASSES = 20


@dataclass(frozen=True, eq=False)
class CheckedSolve:
    """What a solve has shown of the minimum of `costs @ x`."""

    outcome: Outcome
    x: Floats | None  # None unless the solver gave a point that passed the check
    bound: float  # minus infinity if nothing is known, and infinity if the program is infeasible
    has_wide_costs: bool = False  # whether they span more than a solver can tell apart


@one_at_a_time
def solve_checked(
    solver: Solver, form: MatrixForm, clock: Clock, gap: float = 0.0, model: MatrixModel | None = None
) -> CheckedSolve:
    """Solve within the relative `gap` and the clock's time. Ctrl-C stops the clock, and keeps what was found.

    If the form is that of a Pyomo `model`, the solver gets that model's own instance where it needs no scaling.
    """
    is_empty = np.diff(form.matrix.indptr) == 0
    breaks_empty_row = (form.row_lower[is_empty] > 1e-9).any() or (form.row_upper[is_empty] < -1e-9).any()
    if breaks_empty_row or (form.lower > form.upper).any():
        return CheckedSolve("infeasible", None, math.inf)
    if not len(form.costs):
        return CheckedSolve("optimal", np.empty(0), 0.0)
    scaled, sizes, unit = _scaled(form)
    costs = abs(scaled.costs[scaled.costs != 0])
    has_wide_costs = len(costs) > 0 and costs.max() > _WIDEST_RANGE * costs.min()

    proof = Proof(gap)
    try:
        outcome, x = _solve(solver, scaled, clock, proof, model if scaled is form else None)
    except SolverError as error:
        if isinstance(error, UnboundedError) or not has_wide_costs:
            raise
        outcome, x, proof.bound = "unfinished", None, None
    if outcome == "infeasible" and clock.remaining:  # some solvers say so when their time runs out
        return CheckedSolve(outcome, None, math.inf, has_wide_costs)

    bound = -math.inf if proof.bound is None or outcome == "infeasible" else proof.bound
    if x is not None:
        if outcome == "optimal" and proof.bound is None:
            bound = float(scaled.costs @ x)
        x = np.where(scaled.is_integer | (abs(x - x.round()) < 1e-9), x.round(), x)
        if not scaled.is_feasible(x):
            x = None
        elif bound > scaled.costs @ x - 1e-9 * (abs(scaled.costs) @ abs(x) + costs.max(initial=0.0)):
            bound = float(scaled.costs @ x)  # the two differ by rounding alone
    if has_wide_costs:
        bound -= 2e-7 * abs(bound) + 1e-8 * costs.max()
    outcome = "unfinished" if outcome == "infeasible" else outcome
    return CheckedSolve(outcome, None if x is None else x * sizes, float(bound * unit), has_wide_costs)


def power_of_two(size: float) -> float:
    """The power of two that is nearest to a positive number."""
    return 2.0 ** round(math.log2(size))


def _solve(
    solver: Solver, form: MatrixForm, clock: Clock, proof: Proof, model: MatrixModel | None
) -> tuple[Outcome, Floats | None]:
    """The solver's own answer, with its bound in `proof`."""
    if isinstance(solver, Highs):
        run = solver.run(form, clock.solver_limit(), proof)
        clock.reason = "interrupted" if run.is_interrupted else clock.reason
        return run.outcome, run.x

    if model is None or model.constant or model.direction < 0:
        instance = form.instance()
        variables = list(instance.x.values())
    else:
        instance, variables = model.instance, model.variables
    if form.is_integer.any():
        instance.proof = proof
    outcome: Outcome = "unfinished"
    with clock.stoppable():
        outcome = solver.solve(instance, clock.solver_limit())
    if outcome not in ("optimal", "feasible"):
        return outcome, None
    unused = np.clip(0.0, form.lower, form.upper)  # a solver never hears of a variable without terms
    values = np.array([variable.value for variable in variables], dtype=float)
    return outcome, np.where(np.isnan(values), np.where(form.is_integer, np.ceil(unused), unused), values)


def _scaled(form: MatrixForm) -> tuple[MatrixForm, Floats, float]:
    """The scaled program, the size of each variable, and the unit of cost. A well-scaled program stays as it is."""
    row_sizes, sizes = natural_sizes(form)
    costs = abs(form.costs[form.costs != 0])
    all_sizes = np.concatenate([row_sizes, sizes])
    has_plain_costs = not len(costs) or (costs.min() >= 1e-2 and 1 <= costs.max() <= 1e6)
    if has_plain_costs and all_sizes.min() >= 0.25 and all_sizes.max() <= 1024:
        return form, np.ones(len(sizes)), 1.0
    unit = power_of_two(abs(form.costs * sizes).max()) / _LARGEST_COST if len(costs) else 1.0
    return form.in_units(row_sizes, sizes, unit), sizes, unit


def natural_sizes(form: MatrixForm) -> tuple[Floats, Floats]:
    """The sizes of the rows and of the variables, as powers of two, by Curtis and Reid's geometric scaling.

    A row's limit counts as one more of its terms. Integer variables and shares from 0 to 1 keep the size 1.
    """
    n_rows, n_columns = form.matrix.shape
    limits = np.where(np.isfinite(form.row_lower), form.row_lower, np.nan_to_num(form.row_upper, posinf=0.0))
    values = np.append(form.matrix.data, limits)
    rows = np.append(np.repeat(np.arange(n_rows), np.diff(form.matrix.indptr)), np.arange(n_rows))[values != 0]
    columns = np.append(form.matrix.indices, np.full(n_rows, n_columns))[values != 0]
    logs = np.log2(abs(values[values != 0]))
    in_row = np.maximum(np.bincount(rows, minlength=n_rows), 1)
    in_column = np.maximum(np.bincount(columns, minlength=n_columns + 1), 1)
    is_scalable = np.append(~form.is_integer & ((form.lower != 0) | (form.upper != 1)), False)
    column_logs = np.zeros(n_columns + 1)
    for _ in range(_SCALING_PASSES if is_scalable.any() else 0):
        row_logs = np.bincount(rows, logs + column_logs[columns], n_rows) / in_row
        column_logs = is_scalable * np.bincount(columns, row_logs[rows] - logs, n_columns + 1) / in_column

    # A variable that no row compares with anything takes the size at which its cost is like the others'.
    is_alone = is_scalable & (np.bincount(columns, in_row[rows] > 1, n_columns + 1) == 0)
    costs = np.append(abs(form.costs), 0.0)
    if len(others := (costs * 2**column_logs)[~is_alone & (costs > 0)]):
        is_alone &= costs > 0
        column_logs[is_alone] = np.log2(np.median(others) / costs[is_alone])
    row_logs = np.bincount(rows, logs + column_logs[columns], n_rows) / in_row
    return 2 ** row_logs.round(), 2 ** column_logs[:-1].round()
