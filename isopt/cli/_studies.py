"""`isopt evaluate` and `isopt tune`."""

import json
from typing import Annotated, Any

import typer

import isopt
from isopt.cli._goal import new_estimator, parameter_names, plain_value
from isopt.cli._job import Job
from isopt.cli._messages import summary_of
from isopt.cli._options import (
    Checkpoint,
    ErrorsBy,
    GoalOptions,
    Json,
    MethodOptions,
    Model,
    Output,
    Reading,
    Report,
    Running,
    Test,
    assignments,
    given,
    own,
)
from isopt.cli._reporting import Reporter
from isopt.core import IsoptError

_OF_LEARNER = "classifier__"


def evaluate(
    reading: Reading,
    goal: GoalOptions,
    method: MethodOptions,
    running: Running,
    splits: Annotated[int | None, own("N", "How many random splits. By default 20.")] = None,
    test_size: Annotated[float | None, own("SHARE", "The share of rows held out. By default a third.")] = None,
    folds: Annotated[int | None, own("K", "Use K stratified folds instead of random splits.")] = None,
    rivals: Annotated[bool, own(None, "Also score an SVM, a random forest and AdaBoost.", "--rivals")] = False,
    checkpoint: Checkpoint = None,
    as_json: Json = False,
) -> None:
    """Measure on held-out rows whether selection helps.

    Each split selects among its training rows alone. Ctrl-C reports the splits that have finished.

    Example: isopt evaluate loans.csv --classifier tree --splits 10 --jobs -1
    """
    if goal.time_order is not None and test_size is not None:
        raise IsoptError(
            "--time-order holds out the later half of the rows, in --splits periods: leave out --test-size."
        )
    job = Job(reading, goal, running, method, checkpoint=checkpoint)
    selector = job.selector(random_state=None)  # so that it gets each split's seed
    design = job.in_time_order(splits or folds) or given(n_splits=splits, folds=folds, test_size=test_size)
    design |= {"rivals": rivals, "checkpoint": checkpoint}
    with job.working():
        found = isopt.evaluate(selector, job.table.X, job.table.y, **design, **_shared(job, running))
    if as_json:
        job.print_json(found.to_json())
    else:
        job.print_text(found.summary())


def tune(
    context: typer.Context,
    reading: Reading,
    goal: GoalOptions,
    method: MethodOptions,
    running: Running,
    grid: Annotated[
        list[str] | None,
        own("NAME=A,B", "Values of an option or a --param. Repeatable. By default the dissertation's 360 settings."),
    ] = None,
    choose_by: Annotated[str, own("BASIS", "validation, or training as in the dissertation.")] = "validation",
    folds: Annotated[int, own("K", "The folds of the validation.")] = 3,
    checkpoint: Checkpoint = None,
    output: Output = None,
    model: Model = None,
    report: Report = None,
    errors_by: ErrorsBy = None,
    test: Test = None,
    as_json: Json = False,
) -> None:
    """Try a grid of settings, and select with the best.

    The default grid is a long run. Ctrl-C chooses among the settings that have finished.

    Example: isopt tune loans.csv --grid max-size=0.1,0.3 --grid ranking=regression,frequency
    """
    job = Job(
        reading, goal, running, method, test=test, checkpoint=checkpoint, output=output, model=model, report=report
    )
    reporter = Reporter(job, errors_by, context.obj, running.seed)
    selector = job.selector()
    values = _grid(grid, selector, goal.classifier)
    if isinstance(job.learner, str) and any(name.startswith(_OF_LEARNER) for name in values):
        selector.set_params(classifier=new_estimator(job.learner))
    design = job.in_time_order(folds) or {"folds": folds}
    design |= {"grid": values or None, "choose_by": choose_by, "checkpoint": checkpoint}
    with job.working():
        found = isopt.tune(selector, job.table.X, job.table.y, **design, **_shared(job, running))
    best = found.selector
    written = job.write_model(best) + job.write_rows(best.sample_indices_) + reporter.write(best, job.from_files)
    scores, sentence = job.test_scores(best)
    if as_json:
        job.print_json(found.to_json(), result=json.loads(best.result_.to_json()), test=scores)
    else:
        flags = " ".join(_as_option(name, value) for name, value in found.best_params.items())
        job.print_text(
            f"{found.summary()}\nAs options: {flags}", summary_of(best.result_), sentence, "\n".join(written)
        )


def _grid(grid: list[str] | None, selector: Any, learner: str) -> dict[str, list[Any]]:
    """Each value list under the library's name. A name that is no option may be a parameter of the learner."""
    of_learner = parameter_names(learner)
    values = {}
    for key, listed in assignments("--grid", grid).items():
        name = key.lstrip("-").replace("-", "_")
        spelling = name.lower().replace("_", "-")
        if name not in selector.get_params(deep=False) and spelling in of_learner:
            name = _OF_LEARNER + of_learner[spelling]
        values[name] = [plain_value(value) for value in listed.split(",")]
    return values


def _as_option(name: str, value: Any) -> str:
    flag = name.removeprefix(_OF_LEARNER).replace("_", "-")
    return f"--param {flag}={value}" if name.startswith(_OF_LEARNER) else f"--{flag} {value}"


def _shared(job: Job, running: Running) -> dict[str, Any]:
    return job.per_row | {"n_jobs": running.jobs, "random_state": running.seed, "verbose": job.verbose}
