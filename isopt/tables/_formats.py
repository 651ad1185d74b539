"""Which reader or writer a path gets, and what is checked before either starts."""

from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path

import pandas as pd

from isopt.core import IsoptError, unknown_choice
from isopt.storage import check_writable
from isopt.tables._arff import is_arff, read_arff
from isopt.tables._delimited import DelimitedSource, read_delimited, write_delimited
from isopt.tables._parquet import count_parquet_rows, read_parquet, require_pyarrow, write_parquet
from isopt.tables._source import Options, Piece, Source, option
from isopt.tables._text import check_bytes, count_lines, extension, is_compressed, open_text

_FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".tab": "delimited",
    ".txt": "delimited",
    ".data": "delimited",
    ".xlsx": "excel",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arff": "arff",
    ".dat": "arff",
}
_UNREAD = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".feather", ".pkl", ".tar"),
    *(".sav", ".dta", ".sas7bdat", ".rds", ".rda", ".rdata", ".xrff"),
}
_UCI = {".data", ".dat", ".test", ".trn", ".tst"}  # usually without a header


def read_source(path: Path, options: Options) -> Source:
    """The whole file."""
    [source] = read_sources(path, options)
    return source


def read_sources(path: Path, options: Options) -> Iterator[Source]:
    """The whole file as one source, or one for each batch of rows, as the options say."""
    _check_readable(path, options)
    kind = _input_format(path)
    if kind == "excel":
        from isopt.tables._excel import read_excel  # openpyxl is slow to load

        yield from read_excel(path, options)
    elif options.sheet is not None:
        raise IsoptError(f"{path.name} is not a workbook: leave out {option('sheet')}.")
    elif kind == "parquet":
        yield from read_parquet(path, options)
    else:
        with open_text(path, options) as text:
            if extension(path) == ".arff" or is_arff(text.opening):
                yield from read_arff(path, text, options)
            else:
                yield from read_delimited(text, options, usually_named=extension(path) not in _UCI)


def estimate_rows(path: Path) -> int:
    """About how many rows a file has, or 0 where that would take long or use up a pipe."""
    kind = _input_format(path)
    if kind == "excel" or not path.is_file():
        return 0
    return count_parquet_rows(path) if kind == "parquet" else count_lines(path)


def output_format(path: Path, origin: Path, source: Source) -> str | None:
    """The format to convert to, or None for the source's own."""
    suffix = extension(path)
    same = suffix in ("", extension(origin)) and suffix != ".xlsm"
    if not same and suffix not in _FORMATS:
        raise unknown_choice("output extension", suffix, _FORMATS)
    kind = source.format if same else _FORMATS[suffix]
    _check_compression(path, kind)
    if kind == "parquet":
        require_pyarrow()
    open_ended = kind in ("excel", "parquet") or suffix in (".txt", ".data")  # these fix no dialect
    return None if same or (kind == source.format and open_ended) else kind


def write_pieces(path: Path, origin: Path, pieces: Iterable[Piece]) -> None:
    """Write pieces of the file at `origin` one after another, in any format but ARFF."""
    pieces = iter(pieces)
    first = next(pieces)
    source = first.source
    conversion = output_format(path, origin, source)
    kind = conversion or source.format
    pieces = chain([first], pieces)
    if kind == "delimited":
        like = source if conversion is None and isinstance(source, DelimitedSource) else None
        write_delimited(path, pieces, "\t" if extension(path) in (".tsv", ".tab") else ",", like)
    elif kind == "parquet":
        write_parquet(path, pieces)
    elif kind == "excel":
        from isopt.tables._excel import write_excel

        write_excel(path, pieces)
    else:
        raise IsoptError("ARFF and KEEL declare all values before the first row: write a .csv, .xlsx or .parquet file.")


def _check_readable(path: Path, options: Options) -> None:
    try:
        if path.is_dir():
            raise IsoptError(f"{path} is a folder: name a table's file.")
        size = path.stat().st_size
    except FileNotFoundError:
        raise IsoptError(f"There is no file {path}: check its name and folder.") from None
    except OSError as error:
        raise IsoptError(f"Cannot read {path} ({error.strerror}): check its name and folder.") from None
    if not options.predicting:
        check_bytes(size)
    if extension(path) in _UNREAD:
        raise IsoptError(f"isopt does not read {extension(path)} files: save the table as .csv, .xlsx or .parquet.")
    _check_compression(path, _input_format(path))


def _input_format(path: Path) -> str | None:
    return "excel" if extension(path) == ".xlsm" else _FORMATS.get(extension(path))


def _check_compression(path: Path, kind: str | None) -> None:
    if kind in ("excel", "parquet") and is_compressed(path):
        raise IsoptError(f"Only text formats can be compressed: use {path.stem}, without {path.suffix}.")


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    check_writable(path)
    if path.exists() and any(read.exists() and path.samefile(read) for read in inputs):
        raise IsoptError(f"Writing {path} would overwrite the input: choose another path.")


def with_free_names(added: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """New columns under names that the file does not have: a second `prediction` is `prediction_2`."""
    taken = set(names)
    free = []
    for name in map(str, added):
        numbered = (f"{name}_{number}" for number in count(2))
        free.append(next(other for other in numbered if other not in taken) if name in taken else name)
        taken.add(free[-1])
    return added.set_axis(free, axis=1)
