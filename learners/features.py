"""From a frame or an array to input declarations and one matrix of floats.

In the matrix a category is its index in the variable's `offered` values, of which the last stands for any
unlisted one. A date is its ordinal, and NaN is unknown.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.facts.columns import Coded, Column, as_column, library_of, named_columns
from neurules.engine.facts.values import is_unknown, read_value, text_of
from neurules.kb.errors import DataError, FactError
from neurules.kb.spelling import composed
from neurules.kb.statements import Role, Variable
from neurules.kb.types import DATE, NUMBER, YES_NO, OneOf, Ordered

Matrix = NDArray[np.float64]


def is_frame(table: object) -> bool:
    return bool(library_of(table)) and hasattr(table, "columns")


def describe(table: Any) -> tuple[tuple[Variable, ...], Matrix]:
    """An input declaration for each column, and the table as a (rows, columns) matrix.

    Categories are `open` and numbers unbounded, so that any later row of the same kind fits.
    """
    columns = _columns(table)
    variables = tuple(_declare(name, column, is_category) for name, column, is_category in columns)
    return variables, _stack([column for _, column, _ in columns], variables)


def encode(table: Any, variables: Sequence[Variable]) -> Matrix:
    """A later table with the same columns in the same order."""
    return _stack([column for _, column, _ in _columns(table)], variables)


def encode_column(column: Column, variable: Variable) -> NDArray[np.float64]:
    if isinstance(column, Coded):
        values = np.array(_encode_cells(column.cells, variable), np.float64).take(column.codes)
    elif variable.type == NUMBER:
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
    if variable.type == NUMBER:
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    decode = variable.type.decode
    return Coded([decode(int(value)) if value == value else None for value in distinct.tolist()], codes)


def without_unlisted(cases: Matrix, variables: Sequence[Variable]) -> Matrix:
    """With unlisted values as unknown, as models and cluster rules take them."""
    unlisted = np.array([len(variable.choices) if variable.open else np.nan for variable in variables])
    found = cases == unlisted
    return np.where(found, np.nan, cases) if found.any() else cases


def unused_name(wanted: str, taken: Collection[str]) -> str:
    """`wanted`, with a number after it if that name is taken."""
    candidates = (wanted if number == 1 else f"{wanted}-{number}" for number in range(1, len(taken) + 2))
    return next(name for name in candidates if name not in taken)


def _columns(table: Any) -> list[tuple[str, Column, bool]]:
    """Each column with its name, and whether its type says that even numbers in it are categories."""
    if not is_frame(table):
        return [(f"x{index}", as_column(column), False) for index, column in enumerate(table.T)]
    named = named_columns(table)
    names = [composed(str(name)) for name in named]
    if len(set(names)) < len(named):
        raise DataError("The table has two columns whose names read the same.")
    return [
        (name, as_column(series), str(getattr(series, "dtype", "")) == "category")
        for name, series in zip(names, named.values(), strict=True)
    ]


def _declare(name: str, column: Column, is_category: bool) -> Variable:
    if not isinstance(column, Coded):
        return Variable(Role.INPUT, name, NUMBER)
    cells = [column.cells[code] for code in np.unique(column.codes)]
    known = [cell for cell in cells if not is_unknown(cell)]
    flags = [isinstance(cell, bool | np.bool_) for cell in known]
    if any(isinstance(cell, datetime.timedelta | np.timedelta64) for cell in known):
        raise DataError(f"Column '{name}' holds lengths of time. Turn them into a number, such as of days.")
    if known and all(flags):
        return Variable(Role.INPUT, name, YES_NO)
    if known and all(isinstance(cell, datetime.date | np.datetime64) for cell in known):
        return Variable(Role.INPUT, name, DATE)
    if not known or (
        not is_category and not any(flags) and all(isinstance(c, Real | Decimal) for c in known)
    ):
        return Variable(Role.INPUT, name, NUMBER)
    return Variable(Role.INPUT, name, OneOf(tuple(sorted(set(map(text_of, known)))), open=True))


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
        own = variable.type
        return own.encode(value) if isinstance(own, Ordered) else codes.get(text_of(value), len(codes))

    return [encoded(cell) for cell in cells]
