"""From settings to the objective, the problem and the steps of a search. Only here do names become objects."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from isopt.colgen import Pricer, Stopping
from isopt.core import Clock, IsoptError, unknown_choice
from isopt.data import TrainingSet
from isopt.exact import NearestNeighborPricer
from isopt.pricing import (
    POOLS,
    Draw,
    ExchangePricer,
    FrequencyRanking,
    InformationRanking,
    LocalSearchLimits,
    LocalSearchPricer,
    RankedPricer,
    RegressionRanking,
    Sizes,
    UsersPool,
)
from isopt.scoring import EvaluationTargets, Learner, Objective, make_reference, metric_for, representative_order
from isopt.selection._settings import Settings
from isopt.solvers import Solver, get_solver
from isopt.subsets import (
    Backward,
    BestColumn,
    Combination,
    ForwardBackward,
    GreedyUnion,
    InitialColumns,
    IntegerUnion,
    Ladder,
    Limits,
    RandomColumns,
    RandomLikeBest,
    Rules,
    SubsetProblem,
    make_master,
)
from isopt.teacher import clipping_bounds

_DEFAULT_BUDGET_ROWS = 2_000
_USED_UP = 0.8  # the share of the default budget from which the constraints leave too little to choose
_DEFAULT_FEE = 2e-5  # on the metric's scale: a point of accuracy for 500 rows
_SCALE_ROWS = 10_000
_MOST_HARM = 0.01  # on that scale: the most that the default fee excuses, however many rows it saves

_INITIAL: Mapping[str, Callable[[], Any]] = {
    "B0": partial(Backward, 0.0),
    "B10": partial(Backward, 0.1),
    "FB": ForwardBackward,
    "RB": RandomLikeBest,
    "RU": RandomColumns,
    "ladder": Ladder,
}
_COMBINATIONS = {"greedy": GreedyUnion, "integer": IntegerUnion, "best": BestColumn}


@dataclass(frozen=True)
class SearchPlan:
    """A problem and the steps that will search it. Nothing has been fitted or scored yet."""

    problem: SubsetProblem
    initial: InitialColumns
    n_initial: int | None
    pricer: Pricer
    combination: Combination
    stopping: Stopping
    searches_regions: bool  # whether to run nested searches, under constraints that have variables of their own
    clock: Clock
    rng: np.random.Generator


def plan_search(objective: Objective, settings: Settings, clock: Clock, effort: float = 1.0) -> SearchPlan:
    """The search that these settings describe. It raises whatever is wrong with them, before any slow work.

    `effort` is the share of its usual work that a learner's local search spends.
    """
    problem = make_problem(objective, settings, clock)
    sizes = Sizes(settings.column_size, settings.pool_size)
    limits = LocalSearchLimits(
        None if settings.column_size == "priced" else sizes, settings.max_candidates, settings.pool_size, effort
    )
    pricers: dict[str, Callable[[], Pricer]] = {
        "marginal": partial(LocalSearchPricer, limits),
        "ranks": partial(_ranked_pricer, settings, sizes, problem.master.solver),
        "exchanges": partial(ExchangePricer, sizes),
        "nearest-neighbor": partial(NearestNeighborPricer, problem, settings.score_on),
    }
    return SearchPlan(
        problem=problem,
        initial=_step("initial_columns", settings.initial_columns, _INITIAL, "build"),
        n_initial=settings.n_initial,
        pricer=_step("pricer", settings.pricer, pricers, "price"),
        combination=_step("combine", settings.combine, _COMBINATIONS, "combine"),
        stopping=Stopping(settings.max_rounds, settings.restarts),
        searches_regions=settings.preset != "bennette",
        clock=clock,
        rng=search_rng(settings),
    )


def make_objective(
    data: TrainingSet, settings: Settings, clock: Clock | None = None, teacher_rng: np.random.Generator | None = None
) -> Objective:
    """What scores the columns. It fits its teacher on first use, so that a wrong setting is refused before that."""
    data.require_two_classes()
    learner = Learner(settings.classifier, data, settings.random_state, settings.costs)
    teacher_rng = teacher_rng or np.random.default_rng(settings.random_state).spawn(2)[0]
    limit = settings.max_reference_rows
    reference = partial(make_reference, learner, settings.score_on, settings.teacher, limit, teacher_rng, clock)
    return Objective(learner, metric_for(settings.metric, learner), reference, settings.n_jobs, settings.soundness)


def search_rng(settings: Settings) -> np.random.Generator:
    """The search's random numbers. They are not the teacher's, so sharing a teacher never changes a search."""
    return np.random.default_rng(settings.random_state).spawn(2)[1]


def make_problem(objective: Objective, settings: Settings, clock: Clock) -> SubsetProblem:
    """The master and the constraints, with the default fee and budget where the settings give none."""
    data = objective.data
    solver = settings.solver if hasattr(settings.solver, "solve") else get_solver(settings.solver)
    limits = Limits(
        max_size=settings.max_size,
        min_per_class=settings.min_per_class,
        column_size=None if isinstance(settings.column_size, str) else settings.column_size,
        price_out=settings.price_out,
        exhaustive=settings.pool == "exact" or settings.pricer == "nearest-neighbor",
    )
    rules = Rules(data, limits, solver, clock)
    if rules.user_constraints is not None:
        rules.user_constraints.require_sizeable()
    scale = _scale_of(objective)
    fee = _DEFAULT_FEE * scale if _has_default_fee(settings) else settings.row_fee or 0.0
    unit = scale if data.is_numeric else 1.0  # so that the target's units never meet a solver's tolerances
    master = make_master(settings.master, data.row_data, solver, rules.max_size, fee, unit, objective)
    if settings.max_size is None and (master.has_budget or settings.pricer == "marginal"):
        master = master.with_budget(_default_budget(len(data), rules.fewest_rows))
    most_harm = _MOST_HARM * scale if _has_default_fee(settings) else math.inf
    return SubsetProblem(objective, rules, master, most_harm=most_harm)


def _default_budget(n_rows: int, fewest: int) -> int:
    """Half of the rows, up to a limit. If the constraints need nearly that many, it is half of the others on top."""
    budget = max(min(n_rows // 2, _DEFAULT_BUDGET_ROWS), 1)
    return budget if fewest < _USED_UP * budget else fewest + min((n_rows - fewest) // 2, _DEFAULT_BUDGET_ROWS)


def _scale_of(objective: Objective) -> float:
    """The metric's scale on the training rows, which is known before any teacher is fitted."""
    data = objective.data
    if objective.metric.wording.is_share:
        return 1.0
    rows = representative_order(data, _SCALE_ROWS, np.random.default_rng(0))[:_SCALE_ROWS]
    labels = data.labels
    if data.is_numeric:  # an outlier must not set the fee
        labels = labels.clip(*clipping_bounds(labels))
    return objective.metric.scale(EvaluationTargets(data.classes, labels, weights=data.weights).take(rows))


def _has_default_fee(settings: Settings) -> bool:
    is_unbounded = settings.max_size is None and settings.master in ("budget", "best-column")
    return settings.row_fee is None and settings.preset == "guided" and is_unbounded


def _ranked_pricer(settings: Settings, sizes: Sizes, solver: Solver) -> Pricer:
    rankings: dict[str, Callable[[], Any]] = {
        "frequency": partial(FrequencyRanking, settings.rank_coverage),
        "information": partial(InformationRanking, settings.rank_coverage),
        "regression": RegressionRanking,
    }
    ranking = _step("ranking", settings.ranking, rankings, "rank")
    return RankedPricer(ranking, _pool(settings.pool, solver), sizes, settings.max_candidates)


def _pool(choice: Any, solver: Solver) -> Draw:
    if not isinstance(choice, str):
        return UsersPool(_users_step("pool", choice, POOLS, "draw"))
    if choice not in POOLS:
        raise unknown_choice("pool", choice, POOLS)
    if choice == "native" and not hasattr(solver, "solution_pool"):
        raise IsoptError("pool='native' needs the solver 'gurobi': use that, or pool='k-best' or 'cuts'.")
    return POOLS[choice]


def _step(parameter: str, choice: Any, named: Mapping[str, Callable[[], Any]], method: str) -> Any:
    """The built-in step of this name, or a copy of the user's own."""
    if not isinstance(choice, str):
        return _users_step(parameter, choice, named, method)
    if choice not in named:
        raise unknown_choice(parameter, choice, named)
    return named[choice]()


def _users_step(parameter: str, choice: Any, named: Mapping[str, Any], method: str) -> Any:
    """Check the user's own step, and copy it, so that it may keep state within one search."""
    if isinstance(choice, type) or not hasattr(choice, method):
        raise IsoptError(f"{parameter} must be one of {', '.join(named)}, or an object with a {method}() method.")
    return copy.deepcopy(choice)
