"""What is known of one slot in many rows. A set of rows is an integer with a bit for each row."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.numbers import Numbers, picked
from neurules.engine.plan.slots import Gated, Input, Slot, regions_in, runs_in
from neurules.kb.types import TEXT

NO_TEXT = np.array(None, object)
MOST_REGIONS_COMPARED = 8  # past this, one look-up of every row beats a comparison a region


def pack(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def unpack(rows: int, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(rows.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)


class Rows(dict[int, tuple[int, int]]):
    """Maps a mask to the rows where a test of it is sure to hold, and those where it may.

    `doubtful` has the rows that may have more than one region; `unsettled`, more than one value.
    """

    doubtful: int
    unsettled: int
    lacking = 0  # the rows that are sure to have no conclusion
    texts: NDArray[np.object_] | None = None  # of a text, or the unlisted values of an open input; else None
    numbers: Numbers

    def __init__(self, slot: Slot, count: int) -> None:
        self.slot = slot
        self.count = count
        self.every = (1 << count) - 1

    def __missing__(self, mask: int) -> tuple[int, int]:
        perhaps = self.reaching(mask)
        sure = self.every ^ self.reaching(self.slot.full & ~mask) if self.doubtful else perhaps
        self[mask] = sure, perhaps
        return sure, perhaps

    def reaching(self, mask: int) -> int:
        """The rows that may have one of these regions."""
        raise NotImplementedError

    def floats(self) -> NDArray[np.float64]:
        """A number or date as callers get it, and NaN where it is unsettled."""
        return self.numbers.floats(self.slot.is_copy)

    def extremes(self, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first and the last of the lowest `count` regions that each row may have, if it may have any."""
        low = np.minimum(self.codes(), count - 1).astype(np.intp)
        high = low.copy() if self.doubtful else low
        for regions, ends in ((reversed(range(count)), low), (range(count), high)) if self.doubtful else ():
            for region in regions:
                if rows := self.reaching(1 << region) & self.doubtful:
                    ends[unpack(rows, self.count)] = region
        return low, high

    def codes(self) -> NDArray[np.integer[Any]]:
        """Each row's region, or the slot's size where it is unsettled."""
        size = self.slot.size
        planes = [self.unsettled * (size >> bit & 1) for bit in range(size.bit_length())]
        for region in range(1, size):
            rows = self.reaching(1 << region) & ~self.unsettled
            for bit in regions_in(region):
                planes[bit] |= rows
        codes = np.zeros(self.count, np.min_scalar_type(size))
        for bit, rows in enumerate(planes):
            codes += unpack(rows, self.count) * codes.dtype.type(1 << bit)
        return codes


class ByRegion(Rows):
    """For each region, the rows that may have it."""

    def __init__(self, slot: Slot, count: int, regions: Sequence[int]) -> None:
        super().__init__(slot, count)
        self.regions = regions
        seen = self.doubtful = 0
        for rows in regions:
            self.doubtful |= seen & rows
            seen |= rows
        self.unsettled = self.doubtful
        self.lacking = regions[-1] & ~self.doubtful if slot.may_not_conclude else 0

    def reaching(self, mask: int) -> int:
        rows = 0
        for region in regions_in(mask):
            rows |= self.regions[region]
        return rows


class ByCode(Rows):
    """A given category, or a text. `states` has the region of each code, or the slot's size for unknown."""

    def __init__(self, slot: Slot, codes: NDArray[np.integer[Any]], states: NDArray[np.intp]) -> None:
        super().__init__(slot, len(codes))
        self._codes, self._states = codes, states
        self._regions: dict[int, int] = {}
        self.doubtful = self.unsettled = self._having(slot.size)

    @staticmethod
    def of_texts(slot: Slot, codes: NDArray[np.integer[Any]], texts: Sequence[str | None]) -> ByCode:
        states = [slot.size if text is None else bisect_right(slot.cuts or (), text) for text in texts]
        rows = ByCode(slot, codes, np.array(states, np.intp))
        rows.texts = np.array(texts, object)[codes]
        return rows

    def codes(self) -> NDArray[np.integer[Any]]:
        return self._states.take(self._codes)

    def _having(self, state: int) -> int:
        if state not in self._regions:
            self._regions[state] = self._among(self._states == state)
        return self._regions[state]

    def _among(self, wanted: NDArray[np.bool_]) -> int:
        codes = np.flatnonzero(wanted).tolist()
        if len(codes) > MOST_REGIONS_COMPARED:
            return pack(wanted[self._codes])
        return sum(pack(self._codes == code) for code in codes)

    def reaching(self, mask: int) -> int:
        if mask.bit_count() > MOST_REGIONS_COMPARED:
            return self._among(unpack(mask | 1 << self.slot.size, self.slot.size + 1)[self._states])
        rows = self.doubtful if mask else 0
        for region in regions_in(mask):
            rows |= self._having(region)
        return rows


class ByGate(Rows):
    """An input with `only if`. `gate` has the rows where it is sure to apply, and those where it may."""

    def __init__(self, slot: Gated, given: Rows, gate: tuple[int, int]) -> None:
        super().__init__(slot, given.count)
        self._given, self._applies, self._fallback = given, gate[0], slot.fallback
        self._undecided, self._fails = gate[0] ^ gate[1], self.every ^ gate[1]
        self.doubtful = self.unsettled = self._undecided | (self._applies & given.unsettled)
        self.lacking = self._fails if slot.may_not_conclude else 0
        self.texts, self._slot = given.texts, slot
        if slot.type == TEXT:
            default = np.where(
                unpack(self._fails, self.count), np.array(slot.default and slot.default[0], object), NO_TEXT
            )
            self.texts = np.where(unpack(self._applies, self.count), np.asarray(given.texts), default)
        elif slot.cuts is None and given.slot.size == 1:  # what has but one value is settled by applying
            self.doubtful = self.unsettled = self._undecided if slot.size > 1 else 0

    @cached_property
    def numbers(self) -> Numbers:  # type: ignore[override]
        count, spans = self.count, (self._slot.default, self._slot.anything)
        options = self._given.numbers, *(Numbers.constant(count, span) for span in spans)
        paired = zip((self._applies, self._fails, self._undecided), options, strict=True)
        return picked(
            count, [(unpack(rows, count), one) for rows, one in paired if rows or not count], np.False_
        )

    def reaching(self, mask: int) -> int:
        rows = self._applies & self._given.reaching(mask & self._given.slot.full)
        rows |= self._undecided if mask & self.slot.full else 0
        return rows | self._fails * (mask >> self._fallback & 1)


class _BySpan(Rows):
    """A number or date. In the rows `_unknown` it may be anything."""

    _unknown: int

    def _below(self, edge: int, upper_end: bool) -> NDArray[np.bool_]:
        """The rows where one end of the span lies below an edge."""
        raise NotImplementedError

    @cached_property
    def _packed(self) -> dict[tuple[bool, int], int]:
        return {}

    def _under(self, upper_end: bool, region: int) -> int:
        if not 0 < region <= len(self.slot.edges):
            return self.every ^ self._unknown if region else 0
        key = upper_end and self.unsettled != self._unknown, region
        if key not in self._packed:
            self._packed[key] = pack(self._below(region - 1, key[0]))
        return self._packed[key]

    def reaching(self, mask: int) -> int:
        mask &= self.slot.mask_of_span(None)
        rows = self._unknown if mask else 0
        for first, past in runs_in(mask):
            rows |= self._under(False, past) ^ self._under(True, first)
        return rows


class ByFact(_BySpan):
    """A number or date that was given, with NaN for unknown."""

    def __init__(self, slot: Input, facts: NDArray[np.float64]) -> None:
        super().__init__(slot, len(facts))
        self._facts, self._span, self._cuts = facts, slot.span, slot.cuts or []
        self.doubtful = self.unsettled = self._unknown = pack(np.isnan(facts))

    @cached_property
    def numbers(self) -> Numbers:  # type: ignore[override]
        return Numbers.of_facts(self._facts, self._span)

    def floats(self) -> NDArray[np.float64]:
        return self._facts

    def codes(self) -> NDArray[np.integer[Any]]:
        return np.where(
            np.isnan(self._facts), self.slot.size, np.searchsorted(self._cuts, self._facts, "right")
        )

    def _below(self, edge: int, upper_end: bool) -> NDArray[np.bool_]:
        return np.less(self._facts, self._cuts[edge])  # type: ignore[no-any-return]


class ByNumbers(_BySpan):
    """A number or date that was worked out."""

    def __init__(self, slot: Slot, numbers: Numbers) -> None:
        super().__init__(slot, numbers.count)
        self.numbers = numbers
        self._unknown, wide = (self._rows(flags) for flags in (numbers.unknown, numbers.wide))
        self.doubtful = self.unsettled = self._unknown | wide

    def _rows(self, flags: Any) -> int:
        return pack(flags) if flags.ndim else self.every if flags else 0

    def _below(self, edge: int, upper_end: bool) -> NDArray[np.bool_]:
        return self.numbers.below(self.slot.edges[edge], upper_end)  # type: ignore[no-any-return]
