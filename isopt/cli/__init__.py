"""The command line. Its modules import the library only inside functions, so that `--help` appears at once."""

from isopt.cli._app import main

__all__ = ["main"]
