"""`isopt update`, and the options by which it and `isopt select` take an expert's edits."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import isopt
from isopt.cli._options import Json, Reading, Seed, listed, own
from isopt.cli._predict import SavedModel
from isopt.cli._tables import Tables

DropRows = Annotated[list[str] | None, own("IDS", "Rows to veto for good, as a,b,c: identifiers, or positions from 0.")]
KeepRows = Annotated[list[str] | None, own("IDS", "Rows to insist on for good, named in the same way.")]


def update(
    old: SavedModel,
    reading: Reading,
    model: Annotated[Path | None, own("FILE", "Save the new model here. The old one is never overwritten.")] = None,
    drop_rows: DropRows = None,
    keep_rows: KeepRows = None,
    stability: Annotated[float, own("X", "How much a change must gain: 2 asks double, and 0 nothing.")] = 1.0,
    weights: Annotated[str | None, own("COL", "A column of weights, if the model was made with one.")] = None,
    output: Annotated[Path | None, own("FILE", "Write the new kept rows.", "--output", "-o")] = None,
    changes: Annotated[Path | None, own("FILE", "Write the rows whose prediction changed, with both.")] = None,
    folds: Annotated[int, own("N", "Folds for the held-out score. 0 skips it, which is quicker.")] = 3,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Bring a saved model up to date with today's table, changing as few rows and decisions as the data allow.

    FILE is the whole table: the old rows that still hold, and the new ones. It is read as the training table was.

    Example: isopt update tree.json loans.csv --drop-rows A17,B4 --keep-rows C9 --model tree-2.json
    """
    loaded = isopt.load_model(old)
    tables = Tables(
        _as_in_training(reading, loaded),
        {"model": model, "output": output, "changes": changes},
        numeric_target=not hasattr(loaded, "classes_"),
        weights=weights,
        code={"old model": old},
    )
    table = tables.table
    if "changes" in tables.outputs:
        table.check_output(tables.outputs["changes"])
    from isopt.deploy import model_from
    from isopt.storage import to_json
    from isopt.updating import update as updated

    new = updated(
        model_from(replace(loaded.parts, reading=table.reading)),
        table.X,
        table.y,
        drop=listed(drop_rows),
        keep=listed(keep_rows),
        stability=stability,
        sample_weight=tables.per_row.get("sample_weight"),
        groups=tables.per_row.get("groups"),
        n_folds=folds,
        random_state=seed,
    )
    written = ["Nothing was saved: to keep the new model, add --model FILE."]
    if path := tables.outputs.get("model"):
        new.save_model(path)
        written = [f"Wrote the new model to {path}. To apply it: isopt predict {shlex.quote(str(path))} FILE --explain"]
    written += tables.write_rows(new.changes_.sample_indices)
    if path := tables.outputs.get("changes"):
        written.append(_write_changes(path, table, loaded, new))
    if as_json:
        tables.print_json(to_json("update", _content(new.changes_)))
    else:
        tables.print_text(new.changes_.summary(), "\n".join(written))


def fit_with_edits(job: Any, selector: Any, drop_rows: list[str] | None, keep_rows: list[str] | None) -> Any:
    """Fit the selector of `isopt select` under any edits. The result's `save_model` writes a model that holds them."""
    table = job.table
    if not (drop_rows or keep_rows):
        return selector.fit(table.X, table.y, **job.per_row)
    from isopt.data import TrainingSet
    from isopt.updating import EditedSelection, RowEdits

    data = TrainingSet.of(table.X, table.y, sample_weight=job.per_row.get("sample_weight"), numeric=job.is_numeric)
    edits = RowEdits.of(data, listed(drop_rows), listed(keep_rows))
    price_out, job.per_row["row_data"] = edits.as_constraints(selector.price_out, table.row_data)
    return EditedSelection(selector.set_params(price_out=price_out).fit(table.X, table.y, **job.per_row), edits)


def _as_in_training(reading: Reading, model: Any) -> Reading:
    """The options by which the model's own table was read, wherever the user has not given others."""
    from isopt.cli._predicting import recipe_of

    recipe = recipe_of(model)
    stated = {name: getattr(reading, name) for name in ("header", "encoding", "separator", "missing")}
    options = recipe.options(reading.file, **stated)
    spelling: dict[str, Any] = {name: getattr(options, name) for name in stated} | {"missing": list(options.missing)}
    if model.reading_ is None and not model.schema_.is_named:
        return replace(reading, **spelling)
    nominal = [name for name, levels in zip(recipe.attributes, recipe.levels, strict=True) if levels is not None]
    return replace(
        reading,
        target=reading.target or recipe.target,
        nominal=[*(reading.nominal or ()), *map(_quoted, nominal)],
        keep=[*(reading.keep or ()), *map(_quoted, recipe.attributes)],
        **spelling,
    )


def _quoted(name: str) -> str:
    """A column's name as a list of names must have it, in case it holds a comma."""
    return '"' + name.replace('"', '""') + '"'


def _write_changes(path: Path, table: Any, old: Any, new: Any) -> str:
    import numpy as np
    import pandas as pd

    both = pd.DataFrame({"prediction_before": old.predict(table.X), "prediction_after": new.predict(table.X)})
    rows = np.flatnonzero(both["prediction_before"] != both["prediction_after"])
    table.write(path, rows, columns=both)
    return f"Wrote the {len(rows):,} rows whose prediction changed to {path}"


def _content(changes: Any) -> dict[str, Any]:
    return {
        **{name: [{"id": own, "why": why} for own, why in getattr(changes, name).items()] for name in ("left", "came")},
        "decisions": changes.decisions.rename_axis("id").reset_index().to_dict("records"),
        "held_out": changes.held_out and asdict(changes.held_out),
        "follows_change": changes.follows_change,
        "sample_indices": changes.sample_indices,
    }
