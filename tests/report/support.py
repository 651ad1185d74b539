import html
import re

import numpy as np

from isopt import ColumnGenerationSelector, DropSelector

CHEAP = {"max_rounds": 1, "pool_size": 4, "n_initial": 4, "guard": False, "score_on": "training", "random_state": 0}


def select(classifier, X, y, sample_weight=None, **settings):
    return ColumnGenerationSelector(classifier, **CHEAP | settings).fit(X, y, sample_weight=sample_weight)


def keeping(rows, X):
    """A selection made by hand, which one nearest neighbour judges."""
    selector = DropSelector(n_neighbors=1)
    selector.sample_indices_ = np.array(rows)
    selector.n_features_in_ = np.shape(X)[1]
    return selector


def halves(X, y):
    return X[:80], X[80:], y[:80], y[80:]


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.rpartition("<body>")[2])).split())


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def section(page, name):
    return words(re.search(f'<section id="{name}"[^>]*>(.*?)</section>', page, re.DOTALL)[1])


def executed(page, **variables):
    """The variables after the page's Python lines have run."""
    exec(html.unescape(re.search('<code class="python">(.*?)</code>', page, re.DOTALL)[1]), variables)
    return variables
