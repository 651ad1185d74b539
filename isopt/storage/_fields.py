"""Taking values from a stored document, and refusing those of the wrong type or that cannot be."""

from __future__ import annotations

import math
import reprlib
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Floats, Ints, IsoptError

_LARGEST = 2**63 - 1


def damaged(kind: str, why: str) -> IsoptError:
    return IsoptError(f"This {kind} is damaged, for {why}: write it again.")


class Fields:
    """One JSON object of a document. Each method returns a field's value, or raises one sentence.

    A field that may be null is read as `stored.optional(stored.text, "name")`.
    """

    def __init__(self, kind: str, content: dict[str, Any]) -> None:
        self.kind = kind
        self.content = content

    def __getitem__(self, name: str) -> Any:
        """The value as it is stored, unchecked."""
        self.require(name in self.content, f"it lacks {name!r}")
        return self.content[name]

    def require(self, condition: Any, why: str) -> None:
        """For a rule of the caller's own. `why` follows "for", as in "it keeps no rows"."""
        if not condition:
            raise damaged(self.kind, why)

    def optional(self, read: Callable[..., Any], name: str, *arguments: Any, **keywords: Any) -> Any:
        return None if self[name] is None else read(name, *arguments, **keywords)

    def text(self, name: str, choices: Collection[str] | None = None) -> str:
        self._expect(name, isinstance(self[name], str), "text")
        self._expect(name, choices is None or self[name] in choices, "a known choice")
        return self[name]

    def flag(self, name: str) -> bool:
        self._expect(name, isinstance(self[name], bool), "true or false")
        return self[name]

    def whole(self, name: str, least: int = 0, most: int = _LARGEST) -> int:
        bounds = f"from {least:,}" + (f" to {most:,}" if most < _LARGEST else "")
        self._expect(name, type(self[name]) is int and least <= self[name] <= most, f"a whole number {bounds}")
        return self[name]

    def number(self, name: str, least: float = -math.inf, most: float = math.inf) -> float:
        """A finite number within the bounds, or NaN for null."""
        if self[name] is None:
            return math.nan
        self._expect(name, _is_number(self[name]), "a number")
        self._expect(name, least <= self[name] <= most, f"from {least:g} to {most:g}")
        return float(self[name])

    def scalars(self, name: str, length: int | None = None) -> list[Any]:
        """A list of labels, levels or cells: text, numbers, booleans and None."""
        values = self._list(name, length)
        self._expect(name, all(map(_is_scalar, values)), "a list of single values")
        return values

    def texts(self, name: str, length: int | None = None) -> list[str]:
        values = self._list(name, length)
        self._expect(name, all(isinstance(value, str) for value in values), "a list of texts")
        return values

    def numbers(self, name: str, length: int | None = None, least: float = -math.inf, most: float = math.inf) -> Floats:
        """A list of finite numbers within the bounds, with NaN for null."""
        values = self._list(name, length)
        fits = all(value is None or (_is_number(value) and least <= value <= most) for value in values)
        self._expect(name, fits, f"a list of numbers from {least:g} to {most:g}")
        return np.array(values, dtype=float)

    def positions(self, name: str, n_rows: int) -> Ints:
        """At least one position among `n_rows` rows, and none twice."""
        values = self._list(name)
        fits = all(type(value) is int and 0 <= value < n_rows for value in values)
        self._expect(name, values and fits, f"a list of rows from 0 to {n_rows - 1:,}")
        self.require(len(set(values)) == len(values), f"{name!r} names a row twice")
        return np.array(values, dtype=np.int64)

    def frame(self, name: str, numeric: Collection[str] = (), other: Collection[str] = ()) -> pd.DataFrame:
        """An object of equally long columns, among them those named, with NaN for null."""
        part = self.part(name)
        for column in numeric:
            part.numbers(column)
        columns = {column: part.scalars(column) for column in (*part.content, *other)}
        self.require(len(set(map(len, columns.values()))) <= 1, f"the columns of {name!r} differ in length")
        return pd.DataFrame({column: _with_nan(values) for column, values in columns.items()})

    def part(self, name: str) -> Fields:
        self._expect(name, isinstance(self[name], dict), "an object")
        return Fields(self.kind, self[name])

    def parts(self, name: str, length: int | None = None) -> list[Fields]:
        entries = self._list(name, length)
        self._expect(name, all(isinstance(entry, dict) for entry in entries), "a list of objects")
        return [Fields(self.kind, entry) for entry in entries]

    def _list(self, name: str, length: int | None = None) -> list[Any]:
        self._expect(name, isinstance(self[name], list), "a list")
        self.require(length in (None, len(self[name])), f"{name!r} has {len(self[name]):,} entries, not {length}")
        return self[name]

    def _expect(self, name: str, condition: Any, what: str) -> None:
        if not condition:
            raise damaged(self.kind, f"{name!r} is {reprlib.repr(self[name])} and should be {what}")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | bool) or _is_number(value)


def _with_nan(values: list[Any]) -> list[Any]:
    return [np.nan if value is None else value for value in values]
