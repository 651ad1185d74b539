import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from isopt import IsoptError
from isopt.data import Schema, TrainingSet, as_written, has_fractions, match_levels


@pytest.mark.parametrize(
    ("levels", "values", "positions"),
    [
        (["1", "2"], [2, 1.0, "2.0", " 1", 3], [1, 0, 1, 0, -1]),
        ([1, 2], ["2", "1.0", "01", "x"], [1, 0, 0, -1]),
        (["007", "8"], [7, "7"], [0, -1]),
        (["1.10", "1.1"], ["1.10", "1.1 ", 1.1, "1.100"], [0, 1, -1, -1]),
        ([" own", "Ko\u0308ln"], ["own", "own ", "Own", "Köln"], [0, 0, -1, 1]),
        ([False, True], ["TRUE", "false", 1], [1, 0, 1]),
        (["false", "true"], [True, "FALSE", "1"], [1, 0, -1]),
        ([str(2**60), str(2**60 + 1)], [2**60 + 1], [1]),
    ],
)
def test_a_level_is_found_under_another_type_but_not_under_another_spelling(levels, values, positions):
    assert match_levels(values, levels).tolist() == positions


def test_levels_that_differ_only_in_padding_are_one():
    X = pd.DataFrame({"home": ["own", " own", "rent "]})
    assert Schema.of(X).encode(X).ravel().tolist() == [0, 0, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_short_floats_are_read_as_numpy_prints_them(dtype):
    rng = np.random.default_rng(0)
    numbers = (rng.uniform(-9, -1, 5000) * 10.0 ** rng.integers(-3, 4, 5000)).astype(dtype)
    assert as_written(numbers).tolist() == [float(str(number)) for number in numbers]


@pytest.mark.parametrize("dtype", ["float32", "Float32", "category", object])
def test_a_column_of_single_precision_encodes_as_its_decimals(dtype):
    X = pd.DataFrame({"dose": [0.1, 0.7, np.nan, 0.0]})
    single = pd.Series(list(X["dose"].to_numpy(np.float32)), dtype=dtype) if dtype is object else X["dose"].astype("f4")
    np.testing.assert_array_equal(Schema.of(X).encode(single.astype(dtype).to_frame("dose")), X)


@pytest.mark.parametrize("trained", [[1.0, 2.0], ["2020-01-01", "2020-01-02"]])
@pytest.mark.parametrize(
    "times", [pd.to_timedelta([1, 2], unit="D"), pd.date_range("2020", periods=2), [1j, 2j]], ids=["span", "date", "i"]
)
def test_what_fitting_refuses_encoding_refuses(trained, times):
    with pytest.raises(IsoptError, match="Column 'days' holds"):
        Schema.of(pd.DataFrame({"days": trained})).encode(pd.DataFrame({"days": times}))


def test_numbers_as_column_names_are_compared():
    schema = Schema.of(pd.DataFrame({2021: [1], 2022: [2]}))
    with pytest.raises(IsoptError, match="2022 in the place of 2021"):
        schema.encode(pd.DataFrame({2022: [1], 2023: [2]}))


def test_a_row_of_weight_0_adds_no_level():
    data = TrainingSet.of(pd.DataFrame({"job": ["cook", "clerk", "spy"]}), [0, 1, 1], sample_weight=[1, 2, 0])
    assert data.schema.levels == (("clerk", "cook"),)


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_an_index_that_is_a_reordering_gets_a_warning_and_an_unrelated_one_none(name):
    X = pd.DataFrame({"a": [1, 2, 3]}, index=[2, 0, 1])
    arguments = {"y": [0, 1, 1], name: pd.Series([1, 2, 2])}
    with pytest.warns(UserWarning, match=f"index of {name} is that of X in another order"):
        TrainingSet.of(X, **arguments)
    with warnings.catch_warnings(action="error"):
        TrainingSet.of(X.set_axis([7, 0, 9]), **arguments)


def test_only_finite_numbers_that_are_not_whole_are_fractions():
    assert all(map(has_fractions, [[0.5, 1], [Decimal("1.5")], pd.Series([-0.5, None], dtype="Float64")]))
    assert not any(map(has_fractions, [[1.0, np.nan, np.inf], ["0.5"], [True], [2**60], None]))
