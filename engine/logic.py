"""Conditions as trees of tests, with no negation left in them, and their three-valued truth."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from neurules.engine.plan import Share, Test


class Junction(NamedTuple):
    """An `and` of parts if `every`, else an `or`."""

    every: bool
    parts: tuple[Logic, ...]


Logic = Test | Junction
Truth = bool | None


def join(every: bool, parts: Iterable[Logic]) -> Logic:
    """Flattens like junctions, and merges the tests of one slot, so that they are judged together."""
    merged: dict[int, Logic] = {}
    pending = list(parts)
    for part in pending:
        if type(part) is Test:
            twin = merged.get(part[0])
            if type(twin) is Test:
                part = Test(part.slot, part.mask & twin.mask if every else part.mask | twin.mask)
            merged[part[0]] = part
        elif type(part) is Junction and part.every == every:
            pending += part.parts
        else:
            merged[~len(merged)] = part
    return merged.popitem()[1] if len(merged) == 1 else Junction(every, tuple(merged.values()))


def truth(logic: Logic, possible: Sequence[int]) -> Truth:
    """Kleene's logic: None is undecided."""
    if isinstance(logic, Test):
        cells = possible[logic.slot]
        return False if not cells & logic.mask else None if cells & ~logic.mask else True
    truths = {truth(part, possible) for part in logic.parts}
    return not logic.every if (not logic.every) in truths else None if None in truths else logic.every


def scaled(numbers: Sequence[Decimal]) -> tuple[list[int], int]:
    """The numbers as even integers, so that halves are exact too, and what they were multiplied by."""
    ratios = [number.as_integer_ratio() for number in numbers]
    scale = 2
    for _, denominator in ratios:
        while scale % (2 * denominator):
            scale *= 10
    return [numerator * scale // denominator for numerator, denominator in ratios], scale


def share_of(slot: int, full: int, terms: Sequence[tuple[int, int]]) -> Share:
    """Groups terms, each a mask and a factor, on a slot whose possible cells are `full`."""
    cells_by_sum, tested = {0: full}, 0
    for mask, factor in terms:
        # The values of a category do not overlap, so most terms touch only the cells that sum to 0.
        touched = [item for item in cells_by_sum.items() if item[1] & mask] if mask & tested else [(0, mask)]
        for total, cells in touched:
            cells_by_sum[total] &= ~(cells & mask)
        for total, cells in touched:
            cells_by_sum[total + factor] = cells_by_sum.get(total + factor, 0) | (cells & mask)
        tested |= mask
    sums = sorted(total for total, cells in cells_by_sum.items() if cells)
    stairs, higher = [], full
    for lower, upper in zip(sums, sums[1:], strict=False):  # noqa: RUF007
        higher &= ~cells_by_sum[lower]
        stairs.append((higher, upper - lower))
    return Share(slot, tuple(terms), sums[0], tuple(stairs))
