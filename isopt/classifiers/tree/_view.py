"""A fitted tree's leaves in reading order, and the tree in the user's own words: as rules, and as boxes to draw."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from isopt.classifiers.tree._arrays import LEAF, SLACK, Tree
from isopt.core import Array, Floats, Ints, IsoptError
from isopt.data import Schema

if TYPE_CHECKING:
    from isopt.plots import Box

_DEEPEST_INDENT = 40  # past this, a rule states its depth as a number
_MOST_BRANCHES = 16  # drawn for one test
_EASY_BOXES = 64
_EASY_DEPTH = 8
_MOST_BOXES = 500


def walk(tree: Tree) -> Iterator[tuple[int, int, int]]:
    """Yield each node with its parent and depth, in reading order."""
    attribute = tree.nodes["attribute"].tolist()
    first = tree.nodes["first"].tolist()
    branches = tree.nodes["branches"].tolist()
    stack = [(0, -1, 0)]
    while stack:
        at, parent, depth = stack.pop()
        yield at, parent, depth
        if attribute[at] != LEAF:
            stack += [(first[at] + branch, at, depth + 1) for branch in reversed(range(branches[at]))]


def leaves_of(tree: Tree) -> Ints:
    """Return the nodes that are leaves, in reading order."""
    reached = np.array([at for at, _, _ in walk(tree)])
    return reached[tree.nodes["attribute"][reached] == LEAF]


def leaf_probabilities(tree: Tree) -> Floats:
    """Return leaves x classes. A leaf without training rows predicts as its parent does."""
    leaves = leaves_of(tree)
    nodes = tree.nodes
    sources = np.where(nodes["weight"][leaves] > SLACK, leaves, nodes["parent"][leaves])
    return tree.counts[sources] / nodes["weight"][sources, None]


def leaf_shares(tree: Tree, values: Floats) -> sparse.csr_array:
    """Return encoded rows x leaves. At a missing value a row goes down every branch, as the training rows did."""
    arriving = {0: (np.arange(len(values)), np.ones(len(values)))}
    in_leaves = []
    for at, _, _ in walk(tree):
        node = tree.nodes[at]
        rows, shares = arriving.pop(at)
        if node["attribute"] == LEAF:
            in_leaves.append((rows, shares))
            continue
        tested = values[rows, node["attribute"]]
        missing = np.isnan(tested)
        taken = tested if np.isnan(node["threshold"]) else tested > node["threshold"]
        for branch in range(node["branches"]):
            child = node["first"] + branch
            weight = tree.nodes["weight"][child]
            goes = np.where(missing, weight > SLACK, taken == branch)
            parts = np.where(missing[goes], weight / node["weight"], 1.0)
            arriving[child] = (rows[goes], shares[goes] * parts)
    starts = np.cumsum([0, *(len(rows) for rows, _ in in_leaves)])
    rows, shares = map(np.concatenate, zip(*in_leaves, strict=True))
    return sparse.csc_array((shares, rows, starts), shape=(len(values), len(in_leaves))).tocsr()


@dataclass(frozen=True)
class _Range:
    """What the tests on a path leave of a numeric attribute."""

    above: float = -np.inf
    up_to: float = np.inf

    def words(self, name: str) -> str:
        if self.above == -np.inf:
            return f"{name} <= {_number(self.up_to)}"
        if self.up_to == np.inf:
            return f"{name} > {_number(self.above)}"
        return f"{_number(self.above)} < {name} <= {_number(self.up_to)}"


@dataclass(frozen=True)
class TreeView:
    """Puts a tree into words, with the names of the table's attributes, levels and classes."""

    tree: Tree
    schema: Schema
    classes: Array
    notes: Sequence[str] | None = None  # per leaf, in the place of its counts

    def rules(self) -> str:
        if self._is_leaf(0):
            return f"{self._class(0)} {self._support(0)}"
        lines = []
        for at, parent, depth in islice(walk(self.tree), 1, None):
            indent = "|   " * min(depth - 1, _DEEPEST_INDENT) + f"[{depth}] " * (depth - 1 > _DEEPEST_INDENT)
            outcome = f": {self._class(at)} {self._support(at)}" if self._is_leaf(at) else ""
            lines.append(f"{indent}{self._attribute(parent)} {self._condition(at, parent)}{outcome}")
        return "\n".join(lines)

    def leaves(self) -> pd.DataFrame:
        leaves = leaves_of(self.tree)
        nodes = self.tree.nodes[leaves]
        right = self.tree.counts[leaves, nodes["label"]]
        columns = {
            "rule": list(self._leaf_rules()),
            "prediction": self.classes[nodes["label"]],
            "rows": nodes["weight"],
            "errors": np.abs(nodes["weight"] - right).round(9),
        }
        return pd.DataFrame(columns).rename_axis("leaf")

    def _leaf_rules(self) -> Iterator[str]:
        paths: dict[int, dict[str, _Range | str]] = {0: {}}  # each node's conditions, by attribute
        for at, parent, _ in walk(self.tree):
            if parent >= 0:
                name = self._attribute(parent)
                paths[at] = paths[parent] | {name: self._narrowed(paths[parent].get(name), at, parent)}
            if self._is_leaf(at):
                conditions = paths.pop(at).items()
                words = [
                    kept.words(name) if isinstance(kept, _Range) else f"{name} {kept}" for name, kept in conditions
                ]
                yield " and ".join(words) or "always"

    def _narrowed(self, before: _Range | str | None, at: int, parent: int) -> _Range | str:
        test = self.tree.nodes[parent]
        if np.isnan(test["threshold"]):
            return self._condition(at, parent)
        span = before if isinstance(before, _Range) else _Range()
        if at == test["first"]:
            return replace(span, up_to=min(span.up_to, test["threshold"]))
        return replace(span, above=max(span.above, test["threshold"]))

    def boxes(self, max_depth: int | None) -> list[Box]:
        """Return the nodes down to `max_depth`, or by default as far down as is easy to read."""
        if max_depth is None:
            easy = (depth for depth in range(_EASY_DEPTH, 0, -1) if self._fits(depth, _EASY_BOXES))
            max_depth = next(easy)
        if not self._fits(max_depth, _MOST_BOXES):
            raise IsoptError(
                f"The drawing would pass the limit of {_MOST_BOXES} nodes: lower max_depth, or print rules()."
            )
        return list(self._boxes(max_depth))

    def _fits(self, max_depth: int, limit: int) -> bool:
        return next(islice(self._boxes(max_depth), limit, None), None) is None

    def _boxes(self, max_depth: int) -> Iterator[Box]:
        from isopt.plots import Box

        nodes = self.tree.nodes
        drawn = 0
        stack: list[tuple[int, int, str, int] | Box] = [(0, -1, "", 0)]
        while stack:
            item = stack.pop()
            if isinstance(item, Box):
                yield item
            else:
                at, above, condition, depth = item
                if self._is_leaf(at):
                    yield Box(above, condition, self._class(at), self._support(at), int(nodes["label"][at]))
                elif depth == max_depth:
                    note = f"… ({_count(nodes['weight'][at])} rows)"
                    yield Box(above, condition, self._attribute(at), note, folded=True)
                else:
                    yield Box(above, condition, self._attribute(at))
                    shown, hidden = self._heaviest_children(at)
                    if hidden:
                        note = f"({_count(nodes['weight'][hidden].sum())} rows)"
                        stack.append(Box(drawn, "", f"{len(hidden):,} more levels", note, folded=True))
                    stack += [(child, drawn, self._condition(child, at), depth + 1) for child in shown[::-1]]
            drawn += 1

    def _heaviest_children(self, at: int) -> tuple[list[int], list[int]]:
        """Return the children to draw, in order, and the rest."""
        first, branches = self.tree.nodes[["first", "branches"]][at].tolist()
        children = first + np.argsort(-self.tree.nodes["weight"][first : first + branches], kind="stable")
        count = branches if branches <= _MOST_BRANCHES else _MOST_BRANCHES - 1
        return sorted(children[:count].tolist()), children[count:].tolist()

    def _is_leaf(self, at: int) -> bool:
        return self.tree.nodes["attribute"][at] == LEAF

    def _attribute(self, at: int) -> str:
        return self.schema.names[self.tree.nodes["attribute"][at]]

    def _class(self, at: int) -> str:
        return str(self.classes[self.tree.nodes["label"][at]])

    def _condition(self, at: int, parent: int) -> str:
        test = self.tree.nodes[parent]
        branch = at - test["first"]
        levels = self.schema.levels[test["attribute"]]
        if levels is not None:
            return f"= {levels[branch]}"
        return f"{'>' if branch else '<='} {_number(test['threshold'])}"

    @cached_property
    def _leaf_numbers(self) -> dict[int, int]:
        return {at: number for number, at in enumerate(leaves_of(self.tree))}

    def _support(self, at: int) -> str:
        if self.notes is not None:
            return f"({self.notes[self._leaf_numbers[at]]})"
        node = self.tree.nodes[at]
        rows = _count(node["weight"])
        errors = _count(node["weight"] - self.tree.counts[at, node["label"]])
        return f"({rows})" if errors == "0" else f"({rows}/{errors})"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _count(weight: float) -> str:
    return f"{abs(weight):.2f}".rstrip("0").rstrip(".")
