"""The selectors, their settings, the search that these describe, the guard and the result."""

from isopt.selection._assembly import SearchPlan, make_objective, plan_search
from isopt.selection._fitted import name_of
from isopt.selection._full_master import FullMaster, solve_full_master
from isopt.selection._result import (
    EARLY_ENDINGS,
    SelectionResult,
    constant_in_words,
    count_classes,
    side_effect_sentences,
)
from isopt.selection._search import ColumnGeneration, run_search, started_driver
from isopt.selection._selected_model import SelectedClassifier, SelectedRegressor
from isopt.selection._selector import ColumnGenerationSelector, fitted_of
from isopt.selection._settings import Settings, describe
