"""Held-out comparison, parameter tuning and before-and-after diagnostics."""

from isopt.study._evaluate import evaluate
from isopt.study._evaluation import Evaluation
from isopt.study._tune import tune
from isopt.study._tuning import Tuning
from isopt.validation import TimeSplit

__all__ = ["Evaluation", "TimeSplit", "Tuning", "evaluate", "tune"]
