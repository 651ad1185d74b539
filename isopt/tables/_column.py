"""From a column of text to numbers, levels or labels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import MAX_LEVELS, Bools, Floats, IsoptError
from isopt.tables._numbers import (
    EXACT_DIGITS,
    MISSING_WORDS,
    SHEET_ERRORS,
    decimal_mark,
    equal_to,
    parse_numbers,
    too_long,
    zero_padded,
)
from isopt.tables._source import Grid, option

_FLAGS = {"true": True, "false": False}
FEW_LEVELS = 10
_STRAY_SHARE = 0.05
# Numbers that parse_numbers does not read: $5, 5%, 5 kg, (5), 5-, the other decimal mark.
_NUMBER_WITH_UNIT = re.compile(
    r"[-+(]?[$€£¥₹]? ?-?\d+(?:[.,]\d{3})*(?:[.,]\d+)?(?: ?[%$€£)-]| [^\W\d][\w/]{0,5}| ?°\w?|[kcm][gml])?"
)
_DAY_NUMBERS = (40_000, 48_000)  # a spreadsheet's dates from 2009 to 2031


class Column:
    """One column of a grid, and the ways to read it."""

    def __init__(self, grid: Grid, position: int, missing: tuple[str, ...]) -> None:
        self.grid = grid
        self.position = position
        self.name = grid.names[position]
        self.declared = grid.declared.get(position)
        self.text = np.strings.strip(grid.cells[:, position])
        self.is_error = np.strings.startswith(self.text, "#") & (self.declared is None)
        self.is_error[self.is_error] = [cell in SHEET_ERRORS for cell in self.text[self.is_error].tolist()]
        self.text[self.is_error] = ""
        for blank in filter(None, grid.blanks):
            self.text[self.text == blank] = ""
        self.markers_found = []  # those of `missing` that this column has
        for marker in missing:
            if (marked := equal_to(self.text, marker.strip(), grid.decimal or ".")).any():
                self.text[marked] = ""
                self.markers_found.append(marker)
        self.filled = self.text != ""

    @cached_property
    def numbers(self) -> Floats:
        """Each cell's value, or NaN. If the attributes show no decimal mark, the column's own cells decide."""
        try:
            decimal = self.grid.decimal or decimal_mark(self.grid, [self.position]) or "."
        except IsoptError:  # it stays text, which matters only if it is used
            return np.full(len(self.text), np.nan)
        numbers = parse_numbers(self.text, decimal)
        if decimal == "," and self.grid.stored_numbers is not None:
            stored = self.grid.stored_numbers[:, self.position]
            numbers[stored] = parse_numbers(self.text[stored], ".")
        return numbers

    @cached_property
    def is_word(self) -> Bools:
        """Marks the cells that are neither a number nor a usual spelling of a missing one."""
        words = self.filled & np.isnan(self.numbers)
        codes, cells = pd.factorize(self.text[words].astype(object))
        words[words] = np.array([cell.casefold() not in MISSING_WORDS for cell in cells], bool)[codes]
        return words

    @cached_property
    def levels(self) -> pd.Series:
        """The cells as a `category` column of text."""
        codes, cells = pd.factorize(self.text.astype(object))
        merged = pd.Categorical([unicodedata.normalize("NFC", cell) or None for cell in cells])
        return pd.Series(merged.take(codes), name=self.name)

    @property
    def is_numeric(self) -> bool:
        """Whether the column is meant to hold numbers, a few stray words notwithstanding."""
        if self.declared in ("numeric", "nominal", "free text", "date"):
            return self.declared == "numeric"
        n_numbers = np.isfinite(self.numbers).sum()
        n_words = self.is_word.sum()
        if n_numbers <= n_words or n_words <= max(1, _STRAY_SHARE * n_numbers):
            return bool(n_numbers > n_words)
        return len(set(self.text[self.is_word].tolist())) <= 3 and len(pd.unique(self.numbers)) > FEW_LEVELS

    def cite(self, cells: Bools) -> str:
        """The first of these cells and its place, for a message."""
        row = np.argmax(cells)
        return f"{self.grid.cells[row, self.position].strip()[:40]!r} on {self.grid.place(row)}"

    def as_written(self) -> pd.Series:
        return pd.Series(self.grid.cells[:, self.position].astype(object), dtype=object)

    def as_numbers(self, remedy: str | None = None) -> pd.Series:
        """The column as numbers. A word among them is an error, whose message ends with `remedy`."""
        if self.is_word.any():
            remedy = remedy or f"name the column in {option('nominal')} or {option('ignore')}"
            raise IsoptError(
                f"Column {self.name!r} holds numbers, but {self.cite(self.is_word)} is not one: "
                f"mend it, list it in {option('missing')}, or {remedy}."
            )
        return pd.Series(self.numbers.astype(np.int64) if are_whole(self.numbers) else self.numbers)

    def as_levels(self) -> pd.Series:
        """Like `levels`, but true and false are booleans."""
        found = self.levels.cat.categories
        if 0 < len(found) <= 6 and all(level.lower() in _FLAGS for level in found):
            flags = pd.Series([_FLAGS.get(cell.lower()) for cell in self.text.tolist()])
            return flags if self.filled.all() else flags.astype("boolean")
        return self.levels

    def as_data(self) -> pd.Series:
        """A column that is not learnt from: numbers where they lose nothing, and otherwise text."""
        is_text = not self.is_numeric or (self.is_word | too_long(self.text) | zero_padded(self.text)).any()
        return self.as_levels() if is_text or self.is_dotted_code.any() else self.as_numbers()

    def as_identifiers(self) -> pd.Series:
        """Whole numbers if they print as they are spelt, and otherwise text."""
        data = self.as_data()
        return data if data.dtype.kind == "i" and data.astype(str).tolist() == self.text.tolist() else self.levels

    @cached_property
    def is_dotted_code(self) -> Bools:
        """Marks cells such as 1.10 in a column that has 1.1 too. As numbers they would be one."""
        marked = (self.numbers % 1 > 0) & np.strings.endswith(self.text, "0")
        spellings = set(self.text.tolist()) if marked.any() else set()
        marked[marked] = [cell.rstrip("0") in spellings for cell in self.text[marked].tolist()]
        return marked

    def as_known(self, levels: Sequence[Any]) -> pd.Series:
        """Each cell as the level or class that it stands for, such as 1 for 1.0. Any other stays text."""
        from isopt.data import match_levels  # which loads scikit-learn and Numba

        cells = self.levels.cat.categories.tolist()
        positions = np.array(match_levels(cells, levels))
        unknown = np.flatnonzero(positions < 0)
        positions[unknown] = match_levels([self._plain(cells[j]) for j in unknown], levels)
        found = [levels[position] if position >= 0 else cell for cell, position in zip(cells, positions, strict=True)]
        return pd.Series(np.array([*found, None], object)[self.levels.cat.codes]).infer_objects()

    def _plain(self, cell: str) -> str:
        """The cell with a decimal point, and without the apostrophe that keeps a spreadsheet from running it."""
        if self.grid.decimal == "," or self.grid.separator == ";":
            cell = re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell)
        return re.sub(r"^'(?=[-+=@])", "", cell)

    def check_levels(self) -> None:
        if (count := len(self.levels.cat.categories)) > MAX_LEVELS:
            raise IsoptError(
                f"Column {self.name!r} has {count:,} different values, past the limit of {MAX_LEVELS:,} "
                f"levels: group its values, or name it in {option('ignore')}."
            )

    def numbers_with_units(self) -> Bools | None:
        """If every cell is a number with or without a unit or sign, such as $5 or 5 kg, mark those that have one."""
        cells = (cell for cell in self.levels.cat.categories if cell.casefold() not in MISSING_WORDS)
        numeral = self.declared is None and all(_NUMBER_WITH_UNIT.fullmatch(cell) for cell in cells)
        return self.is_word if numeral and self.is_word.any() else None

    def error_notes(self) -> Iterator[str]:
        if count := self.is_error.sum():
            others = f", and so are {count - 1:,} more" if count > 1 else ""
            yield f"In column {self.name!r}, the error {self.cite(self.is_error)} is a missing value{others}."

    def number_notes(self) -> Iterator[str]:
        remedy = f"name it in {option('nominal')}"
        if (padded := zero_padded(self.text) | self.is_dotted_code).any():
            yield f"Column {self.name!r} is numeric despite {self.cite(padded)}: for codes, {remedy}."
        thousands = "." if self.grid.decimal == "," else ","
        grouped = np.strings.find(self.text, thousands) > 0
        if grouped.any() and self.grid.separator not in (",", None) and (self.numbers[grouped] % 1 == 0).all():
            yield f"In column {self.name!r}, {self.cite(grouped)} is thousands: if not, set {option('decimal')}."
        present = self.numbers[np.isfinite(self.numbers)]
        if present.size and _DAY_NUMBERS[0] < present.min() < present.max() < _DAY_NUMBERS[1]:
            yield f"Column {self.name!r} may hold spreadsheet dates: if so, name it in {option('ignore')}."
        unusual = self.filled & np.isnan(self.numbers) & (self.text != "NA")  # NA is how R writes them all
        if unusual.any():
            yield f"In column {self.name!r}, {self.cite(unusual)} is missing: to make it a level, {remedy}."

    def level_notes(self, what: str) -> Iterator[str]:
        """Notes on levels that may be misspelt or missing. `what` is the word for one: "level" or "class"."""
        first_spelling: dict[str, str] = {}
        for level in self.levels.cat.categories:
            letters = "".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")
            other = first_spelling.setdefault(letters, level)
            if other != level and self.as_levels().nunique() == self.levels.nunique():
                yield (
                    f"In column {self.name!r}, {other!r} and {self.cite(self.levels.to_numpy() == level)} "
                    f"differ only in case, spaces or a full stop: spell them alike if they are one {what}."
                )
                break
        first_padding: dict[str, str] = {}
        for cell in pd.unique(self.grid.cells[self.filled, self.position].astype(object)):
            if (other := first_padding.setdefault(cell.strip(), cell)) != cell:
                yield f"In column {self.name!r}, {other!r} and {cell!r} differ only in spaces: one {what}."
                break
        for level in first_spelling.values():
            if level.casefold() in MISSING_WORDS - {"-", "."} and level != "none" and not self.declared:
                yield (
                    f"In column {self.name!r}, {level!r} was read as a {what}: "
                    f"if it marks a missing value, list it in {option('missing')}."
                )


def are_whole(numbers: Floats) -> bool:
    return bool(((numbers == np.round(numbers)) & (np.abs(numbers) < 10**EXACT_DIGITS)).all())
