import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of the papers' datasets, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the papers' datasets are absent")
    return folder


@pytest.fixture
def mixed():
    """120 noisy rows of three classes: numbers, text, a boolean, missing values and an unusual index."""
    rng = np.random.default_rng(0)
    label = rng.choice(3, size=120, p=[0.5, 0.35, 0.15])
    colour = np.where(rng.random(120) < 0.6, label, rng.integers(3, size=120))
    X = pd.DataFrame(
        {
            "length": rng.normal(label, 1.0),
            "weight": np.exp(rng.normal(label == 1, 0.8)),
            "colour": np.array(["red", "green", "blue"])[colour],
            "ripe": rng.random(120) < 0.3 + 0.2 * label,
        },
        index=[f"row {number}" for number in rng.permutation(120)],
    )
    X.loc[rng.random(120) < 0.1, "length"] = np.nan
    X.loc[rng.random(120) < 0.1, "colour"] = None
    return X, pd.Series(np.array(["apple", "pear", "plum"])[label], index=X.index, name="fruit")
