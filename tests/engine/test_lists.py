"""Lists of members, in one case, in batches and in consultations."""

import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import neurules
from neurules.bundled import FOLDER
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults
from neurules.engine.system import System
from neurules.kb.loading import parse_base
from tests.engine.test_models import Linear
from tests.households import food_help, households

HOME = neurules.loads("""
input limit: number
each person 0..20
    ask "How many?"
    input name: text first
    input age: whole number 0..120 ask "How old is {name}?"
    input wages: number 0.. unit "$" only if age >= 14 default 0
    derived counted: yes/no default yes
    if age < 18 and wages < 500 then counted is no
end
let earned = sum(person: wages where counted is yes)
let oldest = max(person: age)
output rich: yes/no default no
if earned > limit then rich is yes
""")
SHARES = neurules.loads(
    "each line input price: number 0.. output let share = price / all end output let all = sum(line: price)"
)
ANN, BOB = {"name": "Ann", "age": 40, "wages": 900}, {"name": "Bob", "age": 9}


def test_the_bundled_household_agrees_with_plain_python():
    system, cases = neurules.load(FOLDER / "food-help.rules"), households(2000)
    wanted = list(map(food_help, cases))
    assert [(r["decision"], r["benefit"]) for r in map(system.infer, cases)] == wanted
    batch = system.infer_batch(pl.DataFrame(cases, infer_schema_length=None, strict=False))
    assert list(zip(batch["decision"], batch["benefit"], strict=True)) == wanted
    assert min(Counter(decision for decision, _ in wanted).values()) > 10
    assert len({decision for decision, _ in wanted}) == 5
    assert (FOLDER / "food-help.rules").read_text().partition("\ntest ")[0].count("\n") < 90


def test_totals_of_no_members():
    system = neurules.loads(
        "each a input x: number end output let n = count(a) output let s = sum(a: x)\n"
        "output let m = min(a: x)\n"
        "output let some = (if some(a: x > 0) then 1 else 0)\n"
        "output let every = (if every(a: x > 0) then 1 else 0)"
    )
    result = system.infer({"a": []})
    assert dict(result) == {"n": 0, "s": 0, "m": None, "some": 0, "every": 1}
    assert result.status("m") == "none"
    assert set(system.infer({"a": None}).values()) == {None}


def test_one_high_wage_settles_it_before_the_others_are_asked_about():
    talk, asked = HOME.consult(), []
    for answer in (5000, 3, "Ann", 40, "$90,000.00"):
        asked.append(talk.next_question())
        talk.answer(asked[-1].variable, answer)
    assert [q.variable for q in asked] == [
        "limit",
        "person",
        "person.1.name",
        "person.1.age",
        "person.1.wages",
    ]
    assert (asked[3].text, asked[3].member) == ("How old is Ann?", "person 1 of 3: Ann")
    assert (talk.next_question(), talk.result["rich"], talk.result.status("rich")) == (None, True, "certain")
    assert talk.result.interval("earned") == (90000, float("inf"))


def test_a_member_has_one_name_everywhere():
    result = HOME.infer({"limit": 1000, "person": [ANN, {"name": "Cy"}]})
    assert result.missing == ["person.2.age", "person.2.wages"]
    assert (result["person.1.counted"], result.status("person.2.counted")) == (True, "unknown")
    assert result.how("person.1.counted").details["variable"] == "person.1.counted"
    assert result == HOME.infer({"limit": 1000, "person": 2, "person.1.age": 40, "person.1.wages": 900})
    for name, words in (
        ("person.3.age", "has 2 members"),
        ("person.age", "which member"),
        ("age", "person.1.age"),
    ):
        with pytest.raises(neurules.UnknownNameError, match=words):
            result[name]


def test_members_outputs_can_read_a_total_of_their_own_list():
    for _ in range(12):  # the last are by the generated function
        result = SHARES.infer({"line": [{"price": 1}, {"price": 3}]})
        assert dict(result) == {"all": 4, "line": ({"share": 0.25}, {"share": 0.75})}
        assert (result["line.2.share"], result.status("line")) == (0.75, "certain")
    assert json.loads(json.dumps(result.to_dict()))["line"]["value"][1]["share"]["value"] == 0.75
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_later_change_of_the_given_members_changes_no_result():
    for size in (2, 2000):
        for _ in range(12):
            result = SHARES.infer({"line": (lines := [{"price": 1} for _ in range(size)])})
        lines[0]["price"] = 50
        assert (result["line.1.price"], result.facts["line.1.price"], result["all"]) == (1, 1, size)


def test_every_bad_fact_is_named():
    with pytest.raises(neurules.FactError) as caught:
        HOME.infer({"limit": "x", "person": [{"age": 200}, {"agee": 3}, {"age": 20, "wages": -1}]})
    assert list(caught.value.faults) == ["limit", "person.1.age", "person.2.agee", "person.3.wages"]
    assert all(
        f"'{name}'" in text and text in str(caught.value) for name, text in caught.value.faults.items()
    )
    assert pickle.loads(pickle.dumps(caught.value)).faults == caught.value.faults


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"person": [{}] * 21}, "a list of 0 to 20 members"),
        ({"person": ANN}, "not a dict"),
        ({"person": [3]}, "'person.1' is a dict"),
        ({"person": 1, "person.2.age": 3}, "has 1 member"),
        ({"person": [ANN], "person.1.age": 3}, "given twice"),
        ({"age": 3}, "as in 'person.1.age'"),
        ({"person": [{"counted": True}]}, "'person.1.counted' is worked out"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(given, words):
    for run in (HOME.infer, HOME.consult, lambda facts: HOME.infer_batch([{}, facts])):
        with pytest.raises(neurules.FactError, match=words):
            run(given)


def test_too_many_members_are_refused_at_once():
    with pytest.raises(neurules.FactError, match="100,000 members at most"):
        SHARES.infer({"line": 10**12})
    with pytest.raises(neurules.DataError, match="20,000,000 members"):
        SHARES.infer_batch({"line": [100_000] * 10_000})


def test_a_sum_is_exact_however_many_members_it_has():
    system = neurules.loads(
        "each a input x: number end output let s = sum(a: x / 3) output let ok = floor(3 * s)"
    )
    for size in (30, 3000):
        facts = {"a": [{"x": 0.1}] * size}
        assert system.infer(facts)["ok"] == system.infer_batch([facts])["ok"][0] == size // 10


CASES = [{"limit": 100, "person": [ANN, BOB]}, {"limit": 100, "person": []}, {"limit": 100, "person": None}]


@pytest.mark.parametrize(
    "table",
    [
        CASES,
        pl.DataFrame(CASES),
        pa.Table.from_pylist(CASES),
        pd.DataFrame(CASES),
        pa.Table.from_pylist(CASES).to_pandas(),
        pa.Table.from_pylist(CASES).to_pandas(types_mapper=pd.ArrowDtype),
        {"limit": [100] * 3, "person": [2, 0, None], "person.1.age": [40, None, None]}
        | {"person.1.wages": [900, None, None], "person.2.age": [9, None, None]},
    ],
)
def test_a_batch_takes_a_column_of_lists(table):
    batch = HOME.infer_batch(table)
    assert list(batch["rich"]) == [True, False, None]
    assert list(batch["person.2.counted"]) == [False, None, None]
    assert list(batch.status("person.2.counted")) == ["certain", "none", "unknown"]
    assert list(batch.members("person")["counted"]) == [True, False]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table, dict])
@pytest.mark.parametrize("keys", [[5, 7, 6], [10**15, 7, 6], ["e", "g", "f"], [5.0, 7.0, 6.0]])
def test_a_second_table_is_joined_by_key_and_keeps_its_order(frame, keys):
    lines = frame({"id": [keys[1], keys[0], keys[1]], "price": [1, 5, 3], "note": ["a", "b", "c"]})
    batch = SHARES.infer_batch(frame({"id": keys}), members={"line": lines}, key="id")
    assert list(batch["all"]) == [5, 4, 0]
    found = batch.members("line").to_polars()
    assert found["id", "line", "share"].rows() == [(keys[1], 1, 0.25), (keys[0], 1, 1), (keys[1], 2, 0.75)]
    assert list(batch.members("line").to_frame().columns) == found.columns


def test_a_key_may_be_an_index_and_a_number_may_meet_its_text():
    cases, lines = (
        pd.DataFrame(index=pd.Index([1, 2], name="id")),
        pl.DataFrame({"id": ["2.0", " 1"], "price": [3, 4]}),
    )
    assert list(SHARES.infer_batch(cases, members={"line": lines}, key="id").to_frame()["all"]) == [4, 3]


@pytest.mark.parametrize(
    ("cases", "people", "words"),
    [
        ([1, 2], {"id": [1, 3]}, "Row 1 of the members of 'person' .*No case has the 'id' 3"),
        ([1, 1], {"id": [1, 1]}, "Row 0 .*Another case has the 'id' 1"),
        ([1, None], {"id": [1, 1]}, "Row 1 .*blank"),
        ([1, 2], {"id": [2] * 21}, "Row 1 .*cannot be 21"),
        ([1, 2], {"id": [1, 2], "age": [3, 300]}, "Row 1 of the members of 'person' .*cannot be 300"),
    ],
)
def test_a_join_that_does_not_fit_is_a_named_error(cases, people, words):
    people = {"age": [9] * len(people["id"]), "wages": [0] * len(people["id"])} | people
    with pytest.raises(neurules.FactError, match=words):
        HOME.infer_batch({"id": cases, "limit": [1, 1]}, members={"person": people}, key="id")


def test_a_missing_column_of_the_members_is_named_and_can_be_unknown():
    arguments = {
        "table": {"id": [1], "limit": [1]},
        "members": {"person": {"id": [1], "age": [9]}},
        "key": "id",
    }
    with pytest.raises(neurules.FactError, match=r"unknown=\['person.wages'\]"):
        HOME.infer_batch(**arguments)
    assert list(HOME.infer_batch(**arguments, unknown=["person.wages"])["rich"]) == [False]


def test_a_member_can_be_added_removed_taken_back_and_resumed():
    talk = HOME.consult({"limit": 1000, "person": [BOB, ANN]})
    talk.remove_member("person", 1)
    assert talk.answers == {"limit": 1000, "person": 1} | {
        f"person.1.{key}": fact for key, fact in ANN.items()
    }
    assert (talk.add_member("person"), talk.next_question().variable) == (2, "person.2.name")
    talk.answer("person.2.name", None)
    assert talk.next_question().text == "How old is person 2?"
    saved = talk.to_json()
    assert (json.loads(saved)["version"], HOME.resume(saved).answers) == (2, talk.answers)
    for _ in range(3):
        talk.undo()
    assert talk.answers["person.1.name"] == "Bob"
    talk.answer("person", 1)
    assert "person.2.age" not in talk.answers
    with pytest.raises(neurules.FactError, match="has 1 member"):
        talk.answer("person.2.age", 3)


def test_explanations_name_the_members_that_mattered_and_sum_up_the_rest():
    result = HOME.infer({"limit": 100, "person": [BOB] * 12 + [ANN] + [{"age": 30, "wages": 10}] * 7})
    told = str(result.how("rich"))
    assert "Ann (person.13) adds $900.00" in told
    assert "3 more add $30.00; 12 others add nothing" in told
    assert "Bob" not in told + result.summary("rich")
    assert "If Ann were left out, rich would be no" in str(result.what_if("rich"))
    assert result.decisive("rich") == {
        "limit": 100,
        "person": 20,
        "person.13.age": 40,
        "person.13.wages": 900,
    }


MACHINE = """
each bearing 1..
    input wear: number   input load: one of heavy, light
    output fault: one of fine, worn
    M1: model linear from wear, load gives fault file "x.npz" checksum "0"
    derived noisy: yes/no default no
    (-1) if wear > 0.5 (1.5), load is heavy (1) then noisy is yes
end
output stop: yes/no default no
if count(bearing where fault is worn) >= 2 or max(bearing: probability(fault is worn)) > 0.9 then stop is yes
output let loud = count(bearing where noisy is yes)
"""


def test_a_model_judges_each_bearing_and_rules_judge_the_machine():
    system = System(parse_base(MACHINE), lambda statement: Linear())
    fine, worn = {"wear": 0.1, "load": "light"}, {"wear": 0.6, "load": "heavy"}
    cases = [{"bearing": one} for one in ([fine, worn], [worn, worn], [worn, {"wear": 0.9}], [fine, {}])]
    wanted = [(False, "certain"), (True, "certain"), (True, "provisional"), (None, "unknown")]
    results, batch = list(map(system.infer, cases)), system.infer_batch(cases)
    assert [(r["stop"], r.status("stop")) for r in results] == wanted
    assert list(zip(batch["stop"], batch.status("stop"), strict=True)) == wanted
    assert [r["loud"] for r in results] == list(batch["loud"]) == [1, 2, 2, None]
    assert (
        results[0].probabilities("bearing.2.fault")["worn"]
        == batch.probabilities("bearing.2.fault")["worn"][0]
        == 0.8
    )
    assert np.isnan(batch.members("bearing").to_dict()["fault.probability.worn"][-1])
    assert "wear weighs most" in str(results[1].how("stop"))


def test_check_finds_an_overlap_that_takes_unlike_members_and_a_gap_inside_a_list():
    system = neurules.loads("""
        each item input kind: one of food, glass, tool  output pack: one of box, bag
        if kind is food then pack is bag  if kind is glass then pack is box end
        output van: one of cold, padded, plain default plain
        if some(item: kind is food) then van is cold  if some(item: kind is glass) then van is padded""")
    found = {finding.kind: finding.case for finding in find_faults(system)}
    assert found["gap"] == {"item": 1, "item.1.kind": "tool"}
    assert sorted(found["overlap"].values(), key=str)[1:] == ["food", "glass"]


def test_an_included_file_can_judge_each_member_and_its_tests_hold_there(tmp_path):
    (tmp_path / "one.rules").write_text(
        'input x: number output let y = 2 * x test "t": given x is 2 expect y is 4'
    )
    system = neurules.loads(
        'each part include "one.rules" end output let all = sum(part: y)', tmp_path / "a.rules"
    )
    assert system.infer({"part": [{"x": 1}, {"x": 2}]})["all"] == 6
    assert [outcome.failures for outcome in run_tests(system).outcomes] == [[]]
