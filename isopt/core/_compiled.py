"""The one way that isopt compiles a loop."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from isopt import __version__

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so joblib's threads run in parallel."""
    # Numba names its cache files after the function, and by itself notices changes to that one source file only.
    function.__qualname__ += f"_{_cache_key(function.__module__)}"
    try:
        return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # No folder can be written to, as in a read-only container, so each process compiles anew.
        return cast(Function, njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile into each caller: for the body of a hot loop, where a call would cost as much as the work."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))


@functools.cache
def _cache_key(module_name: str) -> str:
    """Digest all that a module's machine code depends on: the version, its source, and what it imports from isopt.

    So an upgrade never runs old code, and an edit in a checkout recompiles only the loops that it can affect.
    """
    digest = hashlib.sha256(__version__.encode())
    modules = [module_name]
    for name in modules:  # The list grows as imports are found.
        digest.update(Path(inspect.getfile(sys.modules[name])).read_bytes())
        for value in list(vars(sys.modules[name]).values()):
            if _is_constant(value):
                digest.update(repr(value).encode())
            elif (home := _home_of(value)).startswith("isopt.") and home not in modules:
                modules.append(home)
    return digest.hexdigest()[:12]


def _is_constant(value: Any) -> bool:
    """Whether Numba would freeze this global into the machine code."""
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, Number | np.ndarray)


def _home_of(value: Any) -> str:
    """The name of the module that defines this global, or "" for a class that compiled code cannot use."""
    if inspect.ismodule(value):
        return value.__name__
    if inspect.isclass(value) and not issubclass(value, tuple):
        return ""
    return getattr(value, "__module__", None) or ""
