"""Columns of pandas and polars frames, arrays and lists, in the two forms that numpy works on."""

from __future__ import annotations

import struct
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.kb.errors import DataError


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells, and for each row the index of its cell. Index -1 is the last cell."""

    cells: Sequence[Any]
    codes: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        return len(self.codes)


Column = Coded | NDArray[Any]
"""An array here always holds integers or 64-bit floats, with NaN for unknown."""


def library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def named_columns(table: Any) -> dict[Any, Any]:
    """The columns of a frame or a mapping by name, as they are."""
    if isinstance(table, Mapping):
        return dict(table)
    names = list(table.columns)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"The table has two columns called '{twice}'.")
    return {name: table[name] for name in names}


def as_column(data: Any, likely: Sequence[str] = ()) -> Column:
    """Any series, array or list as a `Column`. `likely` names texts to expect, which saves time."""
    if isinstance(data, Coded):
        return data
    library = library_of(data)
    if library == "polars":
        return _from_polars(data, likely)
    if library == "pandas":
        return _from_pandas(data)
    if isinstance(data, np.ndarray) and (data.dtype != object or data.ndim != 1):
        return _from_array(data)
    cells = data if type(data) is list else list(data)
    if 0 < len(likely) < 255 and len(cells) > 1:
        with suppress(KeyError, TypeError):
            expected = [*likely, None]
            codes = itemgetter(*cells)({cell: code for code, cell in enumerate(expected)})
            return Coded(expected, np.frombuffer(bytearray(codes), np.uint8))
    return _from_cells(cells)


def _from_polars(series: Any, likely: Sequence[str]) -> Column:
    polars = sys.modules["polars"]
    if series.dtype.is_integer() or series.dtype.is_float():
        return _from_array(series.to_numpy())
    if series.dtype.is_nested() or series.dtype in (polars.Object, polars.Null):
        return _from_cells(series.to_list())
    if series.dtype == polars.String and likely:
        codes = series.cast(polars.Enum(likely), strict=False).to_physical()
        if codes.null_count() == series.null_count():
            return Coded([*likely, None], codes.fill_null(len(likely)).to_numpy())
    if series.dtype in (polars.String, polars.Categorical, polars.Enum):
        texts = series.drop_nulls().unique(maintain_order=True).cast(polars.String)
        codes = series.cast(polars.Enum(texts)).to_physical()
        return Coded([*texts.to_list(), None], codes.fill_null(len(texts)).to_numpy())
    ranks = series.rank("dense").fill_null(0).cast(polars.Int64) - 1
    return Coded([*series.drop_nulls().unique().sort().to_list(), None], ranks.to_numpy())


def _from_pandas(series: Any) -> Column:
    if series.dtype.kind in "iuf":
        plain = getattr(series.dtype, "numpy_dtype", series.dtype)
        if series.dtype.kind != "f" and not series.hasnans:
            return _from_array(series.to_numpy(plain))
        return _from_array(series.to_numpy(plain if plain.kind == "f" else np.float64, na_value=np.nan))
    try:
        codes, cells = series.factorize()
    except (TypeError, NotImplementedError):  # cells that hold collections
        return _from_cells(series.tolist())
    if series.dtype == object and any(cell in (0, 1) for cell in cells):
        return _from_cells(series.where(series.notna(), None).tolist())  # pandas takes True for 1
    return Coded([*cells.tolist(), None], codes)


def _from_array(array: NDArray[Any]) -> Column:
    if array.ndim != 1:
        raise DataError(f"A column has one cell a row, but this one has the shape {array.shape}.")
    if array.dtype.kind in "iu" or array.dtype == np.float64:
        return array
    cells, codes = np.unique(array, return_inverse=True)
    if array.dtype.kind == "f":  # through text, so that a 32-bit 0.1 is 0.1
        return cells.astype(str).astype(np.float64)[codes]
    return Coded((cells.astype("datetime64[D]") if array.dtype.kind == "M" else cells).tolist(), codes)


def _from_cells(cells: list[Any]) -> Column:
    types = set(map(type, cells))
    with suppress(struct.error, OverflowError):  # from an integer that is too long
        if types == {int}:
            return np.frombuffer(struct.pack(f"{len(cells)}q", *cells), np.int64)
        if float in types and types <= {float, int}:
            return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
        if float in types and types <= {float, int, type(None)}:
            return np.array(cells, dtype=np.float64)
    if len(types - {type(None)}) > 1 or not all(kind.__hash__ for kind in types):
        return Coded(cells, np.arange(len(cells)))  # equal cells of two types may be different facts
    index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Coded(list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells)))
