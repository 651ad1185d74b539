"""Writing a file whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from isopt.core import IsoptError


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` only if the block succeeds.

    As with an ordinary write, a link is written through, and the file keeps its permissions and its owner.
    """
    named = Path(path).expanduser()
    check_writable(named)
    target = Path(os.path.realpath(named))
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".isopt-") as folder:
            scratch = Path(folder, named.name)
            yield scratch
            if target.exists():
                _inherit(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise IsoptError(f"Cannot write {named} ({error.strerror or error}): choose another path.") from error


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
