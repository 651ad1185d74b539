"""The selectors, their settings, the search that these describe, the guard and the result."""

from isopt.selection._assembly import SearchPlan, make_objective, plan_search
from isopt.selection._fitted import name_of
from isopt.selection._full_master import FullMaster, solve_full_master
from isopt.selection._result import SelectionResult, count_classes
from isopt.selection._search import ColumnGeneration, run_search, started_driver
from isopt.selection._selected_model import SelectedClassifier, SelectedRegressor
from isopt.selection._selector import ColumnGenerationSelector, fitted_of
from isopt.selection._settings import Settings, describe
from isopt.selection._words import EARLY_ENDINGS, constant_in_words, side_effect_sentences
