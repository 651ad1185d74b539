"""What every command that reads a table does with the shared options."""

from __future__ import annotations

import csv
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isopt._errors import IsoptError
from isopt.cli._cluster import on_cluster
from isopt.cli._messages import in_shell_words
from isopt.cli._options import Goal, Method, Reading, Running, number_or_text
from isopt.cli._paths import check_outputs
from isopt.cli._user_code import blaming, definitions

if TYPE_CHECKING:
    from isopt.colgen import ColumnGenerationSelector


class Job:
    """Making one checks every output path and reads the tables, so that mistakes show before the long run."""

    def __init__(
        self,
        reading: Reading,
        goal: Goal,
        running: Running,
        method: Method | None = None,
        *,
        test: Path | None = None,
        model_folder: Path | None = None,
        **outputs: Path | None,
    ) -> None:
        self._goal, self._running, self._method = goal, running, method or Method()
        self._outputs = {name: path.expanduser() for name, path in outputs.items() if path is not None}
        is_file = running.solver.lower().endswith((".py", ".toml"))
        self._code = {"formulation": self._method.formulation, "solver": Path(running.solver) if is_file else None}
        inputs = {"table": reading.file, "test table": test} | self._code
        check_outputs({f"--{name}": path for name, path in outputs.items()}, inputs, model_folder)

        from isopt.tables._read import find_column, read_table

        lists: dict[str, Any] = {name: _columns(getattr(reading, name)) for name in ("nominal", "ignore", "keep")}
        lists["ignore"] += [reading.groups] if reading.groups else []
        options = {name: value for name, value in asdict(reading).items() if name not in ("file", "groups")}
        self.table = read_table(reading.file, **options | lists)
        if "output" in self._outputs:
            self.table.check_output(self._outputs["output"])
        self.test = None if test is None else self.table.read_like(test)

        facts = self.table.row_data
        groups = facts[find_column(reading.groups, list(facts))] if reading.groups else None
        self.per_row: dict[str, Any] = {"groups": groups, "row_data": facts}
        self.held_out: dict[str, Any] = {"X_test": self.test.X, "y_test": self.test.y} if self.test else {}
        self.verbose = sys.stderr.isatty() and not running.solver_log

    def parameters(self) -> dict[str, Any]:
        """The library's parameters that selections and fronts share."""
        goal, running = self._goal, self._running
        return asdict(goal) | {
            "max_size": goal.max_size and number_or_text(goal.max_size),
            "solver": _solver(running),
            "n_jobs": running.jobs,
            "random_state": running.seed,
            "verbose": self.verbose,
        }

    def selector(self, **overrides: Any) -> ColumnGenerationSelector:
        from isopt.colgen import ColumnGenerationSelector

        method = asdict(self._method)
        method["column_size"] = method["column_size"] and number_or_text(method["column_size"])
        if path := method.pop("formulation"):
            formulation = definitions(path, "master", "price_out")
            if "master" in formulation and method["master"]:
                raise IsoptError(f"{path} defines a master of its own: leave out --master.")
            method |= formulation
        return ColumnGenerationSelector(**self.parameters() | method | overrides)

    @contextmanager
    def working(self) -> Iterator[None]:
        """The block of the long run. What Pyomo or a user's file prints there stays out of the results."""
        with (
            on_cluster(self._running.scheduler),
            blaming(*filter(None, self._code.values())),
            redirect_stdout(sys.stderr),
        ):
            yield

    def reading_notes(self) -> str:
        lines = self.table.summary().splitlines()
        if self.test:
            lines += [f"Test rows: {len(self.test.y):,} from {self.test.path.name}"]
            lines += [f"Note: {note}" for note in self.test.notes]
        return "\n".join(in_shell_words(line) if line.startswith("Note:") else line for line in lines)

    def save(self, result: Any, rows: Any, words: list[str]) -> list[str]:
        """Write the rows and the report, where they were asked for, and say so. `words` is the command line."""
        written = []
        if path := self._outputs.get("output"):
            self.table.write(path, rows)
            written.append(f"Wrote {len(rows):,} rows to {path}")
        if path := self._outputs.get("report"):
            from isopt.report import write_report

            has_seed = any(word.partition("=")[0] == "--seed" for word in words)
            command = shlex.join(["isopt", *words, *([] if has_seed else ["--seed", str(self._running.seed)])])
            details = {"title": self.table.path.name, "notes": self.reading_notes(), "command": command}
            write_report(path, result, self.table.X, self.table.y, **self.held_out, **details)
            written.append(f"Wrote the report to {path}")
        return written

    def print_text(self, *paragraphs: str) -> None:
        print("\n\n".join(filter(None, [self.reading_notes(), *paragraphs])))

    def print_json(self, document: str, **more: Any) -> None:
        from isopt._documents import _plain

        added = {"n_rows": len(self.table.y), "table": self.reading_notes()} | more
        print(json.dumps(json.loads(document) | _plain(added)))


def _columns(values: list[str] | None) -> list[str]:
    """Each value is a list with commas, in which a name that holds one goes in double quotes."""
    return [name for line in csv.reader(values or [], skipinitialspace=True) for name in line]


def assignments(flag: str, values: list[str] | None) -> dict[str, str]:
    pairs = [value.partition("=") for value in values or []]
    for name, equals, value in pairs:
        if not (name and value):
            raise IsoptError(f"{flag} takes NAME=VALUE, not {name + equals + value!r}.")
    return {name: value for name, _, value in pairs}


def _solver(running: Running) -> Any:
    from isopt.solvers import get_solver

    options = assignments("--solver-option", running.solver_option)
    is_plain = not (options or running.solver_log)
    if not running.solver.lower().endswith(".py"):
        native = {name: number_or_text(value) for name, value in options.items()}
        solver = get_solver(running.solver, native, running.solver_log)
        return running.solver if is_plain and not running.solver.lower().endswith(".toml") else solver
    if not is_plain:
        raise IsoptError(f"--solver-option and --solver-log do not reach {running.solver}: set them in that file.")
    solver = definitions(Path(running.solver), "solver")["solver"]
    if isinstance(solver, type) or not hasattr(solver, "solve"):
        raise IsoptError(f"In {running.solver}, 'solver' must be an object with a solve() method.")
    return solver
