"""Where a run finds the members of a list: in a second table, or in the cells of the cases."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from neurules.engine.facts.columns import Column, as_column, coded_cells
from neurules.engine.facts.joining import NO_CASE, Indices, Join, key_fault, refuse_too_many
from neurules.engine.facts.members import members_of
from neurules.kb.analysis.lists import member_key
from neurules.kb.errors import FactError
from neurules.kb.statements import Variable
from neurules.kb.words import Spellings, means_unknown
from neurules.tables.cells import UNSEEN, Faults, usable
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import Formatted, column_of
from neurules.tables.reading import find_column, whole_block


class Found(NamedTuple):
    """The members of a block of cases. `owners` has each one's row in it, and `sizes` NaN for unknown."""

    table: TableFile
    block: Block
    owners: Indices
    sizes: Any


def _keys(cells: pl.Series) -> Column:
    """A workbook's 007 is that text, whether it was typed or is a format."""
    if cells.dtype == pl.Object:
        return coded_cells([str(cell) if type(cell) is Formatted else cell for cell in cells.to_list()])
    return as_column(cells.str.strip_chars(UNSEEN) if cells.dtype == pl.String else cells)


class SecondTable:
    """Both tables are read whole, as any case may repeat a key, and any row may be a member of the first."""

    def __init__(
        self, home: str, table: TableFile, cases: TableFile, blocks: Sequence[Block], key: str
    ) -> None:
        self.table, self.block = table, whole_block(table)
        refuse_too_many(home, self.block.cells.height)
        self._key, self._own = key, find_column(cases, key)
        self._cells = self.block.cells[find_column(table, key)]
        keys = whole_block(
            cases, [block.select(self._own) for block in blocks], [self._own]
        ).cells.to_series()
        self._join, self._start = Join.of(_keys(keys), _keys(self._cells)), 0

    def of(self, cases: Block, faults: Faults) -> Found:
        """For each block of cases in turn."""
        join, start, count = self._join, self._start, cases.cells.height
        self._start += count
        for row in np.flatnonzero((join.blank | join.repeated)[start : start + count]).tolist():
            faults.note(row, str(key_fault(self._key, cases.cells[row, self._own], of_member=False)))
        is_here = (start <= join.owners) & (join.owners < start + count)
        owners = join.owners[is_here] - start
        sizes = np.bincount(owners, minlength=count).astype(np.float64)
        return Found(self.table, self.block.filter(pl.Series(is_here)), owners, sizes)

    def strays(self) -> tuple[Block, Faults]:
        """The members that have no case."""
        is_stray = pl.Series(self._join.owners == NO_CASE)
        block = self.block.filter(is_stray)
        faults = Faults.of(block)
        for row, cell in enumerate(self._cells.filter(is_stray).to_list()):
            faults.note(row, str(key_fault(self._key, cell, of_member=True)))
        return block, faults


class OwnCells:
    """A cell has a list of members, as JSON where the file has only text, or else their number.

    Their facts may also stand in columns headed like `person.2.age`.
    """

    def __init__(self, head: Variable, keys: Collection[str], cases: TableFile) -> None:
        self._head, self._cases, spellings = head, cases, Spellings(keys)
        self._key = cache(lambda key: spellings.find(key) or key)
        self.heading = next((title for title in cases.header if Spellings([head.name]).find(title)), None)
        named = (
            (title, member_key(head.name + title[len(head.name) :], [head.name])) for title in cases.header
        )
        self._flat = {
            (key[1], self._key(key[2])): t
            for t, key in named
            if key and t[: len(head.name)].casefold() == head.name.casefold()
        }

    def of(self, cases: Block, faults: Faults) -> Found:
        cells = cases.cells[self.heading] if self.heading else pl.Series([None] * cases.cells.height)
        if cells.dtype == pl.List and cells.dtype.inner == pl.Struct and not self._flat:  # type: ignore[attr-defined]
            sizes, members = (
                cells.list.len().to_numpy(),
                cells.filter(cells.list.len() > 0).explode().struct.unnest(),
            )
        else:
            lists = list(self._lists(cells, cases, faults))
            sizes, records = (
                np.array([np.nan if one is None else len(one) for one in lists]),
                [*chain(*filter(None, lists))],
            )
            if any(key != self._key(key) for key in set(chain.from_iterable(records))):
                records = [{self._key(key): cell for key, cell in one.items()} for one in records]
            keys = dict.fromkeys(chain.from_iterable(records)) or [""]
            members = pl.DataFrame(column_of(str(key), [one.get(key) for one in records]) for key in keys)
        owners = np.repeat(np.arange(len(sizes)), np.nan_to_num(sizes).astype(np.intp))
        table = TableFile(self._cases.name, members.columns, decimal=self._cases.decimal, is_text=False)
        block = Block(
            members, cases.numbers.gather(owners), pl.repeat(None, len(owners), dtype=pl.String, eager=True)
        )
        return Found(table, block, owners, sizes.astype(np.float64))

    def _lists(self, cells: pl.Series, cases: Block, faults: Faults) -> Iterator[list[dict[str, Any]] | None]:
        columns, count = {key: cases.cells[title].to_list() for key, title in self._flat.items()}, 0
        for row, cell in enumerate(cells.to_list()):
            try:
                flat = {key: column[row] for key, column in columns.items() if not _is_blank(column[row])}
                members = members_of(self._head, _decoded(cell), flat)
            except FactError as error:
                faults.note(row, f"column '{self.heading}': {error}" if self.heading else str(error))
                members = None
            refuse_too_many(self._head.name, count := count + len(members or ()))
            yield members


def _is_blank(cell: Any) -> bool:
    return cell is None or (
        type(cell) is str and cell.strip() in ("", "-", "NA", "N/A", "n/a", "NaN", "NULL")
    )


def _decoded(cell: Any) -> Any:
    if type(cell := usable(cell)) is not str:
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    return None if means_unknown(cell) else cell
