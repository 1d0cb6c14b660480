"""What the reader of each format gives: rows of cells that have the types which the file gave them.

A column has a polars type where all its cells share a plain one, and otherwise holds Python objects.
"""

from __future__ import annotations

import datetime
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from neurules.kb.words import Spellings

HEADER_WITHIN = 50  # rows
_TYPES: dict[type, Any] = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean}
_LITERALS = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]')
_CURRENCY = re.compile("[$\u00a2-\u00a5\u20a0-\u20c0](?!-)")


@dataclass(frozen=True, slots=True)
class Formatted:
    """A workbook's number, whose format is part of what it says: a percentage, money or a padded code."""

    number: float
    format: str

    @property
    def is_percentage(self) -> bool:
        return "%" in _LITERALS.sub("", self.format)

    @property
    def currency(self) -> str:
        return "".join(_CURRENCY.findall(self.format.replace("[$", "["))[:1])

    def __str__(self) -> str:
        if self.is_percentage:
            return f"{Decimal(f'{self.number:.15g}').scaleb(2):f}%"
        return cell_text(self.number).zfill(len(self.format) if not self.format.strip("0") else 0)


@dataclass(frozen=True, slots=True)
class Uncalculated:
    """A workbook's formula, for which no result is stored."""

    formula: str

    def __str__(self) -> str:
        return self.formula


@dataclass
class Grid:
    """`frames` has the rows from number `first_row` on. They may be wider than `headings`.

    `spans` has the row number and the column's place of each cell that is merged with those to its right.
    """

    headings: Sequence[Any]
    frames: Iterator[pl.DataFrame]
    first_row: int
    spans: Sequence[tuple[int, int]] = ()


def cell_text(cell: Any) -> str:
    """Any cell, for a file that holds only text."""
    match cell:
        case bool():
            return str(cell).lower()
        case float():
            return repr(cell).removesuffix(".0")
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False, default=cell_text)
        case bytes():
            return cell.hex()
        case datetime.timedelta() if cell.days < 0:
            return f"-{-cell}"
    return str(cell)


def column_of(name: str, cells: list[Any]) -> pl.Series:
    kind, *others = set(map(type, cells)) - {type(None)} or {str}
    with suppress(OverflowError, TypeError, UnicodeError):  # too long an integer, or half of a character
        return pl.Series(name, cells, pl.Object if others else _TYPES.get(kind, pl.Object))
    return pl.Series(name, cells, pl.Object)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum) or cells.dtype.is_integer():
        return cells.cast(pl.String)
    return pl.Series(cells.name, [c if c is None else cell_text(c) for c in cells.to_list()], pl.String)


def header_row(rows: Sequence[Sequence[Any]], names: Spellings) -> tuple[int, int]:
    """How many names the header has, and how many rows lie above it. Without names, the first wide row."""
    filled = [
        [text for cell in row if cell is not None and (text := cell_text(cell).strip())] for row in rows
    ]
    found = [len({names.find(cell) for cell in row} - {None}) for row in filled[:HEADER_WITHIN]]
    usual = Counter(len(row) for row in filled if row).most_common(1)
    wide = [bool(usual) and 2 * len(row) > usual[0][0] for row in filled]
    ranks = [
        (count, is_wide, -place) for place, (count, is_wide) in enumerate(zip(found, wide, strict=False))
    ]
    count, _, above = max(ranks, default=(0, False, 0))
    return count, -above
