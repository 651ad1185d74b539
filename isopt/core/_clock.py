"""Ending a run early: at its time limit, on Ctrl-C or a request to terminate, or when a callback asks."""

from __future__ import annotations

import math
import multiprocessing
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(Exception):
    """Unwinds to the nearest `Clock.stoppable` block."""


class Clock:
    """Threads may share one: a reason that any of them sets stops them all at their next `check`."""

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

    def with_grace(self, seconds: float) -> Clock:
        """A new clock for winding up, which runs out that much later than this one, or from now if this has stopped."""
        return Clock(seconds if self.reason else self.remaining + seconds)

    def check(self, needed: float = 0.0) -> None:
        """Raise `Stopped` if the run must end, or if the seconds that the next step needs are not left."""
        if self.reason is None and self.remaining <= needed:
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


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Within this block, SIGTERM raises KeyboardInterrupt as Ctrl-C does.

    Only the main thread can handle a signal, and a pool's worker must end when its parent terminates it.
    """
    previous = signal.getsignal(signal.SIGTERM)  # None if it was set outside Python, and so cannot be put back
    is_worker = threading.current_thread() is not threading.main_thread() or multiprocessing.current_process().daemon
    if is_worker or previous is None:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
