"""A built-in learner and its parameters, from the shell's words."""

from typing import Any

from isopt.cli._options import assignments, number_or_text
from isopt.core import IsoptError, unknown_choice

_SHORT_NAMES = {"k": "n_neighbors"}
_NOT_PLAIN = {"schema", "scales"}  # what a learner takes from the whole table
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a name"}
_CONSTANTS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def chosen_learner(name: str, settings: list[str] | None) -> Any:
    """The name itself, which leaves the library its own choices, or an estimator with these parameters."""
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
