"""Tells the rows that are cases from those that are not: a header, a row of units, and totals."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from neurules.kb.figures import DecimalMark, figure_in, is_known_unit
from neurules.kb.words import Spellings, means_unknown
from neurules.tables.grid import Formatted, Uncalculated, cell_text

SAMPLE_ROWS = 200
MOST_FOOTERS = 5
_TOTAL = r"(?i)^\s*((grand |sub-? ?)?totals?|sum|average|mean|summe|gesamt|```)\s*(\(.*\))?\s*:?\s*$"
_BRACKETED = re.compile(r"[(\[](.*)[)\]]").fullmatch
_COMPOUND_UNIT = re.compile(
    r"(?i)[\w°µ]{1,6}/[\w²³]{1,6}|mmhg|bpm|rpm|bar|k?pa|[km]?wh?|k?hz|db|ppm|ms|k?cal"
).fullmatch


def is_number(cell: Any) -> bool:
    return figure_in(cell) is not None if type(cell) is str else type(cell) in (int, float, Formatted)


def _filled(row: Sequence[Any]) -> list[Any]:
    return [cell for cell in row if cell is not None and cell_text(cell).strip()]


def is_a_case(headings: Sequence[Any], below: pl.DataFrame) -> bool:
    """Whether what was taken for the header is rather the first case.

    Each of its cells is then a number, or comes again in its column. Rising whole numbers may be years.
    """
    rows = [row for row in below.head(SAMPLE_ROWS).rows() if list(row[: len(headings)]) != list(headings)]
    texts = [(at, cell) for at, cell in enumerate(headings) if _filled([cell]) and not is_number(cell)]
    figures = [figure_in(cell_text(cell)) for cell in _filled(headings) if is_number(cell)]
    numbers = [figure.amount(DecimalMark.POINT) for figure in figures if figure]
    in_order = len(numbers) > 1 and all(a < b and a == a.to_integral() for a, b in pairwise(numbers))
    recurring = all(any(row[at] == cell for row in rows) or means_unknown(str(cell)) for at, cell in texts)
    return bool(rows) and recurring and not (in_order and not texts)


def units_in(cells: pl.DataFrame, declared: Spellings) -> dict[str, str]:
    """The unit of each column, if the first row is one of units. `declared` has the units of the rules."""
    first, *rows = cells.head(SAMPLE_ROWS).rows() or [()]
    units, dashes = {}, []
    for at, cell in enumerate(first):
        column, text = _filled([row[at] for row in rows]), "" if cell is None else cell_text(cell).strip()
        is_numeric = 2 * sum(map(is_number, column)) > len(column)
        if means_unknown(text):
            dashes.append((text == "-") == is_numeric)
            continue
        if type(cell) is not str or is_number(cell) or cell in column:
            return {}
        bracketed = _BRACKETED(text)
        unit = bracketed[1].strip() if bracketed else text
        looks_so = bracketed or is_known_unit(unit) or _COMPOUND_UNIT(unit) or declared.find(unit)
        if looks_so and is_numeric:
            units[cells.columns[at]] = unit
    # A dash over each column of numbers, and over no other, says that they have no unit.
    has_none = len(dashes) == cells.width and all(dashes) and "-" in first and set(first) != {"-"}
    return dict.fromkeys(cells.columns, "") if has_none else units


def totals_in(cells: pl.DataFrame, values: Spellings, at_end: bool) -> dict[int, str]:
    """The rows of totals, with their labels: subtotals anywhere, and the others at the table's end.

    Such a row has only numbers beside its label, which is none of the declared `values`.
    """
    tail = range(cells.height - 1, max(cells.height - 1 - MOST_FOOTERS, -1), -1) if at_end else range(0)
    first = cells.to_series()
    inner = first.str.contains(r"(?i)^\s*sub-? ?total").arg_true() if first.dtype == pl.String else ()
    totals = {}
    for rows in (tail, inner):
        for row in rows:
            label, *rest = _filled(cells.row(row)) or [None]
            numbers = all(is_number(c) or type(c) is Uncalculated or means_unknown(str(c)) for c in rest)
            if type(label) is str and re.match(_TOTAL, label) and numbers and not values.find(label):
                column = cells.to_series(cells.row(row).index(label)).to_list()
                if rows is inner or column.count(label) == 1:
                    totals[row] = label.strip()
            if row not in totals and rows is tail:
                break
    return totals


def repeated_headers(cells: pl.DataFrame) -> list[int]:
    """The rows that say the header again, as where files were joined."""
    first = cells.to_series()
    if cells.width < 2 or first.dtype not in (pl.String, pl.Object):
        return []
    if first.dtype == pl.String:
        rows = (first.str.strip_chars("\ufeff ") == first.name).arg_true().to_list()
    else:
        rows = [row for row, cell in enumerate(first.to_list()) if cell == first.name]
    return [row for row in rows if [str(cell).strip() for cell in cells.row(row)[1:]] == cells.columns[1:]]
