"""What is known of one slot in many rows. A set of rows is an integer with a bit for each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.plan.arithmetic import Interval
from neurules.engine.plan.slots import Gated, Slot, regions_in, runs_in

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
    unlisted: NDArray[np.object_] | None = None  # for an open input, each row's text where it is not listed
    span: Interval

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
    """A category that was given. `states` has the region of each code, or the slot's size for unknown."""

    def __init__(self, slot: Slot, codes: NDArray[np.integer[Any]], states: NDArray[np.intp]) -> None:
        super().__init__(slot, len(codes))
        self._codes, self._states = codes, states
        self._regions: dict[int, int] = {}
        self.doubtful = self.unsettled = self._having(slot.size)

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
        self.unlisted = given.unlisted
        if slot.cuts is not None:
            default = np.where(unpack(self._fails, self.count), np.float64(slot.default), np.nan)
            numbers = np.where(unpack(self._applies, self.count), given.span[0], default)
            self.span = numbers, numbers
        elif slot.size == 1 or given.slot.size == 1:  # what has but one value is settled by applying
            self.doubtful = self.unsettled = self._undecided if slot.size > 1 else 0

    def reaching(self, mask: int) -> int:
        rows = self._applies & self._given.reaching(mask & self._given.slot.full)
        rows |= self._undecided if mask & self.slot.full else 0
        return rows | self._fails * (mask >> self._fallback & 1)


class BySpan(Rows):
    """A number: the lowest and highest that it can be in each row, with NaN for unknown."""

    def __init__(self, slot: Slot, span: Interval) -> None:
        low, high = self.span = span
        super().__init__(slot, len(low))
        self._unknown = pack(np.isnan(low))
        self._known = self.every ^ self._unknown
        self.doubtful = self.unsettled = self._unknown if low is high else pack(low != high)
        self._below: dict[tuple[bool, int], int] = {}

    def _under(self, upper_end: bool, region: int) -> int:
        """The rows where one end of the span lies below a region."""
        cuts = self.slot.cuts or []
        if not 0 < region <= len(cuts):
            return self._known if region else 0
        key = upper_end and self.span[0] is not self.span[1], region
        if key not in self._below:
            self._below[key] = pack(self.span[key[0]] < cuts[region - 1])
        return self._below[key]

    def reaching(self, mask: int) -> int:
        mask &= self.slot.mask_of_span(None)
        rows = self._unknown if mask else 0
        for first, past in runs_in(mask):
            rows |= self._under(False, past) ^ self._under(True, first)
        return rows
