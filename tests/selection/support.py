import numpy as np
import pandas as pd

from isopt import ColumnGenerationSelector


def quick(classifier="naive-bayes", **options):
    cheap = {
        "score_on": "training",
        "guard": False,
        "pricer": "ranks",
        "max_rounds": 2,
        "pool_size": 20,
        "n_initial": 14,
        "random_state": 0,
    }
    return ColumnGenerationSelector(classifier, **cheap | options)


def blobs(n_rows=60, gap=1.5, seed=0):
    """Three classes in turn, whose means are `gap` apart in each attribute."""
    y = np.arange(n_rows) % 3
    values = np.random.default_rng(seed).normal(size=(n_rows, 3)) + gap * y[:, None]
    return pd.DataFrame(values, columns=list("abc")), y
