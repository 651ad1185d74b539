"""`--report`: what the shell knows of a run, handed to `write_report`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from isopt.cli._options import listed
from isopt.cli._tables import Tables
from isopt.core import IsoptError


class Reporter:
    """Writes the report of --report. It is made before the search, so that a mistake in --errors-by shows at once."""

    def __init__(self, tables: Tables, errors_by: list[str] | None, words: list[str], seed: int) -> None:
        """`words` is the command line."""
        if errors_by and "report" not in tables.outputs:
            raise IsoptError("--errors-by adds to the report: give --report too.")
        self._tables = tables
        self._group_columns = _group_columns(tables, listed(errors_by)) if errors_by else None
        has_seed = any(word.partition("=")[0] == "--seed" for word in words)
        self._command = shlex.join(["isopt", *words, *([] if has_seed else ["--seed", str(seed)])])

    def write(self, result: Any, from_files: Mapping[str, Path], point: Any = None) -> list[str]:
        """Write the report if it was asked for, and say so. `from_files` are the arguments that users' files define."""
        tables = self._tables
        if "report" not in tables.outputs:
            return []
        from isopt.report import write_report

        path = tables.outputs["report"]
        with redirect_stdout(sys.stderr):  # a user's formulation may print when it is cross-validated
            write_report(
                path,
                result,
                tables.table.X,
                tables.table.y,
                **tables.held_out,
                **tables.per_row,
                sample_weight_test=tables.test_weights,
                point=point,
                errors_by=self._group_columns,
                title=tables.table.path.name,
                notes=tables.reading_notes(),
                command=self._command,
                setup=_setup(tables, from_files),
            )
        return [f"Wrote the report to {path}"]


def _group_columns(tables: Tables, keys: list[str]) -> Any:
    """The columns that --errors-by names, from the test table if there is one."""
    from isopt.tables import find_column

    judged = tables.test or tables.table
    columns = judged.row_data.copy()
    columns[list(judged.X)] = judged.X
    return columns[list(dict.fromkeys(find_column(key, list(columns)) for key in keys))]


def _setup(tables: Tables, from_files: Mapping[str, Path]) -> str:
    """Python code that reads the table and runs the user's files as the command did."""
    lines = list(tables.python_lines)
    if from_files:
        lines.insert(0, "import runpy\n")
        lines.append("row_data = table.row_data")
        lines += [f"{name} = runpy.run_path({str(path)!r})[{name!r}]" for name, path in from_files.items()]
    return "\n".join(lines)
