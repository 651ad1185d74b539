"""What a selection changed, and how good its model is."""

from isopt.study._diagnostics.figures import Diagnostics, diagnose

__all__ = ["Diagnostics", "diagnose"]
