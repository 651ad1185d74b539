"""The lock has moved to `_protocol`."""

from isopt.solvers._protocol import one_at_a_time

__all__ = ["one_at_a_time"]
