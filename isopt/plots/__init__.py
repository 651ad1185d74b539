"""Figures: arrays in, Matplotlib figures out."""

from isopt.plots._bounds import draw_bounds
from isopt.plots._front import Panel, draw_front
from isopt.plots._style import Figure, any_glyph, shortened
from isopt.plots._tree import Box, draw_tree
