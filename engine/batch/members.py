"""Between cases and their members in a batch: what members read of their case, and the totals over them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import ByNumbers, Rows, pack, unpack
from neurules.engine.batch.floats import UNKNOWN, ColumnKit, Flags, Floats, some
from neurules.engine.batch.numbers import Indices, Numbers, operated
from neurules.engine.plan.arithmetic import aggregated
from neurules.engine.plan.exact import Span
from neurules.engine.plan.slots import Aggregate, Input
from neurules.kb.conditions import SUM

EXACT_IN_FLOATS = 2**53


class Groups:
    """The rows of members, which come case by case. `owners` has the case of each."""

    def __init__(self, sizes: Indices) -> None:
        self.sizes, self.cases = sizes, len(sizes)
        self.owners = np.repeat(np.arange(self.cases), sizes)
        self.count = len(self.owners)

    def spread(self, cases: int) -> int:
        """The members of some cases."""
        if cases in (0, (1 << self.cases) - 1):
            return cases and (1 << self.count) - 1
        return pack(unpack(cases, self.cases).take(self.owners))

    def gathered(self, members: int) -> int:
        """The cases of some members."""
        return members and pack(self.any(unpack(members, self.count)))

    def any(self, flags: Flags) -> NDArray[np.bool_]:
        found = np.zeros(self.cases, np.bool_)
        found[self.owners[np.broadcast_to(flags, self.count)] if some(flags) else []] = True
        return found

    def sums(self, values: Any) -> NDArray[np.float64]:
        if not np.ndim(values):
            return np.where(self.sizes > 0, values * self.sizes, 0.0)
        return np.bincount(self.owners, values, self.cases).astype(np.float64, copy=False)

    def extremes(self, extreme: np.ufunc, values: Any, start: float) -> NDArray[np.float64]:
        found = np.full(self.cases, start)
        extreme.at(found, self.owners, np.broadcast_to(values, self.count))
        return found

    @cached_property
    def starts(self) -> list[int]:
        return [0, *np.cumsum(self.sizes).tolist()]


class ByOwner(Rows):
    """A slot of the case, as its members see it."""

    def __init__(self, of_cases: Rows, groups: Groups) -> None:
        super().__init__(of_cases.slot, groups.count)
        self._of_cases, self._groups, self._owners = of_cases, groups, groups.owners
        self.doubtful, self.unsettled = groups.spread(of_cases.doubtful), groups.spread(of_cases.unsettled)
        self.lacking = groups.spread(of_cases.lacking)
        self.texts = None if of_cases.texts is None else of_cases.texts[self._owners]

    @cached_property
    def numbers(self) -> Numbers:  # type: ignore[override]
        return self._of_cases.numbers.spread(self._owners)

    def reaching(self, mask: int) -> int:
        return self._groups.spread(self._of_cases.reaching(mask))

    def floats(self) -> NDArray[np.float64]:
        return self._of_cases.floats()[self._owners]

    def codes(self) -> NDArray[np.integer[Any]]:
        return self._of_cases.codes()[self._owners]

    def extremes(self, count: int) -> tuple[Indices, Indices]:
        low, high = self._of_cases.extremes(count)
        return (lows := low[self._owners]), lows if high is low else high[self._owners]


def total_rows(slot: Aggregate, size: Rows, groups: Groups, term: Numbers, where: tuple[int, int]) -> Rows:
    """`where` has the members that are sure to count, and those that may."""
    sure, perhaps = (unpack(rows, groups.count) for rows in where) if slot.where else (np.True_, np.True_)

    def exactly(row: int, _: Sequence[Span | None]) -> Span | None:
        members = np.arange(*groups.starts[row : row + 2])
        members = members[np.broadcast_to(perhaps, groups.count)[members]]
        flags = np.broadcast_to(sure, groups.count)[members].tolist()
        return aggregated(slot.operator, term.spans(members.tolist()), flags)

    total, kit = Numbers(groups.cases, UNKNOWN, exactly), ColumnKit()
    with np.errstate(all="ignore"):
        low, high = Floats.of(term.low), Floats.of(term.high)
        if slot.operator == SUM:
            total.low = total.high = _summed(low, groups)
            if some(term.wide):
                total.high, total.wide = _summed(high, groups), groups.any(term.wide)
        else:
            is_max, is_point = slot.operator == "max", where[0] == where[1] and not some(term.wide)
            kit.forbid(~groups.any(sure) | groups.any(perhaps & term.unknown))
            ends = (low, sure if is_max else perhaps), (high, perhaps if is_max else sure)
            extremes = [
                kit.where(kit.failed, UNKNOWN, _extreme(*end, groups, is_max)) for end in ends[is_point:]
            ]
            total.low, total.high = extremes[0], extremes[-1]
            total.wide = np.False_ if is_point else kit.less(total.low, total.high)
        total.wide = total.wide & ~np.isnan(total.low.values) if some(total.wide) else np.False_
        total.mend(kit.unsure | total.is_huge())
    if slot.operator == SUM and size.unsettled:
        assert isinstance(size.slot, Input)
        stands_for = np.where(unpack(size.unsettled, size.count), np.nan, 1.0)
        total = operated("*", [total, Numbers.of_facts(stands_for, size.slot.span)])
    return ByNumbers(slot, total)


def _summed(terms: Floats, groups: Groups) -> Floats:
    """On a coarse grid the sum is one of whole numbers, and so has no error of its own."""
    grid = terms.grid
    if terms.top is not None and terms.top * grid * groups.sizes.max(initial=0) < EXACT_IN_FLOATS:
        is_whole = grid == 1 and not terms.errors
        sums = groups.sums(terms.values if is_whole else np.rint(terms.values * grid)) / grid
        top = float(np.fmax.reduce(np.abs(sums), initial=0.0))
        return Floats(sums, top * (grid > 1), grid, top=top)
    terms = terms.tight()
    errors = groups.sums(terms.errors) + groups.sums(terms.sizes) * groups.sizes
    sums = groups.sums(terms.values)
    overflowed = np.isinf(sums) & ~groups.any(np.isinf(terms.values) & terms.has_ends)
    return Floats(
        sums, np.where(overflowed, math.inf, errors), grid if type(grid) is int else math.inf, terms.has_ends
    )


def _extreme(terms: Floats, counted: Flags, groups: Groups, is_max: bool) -> Floats:
    extreme, start = (np.maximum, -math.inf) if is_max else (np.minimum, math.inf)
    values = groups.extremes(extreme, np.where(counted, terms.values, start), start)
    errors, grid = (
        groups.extremes(np.fmax, np.where(counted, part, least), least) if np.ndim(part) else part
        for part, least in ((terms.errors, 0.0), (terms.grid, 1.0))
    )
    return Floats(values, errors, grid, terms.has_ends, terms.top)
