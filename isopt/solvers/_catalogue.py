"""The five known solvers, and option profiles for them."""

import tomllib
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from isopt.core import IsoptError, SolverError, unknown_choice
from isopt.solvers._highs import Highs
from isopt.solvers._protocol import Solver
from isopt.solvers._pyomo import GurobiWithPool, PyomoSolver

HOW_TO_INSTALL = {
    "highs": "comes with isopt",
    "cbc": "apt-get install coinor-cbc, or brew install cbc",
    "glpk": "apt-get install glpk-utils, or brew install glpk",
    "gurobi": "pip install gurobipy",
    "cplex": "pip install cplex",
}
# Ranks tie heavily and are told apart by small perturbations, so every gap is zero.
_THROUGH_PYOMO: dict[str, tuple[type[PyomoSolver], str, str, dict[str, Any]]] = {
    "cbc": (PyomoSolver, "cbc", "sec", {"ratio": 0, "allow": 0, "increment": 1e-9, "timeMode": "elapsed"}),
    "glpk": (PyomoSolver, "glpk", "tmlim", {}),
    "gurobi": (GurobiWithPool, "gurobi_direct", "TimeLimit", {"MIPGap": 0}),
    "cplex": (PyomoSolver, "cplex_direct", "timelimit", {"mip_tolerances_mipgap": 0, "mip_tolerances_absmipgap": 0}),
}


def get_solver(solver: str | PathLike[str], options: Mapping[str, Any] | None = None, log: bool = False) -> Solver:
    """A solver from its name, or from a `.toml` profile with the keys `solver`, `log` and `options`.

    `options` are the solver's native options, and override the profile's. With `log`, the solver's log goes
    to standard error.
    """
    name, options = fspath(solver), dict(options or {})
    if name.lower().endswith(".toml"):
        profile = _read_profile(Path(name))
        name, options = profile["solver"], profile.get("options", {}) | options
        log = log or profile.get("log", False)
    name = name.lower()
    if name not in HOW_TO_INSTALL:
        raise unknown_choice("solver", name, HOW_TO_INSTALL)
    if not is_installed(name):
        raise SolverError(f"The solver {name} is not installed: {HOW_TO_INSTALL[name]}, or use 'highs'.")
    if name == "highs":
        return Highs(options, log)
    kind, factory_name, time_option, defaults = _THROUGH_PYOMO[name]
    return kind(factory_name, defaults | options, time_option, log)


def is_installed(name: str) -> bool:
    return name == "highs" or PyomoSolver(_THROUGH_PYOMO[name][1]).available()


def _read_profile(path: Path) -> dict[str, Any]:
    try:
        profile = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise IsoptError(f"Cannot read the solver profile {path} ({error}): mend the path or the file.") from None
    kinds = {"solver": str, "log": bool, "options": dict}
    for key, value in profile.items():
        if key not in kinds:
            raise unknown_choice(f"key in {path}", key, kinds)
        if not isinstance(value, kinds[key]):
            raise IsoptError(f"In {path}, {key} must be of type {kinds[key].__name__}, not {value!r}.")
    if "solver" not in profile:
        raise IsoptError(f'The profile {path} names no solver: add a line such as solver = "highs".')
    return profile
