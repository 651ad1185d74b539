"""`isopt select`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isopt.cli._job import Job
from isopt.cli._messages import summary_of
from isopt.cli._options import (
    AllRows,
    ErrorsBy,
    GoalOptions,
    Json,
    MethodOptions,
    Model,
    Output,
    Reading,
    Report,
    RowValues,
    Running,
    Test,
    own,
)
from isopt.cli._reporting import Reporter
from isopt.cli._update import DropRows, KeepRows, fit_with_edits
from isopt.core import IsoptError, unknown_choice


def select(
    context: typer.Context,
    reading: Reading,
    goal: GoalOptions,
    method: MethodOptions,
    running: Running,
    output: Output = None,
    row_values: RowValues = False,
    all_rows: AllRows = False,
    drop_rows: DropRows = None,
    keep_rows: KeepRows = None,
    model: Model = None,
    report: Report = None,
    errors_by: ErrorsBy = None,
    test: Test = None,
    as_json: Json = False,
    trace: Annotated[bool, own(None, "Print each round's solution, duals, ranks and columns.", "--trace")] = False,
    write_models: Annotated[Path | None, own("DIR", "Write each round's master and price-out models here.")] = None,
    model_format: Annotated[str, own("FORMAT", "Of those models: lp or mps.")] = "lp",
) -> None:
    """Select the rows of a table from which a model learns best.

    Ctrl-C ends the search with the best selection so far.

    Example: isopt select loans.csv --target repaid --classifier tree --output kept.csv --model tree.json
    """
    if model_format not in ("lp", "mps"):
        raise unknown_choice("--model-format", model_format, ("lp", "mps"))
    if output is None and (row_values or all_rows):
        raise IsoptError(f"{'--row-values' if row_values else '--all-rows'} adds to the output: give --output too.")
    job = Job(
        reading, goal, running, method, test=test, model_folder=write_models, output=output, model=model, report=report
    )
    reporter = Reporter(job, errors_by, context.obj, running.seed)
    trace_to = sys.stderr if as_json else sys.stdout

    def show(finished: Any) -> None:
        if trace:
            print(finished, end="\n\n", file=trace_to, flush=True)
        if write_models is not None:
            finished.write_models(write_models, model_format)

    selector = job.selector(callback=show, verbose=job.verbose and not trace)
    with job.working():
        fitted = fit_with_edits(job, selector, drop_rows, keep_rows)
    written = job.write_model(fitted)
    columns = {"row_value": selector.row_values_} if row_values else None
    written += job.write_rows(selector.sample_indices_, columns, all_rows)
    written += reporter.write(selector, job.from_files)
    scores, sentence = job.test_scores(selector)
    if as_json:
        job.print_json(selector.result_.to_json(), test=scores)
    else:
        job.print_text(summary_of(selector.result_), sentence, "\n".join(written))
