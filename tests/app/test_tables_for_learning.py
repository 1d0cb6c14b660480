import datetime

import pytest

import neurules
from neurules.tables.options import TableOptions
from neurules.tables.reading import read_for_learning

CLEAN = {
    "dose": [1.5, None, 1200.25],
    "code": ["01", "1", "02"],
    "kind": ["mild", "mild", "none"],
    "class": ["1", "2", "1"],
}


@pytest.fixture
def read(tmp_path):
    def read(text, named=("Class",)):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_for_learning(tmp_path / "t.csv", TableOptions(), named=named).frame.to_dict(
            as_series=False
        )

    return read


@pytest.mark.parametrize(
    "text",
    [
        "dose,code,kind,class\n1.5,01,mild,1\n,1,mild,2\n1200.25,02,none,1\n",
        "dose,code,kind,class\n1.5,01,mild,1\n,1,\uff4dild,2\n1200.25,02,none,1\nTotal,,,\n",
        "Trial 4\n\ndose;code;kind;class\n1,5;01; mild ;1\n-;1;Mild;2\n;;;\n1.200,25;02;none;1\n",
    ],
)
def test_columns_get_their_types_from_their_cells(read, text):
    assert read(text) == CLEAN


def test_with_no_names_to_go_by_the_header_and_separator_are_still_found(read):
    assert read("Plant 2, May\n\na;b;c\n" + "1,5;2,5;3,5\n" * 20, ()) == {
        "a": [1.5] * 20,
        "b": [2.5] * 20,
        "c": [3.5] * 20,
    }


def test_a_slip_among_numbers_is_an_error_and_not_a_category(read):
    with pytest.raises(neurules.DataError, match="row 22, column 'x': '1O' is not a number"):
        read("x,class\n" + "".join(f"{n},a\n" for n in range(20)) + "1O,b\n")


def test_a_number_that_reads_two_ways_is_an_error(read):
    with pytest.raises(neurules.DataError, match=r"row 2, column 'x'.*--decimal"):
        read("x;class\n1,234;a\n5;b\n")


def test_a_mistyped_column_is_named(read):
    with pytest.raises(neurules.DataError, match=r"no column 'Class'\. Did you mean 'clas'"):
        read("x,clas\n1,a\n")


def test_yes_no_and_dates_get_their_usual_spellings_but_letter_codes_are_kept(read):
    assert read("a,b,c,day,class\nTRUE,t,f,31/03/2026,y\nfalse,f,n,01/04/2026,n\nY,t,y,,y\n") == {
        "a": ["yes", "no", "yes"],
        "b": ["yes", "no", "yes"],
        "c": ["f", "n", "y"],
        "day": [datetime.date(2026, 3, 31), datetime.date(2026, 4, 1), None],
        "class": ["y", "n", "y"],
    }
    with pytest.raises(neurules.DataError, match=r"row 3, column 'day'.*--dates"):
        read("day,class\n01/01/2026,a\n03/04/2026,b\n")
    system = neurules.loads("input b: one of no, yes open output y: yes/no if b is yes then y is yes")
    assert system.infer({"b": "t"})["y"] is True


def learnable(tmp_path, cells, **options):
    (tmp_path / "t.csv").write_text("x,class\n" + "".join(f'"{cell}",a\n' for cell in cells), "utf-8")
    return read_for_learning(tmp_path / "t.csv", TableOptions(**options), named=["class"])


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["11.7%", "5 %", "?"], [11.7, 5, None], "%"),
        (["$1,372.32", "-$5", "($2.00)", "7"], [1372.32, -5, -2, 7], "$"),
        (["1.372,32 €", "5 €"], [1372.32, 5], "€"),
        (["36 months", "1 month"], [36, 1], "months"),
        (["1:30:00", "0:05:00"], [90, 5], "minutes"),
        (["2 h", "90 min"], [120, 90], "minutes"),
        (["kg", "70", "80"], [70, 80], "kg"),
    ],
)
def test_percentages_money_and_durations_are_numbers_with_a_unit(tmp_path, cells, numbers, unit):
    if cells[0] == "kg":
        (tmp_path / "t.csv").write_text("x,class\nkg,\n70,a\n80,b\n")
        frame, units, _ = read_for_learning(tmp_path / "t.csv", TableOptions())
    else:
        frame, units, _ = learnable(tmp_path, cells)
    assert (frame["x"].to_list(), units) == (numbers, {"x": unit})


@pytest.mark.parametrize(
    "cells",
    [["08:30", "09:15"], ["<5", "7", "9"], ["5 kg", "7 lb", "9 kg"], ["10-20", "20-30"], ["01", "02"]],
)
def test_what_looks_like_numbers_never_becomes_categories_in_silence(tmp_path, cells):
    frame, _, (note,) = learnable(tmp_path, cells)
    assert (frame["x"].to_list(), "the column 'x' as categories" in note) == (cells, True)


def test_what_looks_like_dates_is_read_as_dates_or_refused(tmp_path):
    assert learnable(tmp_path, ["2026-03-31 08:30"]).frame["x"].to_list() == [datetime.date(2026, 3, 31)]
    with pytest.raises(neurules.DataError, match=r"row 2, column 'x': '15/02/23' does not say its century"):
        learnable(tmp_path, ["15/02/23", "01/07/24"])


@pytest.mark.parametrize(
    "text", ["7.4,0,0,5\n7.8,0,1,5\n7.4,0,0,5\n", "x,s,p\nb,s,p\nx,y,e\n", "39,Private\n50,Private\n"]
)
def test_a_first_row_that_is_a_case_is_not_taken_for_the_header(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(neurules.DataError, match="--no-header"):
        read_for_learning(tmp_path / "t.csv", TableOptions())
    frame = read_for_learning(tmp_path / "t.csv", TableOptions(header=False)).frame
    assert (frame.height, frame.columns[:2]) == (text.count("\n"), ["1", "2"])


def test_years_can_be_headings(read):
    assert read("2024,2025\n1.5,2\n3,4\n", ()) == {"2024": [1.5, 3], "2025": [2, 4]}
