"""`isopt audit`."""

from pathlib import Path
from typing import Annotated, Any

import isopt
from isopt.cli._messages import as_lines
from isopt.cli._options import Json, Reading, Seed, own
from isopt.cli._tables import Tables
from isopt.core import unknown_choice

_TASKS = {"classification": False, "regression": True}
_MOST_SHOWN = 15
_CAVEAT = (
    "Few suspects do not mean clean labels: where the target is hard to predict, most wrong ones are not flagged.\n"
    "For a ranking of all rows, write them with --output FILE and sort by label_probability, lowest first."
)


def audit(
    reading: Reading,
    task: Annotated[
        str | None, own("NAME", "classification or regression. By default the target's values decide.")
    ] = None,
    output: Annotated[Path | None, own("FILE", "Write every row with its findings.", "--output", "-o")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find labels, or numbers, that the rest of the table contradicts.

    Example: isopt audit loans.csv --target repaid --output checked.csv
    """
    if task is not None and task not in _TASKS:
        raise unknown_choice("--task", task, _TASKS)
    tables = Tables(reading, {"output": output}, numeric_target=None if task is None else _TASKS[task])
    table = tables.table
    task = "regression" if table.y.dtype.kind == "f" else task
    found = isopt.audit(table.X, table.y, groups=tables.per_row.get("groups"), random_state=seed, task=task)
    found = found.reset_index(drop=True)
    written = tables.write_rows(range(len(found)), dict(found.drop(columns="label").items()))

    doubt = found["deviation"].abs() if "deviation" in found else 1 - found["label_probability"]
    places = {"line": table.lines} | ({"id": table.X.index} if tables.has_ids else {})
    listing = found.assign(**places)[[*places, *found]]
    suspects = listing.loc[doubt[found["suspect"]].sort_values(ascending=False, kind="stable").index]
    suspects = suspects.drop(columns=["suspect", "conflict"])
    conflicts = [rows.index.tolist() for _, rows in found.groupby("conflict")]
    if as_json:
        from isopt.storage import to_json

        content = {
            "suspects": suspects.rename_axis("position").reset_index().to_dict("records"),
            "conflicts": conflicts,
            "note": _CAVEAT.replace("\n", " "),
        }
        tables.print_json(to_json("audit", content))
    else:
        tables.print_text(_suspects_text(suspects, len(found)), _CAVEAT, _conflicts_text(conflicts, table), *written)


def _suspects_text(suspects: Any, n_rows: int) -> str:
    if suspects.empty:
        return "No row is suspect: the other rows contradict none clearly."
    heading = f"{len(suspects):,} of {n_rows:,} rows are suspect ({len(suspects) / n_rows:.1%})."
    advice = "A suspect row is unlike others with its target. It may be rare and right: check it against its source."
    order = f"The {_MOST_SHOWN} most doubtful:" if len(suspects) > _MOST_SHOWN else "The most doubtful first:"
    return "\n".join([f"{heading} {order}", as_lines(suspects.head(_MOST_SHOWN)), advice])


def _conflicts_text(conflicts: list[list[int]], table: Any) -> str:
    from isopt.core import some

    if not conflicts:
        return "No two equal rows differ in their target."
    count = sum(map(len, conflicts))
    sets = f"{len(conflicts):,} set{'s' * (len(conflicts) > 1)}"
    lines = [f"{count:,} rows, in {sets}, have equal attributes and different targets:"]
    for rows in conflicts[:_MOST_SHOWN]:
        lines_by_target: dict[Any, list[str]] = {}
        for target, line in zip(table.y.iloc[rows], table.lines[rows], strict=True):
            lines_by_target.setdefault(target, []).append(str(line))
        cited = [f"{target} on line {some(numbers, limit=3)}" for target, numbers in lines_by_target.items()]
        lines.append("  " + "; ".join(cited[:_MOST_SHOWN]))
    if len(conflicts) > _MOST_SHOWN:
        lines.append("  The column conflict of --output numbers every set.")
    return "\n".join(lines)
