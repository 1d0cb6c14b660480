import csv
import io
import json
import re
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from neurules.tables import delimited, files

RULES = """input größe: number 0..5000 unit "kg"   input born: date   input is-member: yes/no
input town: one of Zürich, "St Gallen", NA   input sign: any of cough, fever
output let twice = größe * 2   output let age = days(born, 2026-05-01)
output y: one of a, b, c default c
if is-member is yes and town is Zürich then y is a   if sign is fever or town is NA then y is b"""
ROWS = [
    ["id", "größe", "born", "is-member", "town", "sign"],
    ["1", "1234.5", "2026-04-30", "yes", "Zürich", "cough"],
    ["2", "0.25", "2026-04-03", "no", "St Gallen", "cough;fever"],
    ["3", "", "2026-03-01", "no", "NA", "none"],
    ["4", "7", "", "", "Zürich", ""],
]
EXPECTED = [("2469", "1", "a"), ("0.5", "28", "b"), ("", "61", "b"), ("14", "", "")]


def written(rows=ROWS, change=(), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(
        [[dict(change).get(c, c) for c in row] for row in rows]
    )
    return text.getvalue()


def results(text):
    return [(row["twice"], row["age"], row["y"]) for row in csv.DictReader(io.StringIO(text))]


@pytest.fixture
def run(cli):
    Path("b.rules").write_text(RULES, "utf-8")

    def run(content, *options, name="t.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("run", "b.rules", name, *options)

    return run


VARIANTS = {
    "clean": written(),
    "semicolons and decimal commas": written(change={"1234.5": "1.234,5", "0.25": "0,25"}, delimiter=";"),
    "tabs": written(delimiter="\t"),
    "a hint for Excel": "sep=;\n" + written(delimiter=";"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "BOM and CRLF": written(lineterminator="\r\n").encode("utf-8-sig"),
    "old Mac line ends": written(lineterminator="\r"),
    "UTF-16": written(delimiter="\t").encode("utf-16"),
    "UTF-16 without a BOM": written().encode("utf-16-le"),
    "cp1252": written().encode("cp1252"),
    "a title": "Members, as of May\n\n" + written(),
    "a padded title": written([["Members", *[""] * 5], [""] * 6, *ROWS], delimiter=";"),
    "empty rows and columns": written([[*row, ""] for row in [*ROWS[:3], [""] * 6, *ROWS[3:]]]) + "\n\n",
    "stray spaces": "\n".join(" , ".join(row) for row in ROWS),
    "a stray quote": written().replace("\n2,", '\n2",'),
    "other case": written().upper().replace("GRÖSSE", "Größe").replace("IS-MEMBER", "Is Member"),
    "decomposed accents": written().replace("ü", "u\u0308").replace("ö", "o\u0308"),
    "other spellings": written(change={"yes": "TRUE", "no": "N", "": "?", "cough;fever": "Fever, cough"}),
    "thousands and units": written(change={"1234.5": "1,234.5", "7": "7 kg", "": "n/a"}),
    "day first": written(
        change={"2026-04-30": "30/04/2026", "2026-04-03": "03/04/2026", "2026-03-01": "1 Mar 2026"}
    ),
    "month first": written(
        change={"2026-04-30": "4/30/2026", "2026-04-03": "4/3/2026", "2026-03-01": "2026-03-01 00:00"}
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_result(run, variant):
    code, out, err = run(VARIANTS[variant])
    assert (code, results(out)) == (0, EXPECTED)
    assert ("not Unicode" in err) == (variant == "cp1252")


def test_a_workbook_parquet_and_json_lines_give_it_too(run):
    frame = pl.read_csv(written().encode(), try_parse_dates=True)
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        book.add_worksheet("Notes").write(0, 0, "Nothing here")
        book.add_worksheet("Data").write(0, 0, "A title")
        frame.write_excel(book, "Data", position="B3")
    assert results(run(stream.getvalue(), name="t.xlsx").out) == EXPECTED
    frame = frame.with_columns(
        pl.col("is-member") == "yes", pl.col("sign").str.split(";").list.set_difference(["none"])
    )
    frame.write_parquet(stream := io.BytesIO())
    assert results(run(stream.getvalue(), name="t.parquet").out) == EXPECTED
    assert results(run(frame.write_ndjson(), name="t.jsonl").out) == EXPECTED


def test_blocks_do_not_show_in_the_result(run, monkeypatch):
    rows = [ROWS[0], *[[f"line\n{n}" if n % 7 == 0 else str(n), *ROWS[1 + n % 4][1:]] for n in range(400)]]
    rows[333][1] = "heavy"
    whole = run(written(rows))
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    assert run(written(rows)) == whole
    assert "row 334, column 'größe'" in whole.err


def test_an_accent_late_in_a_long_file_decides_its_encoding(run, monkeypatch):
    monkeypatch.setattr(files, "SAMPLE_BYTES", 64)
    Path("b.rules").write_text(
        "input town: one of Bern, Zürich output y: yes/no if town is Zürich then y is yes", "utf-8"
    )
    assert run(("town\n" + "Bern\n" * 100 + "Zürich\n").encode("cp1252")).out.endswith("Zürich,yes,certain\n")


@pytest.mark.parametrize(
    ("change", "message", "option", "row"),
    [
        (
            {"1234.5": "1,234", "0.25": "1"},
            "row 2, column 'größe': '1,234' may be 1234 or 1.234",
            "--decimal=comma",
            ("2.468", "1", "a"),
        ),
        (
            {"2026-04-30": "03/04/2026"},
            "row 2, column 'born': '03/04/2026' may have the day or the month",
            "--dates=dmy",
            ("2469", "28", "a"),
        ),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(run, change, message, option, row):
    code, _, err = run(written(change=change))
    assert (code, message in err, option.replace("=", " ") in err) == (1, True, True)
    assert results(run(written(change=change), option).out)[0] == row


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("0.25", "6000", "cannot be 6000: it is a number 0..5000"),
        ("0.25", "light", "cannot be 'light'"),
        ("0.25", "inf", "cannot be 'inf'"),
        ("0.25", "0,25", "more cells than the header"),
        ("2026-04-03", "2026-02-31", "not a day in the calendar"),
        ("St Gallen", "St Galen", "Did you mean 'St Gallen'?"),
    ],
)
def test_a_bad_cell_marks_its_row_and_loses_no_other(run, old, new, reason):
    code, out, err = run(written().replace(old, new))
    rows = list(csv.DictReader(io.StringIO(out)))
    assert (code, results(out)) == (1, [EXPECTED[0], ("", "", ""), *EXPECTED[2:]])
    assert rows[1]["y.status"].startswith("error: ")
    assert reason in rows[1]["y.status"]
    assert "t.csv, row 3, " in err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written().replace("born", "bron"), "no column for born. Did you mean 'bron'?"),
        (written().replace("id,", "born,"), "2 columns called 'born'"),
        (written() + '5,"7', "is never closed"),
        ("", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "t.csv"),
    ],
)
def test_a_table_that_cannot_be_used_leaves_the_old_output_alone(run, content, message):
    Path("out.csv").write_text("precious")
    code, _, err = run(content, "-o", "out.csv")
    assert (code, message in err) == (1, True)
    assert {path.name for path in Path().iterdir()} == {"b.rules", "t.csv", "out.csv"}
    assert Path("out.csv").read_text() == "precious"


def test_an_input_can_be_named_as_unknown(run):
    out = run(written([row[:2] + row[3:] for row in ROWS]), "--unknown", "born").out
    assert results(out) == [(twice, "", y) for twice, _, y in EXPECTED]


def test_a_header_alone_gives_a_header(run):
    assert run(written(ROWS[:1]))[:2] == (
        0,
        ",".join(ROWS[0]) + ",twice,twice.status,age,age.status,y,y.status\n",
    )


def test_a_column_named_after_an_output_is_compared(run):
    _, out, err = run(written([[*row, y] for row, y in zip(ROWS, ["Y", "A", "c", "", "b"], strict=True)]))
    assert out.startswith(",".join(ROWS[0]) + ",y.given,")
    assert "y: agreement with the table 33.33% (1 of 3 rows)" in err


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_outputs_of_every_type_agree_with_their_own_results_and_no_others(cli, suffix):
    rules = """input n: number
        output big: yes/no default no
        output grade: one of 1, 2 default 1
        output tags: any of p, q
        output word: text default "a b"
        output due: date default 2026-01-31
        output let third = n / 3
        if n > LIMIT then big is yes and grade is 2 and tags is p and word is "c" and due is 2026-02-01"""
    Path("cases.csv").write_text("n\n1\n2\n3\n4\n")
    for limit in (2, 3):
        Path(f"{limit}.rules").write_text(rules.replace("LIMIT", str(limit)))
    assert cli("run", "2.rules", "cases.csv", "-o", f"known.{suffix}").code == 0
    for limit, share in ((2, "100.00%"), (3, "75.00%")):
        told = cli("run", f"{limit}.rules", f"known.{suffix}").err
        found = dict(re.findall(r"(\w+): agreement with the table (\S+)", told))
        assert found == dict.fromkeys(["big", "grade", "tags", "word", "due"], share) | {"third": "100.00%"}


def test_a_column_for_one_value_of_an_any_of_output_is_compared(cli):
    Path("b.rules").write_text("input n: number output tags: any of p, q if n > 1 then tags is p")
    Path("cases.csv").write_text("n,p\n1,No\n2,yes\n3,TRUE\n4,0\n")
    assert "p: agreement with the table 75.00%" in cli("run", "b.rules", "cases.csv").err


@pytest.mark.parametrize(
    ("code", "missing", "kept"),
    [
        ("9999", ["9,999", "9999.0", "9,999.00"], ["1,234.5", "9.999"]),
        ("9999", ["9.999", "9999,0"], ["2,5", "9,999"]),
        ("-999", ["-999,000", "-999"], ["2,5", "999"]),
        ("1", ["1", "1.0"], ["1,000", "2.5"]),
        ("9,999", ["9,999", "9999"], ["2.5"]),
        ("99,9", ["99.9"], ["2.5"]),
        ("Refused", ["refused"], ["2.5"]),
    ],
)
def test_a_code_for_unknown_is_read_as_the_numbers_of_its_column_are(cli, code, missing, kept):
    Path("b.rules").write_text("input n: number output let twice = 2 * n")
    Path("t.csv").write_text(written([["id", "n"], *enumerate(missing + kept)], delimiter="\t"))
    rows = csv.DictReader(io.StringIO(cli("run", "b.rules", "t.csv", "--missing", code).out))
    assert [row["twice.status"] for row in rows] == ["unknown"] * len(missing) + ["certain"] * len(kept)


def test_text_stays_text_and_numbers_stay_numbers(run):
    content = written(change={"id": "=id", "1": "=1+1", "2": "@cmd", "3": "-3.5", "4": "{=2}"})
    assert [row[0] for row in csv.reader(io.StringIO(run(content).out))] == [
        "'=id",
        "'=1+1",
        "'@cmd",
        "-3.5",
        "{=2}",
    ]
    run(content, "-o", "out.xlsx")
    sheet = zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert ("<f" in sheet, "=1+1" in sheet, "<v>1234.5</v>" in sheet) == (False, True, True)
    run(content, "-o", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["=id"] == "=1+1"


def test_results_never_replace_a_rule_file(run):
    assert run(written(), "-o", "b.rules").code == 1
    assert Path("b.rules").read_text("utf-8") == RULES


def test_a_row_without_its_own_today_takes_that_of_the_option(run):
    Path("b.rules").write_text("input born: date output let age = years(born, today)")
    out = run("born,today\n2000-01-01,2010-01-01\n2000-01-01,\n", "--today", "2005-01-01").out
    assert [row["age"] for row in csv.DictReader(io.StringIO(out))] == ["10", "5"]
