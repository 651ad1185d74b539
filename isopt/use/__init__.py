"""Putting a result to use: saved models, reasons for predictions, and the audit of labels."""

from isopt.use._audit import audit
from isopt.use._explain import explain
from isopt.use._model import Model, load_model, model_of

__all__ = ["Model", "audit", "explain", "load_model", "model_of"]
