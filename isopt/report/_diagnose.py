"""`diagnose`, and the figures of what it finds."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from isopt import plots
from isopt.classifiers import C45Tree
from isopt.classifiers.tree import leaves_of
from isopt.core import Array, Data, IsoptError
from isopt.pareto import Point
from isopt.plots import any_glyph, shortened
from isopt.report._analyses import Analyses
from isopt.report._errors import class_in_focus
from isopt.report._estimators import Unwrapped, is_logistic
from isopt.report._run import run_of
from isopt.selection import SelectionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_CLASSES = 60
_PLOTTED_EFFECTS = 24
_PLOTTED_PER_ATTRIBUTE = 6


def diagnose(
    selector: Any,
    X: Data,
    y: Data,
    *,
    X_test: Data = None,
    y_test: Data = None,
    sample_weight_test: Data = None,
    groups: Data = None,
    row_data: Data = None,
    sample_weight: Data = None,
    point: Point | None = None,
) -> Diagnostics:
    """Compare all rows with the kept rows, and the models fitted on each.

    Parameters
    ----------
    selector
        A fitted selector, or a front. DROP and ENN are judged by `KNearest` with their own `n_neighbors`.
    X, y
        The rows that the selection was made from.
    X_test, y_test, sample_weight_test
        Rows that took no part in it. Without them, held-out figures come from cross-validation.
    groups, row_data, sample_weight
        As they were given to `fit`. Column generation and fronts remember their groups and weights.
    point
        The point of a front to analyse, by default its knee.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector, diagnose
    >>> X, y = load_iris(return_X_y=True)
    >>> found = diagnose(ColumnGenerationSelector(max_size=12, random_state=0).fit(X, y), X, y)
    >>> found.class_counts["before"].tolist()
    [50, 50, 50]
    >>> found.held_out_scores.index.tolist()
    ['constant', 'all rows', 'tuned', 'kept rows']
    """
    test = {"X_test": X_test, "y_test": y_test, "sample_weight_test": sample_weight_test}
    per_row = {"groups": groups, "row_data": row_data, "sample_weight": sample_weight}
    return Diagnostics(run_of(selector, X, y, point=point, **test, **per_row))


class Diagnostics(Analyses):
    """Each analysis is computed when first asked for. "Before" is all rows, and "after" the kept rows.

    An analysis that does not apply is None, or NaN for a number, and asking for its plot raises `IsoptError`.
    """

    def __repr__(self) -> str:
        return f"<Diagnostics: {len(self.sample_indices):,} of {self.n_rows:,} rows kept>"

    def plot_class_counts(self) -> Figure:
        """The rows of each class, or of the 60 largest."""
        counts = _of_classes(None if self._data.is_numeric else self.class_counts)
        counts = counts.nlargest(_PLOTTED_CLASSES, "before").sort_index()
        return plots.draw_class_counts(counts["class"].tolist(), *counts[["before", "after"]].to_numpy().T)

    def plot_components(self) -> Figure:
        """Kept and dropped rows on the first two principal components."""
        points = self._points
        places, shares = self._projection
        classes = self._data.classes.tolist()
        labels = self._data.strata[points.rows]
        return plots.draw_components(places, labels, points.kept, classes or ["All values"], shares)

    def plot_confusion(self) -> Figure:
        """Both confusion matrices."""
        before, after = _of_classes(self.confusion)
        return plots.draw_confusion(before.index.tolist(), before.to_numpy(), after.to_numpy(), self.judged_on)

    def plot_tree(self, *, before: bool = False, max_depth: int | None = None) -> Figure:
        """The C4.5 tree from the kept rows. Each leaf shows what the model decides there, and its rate on all rows.

        With `before`, it is the tree from all rows, whose leaves show their commonest class whatever the costs.
        """
        unwrapped = Unwrapped.of(self.estimators.before if before else self.estimators.after)
        if not (unwrapped.kind and unwrapped.kind.rules):
            raise IsoptError("Only the built-in 'tree' classifier is drawn: for scikit-learn's, read leaves.")
        tree, notes = unwrapped.final, None
        if not before:
            assert self.leaves is not None
            tree = _relabelled(tree, self._data.classes, self.leaves["prediction"])
            notes = _rate_notes(self.leaves, class_in_focus(self._data))
        with any_glyph():
            return tree.plot(max_depth, notes=notes)

    def plot_effects(self) -> Figure:
        """The first lines of `effects`."""
        if self.effects is None or self.effects.empty:
            raise IsoptError("This model has no effects to plot: read leaves for a tree, and neighborhoods for kNN.")
        lines = self.effects.groupby("attribute").head(_PLOTTED_PER_ATTRIBUTE).head(_PLOTTED_EFFECTS)
        names = lines["attribute"].map(lambda name: shortened(name, 20)) + ": " + lines["change"]
        if len(self._data.classes) > 2:
            names += " (" + lines["class"].astype(str) + ")"
        before, after = lines[["before", "after"]].to_numpy(float).T
        return plots.draw_effects(names.tolist(), before, after, are_ratios=not self._data.is_numeric)

    def plot_odds_ratios(self) -> Figure:
        """`plot_effects`, for a logistic regression."""
        if not is_logistic(self.estimators.after):
            raise IsoptError("Only a logistic regression has odds ratios: select with the 'logistic' classifier.")
        return self.plot_effects()

    def plot_calibration(self) -> Figure:
        """Observed rates against calibrated probabilities."""
        bands = _of_classes(self.calibration)
        return plots.draw_calibration(*bands[["stated", "observed", "low", "high"]].to_numpy().T)

    def plot_predictions(self) -> Figure:
        """Predicted against actual values."""
        return plots.draw_predictions(*self._numbers("actual", "predicted"))

    def plot_residuals(self) -> Figure:
        """Residuals against predicted values."""
        return plots.draw_residuals(*self._numbers("predicted", "residual"))

    def plot_master(self) -> Figure:
        """The master's objective and the best column's score, round by round."""
        return plots.draw_master(*self._rounds("master_objective", "best_score"))

    def plot_pricing(self) -> Figure:
        """The best reduced cost of each round, and whether it admitted columns."""
        return plots.draw_pricing(*self._rounds("best_reduced_cost", "columns_added"))

    def plot_size_curve(self) -> Figure:
        """The best search score at each column size, against the score of all rows."""
        result = self._searched()
        sizes = result.size_curve["size"].to_numpy()
        scores = result.size_curve["score"].to_numpy()
        selected = len(self.sample_indices), result.search_score
        shown = self._run.metric.wording.shown
        return plots.draw_size_curve(sizes, scores, selected, result.all_rows_search_score, shown)

    def _numbers(self, *columns: str) -> list[Array]:
        if self.residuals is None:
            raise IsoptError("Only a numeric target has residuals: for classes, use plot_confusion.")
        return [self.residuals[name].to_numpy() for name in columns]

    def _searched(self) -> SelectionResult:
        if self.result is None:
            raise IsoptError("This selection has no search to plot: only a ColumnGenerationSelector records one.")
        return self.result

    def _rounds(self, *columns: str) -> list[Array]:
        history = self._searched().history
        return [history["round"].to_numpy(int), *(history[name].to_numpy(float) for name in columns)]


def _relabelled(tree: C45Tree, classes: Array, decisions: pd.Series) -> C45Tree:
    """A copy to draw, whose leaves are labelled with these decisions. Under costs they need not be the commonest."""
    drawn = copy.deepcopy(tree)
    drawn.classes_ = classes
    drawn.tree_.nodes["label"][leaves_of(drawn.tree_)] = np.searchsorted(classes, decisions)
    return drawn


def _rate_notes(leaves: pd.DataFrame, focus: Any) -> list[str]:
    """For each leaf, the share of its training rows that are of the class in focus, or else that it gets right."""
    counted = "right" if focus is None else shortened(focus, 14)
    return [
        "no rows" if pd.isna(rate) else f"{rate:.0%} of {rows:,.0f} are {counted}"
        for rate, rows in zip(leaves["training_rate"], leaves["training_rows"], strict=True)
    ]


def _of_classes(analysis: Any) -> Any:
    if analysis is None:
        raise IsoptError("Only a classifier has this plot: for a numeric target, use plot_residuals.")
    return analysis
