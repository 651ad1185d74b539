"""Progress on standard error, apart from the algorithms that report it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

Report = Callable[[str, int, int], None]  # what is under way, steps done, steps at most


def silent(text: str, done: int, total: int) -> None:
    """Report nothing."""


@contextmanager
def progress(verbose: bool | int) -> Iterator[Report]:
    """A bar that redraws itself on a terminal, and plain lines elsewhere."""
    if not verbose:
        yield silent
    elif not sys.stderr.isatty():
        yield lambda text, done, total: print(f"{text} [{done}/{total}]", file=sys.stderr)
    else:
        parts = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("Starting", total=None)
            yield lambda text, done, total: bar.update(task, description=text, completed=done, total=total + 0.01)
