"""Cutting stock: cut the ordered pieces from as few rolls as possible. Each roll is a block, and all are identical.

    min  sum_r used_r
    s.t. sum_r pieces_rw >= orders_w              for each width w    (links the rolls)
         sum_w w pieces_rw <= length * used_r     for each roll r     (a knapsack with a switch)
         used binary, pieces integer

python models/cutting_stock.py
"""

import math

import pyomo.environ as pyo

from isopt.colgen import decompose


def cutting_stock(orders: dict[int, int], length: int) -> pyo.ConcreteModel:
    """`orders` says how many pieces of each width are wanted."""
    model = pyo.ConcreteModel(name="cutting_stock")
    enough = sum(math.ceil(count / (length // width)) for width, count in orders.items())  # one width to a roll

    @model.Block(range(enough))
    def roll(b: pyo.Block, r: int) -> None:
        b.used = pyo.Var(domain=pyo.Binary)
        b.pieces = pyo.Var(list(orders), domain=pyo.NonNegativeIntegers, bounds=lambda b, w: (0, orders[w]))
        b.fits = pyo.Constraint(expr=sum(w * b.pieces[w] for w in orders) <= length * b.used)

    rolls = list(model.roll.values())
    model.order = pyo.Constraint(list(orders), rule=lambda m, w: sum(b.pieces[w] for b in rolls) >= orders[w])
    model.rolls_used = pyo.Objective(expr=sum(b.used for b in rolls))
    return model


if __name__ == "__main__":
    model = cutting_stock({45: 97, 36: 610, 31: 395, 14: 211}, 100)  # from Chvátal, Linear Programming, chapter 13
    print(decompose(model, blocks=model.roll).solve().summary())
