"""One thread at a time builds, writes or solves a model.

Pyomo's loggers, temporary files and captured output are global, and HiGHS hangs when two Python threads solve at once.
"""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_LOCK = threading.RLock()

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def one_at_a_time(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    @functools.wraps(function)
    def locked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with _LOCK:
            return function(*args, **kwargs)

    return locked
