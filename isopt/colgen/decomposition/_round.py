"""One round of a decomposition, in the user's own names, units and sense."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from pyomo.core import ConcreteModel

from isopt.colgen._certificate import Progress
from isopt.colgen._driver import Step
from isopt.colgen.decomposition._master import BlockMaster
from isopt.colgen.decomposition._pricing import BlockPricer
from isopt.core import Floats, unknown_choice
from isopt.solvers import one_at_a_time, write_model


class DecompositionRound:
    """What one round found. `print` it for all of this.

    Attributes
    ----------
    number, node
        The round and the node of the branching tree, each from 1.
    master_objective
        The value of the restricted master, with the penalty on any artificial variables.
    is_feasible
        Whether the master meets the linking constraints without artificial variables.
    objective, bound
        The value of the best solution so far, and one that no solution beats.
    """

    def __init__(self, step: Step, pricer: BlockPricer, line: Progress) -> None:
        assert pricer.last is not None
        self.number = line.round
        self.node = line.node
        self.master_objective = line.master
        self.is_feasible = not step.context.solution.shortfall
        self.objective = line.objective
        self.bound = line.bound
        self._line = line
        self._context = step.context
        self._master: BlockMaster = step.context.problem.master
        self._structure = self._master.program.structure
        self._pricer = pricer
        self._priced = pricer.last

    @cached_property
    def duals(self) -> pd.Series:
        """By the name of each linking constraint, what one more unit of its right-hand side adds to the master."""
        structure = self._structure
        duals = self._context.solution.duals["linking"] * structure.compact.unit / structure.row_sizes
        is_shown = (np.arange(len(duals)) < len(structure.rows)) | (duals != 0)  # the others are branches on totals
        return pd.Series(duals + 0.0, structure.row_names(), name="dual")[is_shown]

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The master's solution: each column in use, with its `block`, `share`, `cost` and `values` other than 0."""
        structure, pool = self._structure, self._master.program.pool
        primal = self._context.solution.primal
        used = np.flatnonzero(primal > 1e-9)
        numbers = self._context.columns.numbers[used]
        table = {
            "block": [structure.groups[group].name for group in pool.groups[numbers]],
            "share": primal[used],
            "cost": structure.compact.unit * pool.costs[numbers] + 0.0,
            "values": [self._named(pool.points(numbers[[i]]).toarray()[0]) for i in range(len(numbers))],
        }
        return pd.DataFrame(table, pd.Index(numbers, name="column"))

    @cached_property
    def best_columns(self) -> pd.DataFrame:
        """For each block, what pricing found: its `reduced_cost` and `values`.

        `copies` counts identical blocks, and `convexity_dual` is the dual of the master's row that gives each of them
        one column. The reduced cost is the column's cost, less that, less the linking duals times its coefficients.
        """
        structure, priced = self._structure, self._priced
        reduced_costs = self._pricer.reduced_costs(priced, self._master, self._context.solution.duals)
        found = np.flatnonzero(priced.is_found)
        table = {
            "copies": structure.counts[found],
            "convexity_dual": structure.compact.unit * self._context.solution.duals["convexity"][found] + 0.0,
            "reduced_cost": structure.compact.unit * reduced_costs[found].round(9) + 0.0,
            "values": [self._named(np.where(structure.group_of == group, priced.x, 0.0)) for group in found],
        }
        return pd.DataFrame(table, pd.Index([structure.groups[group].name for group in found], name="block"))

    @cached_property
    @one_at_a_time
    def master(self) -> ConcreteModel:
        """The restricted master as a Pyomo model, to print or to solve."""
        columns, scores = self._context.columns, self._context.scores
        admitted = np.flatnonzero(self._master.admits(columns))
        return self._master.instance(columns.take(admitted), scores[admitted])

    @cached_property
    @one_at_a_time
    def pricing_problems(self) -> dict[str, ConcreteModel]:
        """By block, the Pyomo model of its pricing problem at this round's prices."""
        structure, form = self._structure, self._master.node.form
        compact = structure.compact
        problems = {}
        for group in structure.groups:
            block, span = group.blocks[0], group.span
            priced = replace(
                group.form, costs=self._priced.prices[span], lower=form.lower[span], upper=form.upper[span]
            )
            names = structure.variable_names(span), [compact.model.constraints[i].name for i in block.rows]
            sizes = compact.sizes[block.variables], compact.row_sizes[block.rows]
            problems[group.name] = compact.readable(priced, *names, *sizes, constant=0.0)
        return problems

    def write_models(self, directory: str | PathLike[str], format: str = "lp") -> list[Path]:
        """Write the master and each pricing problem as "lp" or "mps" files, and give their paths."""
        if format not in ("lp", "mps"):
            raise unknown_choice("format", format, ("lp", "mps"))
        models = {"master": self.master}
        models |= {f"pricing-{number}": model for number, model in enumerate(self.pricing_problems.values(), 1)}
        paths = [Path(directory) / f"round-{self.number}-{name}.{format}" for name in models]
        Path(directory).mkdir(parents=True, exist_ok=True)
        for path, model in zip(paths, models.values(), strict=True):
            write_model(model, path)
        return paths

    def __repr__(self) -> str:
        master = "The master uses" if self.is_feasible else "The master still needs artificial variables, beside"
        smoothed = ", at smoothed duals," if self._context.is_smoothed else ""
        tables = {
            master: _as_text(self.columns),
            "Its duals are": self.duals.to_string(float_format="{:.6g}".format),
            f"Each block's best column{smoothed} is": _as_text(self.best_columns),
        }
        return "\n\n".join([str(self._line), *(f"{heading}\n{table}" for heading, table in tables.items())])

    def _named(self, x: Floats) -> dict[str, float]:
        """The values that are not 0, by the names that the variables have within their block."""
        structure = self._structure
        named = {}
        for j in np.flatnonzero(x):
            position = structure.variables[j]
            name = structure.compact.model.variables[position].name
            value = float(x[j] * structure.compact.sizes[position])
            prefix = f"{structure.groups[structure.group_of[j]].name}."
            named[name.removeprefix(prefix)] = int(value) if structure.linking.is_integer[j] else value
        return named


def _as_text(table: pd.DataFrame) -> str:
    values = [", ".join(f"{name} = {value:g}" for name, value in named.items()) or "all 0" for named in table["values"]]
    lines = table.drop(columns="values").reset_index().to_string(index=False, float_format="{:.6g}".format).split("\n")
    return "\n".join(f"{line}  {text}" for line, text in zip(lines, ["values", *values], strict=False))
