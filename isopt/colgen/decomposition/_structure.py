"""From a Pyomo model with blocks to the arrays that decomposition works on.

    min  sum_k c_k x_k + d z
    s.t. sum_k A_k x_k + B z  within limits    (the linking rows)
         x_k in X_k                            (block k's own rows, bounds and integrality)

z holds the master's own variables. The model is scaled and minimised here, whatever its units and sense. Identical
blocks form one group with one set of variables, whose values in the master are totals over the group.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from pyomo.core import Block, ConcreteModel, Constraint, Objective, Suffix, Var, maximize, minimize
from pyomo.core.base.component import ActiveComponent
from scipy import sparse

from isopt.core import Bools, Clock, Floats, Ints, IsoptError
from isopt.solvers import (
    MatrixForm,
    MatrixModel,
    UnboundedError,
    get_solver,
    natural_sizes,
    power_of_two,
    solve_checked,
)

MASTER = -1  # the owner of what belongs to no block
USUAL_COST = 64  # after scaling, so that the solvers' and the driver's absolute tolerances are small beside it


@dataclass(frozen=True, eq=False)
class BlockPlace:
    """One block of the user's, with the positions of its variables and rows in the compact model."""

    component: Any
    variables: Ints
    rows: Ints


@dataclass(frozen=True, eq=False)
class Group:
    """Identical blocks. `form` is the program of any one of them, and `span` its place among the variables."""

    blocks: list[BlockPlace]
    form: MatrixForm
    span: slice

    @property
    def name(self) -> str:
        return self.blocks[0].component.name


class CompactModel:
    """The user's model, checked and scaled.

    Attributes
    ----------
    form
        The scaled program. In the user's units, its x is `sizes * x`, its rows are `row_sizes` times as large, and its
        objective v is `model.constant + unit * v`.
    blocks
        Those that have variables.
    """

    def __init__(self, instance: Any, blocks: Any) -> None:
        components = _block_components(instance, blocks)
        self.model = _linear_model(instance)
        given = self.model.form
        self.row_sizes, self.sizes = natural_sizes(given)
        costs = abs(given.costs * self.sizes)[given.costs != 0]
        usual = max(np.quantile(costs, 0.25, method="lower"), 1e-7 * costs.max()) if len(costs) else 1.0
        unit = power_of_two(usual) / USUAL_COST
        self.unit = self.model.direction * unit
        form = given.in_units(self.row_sizes, self.sizes, unit)
        lower = np.where(form.is_integer, np.ceil(form.lower - 1e-9), form.lower)
        upper = np.where(form.is_integer, np.floor(form.upper + 1e-9), form.upper)
        self.form = replace(form, lower=lower, upper=upper)
        has_whole_steps = given.is_integer[given.costs != 0].all()
        self.grain = common_step(given.costs) / unit if has_whole_steps else 0.0  # as in `Certifier`
        self.blocks = self._find_blocks(components)

    def terms(self, x: Floats) -> Floats | None:
        """The terms of the objective at x, or None if x breaks a constraint."""
        return self.form.costs * x if self.form.is_feasible(x) else None

    def load(self, x: Floats) -> None:
        """Give the user's variables these values. One without terms or a value takes the allowed one nearest to 0."""
        self.model.load(x * self.sizes)
        for variable in self.model.instance.component_data_objects(Var, active=True):
            if variable.value is None and not variable.fixed:
                nearest = float(np.clip(0, variable.lb, variable.ub))
                is_whole = variable.is_integer()
                variable.set_value(math.copysign(math.ceil(abs(nearest)), nearest) if is_whole else nearest, True)

    def readable(
        self,
        form: MatrixForm,
        names: list[str],
        row_names: list[str],
        sizes: Floats,
        row_sizes: Floats,
        constant: float,
    ) -> ConcreteModel:
        """A scaled program as a Pyomo model in the user's units and sense."""
        instance = form.in_units(1 / row_sizes, 1 / sizes, 1 / self.unit).instance(names, row_names)
        instance.cost.expr += constant
        instance.cost.sense = minimize if self.unit > 0 else maximize
        return instance

    def _find_blocks(self, components: list[Any]) -> list[BlockPlace]:
        """A bounded variable from outside joins the one block whose constraints use it. Others stay in the master."""
        variables, form = self.model.variables, self.form
        numbers = {id(component): number for number, component in enumerate(components)}
        declared = np.array([_owner(variable, numbers) for variable in variables], dtype=int)
        row_owners = np.array([_owner(row, numbers) for row in self.model.constraints], dtype=int)
        rows, columns = form.matrix.nonzero()
        in_block = row_owners[rows] != MASTER
        rows, columns = rows[in_block], columns[in_block]

        owners = declared.copy()
        is_outside = declared[columns] == MASTER
        owners[columns[is_outside]] = row_owners[rows[is_outside]]
        for row, column in zip(*(part[owners[columns] != row_owners[rows]] for part in (rows, columns)), strict=True):
            raise IsoptError(
                f"The variable {variables[column].name} is shared by {components[owners[column]].name} and the "
                f"constraint {self.model.constraints[row].name}: move that constraint out of its block, or give each "
                "block a copy of the variable and link the copies outside."
            )
        owners[(declared == MASTER) & np.isinf(form.upper - form.lower)] = MASTER
        row_owners[rows[owners[columns] == MASTER]] = MASTER

        position = {id(variable): j for j, variable in enumerate(variables)}
        blocks = []
        for number, component in enumerate(components):
            # In the order of declaration, so that identical blocks list their variables alike.
            own = [position[id(x)] for x in component.component_data_objects(Var) if id(x) in position]
            members = dict.fromkeys(j for j in [*own, *np.flatnonzero(owners == number)] if owners[j] == number)
            if members:
                blocks.append(BlockPlace(component, np.array(list(members)), np.flatnonzero(row_owners == number)))
        return blocks

    def check_bounded(self, group: Group) -> None:
        """Columns are points, so they cannot stand for a block that goes on without end."""
        form = replace(group.form, is_integer=np.zeros(len(group.form.costs), bool))
        has_no_top, has_no_bottom = np.isinf(form.upper), np.isinf(form.lower)

        def can_fall_forever(costs: Floats) -> bool:
            try:
                solve_checked(get_solver("highs"), replace(form, costs=costs), Clock())
            except UnboundedError:
                return True
            return False

        one_sided = 1.0 * has_no_bottom - has_no_top  # one program tests all the variables that have one bound
        is_suspect = has_no_top & has_no_bottom
        if one_sided.any() and can_fall_forever(one_sided):
            is_suspect = has_no_top | has_no_bottom
        for j in np.flatnonzero(is_suspect):
            if any(can_fall_forever(sign * np.eye(1, len(one_sided), int(j))[0]) for sign in (-1, 1)):
                name = self.model.variables[group.blocks[0].variables[j]].name
                raise IsoptError(f"The block {group.name} is unbounded, since nothing in it limits {name}: bound that.")


class Structure:
    """The groups of a compact model, and the rows that link them. Without `merge`, each block is a group.

    Attributes
    ----------
    linking
        The linking rows over the groups' variables, followed by the master's own (`own_span`). After the user's rows
        comes a row without limits for the total of each integer variable of identical blocks, for branches to limit.
    rows, variables
        The positions in the compact model of the user's linking rows, and of each variable in its group's first block.
    group_of, total_row
        Each variable's group or `MASTER`, and the row of its total or -1.
    counts
        The number of blocks in each group.
    """

    def __init__(self, compact: CompactModel, merge: bool = True) -> None:
        self.compact = compact
        form = compact.form
        none = np.empty(0, int)
        self.rows = np.delete(np.arange(len(form.row_lower)), np.concatenate([none, *(b.rows for b in compact.blocks)]))
        own = np.delete(np.arange(len(form.costs)), np.concatenate([none, *(b.variables for b in compact.blocks)]))
        self.groups = self._grouped(merge)
        self.counts = np.array([len(group.blocks) for group in self.groups], dtype=int)
        self.variables = np.concatenate([*(group.blocks[0].variables for group in self.groups), own])
        self.own_span = slice(len(self.variables) - len(own), len(self.variables))
        self.group_of = np.full(len(self.variables), MASTER)
        for number, group in enumerate(self.groups):
            self.group_of[group.span] = number

        linking = form.part(self.rows, self.variables)
        totalled = np.flatnonzero(linking.is_integer & (self.copies(self.counts) > 1))
        self.total_row = np.full(len(self.variables), -1)
        self.total_row[totalled] = len(self.rows) + np.arange(len(totalled))
        totals = sparse.eye_array(len(self.variables), format="csr")[totalled]
        self.linking = replace(
            linking,
            matrix=sparse.vstack([linking.matrix, totals], format="csr"),
            row_lower=np.append(linking.row_lower, np.full(len(totalled), -np.inf)),
            row_upper=np.append(linking.row_upper, np.full(len(totalled), np.inf)),
        )
        self.by_variable = sparse.csr_array(self.linking.matrix.T)  # a line of linking coefficients for each
        self.row_sizes = np.append(compact.row_sizes[self.rows], np.ones(len(totalled)))

    @property
    def has_identical_blocks(self) -> bool:
        return bool((self.counts > 1).any())

    @cached_property
    def can_fall(self) -> Bools:
        """The integer variables of blocks whose lowering costs nothing, and breaks no row of their block."""
        can_fall = self.linking.is_integer & (self.linking.costs >= 0) & (self.group_of != MASTER)
        for group in self.groups:
            entries = group.form.matrix.tocoo()
            in_the_way = np.where(
                entries.data > 0, group.form.row_lower[entries.row], group.form.row_upper[entries.row]
            )
            can_fall[group.span.start + entries.col[np.isfinite(in_the_way)]] = False
        return can_fall

    def copies(self, counts: Ints) -> Ints:
        """For each variable, its group's count, or 1 for the master's own."""
        return np.append(counts, 1)[self.group_of]

    def variable_names(self, which: slice | Ints) -> list[str]:
        return [self.compact.model.variables[j].name for j in self.variables[which]]

    def row_names(self) -> list[str]:
        totals = [f"total_{name}" for name in self.variable_names(np.flatnonzero(self.total_row >= 0))]
        return [self.compact.model.constraints[i].name for i in self.rows] + totals

    def _grouped(self, merge: bool) -> list[Group]:
        form = self.compact.form
        by_variable = sparse.csr_array(form.matrix[self.rows].T).sorted_indices()
        groups: dict[Any, Group] = {}
        start = 0
        for block in self.compact.blocks:
            own, links = form.part(block.rows, block.variables), by_variable[block.variables]
            arrays: list[Any] = [own.costs, own.lower, own.upper, own.is_integer, own.row_lower, own.row_upper]
            arrays += [part for matrix in (own.matrix, links) for part in (matrix.indptr, matrix.indices, matrix.data)]
            key = tuple((array + 0.0).tobytes() for array in arrays) if merge else block
            if key not in groups:
                groups[key] = Group([], own, slice(start, start + len(own.costs)))
                start += len(own.costs)
            groups[key].blocks.append(block)
        return list(groups.values())


def common_step(numbers: Floats) -> float:
    """The largest number of which all these are whole multiples, or 0 if there is no such number of a useful size."""
    sizes = np.unique(abs(numbers[numbers != 0]))
    if not len(sizes):
        return 1.0
    if (sizes == sizes.round()).all() and sizes[-1] < 2**53:
        return float(np.gcd.reduce(sizes.astype(np.int64)))
    denominator = 1
    for ratio in (sizes / sizes[0]).tolist():
        fraction = Fraction(ratio).limit_denominator(100_000)
        denominator = math.lcm(denominator, fraction.denominator)
        if abs(fraction - ratio) > 1e-14 * ratio or denominator > 100_000:
            return 0.0
    return float(sizes[0] / denominator)


def _block_components(instance: Any, blocks: Any) -> list[Any]:
    """The members of an indexed Block, of a single one, or of a list of either."""
    if getattr(instance, "ctype", None) is not Block or instance.is_indexed() or not instance.is_constructed():
        raise IsoptError("decompose needs a concrete Pyomo model: call create_instance() on an abstract one first.")
    members: list[Any] = []
    for given in blocks if isinstance(blocks, list | tuple) else [blocks]:
        if getattr(given, "ctype", None) is not Block or given is instance or given.model() is not instance.model():
            name = getattr(given, "name", given)
            raise IsoptError(f"blocks must be an indexed Block of this model, such as model.part, not {name!r}.")
        members.extend(given.values() if given.is_indexed() else [given])
    return members


def _linear_model(instance: Any) -> MatrixModel:
    n_objectives = len(list(instance.component_data_objects(Objective, active=True)))
    if n_objectives != 1:
        raise IsoptError(f"The model has {n_objectives} active objectives: give it one, which holds all its costs.")
    for kind in instance.collect_ctypes(active=True) - {Block, Constraint, Objective, Suffix}:
        if issubclass(kind, ActiveComponent):  # such as special ordered sets, disjunctions and logical constraints
            for component in instance.component_data_objects(kind, active=True):
                raise IsoptError(f"{component.name!r} is not a linear constraint: rewrite it with binary variables.")
    model = MatrixModel.of(instance)
    for variable in model.variables:
        if not (variable.is_integer() or variable.is_continuous()):
            raise IsoptError(f"The domain of {variable.name} has holes: use integers or reals between bounds.")
    if not model.variables:
        raise IsoptError("The model has no variable that is free to change: unfix one.")
    form = model.form
    if not (np.isfinite(form.costs).all() and np.isfinite(form.matrix.data).all()):
        raise IsoptError("The model has a coefficient that is infinite or NaN: use a number, or fix its variable.")
    return model


def _owner(component: Any, numbers: dict[int, int]) -> int:
    """The number of the block that holds a component, however deeply."""
    while (component := component.parent_block()) is not None:
        if id(component) in numbers:
            return numbers[id(component)]
    return MASTER
