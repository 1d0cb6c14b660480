"""Functions, dates, texts, choices and authors' functions, on every path."""

import time
from datetime import date

import polars as pl
import pytest

import neurules
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults
from neurules.kb.errors import Source
from neurules.kb.syntax.formatter import format_source

INPUTS = """
input a: number  input b: number  input n: whole number 0..9  input d: date  input t: text
input kind: one of single, couple
"""
TODAY = date(2026, 3, 31)


def outcome(text, facts, name="y"):
    """The value and status, on which one call, a frame and a consultation must agree."""
    system = neurules.loads(INPUTS + text)
    result, *_, warmed_up = (system.infer(facts, today=TODAY) for _ in range(10))
    assert repr(warmed_up) == repr(result)
    columns = {key: [facts.get(key)] * 300 for key in system.inputs if key != "today"}
    batch = system.infer_batch(columns, today=TODAY)
    talk = system.consult(today=TODAY)
    while question := talk.next_question():
        talk.answer(question.variable, facts.get(question.variable))
    assert (batch[name][7], batch.status(name)[7]) == (result[name], result.status(name))
    assert talk.result == result
    assert neurules.loads(format_source(Source("", INPUTS + text))) == system
    return result[name], result.status(name)


def value(formula, **facts):
    return outcome(f"output let y = {formula}", facts)[0]


def truth(condition, **facts):
    return outcome(f"output y: yes/no default no  if {condition} then y is yes", facts)[0]


def refusal(text):
    with pytest.raises(neurules.RuleFileError) as caught:
        neurules.loads(INPUTS + text)
    return caught.value.problems[0].message


def test_a_loan_instalment_is_one_line():
    text = """function instalment(amount, rate, term) = amount * rate / 12 / (1 - (1 + rate / 12) ^ -term)
    output let y = round(instalment(a, b, 360), 2) unit "€" because "Clause 4." """
    assert outcome(text, {"a": 600_000, "b": 0.0375}) == (2778.69, "certain")
    how = str(neurules.loads(INPUTS + text).infer({"a": 600_000, "b": 0.0375}).how("y"))
    assert all(words in how for words in ("€2,778.69", "Because: Clause 4.", "function instalment(amount"))


@pytest.mark.parametrize(
    ("formula", "a", "expected"),
    [
        ("floor(a)", -1.5, -2),
        ("ceil(a)", 1.01, 2),
        ("ceil(a * 100)", 1.1, 110),
        ("floor(a, 2)", 4.35, 4.35),
        ("ceil(a, -2)", 101, 200),
        ("mod(a, 3)", -1, 2),
        ("mod(a, -3)", 1, -2),
        ("mod(a, 0.1)", 0.3, 0),
        ("mod(1, a)", 0, None),
        ("-a ^ 2", 3, -9),
        ("-2 ^ a", 2, -4),
        ("(-2) ^ a", 3, -8),
        ("1 -2 ^ a", 2, -3),
        ("2 ^ a ^ 2", 3, 512),
        ("(2 ^ a) ^ 2", 3, 64),
        ("2 * a ^ -1 * 3", 4, 1.5),
        ("a ^ (1 / 3)", 8, 2),
        ("a ^ 0.5", -4, None),
        ("a ^ -1", 0, None),
        ("a ^ 0", 0, 1),
        ("sqrt(a)", 1.21, 1.1),
        ("sqrt(a)", 2, 1.414213562373),
        ("sqrt(a)", -1, None),
        ("floor(sqrt(a) * sqrt(a))", 3, 3),
        ("floor(ln(a) / ln(10))", 1000, 3),
        ("ceil(ln(exp(a)))", 7, 7),
        ("ln(a)", 0, None),
        ("exp(a)", 1, 2.718281828459),
        ("1 / (1 + exp(-a))", 1e6, 1),
    ],
)
def test_number_functions(formula, a, expected):
    assert value(formula, a=a) == expected


@pytest.mark.parametrize(
    "formula", ["exp(a)", "9 ^ a", "a ^ a ^ a", "1.0000001 ^ (a * a)", "9 ^ 9 ^ 9 ^ 9 + a"]
)
def test_an_overflow_is_unknown_at_once(formula):
    start = time.process_time()
    assert outcome(f"output let y = {formula}", {"a": 1e9}) == (None, "unknown")
    assert time.process_time() - start < 5


def test_a_chain_of_squares_does_not_fill_the_memory():
    lets = "\n".join(f"let s{n + 1} = s{n} * s{n}" for n in range(60))
    assert outcome(f"let s0 = a\n{lets}\noutput let y = s60", {"a": 1.5}) == (None, "unknown")
    assert outcome(f"let s0 = a\n{lets}\noutput let y = round(s60, 2)", {"a": 0.3}) == (0, "certain")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("(n - 4) ^ 2 > 0", None),
        ("(n - 4) ^ 2 <= 25", True),
        ("mod(n, 7) <= 2", None),
        ("mod(n, 7) <= 7", True),
        ("weekday(add-days(2026-03-30, n)) <= 3", None),
        ("day(add-days(2026-03-30, n)) <= 30", None),
        ("add-days(2026-03-30, n) < 2026-04-09", True),
        ("add-days(2026-03-30, n / 3) < 2027-01-01", None),
        ("sqrt(n - 1) >= 0", None),
        ("exp(a) > 0", None),
        ("1 / (n - 4) < 9", None),
    ],
)
def test_functions_are_sound_on_ranges(condition, expected):
    assert truth(condition) is expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("add-days(d, 30)", date(2024, 3, 1)),
        ("add-months(d, 1)", date(2024, 2, 29)),
        ("add-months(d, -2)", date(2023, 11, 30)),
        ("add-years(add-months(d, 1), 1)", date(2025, 2, 28)),
        ("add-years(d, 8000)", None),
        ("add-days(d, 0.5)", None),
        ("year(d) * 10000 + month(d) * 100 + day(d)", 20240131),
        ("weekday(d)", 3),
        ("weekday(add-days(d, 4))", 7),
        ("max(d, today)", TODAY),
    ],
)
def test_date_functions(formula, expected):
    assert value(formula, d=date(2024, 1, 31)) == expected


def test_rules_conclude_a_date():
    text = """output y: date default 2030-01-01  if kind is single then y = add-days(d, 1)
    test "t": given kind is single, d is 2026-01-31 expect y is 2026-02-01"""
    assert outcome(text, {"kind": "couple"}) == (date(2030, 1, 1), "certain")
    system = neurules.loads(INPUTS + text)
    assert not run_tests(system).outcomes[0].failures
    result = system.infer({"d": "2026-01-31"})
    assert result.interval("y") == (date(2026, 2, 1), date(2030, 1, 1))
    assert system.infer({"kind": "couple"}).to_dict()["y"]["value"] == "2030-01-01"


def test_a_range_of_dates_may_end_today():
    system = neurules.loads("input born: date 1900-01-01..today  output let age = year(born)")
    assert system.infer({"born": TODAY}, today=TODAY)["age"] == 2026
    talk = system.consult(today=TODAY)
    for born in ("2026-04-01", "1899-12-31"):
        with pytest.raises(neurules.FactError, match=f"'born' cannot be '?{born}"):
            system.infer({"born": born}, today=TODAY)
        with pytest.raises(neurules.FactError, match="Row 1"):
            system.infer_batch({"born": [None, born]}, today=TODAY)
        with pytest.raises(neurules.FactError):
            talk.answer("born", born)
    assert (talk.answers, talk.undo()) == ({}, None)


@pytest.mark.parametrize(
    ("condition", "t", "expected"),
    [
        ('starts-with(t, "E11") or t in ("E10", "E13")', "E11.9", True),
        ('starts-with(t, "E11") or t in ("E10", "E13")', "e11", False),
        ('ends-with(t, "é")', "cafe\u0301", True),
        ('contains(t, "1 2")', "01 23", True),
        ('t = "007"', "7", False),
        ("t is 12345678901234567890", 12345678901234567890, True),
        ('not contains(t, "x")', None, None),
        ('t is x or t != "x"', None, True),
        ("t = kind", "single", True),
    ],
)
def test_tests_of_text(condition, t, expected):
    assert truth(condition, t=t, kind="single") is expected


@pytest.mark.parametrize("name", ["007", "=1+1", "李 🙂", "1e5", "x" * 100_000])
def test_text_stays_text(name):
    assert value('"Dear " + t', t=name) == "Dear " + name
    frame = neurules.loads(INPUTS + "output let y = t").infer_batch([{"t": name}, {}]).to_polars()
    assert (frame["y"].dtype, frame["y"].to_list()) == (pl.String, [name, None])


def test_a_quoted_name_stays_the_variable_and_check_says_so():
    text = 'input "first name": text  output let y = "t" + "first name" + "u"'
    assert outcome(text, {"t": "a", "first name": "b"}) == ("abu", "certain")
    (finding,) = find_faults(neurules.loads(INPUTS + text))
    assert (finding.kind, finding.place.excerpt().count("^")) == ("clash", 3)


def test_check_gives_real_texts_as_examples():
    text = 'output y: yes/no  if starts-with(t, "E1") then y is yes  if t is E11 or t is F then y is no'
    system = neurules.loads(INPUTS + text)
    cases = {finding.kind: finding.case for finding in find_faults(system)}
    assert cases["overlap"] == {"t": "E11"}
    assert system.infer(cases["gap"]).status("y") == "none"


def test_a_choice_is_the_range_of_both_while_it_is_undecided():
    allowance = "(if a >= 67 then 1250 else if a >= 18 then 1000 else 500)"
    assert [value(allowance, a=a) for a in (70, 20, 3, None)] == [1250, 1000, 500, None]
    assert truth(f"{allowance} >= 500") is True
    assert value("(if b = 0 then 0 else a / b)", b=0) == 0
    assert outcome("output let y = (if a is unknown then 0 else a)", {}) == (0, "provisional")


def test_a_function_can_test_its_parameters_and_read_variables():
    text = """function rate(k, x) = (if k is single then x else 2 * x) + b
    function twice(b) = rate(kind, b) + rate("single", b)
    output let y = twice(twice(a))"""
    assert outcome(text, {"kind": "couple", "a": 1, "b": 100})[0] == 3 * 203 + 200


def test_a_table_gives_formulas():
    text = """output y: number  table bands: a gives y
    when <= 3000 then = 0.25 * a
    when > 3000 then = 750 + 0.375 * (a - 3000)"""
    assert [outcome(text, {"a": a})[0] for a in (1000, 4000)] == [250, 1125]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("function f(x) = g(x)  function g(x) = f(x)", "cannot call itself: f() calls g(), which calls f()"),
        ("function f(x) = x  let y = f(1, 2)", "f() takes 1 value: x"),
        ("function max(x) = x", "built in"),
        ("function f(x) = x + z", "'z' is not declared"),
        ("function f(x) = x * 2  let y = f(d)", "Dates take no arithmetic"),
        (
            "function f0(x) = x + x" + "".join(f" function f{n + 1}(x) = f{n}(f{n}(x))" for n in range(30)),
            "too long",
        ),
        ("let y = if a > 1 then 2 else 3", "stands in brackets"),
        ("let y = (if a > 1 then 2)", "needs its 'else'"),
        ('let y = (if a > 1 then 2 else "many")', "A number cannot stand in one choice with a text"),
        ("output y: number  table x: a gives y  when > 1 then 2 * a", "write 'then = 2 ...'"),
        ('output y: yes/no  if t contains "x" then y is yes', "function of two texts"),
        ("output y: yes/no  if starts-with(t, E11) then y is yes", 'goes in quotes: "E11"'),
        ("let y = a ** 2", "Write '^'"),
        ('let y = "n: " + a', "two numbers, or two texts"),
        ('let y = "kindd" * 2', "Did you mean 'kind'?"),
        ('let y = contains(t, "a")', "is a condition"),
        ('output y: yes/no  if t > "x" then y is yes', "no order"),
        ('let y = t + "a"', '"a" is the variable of that name'),
        ("input e: date 2026-02-01..2026-01-01", "No date fits"),
        ("input e: date 1900..today", "a date or 'today'"),
    ],
)
def test_a_fault_is_explained(text, words):
    assert words in refusal(text)


def test_the_hints_for_passing_on_a_named_value_work_when_followed():
    for conclusion in ("y = kind", "y is kind"):
        assert "declare 'y' as 'text' and write 'y = kind'" in refusal(
            f"output y: one of single, couple  if a > 1 then {conclusion}"
        )
    assert outcome("output y: text  if a > 1 then y = kind", {"a": 2, "kind": "couple"})[0] == "couple"


def test_the_new_keywords_are_still_names():
    text = """input if: number  input text: number  input function: number  input unit: number
    output let y = (if + 1) * text + function + unit  because: if (if > 1) then z is yes  output z: yes/no"""
    assert outcome(text, {"if": 2, "text": 3, "function": 4, "unit": 5})[0] == 18
