"""From many columns to one selection."""

from __future__ import annotations

import numpy as np

from isopt._errors import InfeasibleError
from isopt._types import Ints
from isopt.colgen._search import Search
from isopt.data._columns import Columns

_GREEDY_COLUMNS = 2_000  # the best known columns that a greedy step tries
_INTEGER_SECONDS = 30.0


class BestColumn:
    def combine(self, search: Search) -> Ints:
        return best_column(search)[0]


class GreedyUnion:
    """Start from the best column, and add whichever column raises the score most until none does."""

    def combine(self, search: Search) -> Ints:
        rows, score = best_column(search)
        chosen = [rows]
        candidates = search.columns.take(np.argsort(-search.scores, kind="stable")[:_GREEDY_COLUMNS])
        with search._clock.stoppable():
            while True:
                search._clock.check()
                unions = Columns.of((np.union1d(rows, column) for column in candidates), search.n_rows)
                allowed = np.flatnonzero(search._rules.allow(unions, as_selection=True))
                scores = search.score(unions.take(allowed))
                better = (k for k in np.argsort(-scores, kind="stable") if scores[k] > score + 1e-12)
                step = next((k for k in better if _permitted(search, [*chosen, candidates[allowed[k]]])), None)
                if step is None:
                    break
                chosen.append(candidates[allowed[step]])
                rows, score = unions[allowed[step]], scores[step]
        return rows


class IntegerUnion:
    """The union of the columns that the master's integer program picks, if it outscores the best column."""

    def combine(self, search: Search) -> Ints:
        best = _best_permitted(search)
        if search._clock.reason is None or best is None:
            seconds = search._clock.solver_limit(_INTEGER_SECONDS)
            solution = search._master.solve_integer(search.columns, search.scores, search._budget, seconds)
            if solution is not None:
                rows = np.unique(search.columns.take(solution.primal > 0).rows)
                if search.allows(rows) and search._scorer.score_rows(rows) > (best[1] if best else -np.inf):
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
    best = search._best()
    if search._master.is_custom:
        most = search._rules.max_size if best is None else max(search._budget, len(best[0]))
        rivals = np.flatnonzero((search.scores > (best[1] if best else -np.inf)) & (search.columns.sizes <= most))
        for j in rivals[np.argsort(-search.scores[rivals], kind="stable")]:
            if _permitted(search, [search.columns[j]]):
                return search.columns[j], float(search.scores[j])
    return best


def _permitted(search: Search, chosen: list[Ints]) -> bool:
    return search._master.permits(Columns.of(chosen, search.n_rows), search._rules.max_size)
