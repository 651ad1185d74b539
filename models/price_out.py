"""The price-out problem: propose the rows of a new column, from ranks r and the master's duals pi.

    max  sum_i (r_i - pi_i) a_i
    s.t. 1 <= sum_i a_i <= G
         sum_{i in S} (1 - a_i) + sum_{i not in S} a_i >= 1    for each cut column S
         a binary

pyomo solve models/price_out.py models/price_out.dat --solver=glpk --summary
"""

from isopt.models import price_out_problem

model = price_out_problem().model
