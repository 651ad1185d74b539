"""Two pricers whose pricing problem is itself the ordinary search, on a changed problem."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from isopt.colgen import Driver, MasterSolution, Pricer, Step
from isopt.core import Floats, Ints
from isopt.data import Columns
from isopt.pricing._polish import PolishingPricer
from isopt.scoring import Objective
from isopt.subsets import SOLVER_SECONDS, Rules, Search, SubsetContext, SubsetProblem, SubsetStore, chosen_rows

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
        problem = replace(problem, master=problem.master.plain())
        store = SubsetStore(outer.n_rows)
        self.driver = Driver(
            problem, store, copy.deepcopy(pricer), clock=outer.clock, rng=outer.rng, make_context=self._context
        )
        self.driver.seed(seeds)
        self.driver.take_up(replace(problem, master=problem.master.shifted_for(store.columns, store.scores)))

    @property
    def worth(self) -> float:
        """The best column's score, less the prices of its rows."""
        store = self.driver.store
        is_within = store.columns.sizes <= Search(self.driver).problem.master.budget
        charges = 0 if self.prices is None else store.columns.total(self.prices)
        return float((store.scores - charges)[is_within].max(initial=-np.inf))

    def rounds(self, count: int) -> Iterator[Step]:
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
    """For a master whose duals weight the reference rows: the best column under those weights prices best."""

    def __init__(self, pricer: Pricer) -> None:
        self._pricer = pricer

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        objective = context.problem.objective
        if context.age == 0:  # the best column under no weights is a good start, and a good single model
            yield from self._search(context, objective)
        weights = context.problem.master.reference_weights(context.duals)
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
    """For constraints with variables of the user's own, which few sampled columns satisfy.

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
                if self._best is None or region.worth > self._best.worth:
                    self._best = region
                    failures = 0

    def _search(self, context: SubsetContext, region: _InnerSearch) -> Iterator[Columns]:
        additions = context.problem.feasibility.additions
        assert additions is not None
        region.prices = context.row_prices
        if region.driver.age == 0:
            additions.vouch(region.driver.store.columns)
            yield region.driver.store.columns
        for step in region.rounds(_REGION_ROUNDS):
            additions.vouch(step.columns)
            yield step.columns

    def _new_region(self, context: SubsetContext) -> _InnerSearch | None:
        """The region of a column that keeps what it can of the best one, and takes in a random row or two."""
        context.clock.check()
        rules = context.problem.feasibility
        assert rules.additions is not None
        instance = rules.whole_instance(self._wishes(context), min(context.budget, rules.column_cap))
        if rules.solver.solve(instance, context.clock.solver_limit(SOLVER_SECONDS)) not in ("optimal", "feasible"):
            return None
        values = rules.additions.chosen_values(instance)
        if tuple(values.values()) in self._tried:
            return None
        self._tried.add(tuple(values.values()))

        within = rules.fixing(values)
        seeds = _seeds(within, chosen_rows(instance), context)
        return _InnerSearch(context, replace(context.problem, feasibility=within), self._unused, seeds)

    def _wishes(self, context: SubsetContext) -> Floats:
        best = None if self._best is None else Search(self._best.driver).best()
        rows = context.incumbent if best is None else best.rows
        wishes = 0.1 * context.rng.random(context.n_rows)
        wishes[rows] += context.rng.random(len(rows)) * context.rng.choice([0.1, 1.0])
        if self._n_proposed > 1:
            wishes[context.rng.integers(context.n_rows, size=context.rng.integers(1, 3))] += context.budget
        return wishes


def _seeds(rules: Rules, solved: Ints, context: SubsetContext) -> Columns:
    """The column that was solved for, the best one if it lies in the region, and some random ones."""
    free = np.flatnonzero(~rules.banned)
    size = min(len(context.incumbent) or len(solved), len(free))
    drawn = (context.rng.choice(free, size, replace=False) for _ in range(_REGION_SEEDS))
    known = Columns.of([solved, context.incumbent], context.n_rows)
    mended = rules.mended(Columns.of(drawn, context.n_rows), context.rng)
    return Columns.join(known.take(rules.allow(known)), mended)


def with_nested_searches(pricer: Pricer, problem: SubsetProblem, searches_regions: bool) -> Pricer:
    """The pricer, inside those that the user's formulations call for."""
    rules = problem.feasibility
    if searches_regions and rules.additions is not None and rules.additions.choices and not rules.exhaustive:
        pricer = RegionPricer(pricer)
    if problem.master.parts is not None and not rules.exhaustive:
        pricer = ReweightingPricer(pricer)
    if problem.master.has_terms and not rules.exhaustive:
        pricer = PolishingPricer(pricer)
    return pricer
