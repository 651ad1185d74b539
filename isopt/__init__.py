"""Select the few real rows from which a model learns best.

The public names load on first use, so that importing isopt waits for neither Pyomo nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isopt._errors import InfeasibleError, IsoptError, SolverError
    from isopt.colgen import ColumnGenerationSelector, SelectedClassifier, SelectedRegressor, SelectionResult
    from isopt.exact import ExactSelector
    from isopt.neighbors import DropSelector, EditedNeighborsSelector
    from isopt.pareto import Front, pareto_front
    from isopt.report import write_report
    from isopt.scoring._score_columns import score_columns
    from isopt.study import evaluate, tune
    from isopt.study._diagnostics import diagnose
    from isopt.tables import read_table
    from isopt.use import audit, explain, load_model

__version__ = "0.3.0"
__all__ = [
    "ColumnGenerationSelector",
    "DropSelector",
    "EditedNeighborsSelector",
    "ExactSelector",
    "Front",
    "InfeasibleError",
    "IsoptError",
    "SelectedClassifier",
    "SelectedRegressor",
    "SelectionResult",
    "SolverError",
    "audit",
    "diagnose",
    "evaluate",
    "explain",
    "load_model",
    "pareto_front",
    "read_table",
    "score_columns",
    "tune",
    "write_report",
]

_HOMES = {
    "_errors": ("InfeasibleError", "IsoptError", "SolverError"),
    "colgen": ("ColumnGenerationSelector", "SelectedClassifier", "SelectedRegressor", "SelectionResult"),
    "exact": ("ExactSelector",),
    "neighbors": ("DropSelector", "EditedNeighborsSelector"),
    "pareto": ("Front", "pareto_front"),
    "report": ("write_report",),
    "scoring._score_columns": ("score_columns",),
    "study": ("evaluate", "tune"),
    "study._diagnostics": ("diagnose",),
    "tables": ("read_table",),
    "use": ("audit", "explain", "load_model"),
}
_PACKAGES = (
    "classifiers",
    "colgen",
    "exact",
    "metrics",
    "models",
    "neighbors",
    "pareto",
    "solvers",
    "study",
    "tables",
)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"isopt.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"isopt.{home}"), name)
    raise AttributeError(f"module 'isopt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
