"""`isopt solvers`, and the solver that the other commands' options name."""

from pathlib import Path
from typing import Any

from isopt.cli._options import Json, Solving, assignments, number_or_text
from isopt.cli._user_code import definitions
from isopt.core import IsoptError


def solvers(as_json: Json = False) -> None:
    """List the solvers that are installed, and how to get the rest."""
    from isopt.solvers import HOW_TO_INSTALL, is_installed
    from isopt.storage import to_json

    found = {name: {"installed": is_installed(name), "how_to_install": how} for name, how in HOW_TO_INSTALL.items()}
    if as_json:
        print(to_json("solvers", {"solvers": found}))
        return
    for name, facts in found.items():
        print(f"{name:8}" + ("installed" if facts["installed"] else f"not installed: {facts['how_to_install']}"))
    print("\nChoose one with --solver. The default is highs. The pip builds of gurobi and cplex limit a model's size.")


def solver_file(solving: Solving) -> Path | None:
    return Path(solving.solver) if solving.solver.lower().endswith((".py", ".toml")) else None


def chosen_solver(solving: Solving) -> Any:
    from isopt.solvers import get_solver

    options = assignments("--solver-option", solving.solver_option)
    is_plain = not (options or solving.solver_log)
    if not solving.solver.lower().endswith(".py"):
        native = {name: number_or_text(value) for name, value in options.items()}
        solver = get_solver(solving.solver, native, solving.solver_log)
        return solving.solver if is_plain and solver_file(solving) is None else solver
    if not is_plain:
        raise IsoptError(f"--solver-option and --solver-log do not reach {solving.solver}: set them in that file.")
    solver = definitions(Path(solving.solver), "solver")["solver"]
    if isinstance(solver, type) or not hasattr(solver, "solve"):
        raise IsoptError(f"In {solving.solver}, 'solver' must be an object with a solve() method.")
    return solver
