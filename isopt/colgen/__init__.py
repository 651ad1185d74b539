"""Column generation: a driver for any kind of column, with its bounds and branching. It knows no classifier."""

from importlib import import_module
from typing import Any

from isopt.colgen._branching import BranchAndPrice, Brancher
from isopt.colgen._certificate import Certificate, Certifier, Progress
from isopt.colgen._driver import Driver, Step, Stopping
from isopt.colgen._master import MasterSolution, RestrictedMaster, objective_of, rows_of
from isopt.colgen._pricer import Bound, Pricer, PricingContext
from isopt.colgen._problem import Batch, ColumnStore, Problem
from isopt.colgen.decomposition import Decomposition, DecompositionRound, decompose
from isopt.data import Columns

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
    "Decomposition",
    "DecompositionRound",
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
    "SubsetContext",
    "Trace",
    "decompose",
    "solve_full_master",
]

# These names were released here, and belong to packages that build on this one. They load on first use.
_RELEASED_HERE = {
    "pricing": ("Pool", "Pricing"),
    "selection": (
        "ColumnGeneration",
        "ColumnGenerationSelector",
        "FullMaster",
        "SelectedClassifier",
        "SelectedRegressor",
        "SelectionResult",
        "solve_full_master",
    ),
    "subsets": (
        "Combination",
        "Committee",
        "InitialColumns",
        "RandomColumns",
        "Ranking",
        "Round",
        "Search",
        "SubsetContext",
        "Trace",
    ),
    "validation": ("GuardReport",),
}


def __getattr__(name: str) -> Any:
    for home, names in _RELEASED_HERE.items():
        if name in names:
            return getattr(import_module(f"isopt.{home}"), name)
    raise AttributeError(f"module 'isopt.colgen' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
