"""Runs a table file through a system, a block at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from neurules.engine.batch.result import BatchResult
from neurules.engine.batch.worked import Table
from neurules.engine.facts.columns import Coded
from neurules.engine.facts.frames import numbers_in, suspects
from neurules.engine.facts.joining import Indices, Listed, by_case
from neurules.engine.facts.values import read_value
from neurules.engine.system import System
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError, counted, listing
from neurules.kb.types import DATE, Ordered
from neurules.running.members import Found, OwnCells, SecondTable
from neurules.running.sheet import Sheet, Tally, unused
from neurules.tables.cells import Faults
from neurules.tables.files import Block, TableFile
from neurules.tables.grid import as_text
from neurules.tables.options import TableOptions
from neurules.tables.reading import whole_block

ROW = "row"


class Run:
    """`blocks` gives the table with its results. Then `members` gives theirs, and `report` a summary."""

    def __init__(
        self,
        system: System,
        table: TableFile,
        options: TableOptions,
        unknown: Collection[str],
        today: str,
        members: Mapping[str, TableFile] = {},
        key: str = "",
    ) -> None:
        self._system, self.table, self._options, self._today = system, table, options, today
        self._unknown = unknown = system.schema.unknown(unknown)
        self._blocks = list(table.blocks) if members else table.blocks
        self._tallies = {home: Tally(home) for home in ("", *system.base.lists)}
        self._sources: dict[str, SecondTable | OwnCells] = {}
        for home, head in system.base.lists.items():
            cells = OwnCells(head, system.schema.lists[home].keys, table)
            if home in members and cells.heading:
                raise DataError(
                    f"'{home}' is given twice: by --members, and in the column '{cells.heading}'."
                )
            if home not in unknown:
                self._sources[home] = (
                    SecondTable(home, members[home], table, [*self._blocks], key)
                    if home in members
                    else cells
                )
        given = [home for home, one in self._sources.items() if isinstance(one, SecondTable) or one.heading]
        self._sheet = Sheet(system, table, options, [*unknown, *given], self._tallies[""])
        self._sheets = {home: self._sheet_of(home, members[home], True) for home in members if home in given}
        self.untyped = {home: sheet.untyped for home, sheet in (self._sheets | {"": self._sheet}).items()}
        self._parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._ignored: Counter[str] = Counter()
        self._unlisted: dict[str, Counter[object]] = defaultdict(Counter)

    @property
    def has_faults(self) -> bool:
        return any(tally.bad_rows for tally in self._tallies.values())

    def _sheet_of(self, home: str, table: TableFile, needs_all: bool) -> Sheet:
        unknown = [name.removeprefix(f"{home}.") for name in self._unknown if name.startswith(f"{home}.")]
        return Sheet(self._system, table, self._options, unknown, self._tallies[home], needs_all)

    def blocks(self, spelled: bool, spelled_members: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Results have their own types. If `spelled`, booleans and lists are text, as in the rules."""
        blocks = iter(self._blocks)
        first = next(blocks, None) or whole_block(self.table, [])  # the header must be written in any case
        for block in chain([first], blocks):
            yield self._with_results(block, spelled, spelled_members)
        for home, source in self._sources.items():
            if isinstance(source, SecondTable):
                self._keep(home, self._sheets[home], *source.strays(), None, home in spelled_members)

    def facts(self, block: Block) -> tuple[Table, Faults, dict[str, tuple[Sheet, Found, Faults, Any]]]:
        """Last comes what was read of each list."""
        facts, faults = self._sheet.read(block)
        today: str | None = self._today
        clock = Coded([today], np.zeros(block.cells.height, np.uint8))
        if isinstance(days := facts.get(TODAY), Coded) and TODAY not in self._system.base.declarations:
            facts[TODAY], today = (clock := Coded([day or today for day in days.cells], days.codes)), None
        todays = numbers_in(TODAY_INPUT, DATE, clock)
        self._sheet.refuse_beyond(todays, facts, faults)
        lists = {home: self._members(home, block, facts, faults, todays) for home in self._sources}
        unknown = [
            *self._unknown,
            *(f"{home}.{name}" for home, (sheet, *_) in lists.items() for name in sheet.absent),
        ]
        return Table(facts or [{}] * len(faults.codes), unknown, today), faults, lists

    def whole(self) -> tuple[Block, Table]:
        """All the cases at once, in place of `blocks`. A row that cannot be run is an error."""
        block = whole_block(self.table, self._blocks)
        if not block.cells.height:
            raise DataError(f"{self.table.name} has a header but no rows.")
        table, faults, _ = self.facts(block)
        faults.quiet.clear()
        faults.refuse(block, self.table)
        for source in (one for one in self._sources.values() if isinstance(one, SecondTable)):
            strays, faults = source.strays()
            faults.refuse(strays, source.table)
        return block, table

    def _with_results(self, block: Block, spelled: bool, spelled_members: Collection[str]) -> pl.DataFrame:
        table, faults, lists = self.facts(block)
        batch = self._system.infer_batch(table.facts, unknown=table.unknown, today=table.today)
        self._note(batch)
        for home, (sheet, found, own, kept) in lists.items():
            for row in np.flatnonzero(faults.codes[found.owners] * (own.codes == 0)).tolist():
                own.note(
                    row,
                    f"Its case cannot be run: {faults.messages[faults.codes[found.owners[row]]]}",
                    quietly=True,
                )
            for rows, results in ((kept, batch.members(home)), (~kept, None)):
                part = found.block.filter(pl.Series(rows)), own.filter(rows)
                self._keep(home, sheet, *part, results, home in spelled_members, _numbers(found.owners)[rows])
        return self._sheet.beside(block, self._sheet.results(block, batch, faults, spelled))

    def _members(
        self, home: str, cases: Block, facts: dict[str, Any], faults: Faults, todays: Any
    ) -> tuple[Sheet, Found, Faults, Any]:
        """Adds a list to the facts, and its faults to their cases. Last come flags of the members run."""
        found, head = self._sources[home].of(cases, faults), self._system.base.lists[home]
        assert isinstance(head.type, Ordered)
        for row in np.flatnonzero(misfits := suspects(head.type, found.sizes)).tolist():
            try:
                read_value(head, found.sizes[row])
            except FactError as error:
                faults.note(row, str(error))
        sheet = self._sheets.get(home) or self._sheet_of(home, found.table, needs_all=False)
        columns, own = sheet.read(found.block)
        sheet.refuse_beyond(todays[found.owners], columns, own)
        numbers = _numbers(found.owners) if own.codes.any() else found.owners
        for row in np.flatnonzero(own.codes).tolist():
            place = (
                f"{found.table.name}, row {found.block.numbers[row]}"
                if home in self._sheets
                else f"{home}.{numbers[row]}"
            )
            faults.note(
                int(found.owners[row]),
                f"{place}, {own.messages[own.codes[row]]}",
                quietly=home in self._sheets,
            )
        kept = ~misfits[found.owners]
        columns = {
            k: Coded(c.cells, c.codes[kept]) if isinstance(c, Coded) else c[kept] for k, c in columns.items()
        }
        facts[home] = Listed(np.where(misfits, np.nan, found.sizes), columns, found.owners[kept])
        return sheet, found, own, kept

    def _keep(
        self,
        home: str,
        sheet: Sheet,
        block: Block,
        faults: Faults,
        batch: BatchResult | None,
        spelled: bool,
        numbers: Indices | None = None,
    ) -> None:
        """Members' results wait until the cases are written."""
        results = sheet.results(block, batch, faults, spelled, lists_faults=home in self._sheets)
        if home not in self._system.member_outputs:
            return
        if home not in self._sheets:
            given = (
                as_text(cells) if cells.dtype == pl.Object else cells
                for cells in sheet.beside(block, results)
            )
            results = pl.DataFrame(cells for cells in given if cells.name)
            results.insert_column(0, pl.Series(unused(home, {*results.columns, ROW}), numbers, pl.Int64))
        self._parts[home].append(
            results.insert_column(0, block.numbers.alias(unused(ROW, set(results.columns))))
        )

    def members(self, home: str) -> pl.DataFrame:
        """The second table with its results. Members from cells get their case's row, and a number."""
        results = pl.concat(self._parts[home], how="diagonal_relaxed")
        results, source = results.sort(results.columns[0], maintain_order=True), self._sources[home]
        return (
            self._sheets[home].beside(source.block, results[:, 1:])
            if isinstance(source, SecondTable)
            else results
        )

    def _note(self, batch: BatchResult) -> None:
        for name, counts in batch.unlisted.items():
            if len(self._unlisted[name]) < 1000:
                self._unlisted[name].update(counts)
            else:
                self._unlisted[name]["others"] += counts.total()
        self._ignored.update(batch.ignored)

    def report(self) -> Iterator[str]:
        tables = {"": self.table} | {home: sheet.table for home, sheet in self._sheets.items()}
        for table in tables.values():
            yield from table.notes
        for home, tally in self._tallies.items():
            yield from tally.report(tables[home].blank_rows if home in tables else 0)
        for name, values in self._unlisted.items():
            rows = counted(values.total(), "row")
            yield f"{name}: {rows} had a value that is not listed: {listing(values)}"
        for name, count in self._ignored.items():
            yield f"{name}: ignored in {counted(count, 'row')}, where it does not apply"
        for tally in self._tallies.values():
            yield from tally.faults
        for home, tally in self._tallies.items():
            if tally.bad_rows and not home:
                rows = counted(tally.bad_rows, "row")
                yield f"{rows} could not be run. Each is kept, with the reason as its status."
            elif tally.bad_rows:
                yield f"{counted(tally.bad_rows, 'member')} of '{home}' could not be run."


def _numbers(owners: Indices) -> Indices:
    """Of each member in its case, from 1."""
    order, numbers = by_case(owners), np.empty_like(owners)
    numbers[order] = np.arange(1, len(owners) + 1) - np.searchsorted(owners[order], owners[order])
    return numbers
