"""Versioned JSON documents, and files that are written whole or not at all."""

from isopt.storage._documents import Document, Format, from_json, plain, to_json
from isopt.storage._fields import Fields
from isopt.storage._files import atomic_path, check_writable, final_name, write_text
