"""The front of a bagged DROP5 ensemble (Kordos, Wydrzyński and Łapa, 2018): a point for each vote threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from isopt.classifiers import uses_neighbors
from isopt.core import InfeasibleError, Ints, check_positive, check_whole
from isopt.data import Columns
from isopt.neighbors import select_rows
from isopt.pareto._neighbor_count import k_by_leave_one_out
from isopt.pareto._point import Point
from isopt.pareto._task import Found, Task


@dataclass(frozen=True)
class DropEnsemble:
    """The options of the method "drop-ensemble", which `pareto_front` describes."""

    n_members: int = 10
    row_share: float = 0.8
    attribute_share: float = 1.0

    def __post_init__(self) -> None:
        check_whole("n_members", self.n_members, 1)
        check_positive("row_share", self.row_share, most=1)
        check_positive("attribute_share", self.attribute_share, most=1)

    def run(self, task: Task) -> Found:
        votes = self._votes(task)
        thresholds = np.unique(votes[votes > 0])[::-1]
        columns = Columns.from_mask(votes >= thresholds[:, None])
        within = np.flatnonzero(columns.sizes <= task.max_size)
        points = [
            Point(columns[j].astype(np.int64), float(score), votes=int(thresholds[j]))
            for j, score in zip(within, task.objective.score(columns.take(within)), strict=True)
            if not np.isnan(score)
        ]
        if not points and task.clock.reason is None:
            raise InfeasibleError(
                f"No vote threshold leaves at most {task.max_size:,} rows that fit the classifier (the strictest "
                f"leaves {columns.sizes[0]:,}): raise max_size, or use the method 'column-generation'."
            )
        return Found(points, task.clock.reason or "completed")

    def _votes(self, task: Task) -> Ints:
        """How many members keep each row. A run that is stopped counts the members that had finished."""
        data, estimator, rng = task.learner.data, task.learner.base, np.random.default_rng(task.seed)
        k = estimator.n_neighbors if uses_neighbors(estimator) else k_by_leave_one_out(data, task.objective.metric, rng)

        def bag(count: int, share: float) -> Ints:
            return rng.choice(count, max(round(share * count), 1), replace=False)

        member, table = delayed(select_rows), (data.values, data.labels, data.schema.n_levels)
        members = [
            member(
                *table, 5, k, rows=bag(len(data), self.row_share), attributes=bag(len(table[2]), self.attribute_share)
            )
            for _ in range(self.n_members)
        ]
        votes, at_once = np.zeros(len(data), int), effective_n_jobs(task.n_jobs)
        with task.clock.stoppable():
            for done in range(0, self.n_members, at_once):
                if done:
                    task.clock.check()
                task.report(f"DROP5, member {done + 1}", done, self.n_members)
                for kept in Parallel(task.n_jobs, prefer="threads")(members[done : done + at_once]):
                    votes[kept] += 1
        return votes
