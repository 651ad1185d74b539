"""The tables that `diagnose` offers. Each is computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import CalibratedClassifier, calibrate
from isopt.core import Array, Data, IsoptError, unknown_choice
from isopt.data import as_frame, strata_of, to_pandas
from isopt.report import _errors, _estimators, _leaves
from isopt.report._attributes import Attributes, Points
from isopt.report._effects import distortions, effects
from isopt.report._judgement import Judgement, judge_held_out, judge_on_training_rows, quietly
from isopt.report._run import Change, Run
from isopt.selection import count_classes
from isopt.teacher import audit


class Analyses:
    """The tables of `Diagnostics`. Those up to `size_curve` follow sections 4.3 and 5.2 of Bennette (2014)."""

    odds_caution = _estimators.ODDS_CAUTION

    def __init__(self, run: Run) -> None:
        self._run = run
        self._data = run.data
        self._kept = np.isin(np.arange(len(run.data)), run.rows)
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
        return count_classes(self._data, self.sample_indices)

    @property
    def lost_classes(self) -> list[Any]:
        """The classes of which no row was kept."""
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
            lines["test"] = (np.nan,) * 5
            if tested is not None:
                lines["test"] = tested.all_rows_score, tested.selected_score, tested.change, tested.low, tested.high
        return pd.DataFrame.from_dict(lines, orient="index", columns=["before", "after", "change", "low", "high"])

    @cached_property
    def confusion(self) -> Change[pd.DataFrame] | None:
        """Counts with a row per actual class and a column per predicted one, for the rows `judged_on`."""
        if self._data.is_numeric:
            return None
        judged = self._on_training_rows if self._run.test is None else self._held_out
        classes = np.union1d(self._data.classes, judged.kept.classes)
        matrices = (_errors.confusion(predictions, classes) for predictions in (judged.all_rows, judged.kept))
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
        after = _estimators.tree_rules(self.estimators.after)
        return None if after is None else Change(str(_estimators.tree_rules(self.estimators.before)), after)

    @cached_property
    def odds_ratios(self) -> pd.DataFrame | None:
        """Per unit and per level, for `Logistic` and scikit-learn's `LogisticRegression`. See `odds_caution`."""
        return _estimators.odds_ratios(*self.estimators)

    @property
    def history(self) -> pd.DataFrame | None:
        """A line per round of column generation."""
        return None if self.result is None else self.result.history

    @property
    def size_curve(self) -> pd.DataFrame | None:
        """The best search score seen at each column size."""
        return None if self.result is None else self.result.size_curve

    @property
    def held_out_scores(self) -> pd.DataFrame:
        """The metric and its 95% interval for a constant, all rows, the learner tuned on all rows, and the kept rows.

        A tree has a further line, "small tree", for an ordinary tree of all rows with as many leaves.
        The scores are from the test rows, or else from cross-validation. Higher is better. NaN was not estimated.
        """
        return self._held_out.scores

    @property
    def held_out_on(self) -> str:
        """The rows behind `error_rates`, `errors_by`, `calibration` and `residuals`.

        "test", "cross-validation", or "training" where the kept rows could not be cross-validated.
        """
        return "cross-validation" if self._judged.source == "guard" else self._judged.source

    @cached_property
    def leaves(self) -> pd.DataFrame | None:
        """A tree's rules, with each leaf's rate on all training rows and test rows, and its calibrated probability.

        Of two classes the rate is the rarer one's, and of more the predicted one's. For numbers it is the mean.
        """
        with quietly():
            return _leaves.leaves(self._run, self._calibrated)

    @cached_property
    def neighborhoods(self) -> pd.DataFrame | None:
        """The same figures for each kept row of a kNN, over the rows on which it votes."""
        with quietly():
            return _leaves.neighborhoods(self._run, self._calibrated)

    @cached_property
    def effects(self) -> pd.DataFrame | None:
        """Odds ratios, or changes in a predicted number, for a round step or against the commonest level.

        The weightiest attribute is first. A classifier that is no sum of its attributes is read through its
        calibrated probabilities. Trees and kNN have none.
        """
        if self.leaves is not None or self.neighborhoods is not None:
            return None
        data = self._data
        before, after = self.estimators
        reference = None
        with quietly():
            if not data.is_numeric:
                kept_classes = np.unique(data.labels[self._kept])
                reference = data.classes.tolist()[kept_classes[data.class_shares[kept_classes].argmax()]]
                if not _estimators.adds_attributes(after):
                    before = calibrate(before, data, np.arange(len(data)))
                    after = self._calibrated
            return effects(before, after, data, self._attributes, reference)

    @cached_property
    def distortions(self) -> pd.DataFrame:
        """The attributes whose effect selection has "flipped" or greatly "enlarged", the worst first.

        The attribute is set to `start` in real rows, and then to `end`. The last four columns give the share of those
        rows that get the `decision`, or their mean predicted number, under each model and at each value.
        """
        with quietly():
            return distortions(*self.estimators, self._data, self._attributes)

    @cached_property
    def calibration(self) -> pd.DataFrame | None:
        """Bands of rows by calibrated probability: the mean `stated`, and the rate `observed` with its interval."""
        if self._data.is_numeric:
            return None
        return _errors.reliability(self._judged.calibrated, _errors.class_in_focus(self._data))

    @cached_property
    def error_rates(self) -> pd.DataFrame | None:
        """Each class's share of errors before and after, with a 95% interval for the latter."""
        if self._data.is_numeric:
            return None
        judged = self._judged
        return _errors.error_rates(judged.all_rows, judged.kept, pd.Series(judged.kept.true, name="class"))

    def errors_by(self, column: Any) -> pd.DataFrame:
        """The errors, and the share of each decision, within each group of rows. Numbers are grouped by quartiles.

        `column` names an attribute, or has a value for each test row, or without test rows for each training row.
        """
        [values] = group_columns(self._run, column if np.ndim(column) == 0 else pd.Series(to_pandas(column)))
        judged = self._judged
        errors = _errors.group_errors(judged.all_rows, judged.kept, values.iloc[judged.positions])
        return errors.rename_axis(values.name)

    @cached_property
    def residuals(self) -> pd.DataFrame | None:
        """For a numeric target, each judged row's `actual` and `predicted` value, and the first less the second."""
        if not self._data.is_numeric:
            return None
        kept = self._judged.kept
        table = {"actual": kept.true, "predicted": kept.predicted, "residual": kept.true - kept.predicted}
        return pd.DataFrame(table, pd.Index(self._judged.positions, name="position"))

    @property
    def absent_levels(self) -> pd.DataFrame:
        """The levels that no kept row has, with their rows among all rows."""
        return self._attributes.absent_levels(self._kept)

    @cached_property
    def suspects(self) -> pd.DataFrame | None:
        """The lines of `isopt.audit`, by position, for the kept rows that it suspects. None if it cannot judge."""
        data = self._data
        task = "regression" if data.is_numeric else "classification"
        try:
            with quietly():
                found = audit(data.X, data.y, data.groups, 0, task=task)
        except (IsoptError, TypeError):  # too few rows, or columns that only the user's Pipeline reads
            return None
        found = found.set_axis(pd.RangeIndex(len(data), name="position"))
        return found[found["suspect"] & self._kept]

    @cached_property
    def _on_training_rows(self) -> Judgement:
        return judge_on_training_rows(self._run)

    @cached_property
    def _held_out(self) -> Judgement:
        return judge_held_out(self._run)

    @cached_property
    def _attributes(self) -> Attributes:
        return Attributes.of(self._data.X)

    @cached_property
    def _points(self) -> Points:
        return Points.of(self._attributes, strata_of(self._data.labels), self._kept)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        return self._points.components()

    @cached_property
    def _judged(self) -> Judgement:
        return self._on_training_rows if self._held_out.unjudged_because else self._held_out

    @cached_property
    def _calibrated(self) -> CalibratedClassifier | None:
        return None if self._data.is_numeric else calibrate(self.estimators.after, self._data, self.sample_indices)


def judgements_of(found: Analyses) -> tuple[Judgement, Judgement]:
    """The held-out judgement, and the one that errors are counted in, which may have to be on the training rows."""
    return found._held_out, found._judged  # noqa: SLF001


def group_columns(run: Run, choice: Data) -> list[pd.Series]:
    """The columns to group errors by, from names of attributes, or from a table with a line for each judged row."""
    judged = run.test or run.data
    choice = to_pandas(choice)
    if isinstance(choice, pd.DataFrame | pd.Series):
        if len(choice) != len(judged):
            rows = "test" if run.test else "training"
            raise IsoptError(
                f"errors_by has {len(choice):,} rows: give one for each of the {len(judged):,} {rows} rows."
            )
        return [column for _, column in pd.DataFrame(choice).items()]
    names = choice if isinstance(choice, Sequence | pd.Index) and not isinstance(choice, str) else [choice]
    columns: dict[str, pd.Series] = {}
    for table in (judged.row_data, as_frame(judged.X)) if len(names) else ():
        columns |= {str(name): column for name, column in table.items()}
    for name in map(str, names):
        if name not in columns:
            raise unknown_choice("errors_by column", name, columns)
    return [columns[str(name)] for name in names]
