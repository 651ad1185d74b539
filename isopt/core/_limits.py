"""Sizes past which isopt refuses at once. docs/tables.md states them."""

MAX_CLASSES = 1_000
MAX_LEVELS = 10_000  # of one nominal attribute
MAX_CELLS = 500_000_000  # of a dense table: 4 GB of 64-bit numbers
MAX_FILE_BYTES = 2_000_000_000  # of a table's file, once unpacked
MAX_FILE_CELLS = 100_000_000  # of a table's file, whose cells are held as text too
MAX_FILE_COLUMNS = 50_000
MAX_DOCUMENT_DEPTH = 50  # of the lists and objects in a stored result, front or model
