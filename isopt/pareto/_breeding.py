"""NSGA-II's variation, for a whole population at once. A genome has a boolean, or a weight, for each row."""

import numpy as np

from isopt.core import Array, Floats, Ints

_DENSEST = 0.9
_ATTEMPTS = 20  # at filling a generation with genomes that are new
_MUTATED_SHARE = 0.005  # of a genome's rows, dropped and added on average, beyond one of each
_WEIGHT_STEP, _REWEIGHTED_SHARE = 0.2, 0.1


class Breeder:
    def __init__(self, n_rows: int, max_size: int, weight_cutoff: float | None, rng: np.random.Generator) -> None:
        self._n_rows, self._max_size, self._cutoff, self._rng = n_rows, max_size, weight_cutoff, rng
        self._seen: set[int] = set()

    def founders(self, count: int) -> Array:
        """Sizes spread geometrically from one row to 90%, so that the front keeps both of its ends."""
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
        """Rows are dropped and added at equal rates: flipping all genes alike would fill the sparse genomes up."""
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
        """Without the empty genomes, and with random rows dropped from those above the size limit."""
        sizes = np.count_nonzero(genomes, axis=1)
        for line in np.flatnonzero(sizes > self._max_size):
            excess = self._rng.choice(np.flatnonzero(genomes[line]), sizes[line] - self._max_size, replace=False)
            genomes[line, excess] = 0
        return genomes[sizes > 0]

    def _new_genes(self, count: int) -> Floats | bool:
        return True if self._cutoff is None else self._rng.uniform(self._cutoff, 1, count)

    def _unseen(self, genomes: Array, count: int) -> Array:
        fresh: list[int] = []
        for line, packed in enumerate(np.packbits(genomes, axis=1) if self._cutoff is None else genomes):
            if len(fresh) < count and (key := hash(packed.tobytes())) not in self._seen:
                self._seen.add(key)
                fresh.append(line)
        return genomes[fresh]
