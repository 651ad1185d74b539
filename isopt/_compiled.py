"""The one way that isopt compiles a loop."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. The GIL is released, so joblib's threads run in parallel."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
