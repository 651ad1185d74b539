"""Parquet files, through the optional pyarrow."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from isopt.core import Array, Ints, IsoptError
from isopt.tables._source import TEXT, Declared, Grid, Options, Piece, Source, check_size

_UNNAMED_INDEX = "__index_level_0__"  # pandas' own name for it


@dataclass
class ParquetSource(Source):
    format = "parquet"
    table: Any

    def copy_rows(self, path: Path, rows: Ints) -> None:
        from pyarrow import parquet

        parquet.write_table(self.take(rows), path)

    def take(self, rows: Ints) -> Any:
        """These rows with the file's own types, and under the names that pandas gives them."""
        if np.array_equal(rows, np.arange(len(self.table))):
            return self.table
        import pyarrow as pa

        table = _with_index_column(self.table, first_row=0)
        try:
            return table.take(rows)
        except pa.ArrowNotImplementedError:  # Arrow can slice string views, but not take from them
            return pa.concat_tables([table.slice(0, 0), *(table.slice(row, 1) for row in rows)]).combine_chunks()


def require_pyarrow() -> None:
    if not find_spec("pyarrow"):
        raise IsoptError("Parquet files need pyarrow: run pip install pyarrow.")


def read_parquet(path: Path, options: Options) -> Iterator[ParquetSource]:
    with _opened(path) as file:
        import pyarrow as pa

        n_columns = len(file.schema_arrow)
        batch_rows = options.batch_rows(n_columns)
        check_size(batch_rows or file.metadata.num_rows, n_columns)
        if batch_rows and file.metadata.num_rows:
            tables: Iterable[Any] = (pa.Table.from_batches([batch]) for batch in file.iter_batches(batch_rows))
        else:
            tables = [file.read()]
        categories = _categories(file)
        first_row = 0
        for table in tables:
            table = table.replace_schema_metadata(file.schema_arrow.metadata)
            if _index_says_more_than_position(table):
                table = _with_index_column(table, first_row)
            yield ParquetSource(_grid(table, first_row, categories), "Parquet", table)
            first_row += len(table)


def count_parquet_rows(path: Path) -> int:
    with _opened(path) as file:
        return file.metadata.num_rows


def write_parquet(path: Path, pieces: Iterable[Piece]) -> None:
    from pyarrow import parquet

    with ExitStack() as stack:
        writer = None
        for table in map(_arrow, pieces):
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    require_pyarrow()
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            yield file
    except (OSError, pa.ArrowException, json.JSONDecodeError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise IsoptError(f"Cannot read {path} as Parquet ({reason}): export it again.") from error


def _grid(table: Any, first_row: int, categories: set[str]) -> Grid:
    cells = np.empty(table.shape, TEXT)
    for j, column in enumerate(table.columns):
        cells[:, j] = _text(column)
    grid = Grid(table.column_names, cells, first_row + np.arange(1, len(cells) + 1), unit="row", decimal=".")
    described = table.schema.pandas_metadata or {}
    index = described.get("index_columns", [])
    periods = {name for name, column in _pandas_columns(table.schema) if column["numpy_type"].startswith("period")}
    for j, field in enumerate(table.schema):
        declared = "date" if field.name in periods else _declared(field.type)
        if declared == "numeric" and field.name in categories:
            declared = "nominal"
        grid.declared.setdefault(j, "row names" if field.name in index else declared)
    grid.target = max((j for j, name in enumerate(grid.names) if name not in index), default=-1)
    return grid


def _pandas_columns(schema: Any) -> list[tuple[str, dict[str, Any]]]:
    columns = (schema.pandas_metadata or {}).get("columns", [])
    return [(column.get("field_name", column["name"]), column) for column in columns]


def _categories(file: Any) -> set[str]:
    """The columns that were saved as categories. pyarrow restores only those of text by itself."""
    import pyarrow as pa

    names = {name for name, column in _pandas_columns(file.schema_arrow) if column["pandas_type"] == "categorical"}
    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
        names |= {field.name for field in schema if pa.types.is_dictionary(field.type)}
    return names


def _range_index(table: Any) -> dict[str, Any] | None:
    """pandas saves an evenly spaced index as its start and step, and not as a column."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return index[0] if len(index) == 1 and isinstance(index[0], dict) else None


def _index_says_more_than_position(table: Any) -> bool:
    index = _range_index(table)
    return index is not None and (index["name"], index["start"], index["step"]) != (None, 0, 1)


def _with_index_column(table: Any, first_row: int) -> Any:
    if (index := _range_index(table)) is None:
        return table
    name = index["name"]
    field = name if isinstance(name, str) and name not in table.column_names else _UNNAMED_INDEX
    values = index["start"] + index["step"] * np.arange(first_row, first_row + len(table))
    described = table.schema.pandas_metadata
    described["index_columns"] = [field]
    described["columns"].append(
        {"name": name, "field_name": field, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    )
    metadata = table.schema.metadata | {b"pandas": json.dumps(described)}
    return table.append_column(field, [values]).replace_schema_metadata(metadata)


def _declared(kind: Any) -> Declared:
    from pyarrow import types

    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return "numeric"
    if types.is_temporal(kind):
        return "date"
    return "free text" if types.is_nested(kind) else "nominal"


def _text(column: Any) -> Array:
    import pyarrow as pa

    try:
        text = column.cast(pa.large_string()).fill_null("").to_numpy()
    except pa.ArrowException:  # lists, records and bytes
        text = np.array(["" if value is None else str(value) for value in column.to_pylist()], object)
    return np.where(text == "nan", "", text) if pa.types.is_floating(column.type) else text


def _arrow(piece: Piece) -> Any:
    import pyarrow as pa

    if not isinstance(piece.source, ParquetSource):
        return pa.table({name: _array(column) for name, column in piece.frame().items()})
    table = piece.source.take(piece.rows)
    for name, column in piece.added.items():
        table = table.append_column(name, _array(column))
    return table


def _array(column: pd.Series) -> Any:
    """Text is text even in a batch that has none of it, so that all batches agree."""
    import pyarrow as pa

    if column.dtype.kind in "iufb":
        return pa.array(column)
    return pa.array(column.astype("string").astype(object), pa.string(), from_pandas=True)
