"""Column generation: the selector, its driver, and the Protocols of the steps that you can replace."""

from isopt.colgen._driver import ColumnGeneration
from isopt.colgen._full_master import FullMaster, solve_full_master
from isopt.colgen._guard import GuardReport
from isopt.colgen._initial import RandomColumns
from isopt.colgen._pricing import Pricing
from isopt.colgen._result import SelectionResult
from isopt.colgen._round import Round
from isopt.colgen._search import Search
from isopt.colgen._selected_classifier import SelectedClassifier
from isopt.colgen._selector import ColumnGenerationSelector
from isopt.colgen._steps import Combination, InitialColumns, Pool, Ranking
from isopt.data._columns import Columns

__all__ = [
    "ColumnGeneration",
    "ColumnGenerationSelector",
    "Columns",
    "Combination",
    "FullMaster",
    "GuardReport",
    "InitialColumns",
    "Pool",
    "Pricing",
    "RandomColumns",
    "Ranking",
    "Round",
    "Search",
    "SelectedClassifier",
    "SelectionResult",
    "solve_full_master",
]
