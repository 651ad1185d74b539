"""Reading, encoding and writing tables."""

from isopt.tables._batches import Batch, read_batches, write_batches
from isopt.tables._formats import estimate_rows
from isopt.tables._read import checked_options, read_table
from isopt.tables._recipe import Recipe
from isopt.tables._source import Options, find_column, some
from isopt.tables._table import Table

__all__ = ["Table", "read_table"]
