"""A Parquet file that `isopt represent` reads through Dask, a partition at a time."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from isopt.cli._options import Reading, Spelling, given, listed
from isopt.cli._paths import check_outputs
from isopt.core import IsoptError

_MOST_CELLS = 5_000_000  # that are read into memory if Dask is installed


def is_large_parquet(path: Path) -> bool:
    """A file that cannot be opened is left to the usual reader, which says why."""
    if path.suffix.lower() not in (".parquet", ".pq") or not (find_spec("dask") and find_spec("pyarrow")):
        return False
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(path.expanduser())
    except (OSError, ValueError):
        return False
    return bool(metadata.num_rows * metadata.num_columns > _MOST_CELLS)


class LargeParquet:
    """Stands in for `Tables`. Each column is taken as the file types it, and none is guessed to be an identifier."""

    def __init__(
        self, reading: Reading, outputs: Mapping[str, Path | None], weights: str | None, code: Mapping[str, Path | None]
    ) -> None:
        import dask.dataframe as dd

        from isopt.tables import find_column

        check_outputs({f"--{name}": path for name, path in outputs.items()}, {"table": reading.file, **code}, None)
        if spelt := [field.name for field in fields(Spelling) if getattr(reading, field.name) is not None]:
            raise IsoptError(f"A Parquet file of this size is read as it is typed: leave out --{spelt[0]}.")
        self.outputs = {name: path.expanduser() for name, path in outputs.items() if path is not None}
        self._path = reading.file.expanduser()
        frame = dd.read_parquet(self._path, blocksize="64MiB", split_row_groups="adaptive", read={"pre_buffer": False})
        names = list(frame.columns)
        ignored = {find_column(key, names) for key in [*listed(reading.ignore), *filter(None, [reading.id])]}
        nominal = {find_column(key, names) for key in listed(reading.nominal)} - ignored
        self.frame = frame[[name for name in names if name not in ignored]].astype(dict.fromkeys(nominal, "category"))
        self.per_row = given(sample_weight=weights and find_column(weights, names))

    def one_partition_at_a_time(self) -> AbstractContextManager[Any]:
        """Dask's threads would each hold a partition, so that memory grew with the cores. DASK_SCHEDULER overrules."""
        import dask

        return dask.config.set(scheduler=dask.config.get("scheduler", "synchronous"))

    def reading_notes(self) -> str:
        return f"{self._path.name}: {len(self.frame.columns):,} columns in {self.frame.npartitions:,} partitions"

    def write_rows(self, rows: Any, weights: Any) -> list[str]:
        """Copy the kept rows to a small Parquet file, which the usual writer can turn into any format."""
        if "output" not in self.outputs:
            return []
        import pyarrow as pa
        from pyarrow import parquet

        from isopt.tables import read_table

        kept, first = [], 0
        with parquet.ParquetFile(self._path, pre_buffer=False) as file:
            for batch in file.iter_batches():
                kept.append(batch.take(rows[(rows >= first) & (rows < first + len(batch))] - first))
                first += len(batch)
        with TemporaryDirectory() as folder:
            parquet.write_table(pa.Table.from_batches(kept), copy := Path(folder, self._path.name))
            read_table(copy, has_target=False).write(self.outputs["output"], range(len(rows)), weights=weights)
        return [f"Wrote {len(rows):,} rows to {self.outputs['output']}"]
