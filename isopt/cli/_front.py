"""`isopt front`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isopt
from isopt.cli._job import Job
from isopt.cli._options import (
    AllRows,
    ErrorsBy,
    Formulation,
    GoalOptions,
    Json,
    MethodOptions,
    MinPerClass,
    Model,
    Output,
    Reading,
    Report,
    Running,
    Test,
    number_or_text,
    own,
)
from isopt.cli._paths import check_picture, write_picture
from isopt.cli._reporting import Reporter
from isopt.core import InfeasibleError, IsoptError


def front(
    context: typer.Context,
    reading: Reading,
    goal: GoalOptions,
    running: Running,
    method: Annotated[str, own("NAME", "column-generation, nsga2 or drop-ensemble.")] = "column-generation",
    pick: Annotated[
        str | None, own("knee|SIZE", "The point to write: the knee (the default), or the best within a size.")
    ] = None,
    within: Annotated[
        float | None, own("TOLERANCE", "Pick the smallest point this close to the all-rows score, such as 0.01.")
    ] = None,
    min_per_class: MinPerClass = None,
    formulation: Formulation = None,
    output: Output = None,
    all_rows: AllRows = False,
    model: Model = None,
    plot: Annotated[Path | None, own("FILE", "Draw the front, as .png, .svg or .pdf.")] = None,
    report: Report = None,
    errors_by: ErrorsBy = None,
    test: Test = None,
    as_json: Json = False,
) -> None:
    """Trace the score against the number of rows kept, and pick a point.

    Example: isopt front loans.csv --plot front.png --pick 0.1 --output kept.csv
    """
    if pick is not None and within is not None:
        raise IsoptError("--pick and --within each choose a point: give only one.")
    if within is not None and not within >= 0:
        raise IsoptError(f"--within must be a number from 0, such as 0.01 for one point, not {within}.")
    if goal.time_order is not None:
        raise IsoptError("A front holds no rows out, so --time-order has no use here: give later rows as --test.")
    if all_rows and output is None:
        raise IsoptError("--all-rows adds to the output: give --output too.")
    check_picture(plot)
    rules = MethodOptions(min_per_class=min_per_class, formulation=formulation)
    job = Job(reading, goal, running, rules, test=test, output=output, model=model, plot=plot, report=report)
    reporter = Reporter(job, errors_by, context.obj, running.seed)
    size = _size(pick, len(job.table.y))
    parameters = job.parameters()
    with job.working():
        found = isopt.pareto_front(
            parameters.pop("classifier"), job.table.X, job.table.y, method=method, **parameters, **job.per_row
        )

    try:
        point, rule = _picked(found, size, within)
    except InfeasibleError as error:
        if not as_json:
            job.print_text(found.summary(**job.held_out))  # it shows what could be picked
        raise InfeasibleError(str(error).replace("max_size", "--pick").replace("the tolerance", "--within")) from None
    written = [f"Picked the point with {point.size:,} row{'s' * (point.size > 1)} ({rule})."]
    written += job.write_model(point)
    written += job.write_rows(point.sample_indices, all_rows=all_rows)
    written += reporter.write(found, job.from_files, point)
    if plot is not None:
        written.append(write_picture(plot, found.plot(**job.held_out)))
    if as_json:
        job.print_json(found.to_json(), sample_indices=point.sample_indices, test=_test_scores(job, found))
    else:
        job.print_text(found.summary(**job.held_out), "\n".join(written))


def _size(pick: str | None, n_rows: int) -> int | None:
    from isopt.core import row_count

    if pick is None or pick == "knee":
        return None
    if isinstance(size := number_or_text(pick), str):
        raise IsoptError(f"--pick takes 'knee', a number of rows or a fraction, not {pick!r}.")
    return row_count(size, n_rows, "--pick")


def _picked(found: Any, size: int | None, within: float | None) -> tuple[Any, str]:
    if size is not None:
        return found.at(size), f"the best within {size:,} rows"
    if within is not None:
        return found.smallest_within(within), f"the smallest within {within:g} of the all-rows search score"
    return found.knee(), "the knee"


def _test_scores(job: Job, found: Any) -> dict[str, Any] | None:
    if job.test is None:
        return None
    return {"n_rows": len(job.test.y), "points": found.held_out(**job.held_out).to_dict("records")}
