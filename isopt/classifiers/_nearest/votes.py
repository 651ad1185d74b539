"""From a query's neighbours to a class, to class shares or to a number. Estimators and kernels share these loops.

`neighbours` is queries x k, nearest first, with -1 after the last where there are fewer than k. `weights` and
`labels` have an entry per training row.
"""

import numpy as np

from isopt.core import Array, Floats, Ints, compiled


@compiled
def winners(neighbours: Ints, weights: Floats, labels: Ints, n_classes: int, found: Ints) -> None:
    """Write each query's class with most weight, or -1. Of tied classes, the one with the nearest neighbour wins."""
    tally = np.zeros(n_classes)
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            tally[np.uint32(labels[row])] += weights[row]
        winner = -1
        most = 0.0
        for rank in range(count):
            label = labels[np.uint32(neighbours[query, rank])]
            weight = tally[np.uint32(label)]
            tally[np.uint32(label)] = 0.0
            winner = label if weight > most else winner
            most = max(weight, most)
        found[query] = winner


@compiled
def shares(neighbours: Ints, weights: Floats, labels: Ints, found: Floats) -> None:
    """Write the classes' shares of each vote into zeros, classes x queries. Without a neighbour they are equal.

    The winner of a tie is larger in the last digit.
    """
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        if count == 0:
            for label in range(len(found)):
                found[label, query] = 1 / len(found)
            continue
        total = 0.0
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            found[np.uint32(labels[row]), query] += weights[row]
            total += weights[row]
        winner = np.uint32(0)
        most = 0.0
        for rank in range(count):
            voted = np.uint32(labels[np.uint32(neighbours[query, rank])])
            winner = voted if found[voted, query] > most else winner
            most = max(found[voted, query], most)
        top = most / total
        n_tied = 0
        for label in range(len(found)):
            found[label, query] /= total
            n_tied += found[label, query] == top
        if n_tied > 1:
            found[winner, query] = np.nextafter(top, 1.0)


@compiled
def means(neighbours: Ints, weights: Floats, targets: Floats, otherwise: float, found: Array) -> None:
    """Write each query's weighted mean target, or `otherwise` where it has no neighbour."""
    for query in range(len(neighbours)):
        count = _count(neighbours, query)
        total = 0.0
        weighted = 0.0
        for rank in range(count):
            row = np.uint32(neighbours[query, rank])
            total += weights[row]
            weighted += weights[row] * targets[row]
        found[query] = weighted / total if count else otherwise


@compiled
def _count(neighbours: Ints, query: int) -> int:
    count = neighbours.shape[1]
    while count and neighbours[query, count - 1] < 0:
        count -= 1
    return count
