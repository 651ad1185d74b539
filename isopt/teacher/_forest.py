"""A forest of randomised trees, shrunk as far as its out-of-bag error asks."""

import numpy as np
from scipy import sparse

from isopt.core import Data, Floats, Ints
from isopt.teacher._lesson import Lesson
from isopt.teacher._trees import Tree, add_values, find_leaves, grow, shrink

_ROUNDS = 16
_BAGS = 4  # a round deals the units into this many bags, and grows a tree without each
_SHRINKAGES = (0.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_MOST_CELLS = 50_000_000  # of all trees' sums: with hundreds of classes there are fewer rounds
_SPARSE_COLUMNS = 500  # the fullest columns of a sparse table, which the trees may use
_MOST_CANDIDATES = 32


class Forest:
    """Unlike scikit-learn's, it leaves whole groups out of a bag, can stop between trees, and costs little per tree."""

    def __init__(self, lesson: Lesson, greed: float, least_mass: float, rng: np.random.Generator) -> None:
        """A node tries `greed` times the square root of the number of features, if it weighs `least_mass`."""
        self._clock = lesson.clock
        self._columns = _usable_columns(lesson.features)
        features = self._dense(lesson.features)
        grower = _Grower(lesson, features, greed, least_mass, rng)
        self._trees: list[Tree] = []
        out_of_bag = []
        n_units = lesson.units.max() + 1
        n_rounds = int(np.clip(_MOST_CELLS // (_BAGS * lesson.targets.size), 2, _ROUNDS))
        for _ in range(n_rounds):
            shuffled = rng.permutation(len(lesson)).astype(np.uint32)
            bags = (rng.permutation(n_units) % _BAGS)[lesson.units]
            for bag in range(min(_BAGS, n_units)):
                self._clock.check()
                tree = grower.tree(shuffled[bags[shuffled] != bag])
                rows = np.flatnonzero(bags == bag).astype(np.uint32)
                self._trees.append(tree)
                out_of_bag.append((rows, _leaves(tree, features, rows)))

        least_error = np.inf
        for shrinkage in _SHRINKAGES:
            values = [self._shrunk(tree, shrinkage) for tree in self._trees]
            totals = np.zeros_like(lesson.targets)
            for node_values, (rows, leaves) in zip(values, out_of_bag, strict=True):
                add_values(node_values, rows, leaves, totals)
            error = lesson.squared_error(totals / n_rounds)
            if error >= least_error:
                break
            least_error = error
            self._values = values
            self.shrinkage = shrinkage
            self.held_out = totals / n_rounds

    def outputs(self, features: Data) -> Floats:
        features = self._dense(features)
        rows = np.arange(len(features), dtype=np.uint32)
        totals = np.zeros((len(rows), self.held_out.shape[1]), np.float32)
        for tree, values in zip(self._trees, self._values, strict=True):
            self._clock.check()
            add_values(values, rows, _leaves(tree, features, rows), totals)
        return totals / len(self._trees)

    def _dense(self, features: Data) -> Floats:
        return np.ascontiguousarray(features[:, self._columns].toarray() if sparse.issparse(features) else features)

    def _shrunk(self, tree: Tree, shrinkage: float) -> Floats:
        self._clock.check()
        values = np.empty_like(tree.sums)
        shrink(tree, shrinkage, values)
        return values


class _Grower:
    """The lesson in the form that the compiled loop reads."""

    def __init__(
        self, lesson: Lesson, features: Floats, greed: float, least_mass: float, rng: np.random.Generator
    ) -> None:
        self._columns = np.ascontiguousarray(features.T)
        self._weights = lesson.weights
        self._n_slots = lesson.targets.shape[1]
        self._slots = lesson.targets.argmax(axis=1).astype(np.uint32)
        self._amounts = lesson.weights * lesson.targets.sum(axis=1)
        self._n_candidates = min(round(greed * features.shape[1] ** 0.5), _MOST_CANDIDATES)
        self._least_mass = least_mass
        self._state = rng.integers(2**63, size=1, dtype=np.uint64)

    def tree(self, rows: Ints) -> Tree:
        tree = Tree.empty(2 * len(rows), self._n_slots)
        n_nodes = grow(
            tree,
            np.zeros((2 * len(rows), 2), np.int64),
            self._columns,
            self._slots,
            self._amounts,
            self._weights,
            rows,
            self._n_candidates,
            self._least_mass,
            self._state,
            np.zeros(self._n_slots, np.float32),
        )
        return Tree._make(array[:n_nodes].copy() for array in tree)


def _leaves(tree: Tree, features: Floats, rows: Ints) -> Ints:
    leaves = np.zeros(len(rows), np.uint32)
    find_leaves(tree, features, rows, leaves)
    return leaves


def _usable_columns(features: Data) -> Ints:
    if not sparse.issparse(features):
        return np.arange(features.shape[1])
    filled = np.bincount(features.indices, minlength=features.shape[1])
    return np.sort(np.argsort(-filled, kind="stable")[:_SPARSE_COLUMNS])
