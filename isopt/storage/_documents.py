"""The versioned JSON that results, fronts and models are stored in."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from isopt import __version__
from isopt.core import MAX_DOCUMENT_DEPTH, IsoptError
from isopt.storage._fields import Fields, damaged
from isopt.storage._files import write_text

Document = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """One kind of stored document. To change what it holds, append a migration.

    Attributes
    ----------
    kind : what a message calls it, such as "result".
    migrations : the first turns a document of version 1 into one of version 2, and so on.
    sealed : whether the document carries a checksum, so that an edited one is refused.
    writer : the method that writes it, for messages.
    """

    kind: str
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
    def reading(self, source: str | PathLike[str]) -> Iterator[Fields]:
        """The fields of JSON text or of a file, brought up to the present version.

        Build the object inside the block: whatever a wrong value raises there becomes one sentence too.
        """
        document = self._parse(source)
        version = self._version_of(document)
        if self.sealed and document.pop("checksum", None) != _checksum(document):
            raise damaged(self.kind, "it was changed after it was saved")
        try:
            for migrate in self.migrations[version - 1 :]:
                document = migrate(document)
            yield Fields(self.kind, document)
        except IsoptError:
            raise
        except KeyError as error:
            raise damaged(self.kind, f"it lacks {error}") from error
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise damaged(self.kind, f"its parts do not fit together ({_first_line(error)})") from error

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

    def _version_of(self, document: Document) -> int:
        version = Fields(self.kind, document).whole("format_version", least=1)
        if version > self.version:
            raise IsoptError(f"This {self.kind} has format version {version}: upgrade isopt to read it.")
        return version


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
    return str(error).partition("\n")[0][:100].rstrip(".")


_plain = plain
