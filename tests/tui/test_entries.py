"""Typed answers, what would change a result, and reports."""

import datetime
import json

import pytest
from markdown_it import MarkdownIt

import neurules
from neurules.engine.checks.casetests import run_tests
from neurules.engine.consulting.as_test import as_test
from neurules.kb.errors import FactError
from neurules.kb.spelling import quoted
from neurules.reports import as_json, as_markdown
from neurules.tui.consultation.entries import read_entry
from tests.random_bases import TODAY, flat, made_from

DAY = datetime.date(2026, 3, 1)


def typed(declared, text):
    talk = neurules.loads(f"input x: {declared}").consult(today=DAY)
    return read_entry(talk.reopen("x"), text, DAY)


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        ("one of a, pre-school", " Pre School ", "pre-school"),
        ("one of a, b", "2", "b"),
        ("one of 2, 4, more", "2", "2"),
        ('one of a, "unknown"', "unknown", "unknown"),
        ("one of n, y", "yes", "y"),
        ("one of a, b", "I don\N{RIGHT SINGLE QUOTATION MARK}t know", None),
        ("yes/no", "2", False),
        ("yes/no", "Y", True),
        ("number", "?", None),
        ('number unit "kg"', "70,5 KG", 70.5),
        ("number", "1,234,567.5", 1234567.5),
        ("number", "0,125", 0.125),
        ("date", "yesterday", datetime.date(2026, 2, 28)),
        ("any of a, b, c", "1 and c?", {"a": True, "b": False, "c": None}),
        ("any of a, b", "none", {"a": False, "b": False}),
        ("any of a, none", "none", {"a": False, "none": True}),
        ('any of "a, b", c', "a, b", {"a, b": True, "c": False}),
    ],
)
def test_an_entry_is_read_as_it_was_meant(declared, text, value):
    assert typed(declared, text) == value


@pytest.mark.parametrize(
    ("declared", "text", "message"),
    [
        ("one of 2, 4, more", "1", "one of 2, 4, more"),
        ("one of normal, low", "no", "one of normal, low"),
        ("number", "1,234", "may be 1234 or 1.234"),
        ("whole number 0..9", "2.5", "whole number from 0 to 9"),
        ("date", "03/04/2026", "year-month-day"),
        ("any of cough, rash", "cogh", "Did you mean 'cough'"),
        ("any of cough, rash", ",", "or type none"),
    ],
)
def test_a_doubtful_entry_is_refused(declared, text, message):
    with pytest.raises(FactError, match=message):
        typed(declared, text)


@pytest.mark.parametrize(
    ("declared", "condition", "given", "change"),
    [
        ("number", "x > 7", 3, "rose above 7"),
        ("number", "x >= 7", 3, "rose to 7"),
        ("number", "x >= 0", 3, "fell below 0"),
        ("number", "x = 7.25", 3, "rose to 7.25"),
        ("whole number 0..99", "x > 64", 30, "rose to 65"),
        ('number 0.. unit "kg"', "x / (1.75 * 1.75) >= 25", 70, "rose to 76.5625 kg"),
        ("number 0..", "x * 3 > 10", 1, "rose to 3.334"),
        ("date", "days(x, today) > 7", datetime.date(2026, 2, 27), "were as early as 2026-02-21"),
        ("one of a, b, c", "x isnot a", "a", "were b or c"),
        ("any of a, b", "x is b", {"a": True, "b": False}, "included b"),
    ],
)
def test_the_nearest_change_is_found(declared, condition, given, change):
    system = neurules.loads(f"input x: {declared} output y: yes/no default no if {condition} then y is yes")
    other = "no" if system.infer({"x": given}, today=DAY)["y"] else "yes"
    found = system.infer({"x": given}, today=DAY).what_if("y").children
    assert [line.text for line in found] == [f"If x {change}, y would be {other} (certain)"]


def test_the_answers_that_would_settle_a_result_are_named():
    system = neurules.loads(
        "input a: yes/no input b: yes/no output y: yes/no default no if a is yes and b is yes then y is yes"
    )
    assert str(system.infer({}).what_if().children[0]).splitlines() == [
        "To settle it, find out a, b",
        "  If a were no, y would be no (certain)",
        "  If b were no, y would be no (certain)",
    ]
    assert "settle" not in str(system.infer({"a": False}).what_if())


@pytest.mark.parametrize("seed", range(60))
def test_any_consultation_resumes_and_exports_a_test_that_passes(seed):
    base = made_from(seed)
    system, facts = neurules.loads(base.text), base.case(unknown=0.3)
    talk = system.consult(today=TODAY)
    while question := talk.next_question():
        said = flat(facts).get(question.variable)
        talk.reply(question, {v: said.get(v) for v in question.choices} if type(said) is dict else said)
    resumed = system.resume(talk.to_json())
    assert json.loads(json.dumps(resumed.view().to_dict())) == talk.view().to_dict()
    assert (resumed.answers, resumed.next_question()) == (talk.answers, None)
    (outcome,) = run_tests(neurules.loads(f"{base.text}\n{as_test(talk)}")).outcomes
    assert not outcome.failures
    assert json.loads(as_json(talk, "random.rules"))["missing"] == talk.result.missing


@pytest.mark.parametrize(
    "text",
    [
        "<b>x</b> &amp; `y`",
        "*a* _b_ ~~c~~ | d \\",
        "![p](http://example.com/p.png)",
        "# one",
        "1. two",
        "- three",
    ],
)
def test_authors_text_stays_text_in_markdown(text):
    odd = quoted(text)
    system = neurules.loads(
        f"title {odd} input x: one of {odd} ask {odd} "
        f"output y: yes/no advice yes {odd} if x is {odd} then y is yes"
    )
    talk = system.consult(today=DAY)
    talk.answer("x", text)
    blocks = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(as_markdown(talk, "case.rules"))
    )
    inlines = [block.children for block in blocks if block.type == "inline"]
    assert {token.type for inline in inlines for token in inline} == {"text", "strong_open", "strong_close"}
    assert ["".join(token.content for token in inline) for inline in inlines].count(text) == 4
