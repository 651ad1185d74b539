"""`isopt exact`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from isopt.cli._options import (
    AllRows,
    ErrorsBy,
    Json,
    Output,
    Reading,
    Report,
    Solving,
    Weights,
    given,
    number_or_text,
    own,
)
from isopt.cli._paths import check_picture, write_picture
from isopt.cli._reporting import Reporter
from isopt.cli._solvers import chosen_solver, solver_file
from isopt.cli._tables import Tables, shows_progress
from isopt.cli._user_code import blaming
from isopt.core import IsoptError


def exact(
    context: typer.Context,
    reading: Reading,
    solving: Solving,
    formulation: Annotated[
        str, own("NAME", "medoids, cover, consistent, nearest-neighbor, or a .py file that defines formulation.")
    ] = "medoids",
    max_size: Annotated[str | None, own("SIZE", "The most rows to keep: a count (50) or a fraction (0.2).")] = None,
    distance: Annotated[str, own("NAME", "heom, nan-heom, euclidean or cosine.")] = "heom",
    radius: Annotated[float | None, own("DISTANCE", "For cover: how far a kept row reaches.")] = None,
    constraints: Annotated[Path | None, own("FILE", "A Python file that defines price_out, with your rules.")] = None,
    gap: Annotated[float | None, own("SHARE", "Stop at this relative gap, such as 0.01. By default 0.")] = None,
    time_limit: Annotated[float | None, own("SECONDS", "End then, with the bounds so far. By default 60.")] = None,
    smoothing: Annotated[float | None, own("WEIGHT", "For medoids: of the duals, from 0 to under 1.")] = None,
    max_nodes: Annotated[int | None, own("N", "For medoids: the most nodes to branch on.")] = None,
    no_target: Annotated[bool, own(None, "For medoids: every column is an attribute.", "--no-target")] = False,
    weights: Weights = None,
    output: Output = None,
    all_rows: AllRows = False,
    plot: Annotated[Path | None, own("FILE", "Draw both bounds over time, as .png, .svg or .pdf.")] = None,
    report: Report = None,
    errors_by: ErrorsBy = None,
    trace: Annotated[bool, own(None, "Print both bounds as they close, on standard error.", "--trace")] = False,
    as_json: Json = False,
) -> None:
    """Select rows by an integer program, with a proof of how good they are.

    The proof is of the formulation's objective on these rows, and says nothing of accuracy on others.
    Ctrl-C ends with the best rows and the bound so far.

    Example: isopt exact loans.csv --formulation medoids --max-size 20 --gap 0.01 --output kept.csv
    """
    check_picture(plot)
    if no_target and formulation in ("cover", "consistent", "nearest-neighbor"):
        raise IsoptError(f"The {formulation} formulation needs classes: leave out --no-target, or use medoids.")
    if all_rows and output is None:
        raise IsoptError("--all-rows adds to the output: give --output too.")
    if report is not None and no_target:
        raise IsoptError("--report judges a model, which needs a target: leave out --no-target, or use --plot.")
    own_model = Path(formulation) if formulation.lower().endswith(".py") else None
    code = {"formulation": own_model, "constraints": constraints, "solver": solver_file(solving)}
    tables = Tables(
        reading,
        {"output": output, "plot": plot, "report": report},
        numeric_target=None if formulation == "medoids" else False,
        has_target=not no_target,
        weights=weights,
        code=code,
    )
    reporter = Reporter(tables, errors_by, context.obj, solving.seed)
    from isopt.exact import ExactSelector

    selector = ExactSelector(
        formulation if own_model is None else _own_formulation(tables, own_model),
        distance=distance,
        solver=chosen_solver(solving),
        random_state=solving.seed,
        verbose=trace or shows_progress(),
        **given(max_size=max_size and number_or_text(max_size), radius=radius, gap=gap, time_limit=time_limit),
        **given(smoothing=smoothing, max_nodes=max_nodes),
        **(tables.formulations(constraints, "price_out") if constraints else {}),
    )
    y = None if no_target or tables.table.y.dtype.kind == "f" else tables.table.y
    with blaming(*filter(None, code.values())), redirect_stdout(sys.stderr):
        selector.fit(tables.table.X, y, **tables.per_row)

    rows = selector.sample_indices_
    proof = selector.certificate_
    written = tables.write_rows(rows, all_rows=all_rows)
    files = given(formulation=own_model, price_out=constraints)
    written += reporter.write(selector, files)
    if plot is not None:
        written.append(write_picture(plot, proof.plot()))
    if as_json:
        from isopt.storage import to_json

        names = ("objective", "bound", "gap", "is_optimal", "stop_reason", "seconds", "history")
        content = {"formulation": formulation, "sample_indices": rows} | {name: getattr(proof, name) for name in names}
        content |= {"assignment": selector.assignment_, "variables": _by_full_name(selector.variables_)}
        tables.print_json(to_json("certificate", content))
    else:
        kept = f"Kept {len(rows):,} of {len(tables.table.X):,} rows."
        tables.print_text(f"{kept}\n{proof.summary()}", "\n".join(written))


def _by_full_name(variables: dict[str, Any]) -> dict[str, float]:
    """Each value under a name such as "x[5,4]", since JSON has no other keys than text."""
    values = {}
    for name, variable in variables.items():
        if isinstance(variable, float):
            values[name] = variable
            continue
        for index, value in variable.items():
            parts = index if isinstance(index, tuple) else (index,)
            values[f"{name}[{','.join(map(str, parts))}]"] = value
    return values


def _own_formulation(tables: Tables, path: Path) -> Any:
    defined = tables.formulations(path, "formulation", "price_out")
    if "formulation" not in defined:
        raise IsoptError(f"{path} defines constraints and no 'formulation': give it as --constraints.")
    return defined["formulation"]
