"""Running on a part of the table, such as a fold, the procedure that was set for the whole."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from isopt.core import is_whole, row_count
from isopt.data import TrainingSet
from isopt.selection._settings import Settings

_FILLS = 0.9  # the share of a part's rows from which a count leaves next to nothing to choose


def limits_on_part(settings: Settings, whole: TrainingSet, part: TrainingSet) -> dict[str, Any]:
    """The limits on the kept rows that must change, so as to leave the part the choice that they leave the whole.

    A count that would fill the part shrinks with it. A fraction grows until it has room for the class floors.
    """
    share = len(part) / len(whole)
    changed: dict[str, Any] = {}

    floor = settings.min_per_class
    if _floor_rows(floor, part) > _FILLS * len(part) and _floor_rows(floor, whole) < len(whole) and floor > 1:
        floor = changed["min_per_class"] = max(math.floor(floor * share), 1)
    fewest = max(_floor_rows(floor, part), 1)

    for name in ("max_size", "column_size"):
        count = getattr(settings, name)
        if is_whole(count) and _FILLS * len(part) < count < len(whole):
            changed[name] = max(math.floor(count * share), fewest)

    fraction = settings.max_size
    if fraction is not None and not is_whole(fraction):
        fits_whole = row_count(fraction, len(whole)) >= fewest
        if fits_whole and fraction * len(part) < fewest:
            changed["max_size"] = fewest
    return changed


def cause_of(error: Exception) -> str:
    """An error's first line, to quote within a sentence."""
    text = str(error).strip().partition("\n")[0].rstrip(".")
    return text if isinstance(error, ValueError) and text else f"{type(error).__name__}: {text}".rstrip(": ")


def _floor_rows(floor: int, data: TrainingSet) -> int:
    return int(np.minimum(floor, data.stratum_counts).sum())
