"""Keeping a saved model in service: a new model from today's table and an expert's edits, with little changed."""

from isopt.updating._edits import EditedSelection, RowEdits
from isopt.updating._update import update
