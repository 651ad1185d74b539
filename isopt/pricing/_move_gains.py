"""The default pricer, `pricer="marginal"`: a row enters a column only if it adds more score than its price."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from isopt.classifiers import LocalSearch, SearchTask
from isopt.core import Clock, Floats, Ints
from isopt.data import Columns
from isopt.pricing._exchange import exchanges
from isopt.pricing._neighbourhood import Neighbourhood, local_search_of, thinned_out
from isopt.pricing._price_out import Sizes
from isopt.subsets import TOLERANCE, SideConstraints, SubsetContext, typical_coefficients

_FIRST_CHANGES = 2  # one swap
_STEPS = 12  # taken here in a round, where the learner's own search cannot be used
_SOLVER_STEPS = 4  # the same, where each takes a solve
_STEP_COLUMNS = 16
_RELAXED_SEARCHES = 5  # by the learner in a round, while the multipliers of the user's constraints are found
_SCORED_EVERY = 16  # of the columns that the learner's search passes through
_EXCHANGE_COLUMNS = 200  # tried on their true scores in a round, where the move gains only stand in for those
_TINY_ROWS = 40  # up to here, one row changes a model too much for its move gain to guide the search alone
_TINY_EXCHANGE_COLUMNS = 1_000
_WORTH_REPEATING = 0.004  # the gain, in the master's units, after which the learner searches again at equal prices
_CLOSE_ENOUGH = 0.001  # to the column that ignores the user's constraints, in the same units
_MOST_KINDS = 200  # in a column whose rows are swapped within their kinds
_FIRST_PRICE = 1e-3  # that a multiplier puts on a typical row of its constraint, in the master's units
_FIRST_FACTOR = 4.0  # by which a multiplier grows or shrinks, until it turns back


@dataclass(frozen=True)
class LocalSearchLimits:
    """Bounds on the work of a `LocalSearchPricer`."""

    sizes: Sizes | None = None  # a rule for the most rows of a column, beside the budget
    max_candidates: int = 20_000  # rows that may enter in a round
    max_columns: int | None = None  # checked in a round
    effort: float = 1.0  # as a share of the usual


class LocalSearchPricer:
    """Each round solves the price-out model around the best column, then lets the learner search on from there.

    The learner's local search keeps to the size limit, the class floors and forced rows. It cannot see a user's other
    constraints, so they are relaxed with Lagrange multipliers. An infeasible result is repaired, and the learner
    improves that by swapping rows that the constraints cannot tell apart. This class then goes on with feasible moves.
    """

    def __init__(self, limits: LocalSearchLimits) -> None:
        self._limits = limits
        self._max_changes = _FIRST_CHANGES
        self._n_known = 0
        self._settled_at: Floats | None = None  # the prices at which the learner's search has no more to give
        self._side: SideConstraints | None = None  # set once the user's constraints refuse what the learner finds

    def price(self, context: SubsetContext) -> Iterator[Columns]:
        room = self._limits.max_columns
        for batch in self._batches(context):
            yield batch.take(slice(room))
            if room is not None and (room := room - len(batch)) <= 0:
                return

    def _batches(self, context: SubsetContext) -> Iterator[Columns]:
        objective = context.problem.objective
        learner = local_search_of(context.problem)
        task = self._task(context)
        best = _BestColumn(context, task)
        is_fresh_start = self._n_known in (0, len(context.columns))  # the first round, or a restart
        self._n_known = len(context.columns)
        if context.age == 0:
            self._settled_at = None

        if len(best.rows):
            around = self._around(context, best.rows, replace(task, prices=context.row_prices))
            optimum = self._solve(around, best)
            context.trace = around.trace()
            yield optimum
        if learner.can_improve and (is_fresh_start or self._is_worth_searching(task)):
            yield from self._learners_search(learner, context, best, task, from_nothing=is_fresh_start)
        if len(best.rows) and (self._side is not None or not learner.can_improve):
            yield from self._steps(context, best, task)
        yield from _within_master(context, task)
        if context.problem.feasibility.needs_solver:
            return
        if context.n_rows <= _TINY_ROWS:
            yield from exchanges(context, task.max_size, _TINY_EXCHANGE_COLUMNS)
        elif not objective.metric.is_sum:
            yield from exchanges(context, task.max_size, _EXCHANGE_COLUMNS)

    def _task(self, context: SubsetContext) -> SearchTask:
        rules = context.problem.feasibility
        candidates = np.flatnonzero(~rules.banned)
        if len(candidates) > self._limits.max_candidates:
            candidates = np.sort(context.rng.choice(candidates, self._limits.max_candidates, replace=False))
        sizes = self._limits.sizes
        max_size = context.budget if sizes is None else min(sizes.column_size(context), context.budget)
        max_size = max(max_size, int(rules.floors.sum()), int(rules.required.sum()))
        prices = context.prices_within_budget
        strata = context.search.labels
        return SearchTask(prices, candidates, rules.required, strata, rules.floors, max_size, self._limits.effort)

    def _around(self, context: SubsetContext, rows: Ints, task: SearchTask) -> Neighbourhood:
        return Neighbourhood(context, rows, task, self._limits.max_candidates, self._side)

    def _solve(self, around: Neighbourhood, best: _BestColumn) -> Columns:
        """Solve the model in a trust region, which widens while its optima improve and narrows when one does not."""
        optimum = around.optimum(self._max_changes)
        self._max_changes = 2 * self._max_changes if best.offer(optimum) else max(self._max_changes // 2, 2)
        return optimum

    def _is_worth_searching(self, task: SearchTask) -> bool:
        is_settled = self._settled_at is not None and np.allclose(self._settled_at, task.prices, rtol=0.01, atol=0)
        return not is_settled and self._side is None

    def _learners_search(
        self, learner: LocalSearch, context: SubsetContext, best: _BestColumn, task: SearchTask, *, from_nothing: bool
    ) -> Iterator[Columns]:
        before = best.net_score
        start = np.empty(0, int) if from_nothing else best.rows
        found = yield from _improve(learner, start, task, context, best)
        if context.problem.feasibility.is_custom and not context.feasible(found).all():
            self._side = context.problem.feasibility.side_constraints
            yield from self._relaxed_searches(learner, context, best, task, start, found)
        if best.net_score - before < _WORTH_REPEATING * context.problem.master.unit / task.effort:
            self._settled_at = task.prices

    def _relaxed_searches(
        self,
        learner: LocalSearch,
        context: SubsetContext,
        best: _BestColumn,
        task: SearchTask,
        start: Ints,
        found: Columns,
    ) -> Iterator[Columns]:
        """Repair the infeasible column `found`, and search again under multipliers until a feasible one rivals it."""
        rules = context.problem.feasibility
        side = rules.side_constraints
        unit = context.problem.master.unit
        [good_enough] = context.score(found) - found.total(task.prices) - _CLOSE_ENOUGH * unit
        multipliers = LagrangeMultipliers(side.matrix, side.limits, unit)
        for searches_left in reversed(range(_RELAXED_SEARCHES)):
            if not context.feasible(found)[0]:
                around = self._around(context, found[0], task)
                repaired = around.repaired()
                best.offer(repaired)
                yield repaired
                may_swap = len(repaired) and not rules.needs_solver
                if may_swap and (swapping := _swapping_task(repaired[0], side.kinds, task)):
                    yield from _improve(learner, repaired[0], swapping, context, best)
                if best.net_score < good_enough:
                    nearest = around.nearest_feasible()
                    best.offer(nearest)
                    yield nearest
            if best.net_score >= good_enough or not searches_left or not multipliers.adjust(found[0]):
                return
            relaxed = replace(task, prices=task.prices + multipliers.prices)
            found = yield from _improve(learner, start, relaxed, context, best)
            if not len(found):
                return

    def _steps(self, context: SubsetContext, best: _BestColumn, task: SearchTask) -> Iterator[Columns]:
        needs_solver = context.problem.feasibility.needs_solver
        for _ in range(_SOLVER_STEPS if needs_solver else _STEPS):
            around = self._around(context, best.rows, task)
            if needs_solver:
                yield self._solve(around, best)
            else:
                nearby = around.exchanges(_STEP_COLUMNS)
                best.offer(nearby)
                yield nearby


def _improve(
    learner: LocalSearch, start: Ints, task: SearchTask, context: SubsetContext, best: _BestColumn
) -> Generator[Columns, None, Columns]:
    """Yield columns along the learner's search, offering each to `best`, and return the last, if there is one."""
    found = Columns.of([], context.n_rows)
    for rows in _checkpoints(learner.improve(start, task, context.rng), context.clock):
        found = Columns.of([rows], context.n_rows)
        best.offer(found)
        yield found
    return found


def _swapping_task(rows: Ints, kinds: Ints, task: SearchTask) -> SearchTask | None:
    """The task of keeping as many rows of each kind as these rows have, or None if that leaves nothing to search.

    The kinds become the strata, and their floors add up to the size limit. So every column on the way is feasible.
    """
    kept_kinds, counts = np.unique(kinds[rows], return_counts=True)
    is_of_kept_kind = np.isin(kinds, kept_kinds)
    candidates = task.candidates[is_of_kept_kind[task.candidates]]
    if len(kept_kinds) > _MOST_KINDS or np.isin(candidates, rows).all():
        return None
    strata = np.where(is_of_kept_kind, np.searchsorted(kept_kinds, kinds), 0)
    return replace(task, candidates=candidates, strata=strata, floors=counts, max_size=len(rows))


def _within_master(context: SubsetContext, task: SearchTask) -> Iterator[Columns]:
    """A user's master may mix in a column that it would not permit alone: thin that out until it does."""
    problem = context.problem
    used = np.flatnonzero(context.solution.primal > 1e-9)
    if not len(used) or problem.permits([rows := context.columns[used[context.scores[used].argmax()]]]):
        return
    for column in thinned_out(problem, rows, task.prices - problem.master.fee):
        context.clock.check()
        if problem.permits([column[0]]):
            yield column
            return


def _checkpoints(path: Iterator[Ints], clock: Clock) -> Iterator[Ints]:
    """Enough of a search's columns that an interruption loses little: the early ones, a few more, and the last."""
    unseen = None
    for number, rows in enumerate(path, start=1):
        if number.bit_count() == 1 or number % _SCORED_EVERY == 0 or not clock.remaining:
            unseen = None
            yield rows
        else:
            unseen = rows
    if unseen is not None:
        yield unseen


class _BestColumn:
    """The feasible column of greatest reduced cost, on true scores, among the known ones and those offered since."""

    def __init__(self, context: SubsetContext, task: SearchTask) -> None:
        self._context = context
        self._task = task
        self.rows: Ints = np.empty(0, int)
        self.net_score = -np.inf  # its score less the prices of its rows
        self._consider(context.columns, context.scores)
        if len(context.incumbent):
            self.offer(Columns.of([context.incumbent], context.n_rows))

    def offer(self, columns: Columns) -> bool:
        """Whether one of these is the new best."""
        feasible = columns.take(self._context.feasible(columns))
        return self._consider(feasible, self._context.score(feasible))

    def _consider(self, columns: Columns, scores: Floats) -> bool:
        net_scores = scores - columns.total(self._task.prices)
        better = np.flatnonzero((net_scores > self.net_score) & (columns.sizes <= self._task.max_size))
        if len(better):
            winner = better[net_scores[better].argmax()]
            self.rows = columns[winner]
            self.net_score = float(net_scores[winner])
        return bool(len(better))


class LagrangeMultipliers:
    """A multiplier for each constraint of `matrix @ a <= limits`, found by bisection on a logarithmic scale."""

    def __init__(self, matrix: sparse.csr_array, limits: Floats, unit: float) -> None:
        self._matrix = matrix
        self._limits = limits
        self._first = _FIRST_PRICE * unit / typical_coefficients(matrix)
        self._multipliers = np.zeros(len(limits))
        self._factors = np.full(len(limits), _FIRST_FACTOR)
        self._was_broken = np.zeros(len(limits), bool)

    @property
    def prices(self) -> Floats:
        """What the multipliers charge for each row."""
        return self._matrix.T @ self._multipliers

    def adjust(self, rows: Ints) -> bool:
        """Raise the multipliers of constraints that these rows break, and lower the others. Says if any moved."""
        excess = self._matrix[:, rows].sum(axis=1) - self._limits
        is_broken = excess > TOLERANCE
        is_positive = self._multipliers > 0
        has_room = is_positive & (excess < -TOLERANCE)
        has_turned = is_positive & (is_broken != self._was_broken)
        self._factors[has_turned] = np.sqrt(self._factors[has_turned])
        self._multipliers[is_broken] = np.where(is_positive, self._multipliers * self._factors, self._first)[is_broken]
        self._multipliers[has_room] /= self._factors[has_room]
        self._was_broken = is_broken
        return bool(is_broken.any() or has_room.any())
