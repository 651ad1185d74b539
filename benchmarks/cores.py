"""Two cores against one. Run it on an otherwise idle machine.

python -m benchmarks.cores
"""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.datasets import load
from benchmarks.records import markdown, publish
from benchmarks.speed import seconds
from isopt import ColumnGenerationSelector, score_columns

JOBS = [  # table, columns, share of the rows in each, repeats
    ("waveform", 100, 0.15, 25),
    ("waveform", 20_000, 0.15, 3),
    ("letter", 2_000, 0.05, 1),
]


def scoring(table: str, count: int, share: float, repeats: int) -> tuple[float, float]:
    X, y = load(table)
    columns = np.random.default_rng(0).random((count, len(X))) < share
    times = [[seconds(score_columns, "tree", X, y, columns, n_jobs=n) for n in (1, 2)] for _ in range(repeats)]
    return tuple(np.median(times, axis=0))


def main() -> None:
    selectors = [
        ColumnGenerationSelector("tree", preset="bennette", max_rounds=2, n_jobs=n, random_state=0) for n in (1, 2)
    ]
    with threadpool_limits(1):
        times = {f"{job[1]:,} columns of {job[0]}": scoring(*job) for job in JOBS}
        whole = tuple(seconds(selector.fit, *load("waveform")) for selector in selectors)
    same = np.array_equal(*(selector.sample_indices_ for selector in selectors))
    times[f"a selection from waveform with K = 10,000 ({'identical' if same else 'DIFFERENT'} rows)"] = whole
    table = pd.DataFrame(times, index=["one core, s", "two cores, s"]).T.rename_axis("job")
    table["speed-up"] = table["one core, s"] / table["two cores, s"]
    publish(
        "cores",
        "# Two cores",
        "`python -m benchmarks.cores`. The tree, with `n_jobs` 1 and 2.",
        markdown(table, digits=3),
    )


if __name__ == "__main__":
    main()
