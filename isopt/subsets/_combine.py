"""From many columns to one selection."""

from __future__ import annotations

import numpy as np

from isopt.core import Ints
from isopt.data import Columns
from isopt.subsets._search import Search
from isopt.subsets._store import Incumbent

_INTEGER_SECONDS = 30.0


class BestColumn:
    """The best single column."""

    def combine(self, search: Search) -> Ints:
        return _best_column(search).rows


class GreedyUnion:
    """Start from the best column, and add whichever column raises the objective most until none does."""

    def combine(self, search: Search) -> Ints:
        problem = search.problem
        best = _best_column(search)
        chosen = [best.rows]
        candidates = search.columns.take(np.argsort(-search.scores, kind="stable")[: problem.master.greedy_candidates])
        with search.clock.stoppable():
            while True:
                search.clock.check()
                unions = Columns.of((np.union1d(best.rows, column) for column in candidates), search.n_rows)
                allowed = np.flatnonzero(problem.feasibility.allow(unions, as_selection=True))
                unions = unions.take(allowed)
                scores = search.score(unions)
                for k in problem.master.improvements(best, unions, scores):
                    if problem.permits([*chosen, candidates[allowed[k]]]):
                        chosen.append(candidates[allowed[k]])
                        best = Incumbent(unions[k], float(scores[k]))
                        break
                    search.clock.check()
                else:
                    break
        return best.rows


class IntegerUnion:
    """The union of the columns that the master's integer program picks, if it beats the best column."""

    def combine(self, search: Search) -> Ints:
        master = search.problem.master
        best = _best_permitted(search)
        if search.clock.reason is None or best is None:
            rows = master.integer_union(search.columns, search.scores, search.clock.solver_limit(_INTEGER_SECONDS))
            if rows is not None and search.allows(rows) and _beats(search, rows, best):
                return rows
        return (best or _best_column(search)).rows


def _beats(search: Search, rows: Ints, best: Incumbent | None) -> bool:
    score = search.problem.objective.score_rows(rows)
    if best is None or np.isnan(score):
        return not np.isnan(score)
    winner = search.problem.master.best_of(Columns.of([best.rows, rows], search.n_rows), np.array([best.score, score]))
    return winner is not None and winner[0] == 1


def _best_column(search: Search) -> Incumbent:
    if (best := _best_permitted(search)) is None:
        raise search.problem.master.refusal(search.columns, search.problem.feasibility.max_size)
    return best


def _best_permitted(search: Search) -> Incumbent | None:
    """The incumbent, or a better column of the master's.

    The incumbent is chosen from the best-scoring column of each size, and a user's master may refuse those.
    """
    best = search.best()
    problem = search.problem
    most_rows = problem.feasibility.max_size if best is None else max(problem.master.budget, len(best.rows))
    within = np.flatnonzero(search.columns.sizes <= most_rows)
    columns = search.columns.take(within)
    scores = search.scores[within]
    for j in problem.master.improvements(best, columns, scores):
        if problem.permits([columns[j]]):
            return Incumbent(columns[j], float(scores[j]))
    return best
