"""A solver that saves each model before it solves it."""

from __future__ import annotations

import re
from os import PathLike
from pathlib import Path
from typing import Any

from pyomo.core import ConcreteModel

from isopt.core import IsoptError, unknown_choice
from isopt.solvers._catalogue import get_solver
from isopt.solvers._export import write_model
from isopt.solvers._protocol import Outcome, one_at_a_time


class WritingSolver:
    """Writes every model that it is given to a folder, and then has another solver solve it.

    Pass it as any selector's `solver`. Each file has a running number and the model's name, as in `00001-budget.lp`.

    Parameters
    ----------
    folder
        It is made if it is missing. Numbers go on from the files that it already has.
    solver
        What solves the models: a name, a profile or a `Solver`.
    format
        "lp" or "mps". An MPS file minimises the negated objective of a model that maximises.
    """

    def __init__(self, folder: str | PathLike[str], solver: Any = "highs", format: str = "lp") -> None:
        if format not in ("lp", "mps"):
            raise unknown_choice("model format", format, ("lp", "mps"))
        self._folder = Path(folder)
        self._solver = solver if hasattr(solver, "solve") else get_solver(solver)
        self._format = format
        if hasattr(self._solver, "solution_pool"):
            self.solution_pool = self._solution_pool

    def solve(self, instance: ConcreteModel, time_limit: float | None = None) -> Outcome:
        """Write the instance, and solve it."""
        self._write(instance)
        return self._solver.solve(instance, time_limit)

    def __repr__(self) -> str:
        return f"WritingSolver({str(self._folder)!r}, format={self._format!r})"

    def _solution_pool(self, instance: ConcreteModel, *arguments: Any) -> Any:
        self._write(instance)
        return self._solver.solution_pool(instance, *arguments)  # type: ignore[union-attr]

    @one_at_a_time
    def _write(self, instance: ConcreteModel) -> None:
        """The folder holds the count, because scikit-learn copies a solver whenever it clones a selector."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise IsoptError(f"Cannot make the folder {self._folder} ({error.strerror}): choose another.") from None
        numbers = (re.match(r"(\d{5,})-", path.name) for path in self._folder.iterdir())
        number = max((int(found[1]) for found in numbers if found), default=0) + 1
        name = re.sub(r"\W+", "-", instance.name).strip("-")
        write_model(instance, self._folder / f"{number:05}-{name}.{self._format}")
