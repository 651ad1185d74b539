"""The errors that a user can cause and mend. Each message is one sentence: the cause and the remedy."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import Any


class IsoptError(ValueError):
    """A mistake in the data or the settings."""


class SolverError(IsoptError):
    """A solver is missing, refused the model or did not finish."""


class InfeasibleError(IsoptError):
    """No selection satisfies the constraints."""


def unknown_choice(what: str, value: object, choices: Iterable[object], limit: int = 12) -> IsoptError:
    """The error for a misspelt name: it offers the nearest choice, or else lists them."""
    names = [str(choice) for choice in choices]
    by_folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(str(value).casefold(), by_folded, n=1):
        return IsoptError(f"Unknown {what} {value!r}: did you mean {by_folded[close[0]]!r}?")
    listed = ", ".join(map(repr, names[:limit])) + (", ..." if len(names) > limit else "")
    return IsoptError(f"Unknown {what} {value!r}: choose from {listed}.")


def some(names: Sequence[Any], limit: int = 8, spell: Callable[[Any], str] = str) -> str:
    """The first few names for a message, and how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(spell, names[:limit])) + more
