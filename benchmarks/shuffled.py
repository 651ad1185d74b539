"""What a default run reports when the labels are shuffled, so that there is nothing to learn.

python -m benchmarks.shuffled --jobs 2
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.datasets import BENNETTE, split
from benchmarks.dissertation import CLASSIFIERS, shared_teachers
from benchmarks.records import markdown, publish, run_missing, stored
from isopt import ColumnGenerationSelector


def measure(dataset: str, seed: int) -> list[dict]:
    X, _, y, _ = split(dataset, seed)
    y = pd.Series(np.random.default_rng(seed).permutation(y), y.index)
    facts = {"dataset": dataset, "seed": seed, "rows": len(y), "majority": y.value_counts(normalize=True).max()}
    with shared_teachers():
        results = {name: ColumnGenerationSelector(name, random_state=seed).fit(X, y).result_ for name in CLASSIFIERS}
    return [
        facts | {"classifier": name, "training": result.training_score, "estimate": result.guard.selected_score}
        for name, result in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    run_missing("shuffled", measure, [(name, s) for s in range(options.splits) for name in BENNETTE], options.jobs)
    runs = stored("shuffled")
    chance = stats.binom.sf((runs.estimate * runs.rows).round() - 1, runs.rows, runs.majority)
    groups = runs.assign(excess=runs.estimate - runs.majority, significant=chance < 0.05).groupby("classifier")
    table = {
        **{"runs": groups.size(), "majority rate": 100 * groups.majority.mean()},
        **{"training score": 100 * groups.training.mean(), "reported estimate": 100 * groups.estimate.mean()},
        **{"largest excess": 100 * groups.excess.max(), "runs significantly above": groups.significant.sum()},
    }
    publish(
        "shuffled",
        "# Shuffled labels",
        "`python -m benchmarks.shuffled`. Default runs on the training splits of the dissertation's 12 datasets, with "
        "the labels shuffled. Mean accuracy in percent. The estimate is the guard's score for selection, and each run "
        "is compared with its majority rate by a one-sided binomial test at 5%.",
        markdown(pd.DataFrame(table)),
    )


if __name__ == "__main__":
    main()
