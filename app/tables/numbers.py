"""Reads text cells as numbers, with either decimal mark."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from neurules.tables.options import DecimalMark

_OTHER_GROUPS = r"[ \u00a0\u202f'\u2019]"
_OTHER_FORMS = {"\N{MINUS SIGN}": "-"} | {
    chr(ord(sign) + 0xFEE0): sign for sign in "0123456789+-.,"
}  # full-width
_TWO_WAYS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d{{0,2}}({_OTHER_GROUPS}\d{{3}})+)"
    return rf"^[+-]?({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?$"


_PATTERNS = {DecimalMark.POINT: _pattern(r"\.", ","), DecimalMark.COMMA: _pattern(",", r"\.")}


class Numbers(NamedTuple):
    """`values` is null where a cell is no number, or is `ambiguous`."""

    values: pl.Series
    ambiguous: pl.Series


def _read_as(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    group = "," if mark is DecimalMark.POINT else r"\."
    plain = cells.str.replace_all(f"{group}|{_OTHER_GROUPS}", "").str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(
        ~cells.str.contains(_PATTERNS[mark]).fill_null(False), None
    )


def marks_shown(cells: pl.Series) -> set[DecimalMark]:
    """The decimal marks that some cell can only be read with."""
    marked = cells.head(20_000).str.strip_chars()
    point, comma = (marked.str.contains(pattern) for pattern in _PATTERNS.values())
    only = {DecimalMark.POINT: point & ~comma, DecimalMark.COMMA: comma & ~point}
    return {mark for mark, shown in only.items() if shown.any()}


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
                self._shown[cells.name] = marks_shown(cells)

    def read(self, cells: pl.Series, unit: str = "") -> Numbers:
        shown = self._shown.get(cells.name) or set().union(*self._shown.values())
        mark = self._stated or (next(iter(shown)) if len(shown) == 1 else None)
        point_is_decimal = mark is DecimalMark.POINT or (
            not mark and not shown and self._suggested is not None
        )
        nowhere = pl.repeat(False, len(cells), eager=True)
        if point_is_decimal:
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() == cells.null_count() and values.is_finite().all():
                return Numbers(values, nowhere)
        cells = cells.str.strip_chars().str.replace_many(_OTHER_FORMS)
        if unit:
            cells = cells.str.replace(rf"^{pl.escape_regex(unit)}\s*|\s*{pl.escape_regex(unit)}$", "")
        point, comma = (_read_as(cells, one) for one in DecimalMark)
        if self._stated:
            return Numbers(point if self._stated is DecimalMark.POINT else comma, nowhere)
        values = comma.fill_null(point) if mark is DecimalMark.COMMA else point.fill_null(comma)
        if mark:
            return Numbers(values, nowhere)
        ambiguous = cells.str.contains(_TWO_WAYS).fill_null(False)
        if point_is_decimal:
            ambiguous &= cells.str.contains(",", literal=True).fill_null(False)
        return Numbers(values.set(ambiguous, None), ambiguous)


def two_ways(text: str) -> str:
    whole, decimal = re.sub("[.,]", "", text.strip()), text.strip().replace(",", ".")
    return f"'{text.strip()}' may be {whole} or {decimal}. Say which with --decimal point or --decimal comma."
