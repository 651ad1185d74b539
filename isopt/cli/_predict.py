"""`isopt predict` and `isopt export`, which apply a saved model."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import isopt
from isopt.cli._options import Json, Spelling, TableFile, own
from isopt.cli._paths import check_outputs
from isopt.core import IsoptError

SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from --model, or from save_model.")]
Calibrated = Annotated[bool, own(None, "Decide by the calibrated probabilities, not the raw ones.", "--calibrated")]


def predict(
    model: SavedModel,
    file: TableFile,
    spelling: Spelling,
    output: Annotated[Path | None, own("FILE", "Write every row with its prediction.", "--output", "-o")] = None,
    explain: Annotated[bool, own(None, "Give the reasons for each prediction.", "--explain")] = False,
    target: Annotated[str | None, own("COL", "The labels to score by, if their column has another name.")] = None,
    calibrated: Calibrated = False,
    as_json: Json = False,
) -> None:
    """Apply a saved model to the rows of a table.

    The table is read as the training table was. Its columns may come in any order, with others among them.
    If it has labels, the predictions are scored too.

    Example: isopt predict tree.json applicants.csv --explain --output decisions.csv
    """
    check_outputs({"--output": output}, {"model": model, "table": file}, None)
    from isopt.cli._predicting import Predicting

    run = Predicting(_loaded(model, calibrated), file.expanduser(), spelling, target, explain)
    run.through(output and output.expanduser())
    print(run.to_json() if as_json else run.summary())


def export(
    model: SavedModel,
    table: Annotated[str, own("NAME", "The table or view that the query reads.")] = "new_rows",
    dialect: Annotated[str, own("NAME", "sqlite, duckdb, or untested: postgres, snowflake and others.")] = "sqlite",
    output: Annotated[
        Path | None, own("FILE", "Write the query here. By default it is printed.", "--output", "-o")
    ] = None,
    calibrated: Calibrated = False,
) -> None:
    """Write a saved model as one SQL query, which predicts without isopt.

    The query gives the table's columns, the prediction and any probabilities. Only a kNN's contains kept rows.

    Example: isopt export tree.json --table applicants --dialect duckdb --output decide.sql
    """
    check_outputs({"--output": output}, {"model": model}, None)
    from isopt.classifiers import uses_neighbors
    from isopt.storage import write_text

    loaded = _loaded(model, calibrated)
    query = loaded.to_sql(table, dialect=dialect)
    notes = ["The query holds the model's rules or coefficients, and none of the kept rows."]
    if uses_neighbors(loaded.parts.learner):
        notes = [f"The query contains the {len(loaded.kept_rows_):,} kept rows: guard it as you guard the table."]
    if dialect not in ("sqlite", "duckdb"):
        notes.append(f"SQL for {dialect} is translated but untested: compare its results with those of isopt predict.")
    if output is None:
        print(query)
    else:
        write_text(output, query + "\n")
        notes.insert(0, f"Wrote the query to {output}.")
    print("\n".join(notes), file=sys.stderr if output is None else sys.stdout)


def _loaded(path: Path, calibrated: bool) -> Any:
    model: Any = isopt.load_model(path)
    if not calibrated:
        return model
    if not hasattr(model, "classes_"):
        raise IsoptError("A regressor has no probabilities to decide by: leave out --calibrated.")
    return model.with_calibrated_decisions()
