"""From a caller's table to a checked column for each input slot."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from operator import countOf, iadd
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, BySpan, Rows
from neurules.engine.facts.columns import Coded, Column, as_column, named_columns
from neurules.engine.facts.schema import Schema, as_dict, by_spelled_key, spelled_key
from neurules.engine.memory import getter
from neurules.engine.plan.quantities import as_number, range_of
from neurules.engine.plan.slots import FALSE, TRUE, Input
from neurules.engine.values import read_several, read_value, yes_or_no
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError, did_you_mean, listing
from neurules.kb.spelling import LARGEST_WHOLE
from neurules.kb.statements import Kind, Variable

T = TypeVar("T")
Codes = NDArray[np.integer[Any]]


@dataclass
class Cases:
    """A number's column holds floats. A category's holds codes, with the state that each stands for."""

    count: int
    numbers: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    categories: dict[int, tuple[Codes, NDArray[np.intp]]] = field(default_factory=dict)
    unlisted: dict[int, NDArray[np.object_]] = field(default_factory=dict)  # the text of each code

    def rows(self, slot: Input, part: slice) -> Rows:
        count = len(range(self.count)[part])
        if slot.cuts is not None:
            numbers = self.numbers[slot.index][part] if slot.index in self.numbers else np.full(count, np.nan)
            return BySpan(slot, (numbers, numbers))
        if slot.index not in self.categories:
            return ByCode(slot, np.zeros(count, np.uint8), np.array([slot.size]))
        codes, states = self.categories[slot.index]
        rows = ByCode(slot, codes[part], states)
        if slot.index in self.unlisted:
            rows.unlisted = self.unlisted[slot.index][codes[part]]
        return rows

    def count_unlisted(self, slot: Input) -> Counter[str]:
        texts, counts = self.unlisted[slot.index], Counter[str]()
        for text, count in zip(texts, np.bincount(self.categories[slot.index][0]).tolist(), strict=False):
            if text is not None and count:
                counts[text] += count
        return counts


def read_table(
    schema: Schema, table: Any, unknown: Collection[str], today: datetime.date | str | None
) -> Cases:
    unknown = list(map(spelled_key, [unknown] if isinstance(unknown, str) else unknown))
    for name in unknown:
        if name not in schema.variables and name not in schema.members:
            raise FactError(f"'{name}' is not an input.{did_you_mean(name, schema.variables)}")
    if hasattr(table, "collect") and hasattr(table, "collect_schema") and not hasattr(table, "height"):
        table = table.collect()  # a lazy frame of polars
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        columns = by_spelled_key(named_columns(table))
        present = {*columns, *unknown}
        schema.check_keys(present, columns, "column")
        if absent := schema.absent(present):
            hint = (
                f"If that is meant, pass unknown={absent!r}."
                if len(absent) < 10
                else "Name them in unknown=."
            )
            raise FactError(f"The table has no column for {listing(absent)}. {hint}")
        cases = Cases(_length(columns))
    elif isinstance(table, Iterable) and not isinstance(table, str):
        records = list(table)
        columns, cases = _columns_of_records(schema, records), Cases(len(records))
    else:
        raise DataError(
            f"A table is a frame, a dict of columns or a list of dicts, not a {type(table).__name__}."
        )
    for key, column in columns.items():
        if key not in unknown and (key in schema.variables or key in schema.members):
            _read_column(schema, key, column, cases)
    if schema.variables.get(TODAY) is TODAY_INPUT:
        slot, day = (
            schema.slots[TODAY].index,
            as_number(read_value(TODAY_INPUT, today) or datetime.date.today()),
        )
        given = cases.numbers.get(slot) if today is None else None
        cases.numbers[slot] = np.full(cases.count, day) if given is None else np.nan_to_num(given, nan=day)
    return cases


def _length(columns: dict[Any, Any]) -> int:
    for name, column in columns.items():
        if isinstance(column, str) or not hasattr(column, "__len__"):
            raise DataError(f"'{name}' is one value, not a column. For a single case, call infer.")
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        raise DataError(
            f"The columns differ in length: {listing(f'{n!r} has {k}' for k, n in lengths.items())}."
        )
    return next(iter(lengths), 0)


def _columns_of_records(schema: Schema, records: list[Any]) -> dict[Any, Any]:
    """Each record is judged as `infer` would judge it."""
    if not records:
        return {}
    if countOf(map(type, records), dict) < len(records):
        records = [as_dict(record) for record in records]
    keys = list(records[0])
    try:
        if countOf(map(len, records), len(keys)) < len(records):
            raise KeyError
        cells: list[Any] = reduce(iadd, map(getter(keys), records), [])
        shapes = {tuple(keys): 0}
    except KeyError:  # the records differ in their keys
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        cells = list(chain.from_iterable(map(record.get, keys) for record in records))
        shapes = {}
        if not schema.slots.keys() >= set(keys):
            for row, record in enumerate(records):
                shapes.setdefault(tuple(record), row)
    if any(key != spelled_key(key) for key in keys):
        return _columns_of_records(schema, list(map(as_dict, records)))
    for shape, row in shapes.items():
        _at_row(row, lambda: schema.check_keys(set(shape), shape))  # noqa: B023
    return {key: cells[position :: len(keys)] for position, key in enumerate(keys)}


def _at_row(row: int, read: Callable[[], T]) -> T:
    try:
        return read()
    except FactError as error:
        raise FactError(f"Row {row} (counting from 0): {error}") from None


def _each_cell(column: Coded, read: Callable[[Any], T], blank: T) -> list[T]:
    """Reads each distinct cell. One that no row has is not judged."""
    values = []
    for code, cell in enumerate(column.cells):
        try:
            values.append(read(cell))
        except FactError:
            for row in np.flatnonzero(column.codes == code)[:1]:
                _at_row(int(row), lambda: read(cell))  # noqa: B023
            values.append(blank)
    return values


def as_coded(column: Column) -> Coded:
    if not isinstance(column, Coded):
        cells, inverse = np.unique(column, return_inverse=True)
        column = Coded(cells.tolist(), inverse)
    codes = column.codes
    if codes.dtype.kind == "i":
        last = len(column.cells) - 1
        codes = codes.astype(np.min_scalar_type(last + 1))
        np.minimum(codes, max(last, 0), out=codes)  # -1 has wrapped round to the top
    return Coded(column.cells, codes)


def _read_column(schema: Schema, key: str, data: Any, cases: Cases) -> None:
    variable = schema.variables.get(key) or yes_or_no(schema.members[key].variable, key)
    column = as_column(data, variable.choices)
    if variable.is_quantity:
        cases.numbers[schema.slots[key].index] = _numbers(variable, column)
        return
    coded = as_coded(column)
    if variable.kind is Kind.ANY_OF:
        askable = schema.askable[key]
        truths: list[dict[str, bool]] = _each_cell(
            coded, lambda cell: read_several(variable, cell, askable), {}
        )
        for value, slot in askable.items():
            _store(cases, slot, coded, [_TRUTH_STATES[truth.get(value)] for truth in truths])
    elif key in schema.members:
        values = _each_cell(coded, lambda cell: read_value(variable, cell), None)
        _store(cases, schema.members[key], coded, [_TRUTH_STATES[value] for value in values])
    else:
        slot = schema.slots[key]
        read = _each_cell(coded, partial(schema.state_of, slot), schema.state_of(slot, None))
        _store(cases, slot, coded, [min(state, slot.size) for state, _ in read])
        if any(text is not None for _, text in read):
            cases.unlisted[slot.index] = np.array([text for _, text in read], object)


_TRUTH_STATES: dict[Any, int] = {True: TRUE, False: FALSE, None: 2}


def _store(cases: Cases, slot: Input, column: Coded, states: list[int]) -> None:
    codes, by_code = column.codes, np.array(states, np.intp)
    if slot.index in cases.categories:  # some records name a value, and others the whole variable
        earlier_codes, earlier = cases.categories[slot.index]
        codes, by_code = np.minimum(by_code[codes], earlier[earlier_codes]), np.arange(slot.size + 1)
    cases.categories[slot.index] = codes, by_code


def _numbers(variable: Variable, column: Column) -> NDArray[np.float64]:
    if isinstance(column, Coded) or variable.kind is Kind.DATE:
        coded = as_coded(column)
        values = _each_cell(coded, lambda cell: read_value(variable, cell), None)
        by_code = [np.nan if value is None else as_number(value) for value in values]
        return np.array(by_code, np.float64).take(coded.codes)
    numbers = np.ascontiguousarray(column, np.float64)
    for row in np.flatnonzero(suspects(variable, numbers)):
        _at_row(int(row), lambda: read_value(variable, column[row].item()))  # noqa: B023
    return numbers


def suspects(variable: Variable, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The numbers that a declaration does not allow, and those that may be too long to hold."""
    low, high = range_of(variable)
    outside = (numbers < max(low, -LARGEST_WHOLE)) | (numbers > min(high, LARGEST_WHOLE))
    return outside | (numbers > np.floor(numbers)) if variable.whole else outside
