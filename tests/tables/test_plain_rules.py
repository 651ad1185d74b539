"""Files that a guess would misread in silence."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from isopt import IsoptError, read_table
from isopt.tables import Recipe, read_batches, write_batches

from .pots import NAMES, POTS, assert_is_pots, text_of

RATES = [f"{1 + i % 8},{125 + i}" for i in range(24)]


def table_of(file, columns, separator=";", **options):
    rows = zip(*columns.values(), ["x", "y"] * 12, strict=True)
    return read_table(file(text_of([[*columns, "class"], *rows], separator)), **options)


def to_predict(table, path):
    recipe = Recipe.from_dict(table.reading)
    [batch] = read_batches(path, recipe, recipe.options(path))
    return batch


@pytest.fixture
def pots(file):
    return read_table(file(text_of([NAMES, *POTS]), "pots.csv"))


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize(
    ("name", "options"), [("month", {"ignore": "month"}), ("month", {"nominal": "month"}), ("lot id", {})]
)
def test_only_columns_that_are_read_as_numbers_decide_the_decimal_mark(file, separator, name, options):
    columns = {name: ["11.2023", "12.2023"] * 12, "rate": RATES}
    with pytest.raises(IsoptError, match=r"'1,125' on line 2.*--decimal"):
        table_of(file, columns, separator, **options)
    assert table_of(file, columns | {"size": ["2,5"] * 24}, separator, **options).X["rate"][0] == 1.125


def test_a_comma_is_never_taken_for_thousands_in_silence_where_it_could_be_a_fraction(file):
    columns = {"month": ["11.2023", "12.2023"] * 12, "rate": RATES}
    with pytest.raises(IsoptError, match="--decimal"):
        table_of(file, columns)
    assert "'1,125' on line 2 is thousands" in table_of(file, columns, "\t").notes[0]


def test_an_ignored_column_has_its_own_decimal_mark_if_the_attributes_show_none(file):
    table = table_of(file, {"size": [1, 2] * 12, "w": ["0,5"] * 24, "rate": RATES}, ignore=["w", "rate"])
    assert table.weights("w")[0] == 0.5
    assert table.row_data["rate"].tolist() == RATES
    with pytest.raises(IsoptError, match="--decimal"):
        table.weights("rate")


def test_a_column_that_a_model_does_not_read_does_not_decide_the_decimal_mark(file):
    table = table_of(file, {"rate": ["2,5"] * 24})
    assert to_predict(table, file("month;rate\n11.2023;4,125\n", "new.csv")).X["rate"].tolist() == [4.125]


def test_a_workbook_may_mix_true_numbers_with_text_that_has_decimal_commas(tmp_path):
    pd.DataFrame({"size": [1.125, "2,5", 3], "class": list("xyx")}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_table(tmp_path / "a.xlsx").X["size"].tolist() == [1.125, 2.5, 3]


@pytest.mark.parametrize(
    ("marker", "cell", "other"),
    [("-999", "-999.0", "1.5"), (-999.0, "-999", "1.5"), ("-999", "-9.99e+02", "1.5"), ("-99.9", "-99,90", "1,5")],
)
def test_a_number_that_marks_a_missing_value_matches_by_its_value(file, marker, cell, other):
    table = table_of(file, {"size": [cell, other] * 12}, missing=[marker])
    np.testing.assert_array_equal(table.X["size"], [np.nan, 1.5] * 12)
    assert table.notes == []


def test_a_marker_that_matches_nothing_is_pointed_out(file):
    assert "No cell is '-9,-8'" in table_of(file, {"size": [-9, 1] * 12}, missing="-9,-8").notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["11.2023", "01.2024"],
        ["11.2023", "1.2024"],
        ["11,2023", "10,2024"],
        ["31122023", "01012024"],
        ["31122023", "1012024"],
        ["122023", "12024"],
        ["2023.9", "2023.10"],
        ["23-12-31", "24-01-01"],
    ],
    ids=" ".join,
)
def test_times_whose_order_is_in_doubt_are_refused(file, cells):
    with pytest.raises(IsoptError, match="write the dates as 2024-01-31"):
        table_of(file, {"when": cells * 12, "size": [1] * 24}, ignore="when").times("when")


@pytest.mark.parametrize("cells", [["202012", "202101"], ["20231231", "20240101"], ["0.5", "2019"], ["2019", "2020"]])
def test_times_that_are_plain_numbers_are_ordered(file, cells):
    table = table_of(file, {"when": cells * 12, "size": [1] * 24}, ignore="when")
    assert table.times("when").tolist() == [0, 1] * 12


@pytest.mark.parametrize("saved_as", ["index", "two levels", "read again", "reset"])
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_a_saved_index_is_left_out_even_if_it_repeats(tmp_path, saved_as, extension):
    frame = pd.DataFrame(POTS, columns=NAMES, index=np.arange(40) % 25)
    frame = {
        "index": frame,
        "two levels": frame.set_index(frame.index % 2, append=True),
        "read again": pd.read_csv(io.StringIO(frame.to_csv())),
        "reset": frame.reset_index(),
    }[saved_as]
    (frame.to_csv if extension == "csv" else frame.to_excel)(tmp_path / f"a.{extension}")
    assert_is_pots(read_table(tmp_path / f"a.{extension}"), "left out")


@pytest.mark.parametrize("n_columns", [2, 4])
def test_the_header_of_a_frame_without_names_is_no_row(file, n_columns):
    frame = pd.DataFrame(np.arange(24 * n_columns).reshape(24, -1) % 3)
    assert read_table(file(frame.to_csv())).X.shape == (24, n_columns - 1)


@pytest.mark.parametrize("first", [",2019,2020,2021", "0,1,2,0"])
def test_a_first_line_that_may_be_a_header_of_numbers_is_asked_about(file, first):
    with pytest.raises(IsoptError, match="--no-header"):
        read_table(file(first + "\n" + text_of([i + 5, 0.5, 1.5, i % 2] for i in range(9))))


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("above", ["", "Fired on a Monday\n"])
@pytest.mark.parametrize("hash_", ["# ", "#"])
def test_a_hash_before_the_header_is_dropped_and_is_written_back(tmp_path, separator, above, hash_):
    path = tmp_path / "a.txt"
    names = separator.join(NAMES)
    np.savetxt(
        path, np.array(POTS), "%s", separator, header=above + names, footer="the end" * (hash_ == "# "), comments=hash_
    )
    table = read_table(path)
    assert_is_pots(table)
    table.write(tmp_path / "b.txt", [0])
    assert (tmp_path / "b.txt").read_text().splitlines()[0] == hash_ + names


def test_a_name_that_starts_with_a_hash_is_found_with_or_without_it(file):
    path = file(text_of([["# of coats", *NAMES], *([i % 3, *row] for i, row in enumerate(POTS))]))
    assert read_table(path, target="# of coats").y.tolist()[:3] == [0, 1, 2]
    assert "#" in read_table(file(text_of([["#", *NAMES], *([1, *row] for row in POTS)]))).row_data


@pytest.mark.parametrize(("name", "options"), [("part", {}), ("part", {"ignore": "part"}), ("part_id", {})])
def test_an_identifier_keeps_its_spelling(file, tmp_path, name, options):
    parts = [f"1.{i}" for i in range(1, 25)]
    table = table_of(file, {name: parts, "size": [1, 2] * 12}, ",", **options)
    assert table.row_data[name].tolist() == table.row_ids.tolist() == parts
    table.write(tmp_path / "a.xlsx", [9])
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"].value == "1.10"


def test_codes_that_repeat_are_not_merged_in_silence(file):
    columns = {"ward": ["1.1", "1.10"] * 12, "size": [1, 2] * 12}
    assert table_of(file, columns, ",", ignore="ward").row_data["ward"].tolist() == columns["ward"]
    assert "numeric despite '1.10' on line 3" in table_of(file, columns, ",").notes[0]


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "odd", [["Max Example", 2, None], ["Total", 2, "matt"], ["Source: a shop", None, None], ["Is it wet?", "-", "n.a."]]
)
def test_no_row_is_dropped_from_a_file_to_predict(pots, tmp_path, extension, odd):
    rows = [odd, *([f"p{i}", *row[:2]] for i, row in enumerate(POTS)), odd]
    for number, kept in enumerate([rows[1:], rows[:-1]]):
        frame = pd.DataFrame(kept, columns=["who", "depth", "glaze"])
        path = tmp_path / f"new{number}.{extension}"
        (frame.to_csv if extension == "csv" else frame.to_excel)(path, index=False)
        assert to_predict(pots, path).source.grid.cells[:, 0].tolist() == frame["who"].tolist()


def test_totals_in_a_file_to_predict_are_pointed_out(pots, file):
    batch = to_predict(pots, file("who,depth,glaze\np1,1,matt\np2,2,matt\nTotal,3,\n", "new.csv"))
    assert batch.source.grid.notes == ["Line 4 ('Total 3') looks like a row of totals, but was read as a row."]


def test_a_file_to_predict_may_have_the_training_files_line_of_units(file):
    path = file(text_of([NAMES, ["cm", "", ""], *POTS]))
    assert len(to_predict(read_table(path), path).X) == 40


def test_a_missing_value_in_a_single_column_is_a_row_to_predict(file):
    table = table_of(file, {"size": [1, 2] * 12})
    assert len(to_predict(table, file('size\n1\n""\n2\n', "new.csv")).X) == 3


@pytest.mark.parametrize("name", ["Max", "Max Roe", "Total Oil"])
def test_a_last_training_row_whose_name_starts_like_a_statistic_is_kept(file, name):
    rows = [["name", "size", "age", "class"], *([f"Ann No{i}", i, 30, i % 2] for i in range(12)), [name, 3, "", 1]]
    assert len(read_table(file(text_of(rows))).X) == 13


def test_a_byte_order_mark_overrules_the_named_encoding(file):
    table = read_table(file("town,class\nKöln,x\nBonn,y\n", encoding="cp1252"), encoding="cp1252")
    assert to_predict(table, file("town\nKöln\n", "new.csv", "utf-8-sig")).X["town"].tolist() == ["Köln"]


def test_a_label_that_the_encoding_lacks_is_refused_and_nothing_is_written(file, tmp_path):
    table = read_table(file("town,class\nKöln,x\nBonn,y\n", encoding="cp1252"), encoding="cp1252")
    batch = to_predict(table, table.path)
    with pytest.raises(IsoptError, match=r"cp1252 text.* no 'ł'"):
        write_batches(tmp_path / "out.csv", table.path, [(batch, pd.DataFrame({"prediction": ["zły", "b"]}))])
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_carriage_return_in_a_workbook_is_unescaped(tmp_path):
    pd.DataFrame({"size": [1, 2], "class": ["a_x000D_\nb", "c"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_table(tmp_path / "a.xlsx").y.tolist() == ["a\r\nb", "c"]


@pytest.mark.parametrize("rows", [[3, 0], []])
def test_parquet_with_string_views_is_written_back(tmp_path, rows):
    pa = pytest.importorskip("pyarrow")
    parquet = pytest.importorskip("pyarrow.parquet")
    table = pa.table({"size": [1, 2, 3, 5], "class": pa.array(list("abab"), pa.string_view())})
    parquet.write_table(table, tmp_path / "a.parquet")
    read_table(tmp_path / "a.parquet").write(tmp_path / "b.parquet", rows)
    assert parquet.read_table(tmp_path / "b.parquet").to_pylist() == [table.to_pylist()[row] for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('\ufeff"a","b"\r\n"x y",1.50\r\n"z",2\r\n', '\ufeff"a","b",weight\r\n"x y",1.50,2\r\n'),
        ("a,b\nx,1,\nz,2,\nx,3,\n", "a,b,weight\nx,1,2\n"),
        ("# a b\n1.5 2\n3 4\n", "# a b weight\n1.5 2 2\n"),
        ("# a\n1.5\n3\n", "# a,weight\n1.5,2\n"),
    ],
)
def test_a_new_column_leaves_the_rows_as_they_were_written(file, tmp_path, text, expected):
    read_table(file(text), has_target=False).write(tmp_path / "kept.csv.gz", [0], weights=[2])
    packed = (tmp_path / "kept.csv.gz").read_bytes()
    assert gzip.decompress(packed).decode() == expected
    assert packed[10:].startswith(b"kept.csv\0")
