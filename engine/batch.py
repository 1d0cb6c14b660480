"""Runs a table through a plan, a block of rows at a time, and holds what came of it."""

from __future__ import annotations

import datetime
import importlib
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurules.engine.columns import Coded, library_of
from neurules.engine.compiling.compiler import Plan
from neurules.engine.compiling.plan import TRUE, Forecast, Input, Slot
from neurules.engine.values import NOTHING, SEPARATOR, text_of
from neurules.engine.vectorised.bitsets import unpack
from neurules.engine.vectorised.passes import Pass
from neurules.engine.vectorised.tables import Cases, read_table
from neurules.engine.verdicts import STATUSES, Status, is_date, plain_number
from neurules.kb.graph import Subject

if TYPE_CHECKING:
    from neurules.engine.system import System

LARGEST_BLOCK, SMALLEST_BLOCK = 2**16, 2**10
BLOCK_MEMORY = 2**28  # bytes
_UNKNOWN = STATUSES.index(Status.UNKNOWN)


class Verdicts(NamedTuple):
    """One slot in every row: its cell or number, and its status as an index of `STATUSES`."""

    values: NDArray[Any]
    statuses: NDArray[np.uint8]


def infer_batch(
    system: System, table: Any, unknown: Collection[str], today: datetime.date | str | None
) -> BatchResult:
    index = table.index if library_of(table) == "pandas" else None
    return BatchResult(system, read_table(system.intake, table, unknown, today), library_of(table), index)


def _block_size(slots: list[Slot]) -> int:
    bytes_a_row = sum(slot.size / 2 + (0 if slot.cuts is None else 16) for slot in slots)
    return int(np.clip(BLOCK_MEMORY // (bytes_a_row + 1), SMALLEST_BLOCK, LARGEST_BLOCK))


def _verdicts(slot: Slot, sound: Pass, estimated: Pass) -> Verdicts:
    first, final = sound.rows[slot.index], estimated.rows[slot.index]
    lacking = final[1 << slot.size - 1][0] if slot.may_not_conclude else 0
    # certain 0, none 1, provisional 2, unknown 3
    statuses = 2 * unpack(first.unsettled, first.count).view(np.uint8)
    statuses += unpack(final.unsettled | lacking, first.count)
    if slot.cuts is None:
        return Verdicts(final.codes(), statuses)
    return Verdicts(np.where(statuses % 2, np.nan, final.span[0]), statuses)


def _run(
    plan: Plan, goals: list[Slot], cases: Cases
) -> tuple[dict[int, Verdicts], dict[int, NDArray[np.float64]]]:
    slots = plan.leading_to(goals)
    size = _block_size(slots)
    blocks: list[list[Verdicts]] = []
    forecasts: dict[int, list[NDArray[np.float64]]] = {s.index: [] for s in slots if type(s) is Forecast}
    for start in range(0, max(cases.count, 1), size):
        part, count = slice(start, start + size), min(size, cases.count - start)
        inputs = {slot.index: cases.rows(slot, part) for slot in slots if type(slot) is Input}
        estimated = sound = Pass(plan, count, inputs).run(slots)
        if any(sound.rows[index].unsettled for index in [*forecasts, *(goal.index for goal in goals)]):
            estimated = Pass(plan, count, inputs, sound).run(slots)
        blocks.append([_verdicts(goal, sound, estimated) for goal in goals])
        for index, parts in forecasts.items():
            parts.append(estimated.probabilities[index])
    verdicts = {
        goal.index: Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
        for goal, parts in zip(goals, zip(*blocks, strict=True), strict=True)
    }
    return verdicts, {index: np.concatenate(parts) for index, parts in forecasts.items()}


def _expanded(column: Coded) -> NDArray[np.object_]:
    return np.fromiter(column.cells, object, len(column.cells)).take(column.codes)


class BatchResult:
    """`batch[name]` and `batch.status(name)` are arrays with what `infer` gives for each row."""

    def __init__(self, system: System, cases: Cases, library: str, index: Any) -> None:
        self._system = system
        self._cases = cases
        self._library = library
        self._index = index
        self._verdicts, self._probabilities = _run(system.plan, system.plan.goals, cases)
        self.unlisted: dict[str, Counter[Any]] = cases.unlisted
        """For each `open` input, how many rows had each unlisted value, which counted as unknown."""

    def __len__(self) -> int:
        return self._cases.count

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        return _expanded(self.coded(name))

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
        if slots[0].cuts is not None:
            numbers, codes = np.unique(verdicts[0].values, return_inverse=True)
            dated = is_date(self._system.plan, slots[0])
            return Coded([plain_number(n, dated) if n == n else None for n in numbers.tolist()], codes)
        names = [slot.subject.value for slot in slots if slot.subject]
        if names[0] is None:
            return Coded([*self._system.values_of(name), None], verdicts[0].values)
        flags = [found.values == TRUE for found in verdicts] + [self.coded_status(name).codes == _UNKNOWN]
        packed = np.packbits(np.column_stack(flags), axis=1)
        _, firsts, codes = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        sets = [frozenset(n for n, true in zip(names, flags, strict=False) if true[row]) for row in firsts]
        return Coded(
            [None if flags[-1][row] and not s else s for s, row in zip(sets, firsts, strict=True)], codes
        )

    def texts(self, name: str) -> Coded:
        """`coded`, with the values as a table file spells them."""
        column, order = self.coded(name), getattr(self._system.plan.declarations[name], "values", ())

        def spelled(value: Any) -> str | None:
            if isinstance(value, frozenset):
                return SEPARATOR.join(filter(value.__contains__, order)) or (NOTHING * (NOTHING not in order))
            return None if value is None else text_of(value)

        return Coded([spelled(value) for value in column.cells], column.codes)

    def probabilities(self, name: str) -> dict[Any, NDArray[np.float64]] | None:
        """Each value's probability by the variable's model, NaN in rows where it gave none."""
        self._system.slots_of(name)
        forecast = self._system.plan.slot_of.get(Subject(name, model=True))
        if not isinstance(forecast, Forecast) or forecast.clusters:
            return None
        if forecast.index not in self._probabilities:
            self._of([forecast])
        values = self._system.values_of(name)
        return dict(
            zip((values[c] for c in forecast.cells), self._probabilities[forecast.index].T, strict=True)
        )

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """NAME and NAME.status for each output, and NAME.probability.VALUE for one with a model."""
        columns: dict[str, NDArray[Any]] = {}
        for name in self._system.outputs:
            columns[name], columns[f"{name}.status"] = self[name], self.status(name)
            for value, chances in (self.probabilities(name) or {}).items():
                columns[f"{name}.probability.{text_of(value)}"] = chances
        return columns

    def to_frame(self) -> Any:
        """A pandas frame if the table was one, else a polars frame."""
        return self.to_pandas() if self._library == "pandas" else self.to_polars()

    def to_pandas(self) -> Any:
        return _library("pandas").DataFrame(self.to_dict(), index=self._index).infer_objects()

    def to_polars(self) -> Any:
        """An `any of` variable becomes a column of lists."""
        polars, columns = _library("polars"), {}
        for name, column in self.to_dict().items():
            if column.dtype != object:
                columns[name] = polars.Series(column, nan_to_null=True)
                continue
            coded = self.coded(name) if name in self._system.output_names else self.coded_status(name[:-7])
            cells = [sorted(cell) if isinstance(cell, frozenset) else cell for cell in coded.cells]
            columns[name] = polars.Series(cells, strict=False).gather(coded.codes)
        return polars.DataFrame(columns)

    def _of(self, slots: list[Slot]) -> list[Verdicts]:
        """Works out, when first asked for, what is not an output."""
        if any(slot.index not in self._verdicts for slot in slots):
            verdicts, probabilities = _run(self._system.plan, slots, self._cases)
            self._verdicts |= verdicts
            self._probabilities |= probabilities
        return [self._verdicts[slot.index] for slot in slots]


def _library(name: str) -> Any:
    """The frame library that a caller asks for. The engine itself needs neither."""
    return importlib.import_module(name)
