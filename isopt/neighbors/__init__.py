"""Selectors that judge a row by its neighbours: Wilson's editing and Wilson and Martinez's DROP family."""

from isopt.neighbors._drop import select_rows
from isopt.neighbors._selectors import DropSelector, EditedNeighborsSelector

__all__ = ["DropSelector", "EditedNeighborsSelector"]
