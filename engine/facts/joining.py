"""The members of many cases as one table: from a column of lists, or from a second table and a key."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.facts.columns import Coded, Column, as_column, library_of
from neurules.engine.facts.members import members_of
from neurules.engine.facts.values import at_row, is_unknown, text_of
from neurules.kb.errors import DataError, FactError
from neurules.kb.statements import Variable

MOST_IN_A_BATCH = 20_000_000  # members of one list
NO_CASE = -1
SPARSEST_KEYS = 8  # whole numbers that leave more gaps than this are searched, not looked up

_NO_DECIMALS = re.compile(r"^(-?[0-9]+)\.0+$")

Indices = NDArray[np.intp]


class Listed(NamedTuple):
    """`sizes` has each case's number of members, or NaN. `owners` has the case of each row of the `table`."""

    sizes: NDArray[np.float64]
    table: Any
    owners: Indices

    @staticmethod
    def in_order(sizes: Any, table: Any) -> Listed:
        sizes = np.asarray(sizes, np.float64)
        return Listed(sizes, table, np.repeat(np.arange(len(sizes)), np.nan_to_num(sizes).astype(np.intp)))


def refuse_too_many(home: str, count: float) -> None:
    if count > MOST_IN_A_BATCH:
        raise DataError(f"'{home}' has more than {MOST_IN_A_BATCH:,} members in all. Run the batch in parts.")


def by_case(owners: Indices) -> Indices:
    """A stable `argsort`. Sorting each case and row as one number takes a fifth of the time."""
    bits = len(owners).bit_length()
    return np.sort(owners.astype(np.int64) << bits | np.arange(len(owners))) & (1 << bits) - 1


def cells_of(data: Any) -> list[Any]:
    column = as_column(data)
    return (
        [column.cells[code] for code in column.codes.tolist()]
        if isinstance(column, Coded)
        else column.tolist()
    )


def from_lists(head: Variable, data: Any, flat: Mapping[tuple[int, str], Any]) -> Listed:
    """A cell is a list of members, or their number. `flat` has the columns named like `person.2.age`."""
    if listed := None if flat else _from_structs(data):
        return listed
    cells = [
        c.tolist() if type(c) is np.ndarray else c for c in (data if type(data) is list else cells_of(data))
    ]
    is_plain = not flat and set(map(type, cells)) <= {list, tuple, type(None)}
    if not (is_plain and set(map(type, chain.from_iterable(filter(None, cells)))) <= {dict}):
        columns, given, cells, count = {key: cells_of(one) for key, one in flat.items()}, cells, [], 0
        for row, cell in enumerate(given):
            with at_row(row):
                cells.append(members_of(head, cell, {key: column[row] for key, column in columns.items()}))
            refuse_too_many(head.name, count := count + len(cells[-1] or ()))
    sizes = [np.nan if cell is None else len(cell) for cell in cells]
    refuse_too_many(head.name, np.nansum(sizes))
    return Listed.in_order(sizes, list(chain.from_iterable(filter(None, cells))))


def _from_structs(data: Any) -> Listed | None:
    """Of a column whose type says that it holds lists of structs."""
    library = library_of(data)
    if library == "polars":
        polars = sys.modules["polars"]
        if data.dtype == polars.List and data.dtype.inner == polars.Struct:
            sizes = data.list.len()
            return Listed.in_order(sizes.to_numpy(), data.filter(sizes > 0).explode().struct.unnest())
    elif library == "pyarrow" or (library == "pandas" and hasattr(data.dtype, "pyarrow_dtype")):
        pyarrow, compute = sys.modules["pyarrow"], importlib.import_module("pyarrow.compute")
        column, types = pyarrow.array(data) if library == "pandas" else data, pyarrow.types
        is_list = types.is_list(column.type) or types.is_large_list(column.type)
        if is_list and types.is_struct(column.type.value_type):
            sizes = compute.list_value_length(column).to_numpy(zero_copy_only=False)
            return Listed.in_order(sizes, pyarrow.Table.from_struct_array(compute.list_flatten(column)))
    return None


class Join(NamedTuple):
    """`owners` has each member's case, or `NO_CASE`. The others flag the cases with such a key."""

    owners: Indices
    blank: NDArray[np.bool_]
    repeated: NDArray[np.bool_]

    @staticmethod
    def of(cases: Column, members: Column) -> Join:
        own, theirs, count = _codes(cases, members)
        cases_with = np.bincount(own[own >= 0], minlength=count + 1)
        case_of = np.full(count + 1, NO_CASE)
        case_of[own] = np.arange(len(own))
        case_of[-1] = NO_CASE
        return Join(case_of[theirs], own < 0, cases_with[own] > 1)


def _codes(cases: Column, members: Column) -> tuple[Indices, Indices, int]:
    """A code for each key, below the count that comes last. A blank key is -1, and a strange one may be."""
    if (
        not (isinstance(cases, Coded) or isinstance(members, Coded))
        and cases.dtype.kind == members.dtype.kind
    ):
        if cases.dtype.kind == "i" and len(cases) and len(members):
            low, high = int(min(cases.min(), members.min())), int(max(cases.max(), members.max()))
            if high - low < SPARSEST_KEYS * len(cases):
                return cases.astype(np.intp) - low, members.astype(np.intp) - low, high - low + 1
        both = np.concatenate([cases, members])
        distinct, codes = np.unique(both, return_inverse=True)
        codes[both != both] = -1
        return codes[: len(cases)], codes[len(cases) :], len(distinct)
    known: dict[str | None, int] = {None: -1}
    sides = []
    for column in (cases, members):
        cells, places = (
            (column.cells, column.codes)
            if isinstance(column, Coded)
            else np.unique(column, return_inverse=True)
        )
        sides.append(
            np.array([known.setdefault(key_text(c), len(known) - 1) for c in cells], np.intp)[places]
        )
    return sides[0], sides[1], len(known) - 1


def key_text(cell: Any) -> str | None:
    """The key 7 is the key 7.0, as a number or as text. The text 007 is another key."""
    if type(cell) is str and cell.isascii() and "." not in cell:
        return cell.strip() or None
    return None if is_unknown(cell) else _NO_DECIMALS.sub(r"\1", text_of(cell).strip())


def key_fault(key: str, cell: Any, of_member: bool) -> FactError:
    """For a member that has no case, or a case whose key is blank or repeated."""
    if (text := key_text(cell)) is None:
        return FactError(
            f"Its '{key}' is blank, so it {'has no case' if of_member else 'has no members'}.", key
        )
    if of_member:
        return FactError(f"No case has the '{key}' {text}.", key)
    return FactError(f"Another case has the '{key}' {text} too. Each case needs its own.", key)


def from_table(home: str, keys: Column, members: Column, table: Any, key: str) -> Listed:
    """`keys` has the key of each case, and `members` that of each row of the table."""
    refuse_too_many(home, len(members))
    join = Join.of(keys, members)
    for of, column, faulty in (
        ("", keys, join.blank | join.repeated),
        (home, members, join.owners == NO_CASE),
    ):
        for row in np.flatnonzero(faulty)[:1].tolist():
            with at_row(row, of):
                cell = column.cells[column.codes[row]] if isinstance(column, Coded) else column[row]
                raise key_fault(key, cell, bool(of))
    return Listed(np.bincount(join.owners, minlength=len(keys)).astype(np.float64), table, join.owners)
