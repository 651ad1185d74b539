"""Figures: arrays in, Matplotlib figures out."""

from isopt.plots._comparison import (
    draw_calibration,
    draw_class_counts,
    draw_components,
    draw_confusion,
    draw_effects,
    draw_predictions,
    draw_residuals,
)
from isopt.plots._search import Panel, draw_bounds, draw_front, draw_master, draw_pricing, draw_size_curve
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
