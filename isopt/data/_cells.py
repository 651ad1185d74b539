"""How a cell is read, so that it means the same whether it comes from a file, a frame or a database."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Real

import numpy as np

from isopt.core import Array, Floats, Ints

_BOOLEANS = {"true": True, "false": False}
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE_NUMERAL = re.compile(r"([-+]?\d{1,100})(\.0+)?")


def match_levels(values: Iterable[Hashable], levels: Sequence[Hashable]) -> Ints:
    """Each value's position among the levels, or -1 if it is none of them or could be several.

    Spaces around a text do not count. A code matches whether it is a number or text, so 7 is "7" and "007". Two texts
    keep their spelling, so "1.10" is not "1.1".
    """
    values = list(values)
    exact = {level: position for position, level in enumerate(levels)}
    positions = np.array([exact.get(value, -1) for value in values], np.int64)
    if (positions >= 0).all():
        return positions
    are_texts = [isinstance(level, str) for level in levels]
    by_spelling = _unambiguous([_spelling(level) if isinstance(level, str) else None for level in levels])
    by_number = _unambiguous([_number(level) for level in levels])
    for place in np.flatnonzero(positions < 0):
        value = values[place]
        position = by_number.get(_number(value), -1)
        if isinstance(value, str) and (position < 0 or are_texts[position]):
            position = exact.get(unpadded(value), by_spelling.get(_spelling(value), -1))
        positions[place] = position
    return positions


def unpadded(level: Hashable) -> Hashable:
    """A text without the spaces around it and with its accents composed. Any other value stays as it is."""
    return unicodedata.normalize("NFC", level.strip()) if isinstance(level, str) else level


def as_written(numbers: Array) -> Floats:
    """Single-precision numbers as the shortest decimals that round to them, as they are printed and written to files.

    A plain cast would turn 0.1 into 0.10000000149, which lies on the other side of a tree's threshold of 0.1.
    """
    exact = numbers.astype(float)
    decimals = exact.copy()
    pending = np.flatnonzero(np.isfinite(exact) & (exact != 0))
    precision = np.finfo(numbers.dtype).precision
    for digits in range(precision, precision + 4):  # Three more digits tell any two such numbers apart.
        places = digits - 1 - np.floor(np.log10(np.abs(exact[pending])))
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        candidates = np.round(exact[pending] * up / down) * down / up
        with np.errstate(over="ignore"):
            fits = candidates.astype(numbers.dtype) == numbers[pending]
        decimals[pending[fits]] = candidates[fits]
        pending = pending[~fits]
    return decimals


def _unambiguous(keys: list[Hashable]) -> dict[Hashable, int]:
    """The position of each key that occurs once. None is no key."""
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if key is not None and counts[key] == 1}


def _spelling(text: str) -> Hashable:
    """What is left of a text that a spreadsheet or pandas may have respelt, as TRUE for true or 7.0 for 7."""
    text = str(unpadded(text))
    if whole := _WHOLE_NUMERAL.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in _BOOLEANS else text


def _number(value: Hashable) -> Hashable:
    """The number or boolean that a value is or spells, and else None."""
    if not isinstance(value, str):
        return value if isinstance(value, Real | Decimal) else None
    text = value.strip().lower()
    if whole := _WHOLE_NUMERAL.fullmatch(text):
        return int(whole[1])
    return float(text) if _NUMERAL.fullmatch(text) else _BOOLEANS.get(text)
