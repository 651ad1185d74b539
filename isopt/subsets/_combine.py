"""From many columns to one selection."""

from __future__ import annotations

import numpy as np

from isopt.core import InfeasibleError, Ints
from isopt.data import Columns
from isopt.subsets._search import Search

_GREEDY_COLUMNS = 2_000  # the best known columns that a greedy step tries
_GREEDY_TERM_COLUMNS = 200  # the same, where each step takes a solve
_INTEGER_SECONDS = 30.0


class BestColumn:
    def combine(self, search: Search) -> Ints:
        return best_column(search)[0]


class GreedyUnion:
    """Start from the best column, and add whichever column raises the objective most until none does."""

    def combine(self, search: Search) -> Ints:
        if search.problem.master.has_terms:
            return _greedy_by_terms(search)
        rows, score = best_column(search)
        fee = search.problem.master.fee
        score -= fee * len(rows)
        chosen = [rows]
        candidates = search.columns.take(np.argsort(-search.scores, kind="stable")[:_GREEDY_COLUMNS])
        with search.clock.stoppable():
            while True:
                search.clock.check()
                unions = Columns.of((np.union1d(rows, column) for column in candidates), search.n_rows)
                allowed = np.flatnonzero(search.problem.feasibility.allow(unions, as_selection=True))
                scores = search.score(unions.take(allowed)) - fee * unions.sizes[allowed]
                better = (k for k in np.argsort(-scores, kind="stable") if scores[k] > score + 1e-12)
                step = next((k for k in better if search.problem.permits([*chosen, candidates[allowed[k]]])), None)
                if step is None:
                    break
                chosen.append(candidates[allowed[step]])
                rows = unions[allowed[step]]
                score = scores[step]
        return rows


class IntegerUnion:
    """The union of the columns that the master's integer program picks, if it beats the best column."""

    def combine(self, search: Search) -> Ints:
        best = _best_permitted(search)
        if not search.problem.master.is_committee and (search.clock.reason is None or best is None):
            seconds = search.clock.solver_limit(_INTEGER_SECONDS)
            solution = search.problem.master.solve_integer(search.columns, search.scores, seconds)
            if solution is not None:
                rows = np.unique(search.columns.take(solution.primal > 0).rows)
                if search.allows(rows) and _beats(search, rows, best):
                    return rows
        return best_column(search)[0]


def best_column(search: Search) -> tuple[Ints, float]:
    if (best := _best_permitted(search)) is None:
        raise InfeasibleError(
            "No column was found that satisfies the constraints and that the classifier can be fitted on: "
            "raise max_size or min_per_class, or relax the formulation."
        )
    return best


def _beats(search: Search, rows: Ints, best: tuple[Ints, float] | None) -> bool:
    problem = search.problem
    score = problem.objective.score_rows(rows)
    if best is None or np.isnan(score):
        return not np.isnan(score)
    if not problem.master.has_terms:
        return problem.net(rows, score) > problem.net(*best)
    winner = problem.master.best_of(Columns.of([best[0], rows], search.n_rows), np.array([best[1], score]))
    return winner is not None and winner[0] == 1


def _greedy_by_terms(search: Search) -> Ints:
    """The master's objective values each union as one column."""
    rows, score = best_column(search)
    master = search.problem.master
    chosen = [rows]
    _, worth = master.best_of(Columns.of([rows], search.n_rows), np.array([score])) or (0, np.inf)
    left = np.argsort(-search.scores, kind="stable")[:_GREEDY_TERM_COLUMNS]
    with search.clock.stoppable():
        while len(left):
            search.clock.check()
            unions = Columns.of((np.union1d(rows, search.columns[j]) for j in left), search.n_rows)
            allowed = np.flatnonzero(search.problem.feasibility.allow(unions, as_selection=True))
            scores = search.score(unions.take(allowed))
            usable = allowed[~np.isnan(scores)]
            step = master.best_of(unions.take(usable), scores[~np.isnan(scores)])
            if step is None or step[1] <= worth + 1e-9:
                break
            winner = usable[step[0]]
            if search.problem.permits([*chosen, search.columns[left[winner]]]):
                chosen.append(search.columns[left[winner]])
                rows = unions[winner]
                worth = step[1]
            left = np.delete(left, winner)
    return rows


def _best_permitted(search: Search) -> tuple[Ints, float] | None:
    """The search remembers one column of each size, which a user's master may refuse: try the known ones too."""
    best = search.best()
    problem = search.problem
    if problem.master.is_custom and not problem.master.has_terms:
        most = problem.feasibility.max_size if best is None else max(problem.master.budget, len(best.rows))
        to_beat = -np.inf if best is None else problem.net(*best)
        net = search.scores - problem.master.fee * search.columns.sizes
        rivals = np.flatnonzero((net > to_beat) & (search.columns.sizes <= most))
        for j in rivals[np.argsort(-net[rivals], kind="stable")]:
            if problem.permits([search.columns[j]]):
                return search.columns[j], float(search.scores[j])
    return best
