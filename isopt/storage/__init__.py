"""Versioned JSON documents, and files that are written whole or not at all."""

from isopt.storage._documents import (
    Count,
    Document,
    Format,
    NonNegative,
    Number,
    PositiveCount,
    Scalar,
    convert,
    from_json,
    or_nan,
    plain,
    require,
    stored_frame,
    to_json,
)
from isopt.storage._files import atomic_path, check_writable, final_name, write_text
