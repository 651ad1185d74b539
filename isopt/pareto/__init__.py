"""The whole trade-off between a selection's size and its score, by column generation, NSGA-II or DROP5."""

from isopt.pareto._front import Front, origin_of
from isopt.pareto._methods import pareto_front
from isopt.pareto._point import Point, attached

__all__ = ["Front", "Point", "pareto_front"]
