import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def policies():
    """600 rows with money, a column that two others imply, missing cells, a rare level and a constant."""
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 600)
    table = pd.DataFrame(
        {
            "age": age,
            "premium": 1e6 * rng.lognormal(age / 40, 0.8),
            "claims": np.where(rng.random(600) < 0.3, 1e6 * rng.lognormal(1, 1, 600), 0),
            "score": np.where(rng.random(600) < 0.1, np.nan, 1e9 + rng.normal(size=600)),
            "region": rng.choice(np.array(["north", "south", "east", None]), 600, p=[0.5, 0.3, 0.15, 0.05]),
            "smokes": rng.random(600) < age / 150,
            "year": 2024,
        },
        index=rng.permutation(600) + 1000,
    )
    table.iloc[7, table.columns.get_loc("region")] = "island"
    return table.assign(profit=table.premium - table.claims)
