"""Codes that a table has in the place of unknown values, such as -999."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from neurules.kb.errors import DataError, did_you_mean
from neurules.kb.spelling import is_number
from neurules.kb.words import Spellings
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import cell_text


def _plain(cell: Any) -> str | float:
    text = cell_text(cell).strip()
    return (
        float(number)
        if is_number(number := text.replace(",", ".")) and ",000" not in text
        else text.casefold()
    )


class MissingCodes:
    """Each is `CODE` for every column, or `COLUMN=CODE`."""

    def __init__(self, given: Sequence[str], table: TableFile) -> None:
        self._codes: dict[str, set[str | float]] = {}
        for text in given:
            name, _, code = text.rpartition("=")
            heading = name and Spellings(table.header).find(name)
            if heading is None and (hint := did_you_mean(name, table.header)):
                raise DataError(f"--missing names '{name}', and {table.name} has no such column.{hint}")
            for own in [heading] * bool(heading) if name else table.header:
                self._codes.setdefault(own or "", set()).add(_plain(code))

    def blanked(self, block: Block) -> Block:
        if not self._codes:
            return block
        return replace(block, cells=pl.DataFrame([self._blanked(cells) for cells in block.cells]))

    def _blanked(self, cells: pl.Series) -> pl.Series:
        codes = self._codes.get(cells.name)
        if not codes or cells.dtype.is_nested():
            return cells
        if cells.dtype == pl.Object:
            kept = [None if cell is None or _plain(cell) in codes else cell for cell in cells.to_list()]
            return pl.Series(cells.name, kept, pl.Object)
        found = [cell for cell in cells.drop_nulls().unique().to_list() if _plain(cell) in codes]
        return cells.clone().scatter(cells.is_in(found).arg_true(), None) if found else cells
