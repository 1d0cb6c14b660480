"""How the engine consults a model, with one whose answers can be worked out by hand."""

import pickle

import numpy as np
import pytest

import neurules
from neurules.engine.models.protocol import Prediction
from neurules.engine.system import System
from neurules.kb.loading import parse_base


class Linear:
    """The chance of a fault is the mean of wear and load; an unknown one counts 0.5."""

    classes = ("worn", "fine")
    categories = (None, ("light", "heavy"))
    calls = 0

    def predict(self, cases):
        self.calls += 1
        chance = np.nan_to_num(cases, nan=0.5).mean(axis=1).clip(0, 1)
        return Prediction(np.column_stack([chance, 1 - chance]), cases[:, 0] > 1)

    def explain(self, case, names):
        return [f"{names[0]} weighs most"]


RULES = """
input running: yes/no   input hours: number   input tonnes: number   input remote: yes/no
let wear = hours / 1000
derived load: one of heavy, light default light
derived fault: one of fine, worn
output action: one of none, watch, replace default none
if tonnes > 5 then load is heavy
M1: model linear from wear, load gives fault file "x.npz" checksum "0"
costs fault if remote is yes: choosing fine when worn is 9
if running is no then action is none
if fault is worn then action is replace
if probability(fault is worn) > 0.25 then action is watch
"""
CASE = {"running": True, "hours": 400, "tonnes": 1, "remote": False}


def system_of(text=RULES, model=None):
    return System(parse_base(text), lambda statement: model or Linear())


@pytest.mark.parametrize(
    ("change", "action", "status", "chance"),
    [
        ({}, "none", "certain", 0.2),
        ({"hours": 600}, "watch", "certain", 0.3),
        ({"tonnes": 9}, "replace", "certain", 0.7),
        ({"remote": True}, "replace", "certain", 0.2),
        ({"remote": None}, None, "unknown", 0.2),
        ({"remote": None, "hours": 100}, "none", "certain", 0.05),
        ({"tonnes": None}, "watch", "provisional", 0.45),
        ({"tonnes": None, "hours": None}, None, "unknown", None),
        ({"hours": 5000}, None, "unknown", None),
    ],
)
def test_every_path_applies_probabilities_costs_and_unknowns(change, action, status, chance):
    system, facts = system_of(), CASE | change
    talk = system.consult()
    while question := talk.next_question():
        talk.answer(question.variable, facts[question.variable])
    for result in (system.infer(facts), talk.result, pickle.loads(pickle.dumps(system)).infer(facts)):
        assert (result["action"], result.status("action")) == (action, status)
        assert (result.probabilities("fault") or {}).get("worn") == chance
    batch = system.infer_batch([CASE, facts])
    assert (batch["action"][1], batch.status("action")[1]) == (action, status)
    assert np.array_equal(batch.probabilities("fault")["worn"], [0.2, chance or np.nan], equal_nan=True)


def test_a_model_is_not_run_nor_its_inputs_asked_unless_it_is_needed():
    model = Linear()
    talk = system_of(model=model).consult(CASE | {"running": False})
    assert (talk.result["action"], talk.next_question(), model.calls) == ("none", None, 0)
    assert system_of().consult({"running": False}).next_question() is None


def test_a_strict_variable_is_never_marginalised():
    strict = system_of(RULES.replace("fine, worn", "fine, worn strict"))
    assert strict.infer(CASE | {"tonnes": None}).status("action") == "unknown"


def test_how_shows_probabilities_costs_and_reasons():
    text = str(system_of().infer(CASE | {"remote": True}).how("action"))
    for part in (
        "Probabilities: fine 0.800, worn 0.200",
        "each choice: worn 0.8, fine 1.8",
        "wear weighs most",
    ):
        assert part in text
    assert "far outside the training data" in str(system_of().infer(CASE | {"hours": 5000}).how("fault"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("from wear, load", "from wear", "reads 2 inputs"),
        ("from wear, load", "from load, wear", "as a number"),
        ("worn", "bad", "lacks"),
    ],
)
def test_a_statement_that_does_not_fit_its_model_is_refused(old, new, message):
    with pytest.raises(neurules.RuleFileError, match=f":8:1: .*{message}"):
        system_of(RULES.replace(old, new))
