"""Files as Weka, KEEL, R, survey tools and pandas write them."""

import io
import shutil
import subprocess
import tracemalloc

import arff
import numpy as np
import pandas as pd
import pytest

from benchmarks.weka import JAR
from isopt import IsoptError, read_table

from .pots import NAMES, POTS, assert_is_pots, text_of

ARFF = "@relation pots\n@attribute depth numeric\n@attribute glaze {matt,gloss}\n@attribute kiln {gas,wood}\n@data\n"
ODD_ARFF = r"""
  @Relation "odd"  % it's a comment
@ATTRIBUTE	'the depth'	REAL, in cm
@attribute,glaze,{ matt gloss,'50\% {raw}' "it's" '\101sh',}
@attribute 'coats'integer
@attribute kiln{gas wood} % last
,
@DATA
1.5,matt,1,gas,
2 gloss 2 wood
	3e0	'50\% {raw}'	?	gas
,4,,"it's",,4,,wood,,
+5. , '\101sh' 5,gas % why
6 matt,6,wood,
{0,7,1,gloss,3,wood}
{ 1 '50\% {raw}' 2 8 },
{}
"""


@pytest.mark.parametrize(("separator", "end"), [(",", ","), (" ", ""), ("\t", "\t"), (",,", ""), (" , ", " ,")])
def test_arff_values_may_be_split_as_weka_splits_them(file, separator, end):
    assert_is_pots(read_table(file(ARFF + text_of(POTS, separator, end) + "\x1a", "a.arff")))


@pytest.mark.skipif(not (JAR.is_file() and shutil.which("java")), reason="Weka is absent")
def test_oddly_spelt_arff_gives_the_values_that_weka_reads(file):
    path = file(ODD_ARFF, "a.arff")
    tidy = subprocess.check_output(["java", "-cp", JAR, "weka.core.converters.ArffLoader", path], text=True)
    head, _, rows = tidy.partition("@data")
    expected = [row for line in rows.split("\n") if line for row in arff.loads(f"{head}@data\n{line}")["data"]]
    found = read_table(path).row_data.astype(object)
    assert list(found) == ["the depth", "glaze", "coats", "kiln"]
    assert found.where(found.notna(), None).to_numpy().tolist() == expected
    assert len(expected) == 9


def test_arff_levels_with_spaces_need_no_quotes(file):
    table = read_table(file((ARFF + text_of(POTS)).replace("gloss", "high gloss"), "a.arff"))
    assert set(table.X["glaze"]) == {"matt", "high gloss"}


@pytest.mark.parametrize("row", ["1,matt,gas,{2}", "1 matt gas {0.5}", "{0 1}, {2}", "{0 1}{2}"])
def test_an_arff_row_weight_is_never_dropped_in_silence(file, row):
    with pytest.raises(IsoptError, match=r"Line 6 gives its row a weight.*--weights"):
        read_table(file(ARFF + row, "a.arff"))


@pytest.mark.parametrize(
    "roles", ["@outputs glaze, kiln", "@outputs glaze kiln", "@inputs depth,glaze\n@output glaze,kiln"]
)
def test_no_keel_output_is_learnt_from(file, roles):
    table = read_table(file(ARFF.replace("@data", f"{roles}\n@data") + text_of(POTS), "a.dat"))
    assert list(table.X) == ["depth"]
    assert table.notes[0].startswith("Column 'glaze' is not among the file's inputs and was left out")


@pytest.mark.parametrize("classes", ["wood}", "wood,unlabeled}"])
def test_keel_rows_marked_unlabeled_are_skipped_with_a_note(file, tmp_path, classes):
    head = ARFF.replace("wood}", classes)
    table = read_table(file(head + "2.5,matt,unlabeled\n" * 3 + text_of(POTS), "a.dat"))
    assert_is_pots(table, "3 of the rows are 'unlabeled', first line 6")
    table.write(tmp_path / "kept.dat", [0])
    assert (tmp_path / "kept.dat").read_text() == head + text_of(POTS[:1])


def test_a_class_called_unlabelled_is_pointed_out(file):
    assert "'Unlabelled' was read as a class" in read_table(file("a,class\n1,x\n2,Unlabelled\n")).notes[0]


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("name", ['"{}"', "{}0", '"pot no. {}"'])
def test_r_puts_no_header_cell_above_its_row_names(file, tmp_path, separator, name):
    rows = [[f'"{name}"' for name in NAMES], *([name.format(i), *row] for i, row in enumerate(POTS, 1))]
    table = read_table(file(text_of(rows, separator), "a.txt"))
    assert_is_pots(table, "names the rows")
    table.write(tmp_path / "kept.txt", [2])
    assert (tmp_path / "kept.txt").read_text() == text_of([rows[0], rows[3]], separator)


def test_r_names_a_row_that_was_drawn_again_with_a_suffix(file):
    names = (f"{i // 2 + 1}{'.1' * (i % 2)}" for i in range(len(POTS)))
    rows = [NAMES, *([f'"{name}"', *row] for name, row in zip(names, POTS, strict=True))]
    assert_is_pots(read_table(file(text_of(rows, " "), "a.txt")), "names the rows")


def test_a_title_one_word_short_is_not_taken_for_an_r_header(file):
    assert_is_pots(read_table(file("Spring firings\n" + text_of([NAMES, *POTS], " "), "a.txt")), "title")


@pytest.mark.parametrize(
    "text",
    [
        '"depth" "glaze" "kiln"\n"1" 1e-04 "a \\"raw\\" one" "gas"\n"2" NA NA "wood"\n"3" 2.5 "matt" "gas"\n',
        '"depth","glaze","kiln"\n1e-04,"a ""raw"" one","gas"\nNA,NA,"wood"\n2.5,"matt","gas"\n',
        '"depth";"glaze";"kiln"\n1e-04;"a ""raw"" one";"gas"\nNA;NA;"wood"\n2,5;"matt";"gas"\n',
    ],
    ids=["write.table", "write.csv", "write.csv2"],
)
def test_in_r_files_a_bare_na_among_quoted_words_is_missing(file, text):
    X = read_table(file(text)).X
    np.testing.assert_array_equal(X["depth"], [1e-4, np.nan, 2.5])
    assert X["glaze"].isna().tolist() == [False, True, False]
    assert X["glaze"][0] == 'a "raw" one'


def test_a_quoted_cell_may_end_in_a_backslash(file):
    assert read_table(file('a,class\n"C:\\","x"\n"D:\\","y"\n')).X["a"].tolist() == ["C:\\", "D:\\"]


@pytest.mark.parametrize(
    "below",
    [
        [["How deep is it?", "Which finish?", "Which firing?"]],
        [["Depth", "Finish", "Firing"], [f'"{{""ImportId"":""QID{j}""}}"' for j in range(3)]],
        [["Open-Ended Response", "Response", "Response"]],
        [["cm", "", ""]],
    ],
    ids=["questions", "Qualtrics", "SurveyMonkey", "units"],
)
def test_further_header_lines_are_no_rows_and_are_copied_with_the_header(file, tmp_path, below):
    table = read_table(file(text_of([NAMES, *below, *POTS])))
    assert_is_pots(table, "Line 2")
    table.write(tmp_path / "kept.csv", [5])
    assert (tmp_path / "kept.csv").read_text() == text_of([NAMES, *below, POTS[5]])


def test_questions_above_words_alone_are_no_class(file):
    rows = [["Q1", "Q2"], ["Which finish do you like?", "Tell us how you fire"], *(row[1:] for row in POTS)]
    assert set(read_table(file(text_of(rows))).y) == {"gas", "wood"}


def test_a_first_row_of_rare_words_is_kept_and_pointed_out(file):
    table = read_table(file(text_of([["Q1", "Q2"], ["raw", "pit"], *(row[1:] for row in POTS)])))
    assert table.y[0] == "pit"
    assert "Line 2 ('raw pit') is unlike the rows below" in table.notes[0]


def test_a_surveys_tick_boxes_are_named_by_their_options(file):
    head = "Respondent ID,Which tools do you use?,,Which firing?\n,Wheel,Knife,Response\n"
    rows = [[10**10 + i, "Wheel" * (i % 2), "Knife" * (i % 3 == 0), row[2]] for i, row in enumerate(POTS)]
    table = read_table(file(head + text_of(rows)))
    assert list(table.row_data) == ["Respondent ID", "Wheel", "Knife", "Which firing?"]
    assert len(table.X) == 40


def test_two_levels_of_pandas_columns_give_one_name_each(file):
    names = pd.MultiIndex.from_tuples([("in", "mm"), ("out", "mm"), ("out", "glaze"), ("kiln", "")])
    frame = pd.DataFrame([[row[0], *row] for row in POTS], columns=names)
    table = read_table(file(frame.to_csv(index=False)))
    assert list(table.row_data) == ["in mm", "out mm", "glaze", "kiln"]
    assert len(table.X) == 40


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(40),
        pd.RangeIndex(100, 180, 2),
        pd.RangeIndex(40, name="pot"),
        pd.Index([f"p{i}" for i in range(40)]),
        pd.MultiIndex.from_product([range(20), ["a", "b"]], names=["batch", None]),
    ],
    ids=["plain", "range", "named", "text", "two levels"],
)
def test_parquet_keeps_its_types_and_index_through_reading_and_writing(tmp_path, index):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(POTS, columns=NAMES).astype({"depth": "float32", "glaze": "category"})
    frame.insert(0, "shelf", pd.Categorical([10, 20] * 20))
    frame.insert(0, "coats", pd.array([1, None] * 20, "Int8"))
    frame.insert(0, "fired", pd.period_range("2020-01", periods=40, freq="M"))
    frame.set_axis(index).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert list(table.X) == ["coats", "shelf", "depth", "glaze"]
    assert list(table.X.select_dtypes("category")) == ["shelf", "glaze"]
    table.write(tmp_path / "b.parquet", [1, 2, 7])
    expected = pd.read_parquet(tmp_path / "a.parquet").iloc[[1, 2, 7]]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "b.parquet"), expected)
    assert read_table(tmp_path / "b.parquet").X["shelf"].tolist() == ["20", "10", "20"]


def test_a_parquet_index_of_running_numbers_reaches_a_csv(tmp_path):
    pytest.importorskip("pyarrow")
    pd.DataFrame(POTS, columns=NAMES, index=pd.RangeIndex(100, 140, name="pot")).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    table.write(tmp_path / "b.csv", [1, 3])
    assert pd.read_csv(io.StringIO((tmp_path / "b.csv").read_text()))["pot"].tolist() == [101, 103]
    assert table.row_ids[3] == "103"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.bz2", "a.csv.zip", "a.arff"])
def test_a_small_file_needs_little_memory(file, tmp_path, name):
    read_table(file(text_of([NAMES, *POTS]))).write(tmp_path / name, range(40))
    tracemalloc.start()
    table = read_table(tmp_path / name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_is_pots(table)
    assert peak < 10_000_000
