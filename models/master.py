"""The master problem: the packing master with binary x. Choose disjoint columns with the greatest total score.

    max  sum_j c_j x_j
    s.t. sum_{j: i in S_j} x_j <= 1    for each training row i
         x binary

pyomo solve models/master.py models/master.dat --solver=glpk --summary
"""

from isopt.models import packing_master

model = packing_master().model
model.integer.set_default(1)
