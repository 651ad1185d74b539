"""Pricers for a user's formulations, whose pricing problem is itself the ordinary search on a changed problem."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from isopt.colgen import Driver, MasterSolution, Pricer, Step
from isopt.core import Floats, Ints, IsoptError
from isopt.data import Columns
from isopt.pricing._exchange import PolishingPricer
from isopt.pricing._ranked import RankedPricer
from isopt.scoring import Objective
from isopt.subsets import (
    SOLVER_SECONDS,
    ObjectiveMaster,
    ReweightingMaster,
    Rules,
    Search,
    SubsetContext,
    SubsetProblem,
    chosen_rows,
)

_REWEIGHTED_ROUNDS = 3
_REWEIGHTED_SEEDS = 30
_OFFERED = 25  # of a round's columns under new weights
_LEAST_WEIGHT = 1e-3  # of a reference row, as a share of the mean
_REGION_ROUNDS = 2
_REGION_SEEDS = 12
_REGION_PATIENCE = 6  # proposals in a row that bring no better region, after which a round ends
_MOST_REGIONS = 60  # proposed in a whole search


class _InnerSearch:
    """A search of its own, under the budget master and with its own copy of the pricer."""

    def __init__(self, outer: SubsetContext, problem: SubsetProblem, pricer: Pricer, seeds: Columns) -> None:
        self.prices: Floats | None = None  # for each row, in the place of its own master's
        problem = replace(problem, master=problem.master.budget_master())
        store = problem.new_store()
        self.driver = Driver(
            problem, store, copy.deepcopy(pricer), clock=outer.clock, rng=outer.rng, make_context=self._context
        )
        self.driver.seed(seeds)
        self.driver.take_up(replace(problem, master=problem.master.shifted_for(store.columns, store.scores)))

    @property
    def net_score(self) -> float:
        """The best column's score, less the prices of its rows."""
        store = self.driver.store
        is_within = store.columns.sizes <= Search(self.driver).problem.master.budget
        charges = 0 if self.prices is None else store.columns.total(self.prices)
        return float((store.scores - charges)[is_within].max(initial=-np.inf))

    def rounds(self, count: int) -> Iterator[Step]:
        """Up to `count` more rounds, until one admits nothing."""
        for _ in range(count if len(self.driver.store.columns) else 0):
            self.driver.clock.check()
            step = self.driver.step()
            yield step
            if not len(step.admitted):
                return

    def _context(self, driver: Driver, solution: MasterSolution) -> SubsetContext:
        context = SubsetContext(driver, solution)
        if self.prices is not None:
            context.row_prices = context.prices_within_budget = self.prices
        return context


class ReweightingPricer:
    """Prices for a master whose duals weight the reference rows, by an ordinary search under those weights."""

    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        objective = context.problem.objective
        master = context.problem.master
        assert isinstance(master, ReweightingMaster)
        if context.age == 0:  # the best column under no weights is a good start, and a good single model
            yield from self._search(context, objective)
        weights = master.reference_weights(context.duals)
        yield from self._search(context, objective.reweighted(weights / weights.mean() + _LEAST_WEIGHT))

    def _search(self, context: SubsetContext, objective: Objective) -> Iterator[Columns]:
        problem = context.problem
        leading = np.argsort(-context.reduced_costs(context.columns), kind="stable")[:_REWEIGHTED_SEEDS]
        inner = _InnerSearch(
            context, replace(problem, objective=objective), self._pricer, context.columns.take(leading)
        )
        for step in inner.rounds(_REWEIGHTED_ROUNDS):
            context.trace = step.context.trace
            net = step.scores - problem.master.fee * step.columns.sizes
            yield step.columns.take(np.argsort(-net, kind="stable")[:_OFFERED])


class RegionPricer:
    """Prices under constraints with variables of the user's own, which few sampled columns satisfy.

    A solve of the price-out model gives those variables values. Once they are fixed, what is left is a region with
    constraints on the rows alone, which the pricer searches at full speed.
    """

    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer
        self._unused = copy.deepcopy(pricer)
        self._best: _InnerSearch | None = None
        self._tried: set[tuple[float, ...]] = set()
        self._n_proposed = 0

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        if context.age == 0:
            self._best = None
            self._tried = set()
            self._n_proposed = 0
        yield from self._pricer.price(context)
        if self._best is not None:
            yield from self._search(context, self._best)

        failures = 0
        while failures < _REGION_PATIENCE and self._n_proposed < _MOST_REGIONS:
            self._n_proposed += 1
            failures += 1
            if (region := self._new_region(context)) is not None:
                yield from self._search(context, region)
                if self._best is None or region.net_score > self._best.net_score:
                    self._best = region
                    failures = 0

    def _search(self, context: SubsetContext, region: _InnerSearch) -> Iterator[Columns]:
        user_constraints = context.problem.feasibility.user_constraints
        assert user_constraints is not None
        region.prices = context.row_prices
        if region.driver.age == 0:
            user_constraints.mark_feasible(region.driver.store.columns)
            yield region.driver.store.columns
        for step in region.rounds(_REGION_ROUNDS):
            user_constraints.mark_feasible(step.columns)
            yield step.columns

    def _new_region(self, context: SubsetContext) -> _InnerSearch | None:
        """The region of a column that keeps what it can of the best one, and takes in a random row or two."""
        context.clock.check()
        rules = context.problem.feasibility
        assert rules.user_constraints is not None
        instance = rules.whole_instance(self._random_ranks(context), min(context.budget, rules.column_cap))
        if rules.solver.solve(instance, context.clock.solver_limit(SOLVER_SECONDS)) not in ("optimal", "feasible"):
            return None
        values = rules.user_constraints.chosen_values(instance)
        if tuple(values.values()) in self._tried:
            return None
        self._tried.add(tuple(values.values()))

        within = rules.fixing(values)
        seeds = _seeds(within, chosen_rows(instance), context)
        return _InnerSearch(context, replace(context.problem, feasibility=within), self._unused, seeds)

    def _random_ranks(self, context: SubsetContext) -> Floats:
        """Random ranks that favour the best column's rows, and insist on a random row or two."""
        best = None if self._best is None else Search(self._best.driver).best()
        rows = context.incumbent if best is None else best.rows
        ranks = 0.1 * context.rng.random(context.n_rows)
        ranks[rows] += context.rng.random(len(rows)) * context.rng.choice([0.1, 1.0])
        if self._n_proposed > 1:
            ranks[context.rng.integers(context.n_rows, size=context.rng.integers(1, 3))] += context.budget
        return ranks


def _seeds(rules: Rules, solved: Ints, context: SubsetContext) -> Columns:
    """The column that was solved for, the best one if it lies in the region, and some random ones."""
    free = np.flatnonzero(~rules.banned)
    size = min(len(context.incumbent) or len(solved), len(free))
    drawn = (context.rng.choice(free, size, replace=False) for _ in range(_REGION_SEEDS))
    known = Columns.of([solved, context.incumbent], context.n_rows)
    repaired = rules.repaired_directly(Columns.of(drawn, context.n_rows), context.rng)
    return Columns.join(known.take(rules.allow(known)), repaired)


def with_nested_searches(pricer: Pricer, problem: SubsetProblem, searches_regions: bool) -> Pricer:
    """The pricer, wrapped in those that the user's formulations call for."""
    rules = problem.feasibility
    _check_term(rules, pricer)
    if rules.exhaustive:
        return pricer
    if searches_regions and rules.user_constraints is not None and rules.user_constraints.choices:
        pricer = RegionPricer(pricer)
    if isinstance(problem.master, ReweightingMaster):
        pricer = ReweightingPricer(pricer)
    if isinstance(problem.master, ObjectiveMaster):
        pricer = PolishingPricer(pricer)
    return pricer


def _check_term(rules: Rules, pricer: Pricer) -> None:
    """Refuse a term in the price-out objective that the pricer would ignore."""
    if rules.has_term and not (isinstance(pricer, RankedPricer) and pricer.follows_term(rules)):
        pools = "'cuts' or 'native'" if rules.has_other_term else "'sampled', 'k-best', 'cuts' or 'native'"
        raise IsoptError(
            f"This term in the price-out objective can steer only pool={pools}: set one of those, or put the term "
            "in the master's objective, where it also decides which rows come back."
        )
