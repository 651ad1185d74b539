"""Splits, intervals, and the comparison of a selection with all rows on held-out folds."""

from isopt.validation._copies import warn_of_separated_copies, with_copies_grouped
from isopt.validation._cv import Split, TimeSplit, cv_within, reusable, splits_of
from isopt.validation._guard_report import Comparison, FoldRows, GuardReport, compare, fold_rows_of, measure, not_exact
from isopt.validation._intervals import Interval, change_interval, paired_interval, score_interval
