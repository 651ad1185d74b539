"""Checking every path that a command will write, before its long run."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isopt.core import IsoptError, unknown_choice

_PICTURES = (".png", ".svg", ".pdf")
_MODEL_FILE = re.compile(r"round-\d+-(master|price-out)\.(lp|mps)")


def check_outputs(outputs: Mapping[str, Path | None], inputs: Mapping[str, Path | None], folder: Path | None) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output.

    Outputs are keyed by their flags, and inputs by words such as "table". `folder` is that of --write-models.
    """
    taken = {f"the input ({what})": path.expanduser() for what, path in inputs.items() if path is not None}
    try:
        for flag, path in outputs.items():
            if path is not None:
                _check_file(flag, path.expanduser(), taken)
                taken[f"the file of {flag}"] = path.expanduser()
        if folder is not None:
            _check_model_folder(folder, taken)
    except OSError as error:
        raise IsoptError(f"Cannot write {error.filename} ({error.strerror}): choose another path.") from None


def _check_file(flag: str, path: Path, taken: Mapping[str, Path]) -> None:
    from isopt.storage import check_writable

    for what, other in taken.items():
        if _same(path, other):
            raise IsoptError(f"{flag} {path} would overwrite {what}: choose another path.")
    check_writable(path)


def _check_model_folder(folder: Path, taken: Mapping[str, Path]) -> None:
    lineage = [folder, *folder.absolute().parents]
    for what, other in taken.items():
        is_model_file = _MODEL_FILE.fullmatch(other.name) and _same(folder, other.parent)
        if is_model_file or any(_same(place, other) for place in lineage):
            raise IsoptError(f"--write-models {folder} would overwrite {what}: choose another folder.")
    nearest = next(place for place in lineage if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise IsoptError(f"Cannot write into {folder}: choose another folder for --write-models.")


def _same(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)


def check_picture(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _PICTURES:
        raise unknown_choice("--plot extension", path.suffix, _PICTURES)


def write_picture(path: Path, figure: Any) -> str:
    from isopt.storage import atomic_path

    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=150)
    return f"Wrote the plot to {path}"
