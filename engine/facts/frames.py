"""From a caller's table to a checked column for each input slot."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from operator import countOf, iadd
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByCode, ByFact, Rows
from neurules.engine.facts.case import CaseReader, safe_bounds
from neurules.engine.facts.columns import Coded, Column, as_column, named_columns
from neurules.engine.facts.schema import Schema, as_dict, by_spelled_key, spelled_key
from neurules.engine.facts.values import Day, beyond_today, check_day, read_several, read_value
from neurules.engine.memory import getter
from neurules.engine.plan.slots import FALSE, TRUE, Input
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError, listing
from neurules.kb.statements import Variable
from neurules.kb.types import DATE, TEXT, Number, Ordered

T = TypeVar("T")
Codes = NDArray[np.integer[Any]]


@dataclass
class Cases:
    """A number's column holds floats. A category's holds codes, with the state that each stands for."""

    count: int
    numbers: dict[int, NDArray[np.float64]] = field(default_factory=dict)
    categories: dict[int, tuple[Codes, NDArray[np.intp]]] = field(default_factory=dict)
    texts: dict[int, NDArray[np.object_]] = field(default_factory=dict)  # by code, where it is not listed

    def rows(self, slot: Input, part: slice) -> Rows:
        count = len(range(self.count)[part])
        if slot.type.ordered:
            given = slot.index in self.numbers
            return ByFact(slot, self.numbers[slot.index][part] if given else np.full(count, np.nan))
        if slot.index not in self.categories:
            rows = ByCode(slot, np.zeros(count, np.uint8), np.array([slot.size]))
            rows.texts = np.full(count, None) if slot.type == TEXT else None
            return rows
        codes, states = self.categories[slot.index]
        rows = ByCode(slot, codes[part], states)
        if slot.index in self.texts:
            rows.texts = self.texts[slot.index][codes[part]]
        return rows

    def count_unlisted(self, slot: Input) -> Counter[str]:
        texts, counts = self.texts[slot.index], Counter[str]()
        for text, count in zip(texts, np.bincount(self.categories[slot.index][0]).tolist(), strict=False):
            if text is not None and count:
                counts[text] += count
        return counts


def read_table(
    schema: Schema, reader: CaseReader, table: Any, unknown: Collection[str], today: Day | None
) -> Cases:
    unknown = schema.unknown(unknown)
    if hasattr(table, "collect") and hasattr(table, "collect_schema") and not hasattr(table, "height"):
        table = table.collect()  # a lazy frame of polars
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        columns = by_spelled_key(named_columns(table))
        present = {*columns, *unknown}
        schema.check_keys(present, columns, "column")
        if absent := schema.absent(present):
            few = len(absent) < 10
            hint = f"If that is meant, pass unknown={absent!r}." if few else "Name them in unknown=."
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
        if key not in unknown and key in schema.keys:
            _read_column(schema, reader, key, column, cases)
    if schema.variables.get(TODAY) is TODAY_INPUT:
        slot = schema.slots[TODAY].index
        day = DATE.encode(read_value(TODAY_INPUT, today) or datetime.date.today())
        given = cases.numbers.get(slot) if today is None else None
        cases.numbers[slot] = np.full(cases.count, day) if given is None else np.nan_to_num(given, nan=day)
        for dated in (one for one in schema.ending_today if one.index in cases.numbers):
            days, todays = cases.numbers[dated.index], cases.numbers[slot]
            for row in np.flatnonzero(beyond_today(dated.variable, days, todays))[:1]:
                _at_row(int(row), partial(check_day, dated.variable, days[row], todays[row]))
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


def _read_column(schema: Schema, reader: CaseReader, key: str, data: Any, cases: Cases) -> None:
    variable = schema.keys[key]
    column = as_column(data, variable.choices)
    if isinstance(variable.type, Ordered):
        cases.numbers[schema.slots[key].index] = numbers_in(variable, variable.type, column)
        return
    coded = as_coded(column)
    if variable.type.several:
        askable = schema.askable[key]
        truths: list[dict[str, bool]] = _each_cell(
            coded, lambda cell: read_several(variable, cell, askable), {}
        )
        for value, slot in askable.items():
            _store(cases, slot, coded, [_TRUTH_STATES[truth.get(value)] for truth in truths])
    elif key in schema.members:
        values = _each_cell(coded, lambda cell: read_value(variable, cell), None)
        _store(cases, schema.members[key], coded, [_TRUTH_STATES[value] for value in values])
    elif isinstance(column, Coded) and column.is_as_listed:
        slot = schema.slots[key]
        _store(cases, slot, coded, [*range(len(variable.choices)), slot.size])
    elif variable.type == TEXT and _are_plain(texts := coded.cells[:-1]) and coded.cells[-1] is None:
        slot = schema.slots[key]
        named = slot.named_texts
        _store(
            cases,
            slot,
            coded,
            [*(named.get(t) or bisect_right(slot.cuts or (), t) for t in texts), slot.size],
        )
        cases.texts[slot.index] = np.array(coded.cells, object)
    else:
        slot = schema.slots[key]
        read = _each_cell(coded, partial(reader.state_of, slot), reader.state_of(slot, None))
        _store(cases, slot, coded, [min(state, slot.size) for state, _ in read])
        if variable.type == TEXT or any(text is not None for _, text in read):
            cases.texts[slot.index] = np.array([text for _, text in read], object)


def _are_plain(cells: Sequence[Any]) -> bool:
    """Whether all are texts that need no closer look."""
    return (
        bool(cells)
        and set(map(type, cells)) == {str}
        and all(map(str.isascii, cells))
        and all(map(str.strip, cells))
    )


_TRUTH_STATES: dict[Any, int] = {True: TRUE, False: FALSE, None: 2}


def _store(cases: Cases, slot: Input, column: Coded, states: list[int]) -> None:
    codes, by_code = column.codes, np.array(states, np.intp)
    if slot.index in cases.categories:  # some records name a value, and others the whole variable
        earlier_codes, earlier = cases.categories[slot.index]
        codes, by_code = np.minimum(by_code[codes], earlier[earlier_codes]), np.arange(slot.size + 1)
    cases.categories[slot.index] = codes, by_code


def numbers_in(variable: Variable, ordered: Ordered, column: Column) -> NDArray[np.float64]:
    if isinstance(column, Coded) or not isinstance(ordered, Number):
        coded = as_coded(column)
        values = _each_cell(coded, lambda cell: read_value(variable, cell), None)
        by_code = [np.nan if value is None else ordered.encode(value) for value in values]
        return np.array(by_code, np.float64).take(coded.codes)
    numbers = np.ascontiguousarray(column, np.float64)
    for row in np.flatnonzero(suspects(ordered, numbers)):
        _at_row(int(row), lambda: read_value(variable, column[row].item()))  # noqa: B023
    return numbers


def suspects(ordered: Ordered, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The numbers that a declaration does not allow, and those that may be too long to hold."""
    low, high = safe_bounds(ordered)
    outside = (numbers < low) | (numbers > high)
    return outside | (numbers > np.floor(numbers)) if ordered.whole else outside
