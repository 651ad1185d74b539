"""Studies that repeat a selection on many splits: `evaluate` and `tune`."""

from isopt.study._evaluate import AsNumbers, Evaluation, evaluate
from isopt.study._trials import select_on_fold
from isopt.study._tune import Tuning, tune
from isopt.validation import TimeSplit

__all__ = ["Evaluation", "TimeSplit", "Tuning", "evaluate", "tune"]
