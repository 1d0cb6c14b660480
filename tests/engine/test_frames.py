"""Every kind of column gives the right result, or a `NeurulesError`."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import neurules

NUMBER = neurules.loads("input x: number output y: yes/no default no if x > 0.1 then y is yes")
CODE = neurules.loads(
    "input x: one of 0.1, 12345678901234567 open output y: yes/no default no if x isnot 0.1 and "
    "x isnot 12345678901234567 then y is yes"
)


class Records(pd.DataFrame):
    @property
    def _constructor(self):
        return Records


TENTHS = {
    "masked": lambda: np.ma.array([0.1, 5, 0.2], mask=[0, 1, 0]),
    "masked float32": lambda: np.ma.array([0.1, 5, 0.2], mask=[0, 1, 0], dtype=np.float32),
    "masked objects": lambda: np.ma.array([0.1, 5, 0.2], mask=[0, 1, 0], dtype=object),
    "float32 categories": lambda: pd.Series([0.1, None, 0.2], dtype=np.float32).astype("category"),
    "bare categories": lambda: pd.Categorical([0.1, None, 0.2]),
    "sparse": lambda: pd.Series([0.1, None, 0.2], dtype=pd.SparseDtype(np.float32)),
    "sparse with a fill": lambda: pd.Series([0.1, np.nan, 0.2], dtype=pd.SparseDtype(float, 0.1)),
    "nullable": lambda: pd.Series([0.1, None, 0.2], dtype="Float32"),
    "pandas on Arrow": lambda: pd.Series([0.1, None, 0.2], dtype="float32[pyarrow]"),
    "Arrow": lambda: pa.array([0.1, None, 0.2], pa.float32()),
    "Arrow chunks": lambda: pa.chunked_array([[0.1], [None, 0.2]], pa.float32()),
    "Arrow dictionary": lambda: pa.array([0.1, None, 0.2], pa.float32()).dictionary_encode(),
    "Arrow decimals": lambda: pa.array([Decimal("0.10"), None, Decimal("0.20")]),
    "polars": lambda: pl.Series([0.1, None, 0.2], dtype=pl.Float32),
    "numpy scalars": lambda: [np.float32(0.1), np.ma.masked, np.float32(0.2)],
}


@pytest.mark.parametrize("make", TENTHS.values(), ids=TENTHS)
@pytest.mark.parametrize("system", [NUMBER, CODE], ids=["number", "category"])
def test_a_tenth_is_a_tenth_and_a_gap_is_unknown_in_any_column(make, system):
    assert list(system.infer_batch({"x": make()})["y"]) == [False, None, True]


def test_long_codes_keep_their_digits_beside_gaps():
    cells = [12345678901234567, None, 12345678901234568]
    for column in (pd.array(cells, "Int64"), pl.Series(cells), pa.array(cells), cells):
        assert list(CODE.infer_batch({"x": column})["y"]) == [False, None, True]
    with pytest.raises(neurules.FactError, match="lost the last digits"):
        CODE.infer_batch(pd.DataFrame({"x": cells}))


@pytest.mark.parametrize(
    "column",
    [
        np.array([3], "timedelta64[ns]"),
        np.array([3], "timedelta64[D]"),
        pd.Series([pd.Timedelta(days=3)]),
        pl.Series([datetime.timedelta(3)]),
        pa.array([3], pa.duration("s")),
        [np.timedelta64(3, "D")],
        np.array([3], "datetime64[ns]"),
        np.zeros((1, 2)),
    ],
)
def test_a_length_of_time_is_not_taken_for_a_number(column):
    with pytest.raises(neurules.NeurulesError):
        NUMBER.infer_batch({"x": column})


def test_a_subclass_is_a_frame_and_so_is_an_arrow_table():
    frame = NUMBER.infer_batch(Records({"x": [0.1, 0.2]}, index=["a", "b"])).to_frame()
    assert frame["y"].to_dict() == {"a": False, "b": True}
    assert list(NUMBER.infer_batch(pa.table({"x": [0.1, 0.2]}))["y"]) == [False, True]


EVERY_TYPE = neurules.loads("""input x: number input d: date
output flag: yes/no output band: one of low, high output tags: any of b, a
output let twice = 2 * x output let day = max(d, d)
if x > 1 then flag is yes, band is high, tags is a, tags is b""")


def test_result_columns_have_the_declared_types_whatever_the_rows_hold():
    tables = [[], [{}], [{"x": 2, "d": "2026-01-02"}], [{"x": 0.25}]]
    batches = [EVERY_TYPE.infer_batch(table) for table in tables]
    assert len({tuple(map(str, batch.to_pandas().dtypes)) for batch in batches}) == 1
    assert len({tuple(batch.to_polars().dtypes) for batch in batches}) == 1
    row = [True, "high", ["b", "a"], 4.0, datetime.date(2026, 1, 2)]
    assert list(batches[2].to_polars().row(0)[::2]) == row
    assert pa.Table.from_pandas(batches[2].to_pandas()).to_pylist() == batches[2].to_polars().to_dicts()


def test_the_dask_recipe_writes_parquet_though_the_first_rows_are_unknown(tmp_path):
    import dask.dataframe as dd

    def decide(part, system):
        return system.infer_batch(part).to_frame()

    table = pd.DataFrame({"x": [None] * 8 + [2, 0.25], "d": [None] * 8 + ["2026-01-02"] * 2})
    cases = dd.from_pandas(table, npartitions=2)
    cases.map_partitions(decide, EVERY_TYPE, meta=decide(cases.head(), EVERY_TYPE)).to_parquet(tmp_path)
    written = pl.read_parquet(tmp_path / "*.parquet").sort("twice", nulls_last=True)
    assert written["twice"].to_list()[:3] == [0.5, 4, None]
    assert written["tags"].to_list()[:3] == [[], ["b", "a"], None]


def test_a_batch_says_which_names_it_has():
    batch = NUMBER.infer_batch([{"x": 1}])
    assert ("y" in batch, "x" in batch, "z" in batch, 0 in batch, list(batch)) == (
        True,
        True,
        False,
        False,
        ["y"],
    )
