"""Reading, encoding and writing tables."""

from isopt.tables._read import read_table
from isopt.tables._table import Table

__all__ = ["Table", "read_table"]
