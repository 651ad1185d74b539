import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from isopt.core._errors import IsoptError
from isopt.tables import read_table

PLAIN = "size,colour,class\n1200.5,red,yes\n-2,dark blue,no\n,red,yes\n4.25,,no\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
ARFF = """% a comment
@RELATION 'a test'
@attribute 'the size' REAL % another
@attribute colour{red, 'dark, blue', '?'}
@attribute seen date "yyyy-MM-dd"
@attribute class {no,yes}
@data
1.5, 'dark, blue', 2020-01-01, yes % why
?,'?',?,no
{0 3, 3 yes}
{}
"""


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_is_plain(table):
    assert list(table.X) == ["size", "colour"]
    np.testing.assert_array_equal(table.X["size"], [1200.5, -2, np.nan, 4.25])
    assert table.X["colour"].tolist()[:3] == ["red", "dark blue", "red"]
    assert pd.isna(table.X["colour"][3])
    assert table.y.tolist() == ["yes", "no", "yes", "no"]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\n\n,,\n  \n"),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
        PLAIN.replace("1200.5", '"1,200.5"').replace("-", "\u2212"),
        PLAIN.replace("\n,", "\nNA,").replace(",,", ",?,"),
        PLAIN.replace("-2,", "size,colour,class\n-2,"),
        PLAIN + "Total,,\n",
        "Survey of 2024\n\n" + PLAIN,
        "Survey,,\nExported by,me\n" + PLAIN,
        "# size, colour, and so on\n" + PLAIN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("1200", "1.200"),
    ],
)
def test_ordinary_spellings_of_a_csv_give_one_table(file, text):
    assert_is_plain(read_table(file(text)))


def test_compressed_text_is_read_whatever_the_case_of_its_extension(tmp_path):
    (tmp_path / "a.CSV.GZ").write_bytes(gzip.compress(PLAIN.encode()))
    assert_is_plain(read_table(tmp_path / "a.CSV.GZ"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_and_never_guessed(file, encoding):
    path = file("a,class\n1,thé\n2,café\n", encoding=encoding)
    with pytest.raises(IsoptError, match="--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).y.tolist() == ["thé", "café"]


def test_numbers_that_could_be_thousands_need_the_decimal_option(file):
    path = file("a;class\n1,234;x\n5,678;y\n")
    with pytest.raises(IsoptError, match=r"'1,234' on line 2.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=",").X["a"].tolist() == [1.234, 5.678]
    assert read_table(path, decimal=".").X["a"].tolist() == [1234, 5678]


def test_one_late_cell_settles_the_decimal_mark(file):
    assert read_table(file("a;class\n" + "1;x\n2;y\n" * 1500 + "2,5;x\n")).X["a"].iloc[-1] == 2.5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "1,2,x\n3,4,y\n5,6,x\n"),
        ("a.csv", "1,?,0\n3,4,1\n5,6,0\n"),
        ("a.csv", "u,v,x\nu,w,y\nt,v,x\n"),
        ("a.data", "r,s,z\nu,w,y\nt,v,x\n"),
        ("a.data", "  1   2.5 x\n 30\t4 y \n5 6 x\n"),
    ],
)
def test_a_first_line_of_data_is_kept_as_a_row(file, name, text):
    table = read_table(file(text, name))
    assert list(table.row_data) == ["x0", "x1", "x2"]
    assert len(table.X) == 3
    assert "read as a row" in table.summary()


def test_a_doubtful_header_is_asked_about(file):
    path = file("2019,2020,class\n" + "1,2,x\n3,4,y\n" * 2)
    with pytest.raises(IsoptError, match="--no-header"):
        read_table(path)
    assert list(read_table(path, header=True).X) == ["2019", "2020"]


def test_a_forced_header_that_looks_like_data_is_pointed_out(file):
    assert "looks like data" in read_table(file("1,2,x\n3,4,y\n5,6,x\n"), header=True).notes[0]


def test_an_index_saved_by_pandas_is_left_out(file):
    table = read_table(file(",a,class\n" + "".join(f"{i * 2},{i % 3},{i % 2}\n" for i in range(9))))
    assert list(table.X) == ["a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,class\n", "no rows"),
        ("a\n1\n2\n", "one column"),
        ("a,a,class\n1,2,x\n", "2 columns named 'a'"),
        ("a,b,class\n1,2,x\n\n3,y\n4,5,x\n", "Line 4 has 2 cells where the table has 3"),
        ("a,b,class\n1,2,x\n3,4,5,y\n4,5,x\n", "Line 3 has 4 cells"),
        ("a,class\n1,2,x\n3,4,y\n5,6,x\n", "Line 1 has 2 cells"),
        ('a,class\n1,x\n2,"y\n3,x\n', "Line 3 has a quotation mark"),
        ('a,b,class\n1,"two\nlines",x\n2,z,\n', "missing in 1 of the rows, first on line 4"),
        ("a,class\n1,x\n2,y\noops,x\n3,y\n", "'oops' on line 4"),
        ("a,class\n1,x\n2,y\ninf,x\n3,y\n", "'inf' on line 4"),
        ("a,class\n1,x\n2,y\n1_0,x\n3,y\n", "'1_0' on line 4"),
        ("a,class\n" + "".join(f"${i}.50,x\n" for i in range(30)), "unit or mark"),
        ("a,class\n" + "".join(f"1,c{i}\n" for i in range(1001)), "limit of 1,000 classes"),
        ("a,class\n" + "".join(f"v{i},x\n" for i in range(10_001)) * 3, "limit of 10,000 levels"),
        ("a," * 50_001 + "class\n", "limit of 50,000"),
        ("a," * 999 + "class\n" + "\n" * 100_000, "limit of 100,000,000 cells"),
        (ARFF.replace("yes % why", "maybe"), "'maybe' on line 8 is not a declared value"),
        (ARFF.replace("?,no", "no"), "Line 9 has 3 values for 4"),
        (ARFF.replace("3 yes", "4 yes"), "'4 yes' on line 10"),
        (ARFF.replace("% why", ", {2}"), "Line 8 gives its row a weight"),
        (ARFF.replace("REAL", "relational"), "Line 3 needs a name and a type"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_gets_a_sentence_that_names_the_cause(file, text, message):
    with pytest.raises(IsoptError, match=message):
        read_table(file(text))


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.gz", "a.csv.xz", "a.zip", "a.parquet", "a.xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(file, name):
    with pytest.raises(IsoptError, match=r"Cannot read|does not read|need pyarrow"):
        read_table(file(PLAIN, name))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(IsoptError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsoptError, match="is a folder"):
        read_table(tmp_path)


def test_arff_mixes_dense_and_sparse_rows(file):
    table = read_table(file(ARFF, "a.arff"))
    assert list(table.X) == ["the size", "colour"]
    np.testing.assert_array_equal(table.X["the size"], [1.5, np.nan, 3, 0])
    assert table.X["colour"].tolist() == ["dark, blue", "?", "red", "red"]
    assert table.y.tolist() == ["yes", "no", "yes", "no"]


def test_keel_declares_its_output_and_inputs(file):
    head = "@relation r\n@attribute c {p, q}\n@attribute a real[0.0,9.0]\n@attribute b integer [0, 9]\n"
    table = read_table(file(head + "@inputs a\n@outputs c\n@data\np, 1.5, 2\nq, <null>, 3\n", "a.dat"))
    assert (list(table.X), table.y.name, table.X["a"].isna().tolist()) == (["a"], "c", [False, True])


def test_the_fullest_sheet_is_read_unless_another_is_named(tmp_path):
    rows = [["size", "colour", "class"], [1200.5, "red", "yes"], ["-2", "dark blue", "no"], []]
    rows += [["#N/A", "red", "yes"], [4.25, None, "no"]]
    path = workbook(tmp_path / "a.xlsx", small=[["a", "b"], [1, "x"]], data=[["Title"], [], *rows])
    assert_is_plain(read_table(path))
    assert read_table(path, sheet="small").y.tolist() == read_table(path, sheet="0").y.tolist() == ["x"]
    with pytest.raises(IsoptError, match="did you mean 'data'"):
        read_table(path, sheet="dta")


def test_a_formula_without_a_result_is_not_taken_for_a_missing_value(tmp_path):
    with pytest.raises(IsoptError, match=r"Cell A3 .* formula"):
        read_table(workbook(tmp_path / "a.xlsx", data=[["a", "b"], [1, "x"], ["=A2+1", "y"]]))


def test_parquet_keeps_its_types_and_its_index_is_not_the_target(tmp_path, mixed):
    pytest.importorskip("pyarrow")
    X, y = mixed
    X.assign(code=["1", "2"] * 60, fruit=y).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert table.y.tolist() == y.tolist()
    assert list(table.X.select_dtypes("category")) == ["colour", "ripe", "code"]
    np.testing.assert_array_equal(table.X[["length", "weight"]], X[["length", "weight"]])


def test_the_import_loads_nothing_heavy():
    code = "import sys, isopt.tables; print(*{'numba', 'pyomo', 'matplotlib', 'openpyxl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_files_as_users_get_them_read_as_expected(shared_data):
    for entry in pd.read_csv(shared_data / "formats" / "expected.csv").itertuples():
        table = read_table(shared_data / "formats" / entry.file, target=entry.class_position - 1)
        counts = {f"{label}={count}" for label, count in table.y.value_counts().items()}
        assert table.row_data.shape == (entry.rows, entry.columns), entry.file
        assert counts == set(entry.class_counts.split("|")), entry.file
        assert table.row_data.isna().to_numpy().sum() == entry.missing, entry.file
        assert pd.isna(entry.class_column) or table.y.name == entry.class_column
        assert "x0" not in table.X  # the UCI files start with an identifier


def test_no_attribute_of_a_real_dataset_is_lost_or_changed(shared_data):
    for entry in pd.read_csv(shared_data / "index.csv").itertuples():
        table = read_table(shared_data / entry.path)
        assert table.X.shape == (entry.rows, entry.attributes)
        assert pd.isna(entry.classes) or table.y.nunique() == entry.classes
        expected = pd.read_csv(shared_data / entry.path).iloc[:, :-1].select_dtypes("number")
        np.testing.assert_allclose(table.X.select_dtypes("number"), expected, err_msg=entry.name)
