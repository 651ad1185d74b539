"""Splits, intervals, the comparison of a selection with all rows on held-out folds, and the verdict on it."""

from isopt.validation._folds import (
    N_FOLDS,
    Fold,
    FoldResult,
    FoldSelection,
    HeldOut,
    NoEstimate,
    cause_of,
    compare_on_folds,
    make_folds,
    no_estimate_on_failure,
)
from isopt.validation._in_time import fit_on_all_rows, score_all_rows, seconds_on_all_rows, training_scores
from isopt.validation._intervals import Comparison, Interval, compare, paired_interval, score_interval, widened_if_exact
from isopt.validation._splits import (
    Split,
    TimeSplit,
    cv_within,
    fold_splits,
    given_splits,
    holdout_splits,
    reusable,
    splits_of,
    warn_of_separated_copies,
    with_copies_grouped,
)
from isopt.validation._verdict import (
    Finding,
    GuardReport,
    SideEffect,
    Verdict,
    measure,
    selections_of,
    side_effects,
    with_baseline,
)
