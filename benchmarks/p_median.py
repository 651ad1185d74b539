"""OR-Library's p-median instances, from the folder p-median of the benchmarks' data."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from benchmarks.datasets import DATA


def optima() -> pd.DataFrame:
    """By name: the nodes, the medians and the published optimum."""
    return pd.read_csv(DATA / "p-median" / "optima.csv", index_col="name")


def distances(name: str) -> np.ndarray:
    """The shortest paths. Of repeated edges the last one counts."""
    (n_nodes, _, _), *edges = np.loadtxt(DATA / "p-median" / f"{name}.txt.gz", dtype=int)
    lengths = np.zeros((n_nodes, n_nodes))
    for start, end, length in edges:
        lengths[start - 1, end - 1] = length
        lengths[end - 1, start - 1] = length
    return shortest_path(lengths)
