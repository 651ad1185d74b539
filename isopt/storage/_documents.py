"""The versioned JSON that results, fronts and models are stored in. msgspec checks each against its schema."""

from __future__ import annotations

import hashlib
import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta

from isopt import __version__
from isopt.core import MAX_DOCUMENT_DEPTH, IsoptError
from isopt.storage._files import write_text

Document = dict[str, Any]
Content = TypeVar("Content")

# The types of a schema's fields. JSON has no NaN, so a number that may be unknown is `Number | None`.
Number = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Count = Annotated[int, Meta(ge=0, le=sys.maxsize)]
PositiveCount = Annotated[int, Meta(ge=1, le=sys.maxsize)]
Scalar = str | bool | int | Number | None


class _Head(msgspec.Struct):
    format_version: PositiveCount


@dataclass(frozen=True)
class Format:
    """One kind of stored document. To change what it holds, append a migration.

    Attributes
    ----------
    kind : what a message calls it, such as "result".
    schema : the type that a document of the present version is read as, usually a `msgspec.Struct`.
    migrations : the first turns a document of version 1 into one of version 2, and so on.
    sealed : whether the document carries a checksum, so that an edited one is refused.
    writer : the method that writes it, for messages.
    """

    kind: str
    schema: Any = Document
    migrations: tuple[Callable[[Document], Document], ...] = ()
    sealed: bool = False
    writer: str = "to_json()"

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def write(self, content: Document, path: str | PathLike[str] | None = None) -> str:
        """Strict JSON, with null for NaN. It is also written to `path`, if given."""
        head = {"format": f"isopt-{self.kind}", "format_version": self.version, "isopt_version": __version__}
        document = plain(head | content)
        if self.sealed:
            document["checksum"] = _checksum(document)
        text = json.dumps(document, allow_nan=False)
        if path is not None:
            write_text(path, text + "\n")
        return text

    @contextmanager
    def reading(self, source: str | PathLike[str]) -> Iterator[Any]:
        """JSON text or a file, brought up to the present version and read as the schema.

        Build the object inside the block: whatever a wrong value raises there becomes one sentence too.
        """
        document = self._parse(source)
        version = convert(document, _Head, self.kind).format_version
        if version > self.version:
            raise IsoptError(f"This {self.kind} has format version {version}: upgrade isopt to read it.")
        if self.sealed and document.pop("checksum", None) != _checksum(document):
            raise _damaged(self.kind, "it was changed after it was saved")
        try:
            for migrate in self.migrations[version - 1 :]:
                document = migrate(document)
            yield convert(document, self.schema, self.kind)
        except IsoptError:
            raise
        except KeyError as error:
            raise _damaged(self.kind, f"it lacks {error}") from error
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise _damaged(self.kind, f"its parts do not fit together ({_first_line(error)})") from error

    def _parse(self, source: str | PathLike[str]) -> Document:
        remedy = f"give JSON text or a file from {self.writer}"
        is_text = isinstance(source, str) and source.lstrip().startswith(("{", "["))
        try:
            text = str(source) if is_text else Path(source).expanduser().read_bytes()
        except (OSError, TypeError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is no path"
            raise IsoptError(f"Cannot read the {self.kind} {str(source)[:200]!r} ({cause}): {remedy}.") from None
        try:
            document = json.loads(text, parse_constant=_refuse_constant)
            _check_depth(document)
        except RecursionError:
            raise IsoptError(f"Cannot read the {self.kind}, which is nested too deeply: {remedy}.") from None
        except ValueError as error:
            cause = f"which is cut short or is not JSON ({_first_line(error)})"
            raise IsoptError(f"Cannot read the {self.kind}, {cause}: {remedy}.") from None
        if not isinstance(document, dict) or document.get("format") != f"isopt-{self.kind}":
            raise IsoptError(f"This is not an isopt {self.kind}: {remedy}.")
        return document


def convert(content: Any, schema: type[Content], kind: str) -> Content:
    """Plain JSON values as an instance of the schema. A wrong one is refused as damage to this `kind` of document."""
    try:
        return msgspec.convert(content, schema)
    except msgspec.ValidationError as error:
        cause = _first_line(error).replace("`$.", "`").replace(" - at ", " at ")
        raise _damaged(kind, f"it holds what isopt would not write ({cause[:1].lower()}{cause[1:]})") from None


def require(condition: Any, fault: str) -> None:
    """For a rule that a schema's types cannot state. Inside `Format.reading`, the fault becomes part of the message."""
    if not condition:
        raise ValueError(fault)


def or_nan(number: float | None) -> float:
    """A stored number, in which null stands for NaN."""
    return math.nan if number is None else number


def stored_frame(columns: dict[str, list[Any]], numeric: tuple[str, ...]) -> pd.DataFrame:
    """A DataFrame that `plain` stored, which must have these numeric columns."""
    for name in numeric:
        msgspec.convert(columns[name], list[Number | None])
    return pd.DataFrame({name: [np.nan if cell is None else cell for cell in cells] for name, cells in columns.items()})


def to_json(kind: str, content: Document, path: str | PathLike[str] | None = None) -> str:
    """`Format.write`, for a kind that has only ever had one version."""
    return Format(kind).write(content, path)


def from_json(kind: str, source: str | PathLike[str], fields: list[str]) -> Document:
    """These fields as they are stored, for a kind that has only ever had one version."""
    with Format(kind).reading(source) as stored:
        return {name: stored[name] for name in fields}


def plain(value: Any) -> Any:
    """The value in JSON's own types. NaN becomes None, and a DataFrame an object of columns."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("list"))
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "iub" else plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA:
        return None
    return value if isinstance(value, str | int) else str(value)


def _damaged(kind: str, why: str) -> IsoptError:
    return IsoptError(f"This {kind} is damaged, for {why}: write it again.")


def _checksum(document: Document) -> str:
    """A digest of the values, which indenting the file leaves as it is."""
    return hashlib.sha256(json.dumps(sorted(document.items())).encode()).hexdigest()


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(MAX_DOCUMENT_DEPTH):
        contents = [part.values() if isinstance(part, dict) else part for part in level if _is_nested(part)]
        level = [entry for entries in contents for entry in entries]
    if level:
        raise RecursionError


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:160].rstrip(".")
