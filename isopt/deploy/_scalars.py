"""Labels, levels and identifiers in JSON, so that they come back with their types."""

import datetime
import math
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import IsoptError

# The types that JSON lacks, each with how it becomes plain values and how it comes back. The first that fits is used.
_TYPES: dict[str, tuple[Any, Any, Any]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "timestamp": (datetime.datetime | np.datetime64, lambda value: pd.Timestamp(value).isoformat(), pd.Timestamp),
    "timedelta": (datetime.timedelta | np.timedelta64, lambda value: pd.Timedelta(value).isoformat(), pd.Timedelta),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "tuple": (tuple | list, lambda value: list(map(stored, value)), lambda parts: tuple(map(restored, parts))),
    "interval": (
        pd.Interval,
        lambda value: [stored(value.left), stored(value.right), value.closed],
        lambda parts: pd.Interval(*map(restored, parts)),
    ),
}


def stored(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = tuple(value)
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, (kind, to_plain, _) in _TYPES.items():
        if isinstance(value, kind):
            return {name: to_plain(value)}
    raise IsoptError(f"A model file cannot hold {value!r}, a {type(value).__name__}: convert that column to text.")


def stored_id(value: Any) -> Any:
    """An identifier is only shown, so its text will do where its type cannot be kept."""
    try:
        return stored(value)
    except IsoptError:
        return str(value)


def restored(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    ((name, content),) = entry.items()
    return _TYPES[name][2](content)
