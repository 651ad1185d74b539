"""`isopt select`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isopt._errors import unknown_choice
from isopt.cli._job import Job
from isopt.cli._options import Goal, Json, Method, Output, Reading, Report, Running, Test, own


def select(
    context: typer.Context,
    reading: Reading,
    goal: Goal,
    method: Method,
    running: Running,
    output: Output = None,
    report: Report = None,
    test: Test = None,
    as_json: Json = False,
    trace: Annotated[bool, own(None, "Print each round's solution, duals, ranks and columns.", "--trace")] = False,
    write_models: Annotated[Path | None, own("DIR", "Write each round's master and price-out models here.")] = None,
    model_format: Annotated[str, own("FORMAT", "Of those models: lp or mps.")] = "lp",
) -> None:
    """Select the rows of a table from which a classifier learns best.

    Ctrl-C ends the search with the best selection so far.

    Example: isopt select loans.csv --target repaid --classifier tree --output kept.csv
    """
    if model_format not in ("lp", "mps"):
        raise unknown_choice("--model-format", model_format, ("lp", "mps"))
    job = Job(reading, goal, running, method, test=test, model_folder=write_models, output=output, report=report)
    trace_to = sys.stderr if as_json else sys.stdout

    def show(finished: Any) -> None:
        if trace:
            print(finished, end="\n\n", file=trace_to, flush=True)
        if write_models is not None:
            finished.write_models(write_models, model_format)

    selector = job.selector(callback=show, verbose=job.verbose and not trace)
    with job.working():
        selector.fit(job.table.X, job.table.y, **job.per_row)
    written = job.save(selector, selector.sample_indices_, context.obj)
    scores, sentence = test_scores(job, selector)
    if as_json:
        job.print_json(selector.result_.to_json(), test=scores)
    else:
        job.print_text(selector.result_.summary(), sentence, "\n".join(written))


def test_scores(job: Job, selector: Any) -> tuple[dict[str, float] | None, str]:
    """The scores on the test table with all rows and with the selected rows, and the same in words."""
    if job.test is None:
        return None, ""
    from sklearn.base import clone

    from isopt.scoring._metric import get_metric, wording_of

    metric, labels = selector.metric, job.test.y.to_numpy()
    models = clone(selector.estimator_).fit(job.table.X, job.table.y), selector.estimator_
    before, after = (get_metric(metric).of_model(model, job.test.X, labels) for model in models)
    sentence = (
        f"Held-out {metric.replace('_', ' ')} on {job.test.path.name}: "
        f"{wording_of(metric).score(before)} with all rows, {wording_of(metric).score(after)} with the selected rows."
    )
    return {"n_rows": len(labels), "all_rows_score": before, "selected_score": after}, sentence
