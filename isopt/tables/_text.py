"""Text files, compressed or not, as lines."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import IO, Any

from isopt.core import MAX_FILE_BYTES, Ints, IsoptError
from isopt.storage import final_name
from isopt.tables._source import Options, Source, option

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
_BLOCK_BYTES = 1 << 20
_OPENING_LINES = 2_000
BOM = "\ufeff"


@dataclass
class Text:
    """A file's lines with their endings, to be passed over once."""

    opening: list[str]  # those in memory: all of them, unless the file is read in batches
    rest: Iterator[str]
    bom: str  # the byte-order mark that came before them, if any
    encoding: str

    def __iter__(self) -> Iterator[str]:
        return chain(self.opening, self.rest)


@dataclass
class TextSource(Source):
    """A text file, whose rows are copied character for character."""

    head: str  # what goes above the rows
    lines: list[str]  # a row of several lines is whole at its first
    encoding: str

    @property
    def line_ending(self) -> str:
        return self.lines[0][len(self.lines[0].rstrip("\r\n")) :] or "\n"

    def row_texts(self, rows: Ints) -> Iterator[str]:
        """These rows as they were written, without their line endings."""
        return (self.lines[line - 1].rstrip("\r\n") for line in self.grid.lines[rows])

    def copy_rows(self, path: Path, rows: Ints) -> None:
        ending = self.line_ending
        with writing_text(path, self.encoding) as file:
            file.write(self.head)
            file.writelines(text + ending for text in self.row_texts(rows))


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in {*_OPENERS, ".zip"}


def extension(path: Path) -> str:
    """The extension that names the format: ".csv" for "a.CSV.gz"."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_text(path: Path, options: Options) -> Iterator[Text]:
    """A file that starts with UTF-8's byte-order mark is UTF-8, whatever encoding the options name."""
    if is_compressed(path) and not options.predicting:
        for size in accumulate(map(len, _blocks(path))):  # so that a file past the limit takes no memory
            check_bytes(size)
    with _unpacking(path) as file:
        encoding = "utf-8" if file.peek(len(BOM_UTF8)).startswith(BOM_UTF8) else options.encoding.removesuffix("-sig")
        lines = _lines(file, path.name, encoding)
        opening = list(islice(lines, _OPENING_LINES if options.predicting else None))
        has_bom = bool(opening) and opening[0].startswith(BOM)
        if has_bom:
            opening[0] = opening[0].removeprefix(BOM)
        yield Text(opening, lines, BOM * has_bom, encoding)


def count_lines(path: Path) -> int:
    return sum(block.count(b"\n") for block in _blocks(path))


@contextmanager
def writing_text(path: Path, encoding: str = "utf-8") -> Iterator[IO[str]]:
    """A text file that is packed as its extension says. Line endings are written as they are given."""
    try:
        with _packing(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
            yield text
    except UnicodeEncodeError as error:
        raise IsoptError(
            f"The output is {encoding} text, as the input is, which has no {error.object[error.start]!r}: "
            "save the input as UTF-8, or give the output another extension, such as .xlsx."
        ) from None


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise IsoptError(f"The file unpacks past the limit of {MAX_FILE_BYTES:,} bytes: take a sample of it.")


def _lines(file: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    remedy = f"set {option('encoding')} to the file's own, such as cp1252 or utf-16"
    number = 0
    try:
        with io.TextIOWrapper(file, encoding, newline="") as text:
            for number, line in enumerate(text, 1):
                if "\0" in line:
                    raise IsoptError(f"Line {number} of {name} holds a NUL character: remove it, or {remedy}.")
                yield line
    except LookupError:
        raise IsoptError(f"Unknown encoding {encoding!r}: {remedy}.") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # it comes from a block of several lines
            number += error.object.count(b"\n", 0, error.start)
        raise IsoptError(f"Line {number + 1} of {name} is not {encoding} text: {remedy}.") from None


def _blocks(path: Path) -> Iterator[bytes]:
    with _unpacking(path) as file:
        while block := file.read(_BLOCK_BYTES):
            yield block


@contextmanager
def _unpacking(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive, path)) as member:
                yield member
        else:
            with _OPENERS.get(suffix, open)(path, "rb") as file:
                yield file
    except _UNPACKING_ERRORS as error:
        raise IsoptError(f"Cannot read {path} ({error}): check that it is a whole {suffix} file.") from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [member for member in archive.infolist() if not (member.is_dir() or "__MACOSX" in member.filename)]
    if len(members) != 1:
        raise IsoptError(f"{path.name} holds {len(members)} files: unpack it and name one.")
    return members[0]


@contextmanager
def _packing(path: Path) -> Iterator[Any]:
    if path.suffix.lower() == ".zip":
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(Path(final_name(path)).stem, "w", force_zip64=True) as member,
        ):
            yield member
    elif path.suffix.lower() == ".gz":
        with path.open("wb") as packed, gzip.GzipFile(final_name(path), "wb", fileobj=packed) as file:
            yield file
    else:
        with _OPENERS.get(path.suffix.lower(), open)(path, "wb") as file:
            yield file
