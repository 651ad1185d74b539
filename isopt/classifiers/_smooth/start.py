"""Where a descent starts."""

import numpy as np

from isopt.classifiers._marginals import Terms
from isopt.core import Floats, Ints

_RANDOM_ROWS = 120  # a model on fewer moves too far at each exchange for its slopes to guide it
_RANDOM_PER_STRATUM = 30


def starting_column(rows: Ints, terms: Terms, weights: Floats | None, rng: np.random.Generator) -> Ints:
    """`rows` brought within the terms, with a row of each stratum if there is room. Random rows if it is empty."""
    required = np.flatnonzero(terms.required)
    given = np.setdiff1d(rows, required)
    others = terms.candidates[~np.isin(terms.candidates, np.append(required, given))]
    others_strata = terms.strata[others]
    wanted = 1 if len(rows) else max(_RANDOM_ROWS // len(terms.floors), _RANDOM_PER_STRATUM)
    needed: list[Ints] = [required]
    firsts = []
    optional = []
    for stratum, floor in enumerate(terms.floors):
        n_required = np.count_nonzero(terms.strata[required] == stratum)
        own = _shuffled(given[terms.strata[given] == stratum], weights, rng)
        n_drawn = max(max(floor, wanted) - n_required - len(own), 0)
        offered = np.append(own, _shuffled(others[others_strata == stratum], weights, rng)[:n_drawn])
        n_needed = max(floor - n_required, 0)
        needed.append(offered[:n_needed])
        firsts.append(offered[n_needed:1])
        optional.append(offered[max(n_needed, 1) :])
    start = np.concatenate(needed)
    extra = np.append(np.concatenate(firsts), rng.permutation(np.concatenate(optional)))
    return np.append(start, extra[: max(terms.max_size - len(start), 0)])


def _shuffled(rows: Ints, weights: Floats | None, rng: np.random.Generator) -> Ints:
    """With those of weight 0 last."""
    rows = rng.permutation(rows)
    return rows if weights is None else rows[np.argsort(weights[rows] == 0, kind="stable")]
