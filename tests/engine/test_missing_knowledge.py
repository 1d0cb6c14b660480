"""What is not listed, does not apply, is not concluded or is not known never passes for something else."""

import datetime
import unicodedata

import pandas as pd
import pytest

import neurules
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults
from tests.engine.test_meaning import outcome

VISA = """input country: one of uk, france open
output y: one of not-needed, needed default needed
if country in (uk, france) then y is not-needed """


def questions(system, **facts):
    talk, asked = system.consult(), []
    while question := talk.next_question():
        asked.append(question.variable)
        talk.answer(question.variable, facts.get(question.variable))
    return asked


def failures(text):
    return [str(failure) for test in run_tests(neurules.loads(text)).outcomes for failure in test.failures]


def test_an_unlisted_value_is_known_and_is_none_of_the_listed_ones():
    assert outcome(VISA, country="brazil") == ("needed", "certain")
    assert outcome(VISA, "country", country="brazil") == ("brazil", "certain")
    assert outcome(VISA.replace("in (uk, france)", "isnot uk"), country="brazil") == ("not-needed", "certain")
    assert outcome(VISA.replace("in (uk, france)", "is unknown"), country="brazil") == ("needed", "certain")
    assert not failures(VISA + 'test "t": given country is brazil expect y is needed (certain)')


def test_another_spelling_of_a_listed_value_is_not_taken_for_an_unlisted_one():
    for spelling in (" UK", "uk.", "uk\u200b"):
        assert outcome(VISA, country=spelling) == ("not-needed", "certain")
    assert outcome(VISA, country="N/A") == (None, "unknown")


def test_an_unknown_open_input_may_be_unlisted_and_the_question_offers_that():
    assert outcome(VISA) == (None, "unknown")
    talk = neurules.loads(VISA).consult()
    assert talk.next_question().choices == ("uk", "france", "something else")
    talk.answer("country", "something else")
    assert (talk.result["y"], talk.result.status("y")) == ("needed", "certain")


def test_a_catch_all_row_takes_unlisted_values_and_without_it_there_is_a_gap():
    text = "input c: one of uk, fr open output y: number table t: c gives y when uk then 5 when fr then 7 "
    assert outcome(text + "else when * then 20", c="brazil") == (20, "certain")
    assert not find_faults(neurules.loads(text + "else when * then 20"))
    assert [found.case for found in find_faults(neurules.loads(text))] == [{"c": "something else"}]


@pytest.mark.parametrize(
    ("a", "b", "same"), [("peru", "peru", True), ("peru", "chile", False), ("cuba", "cuba", True)]
)
def test_unlisted_values_are_compared_by_their_text(a, b, same):
    text = "input a: one of uk, fr open input b: one of uk, cuba open output y: yes/no default no "
    assert outcome(text + "if a = b then y is yes", a=a, b=b) == (same, "certain")


COUGH = """input days: whole number 0..365 only if cough is yes
input cough: yes/no input limit: number
output y: yes/no default no output z: yes/no default no
if days > 14 then y is yes if days < limit then z is yes """


def test_an_input_that_does_not_apply_has_no_value_and_fails_every_comparison():
    assert outcome(COUGH, "days", cough=False, days=20) == (None, "none")
    assert outcome(COUGH, cough=False, days=20) == (False, "certain")
    assert outcome(COUGH, "z", cough=False) == (False, "certain")
    assert outcome(COUGH, cough=True, days=20) == (True, "certain")
    assert outcome(COUGH.replace("cough is yes", "cough is yes default 30"), cough=False) == (True, "certain")


def test_while_its_condition_is_undecided_so_is_the_input_and_it_is_not_asked():
    system = neurules.loads(COUGH.partition("if days < limit")[0])
    assert outcome(COUGH, days=3) == (None, "unknown")
    assert questions(system, cough=True, days=3) == ["cough", "days"]
    assert questions(system, cough=False) == questions(system) == ["cough"]


def test_a_fact_for_what_does_not_apply_is_reported():
    system = neurules.loads(COUGH)
    cases = [{"cough": False, "days": 20}, {"cough": True, "days": 20}, {"cough": False}]
    assert [system.infer(facts).ignored for facts in cases] == [{"days": 20}, {}, {}]
    assert system.infer_batch(cases).ignored == {"days": 1}
    assert "What was given, 20, is ignored" in str(system.infer(cases[0]).how("y"))


BOXES = """input ships: yes/no input kg: number 1..50 output y: number only if ships is yes
table packing: ships, kg gives y when yes, [1, 10) then 1 when yes, [10, 30) then 2 """


def test_gaps_are_looked_for_only_where_a_variable_applies():
    assert [found.case for found in find_faults(neurules.loads(BOXES))] == [{"ships": "yes", "kg": 30}]
    assert not find_faults(neurules.loads(BOXES + "when yes, >= 30 then 3"))
    (dead,) = find_faults(neurules.loads(BOXES + "when yes, >= 30 then 3 when no, * then 0"))
    assert "'y' does not apply" in dead.message
    assert outcome(BOXES, ships=False) == (None, "none")


def test_a_variable_cannot_apply_because_of_itself():
    with pytest.raises(neurules.RuleFileError, match="cycle"):
        neurules.loads("input a: number only if b > 1 let b = a + 1")


DOSE = """input kg: number input limit: number derived dose: number output y: yes/no default yes
if kg < 40 then dose = 20 * kg if TEST then y is no"""


@pytest.mark.parametrize(
    "test", ["dose > 500", "not dose <= 500", "dose > limit", "dose is 5", "dose isnot 5", "dose + 1 != 0"]
)
def test_no_comparison_of_a_hole_is_decided_and_the_explanation_names_it(test):
    text = DOSE.replace("TEST", test)
    assert outcome(text, kg=50, limit=500) == (None, "unknown")
    assert outcome(text, "dose", kg=50) == (None, "none")
    assert "a hole in dose" in str(neurules.loads(text).infer({"kg": 50, "limit": 500}).how("y"))


PRICE = """input size: one of small, large input kg: number input rush: yes/no output y: number
derived big: yes/no default no if size is large then big is yes
if size is small then y is 5 RULE if size is unknown then y is 10"""


@pytest.mark.parametrize(
    ("rule", "facts", "right"),
    [
        ("if size is large then y is 20", {}, (10, "provisional")),
        ("if big is yes then y is 20", {}, (10, "provisional")),
        ("if size is large and rush is yes then y is 20", {"rush": True}, (10, "provisional")),
        ("(-1) if size is large (2), rush is yes (1) then y is 20", {"rush": True}, (10, "provisional")),
        ("if size is large and rush is yes then y is 20", {}, (None, "unknown")),
        ("if 1 / kg > 1 then y is 20", {"kg": 0}, (None, "unknown")),
        ("if rush is yes then y is 20", {"rush": True}, (20, "provisional")),
    ],
)
def test_a_rule_for_dont_know_overrules_those_that_wait_for_that_input_alone(rule, facts, right):
    assert outcome(PRICE.replace("RULE", rule), **facts) == right


LOAN = """input debt: number input income: number input old: yes/no
output y: one of refuse, approve default approve
let ratio = debt / income
derived high: yes/no default no if old is yes and ratio > 0.4 then high is yes
derived cap: number if income > 0 then cap is 9
(-1) if TEST (2) then y is refuse"""


@pytest.mark.parametrize("test", ["debt / income > 0.4", "ratio > 0.4", "high is yes", "cap > 1"])
def test_an_estimate_stands_in_for_a_missing_input_and_never_for_a_fault(test):
    text = LOAN.replace("TEST", test)
    assert outcome(text, debt=50_000, income=0, old=True) == (None, "unknown")
    assert outcome(text, income=0, old=True) == (None, "unknown")
    if test != "cap > 1":
        assert outcome(text, debt=50_000, old=True) == ("approve", "provisional")


ROUTE = """input member: yes/no input urgent: yes/no output y: one of refuse, fast, slow default slow
A: if member is no then y is refuse because "Not a member."
B: else if urgent is yes then y is fast because "It is urgent." """


def test_a_rule_has_fired_and_gives_its_reason_only_where_it_gave_the_value():
    system = neurules.loads(ROUTE)
    waiting, settled = system.infer({"urgent": True}), system.infer({"urgent": True, "member": True})
    assert (waiting.fired_rules(), [rule.name for rule in settled.fired_rules()]) == ([], ["B"])
    assert "Because" not in str(waiting.how("y")) + str(settled.why_not("y", "refuse"))
    assert "Because: It is urgent." in str(settled.how("y"))


def test_a_test_can_give_none_of_the_values():
    text = "input sign: any of a, b output y: yes/no default yes if sign in (a, b) then y is no "
    assert not failures(text + 'test "t": given sign is none expect y is yes (certain)')
    with pytest.raises(neurules.RuleFileError, match="as none, and with a value"):
        neurules.loads(text + 'test "t": given sign is none, sign is a expect y is no')


@pytest.mark.parametrize("in_rules", ["NFC", "NFD"])
@pytest.mark.parametrize("in_facts", ["NFC", "NFD"])
def test_composed_and_decomposed_accents_are_the_same_text(in_rules, in_facts):
    text = """input région: one of "Île", sud open input maux: any of fièvre, toux
    output reçu: one of été, b default b
    if région is "Île" and maux is fièvre then reçu is été"""
    system = neurules.loads(unicodedata.normalize(in_rules, text))
    key, island, fever, name = (
        unicodedata.normalize(in_facts, w) for w in ("région", "Île", "fièvre", "reçu")
    )
    facts = {key: island, "maux": fever}
    for result in (
        system.infer(facts),
        system.consult(facts).result,
        system.infer({key: island, fever: True}),
    ):
        assert (result[name], result.status(name), result.unlisted) == ("été", "certain", {})
    for table in ([facts], pd.DataFrame([facts])):
        assert list(system.infer_batch(table)[name]) == ["été"]


def test_a_value_that_was_listed_in_both_forms_still_loads():
    assert neurules.loads("input a: one of \u00e9, e\u0301, b").inputs["a"].choices == ("é", "b")


@pytest.mark.parametrize("kind", ["number", "whole number"])
@pytest.mark.parametrize("account", [12345678901234567, "12345678901234567", -(2**53) - 1])
def test_a_whole_number_too_long_to_hold_is_refused(kind, account):
    system = neurules.loads(
        f"input a: {kind} output y: yes/no default no if a < 99999999999999999999 then y is yes"
    )
    columns = [[account], [account, None], [account, 1.0], pd.array([int(account), None], dtype="Int64")]
    for call in (
        lambda: system.infer({"a": account}),
        *(lambda c=c: system.infer_batch({"a": c}) for c in columns),
    ):
        with pytest.raises(neurules.FactError, match="declare its variable 'text'"):
            call()
    assert system.infer({"a": 2**53 - 1})["a"] == 2**53 - 1
    with pytest.raises(neurules.RuleFileError, match="declare its variable 'text'"):
        neurules.loads(f"input a: {kind} output y: yes/no if a = {account} then y is yes")


def test_a_large_round_number_is_not_too_long():
    assert outcome("input a: number output let y = a / 1e20", a=3 * 10**20) == (3, "certain")


def test_a_date_can_apply_only_sometimes():
    text = (
        "input a: yes/no input d: date only if a is yes default 2020-01-01 output let y = max(d, 2010-01-01)"
    )
    assert outcome(text, a=False, d="2030-01-01") == (datetime.date(2020, 1, 1), "certain")
