"""The neurules printed by Hatzilygeroudis and Prentzas (2001) give the paper's tables."""

import csv

import pytest

import neurules
from neurules.bundled import FOLDER

SYMPTOMS = ("HairLoss", "Dizziness", "SensitiveAretha", "PlacibinAllergy")
TREATMENTS = ("Placibin", "Biramibio", "Posiboost")
D6 = """D6: (-0.4) if Symptom is RedEars (-4.4), Symptom is SwollenFeet (3.6), Symptom is HairLoss (2.7)
    then Disease is Supercilliosis"""


def rows(name):
    with (FOLDER / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def asked(system):
    talk, values = system.consult(), set()
    while question := talk.next_question():
        values.update(question.choices)
        talk.answer(question.variable, None)
    return values


def test_l1_to_l4_give_table_3():
    system, table = neurules.load(FOLDER / "lenses.rules"), rows("lenses")
    assert len(table) == 24
    for row in table:
        expected = row.pop("lenses-class")
        assert system.infer(row).to_dict() == {"lenses-class": {"value": expected, "status": "certain"}}


def test_the_lenses_take_the_fewest_questions_possible():
    system, questions = neurules.load(FOLDER / "lenses.rules"), 0
    for row in rows("lenses"):
        talk = system.consult()
        while question := talk.next_question():
            talk.answer(question.variable, row[question.variable])
        assert talk.result["lenses-class"] == row["lenses-class"]
        questions += len(talk.answers)
    assert questions == 53  # 2.21 a case


def test_d1_to_d5_give_table_5_with_its_unknowns():
    system, table = neurules.load(FOLDER / "sarcophagus.rules"), rows("sarcophagus")
    assert len(table) == 8
    for row in table:
        facts = {name: row[name] for name in SYMPTOMS if row[name]}
        result = system.infer({"Symptom": facts, "Disease": {"Supercilliosis": row["Supercilliosis"]}})
        assert result["Treatment"] == {name for name in TREATMENTS if row[name] == "yes"}
        assert result["Disease"] == {name for name in ("Supercilliosis", "Namastosis") if row[name] == "yes"}
        assert result.status("Treatment") == ("certain" if row["HairLoss"] else "provisional")


def test_d6_makes_supercilliosis_worked_out_and_gives_table_9():
    before = (FOLDER / "sarcophagus.rules").read_text().partition("\ntest ")[0]
    system = neurules.loads(before.replace("any of HairLoss", "any of SwollenFeet, RedEars, HairLoss") + D6)
    assert "Supercilliosis" in asked(neurules.loads(before))
    assert asked(system) == {*SYMPTOMS, "SwollenFeet", "RedEars"}
    for *truths, diseased in [
        (1, 1, 1, 1),
        (0, 0, 0, 0),
        (1, 0, 0, 1),
        (0, 1, 1, 0),
        (0, 1, 0, 1),
        (1, 0, 1, 0),
    ]:
        result = system.infer(
            {"Symptom": dict(zip(("HairLoss", "SwollenFeet", "RedEars"), truths, strict=True))}
        )
        assert ("Supercilliosis" in (result["Disease"] or ())) == diseased
        assert result.status("Disease", "Supercilliosis") == "certain"
    with pytest.raises(neurules.FactError, match="worked out by rules"):
        system.infer({"Disease": ["Supercilliosis"]})
