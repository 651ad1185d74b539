"""Ending a run early: at its time limit, on Ctrl-C, or when a callback asks."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(Exception):
    """Unwinds to the nearest `Clock.stoppable` block."""


class Clock:
    def __init__(self, limit: float | None = None) -> None:
        self._start = time.monotonic()
        self._limit = math.inf if limit is None else limit
        self.reason: str | None = None  # why the run must end, once it must

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(self._limit - self.elapsed, 0.0)

    def solver_limit(self, most: float = math.inf) -> float | None:
        """The seconds that one solve may take, or None for no limit."""
        seconds = min(max(self.remaining, 0.05), most)
        return None if seconds == math.inf else seconds

    def check(self) -> None:
        if self.reason is None and self.remaining == 0:
            self.reason = "time-limit"
        if self.reason is not None:
            raise Stopped

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """A block that ends quietly when the run must, and leaves what it had done so far."""
        try:
            yield
        except Stopped:
            pass
        except KeyboardInterrupt:
            self.reason = "interrupted"
