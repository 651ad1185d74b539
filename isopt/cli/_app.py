"""The `isopt` command: its subcommands, and how a run ends."""

import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from isopt import __version__
from isopt.cli._audit import audit
from isopt.cli._demo import demo
from isopt.cli._exact import exact
from isopt.cli._front import front
from isopt.cli._messages import in_shell_words, print_error
from isopt.cli._options import with_option_groups
from isopt.cli._predict import export, predict
from isopt.cli._represent import represent
from isopt.cli._scenarios import scenarios
from isopt.cli._select import select
from isopt.cli._solvers import solvers
from isopt.cli._studies import evaluate, tune
from isopt.cli._update import update
from isopt.core import IsoptError, termination_as_interrupt

_MISTAKE = 2
_INTERRUPTED = 130

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for _command in (
    demo,
    select,
    represent,
    scenarios,
    predict,
    update,
    export,
    audit,
    front,
    evaluate,
    tune,
    exact,
    solvers,
):
    app.command()(with_option_groups(_command))


@app.callback(invoke_without_command=True)
def _isopt(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Select the training rows from which a model learns best.

    Start with: isopt demo. Then, on a table of your own: isopt select table.csv --output kept.csv
    """
    if version or context.invoked_subcommand is None:
        print(f"isopt {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:  # Importing and compiling make millions of lasting objects, which need not be searched often.
        gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the console cannot show is spelt out
    try:
        with warnings.catch_warnings(), termination_as_interrupt():
            warnings.showwarning = lambda message, *_, **__: print_error(f"Warning: {message}")
            status = typer.main.get_command(app).main(words, prog_name="isopt", standalone_mode=False, obj=words)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "isopt")
        cause = error.format_message().rstrip(".").replace(". Did you", ": did you")
        print_error(f"Error: {cause}" if cause.endswith("?") else f"Error: {cause}; see '{command} --help'.")
        return _MISTAKE
    except IsoptError as error:
        print_error(f"Error: {in_shell_words(str(error))}")
        return _MISTAKE
    if status == _INTERRUPTED:
        print_error("Interrupted before there was a result.")
    return status or 0
