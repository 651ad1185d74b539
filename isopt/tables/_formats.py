"""Which reader or writer a path gets."""

from pathlib import Path

import numpy as np
import pandas as pd

from isopt._errors import IsoptError, unknown_choice
from isopt._types import Ints
from isopt.tables._arff import is_arff, read_arff, write_arff
from isopt.tables._delimited import read_delimited, write_delimited
from isopt.tables._numbers import too_long, zero_padded
from isopt.tables._parquet import read_parquet, require_pyarrow
from isopt.tables._source import Grid, Options, Source, option
from isopt.tables._text import check_bytes, extension, is_compressed, read_lines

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
_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".feather", ".pkl", ".sav", ".dta", ".tar"}
_UCI = {".data", ".dat", ".test", ".trn", ".tst"}  # usually without a header


def read_source(path: Path, options: Options) -> Source:
    suffix = extension(path)
    try:
        if path.is_dir():
            raise IsoptError(f"{path} is a folder: name a table's file.")
        check_bytes(path.stat().st_size)
    except FileNotFoundError:
        raise IsoptError(f"There is no file {path}: check its name and folder.") from None
    except OSError as error:
        raise IsoptError(f"Cannot read {path} ({error.strerror}): check its name and folder.") from None
    if suffix in _UNREAD:
        raise IsoptError(f"isopt does not read {suffix} files: save the table as .csv, .xlsx or .parquet.")
    kind = "excel" if suffix == ".xlsm" else _FORMATS.get(suffix)
    _check_compression(path, kind)
    if kind == "excel":
        from isopt.tables._excel import read_excel  # openpyxl is slow to load

        return read_excel(path, options)
    if options.sheet is not None:
        raise IsoptError(f"{path.name} is not a workbook: leave out {option('sheet')}.")
    if kind == "parquet":
        return read_parquet(path)
    lines, bom = read_lines(path, options.encoding)
    if suffix == ".arff" or is_arff(lines):
        return read_arff(lines, bom, options.encoding)
    return read_delimited(lines, bom, options, usually_named=suffix not in _UCI)


def output_format(path: Path, origin: Path, source: Source) -> str | None:
    """The format to convert to, or None to copy the source's own rows."""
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


def convert(path: Path, kind: str, grid: Grid, typed: pd.DataFrame, target: str, rows: Ints) -> None:
    """Write these rows in a format other than their own."""
    if kind == "delimited":
        write_delimited(path, grid, rows, "\t" if extension(path) in (".tsv", ".tab") else ",")
        return
    frame = pd.DataFrame({name: _faithful(grid, j, typed[name]) for j, name in enumerate(grid.names)})
    if kind == "arff":
        write_arff(path, frame, rows, target, keel=extension(path) == ".dat")
    elif kind == "parquet":
        frame.iloc[rows].to_parquet(path, index=False)
    else:
        from isopt.tables._excel import write_excel

        kept = frame.iloc[rows].astype(object)
        values = [grid.names] * any(grid.named) + kept.where(kept.notna(), None).to_numpy().tolist()
        write_excel(path, [[(value, "General") for value in row] for row in values])


def _faithful(grid: Grid, j: int, typed: pd.Series) -> pd.Series:
    """A column as numbers where that loses nothing, and otherwise as it was spelt."""
    text = np.strings.strip(grid.cells[:, j])
    if typed.dtype.kind in "if" and not (zero_padded(text) | too_long(text)).any():
        return typed
    return pd.Series(grid.cells[:, j].astype(object), dtype=object).mask(typed.isna())


def _check_compression(path: Path, kind: str | None) -> None:
    if kind in ("excel", "parquet") and is_compressed(path):
        raise IsoptError(f"Only text formats can be compressed: use {path.stem}, without {path.suffix}.")
