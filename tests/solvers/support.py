"""What the tests of solvers, models and formulations share."""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from isopt.solvers import get_solver
from isopt.solvers._catalogue import HOW_TO_INSTALL, is_installed

ROOT = Path(__file__).parents[2]
every_solver = pytest.mark.parametrize("name", HOW_TO_INSTALL)


def require(present, what):
    """A missing solver skips the test, except in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def installed(name, *arguments, **keywords):
    require(is_installed(name), name)
    return get_solver(name, *arguments, **keywords)


def example(path, name):
    """An object that one of the checkout's worked examples defines."""
    return runpy.run_path(str(ROOT / path))[name]


def blobs(n_rows, n_classes=2):
    """Overlapping classes in two dimensions."""
    y = np.arange(n_rows) % n_classes
    return np.random.default_rng(0).normal(y[:, None], 1.0, (n_rows, 2)), y
