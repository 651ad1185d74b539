"""What a selection changed: the analyses of Bennette (2014), sections 4.3 and 5.2, before and after."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from isopt._errors import IsoptError
from isopt._types import Array, Data, Ints
from isopt.classifiers import C45Tree, KNearest
from isopt.colgen import SelectionResult
from isopt.data._training import TrainingSet
from isopt.neighbors import DropSelector, EditedNeighborsSelector
from isopt.pareto._front import Front, origin_of
from isopt.pareto._point import attached
from isopt.pareto._stored import labels_checksum
from isopt.plots import _comparison, _search
from isopt.plots._style import Figure as NotebookFigure
from isopt.plots._style import any_glyph
from isopt.scoring._intervals import bootstrap_change
from isopt.scoring._learner import Learner
from isopt.scoring._metrics import MetricChoice, get_metric
from isopt.study import _diagnostics_models as models
from isopt.study._diagnostics_attributes import Attributes
from isopt.study._diagnostics_geometry import Points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
_PLOTTED_CLASSES, _PLOTTED_TERMS = 60, 20


class Change(NamedTuple, Generic[T]):
    """With all rows, and with the kept rows."""

    before: T
    after: T


def diagnose(selector: Any, X: Data, y: Data, *, X_test: Data = None, y_test: Data = None) -> Diagnostics:
    """Compare all rows with the kept rows, and the classifiers fitted on each.

    Parameters
    ----------
    selector
        A fitted selector, or a front, whose knee is analysed. DROP and ENN are judged by `KNearest` with their
        own `n_neighbors`.
    X, y
        The rows that the selection was made from.
    X_test, y_test
        Rows that took no part in it. Without them, errors are counted on the training rows.
    """
    if (X_test is None) != (y_test is None):
        raise IsoptError("X_test and y_test go together: pass both or neither.")
    data, test = TrainingSet.of(X, y), None if X_test is None else TrainingSet.of(X_test, y_test)
    if test is not None:
        _check_test_rows(data, test)
    if isinstance(selector, Front):
        origin = origin_of(selector)
        _check_table(labels_checksum(data) == origin.checksum, data)
        knee, baseline = selector.knee(), attached(origin.baseline)  # kNN may have another k on all rows
        estimators = Change(baseline.on_all_rows, knee.estimator)
        return Diagnostics(data, test, knee.sample_indices, estimators, origin.metric or "accuracy", None)
    if not hasattr(selector, "sample_indices_"):
        raise IsoptError(f"This {type(selector).__name__} holds no selection: pass a fitted selector or a front.")
    rows = selector.sample_indices_
    _check_table(rows[-1] < len(data) and data.X.shape[1] == selector.n_features_in_, data)
    if isinstance(selector, DropSelector | EditedNeighborsSelector):
        learner = Learner(KNearest(selector.n_neighbors), data, seed=0)
        return Diagnostics(data, test, rows, Change(learner.on_all_rows, learner.fit(rows)), "accuracy", None)
    result, after = selector.result_, selector.estimator_
    _check_table(_class_counts(data, rows).to_dict("list") == result.class_counts.to_dict("list"), data)
    before = after if len(rows) == len(data) else clone(after).fit(data.X, data.y)
    return Diagnostics(data, test, rows, Change(before, after), selector.metric, result)


class Diagnostics:
    """Each analysis is computed when first asked for. "Before" is all rows, and "after" the kept rows.

    An analysis that does not apply is None, or NaN for a number, and asking for its plot raises `IsoptError`.
    """

    odds_caution = models.ODDS_CAUTION

    def __init__(
        self,
        data: TrainingSet,
        test: TrainingSet | None,
        rows: Ints,
        estimators: Change[Any],
        metric: MetricChoice,
        result: SelectionResult | None,
    ) -> None:
        self._data = data
        self._test = test
        self._metric = get_metric(metric)
        self.result = result  # of column generation, or None
        self.n_rows = len(data)
        self.n_test_rows = 0 if test is None else len(test)
        self._kept = np.isin(np.arange(len(data)), rows)
        self.sample_indices = rows
        self.estimators = estimators  # fitted on all rows, and on the kept rows
        self.metric = self._metric.name
        self.judged_on = "training" if test is None else "test"  # the rows behind `confusion` and `class_errors`

    def __repr__(self) -> str:
        return f"<Diagnostics: {len(self.sample_indices):,} of {len(self._data):,} rows kept>"

    @cached_property
    def class_counts(self) -> pd.DataFrame:
        """The rows of each class."""
        return _class_counts(self._data, self.sample_indices)

    @property
    def lost_classes(self) -> list[Any]:
        return self.class_counts["class"][self.class_counts["after"] == 0].tolist()

    @cached_property
    def numeric_attributes(self) -> pd.DataFrame:
        """Each numeric attribute's mean, range and missing values."""
        return self._attributes.numeric_summary(self._kept)

    @cached_property
    def nominal_attributes(self) -> pd.DataFrame:
        """Each level's rows, as a count and as a share."""
        return self._attributes.nominal_summary(self._kept)

    @property
    def attributes_note(self) -> str:
        """Which attributes the summaries, outliers and distances leave out. Usually none, and it is empty."""
        return self._attributes.note

    @cached_property
    def outlier_share(self) -> Change[float]:
        """The share of rows with a numeric value over two standard deviations from the mean of all rows."""
        return Change(*self._attributes.outlier_shares(self._kept))

    @cached_property
    def dunn_index(self) -> Change[float]:
        """The least distance between classes over the greatest within one. From a sample, it is an upper bound.

        Distance is Euclidean, with numeric attributes standardised on all rows and different levels 1 apart.
        """
        points = self._points
        return Change(points.dunn_index(np.ones_like(points.kept)), points.dunn_index(points.kept))

    @property
    def sample_size(self) -> int | None:
        """The rows behind `dunn_index` and `components`, if they are only a sample."""
        return len(self._points.rows) if len(self._points.rows) < len(self._data) else None

    @cached_property
    def components(self) -> pd.DataFrame:
        """The rows, by position, on the first two principal components of all rows."""
        points, (first, second) = self._points, self._projection[0].T
        table = {"first": first, "second": second, "class": self._data.classes[points.labels], "kept": points.kept}
        return pd.DataFrame(table, index=pd.Index(points.rows, name="position"))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The metric on the training rows and any test rows, with a 95% bootstrap interval for the test change."""
        before, after = (self._metric.of_labels(self._data.y, labels) for labels in self._training_predictions)
        lines = {"training": (before, after, after - before, np.nan, np.nan)}
        if self._test is not None:
            units, rng = np.arange(len(self._test)), np.random.default_rng(0)
            before, after = (self._metric.of_labels(self._test.y, labels) for labels in self._predictions)
            change = bootstrap_change(self._metric, self._test.y, *self._predictions, units, rng)
            lines["test"] = before, after, change.estimate, change.low, change.high
        return pd.DataFrame.from_dict(lines, orient="index", columns=["before", "after", "change", "low", "high"])

    @cached_property
    def confusion(self) -> Change[pd.DataFrame]:
        """Counts with a row per actual class and a column per predicted one, for the rows `judged_on`."""
        actual = (self._test or self._data).y
        classes = pd.Index(np.union1d(self._data.classes, actual))
        index, columns = classes.rename(f"actual ({self.judged_on} rows)"), classes.rename("predicted")
        counts = np.zeros((2, len(classes), len(classes)), dtype=int)
        for matrix, predicted in zip(counts, self._predictions, strict=True):
            known = np.isin(predicted, classes)  # a radius classifier may give an outlier label
            np.add.at(matrix, (classes.get_indexer(actual[known]), classes.get_indexer(predicted[known])), 1)
        return Change(*(pd.DataFrame(matrix, index, columns) for matrix in counts))

    @cached_property
    def class_errors(self) -> pd.DataFrame:
        """The misclassified rows of each class, among the rows `judged_on`."""
        judged = self._test or self._data
        before, after = (
            np.bincount(judged.labels[predicted != judged.y], minlength=len(judged.classes))
            for predicted in self._predictions
        )
        return pd.DataFrame({"class": judged.classes, "rows": judged.class_counts, "before": before, "after": after})

    @cached_property
    def tree_rules(self) -> Change[str] | None:
        """Both trees as text, for `C45Tree` and scikit-learn's `DecisionTreeClassifier`."""
        after = models.tree_rules(self.estimators.after)
        return None if after is None else Change(str(models.tree_rules(self.estimators.before)), after)

    @cached_property
    def odds_ratios(self) -> pd.DataFrame | None:
        """A line per class and term, for `Logistic` and scikit-learn's `LogisticRegression`. See `odds_caution`."""
        return models.odds_ratios(*self.estimators)

    @property
    def history(self) -> pd.DataFrame | None:
        """A line per round of column generation."""
        return None if self.result is None else self.result.history

    @property
    def size_curve(self) -> pd.DataFrame | None:
        """The best search score seen at each column size."""
        return None if self.result is None else self.result.size_curve

    def plot_class_counts(self) -> Figure:
        """The rows of each class, or of the 60 largest."""
        counts = self.class_counts.nlargest(_PLOTTED_CLASSES, "before").sort_index()
        return _comparison.draw_class_counts(counts["class"].tolist(), *counts[["before", "after"]].to_numpy().T)

    def plot_components(self) -> Figure:
        """Kept and dropped rows on the first two principal components."""
        points, (places, shares) = self._points, self._projection
        return _comparison.draw_components(places, points.labels, points.kept, self._data.classes.tolist(), shares)

    def plot_confusion(self) -> Figure:
        """Both confusion matrices."""
        before, after = self.confusion
        return _comparison.draw_confusion(before.index.tolist(), before.to_numpy(), after.to_numpy(), self.judged_on)

    def plot_tree(self, *, before: bool = False, max_depth: int | None = None) -> Figure:
        """The C4.5 tree from the kept rows or, with `before`, from all rows."""
        if not isinstance(self.estimators.after, C45Tree):
            raise IsoptError("Only the built-in 'tree' classifier is drawn: for scikit-learn's, read tree_rules.")
        tree = self.estimators.before if before else self.estimators.after
        with any_glyph():
            width, height = tree.plot(max_depth).get_size_inches()
            figure = NotebookFigure(figsize=(width, height))
            return tree.plot(max_depth, figure.add_axes((0, 0, 1, 1)))

    def plot_odds_ratios(self) -> Figure:
        """The 20 odds ratios that are farthest from 1, before or after."""
        if self.odds_ratios is None:
            raise IsoptError("Only a logistic regression has odds ratios: select with the 'logistic' classifier.")
        strongest = models.strongest(self.odds_ratios, _PLOTTED_TERMS)
        terms = strongest["term"]
        if len(self._data.classes) > 2:
            terms = strongest["class"].astype(str) + ": " + terms
        return _comparison.draw_odds_ratios(terms.tolist(), *strongest[["before", "after"]].to_numpy().T)

    def plot_master(self) -> Figure:
        """The master's objective and the best column's score, round by round."""
        return _search.draw_master(*self._rounds("master_objective", "best_score"))

    def plot_pricing(self) -> Figure:
        """The best reduced cost of each round, and whether it admitted columns."""
        return _search.draw_pricing(*self._rounds("best_reduced_cost", "columns_added"))

    def plot_size_curve(self) -> Figure:
        """The best search score at each column size, against the score of all rows."""
        result = self._searched()
        sizes, scores = result.size_curve["size"].to_numpy(), result.size_curve["score"].to_numpy()
        selected = len(self.sample_indices), result.search_score
        return _search.draw_size_curve(sizes, scores, selected, result.all_rows_search_score)

    @cached_property
    def _attributes(self) -> Attributes:
        return Attributes.of(self._data.X)

    @cached_property
    def _points(self) -> Points:
        return Points.of(self._attributes, self._data.labels, self._kept)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        return self._points.components()

    @cached_property
    def _predictions(self) -> Change[Array]:
        return self._training_predictions if self._test is None else self._predict(self._test)

    @cached_property
    def _training_predictions(self) -> Change[Array]:
        return self._predict(self._data)

    def _predict(self, rows: TrainingSet) -> Change[Array]:
        return Change(*(np.ravel(estimator.predict(rows.X)) for estimator in self.estimators))

    def _searched(self) -> SelectionResult:
        if self.result is None:
            raise IsoptError("This selection has no search to plot: only a ColumnGenerationSelector records one.")
        return self.result

    def _rounds(self, *columns: str) -> list[Array]:
        history = self._searched().history
        return [history["round"].to_numpy(int), *(history[name].to_numpy(float) for name in columns)]


def _class_counts(data: TrainingSet, rows: Ints) -> pd.DataFrame:
    after = np.bincount(data.labels[rows], minlength=len(data.classes))
    return pd.DataFrame({"class": data.classes, "before": data.class_counts, "after": after})


def _check_table(fits: bool, data: TrainingSet) -> None:
    if not fits:
        n_rows, n_attributes = data.X.shape
        raise IsoptError(
            f"The selection was not made from this table of {n_rows:,} rows and {n_attributes:,} attributes: "
            "pass the X and y that it was made from, in the same order."
        )


def _check_test_rows(data: TrainingSet, test: TrainingSet) -> None:
    if test.X.shape[1] != data.X.shape[1]:
        raise IsoptError(f"X_test has {test.X.shape[1]} attributes: give it the {data.X.shape[1]} of X.")
    if set(data.classes.tolist()).isdisjoint(test.classes.tolist()):
        raise IsoptError(
            f"No test label, such as {test.classes.tolist()[0]!r}, is a training class, such as "
            f"{data.classes.tolist()[0]!r}: give both the same spelling and type."
        )
