"""The restricted master of medoids: choose among the known clusters. Column j serves the rows C_j at the cost c_j.

    min  sum_j c_j x_j
    s.t. sum_{j: i in C_j} x_j >= 1    for each row i    (dual u_i)
         sum_j x_j <= k                                  (dual mu)
         x >= 0

pyomo solve models/medoids_master.py models/medoids_master.dat --solver=glpk --solver-suffix=dual --show-results
"""

from isopt.models import medoids_master

model = medoids_master()
