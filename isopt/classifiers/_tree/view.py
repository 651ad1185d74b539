"""A fitted tree in the user's own words: as rules, and as the boxes of a drawing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from isopt._errors import IsoptError
from isopt._types import Array
from isopt.classifiers._tree.arrays import LEAF, Tree
from isopt.data._encoding import Schema

if TYPE_CHECKING:
    from isopt.plots._tree import Box

_DEEPEST_INDENT = 40  # past this, a rule states its depth as a number
_MOST_BRANCHES = 16  # drawn for one test
_EASY_BOXES, _EASY_DEPTH, _MOST_BOXES = 64, 8, 500


def walk(tree: Tree) -> Iterator[tuple[int, int, int]]:
    """Each node with its parent and depth, in reading order."""
    attribute, first, branches = (tree.nodes[field].tolist() for field in ("attribute", "first", "branches"))
    stack = [(0, -1, 0)]
    while stack:
        at, parent, depth = stack.pop()
        yield at, parent, depth
        if attribute[at] != LEAF:
            stack += [(first[at] + branch, at, depth + 1) for branch in reversed(range(branches[at]))]


@dataclass(frozen=True)
class TreeView:
    tree: Tree
    schema: Schema
    classes: Array

    def rules(self) -> str:
        if self._is_leaf(0):
            return f"{self._class(0)} {self._support(0)}"
        lines = []
        for at, parent, depth in islice(walk(self.tree), 1, None):
            indent = "|   " * min(depth - 1, _DEEPEST_INDENT) + f"[{depth}] " * (depth - 1 > _DEEPEST_INDENT)
            outcome = f": {self._class(at)} {self._support(at)}" if self._is_leaf(at) else ""
            lines.append(f"{indent}{self._attribute(parent)} {self._condition(at, parent)}{outcome}")
        return "\n".join(lines)

    def boxes(self, max_depth: int | None) -> list[Box]:
        """The nodes down to `max_depth`, or by default as far down as is easy to read."""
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
        from isopt.plots._tree import Box

        nodes, drawn = self.tree.nodes, 0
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
        """The children to draw, in order, and the rest."""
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
        branch, levels = at - test["first"], self.schema.levels[test["attribute"]]
        if levels is not None:
            return f"= {levels[branch]}"
        return f"{'>' if branch else '<='} {repr(float(test['threshold'])).removesuffix('.0')}"

    def _support(self, at: int) -> str:
        node = self.tree.nodes[at]
        rows, errors = _count(node["weight"]), _count(node["weight"] - self.tree.counts[at, node["label"]])
        return f"({rows})" if errors == "0" else f"({rows}/{errors})"


def _count(weight: float) -> str:
    return f"{abs(weight):.2f}".rstrip("0").rstrip(".")
