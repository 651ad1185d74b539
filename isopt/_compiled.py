"""The one way that isopt compiles a loop."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so joblib's threads run in parallel."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile into each caller: for the body of a hot loop, where a call would cost as much as the work."""
    return cast(Function, njit(inline="always", error_model="numpy")(function))
