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

from isopt.core import Array, Floats, Ints, IsoptError, check_positive, check_whole, unknown_choice
from isopt.data import Columns
from isopt.pareto._point import Point
from isopt.pareto._task import Found, Task, nothing_fits
from isopt.subsets import Archive

Fitness = Callable[[Array], Floats]  # from a matrix of genomes to their scores, NaN where one cannot be fitted

_WEIGHTINGS = (None, "keep", "to-ones")
_UNFIT = 1e30  # both objectives of a genome that has no score
_SLOW_BATCH = 8  # genomes between two looks at the clock, for each worker, when every one is a real fit
_DENSEST = 0.9  # the largest share of the rows in a first genome
_ATTEMPTS = 20  # at filling a generation with genomes that are new
_MUTATED_SHARE = 0.005  # of a genome's rows, dropped and added on average, beyond one of each
_WEIGHT_STEP, _REWEIGHTED_SHARE = 0.2, 0.1


@dataclass(frozen=True)
class Evolution:
    """The options of the method "nsga2", which `pareto_front` describes."""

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
        best: dict[int, tuple[float, Array]] = {}  # at each size, even if the population has since dropped it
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
        breeder = _Breeder(task.n_rows, task.max_size, cutoff, np.random.default_rng(task.seed))
        algorithm = NSGA2(pop_size=self.population_size, eliminate_duplicates=False)
        algorithm.setup(Problem(n_var=task.n_rows, n_obj=2), termination=NoTermination(), seed=task.seed)
        genomes = breeder.first_generation(self.population_size)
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
    return evaluate.metric.scores(predictions, evaluate.targets)


def _without_weights(task: Task, points: list[Point]) -> list[Point]:
    """The same rows with every weight set to one, scored afresh."""
    columns, archive = Columns.of((point.sample_indices for point in points), task.n_rows), Archive()
    archive.add(columns, task.objective.score(columns))
    return [Point(rows.astype(np.int64), score) for rows, score in archive.non_dominated()]


class _Breeder:
    """Crossover and mutation, for a whole population at once. A genome has a boolean, or a weight, for each row."""

    def __init__(self, n_rows: int, max_size: int, weight_cutoff: float | None, rng: np.random.Generator) -> None:
        self._n_rows, self._max_size, self._cutoff, self._rng = n_rows, max_size, weight_cutoff, rng
        self._seen: set[int] = set()

    def first_generation(self, count: int) -> Array:
        """Random genomes, from one row to 90% in geometric steps, so that the front keeps both of its ends."""
        genomes = np.zeros((count, self._n_rows), bool if self._cutoff is None else np.float32)
        largest = max(min(_DENSEST * self._n_rows, self._max_size), 1)
        sizes = self._rng.permutation(np.geomspace(1, largest, count).round().astype(int))
        for genome, size in zip(genomes, sizes, strict=True):
            genome[self._rng.choice(self._n_rows, size, replace=False)] = self._new_genes(size)
        return self._unseen(genomes, count)

    def offspring(self, parents: Array, ranks: Ints, crowding: Floats, count: int) -> Array:
        """Up to `count` children that were never met before: binary tournaments, uniform crossover, mutation."""
        standing = np.argsort(np.lexsort((-crowding, ranks)))
        children = parents[:0]
        for _ in range(_ATTEMPTS):
            first, second = self._rng.integers(len(parents), size=(2, 2, count + count // 4))
            mothers, fathers = parents[np.where(standing[first] < standing[second], first, second)]
            coins = self._rng.integers(256, size=(len(mothers), -(-self._n_rows // 8)), dtype=np.uint8)
            heads = np.unpackbits(coins, axis=1, count=self._n_rows).view(bool)
            brood = self._repaired(self._mutated(mothers * heads + fathers * ~heads))
            children = np.vstack([children, self._unseen(brood, count - len(children))])
            if len(children) == count:
                break
        return children

    def _mutated(self, genomes: Array) -> Array:
        """Drop and add rows at equal rates, because flipping all genes alike would fill up the sparse genomes."""
        rng, genes = self._rng, genomes.reshape(-1)
        present = np.flatnonzero(genes)
        bounds = np.searchsorted(present, np.arange(len(genomes) + 1) * self._n_rows)
        sizes, lines = np.diff(bounds), np.arange(len(genomes))
        rates = 1 + _MUTATED_SHARE * sizes
        if self._cutoff is not None:
            moved = present[rng.random(len(present)) < _REWEIGHTED_SHARE]
            weights = np.minimum(genes[moved] + rng.normal(scale=_WEIGHT_STEP, size=len(moved)), 1)
            genes[moved] = np.where(weights < self._cutoff, 0, weights)
        losers, gainers = np.repeat(lines, rng.poisson(rates) * (sizes > 0)), np.repeat(lines, rng.poisson(rates))
        genes[present[rng.integers(bounds[losers], bounds[losers + 1])]] = 0
        genomes[gainers, rng.integers(self._n_rows, size=len(gainers))] = self._new_genes(len(gainers))
        return genomes

    def _repaired(self, genomes: Array) -> Array:
        """Discard the empty genomes, and drop random rows from those above the size limit."""
        sizes = np.count_nonzero(genomes, axis=1)
        for line in np.flatnonzero(sizes > self._max_size):
            excess = self._rng.choice(np.flatnonzero(genomes[line]), sizes[line] - self._max_size, replace=False)
            genomes[line, excess] = 0
        return genomes[sizes > 0]

    def _new_genes(self, count: int) -> Floats | bool:
        return True if self._cutoff is None else self._rng.uniform(self._cutoff, 1, count)

    def _unseen(self, genomes: Array, count: int) -> Array:
        """The first `count` of these genomes that no generation has had."""
        fresh: list[int] = []
        for line, packed in enumerate(np.packbits(genomes, axis=1) if self._cutoff is None else genomes):
            if len(fresh) < count and (key := hash(packed.tobytes())) not in self._seen:
                self._seen.add(key)
                fresh.append(line)
        return genomes[fresh]
