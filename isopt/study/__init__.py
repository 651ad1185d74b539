"""Held-out comparison, parameter tuning and before-and-after diagnostics."""

from isopt.study._evaluate import Evaluation, evaluate
from isopt.study._tune import Tuning, tune

__all__ = ["Evaluation", "Tuning", "evaluate", "tune"]
