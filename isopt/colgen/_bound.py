"""Bounds on the full master, and the smoothing of duals towards those that gave the best one."""

from __future__ import annotations

import math
from dataclasses import dataclass

from isopt.core import Floats


@dataclass(frozen=True, eq=False)
class Bound:
    """A value that the full master cannot beat, and the duals that prove it."""

    value: float
    duals: dict[str, Floats]
    dual_objective: float  # the duals times the master's right-hand sides


def smoothed(duals: dict[str, Floats], centre: dict[str, Floats], weight: float) -> dict[str, Floats]:
    """Wentges's rule: the point that lies `weight` of the way from the master's duals to the centre."""
    return {name: weight * centre.get(name, values) + (1 - weight) * values for name, values in duals.items()}


def relative_gap(objective: float, bound: float, sign: int) -> float:
    """The share of the objective by which it may still improve. `sign` is 1 for a maximum and -1 for a minimum."""
    room = sign * (bound - objective)
    if room <= 0:
        return 0.0
    return room / abs(objective) if objective and math.isfinite(objective) else math.inf
