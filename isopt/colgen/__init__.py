"""Column generation: a driver for any kind of column, and the Protocols of what you can replace.

The modules here know no classifier. The names for subsets of training rows load from their homes on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isopt.colgen._bound import Bound
from isopt.colgen._branching import BranchAndPrice, Brancher
from isopt.colgen._certificate import Certificate, Progress
from isopt.colgen._driver import Driver, Step, Stopping
from isopt.colgen._master import MasterSolution, RestrictedMaster
from isopt.colgen._pricer import Pricer, PricingContext
from isopt.colgen._problem import Batch, Problem
from isopt.colgen._store import ColumnStore
from isopt.data._columns import Columns

if TYPE_CHECKING:
    from isopt.selection._full_master import FullMaster, solve_full_master
    from isopt.selection._guard_report import GuardReport
    from isopt.selection._result import SelectionResult
    from isopt.selection._selected_model import SelectedClassifier, SelectedRegressor
    from isopt.selection._selector import ColumnGenerationSelector
    from isopt.subsets._committee import Committee
    from isopt.subsets._generation import ColumnGeneration
    from isopt.subsets._initial import RandomColumns
    from isopt.subsets._pricing import Pricing
    from isopt.subsets._round import Round
    from isopt.subsets._search import Search
    from isopt.subsets._steps import Combination, InitialColumns, Pool, Ranking

__all__ = [
    "Batch",
    "Bound",
    "BranchAndPrice",
    "Brancher",
    "Certificate",
    "ColumnGeneration",
    "ColumnGenerationSelector",
    "ColumnStore",
    "Columns",
    "Combination",
    "Committee",
    "Driver",
    "FullMaster",
    "GuardReport",
    "InitialColumns",
    "MasterSolution",
    "Pool",
    "Pricer",
    "Pricing",
    "PricingContext",
    "Problem",
    "Progress",
    "RandomColumns",
    "Ranking",
    "RestrictedMaster",
    "Round",
    "Search",
    "SelectedClassifier",
    "SelectedRegressor",
    "SelectionResult",
    "Step",
    "Stopping",
    "solve_full_master",
]

_HOMES = {
    "selection._full_master": ("FullMaster", "solve_full_master"),
    "selection._guard_report": ("GuardReport",),
    "selection._result": ("SelectionResult",),
    "selection._selected_model": ("SelectedClassifier", "SelectedRegressor"),
    "selection._selector": ("ColumnGenerationSelector",),
    "subsets._committee": ("Committee",),
    "subsets._generation": ("ColumnGeneration",),
    "subsets._initial": ("RandomColumns",),
    "subsets._pricing": ("Pricing",),
    "subsets._round": ("Round",),
    "subsets._search": ("Search",),
    "subsets._steps": ("Combination", "InitialColumns", "Pool", "Ranking"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"isopt.{home}"), name)
    raise AttributeError(f"module 'isopt.colgen' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
