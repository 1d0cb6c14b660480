"""Numbers and dates in many rows: worked out in floats, and exactly in the rows where those cannot tell."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from neurules.engine.batch.floats import LARGEST_ERROR, UNKNOWN, ColumnKit, Flags, Floats, finer, some
from neurules.engine.plan.arithmetic import AT_A_POINT, Number, calculate, hull, over_spans
from neurules.engine.plan.exact import LARGEST, Exact, Span, exact, shown
from neurules.engine.plan.slots import AT, Edge

Indices = NDArray[np.intp]
Exactly = Callable[[int, Sequence[Span | None]], Span | None]
"""Gives a row's exact span from those of the columns that are read."""


class Numbers:
    """A span in each row. Its ends differ only in the rows that are `wide`. A constant is an exact number."""

    def __init__(self, count: int, low: Number, exactly: Exactly, reads: Sequence[Numbers] = ()) -> None:
        self.count = count
        self.low = self.high = low
        self.wide: Flags = np.False_
        self._exactly = exactly
        self._reads = reads
        self._spans: dict[int, Span | None] = {}

    @staticmethod
    def constant(count: int, span: Span | None) -> Numbers:
        numbers = Numbers(count, span[0] if span else UNKNOWN, lambda row, _: span)
        if span and (span[0] is not span[1] or abs(span[0]) > LARGEST):
            numbers.high, numbers.wide = span[1], np.True_
        return numbers

    @staticmethod
    def of_facts(facts: NDArray[np.float64], unknown: Span | None) -> Numbers:
        def exactly(row: int, _: object) -> Span | None:
            return (exact(fact),) * 2 if (fact := facts.item(row)) == fact else unknown

        with np.errstate(all="ignore"):
            numbers = Numbers(len(facts), Floats.of_facts(facts), exactly)
        if unknown and some(gaps := np.isnan(facts)):
            numbers.low, numbers.high = (ColumnKit().where(gaps, end, numbers.low) for end in unknown)
            numbers.wide = gaps & (unknown[0] is not unknown[1])
        return numbers.mend(numbers.is_huge())

    @staticmethod
    def of_ratios(low: NDArray[Any], high: NDArray[Any], scale: int, kind: type) -> Numbers:
        """Whole numbers over one scale. `kind` is a type that holds them all exactly."""

        def exactly(row: int, _: object) -> Span | None:
            return hull([(mpq(int(end[row]), scale),) * 2 for end in (low, high)])

        ends = [
            (end.astype(kind) / scale).astype(np.float64) for end in ((low,) if low is high else (low, high))
        ]
        floats = [Floats(end, np.abs(end), Floats.of(mpq(1, scale)).grid) for end in ends]
        numbers = Numbers(len(low), floats[0], exactly)
        numbers.high, numbers.wide = floats[-1], np.False_ if low is high else low != high
        return numbers.mend(numbers.is_huge())

    @staticmethod
    def of_places(constants: Sequence[Exact], table: Floats, low: Indices, high: Indices) -> Numbers:
        """From one of some constants to another, by their places. `table` has them as floats."""

        def exactly(row: int, _: object) -> Span | None:
            return hull([(constants[end[row]],) * 2 for end in (low, high)])

        numbers = Numbers(len(low), table.taking(low), exactly)
        if high is not low:
            numbers.high, numbers.wide = table.taking(high), low != high
        return numbers

    @cached_property
    def unknown(self) -> Flags:
        unknown = np.isnan(Floats.of(self.low).values)
        return unknown if some(unknown) else np.False_

    @cached_property
    def unsettled(self) -> Flags:
        return np.broadcast_to(self.unknown | self.wide, self.count)

    def spread(self, rows: Indices) -> Numbers:
        """A column with some of these rows, each as often as it is named."""
        numbers = Numbers(len(rows), UNKNOWN, lambda row, _: self.spans([int(rows[row])])[0])
        numbers.low, numbers.high = self._taking(rows)
        numbers.wide = self.wide[rows] if np.ndim(self.wide) else self.wide
        return numbers

    def spans(self, rows: list[int]) -> list[Span | None]:
        """The exact spans of some rows."""
        stack = [self]
        while stack:
            column = stack[-1]
            if waiting := [read for read in column._reads if not all(map(read._spans.__contains__, rows))]:
                stack += waiting
                continue
            known, reads = stack.pop()._spans, [read._spans for read in column._reads]
            known |= {r: column._exactly(r, [read[r] for read in reads]) for r in rows if r not in known}
        return list(map(self._spans.__getitem__, rows))

    def is_huge(self) -> Flags:
        ends = map(Floats.of, (self.low,) if self.low is self.high else (self.low, self.high))
        loose = (end for end in ends if end.top is None)
        return reduce(
            or_, (~(np.less(end.errors, LARGEST_ERROR) | np.isnan(end.values)) for end in loose), np.False_
        )

    def mend(self, unsure: Flags) -> Numbers:
        """A number that no float can hold has no value to show, and so counts as wide."""
        if some(unsure) and self.count:
            rows = np.flatnonzero(np.broadcast_to(unsure, self.count))
            spans = self.spans(rows.tolist())
            self.wide = np.array(np.broadcast_to(self.wide, self.count))
            self.wide[rows] = [
                bool(span and (span[0] != span[1] or abs(span[0]) > LARGEST)) for span in spans
            ]
            low = Floats.of(self.low).mended(rows, [span and span[0] for span in spans], self.count)
            highs = [span and span[1] for span in spans]
            self.high = Floats.of(self.high).mended(rows, highs, self.count) if some(self.wide) else low
            self.low = low
        return self

    def _widen(self, rows: Indices, kit: ColumnKit, low: Number, high: Number) -> Flags:
        """Sets the spans of some rows, for which a kit has worked them out. Returns the unsure ones."""
        low, high = (kit.where(kit.failed, UNKNOWN, end) for end in (low, high))
        self.wide, unsure = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        self.wide[rows] = kit.less(low, high)
        unsure[rows] = kit.unsure | ~(kit.failed | (low.errors + high.errors < LARGEST_ERROR))
        self.low, self.high = (Floats.of(self.low).putting(rows, end, self.count) for end in (low, high))
        return unsure

    def _taking(self, rows: Indices) -> Span:
        ends = (self.low,) if self.low is self.high else (self.low, self.high)
        taken = [end.taking(rows) if isinstance(end, Floats) else end for end in ends]
        return taken[0], taken[-1]

    def below(self, edge: Edge, upper_end: bool) -> Flags:
        """The rows where one end of the span lies below an edge."""
        kit, end = ColumnKit(), self.high if upper_end else self.low
        with np.errstate(all="ignore"):
            less, equal = kit.compare(end, edge[0])
        below = np.array(np.broadcast_to(less if edge[1] == AT else less | equal, self.count))
        if rows := self._rows(kit.unsure):
            below[rows] = [bool(span and (span[upper_end], AT) < edge) for span in self.spans(rows)]
        return below

    def floats(self, is_copy: bool) -> NDArray[np.float64]:
        """As callers get them, and NaN where they are unsettled."""
        kit, low = ColumnKit(), Floats.of(self.low)
        with np.errstate(all="ignore"):
            values = np.where(self.unsettled, np.nan, low.values if is_copy else kit.shown(low))
        # A copy is the nearest float, unless it had to be left out as too large or too small.
        unsure = (low.values == 0) & (low.errors != 0) & (low.top is None) if is_copy else kit.unsure
        if rows := self._rows(unsure & ~self.unsettled):
            convert: Any = float if is_copy else shown
            values[rows] = [convert(span[0]) for span in filter(None, self.spans(rows))]
        return values

    def _rows(self, flags: Flags) -> list[int]:
        return np.flatnonzero(np.broadcast_to(flags, self.count)).tolist() if some(flags) else []


def table_of(constants: Sequence[Exact]) -> Floats:
    parts = list(map(Floats.of, constants))
    values, errors = np.array([(part.values, part.errors) for part in parts]).T
    grid = reduce(finer, {part.grid for part in parts})
    alike = Floats(values, errors.max(), grid, top=np.abs(values).max())
    return alike if alike.top is not None else Floats(values, errors, grid)


def operated(name: str, operands: Sequence[Numbers]) -> Numbers:
    count, kit = operands[0].count, ColumnKit()
    result = Numbers(count, UNKNOWN, lambda row, spans: calculate(name, spans), operands)
    unknown, wide = reduce(or_, [o.unknown for o in operands]), reduce(or_, [o.wide for o in operands])
    if not any(isinstance(operand.low, Floats) for operand in operands):  # constants that fail
        return result
    try:
        with np.errstate(all="ignore", under="raise"):
            low = Floats.of(AT_A_POINT[name](kit, *(operand.low for operand in operands)))
            failed = unknown | kit.failed
            result.low = result.high = kit.where(failed, UNKNOWN, low) if some(failed) else low
            unsure = kit.unsure | result.is_huge()
            if not (some(wide) or some(unsure)):
                result.unknown = failed if some(failed) else np.False_
            if len(rows := np.flatnonzero(np.broadcast_to(wide & ~unknown, count)) if some(wide) else ()):
                kit = ColumnKit()
                ends = over_spans(kit, name, [operand._taking(rows) for operand in operands])  # type: ignore[arg-type]
                unsure = (unsure & ~wide) | result._widen(rows, kit, *ends)  # type: ignore[arg-type]
    except FloatingPointError:
        unsure = np.True_
    if not some(unsure):
        return result
    with np.errstate(all="ignore"):
        return result.mend(unsure & ~unknown)


def picked(count: int, options: Sequence[tuple[Flags, Numbers]], several: Flags) -> Numbers:
    """Each option comes with the rows that may have it. `several` has those that may have more than one."""

    def exactly(row: int, spans: Sequence[Span | None]) -> Span | None:
        return hull([span for (chosen, _), span in zip(options, spans, strict=True) if chosen[row]])

    kit, result = ColumnKit(), Numbers(count, UNKNOWN, exactly, [numbers for _, numbers in options])
    wide, unknown = several, np.False_
    with np.errstate(all="ignore"):
        for place, (chosen, numbers) in enumerate(options):  # every row has some option
            result.low = result.high = (
                kit.where(chosen, numbers.low, result.low) if place else Floats.of(numbers.low)
            )
            wide = wide | (chosen & numbers.wide) if some(numbers.wide) else wide
            unknown = unknown | (chosen & numbers.unknown) if some(numbers.unknown) else unknown
        if not some(wide):
            return result.mend(result.is_huge())
        rows, low, high = np.flatnonzero(wide), Floats.of(math.inf), Floats.of(-math.inf)
        for chosen, numbers in options:
            least, most = numbers._taking(rows)
            low = kit.where(chosen[rows], kit.least(low, least), low)
            high = kit.where(chosen[rows], kit.most(high, most), high)
        kit.forbid(np.broadcast_to(unknown, count)[rows])
        return result.mend(result.is_huge() | result._widen(rows, kit, low, high))
