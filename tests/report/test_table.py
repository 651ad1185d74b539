import numpy as np
import pandas as pd
import pytest

from isopt.report._table import NONE, cells, numbers


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ([0.5, 0.572, 1.25], ["0.500", "0.572", "1.250"]),
        ([13_233.4, 0.35], ["13,233.40", "0.35"]),
        ([3, 120, np.nan], ["3", "120", NONE]),
        ([2e-9, 0], ["2.00e-09", "0.00e+00"]),
        ([-1e-17, 0.5], ["0.0", "0.5"]),
    ],
)
def test_a_column_of_numbers_has_one_count_of_decimals(values, written):
    assert numbers(values) == written


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64"])
def test_a_users_column_keeps_its_typed_decimals(dtype):
    assert cells(pd.Series([5, 0.7, None, 2024.25], dtype=dtype)) == ["5.00", "0.70", "", "2024.25"]


def test_large_typed_amounts_keep_their_cents():
    amounts = [f"{123_456_789 + step * 9_876_543.21:.2f}" for step in range(100)]
    assert cells(pd.Series(amounts).astype(float)) == amounts
