"""The selectors, their settings, the guard and the result."""

from isopt.selection._assembly import make_method, make_objective, make_problem, make_solver, scale_of, search_rng
from isopt.selection._fitted import name_of
from isopt.selection._full_master import FullMaster, solve_full_master
from isopt.selection._generation import ColumnGeneration, Method, started_driver
from isopt.selection._parts import cause_of, limits_on_part
from isopt.selection._presets import preset_values
from isopt.selection._result import SelectionResult
from isopt.selection._selected_model import SelectedClassifier, SelectedRegressor
from isopt.selection._selector import ColumnGenerationSelector, fitted_of
from isopt.selection._settings import Settings, describe
from isopt.selection._verdict import fallen_recalls, is_slight, side_effects
