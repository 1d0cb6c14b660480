"""One table of a run, of cases or of the members of a list: its facts in, and its results out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.batch.result import BatchResult
from neurules.engine.facts.columns import Coded, Column
from neurules.engine.facts.frames import as_coded, numbers_in
from neurules.engine.facts.schema import keys_of
from neurules.engine.facts.values import NOTHING, SEPARATOR, beyond_today, check_day, text_of
from neurules.engine.system import System
from neurules.engine.verdicts import STATUSES
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.errors import DataError, FactError, counted, did_you_mean, listing
from neurules.kb.spelling import short
from neurules.kb.statements import Role, Variable
from neurules.kb.types import DATE, NO, TEXT, YES, Number, OneOf, Type
from neurules.rates import rare_classes, rates_text
from neurules.tables.cells import CellReader, Faults
from neurules.tables.files import Block, TableFile
from neurules.tables.options import TableOptions
from neurules.tables.reading import match_headings

MOST_FAULTS_LISTED = 5
MOST_VALUES_RATED = 50


def output_keys(system: System, home: str = "") -> dict[str, Variable]:
    """The columns that can hold the expected value of an output."""
    types = {short(name): system.type_of(name) for name in system.base.outputs_of(home)}
    keys = keys_of(
        Variable(Role.OUTPUT, name, replace(one, open=True) if type(one) is OneOf else one)
        for name, one in types.items()
    )
    inputs = system.schema.lists.get(home, system.schema).keys
    return {key: variable for key, variable in keys.items() if key not in inputs}


class Judged(NamedTuple):
    """Rows with an expected value: its place among the `values`, the result's, and each value's chances."""

    values: tuple[str, ...]
    wanted: NDArray[np.int16]
    got: NDArray[np.int16]
    chances: list[NDArray[np.float32]]


class Tally:
    """How the cases went, or the members of the list `home`."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.rows = self.bad_rows = 0
        self.faults: list[str] = []
        self.compared: Counter[str] = Counter()
        self.agreed: Counter[str] = Counter()
        self.judged: dict[str, list[Judged]] = defaultdict(list)
        self.statuses: dict[str, Counter[str]] = defaultdict(Counter)

    def report(self, blank: int) -> Iterator[str]:
        rows = f"{counted(self.rows, 'member')} of '{self.home}'" if self.home else counted(self.rows, "row")
        yield rows + (f" ({counted(blank, 'empty row')} left out)" if blank else "")
        for name, counts in self.statuses.items():
            if counts.total():
                yield f"{name}: " + ", ".join(
                    f"{count:,} {status}" for status, count in counts.items() if count
                )
        for key, compared in self.compared.items():
            if compared:
                agreed = self.agreed[key]
                share = f"{agreed * 10_000 // compared / 100:.2f}%"  # rounded down, so that 100% means all
                yield f"{key}: agreement with the table {share} ({agreed:,} of {compared:,} rows)"
                yield from self._rare(key)

    def _rare(self, key: str) -> Iterator[str]:
        if parts := self.judged.get(key):
            values, wanted, got = (
                parts[0].values,
                *(np.concatenate([one[at] for one in parts]) for at in (1, 2)),
            )
            for code in rare_classes(np.bincount(wanted, minlength=len(values))):
                chances = np.concatenate([one.chances[code] for one in parts]) if parts[0].chances else None
                yield f"  {values[code]} is rare: {rates_text(wanted == code, got == code, chances)}"


class Sheet:
    """`absent` has the inputs that it has no column for, which is an error if it `needs_all`."""

    def __init__(
        self,
        system: System,
        table: TableFile,
        options: TableOptions,
        unknown: Collection[str],
        tally: Tally,
        needs_all: bool = True,
    ) -> None:
        self.table, self._tally, home = table, tally, tally.home
        self._schema = schema = system.schema.lists.get(home, system.schema)
        self._types = {short(name): system.type_of(name) for name in system.base.outputs_of(home)}
        inputs = {key: variable for key, variable in schema.keys.items() if key not in schema.lists}
        outputs = output_keys(system, home)
        headings = match_headings(table, inputs.keys() | outputs.keys())
        self._inputs = {key: headings[key] for key in inputs if key in headings and key not in unknown}
        self._expected = {key: headings[key] for key in outputs if key in headings}
        self.absent = schema.absent({*self._inputs, *unknown, *schema.optional})
        self._require_columns(set(table.header) - set(headings.values()), needs_all)
        variables = {heading: inputs[key] for key, heading in self._inputs.items()}
        named = {slot.variable.name: slot.named_texts for slot in schema.slots.values() if slot.type == TEXT}
        askable = {schema.variables[name].name: values for name, values in schema.askable.items()}
        self._facts = CellReader(variables, table, options, {**askable, **named})
        self._answers = CellReader(
            {heading: outputs[key] for key, heading in self._expected.items()}, table, options
        )
        self._nothing = system.infer_batch([]).members(home) if home else system.infer_batch([])
        taken = set(self._frame(self._nothing, spelled=False).columns)
        renamed = {heading: key for key, heading in self._expected.items() if key in taken}
        self._titles = [unused(renamed.get(title, title), taken) for title in table.header]
        numeric = {h for key, h in headings.items() if isinstance((inputs | outputs)[key].type, Number)}
        self.untyped = {
            new: old in numeric for old, new in zip(table.header, self._titles, strict=True) if table.is_text
        }

    def _require_columns(self, spare: set[str], needs_all: bool) -> None:
        home, hints = self._schema.home, [did_you_mean(name, spare) for name in self.absent]
        for name, hint in zip(self.absent, hints, strict=True):
            if name in self._schema.lists:
                raise DataError(
                    f"{self.table.name} has no column for the list {name}.{hint} If its members are in a "
                    f"second table, add --members {name}=FILE --key COLUMN."
                )
            if needs_all or hint:
                what = listing(self.absent) if needs_all else f"the {name} of each {home}"
                raise DataError(
                    f"{self.table.name} has no column for {what}.{hint} Rename a column to match, or run "
                    f"without it by adding --unknown '{f'{home}.' * bool(home)}{name}'."
                )

    def read(self, block: Block) -> tuple[dict[str, Any], Faults]:
        columns, faults = self._facts.read(block)
        return {key: columns[heading] for key, heading in self._inputs.items()}, faults

    def refuse_beyond(self, todays: NDArray[np.float64], facts: dict[str, Any], faults: Faults) -> None:
        """Notes the dates that are outside a range which ends today, and leaves them out."""
        for variable in (slot.variable for slot in self._schema.ending_today):
            if not isinstance(given := facts.get(key := short(variable.name)), Coded):
                continue
            beyond = beyond_today(variable, days := numbers_in(TODAY_INPUT, DATE, given), todays)
            for row in np.flatnonzero(beyond).tolist():
                try:
                    check_day(variable, days[row], todays[row])
                except FactError as error:
                    faults.note(row, f"column '{self._inputs[key]}': {error}")
            codes = np.where(beyond, len(given.cells), given.codes.astype(np.intp))
            facts[key] = Coded([*given.cells, None], codes)

    def results(
        self,
        block: Block,
        batch: BatchResult | None,
        faults: Faults,
        spelled: bool,
        lists_faults: bool = True,
    ) -> pl.DataFrame:
        """With no batch, every row has a fault."""
        tally, good = self._tally, faults.codes == 0
        tally.rows += len(good)
        tally.bad_rows += int((~good).sum())
        if lists_faults:
            tally.faults += islice(faults.listed(block, self.table), MOST_FAULTS_LISTED - len(tally.faults))
        if batch is not None:
            self._count(block, batch, good)
        results = self._frame(self._nothing if batch is None else batch, spelled)
        results = results.clear(len(good)) if batch is None else results
        if good.all():
            return results
        errors = pl.Series([m and f"error: {m}" for m in faults.messages], dtype=pl.String).gather(
            faults.codes
        )
        statuses = {f"{name}.status" for name in self._types}
        return pl.DataFrame(
            cells.zip_with(pl.Series(good), errors if cells.name in statuses else cells.clear(len(cells)))
            for cells in results
        )

    def beside(self, block: Block, results: pl.DataFrame) -> pl.DataFrame:
        given = (cells.alias(title) for cells, title in zip(block.cells, self._titles, strict=True))
        return pl.DataFrame([*given, *results])

    def _frame(self, batch: BatchResult, spelled: bool) -> pl.DataFrame:
        frame = batch.to_polars()[
            :, 2 * bool(self._schema.home) :
        ]  # less the case and the number of a member
        return spelled_results(frame, self._types.__getitem__) if spelled else frame

    def _count(self, block: Block, batch: BatchResult, good: NDArray[np.bool_]) -> None:
        tally, expected = self._tally, self._answers.read(block)[0]
        for name in self._types:
            counts = np.bincount(batch.coded_status(name).codes[good], minlength=len(STATUSES))
            tally.statuses[name].update(dict(zip(STATUSES, counts.tolist(), strict=True)))
        for key, heading in self._expected.items():
            known, same = self._agreement(key, expected[heading], batch)
            tally.compared[key] += int((known & good).sum())
            tally.agreed[key] += int((known & good & same).sum())
            own = self._types.get(key)
            if own and 0 < len(own.choices) <= MOST_VALUES_RATED and not own.several:
                tally.judged[key].append(_judged(own.choices, as_coded(expected[heading]), batch, key, good))

    def _agreement(
        self, key: str, expected: Column, batch: BatchResult
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The rows that have an expected value, and those where the result is that value."""
        if key in self._types:
            found = batch.coded(key)
        else:
            name = next(name for name, declared in self._types.items() if key in declared.choices)
            found = batch.coded_truth(name, key)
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


def _judged(values: tuple[str, ...], expected: Coded, batch: BatchResult, name: str, good: Any) -> Judged:
    def places(column: Coded) -> NDArray[np.int16]:
        texts = (None if cell is None else text_of(cell) for cell in column.cells)
        codes = np.array([values.index(text) if text in values else -1 for text in texts], np.int16)
        return codes.take(column.codes)

    wanted, chances = (
        places(expected),
        {text_of(v): own for v, own in (batch.probabilities(name) or {}).items()},
    )
    rows, never = good & (wanted >= 0), np.zeros(len(good))
    kept = [chances.get(value, never)[rows].astype(np.float32) for value in values if chances]
    return Judged(values, wanted[rows], places(batch.coded(name))[rows], kept)


def spelled_results(results: pl.DataFrame, type_of: Callable[[str], Type]) -> pl.DataFrame:
    """For a file without booleans or lists."""
    columns = []
    for cells in results:
        if cells.dtype == pl.Boolean:
            cells = cells.replace_strict({True: YES, False: NO}, return_dtype=pl.String)
        elif cells.dtype == pl.List:
            nothing = NOTHING * (NOTHING not in type_of(cells.name).choices)
            cells = cells.list.join(SEPARATOR).replace("", nothing)
        columns.append(cells)
    return pl.DataFrame(columns)


def unused(title: str, taken: set[str]) -> str:
    while title in taken:
        title += ".given"
    taken.add(title)
    return title
