"""A batch of a few rows. Running them one by one is faster than setting up columns."""

from __future__ import annotations

import datetime
import sys
from operator import countOf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.result import BatchResult
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.columns import Coded, coded_cells, library_of
from neurules.engine.facts.schema import Schema
from neurules.engine.facts.values import Day, is_unknown
from neurules.engine.inferring import infer
from neurules.engine.result import Result
from neurules.engine.verdicts import STATUSES
from neurules.kb.conditions import TODAY

SAMPLE = 16
MOST_SLOW_ROWS = 15  # in which formulas take the two passes, as facts are missing
_PLAIN = {"float64", "int64", "bool", "str", "string", "object"}  # of pandas


def few_records(schema: Schema, table: Any, most: int) -> list[dict[str, Any]] | None:
    """The rows of a short table, if it is plain enough for them to mean just what its columns do."""
    if type(table) is list:
        return table if len(table) <= most and countOf(map(type, table), dict) == len(table) else None
    library = (
        library_of(table) if hasattr(type(table), "iter_rows") or hasattr(type(table), "itertuples") else ""
    )
    if library == "polars" and len(table) <= most:
        records: list[dict[str, Any]] = table.to_dicts()
        is_plain = (
            records
            and schema.has_all(records[0])
            and sys.modules["polars"].Float32 not in map(type, table.dtypes)
        )
        return records if is_plain else None
    if library == "pandas" and len(table) <= most and all(kind.name in _PLAIN for kind in table.dtypes):
        names, rows = list(table), table.to_numpy(object).tolist()
    elif type(table) is dict and all(
        type(column) is list and len(column) <= most for column in table.values()
    ):
        names, rows = list(table), list(zip(*table.values(), strict=False))
        rows *= len(set(map(len, table.values()))) == 1
    else:
        return None
    is_plain = len(set(names)) == len(names) and schema.has_all(names)
    return [dict(zip(names, row, strict=True)) for row in rows] if is_plain else None


class TooSlowError(Exception):
    """The first rows show that columns will be faster."""


class FewResults(BatchResult):
    """What only columns can tell is worked out from them when first needed."""

    def __init__(
        self, system: Evaluator, table: Any, records: list[dict[str, Any]], today: Day | None
    ) -> None:
        self._system, self._today = system, today
        if system.plan.has_today and today is None:  # one day for all, and for whatever is asked later
            day = datetime.date.today()
            records = [{**one, TODAY: day} if is_unknown(one.get(TODAY)) else {**one} for one in records]
        self._results = results = [infer(system, record, today=today) for record in records[:SAMPLE]]
        if len(records) > SAMPLE:
            slow = countOf(map(type, results), Result) * system.plan.has_formulas
            if slow * len(records) > MOST_SLOW_ROWS * SAMPLE:
                raise TooSlowError
            results += [infer(system, record, today=today) for record in records[SAMPLE:]]
        self._records = [*map(dict.copy, records)] if records is table else records
        self._index = getattr(table, "index", None) if hasattr(type(table), "iloc") else None

    def __getattr__(self, name: str) -> Any:
        if name not in ("_cases", "_verdicts", "_probabilities"):
            raise AttributeError(f"'BatchResult' object has no attribute '{name}'")
        index = self._index
        super().__init__(self._system, self._records, (), self._today)
        self._index = index
        return getattr(self, name)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        return np.array([result[name] for result in self._results], object)

    def status(self, name: str, value: str | None = None) -> NDArray[np.object_]:
        return np.array([result.status(name, value).value for result in self._results], object)

    def _floats(self, name: str) -> NDArray[np.float64]:
        return np.array([result[name] for result in self._results], np.float64)

    def coded(self, name: str) -> Coded:
        return coded_cells([result[name] for result in self._results])

    def coded_status(self, name: str, value: str | None = None) -> Coded:
        codes = [STATUSES.index(result.status(name, value)) for result in self._results]
        return Coded([status.value for status in STATUSES], np.array(codes, np.uint8))
