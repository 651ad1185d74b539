import numpy as np
import pandas as pd

from isopt import ColumnGenerationSelector


def quick(classifier="naive-bayes", **options):
    """What users run, with its pricer, teacher and guard, but seeded and with few rounds."""
    return ColumnGenerationSelector(classifier, **{"max_rounds": 2, "random_state": 0} | options)


def unguarded(classifier="naive-bayes", **options):
    """For tests that need a smaller selection whatever it costs, or that make many selections."""
    return quick(classifier, **{"guard": False} | options)


def by_ranks(classifier="naive-bayes", **options):
    """A small search by the ranks pricer on the training labels, which is also how a foreign learner is kept cheap."""
    cheap = {"score_on": "training", "pricer": "ranks", "pool_size": 20, "n_initial": 14}
    return unguarded(classifier, **cheap | options)


def blobs(n_rows=60, gap=1.5, seed=0):
    """Three classes in turn, whose means are `gap` apart in each attribute."""
    y = np.arange(n_rows) % 3
    values = np.random.default_rng(seed).normal(size=(n_rows, 3)) + gap * y[:, None]
    return pd.DataFrame(values, columns=list("abc")), y
