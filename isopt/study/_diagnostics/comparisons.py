"""All rows against the kept rows: the analyses of Bennette (2014), sections 4.3 and 5.2."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Array
from isopt.data import strata_of
from isopt.study._diagnostics import errors, models
from isopt.study._diagnostics.attributes import Attributes
from isopt.study._diagnostics.geometry import Points
from isopt.study._diagnostics.judgement import Judgement
from isopt.study._diagnostics.run import Change, Run


class Comparisons:
    odds_caution = models.ODDS_CAUTION

    def __init__(self, run: Run) -> None:
        self._run = run
        self._data = run.data
        self._kept = np.isin(np.arange(len(run.data)), run.rows)
        self._on_training_rows = Judgement.on_training_rows(run)
        self.result = run.result  # of column generation, or None
        self.n_rows = len(run.data)
        self.n_test_rows = 0 if run.test is None else len(run.test)
        self.sample_indices = run.rows
        self.estimators = run.models  # fitted on all rows, and on the kept rows
        self.metric = run.metric.name
        self.judged_on = "training" if run.test is None else "test"  # the rows behind `confusion` and `class_errors`

    @cached_property
    def class_counts(self) -> pd.DataFrame:
        """The rows of each class. It is empty for a numeric target."""
        data = self._data
        after = np.bincount(data.strata[self._kept], minlength=len(data.classes))[: len(data.classes)]
        return pd.DataFrame({"class": data.classes, "before": data.class_counts, "after": after})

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
        if self._data.is_numeric:
            return Change(np.nan, np.nan)
        points = self._points
        return Change(points.dunn_index(np.ones_like(points.kept)), points.dunn_index(points.kept))

    @property
    def sample_size(self) -> int | None:
        """The rows behind `dunn_index` and `components`, if they are only a sample."""
        return len(self._points.rows) if len(self._points.rows) < len(self._data) else None

    @cached_property
    def components(self) -> pd.DataFrame:
        """The rows, by position, on the first two principal components of all rows."""
        points = self._points
        first, second = self._projection[0].T
        target = "value" if self._data.is_numeric else "class"
        table = {"first": first, "second": second, target: self._data.y[points.rows], "kept": points.kept}
        return pd.DataFrame(table, index=pd.Index(points.rows, name="position"))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The metric on the training rows and any test rows, with a 95% bootstrap interval for the test change."""
        before = self._on_training_rows.all_rows.score(self._run.metric)
        after = self._on_training_rows.kept.score(self._run.metric)
        lines = {"training": (before, after, after - before, np.nan, np.nan)}
        if self._run.test is not None:
            tested = self._held_out.report
            lines["test"] = tested.all_rows_score, tested.selected_score, tested.change, tested.low, tested.high
        return pd.DataFrame.from_dict(lines, orient="index", columns=["before", "after", "change", "low", "high"])

    @cached_property
    def confusion(self) -> Change[pd.DataFrame] | None:
        """Counts with a row per actual class and a column per predicted one, for the rows `judged_on`."""
        if self._data.is_numeric:
            return None
        judged = self._on_training_rows if self._run.test is None else self._held_out
        classes = np.union1d(self._data.classes, judged.kept.classes)
        matrices = (errors.confusion(predictions, classes) for predictions in (judged.all_rows, judged.kept))
        return Change(*(matrix.rename_axis(f"actual ({self.judged_on} rows)") for matrix in matrices))

    @cached_property
    def class_errors(self) -> pd.DataFrame | None:
        """The misclassified rows of each class, among the rows `judged_on`."""
        if self.confusion is None:
            return None
        judged = self._run.test or self._data
        present = self.confusion.after.index.get_indexer(judged.classes)
        right = (np.diag(matrix)[present] for matrix in self.confusion)
        before, after = (judged.class_counts - counts for counts in right)
        return pd.DataFrame({"class": judged.classes, "rows": judged.class_counts, "before": before, "after": after})

    @cached_property
    def tree_rules(self) -> Change[str] | None:
        """Both trees as text, for `C45Tree` and scikit-learn's trees. Their leaves count the fitted rows."""
        after = models.tree_rules(self.estimators.after)
        return None if after is None else Change(str(models.tree_rules(self.estimators.before)), after)

    @cached_property
    def odds_ratios(self) -> pd.DataFrame | None:
        """Per unit and per level, for `Logistic` and scikit-learn's `LogisticRegression`. See `odds_caution`."""
        return models.odds_ratios(*self.estimators)

    @property
    def history(self) -> pd.DataFrame | None:
        """A line per round of column generation."""
        return None if self.result is None else self.result.history

    @property
    def size_curve(self) -> pd.DataFrame | None:
        """The best search score seen at each column size."""
        return None if self.result is None else self.result.size_curve

    @cached_property
    def _held_out(self) -> Judgement:
        return Judgement.held_out(self._run)

    @cached_property
    def _attributes(self) -> Attributes:
        return Attributes.of(self._data.X)

    @cached_property
    def _points(self) -> Points:
        return Points.of(self._attributes, strata_of(self._data.labels), self._kept)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        return self._points.components()
