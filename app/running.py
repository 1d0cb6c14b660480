"""Runs a table file through a system, a block at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.batch.result import BatchResult
from neurules.engine.facts.columns import Coded, Column
from neurules.engine.facts.frames import numbers_in
from neurules.engine.facts.schema import keys_of
from neurules.engine.facts.values import NOTHING, SEPARATOR, beyond_today, check_day
from neurules.engine.system import System
from neurules.engine.verdicts import STATUSES
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import DataError, FactError, counted, did_you_mean, listing
from neurules.kb.statements import Role, Variable
from neurules.kb.types import DATE, NO, TEXT, YES, Number, OneOf
from neurules.tables.cells import CellReader, Faults
from neurules.tables.files import Block, TableFile
from neurules.tables.options import TableOptions
from neurules.tables.reading import match_headings

MOST_FAULTS_LISTED = 5


def output_keys(system: System) -> dict[str, Variable]:
    """The columns that can hold the expected value of an output."""
    types = {name: system.type_of(name) for name in system.outputs}
    keys = keys_of(
        Variable(Role.OUTPUT, name, replace(one, open=True) if type(one) is OneOf else one)
        for name, one in types.items()
    )
    return {key: variable for key, variable in keys.items() if key not in system.schema.keys}


class Run:
    """`blocks` gives the table with its results. Afterwards `report` says how it went."""

    def __init__(
        self, system: System, table: TableFile, options: TableOptions, unknown: Collection[str], today: str
    ) -> None:
        unknown = system.schema.unknown(unknown)
        self._system, self._table, self._unknown, self._today = system, table, unknown, today
        inputs, outputs = system.schema.keys, output_keys(system)
        headings = match_headings(table, inputs.keys() | outputs.keys())
        self._inputs = {key: headings[key] for key in inputs if key in headings and key not in unknown}
        self._expected = {key: headings[key] for key in outputs if key in headings}
        self._require_columns(set(table.header) - set(headings.values()))
        variables = {heading: inputs[key] for key, heading in self._inputs.items()}
        named = {name: slot.named_texts for name, slot in system.schema.slots.items() if slot.type == TEXT}
        self._facts = CellReader(variables, table, options, {**system.schema.askable, **named})
        self._answers = CellReader(
            {heading: outputs[key] for key, heading in self._expected.items()}, table, options
        )
        taken = set(system.infer_batch([]).to_dict())
        renamed = {heading: key for key, heading in self._expected.items() if key in taken}
        self._titles = [_unused(renamed.get(title, title), taken) for title in table.header]
        numeric = {h for key, h in headings.items() if isinstance((inputs | outputs)[key].type, Number)}
        self.untyped = {
            new: old in numeric for old, new in zip(table.header, self._titles, strict=True) if table.is_text
        }
        self.rows = self.bad_rows = 0
        self._ignored: Counter[str] = Counter()
        self._faults: list[str] = []
        self._compared: Counter[str] = Counter()
        self._agreed: Counter[str] = Counter()
        self._statuses: dict[str, Counter[str]] = defaultdict(Counter)
        self._unlisted: dict[str, Counter[object]] = defaultdict(Counter)

    def _require_columns(self, spare: set[str]) -> None:
        if absent := self._system.schema.absent({*self._inputs, *self._unknown}):
            raise DataError(
                f"{self._table.name} has no column for {listing(absent)}.{did_you_mean(absent[0], spare)} "
                f"Rename a column to match, or run without it by adding --unknown '{absent[0]}'."
            )

    def blocks(self, spelled: bool) -> Iterator[pl.DataFrame]:
        """Results have their own types. If `spelled`, booleans and lists are text, as in the rules."""
        for block in self._table.blocks:
            yield self._with_results(block, spelled)
        if not self._statuses:  # there was no block, and the header must still be written
            nothing = pl.DataFrame(schema=dict.fromkeys(self._table.header, pl.String))
            yield self._with_results(
                Block(nothing, pl.Series(dtype=pl.Int64), pl.Series(dtype=pl.String)), spelled
            )

    def _with_results(self, block: Block, spelled: bool) -> pl.DataFrame:
        columns, faults = self._facts.read(block)
        facts = {key: columns[heading] for key, heading in self._inputs.items()}
        today: str | None = self._today
        if isinstance(days := facts.get(TODAY), Coded) and TODAY not in self._system.base.declarations:
            facts[TODAY], today = Coded([day or today for day in days.cells], days.codes), None
        for slot in self._system.schema.ending_today:
            if isinstance(days := facts.get(slot.variable.name), Coded):
                facts[slot.variable.name] = self._not_beyond_today(
                    slot.variable, days, facts.get(TODAY), faults
                )
        batch = self._system.infer_batch(
            facts or [{}] * len(faults.codes), unknown=self._unknown, today=today
        )
        good = faults.codes == 0
        self.rows += len(good)
        self.bad_rows += int((~good).sum())
        self._faults += islice(faults.listed(block, self._table), MOST_FAULTS_LISTED - len(self._faults))
        for name, counts in batch.unlisted.items():
            if len(self._unlisted[name]) < 1000:
                self._unlisted[name].update(counts)
            else:
                self._unlisted[name]["others"] += counts.total()
        self._ignored.update(batch.ignored)
        self._compare(block, batch, good)
        for name in self._system.outputs:
            tally = np.bincount(batch.coded_status(name).codes[good], minlength=len(STATUSES))
            self._statuses[name].update(dict(zip(STATUSES, tally.tolist(), strict=True)))
        results = spelled_results(self._system, batch) if spelled else batch.to_polars()
        if not good.all():
            errors = pl.Series([m and f"error: {m}" for m in faults.messages], dtype=pl.String).gather(
                faults.codes
            )
            statuses = {f"{name}.status" for name in self._system.outputs}
            results = pl.DataFrame(
                cells.zip_with(pl.Series(good), errors if cells.name in statuses else cells.clear(len(cells)))
                for cells in results
            )
        given = (cells.alias(title) for cells, title in zip(block.cells, self._titles, strict=True))
        return pl.DataFrame([*given, *results])

    def _not_beyond_today(
        self, variable: Variable, given: Coded, clock: Column | None, faults: Faults
    ) -> Coded:
        """Notes the dates that are outside a range which ends today, and leaves them out."""
        clock = Coded([self._today], np.zeros_like(given.codes)) if clock is None else clock
        days, todays = (numbers_in(TODAY_INPUT, DATE, column) for column in (given, clock))
        beyond = beyond_today(variable, days, todays)
        for row in np.flatnonzero(beyond).tolist():
            try:
                check_day(variable, days[row], todays[row])
            except FactError as error:
                faults.note(row, self._inputs[variable.name], error)
        return Coded([*given.cells, None], np.where(beyond, len(given.cells), given.codes.astype(np.intp)))

    def _compare(self, block: Block, batch: BatchResult, good: NDArray[np.bool_]) -> None:
        expected = self._answers.read(block)[0]
        for key, heading in self._expected.items():
            known, same = self._agreement(key, expected[heading], batch)
            self._compared[key] += int((known & good).sum())
            self._agreed[key] += int((known & good & same).sum())

    def _agreement(
        self, key: str, expected: Column, batch: BatchResult
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The rows that have an expected value, and those where the result is that value."""
        if key in self._system.output_names:
            found = batch.coded(key)
        else:
            name = next(name for name in self._system.outputs if key in self._system.type_of(name).choices)
            sets, unknown = batch.coded(name), batch.status(name, key) == "unknown"
            holds = np.array([key in (cell or ()) for cell in sets.cells], np.intp)[sets.codes]
            found = Coded([False, True, None], np.where(unknown, 2, holds))
        if not isinstance(expected, Coded):
            numbers = np.array(
                [cell if isinstance(cell, int | float) else np.nan for cell in found.cells], float
            )
            return ~np.isnan(expected), np.isclose(numbers[found.codes], expected, rtol=1e-12, atol=0)
        values = [frozenset(filter(c.get, c)) if isinstance(c, dict) else c for c in expected.cells]
        identity = {value: code for code, value in enumerate([*values, *found.cells])}
        wanted, got = (np.array([identity[v] for v in cells]) for cells in (values, found.cells))
        known = np.array([value is not None for value in values])[expected.codes]
        return known, wanted[expected.codes] == got[found.codes]

    def report(self) -> Iterator[str]:
        yield from self._table.notes
        blank = self._table.blank_rows
        yield counted(self.rows, "row") + (f" ({counted(blank, 'empty row')} left out)" if blank else "")
        for name, counts in self._statuses.items():
            if counts.total():
                yield f"{name}: " + ", ".join(
                    f"{count:,} {status}" for status, count in counts.items() if count
                )
        for key, compared in self._compared.items():
            if compared:
                agreed = self._agreed[key]
                share = f"{agreed * 10_000 // compared / 100:.2f}%"  # rounded down, so that 100% means all
                yield f"{key}: agreement with the table {share} ({agreed:,} of {compared:,} rows)"
        for name, values in self._unlisted.items():
            rows = counted(values.total(), "row")
            yield f"{name}: {rows} had a value that is not listed: {listing(values)}"
        for name, count in self._ignored.items():
            yield f"{name}: ignored in {counted(count, 'row')}, where it does not apply"
        yield from self._faults
        if self.bad_rows:
            rows = counted(self.bad_rows, "row")
            yield f"{rows} could not be run. Each is kept, with the reason as its status."


def spelled_results(system: System, batch: BatchResult) -> pl.DataFrame:
    """The results for a file without booleans or lists."""
    columns = []
    for cells in batch.to_polars():
        if cells.dtype == pl.Boolean:
            cells = cells.replace_strict({True: YES, False: NO}, return_dtype=pl.String)
        elif cells.dtype == pl.List:
            nothing = NOTHING * (NOTHING not in system.type_of(cells.name).choices)
            cells = cells.list.join(SEPARATOR).replace("", nothing)
        columns.append(cells)
    return pl.DataFrame(columns)


def _unused(title: str, taken: set[str]) -> str:
    while title in taken:
        title += ".given"
    taken.add(title)
    return title
