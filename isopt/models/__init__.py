"""The master and price-out problems as Pyomo abstract models. Nothing here solves."""

from isopt.models._best_column import best_column_master
from isopt.models._budget import budget_master
from isopt.models._formulations import Master, PriceOut
from isopt.models._master import master_model
from isopt.models._packing import packing_master
from isopt.models._price_out import price_out_problem

__all__ = [
    "Master",
    "PriceOut",
    "best_column_master",
    "budget_master",
    "master_model",
    "packing_master",
    "price_out_problem",
]
