"""How a training table was read, so that later files are read alike."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from isopt.core import IsoptError
from isopt.storage import Fields, plain
from isopt.tables._source import Options, Source, some
from isopt.tables._text import extension
from isopt.tables._typing import Column


@dataclass(frozen=True)
class Recipe:
    """A saved model keeps one. A model that was fitted on no file has one with the first four fields alone."""

    attributes: list[str]
    levels: list[list[Any] | None]  # of each attribute; None marks a numeric one
    target: str | None
    classes: list[Any] | None  # None for a numeric target
    columns: list[str] | None = None  # of a file without a header, whose columns are known by position
    header: bool | None = None
    extension: str = ""
    encoding: str = "utf-8"
    separator: str | None = None  # the user's choice
    missing: tuple[str, ...] = ()
    usual_separator: str | None = None  # what the file turned out to have
    usual_decimal: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Recipe:
        stored = Fields("model", content)
        attributes = stored.texts("attributes")
        stored.require(isinstance(stored["levels"], list), "'levels' is not a list")
        stored.require(len(stored["levels"]) == len(attributes), "its attributes and their levels differ in number")
        levels = Fields("model", dict(zip(attributes, stored["levels"], strict=True)))
        return cls(
            attributes,
            [levels.optional(levels.scalars, name) for name in attributes],
            target=stored.optional(stored.text, "target"),
            classes=stored.optional(stored.scalars, "classes"),
            columns=stored.optional(stored.texts, "columns"),
            header=stored.optional(stored.flag, "header"),
            extension=stored.text("extension"),
            encoding=stored.text("encoding"),
            separator=stored.optional(stored.text, "separator"),
            missing=tuple(stored.texts("missing")),
            usual_separator=stored.optional(stored.text, "usual_separator"),
            usual_decimal=stored.optional(stored.text, "usual_decimal", (".", ",")),
        )

    def options(self, path: Path) -> Options:
        options = Options(self.header, self.encoding, missing=self.missing, usual_decimal=self.usual_decimal)
        if extension(path) == self.extension:
            options = replace(options, separator=self.separator)
        return replace(options, usual_separator=self.usual_separator)

    def positions(self, source: Source, path: Path, origin: str, needs_target: bool) -> dict[str, int]:
        """Where a file has each attribute, and the target if it has that. `origin` names what it must match."""
        names = source.grid.names
        wanted = [*self.attributes, *filter(None, [self.target])]
        if self.columns is not None and not set(self.attributes) <= self._named(source):
            names = self._by_position(source, path, origin, needs_target)
        spellings = Counter(map(_folded, names))
        alike = {_folded(name): j for j, name in enumerate(names) if spellings[_folded(name)] == 1}
        exact = {name: j for j, name in enumerate(names)}
        taken = {exact[name] for name in wanted if name in exact}
        alike = {name: j for name, j in alike.items() if j not in taken}
        found = {name: exact.get(name, alike.get(_folded(name))) for name in wanted}
        absent = [name for name in (wanted if needs_target else self.attributes) if found[name] is None]
        if absent:
            raise IsoptError(f"{path.name} lacks {some(list(map(repr, absent)))}: give it the columns of {origin}.")
        return {name: position for name, position in found.items() if position is not None}

    def attribute_frame(self, columns: dict[str, Column]) -> pd.DataFrame:
        """X, from the columns that `positions` found. A level that the training table lacks stays as it is spelt."""
        typed = {}
        for name, levels in zip(self.attributes, self.levels, strict=True):
            if levels is None:
                typed[name] = columns[name].as_numbers(remedy="empty the cell")
            else:
                typed[name] = columns[name].as_known(levels).astype("category")
        return pd.DataFrame(typed)

    @staticmethod
    def _named(source: Source) -> set[str]:
        return {name for name, is_named in zip(source.grid.names, source.grid.named, strict=True) if is_named}

    def _by_position(self, source: Source, path: Path, origin: str, needs_target: bool) -> list[str]:
        columns = self.columns or []
        layouts = [columns] if needs_target else [columns, [name for name in columns if name != self.target]]
        count = len(source.grid.names)
        while count > len(columns) and not (source.grid.cells[:, count - 1] != "").any():
            count -= 1
        for layout in layouts:
            if len(layout) == count:
                return layout
        raise IsoptError(
            f"{path.name} has {count} columns and {origin} has {len(columns)}, which are known by position: "
            "give both the same columns."
        )


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold().removeprefix("'")  # the apostrophe keeps a name from being a formula
