import datetime

import pytest

import neurules

RULES = """
input fever: yes/no ask "Any fever?"
input sign: any of cough, rash, limp
input crp: number 0..500
output y: one of flu, measles, sepsis, well default well
R1: if fever is yes and sign is rash then y is measles because "A rash with fever."
R2: if fever is yes and sign is cough then y is flu
R3: if fever is yes and crp > 100 then y is sepsis
"""


def questions(system, facts):
    talk, asked = system.consult(), []
    while question := talk.next_question():
        asked.append(question.variable)
        talk.answer(question.variable, facts.get(question.variable))
    return asked


def test_the_input_that_most_rules_turn_on_comes_first_and_can_end_it():
    assert questions(neurules.loads(RULES), {"fever": False}) == ["fever"]


def test_dear_inputs_wait_and_first_ones_do_not():
    facts = {"fever": True, "sign": ["rash"], "crp": 1}
    assert questions(neurules.loads(RULES.replace("limp", "limp cost 50")), facts) == ["fever", "crp", "sign"]
    assert questions(neurules.loads(RULES.replace("..500", "..500 cost 50")), facts) == ["fever", "sign"]
    assert questions(neurules.loads(RULES.replace("..500", "..500 first")), facts)[0] == "crp"


def test_a_question_lists_only_the_values_needed_and_leaves_the_others_unknown():
    talk = neurules.loads(RULES).consult({"fever": True, "crp": 3})
    assert talk.next_question().choices == ("cough", "rash")
    talk.answer("sign", ["cough"])
    assert talk.answers["sign"] == {"cough": True, "rash": False}
    talk.answer("sign", ["rash"])
    assert talk.result["y"] == "measles"


def test_answers_can_be_revised_withdrawn_and_undone():
    talk = neurules.loads(RULES).consult()
    talk.answer("fever", "no")
    talk.answer("fever", "yes")
    assert talk.result.missing == ["sign", "crp"]
    talk.withdraw("fever")
    assert talk.next_question().text == "Any fever?"
    assert [talk.undo(), talk.undo(), talk.result["y"]] == ["fever", "fever", "well"]
    assert [talk.undo(), talk.undo(), talk.answers] == ["fever", None, {}]


def test_what_is_not_known_is_not_asked_again_and_stays_missing():
    talk = neurules.loads(RULES).consult()
    while question := talk.next_question():
        talk.answer(question.variable, None)
    assert (talk.result.status("y"), talk.result.missing) == ("unknown", ["fever", "sign", "crp"])


def test_a_refused_answer_changes_nothing():
    talk = neurules.loads(RULES).consult()
    for name, value in [("crp", 900), ("fevr", True), ("y", "flu")]:
        with pytest.raises(neurules.FactError):
            talk.answer(name, value)
    assert talk.answers == {}
    assert talk.undo() is None


def test_today_is_fixed_and_never_asked():
    talk = neurules.loads("input born: date output let age = years(born, today)").consult(today="2030-01-01")
    talk.answer(talk.next_question().variable, "2000-01-01")
    assert (talk.next_question(), talk.result["age"], talk.today) == (None, 30, datetime.date(2030, 1, 1))


def test_why_gives_the_chain_in_the_authors_words():
    text = str(
        neurules.loads(RULES)
        .consult({"fever": True, "crp": 1, "sign": {"cough": False}})
        .next_question()
        .why()
    )
    assert text.splitlines() == [
        "Asking for sign",
        "  sign is rash is needed by R1, to settle y",
        "    If it fires: A rash with fever.",
        "    R1: if fever is yes and sign is rash then y is measles",
        "  y is a goal of this consultation",
    ]


def test_how_and_why_not_name_the_rules_and_facts():
    result = neurules.loads(RULES).infer({"fever": True, "sign": ["cough"], "crp": 150})
    assert str(result.how("y")).splitlines() == [
        "y is flu (certain)",
        "  R2 (y is flu) fired",
        "    fever is yes: true",
        "    sign is cough: true",
        "  Did not fire: R1",
    ]
    assert "sign is rash: false" in str(result.why_not("y", "measles"))
    assert "R3 (y is sepsis) holds, but an earlier rule fired first" in str(result.why_not("y", "sepsis"))
    assert "R2 (y is flu) fired" in str(result.why_not("y", "well"))


def test_inputs_that_only_the_last_of_covering_rules_read_are_asked_when_they_could_settle_the_result():
    system = neurules.loads("""input a: yes/no  input b: yes/no  output y: one of p, q
    if a is yes then y is p  derived not-a: yes/no default no  if a is no then not-a is yes
    if not-a is yes then y is p  if b is yes then y is q  input c: yes/no  if c is yes then y is q""")
    talk = system.consult()
    while question := talk.next_question():
        talk.answer(question.variable, {"a": None, "b": "no", "c": "no"}[question.variable])
    assert talk.result == system.infer({"b": "no", "c": "no"})
    assert talk.result["y"] == "p"
