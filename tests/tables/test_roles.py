"""Columns of weights, times and identifiers, and tables without a target."""

import pytest

from isopt import IsoptError, read_table

from .pots import NAMES, POTS, text_of


@pytest.fixture
def with_column(file):
    def read(cells, name="it"):
        rows = [[cell, *row] for cell, row in zip(cells, POTS, strict=False)]
        return read_table(file(text_of([[name, *NAMES], *rows], ";")), ignore=name)

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["10", "9", "10", "100"],
        ["2024-01-10", "2023-12-31T23:00", "2024-01-10 00:00", "2024-01-09T23:00-02:00"],
        ["01/02/2024", "13/01/2024", "01/02/2024", "02/02/2024"],
        ["2/1/24", "1/13/24", "2/1/24", "10/1/24"],
        ["01.02.2024", "02.01.2024", "01.02.2024", "01.03.2024"],
        ["1 Feb 2024", "3 Jan 2024", "Feb 1, 2024", "1 Apr 2024"],
        ["2024-W10", "2024-W9", "2024-W10", "2025-W1"],
    ],
    ids=lambda cells: cells[0],
)
def test_times_are_ordered_as_times_and_not_as_text(with_column, cells):
    assert with_column(cells).times("it").tolist() == [1, 0, 1, 2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024"], "unclear where .* has its day"),
        (["13/02/2024", "02/13/2024"], "day first in some"),
        (["2024-01-31", "", "2024-01-30"], "'' on line 3"),
        (["May", "June"], "'May' on line 2"),
    ],
)
def test_times_that_cannot_be_ordered_are_refused(with_column, cells, message):
    with pytest.raises(IsoptError, match=message):
        with_column(cells).times("it")


@pytest.mark.parametrize("cell", ["-1", "", "NA", "heavy", "inf"])
def test_a_weight_that_is_no_number_from_zero_is_named_with_its_line(with_column, cell):
    assert with_column(["0", "02", "3"]).weights("IT").tolist() == [0, 2, 3]
    with pytest.raises(IsoptError, match=f"weight '{cell}' on line 3"):
        with_column(["1", cell, "3"]).weights("it")


def test_rows_are_known_by_an_identifier_as_it_is_spelt(with_column):
    assert with_column([f"{i:03}" for i in range(40)], "pot id").row_ids[7] == "007"
    assert with_column([i // 2 for i in range(40)], "potter id").row_ids is None


def test_a_table_may_have_no_target(file, tmp_path):
    table = read_table(file(text_of([NAMES, *POTS])), has_target=False)
    assert list(table.X) == NAMES and table.y is None
    table.write(tmp_path / "a.arff", [0, 1])
    assert table.read_like(tmp_path / "a.arff").X.to_numpy().tolist() == POTS[:2]


@pytest.mark.parametrize(("weights", "spelt"), [([38.0, 2.0], ["38", "2"]), ([37.5, 2.5], ["37,5", "2,5"])])
def test_kept_rows_are_written_with_their_weights(file, tmp_path, weights, spelt):
    rows = [[f"{i:03}", f"2024-01-{i + 1:02}", f"sold to shop {i}", f"{i},50"] for i in range(30)]
    table = read_table(file(text_of([["id", "day", "remark", "load"], *rows], ";")), has_target=False)
    table.write(tmp_path / "kept.csv", [7, 3], weights=weights)
    expected = [["id", "day", "remark", "load", "weight"], [*rows[7], spelt[0]], [*rows[3], spelt[1]]]
    assert (tmp_path / "kept.csv").read_text() == text_of(expected, ";")
    with pytest.raises(IsoptError, match="2 weights for 1 rows"):
        table.write(tmp_path / "kept.csv", [7], weights=weights)
