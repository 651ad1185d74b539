"""Figures: arrays in, Matplotlib figures out."""

from isopt.plots._bounds import draw_bounds
from isopt.plots._front import Panel, draw_front
from isopt.plots._style import (
    AFTER,
    BEFORE,
    INK,
    RULE,
    Figure,
    any_glyph,
    finished,
    log_x_axis,
    new_axes,
    plain,
    shortened,
)
from isopt.plots._tree import Box, draw_tree
