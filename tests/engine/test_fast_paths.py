"""The generated function, small batches and keyed tables give what the two passes give."""

import datetime
import pickle
import tracemalloc

import pandas as pd
import polars as pl
import pytest

import neurules
from neurules.engine.checks.findings import find_faults
from neurules.engine.single.coding import CodeKit
from tests.random_bases import TODAY, RandomBase

SHOP = """input price: number 0..  input extras: any of wrap, card  input sold: date ..today
output let total = round(price * 1.2, 2) + (if extras is wrap then 2 else 0)
output let due = add-days(today, days(sold, today))"""


def warmed_up(text, facts):
    system = neurules.loads(text)
    for _ in range(20):
        system.infer(facts)
    assert system.short_cut.run
    return system


def test_a_generated_result_explains_the_facts_as_they_were_given():
    facts = {"price": 10.05, "extras": ["wrap"], "sold": "2020-01-01", "note": "ignored"}
    result = warmed_up(SHOP, facts).infer(facts)
    plain = neurules.loads(SHOP).infer(facts)
    facts["extras"].clear()
    facts["price"] = 1
    assert type(result) is not type(plain)
    assert (result, result.missing, str(result.how("total"))) == (plain, [], str(plain.how("total")))
    assert pickle.loads(pickle.dumps(result)) == plain


@pytest.mark.parametrize(
    "bad",
    [
        {"price": -1},
        {"price": True},
        {"extras": ["bow"]},
        {"sold": "2999-01-01"},
        {"total": 1},
        {"price": [1]},
    ],
)
def test_the_generated_function_refuses_what_the_passes_refuse(bad):
    facts = {"price": 1, "extras": [], "sold": datetime.date(2020, 1, 1)}
    with pytest.raises(neurules.FactError, match=next(iter(bad))):
        warmed_up(SHOP, facts).infer(facts | bad)


def test_no_text_of_the_rule_file_reaches_generated_kit(monkeypatch):
    written, write = [], CodeKit.write
    monkeypatch.setattr(CodeKit, "write", lambda self, *lines: (written.extend(lines), write(self, *lines)))
    text = """input MARK1: text  input MARK2: one of MARK3, b  input MARK4: any of MARK5
    output let MARK6 = MARK1 + "MARK7" + MARK2  output MARK8: any of MARK9
    if MARK1 is MARK0 and MARK4 is MARK5 then MARK8 is MARK9"""
    warmed_up(text, {"MARK1": "x", "MARK2": "b", "MARK4": []})
    assert written
    assert "MARK" not in "".join(written)


@pytest.mark.parametrize("seed", range(12))
def test_a_small_batch_is_a_large_one(seed, monkeypatch):
    made = RandomBase(seed)
    system, cases = neurules.loads(made.text), [made.case(0.2) for _ in range(12)]
    plain = [{name: fact for name, fact in case.items() if type(fact) is not dict} for case in cases]
    columns = {name: [case.get(name) for case in plain] for name in made.domains}
    tables = [cases, columns, pl.DataFrame(columns, strict=False), pd.DataFrame(columns, index=range(5, 17))]
    small = [system.infer_batch(table, today=TODAY) for table in tables]
    monkeypatch.setattr("neurules.engine.system.MOST_ROWS_ONE_BY_ONE", 0)
    for table, few in zip(tables, small, strict=True):
        whole = system.infer_batch(table, today=TODAY)
        assert few.to_polars().equals(whole.to_polars())
        assert few.to_pandas().equals(whole.to_pandas())
        assert repr(few.to_dict()) == repr(whole.to_dict())
        assert (len(few), few.unlisted, few.ignored) == (len(whole), whole.unlisted, whole.ignored)


def price_list(count, declared="text", more=""):
    rows = (f"when C{number} then {number / 100}" for number in range(count))
    return "\n".join(
        [f"input code: {declared}  output price: number  table t: code gives price", *rows, more]
    )


@pytest.mark.parametrize("declared", ["text", "one of " + ", ".join(f"C{number}" for number in range(301))])
def test_a_keyed_table_answers_explains_and_is_checked(declared):
    system = neurules.loads(price_list(300, declared, "when C7 then 9  when C8 then 0.08"))
    cases = [{"code": "C299"}, {"code": "C300"}, {}]
    found = [(result["price"], result.status("price")) for result in map(system.infer, cases)]
    assert found == [(2.99, "certain"), (None, "none"), (None, "unknown")]
    batch = system.infer_batch(cases * 200)
    assert list(zip(batch["price"], batch.status("price"), strict=True))[:3] == found
    assert "t row 300 (price is 2.99) fired" in str(system.infer(cases[0]).how("price"))
    assert all(len(str(system.infer(case).how("price")).splitlines()) < 60 for case in cases)
    assert "needed by t row" in str(system.consult().next_question().why())
    findings = {finding.kind: finding.case for finding in find_faults(system)}
    assert system.infer(findings.pop("gap")).status("price") == "none"
    assert findings == {"shadowed": {"code": "C7"}, "duplicate": {"code": "C8"}}


def test_a_keyed_table_takes_memory_in_step_with_its_rows():
    def memory(count):
        tracemalloc.start()
        system = neurules.loads(price_list(count))
        system.infer({"code": "C1"})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    memory(300)
    assert memory(8000) < 4.6 * memory(2000)


def test_only_a_keyed_table_may_test_a_variable_in_very_many_ways(monkeypatch):
    monkeypatch.setattr("neurules.engine.plan.compiler.MOST_CONDITIONS", 3)
    assert neurules.loads(price_list(300)).infer({"code": "C5"})["price"] == 0.05
    with pytest.raises(neurules.RuleFileError, match="'a' is tested in too many different ways"):
        neurules.loads(
            "input a: number output b: yes/no " + "".join(f"if a > {n} then b is yes " for n in range(4))
        )


@pytest.mark.parametrize(
    "formula",
    [
        "sqrt(2) * x * sqrt(2)",
        "1 - 0.5 ^ (x * 100)",
        "ln(10 ^ x) / ln(10)",
        "1.01 ^ (x * 50) / 1.01 ^ (x * 50) * 3",
    ],
)
def test_the_generated_function_undoes_rounding_just_as_the_passes_do(formula):
    text = f"input x: number\noutput let y = floor({formula})"
    warm = neurules.loads(text)
    results = [warm.infer({"x": x})["y"] for x in [*range(1, 9)] * 3][-8:]
    assert warm.short_cut.run
    assert results == [neurules.loads(text).infer({"x": x})["y"] for x in range(1, 9)]
