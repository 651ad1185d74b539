"""Numeric targets, further columns in the output, and later files read as the training table was."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from isopt import IsoptError, read_table
from isopt.tables import _source
from isopt.tables._recipe import Recipe, read_batches, write_batches

from .pots import NAMES, POTS, text_of

FORMATS = ["csv", "tsv.gz", "xlsx", "parquet", "arff"]


@pytest.fixture
def pots(file):
    return read_table(file(text_of([NAMES, *POTS]), "pots.csv"))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(_source, "BATCH_ROWS", 16)


def batches_like(table, path, **options):
    recipe = Recipe.from_dict(json.loads(json.dumps(table.reading)))
    return read_batches(path, recipe, recipe.options(path, **options))


def needs(extension):
    if extension == "parquet":
        pytest.importorskip("pyarrow")


def test_a_target_with_fractions_is_numbers_unless_classes_are_asked_for(file):
    path = file("a,price\n1,0.5\n2,1.5\n")
    assert read_table(path).y.tolist() == [0.5, 1.5]
    assert read_table(path, nominal="price").y.tolist() == ["0.5", "1.5"]
    with pytest.raises(IsoptError, match=r"'price' is continuous.*'linear' or 'knn-regressor'"):
        read_table(path, numeric_target=False)


def test_whole_numbers_are_a_numeric_target_on_request_or_when_they_are_too_many_for_classes(file, tmp_path):
    table = read_table(file("a,rings\n1,7\n2,9\n"), numeric_target=True)
    assert "numbers from 7 to 9, with a mean of 8" in table.summary()
    assert table.read_like(file("rings,a\n8.5,1\n", "test.csv")).y.tolist() == [8.5]
    table.write(tmp_path / "a.arff", [0])
    assert "@attribute rings numeric" in (tmp_path / "a.arff").read_text()
    assert read_table(file("a,price\n" + "".join(f"1,{i}\n" for i in range(1001)))).y.dtype == float


@pytest.mark.parametrize(("cell", "message"), [("NA", r"missing .* line 3 \('NA'\)"), ("high", "'high' on line 3")])
def test_a_numeric_target_must_be_all_numbers(file, cell, message):
    with pytest.raises(IsoptError, match=message):
        read_table(file(f"a,price\n1,0.5\n2,{cell}\n3,1.5\n"), numeric_target=True)


@pytest.mark.parametrize("origin", FORMATS)
@pytest.mark.parametrize("extension", FORMATS)
def test_further_columns_follow_the_files_own_in_any_format(pots, tmp_path, origin, extension):
    needs(origin)
    needs(extension)
    pots.write(tmp_path / f"a.{origin}", range(40))
    added = pd.DataFrame({"value": np.arange(40) / 4, "kiln": ["p", "q"] * 20})
    read_table(tmp_path / f"a.{origin}").write(tmp_path / f"b.{extension}", [1, 2, 3], columns=added)
    back = read_table(tmp_path / f"b.{extension}").row_data
    assert list(back) == [*NAMES, "value", "kiln_2"]
    assert back.to_numpy().tolist() == [[*POTS[i], i / 4, "pq"[i % 2]] for i in (1, 2, 3)]


@pytest.mark.parametrize("origin", FORMATS)
@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_batches_of_any_format_add_up_to_the_table_and_pass_through(pots, tmp_path, origin, extension):
    needs(origin)
    needs(extension)
    path = tmp_path / f"a.{origin}"
    pots.write(path, range(40))
    batches = list(batches_like(pots, path))
    assert [len(batch.X) for batch in batches] == [16, 16, 8]
    assert [label for batch in batches for label in batch.y] == pots.y.tolist()
    doubled = ((batch, pd.DataFrame({"twice": 2 * batch.X["depth"]})) for batch in batches)
    write_batches(tmp_path / f"b.{extension}", path, doubled)
    back = read_table(tmp_path / f"b.{extension}")
    assert back.row_data.to_numpy().tolist() == [[*row, 2 * row[0]] for row in POTS]


def test_a_later_file_needs_no_label_and_no_order_and_its_other_columns_stay_as_spelt(pots, file, tmp_path):
    path = file("\ufeffref;Glaze;depth\r\n007;matt;1,50\r\n=A1;Matt;\r\n;;\r\n", "new.csv")
    [batch] = batches_like(pots, path)
    assert batch.y is None and list(batch.X) == ["depth", "glaze"]
    assert batch.X["glaze"].tolist()[:2] == ["matt", "Matt"]
    write_batches(tmp_path / "out.csv", path, [(batch, pd.DataFrame({"p": [0.25, 1.0, 0.5], "why": "=B1"}))])
    assert (tmp_path / "out.csv").read_bytes().decode().split("\r\n") == [
        "\ufeffref;Glaze;depth;p;why",
        "007;matt;1,50;0,25;'=B1",
        "=A1;Matt;;1,0;'=B1",
        ";;;0,5;'=B1",
        "",
    ]


def test_a_last_row_with_a_name_alone_is_a_row(pots, file):
    rows = [["who", *NAMES], *([f"Ann No{i}", *row] for i, row in enumerate(POTS)), ["Bo Blank", "", "", ""]]
    assert sum(len(batch.X) for batch in batches_like(pots, file(text_of(rows), "new.csv"))) == 41


def test_rows_without_a_label_have_none(pots, file):
    [batch] = batches_like(pots, file("depth,glaze,kiln\n1,matt,gas\n2,matt,\n3,matt,NA\n4,matt,pit\n", "new.csv"))
    assert batch.y.fillna("-").tolist() == ["gas", "-", "-", "pit"]


def test_the_training_files_spellings_carry_over(file):
    table = read_table(file("a;b;class\n1,5;é;x\n-9;é;y\n", encoding="cp1252"), encoding="cp1252", missing="-9")
    [batch] = batches_like(table, file("a;b\n1,250;é\n-9;é\n", "new.csv", "cp1252"))
    assert batch.X.fillna({"a": 0}).to_numpy().tolist() == [[1.25, "é"], [0, "é"]]
    [batch] = batches_like(table, file("a,b\n1.250,e\n", "commas.csv"))
    assert batch.X["a"].tolist() == [1.25]


@pytest.mark.parametrize("text", ["gas,1.5,matt\n", "1.5,matt\n", ",1.5,matt\n"])
def test_without_a_header_columns_are_known_by_position_with_or_without_the_label(file, text):
    table = read_table(file(text_of([row[2], *row[:2]] for row in POTS), "a.data"), target=0)
    [batch] = batches_like(table, file(text, "new.data"))
    assert batch.X.to_dict("list") == {"x1": [1.5], "x2": ["matt"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("depth,kiln\n1,gas\n", "lacks 'glaze'"),
        ("depth,glaze\n" + "1,matt\n" * 50 + "deep,matt\n", "'deep' on line 52"),
    ],
)
def test_a_later_file_that_does_not_match_leaves_no_output(pots, file, tmp_path, text, message):
    path = file(text, "new.csv")
    with pytest.raises(IsoptError, match=message):
        write_batches(tmp_path / "out.csv", path, ((batch, batch.X) for batch in batches_like(pots, path)))
    assert not (tmp_path / "out.csv").exists()


def test_memory_does_not_grow_with_the_rows(pots, file, tmp_path, monkeypatch):
    monkeypatch.setattr(_source, "BATCH_ROWS", 1000)
    peaks = []
    for repeats in (75, 300):
        path = file(text_of([NAMES, *POTS * repeats]), "long.csv")
        tracemalloc.start()
        write_batches(tmp_path / "out.csv", path, ((batch, batch.X) for batch in batches_like(pots, path)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
