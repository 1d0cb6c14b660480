import io
import json
import sys
from pathlib import Path

import pytest

import neurules

BASE = """\
input age: whole number 0..100
input site: one of a, b, c
input vip: yes/no
output grant: yes/no default no
output let pay = (if grant is yes then 100 else 0) unit "$"
Old: if age > 60 then grant is yes
"""
PEOPLE = """\
each person
    input age: whole number 0..100
    output adult: yes/no default no
    Adult: if age >= 18 then adult is yes
end
output let adults = count(person where adult is yes)
"""


def write(**texts):
    for name, text in texts.items():
        Path(name.replace("_", ".")).write_bytes(text.encode())


def table(limit=50):
    rows = (f"{age},{'abc'[age % 3]},no,{'yes' if age > limit else 'no'}\n" for age in [*range(100)] * 2)
    return "age,site,vip,grant\n" + "".join(rows)


def test_the_report_has_each_change_and_the_held_out_errors(cli):
    write(base_rules=BASE.replace("\n", "\r\n"), cases_csv=table())
    done = cli("revise", "base.rules", "cases.csv", "-o", "new.rules")
    assert Path("new.rules").read_bytes() == BASE.replace("60", "50").replace("\n", "\r\n").encode()
    assert "- Old: if age > 60 then grant is yes\n   + Old: if age > 50" in done.out
    assert "Mends 20 cases (rows 53, 54," in done.out
    assert done.out.split("grant: yes taken for no")[1].split()[:2] == ["10", "0"]  # copies count once


def test_a_change_in_an_included_file_is_written_out_and_other_paths_are_moved(cli):
    inputs, rules = BASE.split("output grant")
    write(a_rules=inputs, b_rules='title "B"\noutput grant' + rules, cases_csv=table())
    write(top_rules='title "Top"\ninclude "a.rules"\ninclude "b.rules"\n')
    Path("out").mkdir()
    assert cli("revise", "top.rules", "cases.csv", "-o", "out/new.rules").code == 0
    system = neurules.load("out/new.rules")
    assert (system.title, system.infer({"age": 55})["grant"]) == ("Top", True)
    assert 'include "../a.rules"' in Path("out/new.rules").read_text()
    assert "> 60" in Path("b.rules").read_text()


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (
            "age,site,vip,grnat\n1,a,no,yes\n",
            "no column for anything that the rules conclude. Did you mean 'grnat'",
        ),
        ("age,site,vip,grant\n1,a,no,yes\n2,a,no,perhaps\n", "cases.csv, row 3, column 'grant'"),
        ("age,site,vip,grant\n1,a,no,yes\n200,a,no,no\n", "cases.csv, row 3, column 'age'"),
        ("age,site,vip,grant\n", "has a header but no rows"),
    ],
)
def test_a_table_that_does_not_fit_gets_a_clear_error_and_nothing_is_written(cli, cases, message):
    write(base_rules=BASE, cases_csv=cases)
    done = cli("revise", "base.rules", "cases.csv", "-o", "new.rules")
    assert (done.code, message in done.err, Path("new.rules").exists()) == (1, True, False), done.err


def test_a_correction_at_the_prompt_becomes_a_test_and_then_an_exception(cli, monkeypatch):
    write(base_rules=BASE + 'test "old": given age is 70, vip is no expect grant is yes\n')
    monkeypatch.setattr(sys, "stdin", io.StringIO("70\nvip = yes\nwrong grant is yes\nwrong grant is no\n"))
    told = cli("consult", "base.rules").err
    assert "That is what the rules give already." in told
    assert "neurules revise base.rules -o base-revised.rules" in told
    assert cli("test", "base.rules").code == 1
    assert "+ except if age > 60 and" in cli("revise", "base.rules", "-o", "new.rules").out
    assert (cli("test", "new.rules").code, cli("check", "new.rules").code) == (0, 0)
    assert neurules.load("new.rules").infer({"age": 90, "vip": False})["grant"]


def test_tests_that_cannot_hold_are_named(cli):
    tests = 'test "a": given age is 70 expect grant is yes\n'
    tests += 'test "b": given age is 70, vip is no expect grant is no\n'
    write(base_rules=BASE + tests + 'test "c": given age is 9 expect pay is 7\n')
    done = cli("revise", "base.rules", "-o", "new.rules")
    assert done.code == 1
    assert (
        "'b' (base.rules:8) cannot be made to hold. Its facts cannot be told from those of: 'a'." in done.out
    )
    assert "'c' (base.rules:9) cannot be made to hold." in done.out
    assert Path("new.rules").read_text() == Path("base.rules").read_text()


def test_a_members_exception_stands_in_its_list(cli):
    test = 'test "t": given person is 2, person.1.age is 40, person.2.age is 19 expect person.2.adult is no\n'
    write(base_rules=PEOPLE + test)
    assert cli("revise", "base.rules", "-o", "new.rules").code == 0
    assert "\n    except if age >= 18 and age <= 19 then adult is no\n" in Path("new.rules").read_text()


def test_diff_on_cases_gives_the_flips_their_rule_and_the_total(cli):
    write(old_rules=BASE, new_rules=BASE.replace("60", "58"), cases_csv=table())
    done = cli("diff", "old.rules", "new.rules", "cases.csv")
    assert (done.code, done.out) == (
        1,
        "grant:\n  no -> yes, through Old: 4 cases (rows 61, 62, 161, 162)\n"
        "pay: in all from $7,800.00 to $8,200.00 (+$400.00)\n"
        "  changes by +$400.00 in all, through Old: 4 cases (rows 61, 62, 161, 162)\n"
        "Results differ in 4 of 200 cases.\n",
    )
    found = json.loads(cli("diff", "old.rules", "new.rules", "cases.csv", "--format", "json").out)
    assert found["totals"] == [{"output": "pay", "before": 7800, "after": 8200, "change": 400}]
    assert cli("diff", "old.rules", "old.rules", "cases.csv").code == 0


def test_diff_without_cases_finds_a_needle_for_each_way(cli):
    added = "Rare: if age is 17 and site is c and vip is yes then grant is yes\n"
    write(old_rules=BASE, new_rules=BASE.replace("> 60", "> 61") + added)
    flips = json.loads(cli("diff", "old.rules", "new.rules", "--format", "json").out)["flips"]
    assert {(f["output"], f["from"], f["to"], f["through"], f["example"]["age"]) for f in flips} == {
        ("grant", "yes", "no", "Old", 61),
        ("grant", "no", "yes", "Rare", 17),
        ("pay", 100, 0, "Old", 61),
        ("pay", 0, 100, "Rare", 17),
    }


def test_diff_finds_one_price_among_many_and_a_limit_with_a_name(cli):
    rows = "".join(f"when c{n} then {n}\n" for n in range(2000))
    prices = f"input code: text\noutput price: number\ntable t: code gives price\n{rows}"
    named = prices + BASE.replace("60", "limit") + "let limit = 60\n"
    write(old_rules=named, new_rules=named.replace("then 1234", "then 9").replace("= 60", "= 59"))
    out = cli("diff", "old.rules", "new.rules").out
    assert "1234 -> 9, through t row 1235\n    For example: code is c1234\n" in out
    assert "no -> yes, through the formula of limit\n    For example: age is 60\n" in out


def test_diff_proves_that_rules_put_another_way_are_the_same(cli):
    other = BASE.replace(
        "Old: if age > 60 then grant is yes", "table t: age gives grant\nwhen >= 61 then yes"
    )
    write(old_rules=BASE, new_rules=other, more_rules=BASE.replace("a, b, c", "a, b, c, d"))
    assert cli("diff", "old.rules", "new.rules")[:2] == (
        0,
        "The results are the same for every case that has all its facts.\n",
    )
    assert cli("diff", "old.rules", "more.rules").out.startswith("The input site takes other values.")
    write(new_rules=BASE.replace("then 100", "then 50 + 50"))
    assert "not proved" in cli("diff", "old.rules", "new.rules").out


def test_diff_follows_a_members_rule_up_to_its_case(cli):
    write(old_rules=PEOPLE, new_rules=PEOPLE.replace("18", "16"), cases_csv="id\nx\ny\n")
    write(people_csv="id,age\nx,40\ny,16\ny,17\n")
    out = cli(
        "diff", "old.rules", "new.rules", "cases.csv", "--members", "person=people.csv", "--key", "id"
    ).out
    assert "no -> yes, through Adult: 2 members (row 3)" in out
    assert "changes by +2 in all, through Adult: 1 case (row 3)" in out
