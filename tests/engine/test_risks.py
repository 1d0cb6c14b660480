import itertools
import pickle

import numpy as np
import pytest

import neurules
from neurules.engine.checks.findings import find_faults
from neurules.kb.errors import Source
from neurules.kb.syntax.formatter import format_source
from tests.random_bases import TODAY, made_from

BASE = """\
input age: number
input smoker: yes/no
input site: one of a, b, c
output stroke: yes/no default no
N1: (-9) if age > 60 (2), smoker is yes (1) then stroke is yes
    risk 0 = 1%, 1 = 4%, 3 = 30%
N2: (-9) if site is a (1), site is b (1), site is c (1) then stroke is yes
    risk 0 = 0%, 1 = 10%, 2 = 40%
"""


@pytest.mark.parametrize(
    ("facts", "first"),
    [({"age": 70, "smoker": True}, 0.3), ({"age": 70, "smoker": False}, 0.17), ({"age": 9}, 0.025)],
)
def test_a_risk_is_looked_up_by_points_and_chained(facts, first):
    system, risk = pickle.loads(pickle.dumps(neurules.loads(BASE))), 1 - (1 - first) * 0.9
    assert system.infer(facts).probabilities("stroke") == pytest.approx({True: risk, False: 1 - risk})
    assert system.infer_batch([facts] * 700).probabilities("stroke")[True] == pytest.approx(risk)
    assert f" {int(100 * risk + 1e-6)}." in system.infer(facts).summary("stroke")


def test_check_and_fmt_accept_a_rule_that_never_fires():
    assert find_faults(neurules.loads(BASE)) == []
    assert format_source(Source("", BASE)) == BASE


def test_costs_and_rules_act_on_the_risk():
    more = "costs stroke: choosing no when yes is 3\noutput call: yes/no default no\n"
    system = neurules.loads(f"{BASE}{more}if probability(stroke is yes) > 0.3 then call is yes\n")
    for age, smoker in itertools.product((50, 70), (False, True)):
        talk = system.consult()
        while question := talk.next_question():
            talk.answer(question.variable, {"age": age, "smoker": smoker}.get(question.variable, "a"))
        assert (talk.result["stroke"], talk.result["call"]) == (age > 60, age > 60 and smoker)
    assert "N1 scores 3, for a risk of 30% of yes" in str(talk.result.how("stroke"))
    assert "of least expected cost: age, 70, is over" in talk.result.summary("stroke")
    assert system.infer({"age": 70, "site": "a"}).status("stroke") == "provisional"
    assert find_faults(system) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 = 4%", "0 = 4%", "must rise"),
        ("30%", "130%", "from 0% to 100%"),
        ("stroke: yes/no default no", "stroke: any of yes, no", "one conclusion"),
        ("smoker is yes (1)", "probability(stroke is yes) > 0 (1)", "cycle"),
    ],
)
def test_a_risk_that_cannot_be_meant_is_a_load_error(old, new, message):
    with pytest.raises(neurules.RuleFileError, match=message):
        neurules.loads(BASE.replace(old, new))


def test_risk_is_still_a_name():
    text = "input a: yes/no\noutput risk: yes/no\n(0) if a is yes (1) then risk is yes\n"
    text += "risk: if a is no then risk is no"
    assert neurules.loads(text).infer({"a": False})["risk"] is False


def test_one_case_and_a_batch_give_the_same_risks_on_random_bases():
    compared = 0
    for base in map(made_from, range(60)):
        system, cases = neurules.loads(base.text), [base.case(0.2) for _ in range(12)]
        for name in (name for name in system.base.graph.risks if "." not in name):
            columns = system.infer_batch(cases, today=TODAY).probabilities(name)
            for row, case in enumerate(cases):
                own = system.infer(case, today=TODAY).probabilities(name) or {}
                assert own == {value: c[row] for value, c in columns.items() if not np.isnan(c[row])}
                assert not own or sum(own.values()) == pytest.approx(1)
                compared += bool(own)
    assert compared > 30
