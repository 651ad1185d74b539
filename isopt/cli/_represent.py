"""`isopt represent`."""

import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from isopt.cli._large_parquet import LargeParquet, is_large_parquet
from isopt.cli._messages import in_shell_words
from isopt.cli._options import (
    Json,
    Model,
    Output,
    Reading,
    Report,
    Solving,
    Weights,
    assignments,
    given,
    listed,
    number_or_text,
    own,
)
from isopt.cli._solvers import chosen_solver, solver_file
from isopt.cli._tables import Tables, shows_progress
from isopt.cli._user_code import blaming
from isopt.core import IsoptError


def represent(
    context: typer.Context,
    reading: Reading,
    solving: Solving,
    max_size: Annotated[str | None, own("SIZE", "The most rows, or groups: a count (50) or a fraction (0.02).")] = None,
    total: Annotated[list[str] | None, own("COLS", "Keep these columns' totals, in place of all. Repeatable.")] = None,
    total_by: Annotated[list[str] | None, own("COL=GROUP", "Keep a total within groups, as claims=region.")] = None,
    quantile: Annotated[list[str] | None, own("COL=SHARES", "Keep quantiles, as claims=0.5,0.99. Repeatable.")] = None,
    whole: Annotated[bool, own(None, "Give weights that are whole numbers.", "--whole")] = False,
    equal: Annotated[bool, own(None, "Give equal weights, so that the rows are a plain sample.", "--equal")] = False,
    min_weight: Annotated[float | None, own("WEIGHT", "The least weight of a kept row.")] = None,
    max_weight: Annotated[float | None, own("WEIGHT", "The most weight of a kept row.")] = None,
    learner: Annotated[str | None, own("NAME", "Keep the model of logistic, naive-bayes or linear the same.")] = None,
    constraints: Annotated[Path | None, own("FILE", "A Python file that defines price_out, with your rules.")] = None,
    time_limit: Annotated[float | None, own("SECONDS", "End the search then, with the best rows so far.")] = None,
    weights: Weights = None,
    output: Output = None,
    model: Model = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Select a few real rows, with weights, that have the whole table's totals and stand in for it.

    It needs no target. The output has the kept rows as they were written, and a column weight.
    With --groups, whole groups such as days or customers are kept.

    Example: isopt represent policies.csv --max-size 200 --output model-points.csv --report check.html
    """
    if whole and equal:
        raise IsoptError("--whole and --equal exclude each other: give one.")
    if model is not None and learner is None:
        raise IsoptError("--model saves a learner's model: give --learner too.")
    quantiles = {
        name: list(map(number_or_text, listed([shares])))
        for name, shares in assignments("--quantile", quantile).items()
    }
    within_groups = [pair for text in total_by or [] for pair in assignments("--total-by", [text]).items()]
    outputs = {"output": output, "model": model, "report": report}
    code = {"constraints": constraints, "solver": solver_file(solving)}
    tables: Any
    if not (learner or constraints or reading.groups) and is_large_parquet(reading.file):
        tables = LargeParquet(reading, outputs, weights, code)
        X, y = tables.frame, None
    else:
        is_numeric = None if learner is None else learner == "linear"
        has_target = bool(learner or reading.target)
        tables = Tables(reading, outputs, numeric_target=is_numeric, has_target=has_target, weights=weights, code=code)
        X, y = tables.table.X, tables.table.y if has_target else None
    from isopt.represent import RepresentativeSelector

    selector = RepresentativeSelector(
        weights="whole" if whole else "equal" if equal else "free",
        solver=chosen_solver(solving),
        random_state=solving.seed,
        verbose=shows_progress(),
        **given(max_size=max_size and number_or_text(max_size), min_weight=min_weight, max_weight=max_weight),
        **given(totals=[*listed(total), *within_groups] or None, quantiles=quantiles or None),
        **given(learner=learner, time_limit=time_limit),
        **(tables.formulations(constraints, "price_out") if constraints else {}),
    )
    scheduling = tables.one_partition_at_a_time() if isinstance(tables, LargeParquet) else nullcontext()
    with scheduling, blaming(*filter(None, code.values())), redirect_stdout(sys.stderr):
        selector.fit(X, y, **tables.per_row)

    written = tables.write_rows(selector.sample_indices_, weights=selector.sample_weight_)
    if model is not None:
        selector.save_model(tables.outputs["model"], reading=tables.table.reading)
        written.append(f"Wrote the model to {tables.outputs['model']}")
    if report is not None:
        from isopt.report import write_report

        page = {
            "title": reading.file.name,
            "notes": tables.reading_notes(),
            "command": shlex.join(["isopt", *context.obj]),
        }
        write_report(tables.outputs["report"], selector, **page)
        written.append(f"Wrote the report to {tables.outputs['report']}")
    if as_json:
        from isopt.storage import to_json

        content = {
            "sample_indices": selector.sample_indices_,
            "sample_weight": selector.sample_weight_,
            "check": selector.check_.reset_index(),
            "summary": selector.summary(),
            "table": tables.reading_notes(),
        }
        print(to_json("weighted-rows", content))
    else:
        print(
            "\n\n".join(filter(None, [tables.reading_notes(), in_shell_words(selector.summary()), "\n".join(written)]))
        )
