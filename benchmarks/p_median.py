"""OR-Library's p-median instances, from the folder p-median of the benchmarks' data, and their compact MIP."""

import highspy
import numpy as np
import pandas as pd
from scipy import sparse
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


def compact_mip(costs: np.ndarray, k: int, seconds: float) -> tuple[float, float]:
    """The objective and bound of the textbook's model (models/p_median.py), given to HiGHS as one matrix."""
    n = len(costs)
    each = sparse.eye_array(n)
    ones = np.ones((1, n))
    served_once = [sparse.kron(each, ones), None]
    only_by_a_medoid = [sparse.eye_array(n * n), -sparse.kron(ones.T, each)]
    matrix = sparse.block_array([served_once, only_by_a_medoid, [None, sparse.coo_array(ones)]], format="csr")
    lower = np.concatenate([np.ones(n), np.full(n * n, -np.inf), [k]])
    upper = np.concatenate([np.ones(n), np.zeros(n * n), [k]])

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("time_limit", float(seconds))
    highs.setOptionValue("mip_rel_gap", 0.0)
    n_variables = n * n + n
    highs.addVars(n_variables, np.zeros(n_variables), np.ones(n_variables))
    highs.changeColsCost(n * n, np.arange(n * n), costs.ravel())
    highs.changeColsIntegrality(n, np.arange(n * n, n_variables), np.ones(n, np.uint8))
    highs.addRows(len(lower), lower, upper, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    highs.run()
    info = highs.getInfo()
    return info.objective_function_value, max(np.ceil(info.mip_dual_bound - 1e-6), 0)
