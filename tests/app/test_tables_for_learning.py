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
        return read_for_learning(tmp_path / "t.csv", TableOptions(), named=named).to_dict(as_series=False)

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
        "day": ["2026-03-31", "2026-04-01", None],
        "class": ["y", "n", "y"],
    }
    with pytest.raises(neurules.DataError, match=r"row 3, column 'day'.*--dates"):
        read("day,class\n01/01/2026,a\n03/04/2026,b\n")
    system = neurules.loads("input b: one of no, yes open output y: yes/no if b is yes then y is yes")
    assert system.infer({"b": "t"})["y"] is True
