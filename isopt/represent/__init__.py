"""A few weighted rows that stand in for a whole table: its exact totals, its distribution, or a fitted model."""

from isopt.represent._arrays import match_totals
from isopt.represent._check import UNSEEN
from isopt.represent._selector import RepresentativeSelector
