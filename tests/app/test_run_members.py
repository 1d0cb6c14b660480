"""`run` with lists: from a second table, a second sheet, and the cells of the cases."""

import json
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

RULES = """
each line 1..3
    input price: number 0.. unit "$"
    output dear: yes/no default no
    if price > 1000 then dear is yes
end
output let total = sum(line: price)
"""
ORDERS = [{"id": "a", "line": [{"price": 1200}, {"price": 3}]}, {"id": "b", "line": [{"price": 5}]}]


@pytest.fixture
def run(cli):
    Path("o.rules").write_text(RULES)
    return lambda text: cli("run", "o.rules", *text.split())


def rows(name):
    return pl.read_csv(name, infer_schema=False).rows()


def test_a_second_table_gets_its_results_in_its_own_order(run):
    Path("cases.csv").write_text("ID\n007\n7\n")
    Path("lines.csv").write_text('id,Price,note\n7,"$1,200.50",x\n007 ,3,y\n7,,z\n')
    assert run("cases.csv --members line=lines.csv --key id -o out.csv").code == 0
    assert rows("out.csv") == [("007", "3", "certain"), ("7", None, "unknown")]
    assert [row[2:] for row in rows("out.line.csv")] == [
        ("x", "yes", "certain"),
        ("y", "no", "certain"),
        ("z", None, "unknown"),
    ]


def test_a_bad_member_or_key_loses_no_other_case(run):
    Path("cases.csv").write_text(
        "id,n\n" + "".join(f"{key},1\n" for key in ("good", "bad", "none", "many", "two", "two", ""))
    )
    Path("lines.csv").write_text(
        "id,price\ngood,1\nbad,-1\nbad,2\nstray,1\ntwo,1\n" + "many,1\n" * 4 + "good,2\n"
    )
    code, _, err = run("cases.csv --members line=lines.csv --key id -o out.csv")
    causes = [
        "certain",
        "lines.csv, row 3, column 'price'",
        "cannot be 0",
        "cannot be 4",
        "Another case",
        "Another",
        "blank",
    ]
    assert code == 1
    assert [cause in row[3] for cause, row in zip(causes, rows("out.csv"), strict=True)] == [True] * 7
    assert [row[2] for row in rows("out.csv")] == ["3"] + [None] * 6
    members = rows("out.line.csv")
    assert [row[2] for row in members] == ["no", *[None] * 8, "no"]
    assert "No case has the 'id' stray" in members[3][3]
    assert "lines.csv, row 5, No case has the 'id' stray" in err


@pytest.mark.parametrize("source", ["Lines", "book.xlsx#Lines", "book.xlsx"])
def test_members_may_be_on_a_second_sheet(run, source):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Orders").write_column(0, 0, ["id", 1, 2])
        lines = book.add_worksheet("Lines")
        for at, row in enumerate([["id", "price"], [2, 5], ["1", 6], [2, 7]]):
            lines.write_row(at, 0, row)
    assert run(f"book.xlsx --members line={source} --key id -o out.csv").code == 0
    assert [row[1] for row in rows("out.csv")] == ["6", "12"]


@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet", "json.csv", "wide.csv"])
def test_members_may_be_in_the_cells_of_their_case(run, name):
    Path("o.jsonl").write_text("\n".join(map(json.dumps, ORDERS)))
    pl.DataFrame(ORDERS).write_parquet("o.parquet")
    pl.DataFrame([one | {"line": json.dumps(one["line"])} for one in ORDERS]).write_csv("json.csv")
    Path("wide.csv").write_text('id,Line,line.1.price,Line.2.Price\na,2,"$1,200",3\nb,1,5,\n')
    assert run(f"{name} -o out.jsonl --members-output line=lines.csv").code == 0
    assert pl.read_ndjson("out.jsonl")["total"].to_list() == [1203, 5]
    assert pl.read_csv("lines.csv")["line", "dear"].rows() == [(1, "yes"), (2, "no"), (1, "no")]


def test_a_bad_member_in_a_cell_is_named_by_its_number(run):
    cases = [
        *ORDERS,
        {"line": [{"price": 1}, {"price": "x"}]},
        {"line": "what"},
        {"line": []},
        {"line": None},
    ]
    Path("o.jsonl").write_text("\n".join(map(json.dumps, cases)))
    code, out, err = run("o.jsonl")
    assert (code, out.count("certain"), out.count("error"), out.count("unknown")) == (1, 2, 3, 1)
    assert "row 3, line.2, column 'price'" in err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--members line=FILE --key COLUMN"),
        ("--members line=lines.csv", "go together"),
        ("--members lines=lines.csv --key id", "LIST=FILE"),
        ("--members line=lines.csv --key no", "no column 'no'"),
        ("--members line=cases.csv --key id", "--unknown 'line.price'"),
        ("--members line=lines.csv --key id --members-output line=lines.csv", "lines.csv"),
        ("--members line=lines.csv --key id -o x.csv --members-output line=x.csv", "two tables"),
    ],
)
def test_options_that_do_not_fit_are_refused_and_nothing_is_lost(run, options, words):
    Path("cases.csv").write_text("id\na\n")
    Path("lines.csv").write_text(lines := "id,price\na,1\n")
    code, _, err = run(f"cases.csv {options}")
    assert code
    assert words in " ".join(err.replace("│", "").split())
    assert Path("lines.csv").read_text() == lines
