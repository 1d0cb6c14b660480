"""Reads columns as numbers. Typed cells are taken as they are, and text with either decimal mark."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.facts.columns import as_column
from neurules.engine.facts.values import read_value
from neurules.kb.errors import FactError
from neurules.kb.figures import (
    PERCENT,
    DecimalMark,
    Figure,
    converted,
    figure_in,
    figure_of_duration,
    usual_unit,
)
from neurules.kb.statements import Variable
from neurules.tables.grid import Formatted

SURVEYED = 200  # cells of a column, for each mark
SURE_OF_PERCENTAGES = 10  # a number that may go this high is not a share of 1
_TWO_WAYS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


def texts_among(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        return pl.Series(cells.name, [cell for cell in cells.to_list() if type(cell) is str], pl.String)
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    return cells.cast(pl.String) if is_text else pl.Series(dtype=pl.String)


def figure_of(cell: Any, unit: str = "") -> Figure | None:
    """What a text or a duration says. None for any other cell."""
    if isinstance(cell, datetime.timedelta):
        return figure_of_duration(cell)
    return figure_in(cell, unit) if isinstance(cell, str) else None


def _marks_shown(cells: pl.Series) -> set[DecimalMark]:
    """The decimal marks that some cell can only be read with."""
    texts = texts_among(cells)
    figures: list[Figure | None] = []
    for sign in ".,":
        marked = texts.filter(texts.str.contains(sign, literal=True)).head(100 * SURVEYED)
        figures += map(figure_in, marked.filter(~marked.str.contains(_TWO_WAYS)).head(SURVEYED))
    return {figure.mark for figure in figures if figure and figure.mark}


class NumberReader:
    """Reads `1,234` and `1.234` by the mark that the user names, or that their column or file shows.

    Failing those, `1.234` is a decimal where the file's format suggests so.
    """

    def __init__(self, stated: DecimalMark | None, suggested: DecimalMark | None) -> None:
        self._stated = stated
        self._suggested = suggested
        self._shown: dict[str, set[DecimalMark]] = {}

    def survey(self, columns: Iterable[pl.Series]) -> None:
        """Call this with all the number columns of a block, before reading any."""
        for cells in columns:
            if not self._shown.get(cells.name):
                self._shown[cells.name] = _marks_shown(cells)

    def _marks(self, heading: str) -> tuple[DecimalMark | None, bool]:
        """The column's decimal mark, and whether a lone point is decimal."""
        shown = self._shown.get(heading) or set().union(*self._shown.values())
        mark = self._stated or (next(iter(shown)) if len(shown) == 1 else None)
        return mark, mark is DecimalMark.POINT or (not mark and not shown and self._suggested is not None)

    def likely_mark(self, cells: pl.Series) -> DecimalMark:
        return (self._marks(cells.name)[0] if len(texts_among(cells)) else None) or DecimalMark.POINT

    def plain(self, cells: pl.Series) -> NDArray[np.float64]:
        """The cells that are plain numbers, all at once. The others are NaN, and are for `read`."""
        if cells.dtype.is_float():
            return np.asarray(as_column(cells))
        if cells.dtype == pl.Object:
            figures = [
                c if type(c) is float or (type(c) is int and abs(c) < 1e15) else None for c in cells.to_list()
            ]
            return np.array(figures, np.float64)
        if cells.dtype == pl.String:
            mark, point_is_decimal = self._marks(cells.name)
            if not point_is_decimal:
                cells = cells.str.replace(".", "?", literal=True)
                cells = cells.str.replace(",", ".", literal=True) if mark else cells
        elif not cells.dtype.is_integer():
            return np.full(len(cells), np.nan)
        return cells.cast(pl.Float64, strict=False).to_numpy()

    def read(self, heading: str, variable: Variable, cell: Any) -> Any:
        """One cell that is not unknown."""
        if isinstance(cell, Formatted):
            return read_value(variable, _as_shown(variable, cell))
        figure = figure_of(cell, variable.unit)
        if figure is None:
            return read_value(variable, cell)
        mark, point_is_decimal = self._marks(heading)
        if self._stated and figure.mark not in (None, self._stated):
            raise FactError(f"'{cell.strip()}' has another decimal mark than --decimal names.")
        if figure.reads_two_ways and not mark and ("," in cell or not point_is_decimal):
            options = "Say which with --decimal point or --decimal comma."
            raise FactError(f"'{cell.strip()}' may be {figure.ways()}. {options}")
        amount = converted(figure.amount(mark or DecimalMark.POINT), figure.unit, variable.unit)
        if amount is None:
            declared = f'is in "{variable.unit}"' if variable.unit else "is declared with no unit"
            raise FactError(f"'{variable.name}' cannot be '{str(cell).strip()}': it {declared}.")
        return read_value(variable, amount)


def _as_shown(variable: Variable, cell: Formatted) -> Decimal | float:
    """A spreadsheet stores 95% as 0.95."""
    if not cell.is_percentage:
        return cell.number
    if usual_unit(variable.unit) == PERCENT:
        return Decimal(str(cell).removesuffix("%"))
    if variable.unit or (getattr(variable.type, "high", None) or 0) >= SURE_OF_PERCENTAGES:
        advice = 'Declare it with unit "%", or format the cell as a number.'
        raise FactError(
            f"'{variable.name}' cannot be {cell}, which may mean {cell.number} or {str(cell)[:-1]}. {advice}"
        )
    return cell.number
