"""From a selection or a front to the page."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from isopt.core import Data, IsoptError
from isopt.pareto import Point
from isopt.report import _appendix_tables, _error_tables, _errors, _model_tables, _record, _words
from isopt.report._analyses import group_columns, judgements_of
from isopt.report._diagnose import Diagnostics
from isopt.report._estimators import Unwrapped, adds_attributes, is_logistic
from isopt.report._rendering import write_page
from isopt.report._run import Run, run_of
from isopt.report._weighted import write_weighted_report
from isopt.represent import RepresentativeSelector
from isopt.scoring import BASIS_WORDS
from isopt.selection import name_of
from isopt.storage import check_writable


def write_report(
    path: str | PathLike[str],
    selector: Any,
    X: Data = None,
    y: Data = None,
    *,
    X_test: Data = None,
    y_test: Data = None,
    sample_weight_test: Data = None,
    groups: Data = None,
    row_data: Data = None,
    sample_weight: Data = None,
    point: Point | None = None,
    errors_by: Data = (),
    title: str | None = None,
    notes: str = "",
    command: str | None = None,
    setup: str = "",
) -> None:
    """Write one HTML page: the conclusion, the model, its errors, the kept rows and how to repeat the run.

    The page has no scripts and needs no network. It holds values from the table, so share it as you would the data.

    Parameters
    ----------
    selector, X, y, X_test, y_test, sample_weight_test, groups, row_data, sample_weight, point
        As for `diagnose`. A fitted `RepresentativeSelector` needs none of the others: its page shows its check.
    errors_by
        The columns, such as sex or region, for whose groups errors are shown. Either names of attributes, or a table
        with a line for each test row, or without test rows for each training row.
    title
        The page's heading.
    notes
        Plain text on how the table was read.
    command
        The shell line that repeats the run.
    setup
        Python lines that define `X` and `y`, to go before those that repeat the run.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_iris
    >>> from isopt import ColumnGenerationSelector, write_report
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> selector = ColumnGenerationSelector("tree", max_size=12, random_state=0).fit(X, y)
    >>> with TemporaryDirectory() as folder:
    ...     write_report(f"{folder}/iris.html", selector, X, y, title="Iris")
    """
    check_writable(Path(path).expanduser())
    if isinstance(selector, RepresentativeSelector):
        write_weighted_report(path, selector, title, notes, command)
        return
    if X is None:
        raise IsoptError("This report needs the table that the rows were selected from: pass X and y.")
    test = {"X_test": X_test, "y_test": y_test, "sample_weight_test": sample_weight_test}
    per_row = {"groups": groups, "row_data": row_data, "sample_weight": sample_weight}
    run = run_of(selector, X, y, point=point, **test, **per_row)
    columns = group_columns(run, () if errors_by is None else errors_by)
    found = Diagnostics(run)
    content = {
        **_findings(run, found),
        "by_group": [found.errors_by(column) for column in columns],
        "target": name_of(y),
        "notes": notes,
        "command": command,
        "script": _record.script(run, setup),
    }
    write_page(
        path, "page.html", title or ("How few rows will do" if run.front else "Which rows to learn from"), content
    )


def _findings(run: Run, found: Diagnostics) -> dict[str, Any]:
    held_out, judged = judgements_of(found)
    model = run.models.after
    classes = np.union1d(run.data.classes, judged.kept.classes)
    return {
        "run": run,
        "found": found,
        "n_kept": len(run.rows),
        "is_numeric": run.data.is_numeric,
        "held_out": held_out,
        "judged": judged,
        "metric": run.wording.words,
        "basis": BASIS_WORDS.get(run.settings.get("score_on", "")),
        "focus": _errors.class_in_focus(run.data),
        "unwrapped": Unwrapped.of(model),
        "is_logistic": is_logistic(model),
        "adds_attributes": adds_attributes(model),
        "confusion": None if run.data.is_numeric else _errors.confusion(judged.kept, classes),
        "words": _words,
        "record": _record,
        "model_tables": _model_tables,
        "error_tables": _error_tables,
        "appendix_tables": _appendix_tables,
    }
