"""Quinlan's C4.5 decision tree."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from isopt.classifiers._estimator import TableClassifier
from isopt.classifiers._interfaces import KernelData
from isopt.classifiers.tree._arrays import LEAF, TreeSettings
from isopt.classifiers.tree._prediction import TreeKernel, classify, tree_probabilities
from isopt.classifiers.tree._view import TreeView, leaf_probabilities, leaf_shares, walk
from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class C45Tree(TableClassifier):
    """The decision tree of C4.5 release 8, with the defaults of Weka's J48.

    Each test has the best gain ratio among those of at least average gain. A nominal test has a branch per
    level. A row with a missing value or an unseen level goes down every branch, in the proportions of the
    training rows. Unlike J48, which never separates numbers closer than 0.00001, it ignores their units.

    A row of weight 3 counts as three rows, in `min_leaf` and in pruning too. Weights that average less than 1,
    such as shares of a whole, are first scaled up to that average.

    Parameters
    ----------
    confidence
        Of the pessimistic error estimate, above 0 and at most 0.5. Smaller values prune more.
    min_leaf
        The training rows that at least two branches of every test must get.
    prune
        Whether a subtree gives way to a leaf, or to its largest branch, when that is estimated to err no
        more. A subtree that corrects no training error is dropped either way.
    schema
        Attribute kinds and levels. By default they are read from the rows given to `fit`.

    Attributes
    ----------
    n_nodes_, n_leaves_
        The tree's size, counting the leaves of levels that no training row reached.
    depth_
        The number of tests on the longest path.
    """

    def __init__(
        self, *, confidence: float = 0.25, min_leaf: int = 2, prune: bool = True, schema: Schema | None = None
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.prune = prune
        self.schema = schema

    def rules(self, notes: Sequence[str] | None = None) -> str:
        """Return the tree as indented text, with a line per branch.

        A leaf ends in its class and `(rows)` or `(rows/errors)`, which count training rows. Missing values
        make these fractional. `notes`, one for each of `leaves()`, take the place of these counts.
        """
        return self._view(notes).rules()

    def leaves(self) -> pd.DataFrame:
        """Return a line for each leaf, numbered from 0 in the order of `rules`.

        `rule` joins its conditions, one per attribute, and `prediction` is its class. `rows` counts the
        training rows that reach it, and `errors` those of another class.
        """
        return self._view().leaves()

    def leaf_shares(self, X: Data) -> sparse.csr_array:
        """Return rows x leaves: 1 at each row's leaf, or parts of 1 where a missing value divides the row."""
        values = self._encode(X)
        return leaf_shares(self.tree_, values)

    def leaf_probabilities(self) -> Floats:
        """Return leaves x classes, so that `leaf_shares(X) @ leaf_probabilities()` is `predict_proba(X)`."""
        check_is_fitted(self)
        return leaf_probabilities(self.tree_)

    def plot(self, max_depth: int | None = None, ax: Axes | None = None, notes: Sequence[str] | None = None) -> Figure:
        """Draw the tree, on a new figure or on `ax`. Leaves read as in `rules`.

        Dashed boxes stand for what is left out: tests below `max_depth`, which by default is as deep as
        stays easy to read, and the rarest levels of an attribute that has many.
        """
        from isopt.plots import draw_tree

        if not (max_depth is None or (isinstance(max_depth, Integral) and max_depth >= 0)):
            raise IsoptError(f"plot needs None or a whole number from 0 up as max_depth, not {max_depth!r}.")
        return draw_tree(self._view(notes).boxes(max_depth), ax)

    def _view(self, notes: Sequence[str] | None = None) -> TreeView:
        check_is_fitted(self)
        if notes is not None and len(notes) != self.n_leaves_:
            raise IsoptError(f"The tree has {self.n_leaves_:,} leaves but got {len(notes):,} notes: give one for each.")
        return TreeView(self.tree_, self.schema_, self.classes_, notes)

    def _check_parameters(self) -> None:
        tree_settings(self)

    def _fit(self, values: Floats, labels: Ints, weights: Floats | None) -> Self:
        data = KernelData(
            values, labels, len(self.classes_), self.schema_.n_levels, queries=values[:0], weights=weights
        )
        self.tree_ = TreeKernel(data, tree_settings(self)).tree()
        reached, _, depths = np.array(list(walk(self.tree_))).T
        self.n_nodes_ = len(reached)
        self.depth_ = int(depths.max())
        self.n_leaves_ = int(np.count_nonzero(self.tree_.nodes["attribute"][reached] == LEAF))
        return self

    def _predict(self, values: Floats) -> Ints:
        return classify(self.tree_, values)

    def _probabilities(self, values: Floats) -> Floats:
        return tree_probabilities(self.tree_, values)


def tree_settings(estimator: C45Tree) -> TreeSettings:
    """Return the parameters as the kernel takes them. Raise IsoptError for one outside its range."""
    if not (isinstance(estimator.confidence, Real) and 0 < estimator.confidence <= 0.5):
        raise IsoptError(f"C45Tree needs a confidence above 0 and at most 0.5, not {estimator.confidence!r}.")
    if not (isinstance(estimator.min_leaf, Integral) and estimator.min_leaf >= 1):
        raise IsoptError(f"C45Tree needs a whole number from 1 up as min_leaf, not {estimator.min_leaf!r}.")
    if not isinstance(estimator.prune, bool | np.bool_):
        raise IsoptError(f"C45Tree needs True or False as prune, not {estimator.prune!r}.")
    confidence = float(estimator.confidence)
    return TreeSettings(float(estimator.min_leaf), bool(estimator.prune), np.log(confidence), -ndtri(confidence))
