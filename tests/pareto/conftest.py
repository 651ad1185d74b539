import numpy as np
import pytest


@pytest.fixture(scope="session")
def twelve():
    """Twelve rows of three overlapping classes: few enough to try every subset."""
    y = np.arange(12) % 3
    return np.random.default_rng(3).normal(size=(12, 2)) + 0.8 * y[:, None], y
