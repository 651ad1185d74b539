"""Printing for the shell: the library's messages with flags in place of parameters, and small tables."""

import re
import sys
import textwrap
from dataclasses import fields
from typing import Any

from isopt.cli._options import GoalOptions, MethodOptions

_OPTIONS = [field.name for field in (*fields(GoalOptions), *fields(MethodOptions))]
_FLAGS = {name: "--" + name.replace("_", "-") for name in _OPTIONS} | {
    **{"random_state": "--seed", "n_jobs": "--jobs", "n_splits": "--splits", "test_size": "--test-size"},
    **{"folds": "--folds", "choose_by": "--choose-by", "method": "--method", "tolerance": "--within"},
    **{"sample_weight": "--weights", "max_nodes": "--max-nodes", "gap": "--gap", "radius": "--radius"},
    **{"min_weight": "--min-weight", "max_weight": "--max-weight"},
}
_PHRASES = {
    " or False (--no-header)": " or --no-header",
    "pass row_data with": "give the table",
    "a higher soundness": "a higher --soundness",
    "calibrated_ corrects": "isopt predict corrects",
    "' or costs": "' or --costs",
    "setting costs": "setting --costs",
    "cv gives no split": "--time-order gives no split",
    "or other splits.": "or more distinct times.",
}
_PARTS = re.compile(
    rf"""
      (?<!\w)(?:'[^']*'|"[^"]*")                    # a user's own text stays as it is
    | `\w+`\ (?:to\ \w+\ )?\((?P<flag>--[\w-]+)\)   # `target` (--target)
    | (?<![\w/\\.-])(?P<name>{"|".join(_FLAGS)})(?![\w/\\-]|\.\w)(?P<equals>=)?
    """,
    re.VERBOSE,
)


def in_shell_words(message: str) -> str:
    """The message with flags where it names parameters."""

    def reworded(part: re.Match[str]) -> str:
        if not (name := part["name"]):
            return part["flag"] or part[0]
        if part["equals"]:
            return f"{_FLAGS[name]} "
        is_parameter = "_" in name or message.startswith(f"{name} must")  # "the master" is only a word
        return _FLAGS[name] if is_parameter else name

    for in_python, in_shell in _PHRASES.items():
        message = message.replace(in_python, in_shell)
    return _PARTS.sub(reworded, message)


def summary_of(result: Any) -> str:
    """A result's summary, whose verdict names flags."""
    _, _, figures = result.summary().partition("\n\n")
    return f"{textwrap.fill(in_shell_words(result.verdict()), 100, break_on_hyphens=False)}\n\n{figures}"


def print_error(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


def as_lines(frame: Any) -> str:
    """A few rows as an indented table, with shares in percent."""
    shares = {name: "{:.1%}".format for name in frame if "probability" in name}
    table = frame.to_string(index=False, formatters=shares, float_format="{:.6g}".format, max_colwidth=60)
    return textwrap.indent(table, "  ")
