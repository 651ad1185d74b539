"""Small changes to a column that have a fair chance of mending its tree."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import Tree
from isopt.classifiers._tree.guide import Guide
from isopt.classifiers._tree.prediction import homes
from isopt.classifiers._tree.trials import MOVE_WIDTH, NO_ROW
from isopt.core import Bools, Floats, Ints


class Moves:
    """Proposes moves among the rows of one table. `appeal` is each row's relative chance of being tried."""

    def __init__(
        self, data: KernelData, guide: Guide, appeal: Floats, required: Bools, rng: np.random.Generator
    ) -> None:
        self._data = data
        self._guide = guide
        self._neighbours = _Mates(guide.groups, rng)
        self._appeal = appeal
        self._required = required
        self._rng = rng

    def propose(self, rows: Ints, tree: Tree, count: int) -> Ints:
        """For the column of these rows, whose tree this is."""
        labels = self._data.labels
        leaves = homes(tree, self._data.values)
        # A row is misjudged if its class is likelier by the guide than by this tree. Mere noise is not.
        rates = tree.counts[leaves, labels] / (tree.nodes["weight"][leaves] + 1e-12)
        misjudged = np.maximum(self._guide.typicality - rates, 0) ** 2
        mates = _Mates(leaves * self._data.n_classes + labels, self._rng)
        free = rows[~self._required[rows]]
        kept = self._rng.choice(free, (2, count)) if len(free) else np.full((2, count), NO_ROW)
        other = self._draw(self._appeal, (2, count))
        error = self._draw(self._appeal * (misjudged + 1e-9), (count,))
        alike = [self._neighbours.of(error) for _ in range(3)]
        chances, kinds = zip(
            (3.0, [kept[0]]),  # save a row's price
            (0.5, [kept[0], kept[1]]),
            (4.0, [kept[0], mates.of(kept[0])]),  # shift a threshold, or spoil a rival test
            (1.0, [kept[0], other[0]]),
            (2.0, [other[0]]),  # change a leaf's rates
            (0.5, [other[0], other[1]]),
            (2.0, [error]),  # draw a threshold past a misjudged row
            (2.0, [error, alike[0]]),  # give such rows a leaf
            (1.0, [error, *alike[:2]]),
            (0.4, [error, *alike]),
            (0.4, [error, alike[0], kept[0]]),
            strict=True,
        )
        chosen = self._draw(np.array(chances), (count,))
        moves = np.full((count, MOVE_WIDTH), NO_ROW)
        for kind, parts in enumerate(kinds):
            moves[chosen == kind, : len(parts)] = np.column_stack(parts)[chosen == kind]
        return np.where(self._required[moves], NO_ROW, moves)

    def _draw(self, weights: Floats, shape: tuple[int, ...]) -> Ints:
        ends = np.cumsum(weights)
        return np.searchsorted(ends, self._rng.random(shape) * ends[-1])


class _Mates:
    """Draws, for each of some rows, a row of the same group."""

    def __init__(self, groups: Ints, rng: np.random.Generator) -> None:
        self._groups = groups
        self._order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")  # by radix
        self._sizes = np.bincount(groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._rng = rng

    def of(self, rows: Ints) -> Ints:
        groups = self._groups[rows]
        return self._order[self._starts[groups] + self._rng.integers(self._sizes[groups])]
