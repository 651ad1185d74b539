"""From many columns to one selection."""

from __future__ import annotations

import numpy as np

from isopt._errors import InfeasibleError
from isopt._types import Ints
from isopt.data._columns import Columns
from isopt.subsets._search import Search

_GREEDY_COLUMNS = 2_000  # the best known columns that a greedy step tries
_INTEGER_SECONDS = 30.0


class BestColumn:
    def combine(self, search: Search) -> Ints:
        return best_column(search)[0]


class GreedyUnion:
    """Start from the best column, and add whichever column raises the score most until none does."""

    def combine(self, search: Search) -> Ints:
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
    """The union of the columns that the master's integer program picks, if it outscores the best column."""

    def combine(self, search: Search) -> Ints:
        best = _best_permitted(search)
        if search.clock.reason is None or best is None:
            seconds = search.clock.solver_limit(_INTEGER_SECONDS)
            solution = search.problem.master.solve_integer(search.columns, search.scores, seconds)
            if solution is not None:
                rows = np.unique(search.columns.take(solution.primal > 0).rows)
                problem = search.problem
                to_beat = problem.net(*best) if best else -np.inf
                if search.allows(rows) and problem.net(rows, problem.objective.score_rows(rows)) > to_beat:
                    return rows
        return best_column(search)[0]


def best_column(search: Search) -> tuple[Ints, float]:
    if (best := _best_permitted(search)) is None:
        raise InfeasibleError(
            "No column was found that satisfies the constraints and that the classifier can be fitted on: "
            "raise max_size or min_per_class, or relax the formulation."
        )
    return best


def _best_permitted(search: Search) -> tuple[Ints, float] | None:
    """The search remembers one column of each size, which a user's master may refuse: try the known ones too."""
    best = search.best()
    problem = search.problem
    if problem.master.is_custom:
        most = problem.feasibility.max_size if best is None else max(problem.master.budget, len(best.rows))
        to_beat = -np.inf if best is None else problem.net(*best)
        net = search.scores - problem.master.fee * search.columns.sizes
        rivals = np.flatnonzero((net > to_beat) & (search.columns.sizes <= most))
        for j in rivals[np.argsort(-net[rivals], kind="stable")]:
            if problem.permits([search.columns[j]]):
                return search.columns[j], float(search.scores[j])
    return best
