import csv
import gzip

import arff
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isopt.core._errors import IsoptError
from isopt.tables import _parquet, read_table

TEXT = """zip,card,size,remark,class
00501,12345678901234567891,0.30000000000000004,=1+1,x
10001,12345678901234567892,2,plain,y
02134,12345678901234567893,,"it's 5%, {ok}",y
"""
KEPT = [
    ["00501", "12345678901234567891", 0.30000000000000004, "=1+1", "x"],
    ["02134", "12345678901234567893", None, "it's 5%, {ok}", "y"],
]


@pytest.mark.parametrize(
    ("name", "encoding", "head", "rows"),
    [
        ("a.csv", "utf-8", '\ufeff"a";b;c\r\n', ['1,50;"x\r\ny";p\r\n', "2;z;q\r\n", "007; é ;q\r\n"]),
        ("a.tsv", "cp1252", "a\tc\n", ["1\té\n", "2\tq\n", "3\tq\n"]),
        ("a.data", "utf-8", "", ["1   2  p\n", "3   4  q\n", "5   6  p\n"]),
        ("a.arff", "utf-8", "@relation r\n@attribute a real\n@attribute c {p,q}\n@data\n", ["{0 1}\n"] * 3),
    ],
)
def test_kept_rows_of_a_text_file_are_copied_exactly(file, tmp_path, name, encoding, head, rows):
    path = file((head + "".join(rows)).rstrip(), name, encoding)
    read_table(path, encoding=encoding).write(tmp_path / f"kept-{name}.gz", [0, 2])
    written = gzip.decompress((tmp_path / f"kept-{name}.gz").read_bytes())
    assert written == (head + rows[0] + rows[2]).encode(encoding)


def test_a_workbook_keeps_zeros_long_numbers_and_formula_like_text(file, tmp_path):
    read_table(file(TEXT)).write(tmp_path / "a.xlsx", [0, 1, 2])
    read_table(tmp_path / "a.xlsx").write(tmp_path / "b.xlsx", [0, 2])
    sheet = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert [list(row) for row in sheet.values][1:] == KEPT
    assert sheet["D2"].data_type == "s"


def test_zeros_that_a_workbook_only_displays_survive(tmp_path):
    book = openpyxl.Workbook()
    for row in (["zip", "class"], [501, "x"]):
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    table.write(tmp_path / "b.csv", [0])
    table.write(tmp_path / "b.xlsx", [0])
    assert (tmp_path / "b.csv").read_text() == "zip,class\n00501,x\n"
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active["A2"].number_format == "00000"


def test_another_library_reads_the_arff_output(file, tmp_path):
    read_table(file(TEXT)).write(tmp_path / "a.arff", [0, 2])
    assert arff.loads((tmp_path / "a.arff").read_text())["data"] == KEPT


def test_parquet_output_keeps_the_values(file, tmp_path):
    pytest.importorskip("pyarrow")
    read_table(file(TEXT)).write(tmp_path / "a.parquet", [0, 1, 2])
    read_table(tmp_path / "a.parquet").write(tmp_path / "b.parquet", [0, 2])
    frame = pd.read_parquet(tmp_path / "b.parquet").astype(object)
    assert frame.where(frame.notna(), None).to_numpy().tolist() == KEPT


@settings(max_examples=15)
@given(
    words=st.lists(st.text("ab ,;'\"\\%{}=\n", max_size=6).map("w{}é".format), min_size=2, max_size=5),
    number=st.floats(-1e12, 1e12),
)
@pytest.mark.parametrize("extension", ["tsv", "csv.zip", "xlsx", "arff", "dat"])
def test_any_text_and_number_come_back_from_any_format(tmp_path, extension, words, number):
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([["a", "b", "c"], *([number, word, word] for word in words)])
    table = read_table(tmp_path / "in.csv", separator=",")
    table.write(tmp_path / f"out.{extension}", range(len(words)))
    back = table.read_like(tmp_path / f"out.{extension}")
    assert back.row_data.to_dict("list") == {"a": [number] * len(words), "b": words, "c": words}


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_input_is_never_overwritten(file, tmp_path, link):
    table = read_table(file(TEXT))
    getattr(tmp_path / "link.csv", link)(table.path)
    for path in (table.path, tmp_path / "link.csv"):
        with pytest.raises(IsoptError, match="overwrite the input"):
            table.write(path, [0])
    assert table.path.read_text() == TEXT


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent/a.csv", "no folder"),
        (".", "is a folder"),
        ("a.xls", "did you mean '.xlsx'"),
        ("a.xlsx.gz", "Only text formats"),
        ("a.parquet", "pip install pyarrow"),
    ],
)
def test_a_bad_output_path_is_refused_before_any_work(file, tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(_parquet, "find_spec", lambda name: None)
    with pytest.raises(IsoptError, match=message):
        read_table(file(TEXT)).check_output(tmp_path / name)


@pytest.mark.parametrize(("rows", "message"), [([0], "cannot hold"), ([3], "from 0 to 2"), ([0.5], "from 0")])
def test_a_failed_write_leaves_the_old_file(file, tmp_path, rows, message):
    table, old = read_table(file(TEXT.replace("=1", "\a"))), file("old", "out.xlsx")
    with pytest.raises(IsoptError, match=message):
        table.write(old, rows)
    assert old.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.xlsx"}
