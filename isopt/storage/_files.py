"""Writing a file whole or not at all."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from isopt.core import IsoptError

_PREFIX = ".isopt-"
_RANDOM_DIGITS = 8
_LONGEST_NAME = 230  # bytes, which leave room for the prefix within the usual limit of 255


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield an empty scratch file with the same extension, which replaces `path` only if the block succeeds.

    As with an ordinary write, a link is written through, and the file keeps its permissions and its owner. The scratch
    file lies beside its target: on Windows, a file moved out of a temporary folder would keep that folder's privacy.
    """
    named = Path(path).expanduser()
    check_writable(named)
    target = Path(os.path.realpath(named))
    ending = os.fsencode(named.name)[-_LONGEST_NAME:].decode(errors="ignore")
    scratch = target.with_name(f"{_PREFIX}{secrets.token_hex(_RANDOM_DIGITS // 2)}-{ending}")
    try:
        scratch.touch(exist_ok=False)
        try:
            if target.exists():
                _inherit(target, scratch)
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise IsoptError(f"Cannot write {named} ({error.strerror or error}): choose another path.") from error


def final_name(scratch: Path) -> str:
    """The name that a scratch file of `atomic_path` will have, for a format that records it, as a zip file does."""
    return re.sub(rf"^{re.escape(_PREFIX)}[0-9a-f]{{{_RANDOM_DIGITS}}}-", "", scratch.name)


def check_writable(path: Path) -> None:
    """Raise what would keep `atomic_path` from writing here, without writing."""
    try:
        target = Path(os.path.realpath(path))
        if path.is_dir():
            raise IsoptError(f"Cannot write {path}, which is a folder: name a file.")
        if not target.parent.is_dir():
            folder = target.parent if path.is_symlink() else path.parent
            raise IsoptError(
                f"Cannot write {path}, for there is no folder {folder}: create it, or choose another path."
            )
        is_special = target.is_symlink() or (path.exists() and not path.is_file())  # a loop of links, a device, a pipe
        if is_special or not os.access(target.parent, os.W_OK):
            raise IsoptError(f"Cannot write a file at {path}: choose another path.")
        if path.exists() and not os.access(path, os.W_OK):
            raise IsoptError(f"{path} is read-only: allow writing to it, or choose another path.")
    except OSError as error:
        raise IsoptError(f"Cannot write {path} ({error.strerror}): choose another path.") from None


def write_text(path: str | PathLike[str], text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def _inherit(old: Path, new: Path) -> None:
    """Give the new file the old one's group, owner, permissions and access lists, as far as this user may."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(old, new)
        new.touch()
