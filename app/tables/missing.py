"""Codes that a table has in the place of unknown values, such as -999."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from neurules.kb.errors import DataError, did_you_mean
from neurules.kb.figures import DecimalMark, figure_in
from neurules.kb.spelling import is_number
from neurules.kb.words import Spellings
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import cell_text
from neurules.tables.numbers import NumberReader
from neurules.tables.options import TableOptions


def _plain(cell: Any, mark: DecimalMark) -> str | float:
    """`mark` settles a text such as `9,999`."""
    text = cell_text(cell).strip()
    if type(cell) is str and (figure := figure_in(text)) and not figure.unit:
        return float(figure.amount(mark))
    return float(text) if is_number(text) else text.casefold()


class MissingCodes:
    """Each is `CODE` for every column, or `COLUMN=CODE`."""

    def __init__(self, options: TableOptions, table: TableFile) -> None:
        self._codes: dict[str, set[str]] = {}
        self._numbers = NumberReader(options.decimal, table.decimal)
        for text in options.missing or ():
            name, _, code = text.rpartition("=")
            heading = name and Spellings(table.header).find(name)
            if heading is None and (hint := did_you_mean(name, table.header)):
                raise DataError(f"--missing names '{name}', and {table.name} has no such column.{hint}")
            for own in [heading] * bool(heading) if name else table.header:
                self._codes.setdefault(own or "", set()).add(code)

    def blanked(self, block: Block) -> Block:
        if not self._codes:
            return block
        self._numbers.survey(block.cells)
        return replace(block, cells=pl.DataFrame([self._blanked(cells) for cells in block.cells]))

    def _blanked(self, cells: pl.Series) -> pl.Series:
        if cells.name not in self._codes or cells.dtype.is_nested():
            return cells
        plain = partial(_plain, mark=self._numbers.likely_mark(cells))
        codes = set(map(plain, self._codes[cells.name]))
        if cells.dtype == pl.Object:
            kept = [None if cell is None or plain(cell) in codes else cell for cell in cells.to_list()]
            return pl.Series(cells.name, kept, pl.Object)
        found = [cell for cell in cells.drop_nulls().unique().to_list() if plain(cell) in codes]
        return cells.clone().scatter(cells.is_in(found).arg_true(), None) if found else cells
