"""`isopt demo`, `isopt evaluate` and `isopt tune`."""

import json
import sys
from typing import Annotated, Any

import typer

import isopt
from isopt.cli._job import Job, assignments
from isopt.cli._options import (
    Checkpoint,
    Goal,
    Json,
    Method,
    Output,
    Reading,
    Report,
    Running,
    Test,
    number_or_text,
    own,
)
from isopt.cli._select import test_scores

_DEMO_SPLITS = 5


def demo(as_json: Json = False) -> None:
    """See what selection does on a real table. It needs no file and no network."""
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    if not as_json:
        print(f"Wisconsin breast cancer, as shipped with scikit-learn: {len(X)} rows, {X.shape[1]} attributes.")
        print("In each split, isopt selects among the training rows and never sees the test rows.\n", flush=True)
    selector = isopt.ColumnGenerationSelector("naive-bayes", guard=False)  # the splits here do the guard's job
    found = isopt.evaluate(selector, X, y, n_splits=_DEMO_SPLITS, verbose=sys.stderr.isatty())
    next_step = "On a table of your own: isopt select table.csv --output kept.csv --report report.html"
    print(found.to_json() if as_json else f"{found.summary()}\n\n{next_step}")


def evaluate(
    reading: Reading,
    goal: Goal,
    method: Method,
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
    job = Job(reading, goal, running, method, checkpoint=checkpoint)
    selector = job.selector(random_state=None)  # so that it gets each split's seed
    design: dict[str, Any] = {"n_splits": splits, "folds": folds, "rivals": rivals, "checkpoint": checkpoint}
    if test_size is not None:
        design["test_size"] = test_size
    with job.working():
        found = isopt.evaluate(selector, job.table.X, job.table.y, **design, **_shared(job, running))
    if as_json:
        job.print_json(found.to_json())
    else:
        job.print_text(found.summary())


def tune(
    context: typer.Context,
    reading: Reading,
    goal: Goal,
    method: Method,
    running: Running,
    grid: Annotated[
        list[str] | None,
        own("NAME=A,B", "An option's values to try. Repeatable. By default the dissertation's 360 settings."),
    ] = None,
    choose_by: Annotated[str, own("BASIS", "validation, or training as in the dissertation.")] = "validation",
    folds: Annotated[int, own("K", "The folds of the validation.")] = 3,
    checkpoint: Checkpoint = None,
    output: Output = None,
    report: Report = None,
    test: Test = None,
    as_json: Json = False,
) -> None:
    """Try a grid of settings, and select with the best.

    The default grid is a long run. Ctrl-C chooses among the settings that have finished.

    Example: isopt tune loans.csv --grid max-size=0.1,0.3 --grid ranking=regression,frequency
    """
    values = {
        name.lstrip("-").replace("-", "_"): [number_or_text(value.strip()) for value in listed.split(",")]
        for name, listed in assignments("--grid", grid).items()
    }
    job = Job(reading, goal, running, method, test=test, checkpoint=checkpoint, output=output, report=report)
    selector = job.selector()
    design: dict[str, Any] = {"grid": values or None, "choose_by": choose_by, "folds": folds, "checkpoint": checkpoint}
    with job.working():
        found = isopt.tune(selector, job.table.X, job.table.y, **design, **_shared(job, running))
    best = found.selector
    written = job.save(best, best.sample_indices_, context.obj)
    scores, sentence = test_scores(job, best)
    if as_json:
        job.print_json(found.to_json(), result=json.loads(best.result_.to_json()), test=scores)
    else:
        flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in found.best_params.items())
        job.print_text(f"{found.summary()}\nAs options: {flags}", best.result_.summary(), sentence, "\n".join(written))


def _shared(job: Job, running: Running) -> dict[str, Any]:
    return job.per_row | {"n_jobs": running.jobs, "random_state": running.seed, "verbose": job.verbose}
