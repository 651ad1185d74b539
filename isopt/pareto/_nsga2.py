"""The front by NSGA-II (Kordos, Wydrzyński and Łapa, 2018). pymoo keeps the population and decides who survives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import effective_n_jobs
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

from isopt.core import Array, Floats, IsoptError, check_positive, check_whole, unknown_choice
from isopt.data import Columns
from isopt.pareto._breeding import Breeder
from isopt.pareto._point import Point
from isopt.pareto._task import Found, Task, nothing_fits
from isopt.subsets import Archive

Fitness = Callable[[Array], Floats]  # from a matrix of genomes to their scores, NaN where one cannot be fitted

_WEIGHTINGS = (None, "keep", "to-ones")
_UNFIT = 1e30  # both objectives of a genome that has no score
_SLOW_BATCH = 8  # genomes between two looks at the clock, for each worker, when every one is a real fit


@dataclass(frozen=True)
class Evolution:
    population_size: int = 96
    generations: int = 200
    weighting: str | None = None
    weight_cutoff: float = 0.01

    def __post_init__(self) -> None:
        check_whole("population_size", self.population_size, 2)
        check_whole("generations", self.generations, 0)
        check_positive("weight_cutoff", self.weight_cutoff, most=1)
        if self.weighting not in _WEIGHTINGS:
            raise unknown_choice("weighting", self.weighting, _WEIGHTINGS[1:])

    def run(self, task: Task, fitness: Fitness | None = None) -> Found:
        is_plain = task.objective.metric.response == "labels" and task.learner.costs is None
        if self.weighting and not (is_plain and task.learner.data.weights is None):
            raise IsoptError("weighting takes a metric of classes, and no costs or sample_weight: leave one out.")
        if self.weighting and not task.learner.leaves_out:
            raise IsoptError("Instance weighting is for the 'knn' classifier: use that, or leave weighting out.")
        best: dict[int, tuple[float, Array]] = {}  # at each size, of all generations: crowding loses nothing
        stop_reason = "completed"
        with task.clock.stoppable():
            stop_reason = self._evolve(task, fitness or partial(_weighted if self.weighting else _binary, task), best)
        points: list[Point] = []
        for _, (score, genome) in sorted(best.items()):
            if not points or score > points[-1].score:
                rows = np.flatnonzero(genome)
                points.append(Point(rows, score, weights=genome[rows].astype(float) if self.weighting else None))
        if self.weighting == "to-ones":
            points = _without_weights(task, points)
        if not points and task.clock.reason is None:
            raise nothing_fits(task.max_size)
        return Found(points, task.clock.reason or stop_reason)

    def _evolve(self, task: Task, fitness: Fitness, best: dict[int, tuple[float, Array]]) -> str:
        cutoff = self.weight_cutoff if self.weighting else None
        breeder = Breeder(task.n_rows, task.max_size, cutoff, np.random.default_rng(task.seed))
        algorithm = NSGA2(pop_size=self.population_size, eliminate_duplicates=False)
        algorithm.setup(Problem(n_var=task.n_rows, n_obj=2), termination=NoTermination(), seed=task.seed)
        genomes = breeder.founders(self.population_size)
        batch = self.population_size if task.learner.is_fast else _SLOW_BATCH * effective_n_jobs(task.n_jobs)
        for generation in range(self.generations + 1):
            task.report(f"Generation {generation}", generation, self.generations)
            sizes, scores = np.count_nonzero(genomes, axis=1), np.empty(len(genomes))
            for start in range(0, len(genomes), batch):
                if best:
                    task.clock.check()
                part = slice(start, start + batch)
                scores[part] = fitness(genomes[part])
                for genome, size, score in zip(genomes[part], sizes[part].tolist(), scores[part].tolist(), strict=True):
                    if score > best.get(size, (-np.inf,))[0]:
                        best[size] = score, genome.copy()
            objectives = np.where(np.isnan(scores)[:, None], _UNFIT, np.column_stack([sizes, -scores]))
            algorithm.tell(infills=Population.new(X=genomes, F=objectives))
            parents, ranks, crowding = algorithm.pop.get("X", "rank", "crowding")
            genomes = breeder.offspring(parents, ranks, crowding, self.population_size)
            if not len(genomes):
                return "converged"
        return "completed"


def _binary(task: Task, genomes: Array) -> Floats:
    return task.objective.score(Columns.from_mask(genomes))


def _weighted(task: Task, genomes: Array) -> Floats:
    evaluate, present = task.objective.evaluate, genomes > 0
    predictions = evaluate.kernel.predict(Columns.from_mask(present), genomes[present])
    return evaluate.metric.scores(predictions, evaluate.truth)


def _without_weights(task: Task, points: list[Point]) -> list[Point]:
    """The same rows with every weight set to one, scored afresh."""
    columns, archive = Columns.of((point.sample_indices for point in points), task.n_rows), Archive()
    archive.add(columns, task.objective.score(columns))
    return [Point(rows.astype(np.int64), score) for rows, score in archive.non_dominated()]
