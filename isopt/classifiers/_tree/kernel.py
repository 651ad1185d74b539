"""Fitting C4.5 on many columns. The estimator is the case of one column with all the rows."""

import numpy as np

from isopt.classifiers._base import KernelData
from isopt.classifiers._tree.arrays import Settings, Training, Tree, Work, empty_tree, empty_work, training_rows
from isopt.classifiers._tree.growth import grow
from isopt.classifiers._tree.prediction import Paths, answer, by_attribute, empty_paths
from isopt.core import Floats, Ints, compiled
from isopt.data import Columns


class TreeKernel:
    def __init__(self, data: KernelData, settings: Settings) -> None:
        self._training = training_rows(data)
        self._complete = not np.isnan(data.values).any()
        self._queries = by_attribute(data.queries)
        self._n_classes = data.n_classes
        self._settings = settings

    def predict(self, columns: Columns) -> Ints:
        labels = np.empty((len(columns), self._queries.shape[1]), np.int16)
        self._run(columns, labels, np.empty((len(columns), 0, 0)))
        return labels

    def probabilities(self, columns: Columns) -> Floats:
        by_class = np.empty((len(columns), self._n_classes, self._queries.shape[1]))
        self._run(columns, np.empty((len(columns), 0), np.int16), by_class)
        return by_class

    def tree(self) -> Tree:
        """The tree of all the training rows."""
        n_rows = len(self._training.labels)
        return self._run(Columns.of([np.arange(n_rows)], n_rows), np.empty((1, 0), np.int16), np.empty((1, 0, 0)))

    def _run(self, columns: Columns, labels: Ints, by_class: Floats) -> Tree:
        """Fill whichever of `labels` and `by_class` is not empty, and return the last column's tree."""
        size = int(columns.sizes.max(initial=1))
        work = empty_work(self._training, self._n_classes, size, complete=self._complete)
        room = size + len(work.tallies)
        done = 0
        while True:
            tree = empty_tree(room, self._n_classes)
            scratch = (work, tree, empty_paths(tree))
            batch = (columns.starts, columns.rows, done)
            done, used = _predict(self._training, self._queries, self._settings, *scratch, *batch, labels, by_class)
            if done == len(columns):
                return Tree(tree.nodes[:used].copy(), tree.counts[:used].copy())
            room *= 2


@compiled
def _predict(
    training: Training,
    queries: Floats,
    settings: Settings,
    work: Work,
    tree: Tree,
    paths: Paths,
    starts: Ints,
    rows: Ints,
    done: int,
    labels: Ints,
    by_class: Floats,
) -> tuple[int, int]:
    """Go on until `tree` has too few nodes for a column. Return the columns done and the last one's nodes."""
    used = 0
    for column in range(done, len(labels)):
        used = grow(training, rows[starts[column] : starts[column + 1]], settings, work, tree)
        if not used:
            return column, 0
        answer(tree, queries, paths, labels[column], by_class[column])
    return len(labels), used
