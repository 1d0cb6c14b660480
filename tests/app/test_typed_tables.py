"""Typed cells stay typed, from the reader to the engine to the writer. Only text is parsed."""

import csv
import datetime
import gzip
import io
import json
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from neurules.tables import delimited, records

WORKBOOKS = Path(__file__).parent / "workbooks"


@pytest.fixture
def run(cli):
    def run(declared, table, *options, rules="output let y = x"):
        Path("b.rules").write_text(f"input x: {declared}\n{rules}", "utf-8")
        if not isinstance(table, Path):
            Path("t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
        return cli("run", "b.rules", table if isinstance(table, Path) else "t.csv", *options)

    return run


def read(finished):
    """The result of each row, or "error"."""
    rows = csv.DictReader(io.StringIO(finished.out))
    return ["error" if row["y.status"].startswith("error") else row["y"] for row in rows]


def workbook(*cells, other=None):
    """A column `x`. A cell is a value, or a value and its format."""
    book = openpyxl.Workbook()
    book.active.append(["x", "other"])
    for cell in cells:
        value, code = cell if isinstance(cell, tuple) else (cell, None)
        book.active.append([value, other or "a"])
        if code:
            book.active.cell(book.active.max_row, 1).number_format = code
    book.save("t.xlsx")
    return Path("t.xlsx")


def column(*cells):
    return "x\n" + "".join(f'"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("declared", "right"),
    [
        ('number unit "%"', ["95", "7", "0.95", "95", "12"]),
        ("number 0..100", ["error", "error", "0.95", "95", "error"]),
        ("number", ["0.95", "0.07", "0.95", "95", "error"]),
    ],
)
def test_a_percentage_is_read_as_it_shows_where_the_unit_is_per_cent(run, declared, right):
    cells = (0.95, "0%"), (0.07, "0.00%"), 0.95, (95, '0"%"'), "12%"
    assert read(run(declared, workbook(*cells))) == right


@pytest.mark.parametrize("name", ["loans.ods", "loans.xls"])
def test_other_workbooks_show_their_percentages_errors_and_hidden_sheets_too(cli, name):
    Path("b.rules").write_text('input ltv: number unit "%" output let y = ltv')
    assert read(cli("run", "b.rules", WORKBOOKS / name)) == ["95", "95", "95", "0.5", "error"]


def test_a_typed_number_is_never_parsed_again(run):
    assert read(run("number", workbook(1.125, "2,5", 4e-10, 1e21))) == ["1.125", "2.5", "4e-10", "1e+21"]
    Path("t.jsonl").write_text(
        '{"x": 1.125}\n{"x": "2,5"}\n{"x": NaN}\n{"x": true}\n{"x": 12345678901234567}\n{}'
    )
    assert read(run("number", Path("t.jsonl"))) == ["1.125", "2.5", "", "error", "error", ""]


def test_what_a_spreadsheet_did_not_work_out_is_a_bad_cell_for_any_type(run):
    rules = "output y: yes/no default no if x isnot a then y is yes"
    assert read(run("one of a open", workbook("#DIV/0!", "=A1", "#N/A", "b"), rules=rules)) == [
        "error",
        "error",
        "",
        "yes",
    ]
    assert read(run("one of a open", column("#REF!", "unknown", "-", "DK"), rules=rules)) == [
        "error",
        "",
        "",
        "yes",
    ]
    assert "#DIV/0!,a," in run("number", workbook("#DIV/0!")).out


@pytest.mark.parametrize(("stored", "right"), [((0, 0), ["error", "error"]), ((0, 2), ["0", "2"])])
def test_a_stored_result_counts_and_the_zeros_of_a_program_that_calculates_nothing_do_not(run, stored, right):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        for row, result in enumerate(stored, 1):
            sheet.write_formula(row, 0, "=1+1", None, result)
    assert read(run("number", Path("t.xlsx"))) == right


def test_a_hidden_sheet_is_read_only_when_named_and_a_merged_cell_fills_its_rows(run):
    with xlsxwriter.Workbook("t.xlsx") as book:
        old, new = book.add_worksheet("Old"), book.add_worksheet("New")
        old.write_column(0, 0, ["x", 1])
        new.write_row(0, 0, ["x", "note"])
        new.merge_range(1, 0, 2, 0, 2)
        new.write_column(1, 1, ["a", "b"])
        new.activate()
        old.hide()
    assert read(run("number", Path("t.xlsx"))) == ["2", "2"]
    assert read(run("number", Path("t.xlsx"), "--sheet", "Old")) == ["1"]


@pytest.mark.parametrize(
    ("unit", "cells", "right"),
    [
        ("$", ["-$1,200.00", "($1,200.00)", "$-1,200", "1,200.00-", "$(1,200)", "'-$1,200.00"], "-1200"),
        ("$", ["$1,200", "1200 $", "USD 1200", "US$1,200.00"], "1200"),
        ("€", ["1.200,50 €", "€1200,5", "1 200,50\u00a0€", "EUR 1200,5"], "1200.5"),
        ("hours", ["1.5", "1.5 h", "90 min", "1:30:00", "1h 30m", "PT1H30M"], "1.5"),
        ("m2", ["12 m2", "12m2", "\uff11\uff12"], "12"),
        ("kg", ["5 lb", "$5", "5%", "1:30", "10²", "--5", "1,2,3", "5 to 7"], "error"),
    ],
)
def test_numbers_are_read_as_people_write_them(run, unit, cells, right):
    assert read(run(f'number unit "{unit}"', column(*cells))) == [right] * len(cells)


@pytest.mark.parametrize("note", ["±3", "50°", "✓", "é", "€", "日本"])
def test_a_short_utf8_file_is_utf8(run, note):
    assert f"\n70,{note},70," in run("number", f"x,n\n70,{note}\n").out


def test_a_cell_past_an_empty_spare_one_makes_a_bad_row(run):
    finished = run("number", "x,note\n2,a,,LOST\n3,b,,,\n")
    assert (read(finished), "LOST" in finished.out) == (["error", "3"], True)


@pytest.mark.parametrize(
    "text",
    [
        "name,x\n,kg\na,1\nb,2\n",
        "name,x\n-,(kg)\na,1\nb,2\n",
        "name,x\n,-\na,1\nb,2\n",
        "name,x\na,1\nb,2\nTotal,3\n",
        "name,x\na,1\nSubtotal,1\nb,2\n\nGrand total:,3\nAverage,1.5\n",
        "name,x\na,1\nname,x\nb,2\n",
    ],
)
@pytest.mark.parametrize("block", [2**20, 1])
def test_units_totals_and_a_second_header_are_not_cases(run, monkeypatch, text, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    finished = run('number unit "kg"', text)
    assert (finished.code, read(finished), "not a case" in finished.err) == (0, ["1", "2"], True)


def test_a_row_of_other_units_is_refused_and_a_declared_value_is_no_total(run):
    assert "is in lb, and the rules need kg" in run('number unit "kg"', "x\nlb\n1\n2\n").err
    rules = "input loss: one of partial, total output let y = x"
    assert read(run("number", "loss,x\npartial,1\ntotal,2\n", rules=rules)) == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", b'[\n {"x": 1},\n {"x": "2"}\n]'),
        ("t.json", b'{"x": 1}\n{"x": 2}\n'),
        ("t.txt", b'\xef\xbb\xbf[{"x": 1}, {"x": 2}]'),
        ("t.csv.gz", gzip.compress(b"x\n1\n2\n", mtime=0)),
        ("t.jsonl.gz", gzip.compress(b'{"x": 1}\n\n{"x": 2}\n', mtime=0)),
    ],
)
def test_a_json_array_and_gzip_are_read(run, name, content):
    Path(name).write_bytes(content)
    assert read(run("number", Path(name))) == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", b'{"x": 1}\n{"x": }\n', "line 2, column 7"),
        ("t.json", b"[1, 2]", "must be an object"),
        ("t.csv.gz", gzip.compress(b"x\n1\n2\n", mtime=0)[:-9], "cannot be read"),
        ("t.xlsx", b"PK\x03\x04 cut short", "cannot be read"),
    ],
)
def test_a_damaged_file_is_named(run, name, content, message):
    Path(name).write_bytes(content)
    code, _, err = run("number", Path(name))
    assert (code, name in err, message in err) == (1, True, True)


RESULTS = """output let y = x output big: yes/no default no output tags: any of a, b
if x > 1 then big is yes, tags is b"""


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_json_comes_out_as_it_went_in_and_results_have_their_types(run, monkeypatch, suffix):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 1)
    given = [
        {"x": 1.125, "ok": True, "items": [{"sku": "A", "n": 2}], "id": 12345678901234567890, "code": "01"},
        {"x": "0,5", "ok": 0, "items": [], "id": 1, "code": None},
    ]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, given)))
    run("number", Path("t.jsonl"), "-o", f"r{suffix}", rules=RESULTS)
    text = Path(f"r{suffix}").read_text()
    rows = json.loads(text) if suffix == ".json" else list(map(json.loads, text.splitlines()))
    assert json.dumps([{key: row[key] for key in given[0]} for row in rows]) == json.dumps(given)
    assert [(row["y"], row["big"], row["tags"]) for row in rows] == [(1.125, True, ["b"]), (0.5, False, [])]
    assert run("number", Path("t.jsonl"), "-o", "r.parquet", rules=RESULTS).code == 0
    assert pl.read_parquet("r.parquet")["items"].to_list() == [[{"sku": "A", "n": 2}], []]


def test_parquet_columns_of_any_type_are_kept(run):
    frame = pl.DataFrame(
        {
            "x": pl.Series([0.1, None], dtype=pl.Float32),
            "wait": [datetime.timedelta(hours=30), None],
            "blob": [b"\xff\0", None],
            "price": [Decimal("2.50"), None],
            "seen": [datetime.datetime(2026, 1, 2, 3, 4, tzinfo=datetime.UTC), None],
            "at": [datetime.time(3, 4), None],
            "parts": [[{"a": datetime.date(2026, 1, 2)}], None],
            "kind": pl.Series(["=a", None], dtype=pl.Categorical),
            "empty": pl.Series([None, None], dtype=pl.String),
        }
    )
    frame.write_parquet("t.parquet")
    run("number", Path("t.parquet"), "-o", "r.parquet")
    written = pl.read_parquet("r.parquet")
    assert (written[frame.columns].schema, written[frame.columns].rows()) == (frame.schema, frame.rows())
    assert written["y"].to_list() == [0.1, None]
    for name in ("r.csv", "r.xlsx", "r.jsonl", "r.tsv.gz"):
        assert run("number", Path("t.parquet"), "-o", name).code == 0
        assert read(run("number", Path(name)))[0] == "0.1"


def test_codes_stay_text_in_a_workbook_and_its_own_cells_keep_their_types(run):
    run("number", "x,code,count,raw\n2.50,250.00,3,<r>x</r>\n2,250,4.5,12345678901234567\n", "-o", "r.xlsx")
    assert [row[:5] for row in openpyxl.load_workbook("r.xlsx").active.values][1:] == [
        (2.5, "250.00", 3, "<r>x</r>", 2.5),
        (2, "250", 4.5, "12345678901234567", 2),
    ]
    for other in ("123", True, datetime.datetime(2026, 1, 2, 3, 4), datetime.timedelta(hours=30)):
        run('number unit "%"', workbook((0.95, "0%"), other=other), "-o", "r.xlsx")
        percentage, copy = openpyxl.load_workbook("r.xlsx").active[2][:2]
        assert (percentage.value, percentage.number_format, copy.value) == (0.95, "0%", other)


@pytest.mark.parametrize(
    "text", ["\n=1", "\uff1d1", "\uff20a", " =1", "a;=1", "a\t@b", "a\n+b", 'a;"=1', "-1+1"]
)
@pytest.mark.parametrize("name", ["r.csv", "r.tsv"])
def test_no_text_becomes_a_formula_whatever_the_separator_and_it_reads_back(run, text, name):
    value = json.dumps(text.strip(), ensure_ascii=False)
    rules = f"output y: yes/no default no if x is {value} then y is yes"
    Path("t.jsonl").write_text(json.dumps({"n": 1, "x": text}))
    run(f"one of {value} open", Path("t.jsonl"), "-o", name, rules=rules)
    for separator in ",;\t":
        cells = [
            cell
            for row in csv.reader(io.StringIO(Path(name).read_text("utf-8")), delimiter=separator)
            for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip(' "\n').startswith(tuple("=+-@\uff1d\uff20"))]
    assert read(run(f"one of {value} open", Path(name), rules=rules)) == ["yes"]


def test_no_control_character_of_a_rule_reaches_standard_output(run, cli):
    rules = 'output "y\\u001b": one of "\\u001b[2J" # \x1b\nif x > 0 then "y\\u001b" is "\x1b[2J"'
    assert "\x1b" not in "".join(run("number", "x\n1\n", rules=rules)[1:])
    for command in ("merge", "graph", "check", "test"):
        assert "\x1b" not in "".join(cli(command, "b.rules")[1:])
    run("number", "x\n1\n", "-o", "r.jsonl", rules=rules)
    assert json.loads(Path("r.jsonl").read_text())["y\x1b"] == "\x1b[2J"


def test_unlisted_values_and_ignored_facts_are_reported(run):
    rules = "input n: number only if x is a output y: yes/no default no if n > 1 then y is yes"
    finished = run("one of a open", "x,n\nb,5\na,5\n", rules=rules)
    assert read(finished) == ["no", "yes"]
    assert "x: 1 row had a value that is not listed: b\nn: ignored in 1 row" in finished.err


def test_a_column_of_text_stays_text(run):
    cells = ["007", "1e5", "12345678901234567890", "Null", "true", "NA", "N/A", "2026-01-02"]
    assert read(run("text", "x\n\xa0E10\u200b \n")) == ["E10"]
    rules = 'output let y = (if x is NA then "Namibia" else x)'
    found = read(run("text", "\n".join(["x", *cells]), rules=rules))
    assert found == [*cells[:5], "Namibia", "", cells[-1]]


def test_a_date_after_today_is_one_bad_row(run):
    table = "x\n2026-03-31\n2026-04-01\n"
    assert read(run("date ..today", table, "--today", "2026-03-31")) == ["2026-03-31", "error"]
    table = "x,today\n2026-04-01,2026-04-01\n2026-04-01,\n"
    assert read(run("date ..today", table, "--today", "2026-03-31")) == ["2026-04-01", "error"]


def test_a_cell_of_text_may_have_any_length(run):
    long = "y " * 100_000 + "z"
    assert read(run("text", f"x\n{long}\nb\n")) == [long, "b"]
