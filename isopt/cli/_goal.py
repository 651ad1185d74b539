"""What to select for, from the shell's words: a built-in learner with its parameters, and the costs of errors."""

import csv
import os
import re
from pathlib import Path
from typing import Any

from isopt.cli._options import assignments, listed, number_or_text
from isopt.core import IsoptError, unknown_choice

_SHORT_NAMES = {"k": "n_neighbors"}
_NOT_PLAIN = {"schema", "scales"}  # what a learner takes from the whole table
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a name"}
_CONSTANTS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_FORMS = "give CLASS=COST for missing a class, or a row for each true class as in '0,5;1,0', or a file of those rows"
_MOST_SHOWN = 6


def chosen_learner(name: str, settings: list[str] | None) -> Any:
    """An estimator with the parameters of --param. Without any, the name itself, so that its defaults apply."""
    values = assignments("--param", settings)
    if not values:
        return name
    estimator = new_estimator(name)
    for key, text in values.items():
        parameter = parameter_name(name, key)
        value = plain_value(text)
        kind = _KINDS[type(estimator.get_params()[parameter])]
        if _KINDS.get(type(value)) != kind:
            raise IsoptError(f"--param {key} takes {kind}, not {text!r}.")
        estimator.set_params(**{parameter: value})
    return estimator


def new_estimator(name: str) -> Any:
    from isopt.scoring import make_classifier

    return make_classifier(name, seed=0)


def parameter_names(learner: str) -> dict[str, str]:
    """The learner's plain parameters, by each spelling that the shell takes."""
    own = [name for name in new_estimator(learner).get_params() if name not in _NOT_PLAIN]
    short = {key: name for key, name in _SHORT_NAMES.items() if name in own}
    return {name.lower().replace("_", "-"): name for name in own} | short


def parameter_name(learner: str, key: str) -> str:
    names = parameter_names(learner)
    spelling = key.strip().lower().replace("_", "-")
    if spelling not in names:
        raise unknown_choice(f"{learner} parameter", key, names)
    return names[spelling]


def plain_value(text: str) -> Any:
    text = text.strip()
    return _CONSTANTS[text.lower()] if text.lower() in _CONSTANTS else number_or_text(text)


def costs_file(text: str | None) -> Path | None:
    # Unlike Path.is_file, this takes a typed matrix that is too long for a file's name.
    return Path(text).expanduser() if text and os.path.isfile(Path(text).expanduser()) else None  # noqa: PTH113


def read_costs(text: str, y: Any) -> Any:
    """The matrix of --costs. Without labels, its rows and columns are in the order of the sorted classes."""
    from isopt.data import check_costs, encode_labels

    classes, _ = encode_labels(y)
    if path := costs_file(text):
        matrix = _matrix(_file_rows(path), classes.tolist())
    elif "=" in text:
        matrix = _by_class(text, classes.tolist())
    elif re.search(r"\.[a-z]{3,}$", text, re.IGNORECASE):
        raise IsoptError(f"There is no file {text} for --costs: check its name and folder.")
    else:
        matrix = _matrix(_typed_rows(text), classes.tolist())
    return check_costs(matrix, classes)


def costs_in_words(costs: Any) -> str:
    """The costs as a sentence, in which a matrix that was given the wrong way round shows."""
    errors = [(cost, true, said) for (true, said), cost in costs.stack().items() if true != said or cost]
    errors.sort(key=lambda error: -error[0])
    shown = [f"{cost:g} for predicting {said} when it is {true}" for cost, true, said in errors[:_MOST_SHOWN]]
    return (
        "Costs: " + ", ".join(shown) + (f" and {len(errors) - _MOST_SHOWN} more" if len(errors) > _MOST_SHOWN else "")
    )


def _by_class(text: str, classes: list[Any]) -> list[list[float]]:
    """Any error on a row of a named class costs as much as is given, and any other error 1."""
    named = {}
    for entry in listed([text]):
        name, _, cost = entry.rpartition("=")  # a class such as <=50K holds the sign too
        if not (name and cost):
            raise IsoptError(f"--costs cannot read {entry!r}: {_FORMS}.")
        named[_class(name, classes)] = _cost(cost)
    return [[0 if said == true else named.get(true, 1) for said in classes] for true in classes]


def _typed_rows(text: str) -> list[list[str]]:
    lines = re.split(r"\]\s*,?\s*\[|[;/\n]", text.strip("[] \t\r\n"))
    return [re.split(r"\s*,\s*|\s+", line.strip()) for line in lines if line.strip()]


def _file_rows(path: Path) -> list[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise IsoptError(f"Cannot read {path} as UTF-8 text: save the costs as CSV.") from None
    separator = next((mark for mark in "\t;," if mark in text), None)
    if separator is None or text.lstrip().startswith("["):
        return _typed_rows(text)
    rows = csv.reader(text.splitlines(), delimiter=separator)
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def _matrix(rows: list[list[str]], classes: list[Any]) -> Any:
    import pandas as pd

    n_classes = len(classes)
    if len(rows) == 1 and len(rows[0]) == n_classes**2:
        rows = [rows[0][start : start + n_classes] for start in range(0, n_classes**2, n_classes)]
    if len(rows) == n_classes and all(len(row) == n_classes for row in rows):
        return [[_cost(cell) for cell in row] for row in rows]
    if len(rows) == n_classes + 1 and all(len(row) == n_classes + 1 for row in rows[1:]):
        true = [_class(row[0], classes) for row in rows[1:]]
        said = [_class(name, classes) for name in rows[0][-n_classes:]]
        if len(said) == n_classes:
            return pd.DataFrame([[_cost(cell) for cell in row[1:]] for row in rows[1:]], index=true, columns=said)
    order = ", ".join(map(str, classes[:_MOST_SHOWN])) + ", ..." * (n_classes > _MOST_SHOWN)
    raise IsoptError(f"--costs needs {n_classes} rows of {n_classes} numbers, for the classes {order}: {_FORMS}.")


def _class(name: str, classes: list[Any]) -> Any:
    by_name = {str(label).lower(): label for label in classes if isinstance(label, bool)}
    by_name |= {str(label): label for label in classes}
    if name.strip() not in by_name:
        raise unknown_choice("class in --costs", name.strip(), map(str, classes))
    return by_name[name.strip()]


def _cost(cell: str) -> float:
    cost = number_or_text(cell.replace(",", "."))
    if isinstance(cost, str):
        raise IsoptError(f"The cost {cell!r} is not a number: {_FORMS}.")
    return cost
