"""Reading users' files as tables, and writing rows back."""

from isopt.tables._formats import estimate_rows
from isopt.tables._recipe import Recipe, RowBatch, read_batches, write_batches
from isopt.tables._source import find_column
from isopt.tables._table import Table, read_table

__all__ = ["Table", "read_table"]
