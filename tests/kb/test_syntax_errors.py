import re

import pytest

import neurules
from neurules.kb.loading import parse_base

HEAD = """input colour: one of red, green
input a: number
input b: number
input wet: yes/no
input born: date
output go: yes/no
"""


def problems(text):
    with pytest.raises(neurules.RuleFileError) as caught:
        parse_base(text)
    return caught.value.problems


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("if colour = red then go is yes", "Write 'colour is red'"),
        ("if wet = yes then go is yes", "Write 'wet is yes'"),
        ("if colour is red then go = yes", "Write 'go is yes'"),
        ("if colour == red then go is yes", "Write 'is' for a value"),
        ("if colour is red go is yes", "Write 'then'"),
        ("if a > 3 go is yes", "Write 'then'"),
        ("if colour is red\nif a > 1 then go is no", "Write 'then'"),
        ("if colour is red", "Write 'then'"),
        ("(-1) if colour is red (2), wet is yes then go is yes", "The factor is missing"),
        ("(-1) if colour is red, wet is yes (1) then go is yes", "The factor is missing"),
        ("score s: colour is red (1), wet is yes", "The factor is missing"),
        ("if colour is red (2) then go is yes", "opens with its bias"),
        ("let c = a-b", "write 'a - b'"),
        ("if a-1 > 2 then go is yes", "write 'a - 1'"),
        ('title "Traffic', 'End it with "'),
        ("title \u201cTraffic\u201d", "Write a straight double quote"),
        ("if colour is 'red' then go is yes", "straight double quotes"),
        ("title Traffic", "in double quotes"),
        ("if colour is not red then go is yes", "Write 'isnot'"),
        ("if wet then go is yes", "Write 'wet is yes'"),
        ("if wet is yes then go", "write 'go is ...'"),
        ("if 1 < a < 5 then go is yes", "write '1 < x and x < 5'"),
        ("if a > 1 and < 5 then go is yes", "Repeat the variable"),
        ("if a > 38,5 then go is yes", "with a point"),
        ("if a > 38 kg then go is yes", "Leave units out"),
        ("if a => 3 then go is yes", "Write '>='"),
        ("if a is > 3 then go is yes", "Leave out 'is'"),
        ("if colour is in (red, green) then go is yes", "Leave out 'is'"),
        ("if a > 1 && b > 1 then go is yes", "Write 'and'"),
        ("if a > 1, b > 1 or wet is yes then go is yes", "needs parentheses"),
        ("if (a > 1 or b > 1 then go is yes", "Write ')'"),
        ("IF a > 1 then go is yes", "write 'if'"),
        ("if a > 1 THEN go is yes", "write 'then'"),
        ("if a > 1 thn go is yes", "'then'"),
        ("if a > 1 then go is yes else go is no", "'default'"),
        ("if a > 1 then go is yes;", "take out the ';'"),
        ("if colour is dark red then go is yes", "in double quotes"),
        ("inptu c: yes/no", "Did you mean 'input'?"),
        ("input c yes/no", "Write a colon"),
        ("input c: boolean", "write 'yes/no'"),
        ("input c: one of x y", "a comma between values"),
        ("input c: one of known, unknown", 'write it in quotes: "unknown"'),
        ("input c: yes/no default no", "An input has no default"),
        ("let c = max (a, b)", "write 'max('"),
        ("let c = today - born", "or days(a, b)"),
        ("if born > 2026-02-31 then go is yes", "not a day in the calendar"),
        ("if born > 18 then go is yes", "years(a, b)"),
        ("if colour is gren then go is yes", "Did you mean 'green'?"),
        ("if color is red then go is yes", "Did you mean 'colour'?"),
        ("if a > 1 then wet is yes", "Declare it as 'derived'"),
        ("if go is unknown then go is no", "tests inputs only"),
        ("table t: a gives go when 1..5 then yes", "Say which ends"),
        ("table t: a, b gives go when < 1 then yes", "needs 2"),
        ('test "t": given a = 1 expect go is yes', "write 'a is ...'"),
        ("// a note", "a comment with #"),
    ],
)
def test_an_error_says_what_to_write_instead(line, advice):
    first = problems(HEAD + line)[0]
    assert advice in first.message
    assert first.place.line in (7, 7 + line.count("\n"))
    assert not re.search(
        r"\b(NAME|VALUE|STRING|NUMBER|LPAR|RPAR|COMMA|FACTOR|LABEL|Token)\b|\$END|__", first.message
    )


def test_an_error_shows_its_file_line_column_and_text():
    with pytest.raises(neurules.NeurulesError) as caught:
        neurules.loads(HEAD + "if a > 1 and colr is red then go is yes", "rules/traffic.rules")
    assert str(caught.value).splitlines() == [
        "rules/traffic.rules:7:14: 'colr' is not declared. Did you mean 'colour'?",
        "    if a > 1 and colr is red then go is yes",
        "                 ^^^^",
    ]


def test_all_faults_are_reported_together_and_once_each():
    found = problems(
        HEAD
        + "input size one of big, small\n"
        + "if size is big then go is yes\n"
        + "if a > then go is yes\n"
        + "if c > 1 and c < 5 then go is no\n"
        + "R9: if colour is blue\n   then go is no\n"
        + "input a: date"
    )
    assert [(p.place.line, p.kind) for p in found] == [
        (7, "syntax"),
        (9, "syntax"),
        (10, "undeclared"),
        (11, "undeclared"),
        (13, "duplicate"),
    ]


def test_a_cycle_names_its_loop():
    (found,) = problems(HEAD + "derived x: yes/no\nif go is yes then x is yes\nif x is yes then go is no")
    assert "'go' needs 'x', which needs 'go'" in found.message
    assert found.place.line == 9


def test_cycles_are_judged_for_each_value_of_an_any_of():
    text = "input a: yes/no output t: any of p, q\nif a is yes then t is p\nif t is p then t is q\n"
    assert neurules.loads(text).infer({"a": True})["t"] == {"p", "q"}
    assert "'t is p' needs 't is q'" in problems(text + "if t is q then t is p")[0].message


@pytest.mark.parametrize(
    "condition", ["(" * 500 + "a > 1" + ")" * 500, "not " * 500 + "a > 1", "- " * 500 + "a > 1"]
)
def test_deep_nesting_is_refused(condition):
    assert "nested more than" in problems(f"{HEAD}if {condition} then go is yes")[0].message


@pytest.mark.parametrize("number", ["1e999", "1e-99999999999", "1" * 100])
def test_outsize_numbers_are_refused(number):
    assert "at most" in problems(f"{HEAD}if a > {number} then go is yes")[0].message
