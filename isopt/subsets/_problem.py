"""The problem whose columns are subsets of the training rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isopt.colgen import Problem
from isopt.core import Ints
from isopt.data import Columns
from isopt.scoring import Objective
from isopt.subsets._archive import Leader, SubsetStore
from isopt.subsets._master import SubsetMaster
from isopt.subsets._rules import Rules


class Incumbent(NamedTuple):
    rows: Ints
    score: float


@dataclass(frozen=True)
class SubsetProblem(Problem):
    objective: Objective
    feasibility: Rules
    master: SubsetMaster
    most_harm: float = math.inf  # that the fee can excuse

    @property
    def n_rows(self) -> int:
        return len(self.objective.data)

    @property
    def widest_column(self) -> int:
        """The largest column of the full master. A master with a budget may mix in columns above `max_size`."""
        rules = self.feasibility
        widest = self.n_rows if self.master.has_budget else rules.max_size
        return min(rules.column_size or widest, widest)

    def with_budget(self, budget: int) -> SubsetProblem:
        return replace(self, master=self.master.with_budget(budget))

    def net(self, rows: Ints, score: float) -> float:
        """The score less the fee."""
        return score - self.master.fee * len(rows)

    def allowance(self, size: int) -> float:
        """How far a selection of this size may score below all rows without being worse: the fee that it saves."""
        return min(self.master.fee * (self.n_rows - size), self.most_harm)

    def permits(self, chosen: list[Ints]) -> bool:
        """Whether the master lets these columns make up the final selection."""
        return self.master.permits(Columns.of(chosen, self.n_rows), self.feasibility.max_size)

    def best(self, store: SubsetStore) -> Incumbent | None:
        """The column seen that may be returned and is best by the master's objective: within the budget if any is."""
        for limit in (self.master.budget, self.feasibility.max_size):
            best = self._best_by_terms(store, limit) if self.master.has_terms else self._best_by_score(store, limit)
            if best is not None:
                return best
        return None

    def _best_by_score(self, store: SubsetStore, limit: int) -> Incumbent | None:
        ranked = store.archive.best_first(limit, self.master.fee)
        return next((Incumbent(rows, score) for rows, score in ranked if self.permits([rows])), None)

    def _best_by_terms(self, store: SubsetStore, limit: int) -> Incumbent | None:
        """The master's integer program chooses among the last leader and the columns that were seen since."""
        leader = store.leaders.get(limit, Leader(Columns.of([], self.n_rows), np.empty(0), 0))
        if new := store.seen[leader.n_batches :]:
            columns = Columns.join(leader.column, *(batch for batch, _ in new))
            scores = np.concatenate([leader.score, *(scores for _, scores in new)])
            within = np.flatnonzero(columns.sizes <= limit)
            best = self.master.best_of(columns.take(within), scores[within])
            chosen = within[:0] if best is None else within[[best[0]]]
            leader = Leader(columns.take(chosen), scores[chosen], len(store.seen))
            store.leaders[limit] = leader
        return Incumbent(leader.column[0], float(leader.score[0])) if len(leader.column) else None
