"""Where the tree's search starts, and which moves it tries. Both follow a large tree that is fitted on the queries."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from isopt.classifiers import KernelData
from isopt.classifiers.tree import Tree, TreeKernel, TreeSettings, likeliest_leaves
from isopt.core import Bools, Floats, Ints
from isopt.pricing.local_search._tree_trials import MOVE_WIDTH, NO_ROW, TreeCriterion

_QUERIES = 12_000  # that the guide is fitted on
_LEAST_LEAF = 0.003  # of them
_EVENNESS = 0.7  # a leaf gets rows by this power of its weight, so that the small ones at the class borders get some
_SHARPNESS = (2.0, 8.0)  # the range of the power to which a leaf's class rates are raised
_LOG_SHARPNESS = (0.7, 2.0)  # the log loss cannot afford a pure leaf
_BALANCE = 0.5  # how far the guide favours rare classes, so that it finds where they gather although they never win


class GuideTree:
    """A large tree of the queries. The first columns are samples of the rows that agree with it."""

    def __init__(self, data: KernelData, settings: TreeSettings, criterion: TreeCriterion) -> None:
        queries = np.ascontiguousarray(criterion.queries[:, :_QUERIES].T)
        preferences = _preferences(criterion)[:_QUERIES]
        labels = (preferences / (preferences.mean(axis=0) + 1e-9) ** _BALANCE).argmax(axis=1)
        taught = replace(data, values=queries, labels=labels, weights=None)
        tree = TreeKernel(taught, settings._replace(min_leaf=max(2.0, _LEAST_LEAF * len(labels)))).tree()
        self._totals = np.zeros(tree.counts.shape)  # nodes x classes
        np.add.at(self._totals, likeliest_leaves(tree, queries), preferences * criterion.weights[:_QUERIES, None])
        self._sharpness = _LOG_SHARPNESS if criterion.logarithmic else _SHARPNESS
        leaves = likeliest_leaves(tree, data.values)
        self.groups = leaves * data.n_classes + data.labels  # of rows that share a leaf and a class
        # The guide's probability of each row's own class.
        self.typicality = self._totals[leaves, data.labels] / (self._totals.sum(axis=1)[leaves] + 1e-12)

    def sample(self, size: int, appeal: Floats, rng: np.random.Generator, balance: float = 0.0) -> Ints:
        """Draw at most `size` rows, from each leaf and class in proportion. `balance` favours rare classes."""
        totals = self._totals / (self._totals.sum(axis=0) + 1e-9) ** balance
        weights = totals.sum(axis=1, keepdims=True) + 1e-12
        rates = (totals / weights) ** rng.uniform(*self._sharpness) + 1e-12
        wanted = (weights**_EVENNESS * rates / rates.sum(axis=1, keepdims=True)).ravel()
        supply = np.bincount(self.groups, minlength=len(wanted))
        chances = appeal * wanted[self.groups] / supply[self.groups]
        order = np.argsort(self.groups + rng.random(len(chances)))
        ends = np.cumsum(chances[order])
        marks = (np.arange(size) + rng.random()) / size * ends[-1]
        return np.unique(order[np.searchsorted(ends, marks)])


def _preferences(criterion: TreeCriterion) -> Floats:
    """Return each query's probabilities, tilted so that the largest is the class that the criterion wants."""
    if len(criterion.decision):
        return criterion.expected * np.ptp(criterion.decision, axis=1)
    if criterion.credit.any() and criterion.credit.min() >= 0:
        return criterion.credit
    return criterion.expected


class MoveProposer:
    """Proposes small changes that may improve a tree. `appeal` is each row's relative chance of being tried."""

    def __init__(
        self, data: KernelData, guide: GuideTree, appeal: Floats, required: Bools, rng: np.random.Generator
    ) -> None:
        self._data = data
        self._guide = guide
        self._neighbours = _GroupSampler(guide.groups, rng)
        self._appeal = appeal
        self._required = required
        self._rng = rng

    def propose(self, rows: Ints, tree: Tree, count: int) -> Ints:
        """Return `count` moves for the column of these rows, whose tree this is."""
        labels = self._data.labels
        leaves = likeliest_leaves(tree, self._data.values)
        # A row is misjudged if its class is likelier by the guide than by this tree. Mere noise is not.
        rates = tree.counts[leaves, labels] / (tree.nodes["weight"][leaves] + 1e-12)
        misjudged = np.maximum(self._guide.typicality - rates, 0) ** 2
        in_same_leaf = _GroupSampler(leaves * self._data.n_classes + labels, self._rng)
        free = rows[~self._required[rows]]
        kept = self._rng.choice(free, (2, count)) if len(free) else np.full((2, count), NO_ROW)
        other = self._draw(self._appeal, (2, count))
        error = self._draw(self._appeal * (misjudged + 1e-9), (count,))
        alike = [self._neighbours.of(error) for _ in range(3)]
        chances, kinds = zip(
            (3.0, [kept[0]]),  # save a row's price
            (0.5, [kept[0], kept[1]]),
            (4.0, [kept[0], in_same_leaf.of(kept[0])]),  # shift a threshold, or spoil a rival test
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


class _GroupSampler:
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
