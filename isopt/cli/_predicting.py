"""A saved model's pass over a file, one batch of rows at a time. Only `isopt predict` loads this module."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import isopt
from isopt.classifiers import UnseenLevelWarning
from isopt.cli._checking import Checking
from isopt.cli._messages import as_lines, in_shell_words
from isopt.cli._options import Spelling, given
from isopt.core import progress, some
from isopt.deploy import REASON_COLUMNS, cut_off, percent
from isopt.storage import to_json
from isopt.tables import Recipe, RowBatch, estimate_rows, read_batches, write_batches

_TROUBLES = {
    "unseen_levels": "a level that the model never saw",
    "out_of_range": "a value outside the training range",
    "missing_values": "a missing value",
}
_DOUBTS = {
    "thin_rule": "a rule that covers fewer than five training rows",
    "against_costs": "a decision that the printed probabilities contradict: to decide by those, add --calibrated",
}
_ROWS_SHOWN = 10
_PLAIN_PROGRESS_ROWS = 100_000  # between two lines of progress in a log


class Predicting:
    """Predicts a file's rows, and counts the predictions and flags for the summary."""

    def __init__(self, model: Any, file: Path, spelling: Spelling, target: str | None, explain: bool) -> None:
        self._model = model
        self._file = file
        self._explain = explain
        self._recipe = replace(recipe_of(self._model), **given(target=target))
        self._needs_target = target is not None
        self._options = self._recipe.options(file, **asdict(spelling))
        self._checking = Checking(self._model)
        self._output: Path | None = None
        self._description = ""
        self._notes: list[str] = []
        self._first_rows = pd.DataFrame()
        self._n_rows = 0
        self._n_flagged = 0
        self._predicted: Counter[Any] = Counter()
        self._troubles: dict[str, Counter[str]] = {kind: Counter() for kind in _TROUBLES}  # rows, by attribute
        self._n_troubled: Counter[str] = Counter()

    def through(self, output: Path | None) -> None:
        self._output = output
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):  # the flags name them
            if output is not None:
                write_batches(output, self._file, self._batches())
                return
            for _ in self._batches():
                pass

    def summary(self) -> str:
        read = [f"Read {self._file.name}: {self._description}, {self._n_rows:,} row{'s' * (self._n_rows > 1)}"]
        read += [in_shell_words(f"Note: {note}") for note in self._notes]
        if self._predicted:
            read.append("Predicted: " + some([f"{label} ({n:,})" for label, n in self._predicted.most_common()]))
        if (found := cut_off(self._model.parts)) is not None:
            basis = "calibrated" if self._model.parts.decides_by_calibrated else "raw"
            label = self._model.classes_[found[0]]
            read.append(f"Cut-off: {label} is predicted above a {basis} probability of {percent(found[1])}.")
        ending = self._first_rows_text() if self._output is None else self._output_text()
        paragraphs = ["\n".join(read), self._flags_text(), self._checking.summary(), ending]
        return "\n\n".join(filter(None, paragraphs))

    def to_json(self) -> str:
        flags = {kind: {"n_rows": self._n_troubled[kind], "attributes": self._troubles[kind]} for kind in _TROUBLES}
        flags |= {kind: {"n_rows": self._n_troubled[kind]} for kind in _DOUBTS}
        content = {"n_rows": self._n_rows, "notes": self._notes, "predicted": self._predicted}
        return to_json("predictions", content | {"n_flagged": self._n_flagged, **flags, **self._checking.to_dict()})

    def _batches(self) -> Iterator[tuple[RowBatch, pd.DataFrame]]:
        """Each batch with its new columns. Progress starts with the second, so a short file has none."""
        with ExitStack() as stack:
            report = None
            reported = 0
            for batch in read_batches(self._file, self._recipe, self._options, self._needs_target):
                if self._n_rows and report is None:
                    report = stack.enter_context(progress(True))
                    total = estimate_rows(self._file)
                yield batch, self._columns(batch)
                if report and (sys.stderr.isatty() or self._n_rows >= reported + _PLAIN_PROGRESS_ROWS):
                    report(f"Predicted {self._n_rows:,} rows", self._n_rows, max(total, self._n_rows))
                    reported = self._n_rows

    def _columns(self, batch: RowBatch) -> pd.DataFrame:
        model = self._model
        X = batch.X if hasattr(model, "feature_names_in_") else batch.X.set_axis(range(batch.X.shape[1]), axis=1)
        predictions = model.predict(X)
        columns = {"prediction": predictions}
        probabilities = None
        if self._recipe.classes is not None:
            probabilities = model.predict_proba(X)
            columns |= {f"probability_{label}": probabilities[:, k] for k, label in enumerate(model.classes_)}
            self._predicted.update(predictions.tolist())
        reasons = {}
        if self._explain and self._output is not None:
            explained = isopt.explain(model, X)
            columns["explanation"] = explained["explanation"].to_numpy()
            reasons = {name: explained[name].to_numpy() for name in REASON_COLUMNS}
        flags = model.flags(X)
        added = pd.DataFrame(columns | {"flags": flags["flags"].to_numpy()} | reasons)

        if not self._n_rows:
            self._remember_first(batch, X, added)
        self._n_rows += len(X)
        self._notes += batch.source.grid.notes[: max(_ROWS_SHOWN - len(self._notes), 0)]
        self._count(flags)
        if batch.y is not None:
            self._checking.add(batch.y, predictions, probabilities)
        return added

    def _remember_first(self, batch: RowBatch, X: pd.DataFrame, added: pd.DataFrame) -> None:
        grid = batch.source.grid
        self._description = batch.source.description
        self._first_rows = added.head(_ROWS_SHOWN).copy()
        self._first_rows.insert(0, grid.unit, grid.lines[:_ROWS_SHOWN])
        if self._explain and self._output is None:
            self._first_rows["explanation"] = isopt.explain(self._model, X.head(_ROWS_SHOWN))["explanation"].to_numpy()
        if taken := [name for name in added if name in grid.names]:
            self._notes.append(
                f"The file has a column {taken[0]!r} already, so the new one has a number after its name."
            )

    def _count(self, flags: pd.DataFrame) -> None:
        self._n_flagged += int(np.count_nonzero(flags["flags"] != ""))
        self._n_troubled.update({kind: int(np.count_nonzero(flags[kind] != "")) for kind in _DOUBTS if kind in flags})
        for kind, by_attribute in self._troubles.items():
            for names, count in flags[kind][flags[kind] != ""].value_counts().items():
                self._n_troubled[kind] += count
                for name in self._recipe.attributes:
                    if f", {name}, " in f", {names}, ":
                        by_attribute[name] += count

    def _flags_text(self) -> str:
        if not self._n_flagged:
            return "No row has an unseen level, a value outside the training range or a missing value."
        lines = [f"Flagged {self._n_flagged:,} of the rows, whose predictions deserve a second look:"]
        for kind, words in _TROUBLES.items():
            if count := self._n_troubled[kind]:
                attributes = some([f"{name} ({n:,})" for name, n in self._troubles[kind].most_common()], limit=5)
                lines.append(f"  {count:,} with {words}: {attributes}")
        lines += [f"  {count:,} with {words}" for kind, words in _DOUBTS.items() if (count := self._n_troubled[kind])]
        return "\n".join(lines)

    def _output_text(self) -> str:
        calibrated = " Their probabilities are calibrated on all training rows." * self._model.parts.is_calibrated
        return f"Wrote {self._n_rows:,} rows to {self._output}.{calibrated}"

    def _first_rows_text(self) -> str:
        rows = self._first_rows
        unit = rows.columns[0]
        if self._explain:
            told = zip(rows[unit], rows["explanation"], rows["flags"], strict=True)
            lines = [f"{unit.capitalize()} {n}: {why}" + f" Flags: {flags}." * bool(flags) for n, why, flags in told]
        else:
            lines = [as_lines(rows)]
        more = self._n_rows - len(rows)
        advice = f"For the other {more:,} rows, add --output FILE." if more else "To save these, add --output FILE."
        return "\n".join([*lines, advice])


def recipe_of(model: Any) -> Recipe:
    """How to read a file for this model: as its training file was read, if any, and with its levels and classes."""
    schema = model.schema_
    own: dict[str, Any] = {
        "attributes": list(schema.names),
        "levels": [None if levels is None else list(levels) for levels in schema.levels],
        "classes": model.classes_.tolist() if hasattr(model, "classes_") else None,
    }
    if model.reading_ is not None:
        return replace(Recipe.from_dict(model.reading_), **own)
    if hasattr(model, "feature_names_in_") or schema.is_named:
        return Recipe(**own, target=model.target_, header=True)
    target = model.target_ or "target"
    return Recipe(**own, target=target, columns=[*schema.names, target])
