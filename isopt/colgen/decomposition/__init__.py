"""Dantzig-Wolfe decomposition of any linear Pyomo model with blocks, on the driver and the tree of `isopt.colgen`.

Read it in this order: `_structure` finds the blocks, `_node` holds the limits below a branch, `_master` and `_pricing`
are the two sides of a round, `_diving` and `_brancher` look for integer solutions, `_search` wires these together,
and `_decompose` and `_round` are what users see.
"""

from isopt.colgen.decomposition._decompose import Decomposition, decompose
from isopt.colgen.decomposition._round import DecompositionRound

__all__ = ["Decomposition", "DecompositionRound", "decompose"]
