"""From a frame or an array to input declarations and one matrix of floats.

In the matrix a category is its index in the variable's `choices`, a date is its ordinal, and NaN is unknown.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.columns import Coded, Column, as_column, library_of, named_columns
from neurules.engine.compiling.quantities import as_number
from neurules.engine.values import is_unknown, read_value, text_of
from neurules.kb.errors import DataError, FactError
from neurules.kb.statements import Kind, Role, Variable

Matrix = NDArray[np.float64]

FEWEST_ROWS_TO_JUDGE = 10
DISTINCT_SHARE_OF_IDENTIFIER = 0.9
_IDENTIFIER_HEADING = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|idx|serial|row|rowid|no|nr|num|number|code)\.?$|^id[\W_]|^unnamed|^$|^#$)"
    r"|[a-z](Id|ID)$"
)


def is_frame(table: object) -> bool:
    return library_of(table) in ("pandas", "polars") and hasattr(table, "columns")


def describe(table: Any) -> tuple[tuple[Variable, ...], Matrix]:
    """An input declaration for each column, and the table as a (rows, columns) matrix.

    Categories are `open` and numbers unbounded, so that any later row of the same kind fits.
    """
    columns = _columns(table)
    variables = tuple(_declare(name, column, is_category) for name, column, is_category in columns)
    return variables, _stack([column for _, column, _ in columns], variables)


def encode(table: Any, variables: Sequence[Variable]) -> Matrix:
    """A later table with the same columns in the same order. An unlisted category is unknown."""
    return _stack([column for _, column, _ in _columns(table)], variables)


def encode_column(column: Column, variable: Variable) -> NDArray[np.float64]:
    if isinstance(column, Coded):
        values: NDArray[np.float64] = np.array(_encode_cells(column.cells, variable), dtype=np.float64)[
            column.codes
        ]
    elif variable.kind is Kind.NUMBER:
        values = column.astype(np.float64, copy=False)
    else:
        cells, codes = np.unique(column, return_inverse=True)
        values = np.array(_encode_cells(cells.tolist(), variable), dtype=np.float64)[codes]
    if np.isinf(values).any():
        row = int(np.isinf(values).argmax()) + 1
        raise DataError(f"Column '{variable.name}' holds infinity in row {row}. Use NaN for unknown.")
    return values


def decode_column(values: NDArray[np.float64], variable: Variable) -> Column:
    """A column of the matrix in the form that `infer_batch` takes."""
    if variable.kind is Kind.NUMBER:
        return values
    known = ~np.isnan(values)
    if variable.kind is Kind.DATE:
        days, codes = np.unique(values, return_inverse=True)
        dates = [None if np.isnan(day) else datetime.date.fromordinal(int(day)) for day in days]
        return Coded(dates, codes)
    return Coded([*variable.choices, None], np.where(known, values, -1).astype(np.intp))


def identifiers(variables: Sequence[Variable], cases: Matrix) -> list[int]:
    """The columns that name rows rather than describe them.

    Those are texts that hardly ever repeat, whole numbers that count the rows, and whole numbers that
    hardly ever repeat under a heading such as `id`.
    """
    found = []
    for index, variable in enumerate(variables):
        values = cases[:, index][~np.isnan(cases[:, index])]
        named_so = bool(_IDENTIFIER_HEADING.search(variable.name.strip()))
        if len(values) < (2 if named_so else FEWEST_ROWS_TO_JUDGE) or variable.kind is Kind.DATE:
            continue
        if len(np.unique(values)) < DISTINCT_SHARE_OF_IDENTIFIER * len(values):
            continue
        counts_rows = bool((np.diff(np.sort(values)) == 1).all())
        if variable.kind is Kind.ONE_OF or ((values % 1 == 0).all() and (named_so or counts_rows)):
            found.append(index)
    return found


def unused_name(wanted: str, taken: Collection[str]) -> str:
    """`wanted`, with a number after it if that name is taken."""
    candidates = (wanted if number == 1 else f"{wanted}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in candidates if name not in taken)


def _columns(table: Any) -> list[tuple[str, Column, bool]]:
    """Each column with its name, and whether its type says that even numbers in it are categories."""
    if not is_frame(table):
        return [(f"x{index}", as_column(column), False) for index, column in enumerate(table.T)]
    named = named_columns(table)
    if len({str(name) for name in named}) < len(named):
        raise DataError("The table has two columns whose names read the same.")
    return [(str(name), as_column(series), str(series.dtype) == "category") for name, series in named.items()]


def _declare(name: str, column: Column, is_category: bool) -> Variable:
    if not isinstance(column, Coded):
        return Variable(Role.INPUT, name, Kind.NUMBER)
    cells = [column.cells[code] for code in np.unique(column.codes)]
    known = [cell for cell in cells if not is_unknown(cell)]
    flags = [isinstance(cell, bool | np.bool_) for cell in known]
    if known and all(flags):
        return Variable(Role.INPUT, name, Kind.YES_NO)
    if known and all(isinstance(cell, datetime.date) for cell in known):
        return Variable(Role.INPUT, name, Kind.DATE)
    if not known or (
        not is_category and not any(flags) and all(isinstance(c, Real | Decimal) for c in known)
    ):
        return Variable(Role.INPUT, name, Kind.NUMBER)
    return Variable(Role.INPUT, name, Kind.ONE_OF, tuple(sorted(set(map(text_of, known)))), open=True)


def _stack(columns: Sequence[Column], variables: Sequence[Variable]) -> Matrix:
    encoded = [encode_column(column, variable) for column, variable in zip(columns, variables, strict=True)]
    return np.column_stack(encoded)


def _encode_cells(cells: Sequence[Any], variable: Variable) -> list[float]:
    """Cells mean what they mean to the engine."""
    codes = {value: float(code) for code, value in enumerate(variable.choices)}

    def encoded(cell: Any) -> float:
        if (text := text_of(cell)) in codes and not is_unknown(cell):
            return codes[text]
        try:
            value = read_value(variable, cell)
        except FactError as error:
            raise DataError(str(error)) from None
        if value is None:
            return np.nan
        return as_number(value) if variable.is_quantity else codes.get(text_of(value), np.nan)

    return [encoded(cell) for cell in cells]
