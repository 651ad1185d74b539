"""What someone who is to rely on the kept rows' model needs to know of it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import CalibratedClassifier, calibrate
from isopt.core import Data, IsoptError, unknown_choice
from isopt.data import as_frame, to_pandas
from isopt.study._diagnostics import cells, errors, models
from isopt.study._diagnostics.comparisons import Comparisons
from isopt.study._diagnostics.effects import effects
from isopt.study._diagnostics.judgement import Judgement, quietly
from isopt.study._diagnostics.run import Run
from isopt.teacher import audit


class Findings(Comparisons):
    @property
    def held_out_scores(self) -> pd.DataFrame:
        """The metric and its 95% interval for a constant, all rows, the learner tuned on all rows, and the kept rows.

        They are from the test rows, or else from cross-validation. Higher is better, and NaN was not estimated.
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
            return cells.leaves(self._run, self._calibrated)

    @cached_property
    def neighborhoods(self) -> pd.DataFrame | None:
        """The same figures for each kept row of a kNN, over the rows on which it votes."""
        with quietly():
            return cells.neighbourhoods(self._run, self._calibrated)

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
                if not models.adds_attributes(after):
                    before = calibrate(before, data, np.arange(len(data)))
                    after = self._calibrated
            return effects(before, after, data, self._attributes, reference)

    @cached_property
    def calibration(self) -> pd.DataFrame | None:
        """Bands of rows by calibrated probability: the mean `stated`, and the rate `observed` with its interval."""
        if self._data.is_numeric:
            return None
        return errors.reliability(self._judged.calibrated, errors.class_in_focus(self._data))

    @cached_property
    def error_rates(self) -> pd.DataFrame | None:
        """Each class's share of errors before and after, with a 95% interval for the latter."""
        if self._data.is_numeric:
            return None
        judged = self._judged
        return errors.error_rates(judged.all_rows, judged.kept, pd.Series(judged.kept.true, name="class"))

    def errors_by(self, column: Any) -> pd.DataFrame:
        """Errors within each group of rows. Numbers are grouped by their quartiles.

        `column` names an attribute, or has a value for each test row, or without test rows for each training row.
        """
        [values] = group_columns(self._run, column if np.ndim(column) == 0 else pd.Series(to_pandas(column)))
        judged = self._judged
        return errors.group_errors(judged.all_rows, judged.kept, values.iloc[judged.positions]).rename_axis(values.name)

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
        try:
            with quietly():
                found = audit(
                    data.X, data.y, data.groups, 0, task="regression" if data.is_numeric else "classification"
                )
        except (IsoptError, TypeError):  # too few rows, or columns that only the user's Pipeline reads
            return None
        found = found.set_axis(pd.RangeIndex(len(data), name="position"))
        return found[found["suspect"] & self._kept]

    @cached_property
    def _judged(self) -> Judgement:
        return self._on_training_rows if self._held_out.unjudged_because else self._held_out

    @cached_property
    def _calibrated(self) -> CalibratedClassifier | None:
        return None if self._data.is_numeric else calibrate(self.estimators.after, self._data, self.sample_indices)


def judgements_of(found: Findings) -> tuple[Judgement, Judgement]:
    """The held-out one, and the one that errors are counted in, which may have to be on the training rows."""
    return found._held_out, found._judged  # noqa: SLF001


def group_columns(run: Run, choice: Data) -> list[pd.Series]:
    """From names of attributes, or from a table or a series with a line for each row that is judged."""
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
