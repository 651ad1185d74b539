"""Tables as people lay them out, in a workbook and in the CSV that is saved from it."""

import csv
import tracemalloc

import openpyxl
import pytest

from isopt import IsoptError, read_table

from .pots import NAMES, POTS, assert_is_pots, text_of

TOTAL = sum(row[0] for row in POTS)


def book_of(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


@pytest.fixture
def read_book(tmp_path):
    def read(book, **options):
        book.save(tmp_path / "a.xlsx")
        return read_table(tmp_path / "a.xlsx", **options)

    return read


@pytest.fixture(params=["xlsx", "csv"])
def read_rows(request, read_book, file):
    def read(rows, **options):
        if request.param == "xlsx":
            return read_book(book_of(rows), **options)
        width = max(map(len, rows))
        return read_table(file(text_of([*row, *[None] * (width - len(row))] for row in rows)), **options)

    return read


def beside(rows, cells):
    return [[*row, *cells.get(number, [])] for number, row in enumerate(rows)]


LAYOUTS = {
    "offset": ([["Pots"], [], [], *([None, None, *row] for row in [NAMES, *POTS])], "title"),
    "caption": ([["Exported:", "by", "me"], NAMES, *POTS], "title"),
    "groups": ([["Pot", None, "Outcome"], NAMES, *POTS], "part of the header"),
    "groups under a title": ([["Pots"], [], ["Pot", None, "kiln"], ["depth", "glaze"], *POTS], "title"),
    "dashes for units": ([NAMES, ["-"], *POTS], "part of the header"),
    "units": ([NAMES, ["(cm)"], *POTS], "part of the header"),
    "total": ([NAMES, *POTS, [], ["Total", 40, 40]], "totals"),
    "bare sum": ([NAMES, *POTS, [TOTAL]], "totals"),
    "statistics": ([NAMES, *POTS, ["Mean", 3.4], ["Max", 5.9]], "totals"),
    "note": ([NAMES, *POTS, ["Source: our own books"]], "note below"),
    "remark": ([NAMES, *POTS, ["Depths were measured dry"]], "note below"),
    "total and notes": ([NAMES, *POTS, ["TOTAL", TOTAL], [], ["Checked"], ["By", "Kim"], ["* dry"]], "note below"),
    "side table": (beside([NAMES, *POTS], {0: [None, "count", 40], 1: [None, "sum", TOTAL]}), "beside the table"),
    "remark in the margin": (beside([NAMES, *POTS], {7: ["check this"]}), "beside the table"),
}


@pytest.mark.parametrize(("rows", "note"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_table_is_found_among_what_surrounds_it(read_rows, rows, note):
    assert_is_pots(read_rows(rows), note)


@pytest.mark.parametrize("ending", ["(40 rows)", "\nExported on Monday", "# end of file"])
def test_a_short_last_line_of_words_is_a_note(file, ending):
    assert_is_pots(read_table(file(text_of([NAMES, *POTS]) + ending)), "note below")


@pytest.mark.parametrize("ending", ["6.0", "6.0,ma", "ma"])
def test_a_file_cut_short_is_not_taken_for_one_with_a_note(file, ending):
    with pytest.raises(IsoptError, match="Line 42 has"):
        read_table(file(text_of([NAMES, *POTS]) + ending))


@pytest.mark.parametrize(
    "last", [["average", 3, "x"], ["Max", None, "x"], ["Total loss", 3, "y"], ["Source A", 1, "x"]]
)
def test_a_last_row_that_only_sounds_like_a_total_is_kept(read_rows, last):
    table = read_rows([["grade", "size", "class"], *[["good", 1, "x"], ["poor", 2, "y"]] * 5, last])
    assert len(table.X) == 11


def test_a_second_table_below_is_named_for_what_it_is(read_rows):
    with pytest.raises(IsoptError, match=r"43 \('kiln count share'\) is a heading or starts another table"):
        read_rows([NAMES, *POTS, [], ["kiln", "count", "share"], ["gas", 20, 0.5], ["wood", 20, 0.5]])


def test_a_sparse_last_row_after_an_empty_line_is_a_row(read_rows):
    rows = [[f"p{i}", 1, *row] for i, row in enumerate(POTS)]
    assert len(read_rows([["id", "coats", *NAMES], *rows, [], ["p40", None, None, None, "gas"]]).X) == 41


def test_subtotals_among_the_rows_are_no_rows_of_a_regression(read_rows):
    north = [["North", "a", 1.5], ["North", "b", 2.0], ["North Total", None, 3.5]]
    south = [["South", "a", 1.0], ["South", "b", 4.0], ["South Total", None, 5.0]]
    table = read_rows([["region", "shop", "sales"], *north, *south, ["Grand Total", None, 8.5]])
    assert table.y.tolist() == [1.5, 2, 1, 4]


def test_names_that_repeat_within_groups_take_their_groups_name(read_book):
    rows = [["Inner", None, "Outer", None, "kiln"], ["min", "max", "min", "max"]]
    rows += [[depth, depth, depth, depth, kiln] for depth, _, kiln in POTS]
    table = read_book(book_of(rows, merged=["A1:B1", "C1:D1", "E1:E2"]))
    assert list(table.row_data) == ["Inner min", "Inner max", "Outer min", "Outer max", "kiln"]
    assert len(table.X) == 40


def test_names_merged_down_beside_a_group_are_a_header(read_book):
    rows = [["glaze", "shelf", "Size", None, "kiln"], [None, None, "depth", "width"]]
    rows += [[glaze, glaze, depth, depth, kiln] for depth, glaze, kiln in POTS]
    table = read_book(book_of(rows, merged=["A1:A2", "B1:B2", "C1:D1", "E1:E2"]))
    assert list(table.row_data) == ["glaze", "shelf", "depth", "width", "kiln"]
    assert len(table.X) == 40


def test_a_cell_merged_down_belongs_to_each_of_its_rows(read_book):
    book = book_of([["Pots"], NAMES, *POTS], merged=["A1:C1", "B4:B5", "B7:B8"])
    assert_is_pots(read_book(book))


def test_formulas_that_sum_a_column_are_totals_with_or_without_results(read_book):
    rows = [NAMES, *POTS[:20], ["=SUBTOTAL(9,A2:A21)"], *POTS[20:], ["=SUM($A$2:$A$42)", "all", "all"]]
    assert_is_pots(read_book(book_of(rows)), "Row 22 was skipped as a row of totals")


def test_a_formula_without_a_result_matters_only_in_the_table(read_book):
    book = book_of([NAMES, *POTS, [], ["Total", "=COUNT(A2:A41)*1"]])
    book.create_sheet("sums").append(["=1+1"])
    assert_is_pots(read_book(book))


def test_error_cells_are_missing_values_with_a_note(read_rows):
    table = read_rows([NAMES, *POTS, ["#DIV/0!", "#N/A", "gas"], ["#REF!", "matt", "gas"]])
    assert table.X.isna().sum().tolist() == [2, 1]
    assert "'#DIV/0!'" in table.notes[0]
    with pytest.raises(IsoptError, match=r"missing in 1 of the rows, first on \w+ 42 \('#VALUE!'\)"):
        read_rows([NAMES, *POTS, [1, "matt", "#VALUE!"]])


def test_hidden_and_empty_sheets_are_passed_over(read_book):
    book = book_of([NAMES, *POTS, *POTS])
    book.active.sheet_state = "hidden"
    book.active = book.create_sheet("blank")
    with pytest.raises(IsoptError, match=r"Only the hidden sheet 'Sheet'.*--sheet"):
        read_book(book)
    shown = book.create_sheet("pots")
    for row in [NAMES, *POTS]:
        shown.append(row)
    shown.row_dimensions[5].hidden = True
    assert_is_pots(read_book(book), "hidden 'Sheet'")
    assert_is_pots(read_book(book), "has hidden rows")
    with pytest.raises(IsoptError, match="'blank' is empty"):
        read_book(book, sheet="blank")


def test_a_stray_cell_far_away_costs_no_memory(tmp_path):
    book = book_of([NAMES, *POTS])
    book.active["XFD60000"] = "x"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    table = read_table(tmp_path / "a.xlsx")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_is_pots(table)
    assert peak < 10_000_000


@pytest.mark.parametrize("origin", ["xlsx", "parquet", "arff", "tsv"])
def test_text_that_looks_like_a_formula_stays_text_in_a_converted_csv(file, tmp_path, origin):
    if origin == "parquet":
        pytest.importorskip("pyarrow")
    words = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-", "plain"]
    rows = [["size", "=word", "class"], *([-1.5, word, "+"] for word in words * 2)]
    read_table(file(text_of(rows))).write(tmp_path / f"a.{origin}", range(12))
    table = read_table(tmp_path / f"a.{origin}")
    table.write(tmp_path / "b.csv", range(6))
    written = list(csv.reader((tmp_path / "b.csv").read_text().splitlines()))
    assert [row[1] for row in written] == ["'=word", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "-", "plain"]
    assert {(row[0], row[2]) for row in written[1:]} == {("-1.5", "+")}
    assert table.read_like(tmp_path / "b.csv").X.to_numpy().tolist() == table.X[:6].to_numpy().tolist()
