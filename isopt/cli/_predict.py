"""`isopt predict`."""

from pathlib import Path
from typing import Annotated

import typer

from isopt.cli._options import Json, Spelling, TableFile, own
from isopt.cli._paths import check_outputs


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from --model, or from save_model.")],
    file: TableFile,
    spelling: Spelling,
    output: Annotated[Path | None, own("FILE", "Write every row with its prediction.", "--output", "-o")] = None,
    explain: Annotated[bool, own(None, "Give the reasons for each prediction.", "--explain")] = False,
    target: Annotated[str | None, own("COL", "The labels to score by, if their column has another name.")] = None,
    as_json: Json = False,
) -> None:
    """Apply a saved model to the rows of a table.

    The table is read as the training table was. Its columns may come in any order, with others among them.
    If it has labels, the predictions are scored too.

    Example: isopt predict tree.json applicants.csv --explain --output decisions.csv
    """
    check_outputs({"--output": output}, {"model": model, "table": file}, None)
    from isopt.cli._predicting import Predicting

    run = Predicting(model.expanduser(), file.expanduser(), spelling, target, explain)
    run.through(output and output.expanduser())
    print(run.to_json() if as_json else run.summary())
