"""Figures: arrays in, Matplotlib figures out."""
