"""How isopt compiles its loops, and keeps the wait on a first run short.

Numba's time goes into the wrapper by which Python calls a loop, into each kind of array that a loop allocates, into
counting references to arrays, and into optimising every callee again within each of its callers. So a loop takes the
narrowest decorator that serves it, and what only strings loops together stays in Python where it can.

                    Called from Python    Called from compiled code
    allocates       `compiled`            `inner`
    does not        `in_place`            `allocation_free`, or `inlined`
"""

import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import register_jitable

from isopt import __version__

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_FEW_COLUMNS = 32


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so joblib's threads run in parallel."""
    return _entry_point(function, _nrt=True)


def in_place(function: Function) -> Function:
    """Like `compiled`, for a loop that writes into the arrays that it is given, and neither makes nor returns one."""
    return _entry_point(function, _nrt=False)


def inner(function: Function) -> Function:
    """Compile only as part of a compiled caller. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(_nrt=True, **_OPTIONS)(function))


def allocation_free(function: Function) -> Function:
    """Like `inner`, for a loop that neither makes nor returns an array."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Copy the body into each compiled caller: for a hot loop's, where a call would cost as much as the work."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def for_batch(loop: Function, n_columns: int) -> Function:
    """Return a compiled loop over columns, or for a few its Python source, which calls the same compiled steps."""
    return loop if n_columns > _FEW_COLUMNS else getattr(loop, "py_func", loop)


class _Notice(event.Listener):
    """Says once in a process why it waits. Numba sends no event for a loop that it finds in its cache."""

    _has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self._has_spoken and started.data["dispatcher"].py_func.__module__.startswith("isopt."):
            self._has_spoken = True
            logging.getLogger("isopt").warning("Compiling what this task needs. Later runs will start sooner.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def _entry_point(function: Function, **options: bool) -> Function:
    # Numba names its cache files after the function, and by itself notices changes to that one source file only.
    function.__qualname__ += f"_{_cache_key(function.__module__)}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # No folder can be written to, as in a read-only container, so each process compiles anew.
        return cast(Function, njit(nogil=True, **_OPTIONS, **options)(function))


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
