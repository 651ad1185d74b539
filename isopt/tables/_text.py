"""Text files, compressed or not, as lists of lines."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isopt._errors import IsoptError
from isopt._limits import MAX_FILE_BYTES
from isopt._types import Ints
from isopt.tables._source import Source, option

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|.+")
BOM = "\ufeff"


@dataclass
class TextSource(Source):
    """A text file, whose rows are copied character for character."""

    head: str  # what goes above the rows
    lines: list[str]  # a row of several lines is whole at its first
    encoding: str

    def copy_rows(self, path: Path, rows: Ints) -> None:
        ending = self.lines[0][len(self.lines[0].rstrip("\r\n")) :] or "\n"
        kept = (self.lines[line - 1].rstrip("\r\n") + ending for line in self.grid.lines[rows])
        write_lines(path, [self.head, *kept], self.encoding)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in {*_OPENERS, ".zip"}


def extension(path: Path) -> str:
    """The extension that names the format: ".csv" for "a.CSV.gz"."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def read_lines(path: Path, encoding: str) -> tuple[list[str], str]:
    """The lines with their endings, and the byte-order mark that came before them, if any."""
    data = _unpacked(path)
    check_bytes(len(data))
    remedy = f"set {option('encoding')} to the file's own, such as cp1252 or utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise IsoptError(f"Unknown encoding {encoding!r}: {remedy}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise IsoptError(f"Line {line} of {path.name} is not {encoding} text: {remedy}.") from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise IsoptError(f"Line {line} of {path.name} holds a NUL character: remove it, or {remedy}.")
    bom = BOM if text.startswith(BOM) else ""
    return _LINE.findall(text, len(bom)), bom


def write_lines(path: Path, lines: Iterable[str], encoding: str = "utf-8") -> None:
    data = "".join(lines).encode(encoding)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(path.stem, data)
    else:
        with _OPENERS.get(path.suffix.lower(), open)(path, "wb") as file:
            file.write(data)


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise IsoptError(f"The file unpacks past the limit of {MAX_FILE_BYTES:,} bytes: take a sample of it.")


def _unpacked(path: Path) -> bytes:
    suffix = path.suffix.lower()
    try:
        if suffix != ".zip":
            with _OPENERS.get(suffix, open)(path, "rb") as file:
                return file.read(MAX_FILE_BYTES + 1)
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not (m.is_dir() or "__MACOSX" in m.filename)]
            if len(members) != 1:
                raise IsoptError(f"{path.name} holds {len(members)} files: unpack it and name one.")
            check_bytes(members[0].file_size)
            return archive.read(members[0])
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise IsoptError(f"Cannot read {path} ({error}): check that it is a whole {suffix} file.") from None
