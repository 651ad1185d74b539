"""Parquet files, through the optional pyarrow."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Array, Ints
from isopt.tables._source import TEXT, Declared, Grid, Source, check_size


@dataclass
class ParquetSource(Source):
    format = "parquet"
    table: Any

    def copy_rows(self, path: Path, rows: Ints) -> None:
        from pyarrow import parquet

        parquet.write_table(self.table.take(rows), path)


def require_pyarrow() -> None:
    if not find_spec("pyarrow"):
        raise IsoptError("Parquet files need pyarrow: run pip install pyarrow.")


def read_parquet(path: Path) -> ParquetSource:
    require_pyarrow()
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, len(file.schema_arrow))
            table = file.read()
    except (OSError, pa.ArrowException) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise IsoptError(f"Cannot read {path} as Parquet ({reason}): export it again.") from error
    cells = np.empty(table.shape, TEXT)
    for j, column in enumerate(table.columns):
        cells[:, j] = _text(column)
    grid = Grid(table.column_names, cells, np.arange(1, len(cells) + 1), unit="row")
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    for j, field in enumerate(table.schema):
        grid.declared[j] = "not an input" if field.name in index else _declared(field.type)
    grid.target = max((j for j, name in enumerate(grid.names) if name not in index), default=-1)
    return ParquetSource(grid, "Parquet", ".", table)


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
