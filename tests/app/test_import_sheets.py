"""`neurules import` on decision tables in spreadsheets."""

import csv
import datetime
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

import neurules


def write(*rows):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def load(cli, *options, file="t.csv"):
    finished = cli("import", file, "-o", "t.rules", "--force", *options)
    assert finished.code == 0, finished.err
    assert cli("fmt", "--check", "t.rules").code == 0
    return neurules.load("t.rules")


@pytest.mark.parametrize(
    ("cell", "inside", "outside"),
    [
        ("18-64", [18, 64], [17, 64.5]),
        ("18 \N{EN DASH} 64", [18, 64], [65]),
        ("[18..65)", [18, 64.5], [65]),
        ("(18, 65]", [65], [18]),
        ("65+", [65], [64]),
        ("65 and over", [65], [64]),
        ("-5--1", [-5, -1], [0]),
        (">= 18 and < 65", [18], [17, 65]),
        ("18 to under 65", [18], [65]),
        ("<2, >30, 7", [1, 7, 31], [2, 30]),
        ("1,2,3", [2], [123]),
        ("$1,000-$4,999.99", [1000], [5000]),
        ("5-10%", [5, 10], [0.05]),
        ("<> 3", [2], [3]),
        ("2024-01-01..2024-06-30", ["2024-06-30"], ["2024-07-01"]),
        ("UK; IE", ["IE"], ["FR"]),
        ("not(UK, IE)", ["FR"], ["IE"]),
        ('"Smith, J"', ["Smith, J"], ["Smith"]),
        ("007", ["007"], ["7"]),
        ("A+", ["A+"], ["A"]),
        ("Yes", [True], [False]),
    ],
)
def test_what_a_cell_holds_for(cli, cell, inside, outside):
    write(["x", "r"], [cell, "in"], ["-", "out"])
    system = load(cli)
    found = [system.infer({"x": x})["r"] for x in inside + outside]
    assert found == ["in"] * len(inside) + ["out"] * len(outside)


@pytest.mark.parametrize(
    ("first", "cell", "result", "message"),
    [
        ("1", "1,200", "2", "A3: '1,200' may be a list, or one number"),
        ("0-10", "10-20", "2", "A3: 10 is in this band, and in that of row 2"),
        ("<5", "64-18", "2", "A3: '64-18' is a band that ends below"),
        ("<5", "child", "2", "A3: 'child' is not a number"),
        ("<5 kg", ">9 lb", "2", "A3: '9 lb' is not in the unit"),
        ("2024-01-01", "<03/04/2026", "2", "A3: '03/04/2026' may have the day or the month"),
        ("gold", "Any", "2", "A3: 'Any' may be a value, or stand for anything"),
        ("paid", "Not paid", "2", "A3: 'Not paid' may be a value, or exclude one"),
        ("a", "a", "2", "A3: Row 2 has the same conditions"),
        ("a", "Total", "1", "A3: 'Total' may be a sum"),
        ("UK", "uk", "2", "A3: 'uk' may be 'UK'"),
        ("a", "b", "", "B3: This row has no result"),
        ("a", "b", "POA", "B3: 'POA' is not a number"),
        ("a", "b", "#REF!", "B3: The cell holds the spreadsheet's error"),
    ],
)
def test_an_ambiguous_cell_is_refused_by_its_address(cli, first, cell, result, message):
    write(["x", "r"], [first, "1"], [cell, result])
    finished = cli("import", "t.csv", "-o", "t.rules")
    assert finished.code == 1 and f"t.csv, cell {message}" in finished.err
    assert not Path("t.rules").exists()


def test_a_workbook_with_a_title_merged_cells_and_named_results(cli):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
        sheet.write("B1", "Fares")
        sheet.write_row("B3", ["Rebate", "Zone", "Age", "From", "Owner", "Notes"])
        sheet.merge_range("C4:C5", "Average")
        for row, (rebate, age) in enumerate([(0.07, "<18"), (0.1, "18+"), (0, None)], 3):
            sheet.write(row, 1, rebate, percent)
            sheet.write_row(row, 3, [age, None, "x", "By law"])
            sheet.write(row, 4, datetime.date(2026, 1, 1), book.add_format({"num_format": "dd/mm/yyyy"}))
    system = load(cli, "--result", "rebate", "--ignore", "Owner", file="t.xlsx")
    cases = [("Average", 9), ("Average", 40), ("far", 40)]
    results = [system.infer({"Zone": zone, "Age": age, "From": "2026-01-01"}) for zone, age in cases]
    assert [result.in_words("Rebate").replace(" ", "") for result in results] == ["7%", "10%", "0%"]
    assert "By law" in str(results[0].how("Rebate"))


def test_merged_cells_count_in_opendocument_too(cli):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    merged = cell("UK", 'table:number-rows-spanned="2"')
    rows = [cell("zone") + cell("age") + cell("r"), merged + cell("0-17") + cell("a")]
    rows.append("<table:covered-table-cell/>" + cell("18+") + cell("b"))
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body = f'<table:table table:name="s">{body}</table:table>'
    body = f"<office:body><office:spreadsheet>{body}</office:spreadsheet></office:body>"
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    system = load(cli, file="t.ods")
    assert [system.infer({"zone": zone, "age": 30})["r"] for zone in ("UK", "FR")] == ["b", None]


def test_a_long_price_list_keeps_its_codes_and_a_last_row_called_average(cli):
    write(["code", "price"], *([f"{n:05}", f"{n}.50"] for n in range(300)), ["Average", "9"])
    system = load(cli)
    assert [system.infer({"code": code})["price"] for code in ("00042", "42", "Average")] == [42.5, None, 9]


def test_many_codes_that_look_like_bands_are_codes(cli):
    write(["code", "grade"], *([f"100-{2000 + n}", n] for n in range(60)), ["7-1", '"2a"'])
    system = load(cli)
    assert [system.infer({"code": code})["grade"] for code in ("100-2007", "7-1")] == ["7", "2a"]


def test_stray_spellings_of_a_value_are_that_value(cli):
    write(["tier", "age", "r"], ["Gold.", "<18", 1], ["Gold", "18-64", 2], ["gold ", "65+", 3])
    assert load(cli).inputs["tier"].choices == ("Gold",)


def test_it_can_be_included_from_a_base_that_declares_its_inputs_and_imported_again(cli):
    Path("shop.rules").write_text(
        'input age: whole number 0..120 ask "How old?"\ninput zone: one of uk, eu\n'
        'include "t.rules"\noutput let total = Fare * 2\n'
    )
    for fare in (5, 6):
        write(["Age", "Zone", "Fare"], ["18+", "UK", fare], ["-", "-", 1])
        assert cli("import", "t.csv", "-o", "t.rules", "--for", "shop.rules", "--force").code == 0
        assert neurules.load("shop.rules").infer({"age": 30, "zone": "uk"})["total"] == fare * 2
    write(["Age", "Zone", "Fare"], ["18+", "US", 5])
    before, finished = (
        Path("t.rules").read_text(),
        cli("import", "t.csv", "-o", "t.rules", "--for", "shop.rules", "--force"),
    )
    assert "B2: 'US' is not a value of 'zone'" in finished.err and Path("t.rules").read_text() == before
