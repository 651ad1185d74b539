"""Putting a result to use: saved models, and the reasons for their predictions."""

from isopt.deploy._explain import explain
from isopt.deploy._model import Model, load_model, model_of
from isopt.deploy._words import percent
