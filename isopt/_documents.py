"""The versioned JSON that results and fronts are stored in."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from isopt import __version__
from isopt._errors import IsoptError
from isopt._files import write_text

FORMAT_VERSION = 1


def to_json(kind: str, content: dict[str, Any], path: str | PathLike[str] | None = None) -> str:
    """Strict JSON, with null for NaN. It is also written to `path`, if given."""
    document = {"format": f"isopt-{kind}", "format_version": FORMAT_VERSION, "isopt_version": __version__}
    text = json.dumps(_plain(document | content), allow_nan=False)
    if path is not None:
        write_text(path, text + "\n")
    return text


def from_json(kind: str, source: str | PathLike[str], fields: list[str]) -> dict[str, Any]:
    """These fields of a document, which is given as JSON text or as the path of a file."""
    try:
        is_text = isinstance(source, str) and source.lstrip().startswith(("{", "["))
        document = json.loads(str(source) if is_text else Path(source).read_bytes())
    except (OSError, ValueError) as error:
        raise IsoptError(f"Cannot read the {kind} ({error}): give JSON text or a file from to_json().") from None
    if not isinstance(document, dict) or document.get("format") != f"isopt-{kind}":
        raise IsoptError(f"This is not an isopt {kind}: give JSON text or a file from a {kind}'s to_json().")
    if document.get("format_version") != FORMAT_VERSION:
        raise IsoptError(f"This {kind} has format version {document.get('format_version')}: upgrade isopt to read it.")
    if missing := [name for name in fields if name not in document]:
        raise IsoptError(f"This {kind} is damaged, for it lacks {missing[0]!r}: write it again.")
    return {name: document[name] for name in fields}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "iub" else _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
