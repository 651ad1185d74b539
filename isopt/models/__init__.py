"""The master, price-out and compact problems as Pyomo abstract models. Nothing here solves."""

from isopt.models._best_column import best_column_master, budget_master
from isopt.models._consistent import consistent
from isopt.models._cover import cover
from isopt.models._data import instantiate
from isopt.models._formulations import Compact, Master, PriceOut, Reweighting
from isopt.models._master import master_model
from isopt.models._medoids import medoids, medoids_master
from isopt.models._nearest_neighbor import nearest_neighbor
from isopt.models._packing import packing_master
from isopt.models._price_out import OWN_CONSTRAINTS, price_out_problem
from isopt.models._totals import calibration_model, totals_master

__all__ = [
    "Compact",
    "Master",
    "PriceOut",
    "Reweighting",
    "best_column_master",
    "budget_master",
    "consistent",
    "cover",
    "master_model",
    "medoids",
    "medoids_master",
    "nearest_neighbor",
    "packing_master",
    "price_out_problem",
]
