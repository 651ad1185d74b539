"""The restricted master: the master's linear relaxation, over the columns that are known so far.

    max  sum_j c_j x_j
    s.t. sum_{j: i in S_j} x_j <= 1    for each training row i    (dual pi_i)
         x >= 0

pyomo solve models/restricted_master.py models/restricted_master.dat --solver=glpk --solver-suffix=dual --show-results
"""

from isopt.models import packing_master

model = packing_master().model
