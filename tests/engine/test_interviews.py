"""The order of questions, and the words that a person reads."""

import json

import pytest

import neurules
from neurules.bundled import examples
from neurules.engine.checks.casetests import facts_of
from neurules.engine.checks.findings import find_faults
from neurules.kb.statements import CaseTest


def asked(text, facts):
    talk, questions = neurules.loads(text).consult(), []
    while question := talk.next_question():
        questions.append(question)
        talk.answer(question.variable, facts.get(question.variable))
    return questions


def order(text, **facts):
    return [question.variable for question in asked(text, facts)]


COUGH = """
input cough: yes/no {}  input days: whole number 0..99 {}
output a: yes/no default no  output b: yes/no default no  derived ill: yes/no default no
if cough is yes then ill is yes
if ill is yes and days > 14 then a is yes
if days > 30 and days < 32 and cough is yes then b is yes
"""


def test_a_follow_up_waits_for_its_gate_with_no_annotation():
    assert order(COUGH.format("", ""), cough=False) == ["cough"]
    assert order(COUGH.format("", ""), cough=True, days=20) == ["cough", "days"]
    assert order(COUGH.format("", ""), days=20) == ["cough", "days"]


def test_first_and_cost_overrule_a_gate_and_a_later_input_is_none():
    assert order(COUGH.format("", "first"))[0] == order(COUGH.format("cost 5", ""))[0] == "days"
    rules = (
        "output y: yes/no default no if rare is a and cough is yes then y is yes if rare is b then y is yes"
    )
    assert order(f"input cough: yes/no input rare: one of a, b, c {rules}")[0] == "rare"


def test_a_formula_waits_for_the_rule_that_chooses_it():
    text = """input a: number input b: number input works: yes/no input wages: number
        derived earned: number default 0  if works is yes then earned = wages
        output let y = earned + a + b"""
    assert "wages" not in order(text, works=False)
    assert (found := order(text, works=True)).index("works") < found.index("wages")


FORM = """
section "Child" input age: number  input unused: number
section "Cough" input cough: yes/no  input days: number only if cough is yes
section "Fever" input fever: number first
output let y = age + fever + (if days > 3 then 1 else 0)
"""


def test_sections_are_asked_in_order_passing_over_what_is_not_needed():
    questions = asked(FORM, {"age": 1, "cough": True, "days": 4, "fever": 38})
    assert [(q.section, q.variable) for q in questions] == [
        ("Child", "age"),
        ("Cough", "cough"),
        ("Cough", "days"),
        ("Fever", "fever"),
    ]
    view = neurules.loads(FORM).consult({"age": 1}).view()
    assert (view.section, view.how_far) == ("Cough (2 of 3)", "Question 2 · up to 2 more")


POLICY = neurules.loads("""
input who: text ask "Your name?"
input kind: one of w, s label "Work" label w "In work" label s "Self-employed"
    ask "What does {who} do? {not-declared}"
input pay: number 0.. unit "$" label "Pay"
input year: whole number
derived limit: number unit "$"
table t: year gives limit when 2026 then 2888
let gross = 1.1 * pay unit "$" label "Gross income"
output decision: one of ok, over label "Decision" default ok label over "Not eligible"
    advice over "{who}, your {gross} is too much."
output let grant = (if decision is ok then 500 - pay / 10 else 0) unit "$"
Self: if kind is s and pay > 9000 then decision is over because "The self-employed are barred."
Gross: else if gross > limit then decision is over because "7 CFR 273.9"
""")
OVER = {"who": "Ann", "kind": "w", "pay": 3000, "year": 2026}


def test_labels_and_templates_reach_questions_answers_results_and_advice():
    talk = POLICY.consult({"year": 2026, "pay": 9500.5})
    assert talk.next_question() is not None
    assert talk.next_question().variable == "who"  # which the advice shows
    talk.answer("who", "Ann")
    question = talk.reopen("kind")
    assert (question.text, question.labels) == (
        "What does Ann do? {not-declared}",
        ("In work", "Self-employed"),
    )
    view = json.loads(json.dumps(talk.view().to_dict()))
    assert view["answers"][1] == {"name": "pay", "label": "Pay", "words": "$9,500.50"}
    assert view["outputs"][0]["advice"] == ["Ann, your $10,450.55 is too much."]
    assert (view["outputs"][0]["words"], view["checksum"], view["finished"]) == (
        "Not eligible",
        POLICY.checksum,
        True,
    )


@pytest.mark.parametrize("typed", ["1672", "1,672", "$1,672.00", "$ 1672", "1672 USD", "1 672.00"])
def test_money_is_accepted_as_people_type_it(typed):
    (talk := POLICY.consult()).answer("pay", typed)
    assert talk.answers == {"pay": 1672}


def test_a_summary_gives_the_figure_against_its_limit_and_only_the_reason_that_fired():
    assert POLICY.infer(OVER).summary("decision").splitlines() == [
        "Decision: Not eligible",
        "  Gross income, $3,300.00, is over the limit of $2,888.00 (7 CFR 273.9).",
        "    Gross income comes from Pay, $3,000.00.",
        "    limit is $2,888.00, because year is 2026.",
        "  Ann, your $3,300.00 is too much.",
    ]
    passed = POLICY.infer(OVER | {"pay": 10})
    assert not any(
        reason in passed.summary("decision") + str(passed.how("decision")) for reason in ("barred", "CFR")
    )


def test_an_unknown_result_says_in_one_line_what_it_waits_for_or_which_hole_it_met():
    assert POLICY.infer({"kind": "w", "year": 2026}).summary("decision").splitlines()[1:] == [
        "  It waits for Pay."
    ]
    hole = POLICY.infer(OVER | {"year": 2030}).summary("decision").splitlines()[1:]
    assert hole == ["  No rule gives limit where year is 2030."]


def test_what_if_puts_the_decision_first_and_leaves_out_small_moves_of_an_amount():
    lines = [line.text for line in POLICY.infer(OVER | {"pay": 1000}).what_if().children]
    assert lines[0].startswith('If Pay rose to $2,626.00, Decision would be "Not eligible" (certain)')
    assert not any("grant would be $3" in line for line in lines)
    assert "Changing Pay moves an amount little by little" in lines


def test_why_leaves_out_no_link_through_formulas():
    talk = neurules.loads("""input a: number  let b = 2 * a  derived c: number  input on: yes/no
        C: if on is yes then c = b + 1  let d = max(c, 3)
        output e: yes/no  E: if d > 9 then e is yes""").consult({"on": True})
    assert [line.text for line in talk.next_question().why().children] == [
        "a is needed to work out b",
        "b is needed by C, to settle c",
        "c is needed to work out d",
        "d is needed by E, to settle e",
        "e is a goal of this consultation",
    ]


def test_a_consultation_resumes_from_its_json_with_what_was_not_known():
    (talk := POLICY.consult(today="2026-03-01")).answer("pay", None)
    resumed = POLICY.resume(talk.to_json())
    assert (resumed.answers, resumed.today, resumed.rules_changed) == ({"pay": None}, talk.today, False)
    assert (
        neurules.loads('input pay: number unit "$" output let y = pay').resume(talk.to_json()).rules_changed
    )
    with pytest.raises(neurules.DataError, match="cannot be resumed"):
        POLICY.resume("{}")


def test_an_example_of_check_has_no_fact_to_spare():
    system = neurules.loads("""input a: number input b: number input c: number input d: yes/no
        let big = (if d is yes then a else b + c)  output y: one of p, q default q
        if d is yes and big > 5 then y is p  if big > 7 then y is q""")
    (overlap,) = find_faults(system)
    assert sorted(overlap.case) == ["a", "d"]


@pytest.mark.parametrize("name", examples())
def test_the_summaries_of_the_examples_are_short_and_use_labels(name):
    system = neurules.load(examples()[name])
    results = [system.infer(facts_of(system, test)) for test in system.base.all(CaseTest)]
    assert (
        max(len(result.summary(output).splitlines()) for result in results for output in system.outputs) <= 15
    )
    assert any(declared.label for declared in system.base.declarations.values())
