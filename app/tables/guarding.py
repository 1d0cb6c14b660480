"""Keeps a spreadsheet from running a text in a CSV file as a formula, as OWASP advises, and undoes that."""

from __future__ import annotations

import re

import polars as pl

_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_RISKY_START = rf'[\t\r\n]|[ "]*[{_SIGNS}]'
_HARMLESS = r"(?:[+-]?[$€£]?[\d.,]*\d[\d.,]*(?:[eE][+-]?\d+)?%?|-) *"
# A spreadsheet that expects another separator starts a new cell after one of these, quoted or not.
_BREAKS = {",": r";\t\r\n", "\t": r",;\r\n"}


def guarded(cells: pl.Series, separator: str) -> pl.Series:
    """With an apostrophe in front of whatever could be taken for a formula."""
    breaks = _BREAKS[separator]
    risky = cells.str.contains(rf'^(?:{_RISKY_START})|[{breaks}][ "]*[{_SIGNS}]')
    risky = (risky & ~cells.str.contains(f"^{_HARMLESS}$")).fill_null(False)
    if not risky.any():
        return cells
    spot = re.compile(
        rf'(?:^(?={_RISKY_START})|(?<=[{breaks}])(?=[ "]*[{_SIGNS}]))(?!{_HARMLESS}(?:[{breaks}]|\Z))'
    )
    return cells.clone().scatter(risky.arg_true(), [spot.sub("'", text) for text in cells.filter(risky)])


def unguarded(text: str) -> str:
    return re.sub(rf"(^|[,;\t\r\n])'(?={_RISKY_START})", r"\1", text) if "'" in text else text
