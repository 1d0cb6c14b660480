"""Columns of pandas, polars and Arrow tables, arrays and lists, in the two forms that numpy works on."""

from __future__ import annotations

import struct
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.kb.errors import DataError
from neurules.kb.spelling import LARGEST_WHOLE

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells, and for each row the index of its cell. Index -1 is the last cell."""

    cells: Sequence[Any]
    codes: NDArray[np.integer[Any]]
    is_as_listed: bool = False  # the cells are the texts that were expected, and then None

    def __len__(self) -> int:
        return len(self.codes)


Column = Coded | NDArray[Any]
"""An array here always holds integers or 64-bit floats, with NaN for unknown."""


def library_of(data: object) -> str:
    """The library of a frame or series, or of the class that it derives from. Empty for anything else."""
    return _library_of(type(data))  # type: ignore[arg-type]


@lru_cache
def _library_of(own: type) -> str:
    homes = (kind.__module__.partition(".")[0] for kind in own.__mro__)
    return next((home for home in homes if home in FRAME_LIBRARIES), "")


def named_columns(table: Any) -> dict[Any, Any]:
    """The columns of a frame or a mapping by name, as they are."""
    if isinstance(table, Mapping):
        return dict(table)
    names = list(table.column_names if library_of(table) == "pyarrow" else table.columns)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"The table has two columns called '{twice}'.")
    return {name: table[name] for name in names}


def as_column(data: Any, likely: Sequence[str] = ()) -> Column:
    """Any series, array or list as a `Column`. `likely` names texts to expect, which saves time."""
    if isinstance(data, Coded):
        return data
    library = library_of(data)
    if getattr(data, "ndim", 1) != 1 or (library and hasattr(data, "columns")):
        raise DataError(f"A column has one cell a row, but this one has the shape {data.shape}.")
    if library == "polars":
        return _from_polars(data, likely)
    if library == "pandas":
        return _from_pandas(sys.modules["pandas"].Series(data, copy=False))
    if library == "pyarrow":
        return _from_arrow(data)
    if isinstance(data, np.ma.MaskedArray):
        return _with_gaps(as_column(data.compressed()), ~np.ma.getmaskarray(data))
    if isinstance(data, np.ndarray) and data.dtype != object:
        return _from_array(data)
    cells = data if type(data) is list else list(data)
    if 0 < len(likely) < 255 and len(cells) > 1:
        with suppress(KeyError, TypeError):
            expected = [*likely, None]
            codes = itemgetter(*cells)({cell: code for code, cell in enumerate(expected)})
            return Coded(expected, np.frombuffer(bytearray(codes), np.uint8), is_as_listed=True)
    return _from_cells(cells)


def _with_gaps(known: Column, present: NDArray[np.bool_]) -> Column:
    """Spreads the known cells over the rows that have one. Integers that a float would change stay whole."""
    if not isinstance(known, Coded):
        if present.all():
            return known
        if (
            known.dtype.kind == "f"
            or -LARGEST_WHOLE <= known.min(initial=0) <= known.max(initial=0) <= LARGEST_WHOLE
        ):
            numbers = np.full(len(present), np.nan)
            numbers[present] = known
            return numbers
        known = coded_cells(known.tolist())
    codes = np.full(len(present), len(known.cells))
    codes[present] = np.where(known.codes < 0, len(known.cells) - 1, known.codes)
    return Coded([*known.cells, None], codes)


def _from_arrow(column: Any) -> Column:
    types = sys.modules["pyarrow"].types
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if types.is_integer(column.type) or types.is_floating(column.type):
        present = column.is_valid().to_numpy(zero_copy_only=False)
        return _with_gaps(_from_array(column.drop_null().to_numpy(zero_copy_only=False)), present)
    return _from_cells(column.to_pylist())


def _from_polars(series: Any, likely: Sequence[str]) -> Column:
    polars = sys.modules["polars"]
    if series.dtype.is_float():
        return _from_array(series.to_numpy())
    if series.dtype.is_integer() and "128" not in str(series.dtype):
        if not series.null_count():
            return _from_array(series.to_numpy())
        return _with_gaps(series.drop_nulls().to_numpy(), series.is_not_null().to_numpy())
    if series.dtype == polars.Boolean:
        return Coded([False, True, None], series.cast(polars.UInt8).fill_null(2).to_numpy())
    if series.dtype == polars.List(polars.String):
        frame = polars.DataFrame({"cell": series})
        distinct = frame.unique(maintain_order=True).with_row_index()
        codes = frame.join(distinct, on="cell", how="left", nulls_equal=True, maintain_order="left")["index"]
        return Coded(distinct["cell"].to_list(), codes.to_numpy())
    if series.dtype.is_nested() or series.dtype in (polars.Object, polars.Null):
        return _from_cells(series.to_list())
    if series.dtype == polars.String and likely:
        codes = series.cast(polars.Enum(likely), strict=False).to_physical()
        if codes.null_count() == series.null_count():
            return Coded([*likely, None], codes.fill_null(len(likely)).to_numpy(), is_as_listed=True)
    if series.dtype in (polars.String, polars.Categorical, polars.Enum):
        texts = series.drop_nulls().unique(maintain_order=True).cast(polars.String)
        codes = series.cast(polars.Enum(texts)).to_physical()
        return Coded([*texts.to_list(), None], codes.fill_null(len(texts)).to_numpy())
    ranks = series.rank("dense").fill_null(0).cast(polars.Int64) - 1
    return Coded([*series.drop_nulls().unique().sort().to_list(), None], ranks.to_numpy())


def _from_pandas(series: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pandas.ArrowDtype):
        return _from_arrow(sys.modules["pyarrow"].array(series))
    if isinstance(series.dtype, pandas.CategoricalDtype):
        kinds = as_column(series.cat.categories)
        cells = [kinds.cells[code] for code in kinds.codes] if isinstance(kinds, Coded) else kinds.tolist()
        return Coded([*cells, None], series.cat.codes.to_numpy())
    if series.dtype.kind in "iufb" and isinstance(series.dtype, np.dtype):
        return _from_array(series.to_numpy())
    if series.dtype.kind in "iuf":
        known = _from_array(series.dropna().to_numpy(series.dtype.numpy_dtype))
        return _with_gaps(known, series.notna().to_numpy())
    try:
        codes, cells = series.factorize()
    except (TypeError, NotImplementedError):  # cells that hold collections
        return _from_cells(series.tolist())
    if series.dtype == object and not all(isinstance(cell, str) for cell in cells):
        return _from_cells(series.where(series.notna(), None).tolist())  # pandas takes True for 1
    return Coded([*cells.tolist(), None], codes)


def _from_array(array: NDArray[Any]) -> Column:
    if array.dtype.kind in "iu" or array.dtype == np.float64:
        return array
    if array.dtype.kind == "b":
        return Coded([False, True], array.view(np.uint8))
    cells, codes = np.unique(array, return_inverse=True)
    if array.dtype.kind == "f":  # through text, so that a 32-bit 0.1 is 0.1
        return cells.astype(str).astype(np.float64)[codes]
    # As Python objects, fine times would be plain integers.
    return Coded(list(cells) if array.dtype.kind in "mM" else cells.tolist(), codes)


def _from_cells(cells: list[Any]) -> Column:
    types = set(map(type, cells))
    with suppress(struct.error, OverflowError):  # from an integer that is too long
        if types == {int}:
            return np.frombuffer(struct.pack(f"{len(cells)}q", *cells), np.int64)
        if float in types and types <= {float, int, type(None)}:
            gaps = type(None) in types
            numbers = (
                np.array(cells, np.float64) if gaps else np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
            )
            if int not in types or not (np.abs(numbers) > LARGEST_WHOLE).any():
                return numbers
    return coded_cells(cells, types)


def coded_cells(cells: list[Any], types: set[type] | None = None) -> Coded:
    types = types or set(map(type, cells))
    if types - {type(None)} == {list} and set(map(type, chain.from_iterable(filter(None, cells)))) <= {str}:
        return coded_cells([cell if cell is None else tuple(cell) for cell in cells])
    if len(types - {type(None)}) > 1 or not all(kind.__hash__ for kind in types):
        return Coded(cells, np.arange(len(cells)))  # equal cells of two types may be different facts
    index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Coded(list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)))
