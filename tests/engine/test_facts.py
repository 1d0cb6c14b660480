import datetime
import subprocess
import sys
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import neurules

SYSTEM = neurules.loads("""
input age: number 0..120   input kids: whole number   input wet: yes/no   input doors: one of 2, 4, 5more
input colour: one of red, green open   input sign: any of cough, fever   input born: date
input unread: number 0..1
output y: one of a, b, c default c
if age > 0.1 and wet is yes and doors is 2 and kids < 3 and born < 2020-01-01 then y is a
if colour is red and sign is cough then y is b
""")
FULL = {"age": 30, "kids": 0, "wet": True, "doors": "2", "colour": "green", "sign": [], "born": "2000-01-01"}


@pytest.mark.parametrize(
    ("change", "value"),
    [
        *[({"wet": spelling}, "a") for spelling in ("yes", "Y", " TRUE ", 1, np.True_)],
        *[({"wet": spelling}, "c") for spelling in ("no", "f", 0, False)],
        *[({"age": unknown}, None) for unknown in (None, float("nan"), np.nan, pd.NA, "")],
        *[({"doors": two}, "a") for two in (2, 2.0, np.int8(2))],
        *[({"age": tenth}, "c") for tenth in (0.1, np.float32(0.1), Decimal("0.1"), "0.1")],
        *[({"born": day}, "c") for day in (datetime.datetime(2020, 1, 1, 9), np.datetime64("2020-01-01"))],
        ({"born": pd.NaT}, None),
        ({"kids": 2.0}, "a"),
        ({"wet": False, "colour": "red", "sign": {"cough"}}, "b"),
        ({"wet": False, "colour": "red", "sign": "fever; cough"}, "b"),
        ({"wet": False, "colour": "red", "sign": ["fever"]}, "c"),
        ({"wet": False, "colour": "red", "sign": {"fever": True}}, None),
        ({"wet": False, "colour": "teal", "sign": ["cough"]}, "c"),
        ({"id": 7}, "a"),
    ],
)
def test_a_fact_reads_the_same_on_every_path(change, value):
    facts = FULL | change
    assert SYSTEM.infer(facts)["y"] == value
    assert SYSTEM.consult(facts).result["y"] == value
    assert list(SYSTEM.infer_batch([FULL, facts])["y"]) == ["a", value]
    assert list(SYSTEM.infer_batch(pd.DataFrame([facts]))["y"]) == [value]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": 130}, "'age' cannot be 130: it is a number 0..120"),
        ({"age": True}, "'age' cannot be True"),
        ({"age": "old"}, "'age' cannot be 'old'"),
        ({"kids": float("inf")}, "'kids' cannot be inf"),
        ({"kids": 1.5}, "it is a whole number"),
        ({"unread": 2}, "'unread' cannot be 2"),
        ({"wet": "perhaps"}, "it is yes or no"),
        ({"doors": "5mor"}, "it is one of 2, 4, 5more. Did you mean '5more'"),
        ({"doors": "02"}, "'doors' cannot be '02'"),
        ({"colour": ["red"]}, "It takes one value"),
        ({"sign": ["caugh"]}, "Did you mean 'cough'"),
        ({"born": 2000}, "'born' cannot be 2000"),
        ({"y": "a"}, "'y' is worked out by rules"),
        ({"cough": True}, "'sign' is given twice"),
    ],
)
def test_a_fact_outside_its_declaration_is_an_error_on_every_path(change, message):
    for call in (SYSTEM.infer, SYSTEM.consult, lambda facts: SYSTEM.infer_batch(pd.DataFrame([facts]))):
        with pytest.raises(neurules.NeurulesError, match=message):
            call(FULL | change)
    with pytest.raises(neurules.FactError, match=f"Row 1 .*{message}"):
        SYSTEM.infer_batch([FULL, FULL | change])


def test_a_mistyped_key_never_passes_as_unknown():
    facts = {"Age" if key == "age" else key: value for key, value in FULL.items()}
    for call in (
        SYSTEM.infer,
        lambda f: SYSTEM.infer_batch([FULL, f]),
        lambda f: SYSTEM.infer_batch(pl.DataFrame([f])),
    ):
        with pytest.raises(neurules.FactError, match=r"'Age' is not an input\. Did you mean 'age'"):
            call(facts)


def test_an_unlisted_value_of_an_open_input_is_reported():
    facts = FULL | {"colour": "teal", "wet": False, "sign": ["cough"]}
    assert SYSTEM.infer(facts).unlisted == {"colour": "teal"}
    assert "colour is teal, which is not listed" in str(SYSTEM.infer(facts).how("y"))
    assert SYSTEM.infer_batch([facts, FULL, facts]).unlisted == {"colour": {"teal": 2}}


def test_a_result_keeps_the_facts_as_they_were():
    facts = defaultdict(list, FULL | {"sign": ["fever"]})
    result = SYSTEM.infer(facts)
    facts["age"] = 0
    facts["sign"].append("cough")
    assert (result["age"], result["sign"], len(facts)) == (30, {"fever"}, len(FULL))


COLUMNS = {
    "age": [30.0, None, 0.1, 50.0],
    "kids": [0, 1, None, 4],
    "wet": [True, True, None, False],
    "doors": ["2", "2", None, "5more"],
    "colour": ["green", "green", "red", None],
    "cough": ["no", "no", "yes", "yes"],
    "born": [datetime.date(2000, 1, 1), None, None, datetime.date(2021, 1, 1)],
}


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).lazy(),
        pl.DataFrame(COLUMNS).cast({"age": pl.Float32, "doors": pl.Categorical, "born": pl.Datetime}),
        pl.DataFrame(COLUMNS).to_dicts(),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS, dtype=object),
        pd.DataFrame(COLUMNS).astype({"age": "float32", "doors": "category", "born": "datetime64[s]"}),
        {name: np.array(cells) for name, cells in COLUMNS.items()},
    ],
)
def test_every_kind_of_table_gives_the_same_batch(table):
    batch = SYSTEM.infer_batch(table)
    assert list(batch["y"]) == ["a", None, "b", None]
    assert list(batch.to_frame()["y.status"]) == ["certain", "unknown", "certain", "unknown"]
    assert list(batch["age"]) == COLUMNS["age"]


def test_a_table_needs_each_column_unless_it_is_named_as_unknown():
    table = pd.DataFrame(COLUMNS, index=list("wxyz")).drop(columns="age")
    with pytest.raises(neurules.FactError, match=r"no column for age.*unknown=\['age'\]"):
        SYSTEM.infer_batch(table)
    assert SYSTEM.infer_batch(table, unknown=["age"]).to_frame().loc["w", "y.status"] == "unknown"


@pytest.mark.parametrize("table", [[], pl.DataFrame(COLUMNS).head(0), pd.DataFrame(COLUMNS).head(0)])
def test_an_empty_table_gives_an_empty_batch(table):
    assert SYSTEM.infer_batch(table).to_frame().shape == (0, 2)


def test_a_batch_longer_than_a_block_keeps_its_rows_in_order():
    system = neurules.loads("input n: number output y: yes/no default no if n > 70000 then y is yes")
    assert list(system.infer_batch({"n": np.arange(140_000)})["y"]) == [False] * 70_001 + [True] * 69_999


def test_asking_about_a_mistyped_name_is_a_clear_error():
    with pytest.raises(neurules.NeurulesError, match="Did you mean 'age'"):
        SYSTEM.infer(FULL)["agee"]
    with pytest.raises(neurules.NeurulesError, match="has no value 'z', only a, b, c"):
        SYSTEM.infer(FULL).why_not("y", "z")


def test_inference_imports_no_heavy_library():
    program = """import sys, neurules, neurules.bundled
for path in neurules.bundled.examples().values():
    system = neurules.load(path)
    system.infer({}).how(system.outputs[0]), system.consult().next_question(), system.infer_batch([{}])
print(*sorted({"sklearn", "pandas", "polars", "textual"} & set(sys.modules)))"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""
    )
