"""The call that made a selection or a front, to make it again."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isopt.classifiers import LEARNERS
from isopt.pareto import Front, attached, origin_of, pareto_front
from isopt.study._diagnostics.parts import unfrozen

_ONLY_WATCH = ("callback", "verbose")
_FOUND_BY_THE_FRONT = ("n_neighbors", "all_rows_n_neighbors")


class Forgotten:
    """Stands for an object of the user's, of which a front remembers only the description."""


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]  # a selector's class, or `pareto_front`
    arguments: dict[str, Any]


def selector_call(selector: Any, **overrides: Any) -> Call:
    arguments = selector.get_params(deep=False) | overrides
    return Call(type(selector), {name: value for name, value in arguments.items() if name not in _ONLY_WATCH})


def front_call(front: Front) -> Call:
    origin = origin_of(front)
    arguments = {
        "classifier": front.classifier if front.classifier in LEARNERS else unfrozen(attached(origin.learner).base),
        "method": front.method,
        "metric": origin.metric or Forgotten(),
        "costs": origin.costs,
        "score_on": front.score_on,
    }
    for name, value in front.settings.items():
        if value is not None and name not in _FOUND_BY_THE_FRONT:
            is_description = isinstance(value, str) and value.endswith((")", ">"))
            arguments[name] = Forgotten() if is_description else value
    if "weighting" not in arguments:
        arguments.pop("weight_cutoff", None)
    return Call(pareto_front, arguments)


def changed_arguments(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that are not at their defaults."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    return {name: value for name, value in arguments.items() if repr(value) != repr(defaults.get(name, defaults))}
