"""From a caller's table to a checked column for each input slot."""

from __future__ import annotations

import datetime
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from itertools import chain
from operator import countOf, iadd
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurules.engine.facts.case import CaseReader, Reader, safe_bounds
from neurules.engine.facts.cases import Cases, MemberRows
from neurules.engine.facts.columns import Coded, Column, as_column, library_of, named_columns
from neurules.engine.facts.joining import Indices, Listed, from_lists, from_table
from neurules.engine.facts.members import of_member
from neurules.engine.facts.schema import Schema, as_dict, by_spelled_key, spelled_key
from neurules.engine.facts.values import (
    Day,
    RowError,
    at_row,
    beyond_today,
    check_day,
    read_several,
    read_value,
)
from neurules.engine.memory import getter
from neurules.engine.plan.slots import FALSE, TRUE, Input
from neurules.kb.analysis.lists import member_key
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError, did_you_mean, listing
from neurules.kb.statements import Variable
from neurules.kb.types import DATE, TEXT, Members, Number, Ordered

T = TypeVar("T")


def read_table(
    schema: Schema,
    reader: CaseReader,
    table: Any,
    unknown: Collection[str],
    today: Day | None,
    members: Mapping[str, Any] = {},
    key: str | None = None,
) -> Cases:
    """`members` has a table for some of the lists, whose rows name their case in the column `key`."""
    unknown, table = schema.unknown(unknown), _collected(table)
    joined = _joined(schema, table, members, key) if members else {}
    columns, count = _columns(schema, table, {*unknown, *joined}, key if joined else None)
    lists = {home: _listed(schema, home, columns, count, unknown, joined.get(home)) for home in schema.lists}
    cases = _cases(schema, reader, columns | {home: one.sizes for home, one in lists.items()}, count, unknown)
    todays = None
    if schema.variables.get(TODAY) is TODAY_INPUT:
        slot = schema.slots[TODAY].index
        day = DATE.encode(read_value(TODAY_INPUT, today) or datetime.date.today())
        given = cases.numbers.get(slot) if today is None else None
        cases.numbers[slot] = todays = np.full(count, day) if given is None else np.nan_to_num(given, nan=day)
        _check_days(schema, cases, todays)
    for home, listed in lists.items():
        own, absent = schema.lists[home], [name.removeprefix(f"{home}.") for name in unknown if "." in name]
        try:
            columns = (
                _columns(own, listed.table, absent, key if home in joined else None)[0]
                if len(listed.owners)
                else {}
            )
            given_members = _cases(own, reader.lists[home], columns, len(listed.owners), absent)
            if todays is not None and own.ending_today:
                _check_days(own, given_members, todays[listed.owners])
        except RowError as error:
            _place_in_list(error, home, None if home in joined else listed.owners)
        cases.lists[home] = MemberRows(given_members, listed)
    return cases


def _collected(table: Any) -> Any:
    is_lazy = hasattr(table, "collect") and hasattr(table, "collect_schema") and not hasattr(table, "height")
    if is_lazy or isinstance(table, Mapping) or hasattr(table, "columns"):
        return table.collect() if is_lazy else table
    if isinstance(table, Iterable) and not isinstance(table, str):
        return table if type(table) is list else list(table)
    raise DataError(
        f"A table is a frame, a dict of columns or a list of dicts, not a {type(table).__name__}."
    )


def _columns(
    schema: Schema, table: Any, unknown: Collection[str], key: str | None
) -> tuple[dict[Any, Any], int]:
    """The columns by name, and the number of rows. The column `key` need be no input."""
    if type(table) is list:
        return _columns_of_records(schema, table, unknown if key else (), key), len(table)
    columns = by_spelled_key(named_columns(table))
    present = {*columns, *unknown, *schema.optional}
    try:
        schema.check_keys(present, columns.keys() - {key} if key else columns, "column")
        if absent := schema.absent(present):
            names = [f"{schema.home}.{name}" for name in absent] if schema.home else absent
            hint = (
                f"If that is meant, pass unknown={names!r}." if len(absent) < 10 else "Name them in unknown=."
            )
            raise FactError(f"The table has no column for {listing(absent)}. {hint}", names[0])
    except FactError as error:
        raise (
            FactError(f"In the members of '{schema.home}': {error}", *error.faults) if schema.home else error
        ) from None
    return columns, _length(columns) if columns else len(table)


def key_column(table: Any, key: str, what: str) -> Any:
    """It may be the index of a pandas frame."""
    if type(table) is list:
        return [as_dict(record).get(key) for record in table]
    if key in (columns := named_columns(table)):
        return columns[key]
    if library_of(table) == "pandas" and key in table.index.names:
        return table.index.get_level_values(key).to_series()
    raise DataError(f"The {what} have no column '{key}'.{did_you_mean(key, map(str, columns))}")


def _joined(schema: Schema, table: Any, members: Mapping[str, Any], key: str | None) -> dict[str, Listed]:
    if not isinstance(members, Mapping) or key is None:
        raise DataError(
            "Name each list, and the column that both tables have: members={LIST: table}, key=COLUMN."
        )
    keys, joined = as_column(key_column(table, key, "cases")), {}
    for name, own in members.items():
        if (home := spelled_key(name)) not in schema.lists:
            raise FactError(f"'{home}' is not a list.{did_you_mean(home, schema.lists)}", home)
        theirs = key_column(own := _collected(own), key, f"members of '{home}'")
        joined[home] = from_table(home, keys, as_column(theirs), own, key)
    return joined


def _listed(
    schema: Schema,
    home: str,
    columns: dict[Any, Any],
    count: int,
    unknown: Collection[str],
    joined: Listed | None,
) -> Listed:
    head, given = schema.variables[home], columns.get(home)
    named = ((member_key(key, [home]), column) for key, column in columns.items() if key not in schema.keys)
    flat = {key[1:]: column for key, column in named if key}
    if joined and (given is not None or flat):
        raise FactError(f"'{home}' is given twice: as a table of members, and in the table of cases.", home)
    if home in unknown:
        given, flat, joined = None, {}, None
    listed = joined or (
        given if type(given) is Listed else from_lists(head, [None] * count if given is None else given, flat)
    )
    if isinstance(head.type, Members) and head.type.fixed is not None:
        return listed._replace(sizes=np.nan_to_num(listed.sizes, nan=head.type.fixed))
    return listed


def _place_in_list(error: RowError, home: str, owners: Indices | None) -> NoReturn:
    """Raises the error of a member's row anew: as one of the second table, or else in the row of its case."""
    if owners is None:
        with at_row(error.row, home):
            raise error.cause
    row = int(owners[error.row])
    faults = {
        name.removeprefix(f"{home}."): text.replace(f"'{home}.", "'", 1)
        for name, text in error.faults.items()
    }
    with at_row(row):
        raise (
            of_member(FactError.of(faults), home, error.row - int(np.searchsorted(owners, row)) + 1)
            if faults
            else error.cause
        )


def _cases(
    schema: Schema, reader: Reader, columns: dict[Any, Any], count: int, unknown: Collection[str]
) -> Cases:
    cases = Cases(count)
    for key, column in columns.items():
        if (key not in unknown or key in schema.lists) and key in schema.keys:
            _read_column(schema, reader, key, column, cases)
    return cases


def _check_days(schema: Schema, cases: Cases, todays: NDArray[np.float64]) -> None:
    for dated in (one for one in schema.ending_today if one.index in cases.numbers):
        days = cases.numbers[dated.index]
        for row in np.flatnonzero(beyond_today(dated.variable, days, todays))[:1].tolist():
            with at_row(row):
                check_day(dated.variable, days[row], todays[row])


def _length(columns: dict[Any, Any]) -> int:
    for name, column in columns.items():
        if isinstance(column, str) or not hasattr(column, "__len__"):
            raise DataError(f"'{name}' is one value, not a column. For a single case, call infer.")
    lengths = {
        len(column.sizes if type(column) is Listed else column): name for name, column in columns.items()
    }
    if len(lengths) > 1:
        raise DataError(
            f"The columns differ in length: {listing(f'{n!r} has {k}' for k, n in lengths.items())}."
        )
    return next(iter(lengths), 0)


def _columns_of_records(
    schema: Schema, records: list[Any], joined: Collection[str], key: str | None
) -> dict[Any, Any]:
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
    if any(name != spelled_key(name) for name in keys):
        return _columns_of_records(schema, list(map(as_dict, records)), joined, key)
    for shape, row in shapes.items():
        with at_row(row):
            schema.check_keys({*shape, *joined}, [name for name in shape if name != key])
    return {name: cells[position :: len(keys)] for position, name in enumerate(keys)}


def _each_cell(column: Coded, read: Callable[[Any], T], blank: T) -> list[T]:
    """Reads each distinct cell. One that no row has is not judged."""
    values = []
    for code, cell in enumerate(column.cells):
        try:
            values.append(read(cell))
        except FactError:
            for row in np.flatnonzero(column.codes == code)[:1]:
                with at_row(int(row)):
                    raise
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


def _read_column(schema: Schema, reader: Reader, key: str, data: Any, cases: Cases) -> None:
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
    elif key in schema.by_value:
        values = _each_cell(coded, lambda cell: read_value(variable, cell), None)
        _store(cases, schema.by_value[key], coded, [_TRUTH_STATES[value] for value in values])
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
        with at_row(int(row)):
            read_value(variable, column[row].item())
    return numbers


def suspects(ordered: Ordered, numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The numbers that a declaration does not allow, and those that may be too long to hold."""
    low, high = safe_bounds(ordered)
    outside = (numbers < low) | (numbers > high)
    return outside | (numbers > np.floor(numbers)) if ordered.whole else outside
