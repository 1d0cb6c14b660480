"""Runs a table through a plan, a block of rows at a time, and holds what came of it."""

from __future__ import annotations

import importlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import unpack
from neurules.engine.batch.formulas import texts_of
from neurules.engine.batch.passes import Pass
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.columns import Coded, Column, coded_cells, library_of
from neurules.engine.facts.frames import Cases, read_table
from neurules.engine.facts.values import Day, text_of
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import TRUE, Decision, Forecast, Input, Pick, Slot
from neurules.engine.verdicts import STATUSES, Status
from neurules.kb.spelling import LARGEST_WHOLE, composed
from neurules.kb.types import Number

LARGEST_BLOCK, SMALLEST_BLOCK = 2**16, 2**10
BLOCK_MEMORY = 2**28  # bytes
_VALUELESS = [STATUSES.index(Status.NONE), STATUSES.index(Status.UNKNOWN)]


class Verdicts(NamedTuple):
    """One slot in every row: its region, number or text, and its status as an index of `STATUSES`."""

    values: NDArray[Any]
    statuses: NDArray[np.uint8]


def _block_size(slots: list[Slot]) -> int:
    by_region = (
        slot
        for slot in slots
        if type(slot) is Pick or (type(slot) is Decision and type(slot.clauses) is not Keyed)
    )
    bytes_a_row = sum(slot.size / 2 for slot in by_region) + sum(
        4 if slot.cuts is None else 32 for slot in slots
    )
    return int(np.clip(BLOCK_MEMORY // (bytes_a_row + 1), SMALLEST_BLOCK, LARGEST_BLOCK))


def _verdicts(slot: Slot, sound: Pass, estimated: Pass) -> Verdicts:
    first, final = sound.rows[slot.index], estimated.rows[slot.index]
    # certain 0, none 1, provisional 2, unknown 3
    statuses = 2 * unpack(first.unsettled, first.count).view(np.uint8)
    statuses += unpack(final.unsettled | final.lacking, first.count)
    if final.texts is not None:
        return Verdicts(texts_of(final), statuses)
    if slot.cuts is None:
        return Verdicts(final.codes(), statuses)
    return Verdicts(np.where(statuses % 2, np.nan, final.floats()), statuses)


def _passes(plan: Plan, goals: list[Slot], cases: Cases) -> Iterator[tuple[Pass, Pass]]:
    """The sound pass and the estimating pass over each block of rows."""
    slots = plan.leading_to(goals)
    size, watched = _block_size(slots), [*goals, *(slot for slot in slots if type(slot) is Forecast)]
    for start in range(0, max(cases.count, 1), size):
        part, count = slice(start, start + size), min(size, cases.count - start)
        inputs = {slot.index: cases.rows(slot, part) for slot in slots if type(slot) is Input}
        sound = Pass(plan, count, inputs).run(slots)
        is_open = any(sound.unsettled(slot.index) for slot in watched)
        yield sound, Pass(plan, count, inputs, sound).run(slots) if is_open else sound


def run_cases(
    plan: Plan, goals: list[Slot], cases: Cases
) -> tuple[dict[int, Verdicts], dict[int, NDArray[np.float64]]]:
    blocks: list[list[Verdicts]] = []
    forecasts: dict[int, list[NDArray[np.float64]]] = defaultdict(list)
    for sound, estimated in _passes(plan, goals, cases):
        blocks.append([_verdicts(goal, sound, estimated) for goal in goals])
        for index, probabilities in estimated.probabilities.items():
            forecasts[index].append(probabilities)
    verdicts = {
        goal.index: Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
        for goal, parts in zip(goals, zip(*blocks, strict=True), strict=True)
    }
    return verdicts, {index: np.concatenate(parts) for index, parts in forecasts.items()}


def _expanded(column: Coded) -> NDArray[np.object_]:
    return np.fromiter(column.cells, object, len(column.cells)).take(column.codes)


class BatchResult:
    """`batch[name]` and `batch.status(name)` are arrays with what `infer` gives for each row."""

    def __init__(self, system: Evaluator, table: Any, unknown: Collection[str], today: Day | None) -> None:
        self._system = system
        self._cases = read_table(system.schema, system.reader, table, unknown, today)
        self._index = table.index if library_of(table) == "pandas" else None
        self._verdicts, self._probabilities = run_cases(system.plan, system.plan.goals, self._cases)

    @cached_property
    def unlisted(self) -> dict[str, Counter[str]]:
        """For each `open` input, how many rows had each unlisted value."""
        slots = (s for s in self._system.plan.inputs if s.variable.open and s.index in self._cases.texts)
        return {slot.variable.name: counts for slot in slots if (counts := self._cases.count_unlisted(slot))}

    @cached_property
    def ignored(self) -> dict[str, int]:
        """For each input with `only if`, how many rows gave a fact for it where it does not apply."""
        plan, counts = self._system.plan, Counter[str]()
        for _, final in _passes(plan, [*plan.gated_inputs], self._cases) if plan.gated_inputs else ():
            rows: dict[str, int] = defaultdict(int)
            for slot in plan.gated_inputs:
                excluded = final.unsettled(slot.given) | final.test(slot.gate)[1]
                rows[plan.variable_of(slot).name] |= final.every ^ excluded
            counts.update({name: ignored.bit_count() for name, ignored in rows.items() if ignored})
        return dict(counts)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and composed(name) in self._system.plan.declarations

    def __iter__(self) -> Iterator[str]:
        return iter(self._system.outputs)

    def __len__(self) -> int:
        return self._cases.count

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        if not isinstance(self._system.type_of(name), Number):
            return _expanded(self.coded(name))
        floats = self._floats(name)
        values = floats.astype(object)
        whole = np.flatnonzero((floats == np.floor(floats)) & (np.abs(floats) <= LARGEST_WHOLE))
        values[whole], values[np.isnan(floats)] = floats[whole].astype(np.int64).astype(object), None
        return values

    def _floats(self, name: str) -> NDArray[np.float64]:
        return self._of(self._system.slots_of(name))[0].values

    def __repr__(self) -> str:
        return f"<BatchResult of {len(self):,} rows: {', '.join(self._system.outputs)}>"

    def status(self, name: str, value: str | None = None) -> NDArray[np.object_]:
        return _expanded(self.coded_status(name, value))

    def coded_status(self, name: str, value: str | None = None) -> Coded:
        statuses = [verdicts.statuses for verdicts in self._of(self._system.slots_of(name, value))]
        return Coded([status.value for status in STATUSES], np.maximum.reduce(statuses))

    def coded(self, name: str) -> Coded:
        """A variable's distinct values, and each row's index among them."""
        slots = self._system.slots_of(name)
        verdicts = self._of(slots)
        if slots[0].type.ordered:
            numbers, codes = np.unique(verdicts[0].values, return_inverse=True)
            return Coded([slots[0].type.decode(n) if n == n else None for n in numbers.tolist()], codes)
        names = [slot.subject.value for slot in slots if slot.subject]
        if verdicts[0].values.dtype == object:
            return coded_cells(verdicts[0].values.tolist())
        if names[0] is None:
            return Coded([*slots[0].values, None], verdicts[0].values)
        flags = [found.values == TRUE for found in verdicts]
        flags.append(np.isin(self.coded_status(name).codes, _VALUELESS))
        packed = np.packbits(np.column_stack(flags), axis=1)
        _, firsts, codes = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        sets = [frozenset(n for n, true in zip(names, flags, strict=False) if true[row]) for row in firsts]
        return Coded(
            [None if flags[-1][row] and not s else s for s, row in zip(sets, firsts, strict=True)], codes
        )

    def probabilities(self, name: str) -> dict[Any, NDArray[np.float64]] | None:
        """Each value's probability by the variable's model, NaN in rows where it gave none."""
        if not (forecast := self._system.plan.model_of(self._system.declared(name).name)):
            return None
        if forecast.index not in self._probabilities:
            self._of([forecast])
        values, chances = self._system.slots_of(name)[0].values, self._probabilities[forecast.index]
        return {values[r]: chances[:, at] for at, r in enumerate(forecast.regions)}

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """NAME and NAME.status for each output, and NAME.probability.VALUE for one with a model."""
        return {
            name: self[name]
            if name in self._system.output_names
            else _expanded(c)
            if isinstance(c, Coded)
            else c
            for name, _, c in self._columns(as_lists=False)
        }

    def to_frame(self) -> Any:
        """A pandas frame if the table was one, else a polars frame."""
        return self.to_pandas() if self._index is not None else self.to_polars()

    def to_pandas(self) -> Any:
        """A column's type follows from its declaration, whatever the rows hold."""
        pandas = _library("pandas")
        types = {
            "text": "str" if int(pandas.__version__.partition(".")[0]) >= 3 else "string",
            "boolean": "boolean",
            "float": "float64",
        }
        with suppress(ImportError):  # pandas has no dates or lists of its own
            arrow = _library("pyarrow")
            types["date"] = pandas.ArrowDtype(arrow.date32())
            types["list"] = pandas.ArrowDtype(arrow.list_(arrow.string()))
        columns = {
            name: pandas.Series(c.cells, dtype=types.get(kind, object)).array.take(c.codes)
            if isinstance(c, Coded)
            else c
            for name, kind, c in self._columns(as_lists=True)
        }
        return pandas.DataFrame(columns, index=self._index)

    def to_polars(self) -> Any:
        """A column's type follows from its declaration, whatever the rows hold."""
        polars = _library("polars")
        types = {
            "text": polars.String,
            "boolean": polars.Boolean,
            "float": polars.Float64,
            "date": polars.Date,
            "list": polars.List(polars.String),
        }
        return polars.DataFrame(
            polars.Series(name, column.cells, types[kind], strict=False).gather(column.codes)
            if isinstance(column, Coded)
            else polars.Series(name, column, nan_to_null=True)
            for name, kind, column in self._columns(as_lists=True)
        )

    def _columns(self, as_lists: bool) -> Iterator[tuple[str, str, Column]]:
        """With `as_lists`, an `any of` value is a list in the declared order."""
        for name in self._system.outputs:
            declared = self._system.type_of(name)
            column = self._floats(name) if isinstance(declared, Number) else self.coded(name)
            if isinstance(column, Coded) and declared.several and as_lists:
                lists = [c if c is None else [v for v in declared.choices if v in c] for c in column.cells]
                column = Coded(lists, column.codes)
            yield name, declared.column, column
            yield f"{name}.status", "text", self.coded_status(name)
            for value, chances in (self.probabilities(name) or {}).items():
                yield f"{name}.probability.{text_of(value)}", "float", chances

    def _of(self, slots: list[Slot]) -> list[Verdicts]:
        """Works out, when first asked for, what is not an output."""
        if any(slot.index not in self._verdicts for slot in slots):
            verdicts, probabilities = run_cases(self._system.plan, slots, self._cases)
            self._verdicts |= verdicts
            self._probabilities |= probabilities
        return [self._verdicts[slot.index] for slot in slots]


def _library(name: str) -> Any:
    """The frame library that a caller asks for. The engine itself needs neither."""
    return importlib.import_module(name)
