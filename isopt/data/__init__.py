"""The training rows in memory: their encoding, target, weights and splits, and subsets of them."""

from isopt.data._cells import as_written, match_levels
from isopt.data._columns import Columns
from isopt.data._costs import check_costs, equal_costs
from isopt.data._encoding import Schema, as_frame, encode_labels, encode_numbers, has_fractions, take_rows
from isopt.data._frames import like, to_pandas
from isopt.data._per_row import (
    check_weights,
    fit_weighted,
    one_per_row,
    takes_weights,
    warn_of_reordering,
    weight_keyword,
)
from isopt.data._sampler import Sampler, check_selector, fill_requests, weights_argument
from isopt.data._splits import fold_numbers, folds, sample_rows, strata_of, stratified_order
from isopt.data._target import Target, looks_numeric
from isopt.data._training import TrainingSet, as_in_training
