"""What every command that learns from a table does: check its outputs, read it, and say how it was read."""

import json
import sys
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from isopt.cli._messages import in_shell_words
from isopt.cli._options import Reading, Spelling, given, listed
from isopt.cli._paths import check_outputs
from isopt.cli._user_code import column_names, definitions


class Tables:
    """A command's tables and output files. It checks the paths and reads first, so that a mistake shows at once.

    Attributes
    ----------
    table, test : Table
        The training table, whose rows are indexed by their identifiers if it has any, and that of --test or None.
    per_row : dict
        The keywords of a selector's `fit`: `row_data`, and any `groups` and `sample_weight`.
    held_out : dict
        The keywords that hand the test table to the library.
    test_weights, times : array or None
        The test rows' weights, and each training row's place in time.
    python_lines : list of str
        Python code that reads the table as the command did, for the report.
    """

    def __init__(
        self,
        reading: Reading,
        outputs: Mapping[str, Path | None],
        *,
        numeric_target: bool | None,
        has_target: bool = True,
        weights: str | None = None,
        time_order: str | None = None,
        test: Path | None = None,
        code: Mapping[str, Path | None] | None = None,
        model_folder: Path | None = None,
    ) -> None:
        """`outputs` maps flags' names to paths. `code` maps words such as "solver" to files that the command reads."""
        inputs = {"table": reading.file, "test table": test, **(code or {})}
        check_outputs({f"--{name}": path for name, path in outputs.items()}, inputs, model_folder)
        self.outputs = {name: path.expanduser() for name, path in outputs.items() if path is not None}

        from isopt.tables import read_table

        keep = self._kept = listed(reading.keep)
        roles = [reading.id, reading.groups, weights, None if time_order in keep else time_order]
        how = given(
            target=reading.target,
            nominal=[*listed(reading.nominal), *filter(None, [reading.id, reading.groups])],  # so that 1.10 is not 1.1
            ignore=[*listed(reading.ignore), *filter(None, roles)],
            keep=keep,
            numeric_target=numeric_target,
            has_target=None if has_target else False,
            **{field.name: getattr(reading, field.name) for field in fields(Spelling)},
        )
        self.table = read_table(reading.file, **how)
        if "output" in self.outputs:
            self.table.check_output(self.outputs["output"])
        self.test = None if test is None else self.table.read_like(test)
        self.held_out: dict[str, Any] = {"X_test": self.test.X, "y_test": self.test.y} if self.test else {}
        self.test_weights = None
        if self.test and weights and (name := self._column(weights).name) in self.test.row_data:
            self.test_weights = self.test.weights(name)
        self.times = self.table.times(time_order) if time_order else None
        self.has_ids = self._index_by_identifiers(reading.id)
        self.per_row: dict[str, Any] = given(
            groups=self._column(reading.groups),
            row_data=self.table.row_data,
            sample_weight=self.table.weights(weights) if weights else None,
        )
        arguments = "".join(f", {name}={value!r}" for name, value in how.items() if value not in ([], ()))
        self.python_lines = [
            f"table = isopt.read_table({str(reading.file)!r}{arguments})",
            "X = table.X",
            "y = table.y",
            *([f"groups = table.row_data[{self._column(reading.groups).name!r}]"] if reading.groups else []),
            *([f"sample_weight = table.weights({weights!r})"] if weights else []),
            *([f"times = table.times({time_order!r})"] if time_order else []),
        ]

    def formulations(self, path: Path, *names: str) -> dict[str, Any]:
        """Those of these names that a user's file defines. An attribute that the file reads too gets a note."""
        from isopt.tables import find_column

        defined = definitions(path, *names)
        kept = {find_column(key, list(self.table.row_data)) for key in self._kept}
        for name in sorted(column_names(path, defined) & set(self.table.X) - kept):
            self.table.notes.append(
                f"Column {name!r} is named in {path.name} and is learnt from too, so new rows will need it: "
                "if it is for the formulation alone, name it in --ignore, and otherwise in --keep."
            )
        return defined

    def reading_notes(self) -> str:
        lines = self.table.summary().splitlines()
        if self.test:
            lines += [f"Test rows: {len(self.test.y):,} from {self.test.path.name}"]
            lines += [f"Note: {note}" for note in self.test.notes]
        return "\n".join(in_shell_words(line) if line.startswith("Note:") else line for line in lines)

    def write_rows(
        self, rows: Any, columns: dict[str, Any] | None = None, all_rows: bool = False, weights: Any = None
    ) -> list[str]:
        """Write the kept rows if --output was given, and return the lines that say so.

        `columns` have an entry for each row of the table, and `weights` one for each kept row.
        """
        if "output" not in self.outputs:
            return []
        import numpy as np
        import pandas as pd

        everything = np.arange(len(self.table.X))
        added = ({"kept": np.isin(everything, rows)} if all_rows else {}) | (columns or {})
        if weights is not None and all_rows:
            weights = np.bincount(rows, weights, minlength=len(everything))
        written = everything if all_rows else rows
        path = self.outputs["output"]
        self.table.write(path, written, columns=pd.DataFrame(added) if added else None, weights=weights)
        new_names = [*added, *([] if weights is None else ["weight"])]
        renamed = [
            f"The table has a column {name!r} already, so the new one has a number after its name."
            for name in new_names
            if name in self.table.row_data
        ]
        return [f"Wrote {len(written):,} rows to {path}", *renamed]

    def print_text(self, *paragraphs: str) -> None:
        print("\n\n".join(filter(None, [self.reading_notes(), *paragraphs])))

    def print_json(self, document: str, **more: Any) -> None:
        from isopt.storage import plain

        added = {"n_rows": len(self.table.X), "table": self.reading_notes()} | more
        print(json.dumps(json.loads(document) | plain(added)))

    def _column(self, key: str | None) -> Any:
        from isopt.tables import find_column

        facts = self.table.row_data
        return facts[find_column(key, list(facts))] if key else None

    def _index_by_identifiers(self, key: str | None) -> bool:
        """Index the rows by their identifiers, if there are any, so that explanations and reports can name them."""
        import pandas as pd

        identifiers = self._column(key) if key else self.table.row_ids
        if identifiers is None:
            return False
        for part in (self.table.X, self.table.y, self.table.row_data):
            if part is not None:
                part.index = pd.Index(identifiers.tolist())
        return True


def shows_progress() -> bool:
    return sys.stderr.isatty()
