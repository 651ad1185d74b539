"""Selection with a proof: formulations whose objective is a formula, so that a bound can be computed."""

from isopt.exact._nearest_neighbor import NearestNeighborPricer
from isopt.exact._search import ExactSearch
from isopt.exact._selector import ExactSelector

__all__ = ["ExactSearch", "ExactSelector"]
