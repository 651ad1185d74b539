"""Many values at once, as text in the table's own words and units."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from isopt.core import Array, Floats, Ints
from isopt.data import Schema


def number(value: float) -> str:
    """A value of the table, with all the digits that a person would have typed."""
    return f"{value:.10g}"


def rounded(value: float, sign: str = "") -> str:
    """A computed number, to four digits but never in scientific notation for being large."""
    return f"{value:{sign}.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:{sign}.4g}"


def percent(share: float) -> str:
    """A share in percent, which reads as 0% or 100% only if it is exactly that."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 - 1e-12 else f"{share:.1%}"


def texts(entries: Iterable[Any]) -> Array:
    """An array of Python objects, which `+` joins if they are text."""
    return np.fromiter(entries, dtype=object)


def cell_texts(schema: Schema, attributes: Ints, values: Floats) -> Array:
    """The text of each encoded value, given its attribute in the same place of `attributes`."""
    levels = texts(str(level) for own in schema.levels for level in own or ())
    sizes = np.array([len(own or ()) for own in schema.levels])
    is_known = ~np.isnan(values)
    is_level = is_known & (sizes[attributes] > 0)
    is_number = is_known & ~is_level
    found = np.full(values.shape, "unknown", object)
    found[is_level] = levels[(np.cumsum(sizes) - sizes)[attributes[is_level]] + values[is_level].astype(int)]
    distinct, places = np.unique(values[is_number], return_inverse=True)
    found[is_number] = texts(map(number, distinct.tolist()))[places]
    return found


def joined(pieces: Array, separator: str) -> Array:
    """Each line's pieces in one text, without the empty ones."""
    return texts(separator.join(filter(None, line)) for line in pieces.tolist())


def tuples(matrix: Array) -> Array:
    """Each line as a tuple, for a column of a DataFrame."""
    return texts(map(tuple, matrix.tolist()))
