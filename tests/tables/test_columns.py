import numpy as np
import pytest

from isopt.core._errors import IsoptError
from isopt.data._encoding import Schema
from isopt.tables import read_table

TEXT = "a,0,cost,flag,class\n1,5,2.5,TRUE,x\n2,6,3.5,false,y\n1,7,4.5,,x\n"
SCATTERED = np.random.default_rng(0).permutation(900)[:40]


def with_column(file, name, cells, **options):
    rows = "".join(f"{cell},{i % 3},{'xy'[i % 2]}\n" for i, cell in enumerate(cells))
    return read_table(file(f"{name},other,class\n{rows}"), **options)


@pytest.mark.parametrize(("target", "name"), [(None, "class"), (0, "a"), ("0", "0"), ("4", "class"), ("A", "a")])
def test_a_name_wins_over_a_position(file, target, name):
    assert read_table(file(TEXT), target=target).y.name == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "clas"}, "did you mean 'class'"),
        ({"nominal": ["9"]}, "from 0 to 4"),
        ({"ignore": "class"}, "both the target and ignored"),
        ({"ignore": range(4)}, "Every attribute"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"separator": "tabs"}, "did you mean 'tab'"),
        ({"sheet": "one"}, "not a workbook"),
    ],
)
def test_a_mistaken_option_is_explained(file, options, message):
    with pytest.raises(IsoptError, match=message):
        read_table(file(TEXT), **options)


def test_ignored_columns_stay_typed_in_row_data(file):
    table = read_table(file(TEXT), nominal="a", ignore="cost")
    assert Schema.of(table.X).levels == (("1", "2"), None, (False, True))
    assert table.row_data["cost"].tolist() == [2.5, 3.5, 4.5]
    assert table.row_data["flag"].sum() == 1
    assert table.summary().splitlines() == [
        "Read in.csv: comma-separated utf-8 text, header on line 1, 3 rows",
        "Target: class, 2 classes: x (2), y (1)",
        "Numeric (1): 0",
        "Nominal (2): a, flag",
        "Left out (1): cost",
        "Missing cells: 1",
    ]


def test_every_column_can_be_nominal(file):
    assert Schema.of(read_table(file(TEXT), nominal="all").X).n_levels.tolist() == [2, 3, 3, 2]


def test_none_and_na_are_levels_and_labels(file):
    path = file("region,class\nNA,None\nEU,NA\nNone,null\n")
    table = read_table(path)
    assert table.X["region"].tolist() == ["NA", "EU", "None"]
    assert table.y.tolist() == ["None", "NA", "null"]
    assert with_column(file, "region", ["NA", "EU"], missing="NA").X["region"].isna().tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [("1 2.0", [1, 2]), ("01 1", ["01", "1"]), ("1 NA", ["1", "NA"]), ("True False", [True, False])],
)
def test_labels_take_the_simplest_type_that_loses_nothing(file, cells, labels):
    y = read_table(file("a,class\n" + "".join(f"1,{cell}\n" for cell in cells.split()))).y
    assert list(map(repr, y.tolist())) == list(map(repr, labels))


@pytest.mark.parametrize(("twin", "n_classes"), [("Yes", 2), ("y es", 2), ("yes.", 2), ("yes ", 1)])
def test_labels_that_nearly_agree_are_pointed_out(file, twin, n_classes):
    table = read_table(file(f"a,class\n1,yes\n2,{twin}\n"))
    assert table.y.nunique() == n_classes
    assert repr(twin) in table.notes[0]
    assert "differ only" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("patientID", SCATTERED % 30, "identifier"),
        ("n", range(1, 41), "identifier"),
        ("ref", [f"{i:05}" for i in SCATTERED], "identifier"),
        ("card", [10**18 + int(i) for i in SCATTERED], "identifier"),
        ("who", [f"P-{i}" for i in SCATTERED], "identifier"),
        ("host", [f"10.0.{i // 30}.{i % 30}" for i in SCATTERED], "identifier"),
        ("remark", [f"came back after {i} days" for i in SCATTERED], "free text"),
        ("seen", ["2024-01-31", "2024-02-01T10:00:00Z"] * 20, "dates"),
        ("seen", ["31.01.2024", "1 Feb 2024"] * 20, "dates"),
        ("start_date", 45_000 + SCATTERED, "dates"),
    ],
)
def test_identifiers_prose_and_dates_are_left_out_unless_kept(file, name, cells, reason):
    table = with_column(file, name, cells)
    assert list(table.X) == ["other"]
    assert reason in table.notes[0]
    assert "--keep" in table.notes[0]
    assert table.row_data[name].nunique() == len(set(cells))
    assert name in with_column(file, name, cells, keep=name).X


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("income", 100_000 + 97 * SCATTERED),
        ("lipid", SCATTERED),
        ("store_id", SCATTERED % 4),
        ("range", ["10-14", "5-9"] * 20),
    ],
)
def test_real_attributes_are_not_taken_for_identifiers(file, name, cells):
    table = with_column(file, name, cells)
    assert (list(table.X), table.notes) == ([name, "other"], [])


def test_a_stray_word_can_be_declared_missing_or_a_level(file):
    cells = ["1", "2", "unknown", "3"]
    assert with_column(file, "a", cells, missing="unknown").X["a"].sum() == 6
    assert with_column(file, "a", cells, nominal="a").X["a"].tolist() == cells


def test_a_mix_of_numbers_and_words_is_nominal_and_pointed_out(file):
    table = with_column(file, "doors", ["2", "3", "4", "5more"] * 10)
    assert table.X["doors"].dtype == "category"
    assert "'5more' on line 5" in table.notes[0]


def test_a_test_file_is_read_as_the_training_file_was(file):
    train = read_table(file("code;size;class\n1;1,5;1\nb;2,5;2\nb;2;other\n"))
    test = train.read_like(file("class;extra;size;code\n2;e;1,250;1\n1;f;3;7\n", "test.csv"))
    assert test.X.to_dict("list") == {"code": ["1", "7"], "size": [1.25, 3]}
    assert list(test.X) == ["code", "size"]
    assert test.y.tolist() == ["2", "1"]
    assert "'7'" in test.notes[0]


def test_a_test_file_may_have_a_new_class(file):
    test = read_table(file("a,class\n1,1\n2,2\n")).read_like(file("a,class\n1,1.0\n2,3\n", "test.csv"))
    assert test.y.tolist() == [1, 3]
    assert "'3' on line 3" in test.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b,class\n1,1\n", "lacks 'a'"),
        ("a,class\nred,1\n", "'red' on line 2"),
        ("a,class\n1,1\n2,two\n", "'two' on line 3 is unlike"),
        ("a,class\n1,\n", "is missing"),
    ],
)
def test_a_test_file_that_does_not_match_is_refused(file, text, message):
    with pytest.raises(IsoptError, match=message):
        read_table(file("a,class\n1,1\n2,2\n")).read_like(file(text, "test.csv"))
