"""`isopt scenarios`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from isopt.cli._job import on_cluster
from isopt.cli._options import AllRows, Json, Output, Reading, Running, given, listed, number_or_text, own
from isopt.cli._paths import check_picture, write_picture
from isopt.cli._solvers import chosen_solver, solver_file
from isopt.cli._tables import Tables, shows_progress
from isopt.cli._user_code import definitions
from isopt.core import IsoptError


def scenarios(
    reading: Reading,
    running: Running,
    model: Annotated[Path, own("FILE", "A Python file that defines build(rows), which returns a Pyomo model.")],
    shared: Annotated[
        list[str] | None, own("NAMES", "The variables that are decided first. By default, the file's shared.")
    ] = None,
    max_size: Annotated[str | None, own("SIZE", "The most scenarios to keep. By default, what --gap needs.")] = None,
    gap: Annotated[float | None, own("SHARE", "Stop this near to the optimum. By default 0.001.")] = None,
    keep_scenarios: Annotated[list[str] | None, own("LABELS", "Scenarios that must be kept, as a,b,c.")] = None,
    weights: Annotated[str | None, own("COL", "A column with the probability of each row's scenario.")] = None,
    time_limit: Annotated[float | None, own("SECONDS", "End then, with the best plan so far.")] = None,
    output: Output = None,
    all_rows: AllRows = False,
    plot: Annotated[Path | None, own("FILE", "Draw both bounds by round, as .png, .svg or .pdf.")] = None,
    plot_scenarios: Annotated[Path | None, own("FILE", "Draw the kept scenarios among all, by their cost.")] = None,
    trace: Annotated[bool, own(None, "Print both bounds in each round, on standard error.", "--trace")] = False,
    as_json: Json = False,
) -> None:
    """Select the few weighted scenarios from which your planning model decides as it would from all.

    Each row is a scenario, or each group of rows with --groups. Nothing, such as stored energy, may pass from one
    scenario to the next. Ctrl-C ends with the best plan so far.

    Example: isopt scenarios days.csv --model plant.py --groups day --max-size 8 --output kept.csv
    """
    check_picture(plot)
    check_picture(plot_scenarios)
    if all_rows and output is None:
        raise IsoptError("--all-rows adds to the output: give --output too.")
    tables = Tables(
        reading,
        {"output": output, "plot": plot, "plot-scenarios": plot_scenarios},
        numeric_target=None,
        has_target=False,
        weights=weights,
        code={"model": model, "solver": solver_file(running)},
    )
    defined = definitions(model, "build", "shared")
    if "build" not in defined:
        raise IsoptError(f"{model} defines no 'build': write a function build(rows) that returns a Pyomo model.")
    if not shared and "shared" not in defined:
        raise IsoptError(
            f"{model} defines no 'shared': name the variables that are decided first there, or in --shared."
        )
    from isopt.scenarios import ScenarioSelector

    selector = ScenarioSelector(
        defined["build"],
        shared=listed(shared) or defined["shared"],
        n_jobs=running.jobs or (-1 if running.scheduler else running.jobs),
        solver=chosen_solver(running),
        random_state=running.seed,
        verbose=trace or shows_progress(),
        **given(max_size=max_size and number_or_text(max_size), gap=gap, time_limit=time_limit),
    )
    groups, sample_weight = tables.per_row.get("groups"), tables.per_row.get("sample_weight")
    with on_cluster(running.scheduler), redirect_stdout(sys.stderr):
        selector.fit(tables.table.row_data, groups, sample_weight, keep=listed(keep_scenarios))

    written = tables.write_rows(selector.sample_indices_, all_rows=all_rows, weights=selector.sample_weight_)
    for path, draw in ((plot, selector.certificate_.plot), (plot_scenarios, selector.plot)):
        if path is not None:
            written.append(write_picture(path, draw()))
    if as_json:
        from isopt.storage import to_json

        names = ("objective", "bound", "gap", "is_optimal", "stop_reason", "seconds", "history")
        kept = selector.scenarios_.query("weight > 0").rename(index=str).reset_index()
        rows = {"sample_indices": selector.sample_indices_, "sample_weight": selector.sample_weight_}
        proof = {name: getattr(selector.certificate_, name) for name in names}
        tables.print_json(to_json("scenarios", {"plan": selector.plan_, "scenarios": kept} | rows | proof))
    else:
        tables.print_text(selector.summary(), "\n".join(written))
