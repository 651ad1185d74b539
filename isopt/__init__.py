"""Find the few real rows that can stand in for a table.

The public names are listed in `__init__.pyi`. They load on first use, so that importing isopt waits for neither Pyomo
nor Numba.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, _exports = lazy_loader.attach_stub(__name__, __file__)

_PUBLIC_PACKAGES = (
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
__all__ = [name for name in _exports if name not in _PUBLIC_PACKAGES]
