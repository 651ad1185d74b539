"""Putting a result to use: saved models, the reasons for their predictions, and their SQL."""

from isopt.deploy._explain import explain
from isopt.deploy._model import Model, load_model, model_from, model_of
from isopt.deploy._parts import ModelParts, Veto, table_of
from isopt.deploy._reasons import REASON_COLUMNS
from isopt.deploy._rows import aligned, cut_off
from isopt.deploy._words import percent
