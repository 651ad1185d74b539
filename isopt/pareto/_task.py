"""What the three methods have in common: the rows, the classifier, the scoring, and the bounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isopt.core import Clock, InfeasibleError, Ints, Report, silent
from isopt.data import Columns
from isopt.pareto._point import Point
from isopt.scoring import Learner, Objective


@dataclass(frozen=True)
class Task:
    """What a method is given. It checks the clock only between batches of columns, so that no score is lost."""

    objective: Objective
    max_size: int
    seed: int
    clock: Clock
    n_jobs: int | None = None
    solver: Any = "highs"
    report: Report = silent

    @property
    def learner(self) -> Learner:
        return self.objective.learner

    @property
    def n_rows(self) -> int:
        return len(self.objective.data)


class Found(NamedTuple):
    """What a method returns."""

    points: list[Point]  # smallest first
    stop_reason: str


def random_columns(n_rows: int, sizes: Ints, rng: np.random.Generator) -> Columns:
    return Columns.of((rng.choice(n_rows, size, replace=False) for size in sizes), n_rows)


def nothing_fits(max_size: int) -> InfeasibleError:
    return InfeasibleError(f"No selection of at most {max_size:,} rows fits the classifier: raise max_size.")
