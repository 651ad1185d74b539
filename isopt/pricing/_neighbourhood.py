"""The price-out problem around one column, with the rows' move gains as its ranks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from pyomo.core import ConcreteModel

from isopt.classifiers import LocalSearch, SearchTask
from isopt.core import Floats, Ints
from isopt.data import Columns
from isopt.pricing._price_out import scaled
from isopt.subsets import SOLVER_SECONDS, Anchor, SideConstraints, SubsetContext, SubsetProblem, Trace, chosen_rows

_CANDIDATES = 100
_MODEL_ROWS = 300  # beyond these, the most valuable rows of the column stay fixed
_SAMPLES_PER_COLUMN = 12  # exchanges drawn for each one that is wanted, since constraints refuse many
_THINNING = 0.08  # the share of a column that leaves at a time
_LEAST_GAIN = 1e-6  # in the master's units


class Neighbourhood:
    """The columns near an anchor column, made of its rows and some random candidates.

    A row's move gain is the score that it adds to the anchor, and its net gain is that less its price. A nearby
    column's reduced cost is about the anchor's, plus the net gains of the rows that enter, less those of the rows
    that leave. That holds while few rows change.

    Given the user's `side` constraints, it draws candidates of every kind, and repairs columns that break them.
    """

    def __init__(
        self,
        context: SubsetContext,
        anchor: Ints,
        task: SearchTask,
        most_rows: int,
        side: SideConstraints | None = None,
    ) -> None:
        self._context = context
        self._rules = context.problem.feasibility
        self._task = task
        self._anchor = anchor
        self._most_rows = min(most_rows, _MODEL_ROWS)
        n_drawn = min(_CANDIDATES, len(task.candidates), max(most_rows // 2, 1))
        if side is None:
            drawn = context.rng.choice(task.candidates, n_drawn, replace=False)
        else:
            if not context.feasible(Columns.of([anchor], context.n_rows))[0]:
                n_drawn += len(anchor)  # its repair may have to replace most of it
            drawn = side.sample(task.candidates, n_drawn, context.rng)
        candidates = np.setdiff1d(drawn, anchor)
        self._rows = np.concatenate([anchor, candidates])
        gains = local_search_of(context.problem).move_gains(anchor, candidates)
        self._gains = np.nan_to_num(np.concatenate(gains), posinf=0, neginf=0)
        self._net_gains = self._gains - task.prices[self._rows]
        self._prices = task.prices / context.problem.master.unit  # as the model counts them
        self._instance: ConcreteModel | None = None
        self._is_in_anchor = np.arange(len(self._rows)) < len(anchor)
        self._repair = None if side is None else side.repair_among(self._rows, self._net_gains, task.max_size)

    def optimum(self, max_changes: int) -> Columns:
        """The Pyomo model's best column within so many changes of the anchor, or no column."""
        return self._solve(self._gains, max_changes)

    def repaired(self) -> Columns:
        """The greedy repair of an anchor that breaks the user's constraints, or no column. It mostly swaps rows."""
        return self._repaired([np.empty(0, int)])

    def nearest_feasible(self) -> Columns:
        """The model's repair of such an anchor, which gives up least by the gains, and mostly drops rows."""
        is_inside = self._is_in_anchor
        reluctance = max(float(np.abs(self._net_gains).mean()), _LEAST_GAIN * self._context.problem.master.unit)
        enter_last = self._net_gains - self._net_gains[~is_inside].max(initial=0) - reluctance
        gains = np.where(is_inside, np.maximum(self._net_gains, 0) + reluctance, enter_last)
        return self._solve(gains + self._task.prices[self._rows], max_changes=None)

    def exchanges(self, count: int) -> Columns:
        """Feasible columns that drop, add or swap one row, drawn mostly from the changes of greatest net gain.

        An equality may refuse every such change, so as many again are followed by a repair that moves further rows.
        """
        size = len(self._anchor)
        leaving = self._favoured(np.flatnonzero(~self._task.required[self._anchor]), -self._net_gains, count)
        entering = self._favoured(np.arange(size, len(self._rows)), self._net_gains, count)
        changes = np.unique(np.column_stack([leaving, entering]), axis=0)
        gains = np.append(self._net_gains, 0.0)  # position -1 stands for no row
        changes = changes[np.argsort(gains[changes[:, 0]] - gains[changes[:, 1]], kind="stable")]

        def changed(out: int, into: int) -> Ints:
            kept = self._anchor if out < 0 else np.delete(self._anchor, out)
            return kept if into < 0 else np.append(kept, self._rows[into])

        columns = Columns.of((changed(*change) for change in changes if change.max() >= 0), self._context.n_rows)
        columns = columns.take(columns.sizes <= self._task.max_size)
        feasible = columns.take(self._context.feasible(columns)).take(slice(count))
        if self._repair is None:
            return feasible
        promising = self._context.rng.permutation(changes[: 3 * count])[:count]
        return Columns.join(feasible, self._repaired(promising))

    def trace(self) -> Trace:
        context = self._context
        unit = context.problem.master.unit
        ranks = np.zeros(context.n_rows)
        ranks[self._rows] = scaled(self._gains, if_constant=1)
        weights = -self._prices
        weights[self._rows] = self._net_gains / unit
        [at_anchor] = context.reduced_costs(Columns.of([self._anchor], context.n_rows))
        constant = at_anchor - weights[self._anchor].sum()
        return Trace(ranks, weights, constant, self._task.max_size, price_out=self._instance)

    def _repaired(self, changes: Iterable[Ints]) -> Columns:
        """The feasible columns that the greedy repair reaches after each change, which it may not undo."""
        found = []
        for change in changes:
            is_changed = np.isin(np.arange(len(self._rows)), change)
            is_locked = is_changed | self._task.required[self._rows]
            if self._repair and (is_kept := self._repair(self._is_in_anchor ^ is_changed, is_locked)) is not None:
                found.append(self._rows[is_kept])
        columns = Columns.of(found, self._context.n_rows)
        return columns.take(self._context.feasible(columns))

    def _favoured(self, positions: Ints, merits: Floats, count: int) -> Ints:
        """Draws from these positions and "no row", with chances that fall with the rank of their merit."""
        ranked = np.append(-1, positions[np.argsort(-merits[positions], kind="stable")])
        chances = 1 / (2 + np.arange(len(ranked)))
        return self._context.rng.choice(ranked, _SAMPLES_PER_COLUMN * count, p=chances / chances.sum())

    def _solve(self, gains: Floats, max_changes: int | None) -> Columns:
        context = self._context
        build = self._over_all_rows if self._rules.is_custom else self._over_free_rows
        self._instance, fixed = build(gains / context.problem.master.unit, max_changes)
        outcome = self._rules.solver.solve(self._instance, context.clock.solver_limit(SOLVER_SECONDS))
        is_solved = outcome in ("optimal", "feasible")
        return Columns.of([np.append(fixed, chosen_rows(self._instance))] if is_solved else [], context.n_rows)

    def _over_free_rows(self, ranks: Floats, max_changes: int | None) -> tuple[ConcreteModel, Ints]:
        """The model, and the rows that it leaves out because they are sure to stay."""
        task = self._task
        n_fixed = min(max(len(self._rows) - self._most_rows, 0), len(self._anchor) - 1)
        sure = np.argsort(-self._net_gains[: len(self._anchor)], kind="stable")[:n_fixed]
        fixed = self._rows[sure]
        free = np.delete(self._rows, sure)
        held = np.bincount(task.strata[fixed], minlength=len(task.floors))
        anchor = None if max_changes is None else Anchor(np.delete(self._anchor, sure), max_changes)
        limits = task.max_size - n_fixed, np.maximum(task.floors - held, 0)
        return self._rules.instance(free, np.delete(ranks, sure), self._prices[free], *limits, anchor=anchor), fixed

    def _over_all_rows(self, ranks: Floats, max_changes: int | None) -> tuple[ConcreteModel, Ints]:
        """The user's constraints may involve any row, so their model has them all, with the others kept out."""
        everything = np.arange(self._context.n_rows)
        all_ranks = np.zeros(len(everything))
        all_ranks[self._rows] = ranks
        anchor = None if max_changes is None else Anchor(self._anchor, max_changes)
        limits = self._task.max_size, self._task.floors
        instance = self._rules.instance(everything, all_ranks, self._prices, *limits, anchor=anchor)
        for i in np.setdiff1d(everything, self._rows).tolist():
            instance.a[i].bounds = (0, 0)
        return instance, everything[:0]


def local_search_of(problem: SubsetProblem) -> LocalSearch:
    local_search = problem.objective.local_search
    assert local_search is not None, "only learners that have move gains get this pricer"
    return local_search


def thinned_out(problem: SubsetProblem, rows: Ints, prices: Floats, least: int = 0) -> Iterator[Columns]:
    """Ever smaller columns of more than `least` rows. Each drops the rows that gain least for their price."""
    rules = problem.feasibility
    strata = problem.objective.data.strata
    while len(rows) - (count := max(int(_THINNING * len(rows)), 1)) > least:
        has_spare = np.bincount(strata[rows], minlength=len(rules.floors)) > rules.floors
        may_leave = np.flatnonzero(has_spare[strata[rows]] & ~rules.required[rows] & (prices[rows] > 0))
        if not len(may_leave):
            return
        lost, _ = local_search_of(problem).move_gains(rows, np.empty(0, int))
        gain_per_price = lost[may_leave] / prices[rows[may_leave]]
        rows = np.delete(rows, may_leave[np.argsort(gain_per_price, kind="stable")[:count]])
        yield Columns.of([rows], problem.n_rows)
