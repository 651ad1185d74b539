"""Held-out comparison, parameter tuning and before-and-after diagnostics."""
