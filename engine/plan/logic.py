"""Conditions as trees of tests, with no negation left in them, and their three-valued truth."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from neurules.engine.plan.slots import Masks, Share, Test, WeightedSum

MOST_WAYS = 12  # as many as any neurule of five conditions can have, and a few more


class Junction(NamedTuple):
    """An `and` of parts if `every`, else an `or`."""

    every: bool
    parts: tuple[Logic, ...]


Logic = Test | Junction
Truth = bool | None


def join(every: bool, parts: Iterable[Logic]) -> Logic:
    """Flattens like junctions, and merges the tests of one slot, so that they are judged together."""
    pending = list(parts)
    if len(pending) > 1 and len({part[0] for part in pending if type(part) is Test}) == len(pending):
        return Junction(every, tuple(pending))
    merged: dict[int, Logic] = {}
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


def truth(logic: Logic, possible: Masks) -> Truth:
    """Kleene's logic: None is undecided."""
    if isinstance(logic, Test):
        regions = possible[logic.slot]
        return False if not regions & logic.mask else None if regions & ~logic.mask else True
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
    """Groups terms, each a mask and a factor, on a slot whose possible regions are `full`."""
    if len(terms) == 1 and terms[0][1] and 0 != terms[0][0] != full:
        mask, factor = terms[0]
        return Share(
            slot, (terms[0],), min(factor, 0), ((mask if factor > 0 else full & ~mask, abs(factor)),)
        )
    regions_by_sum, tested = {0: full}, 0
    for mask, factor in terms:
        # The values of a category do not overlap, so most terms touch only the regions that sum to 0.
        touched = (
            [item for item in regions_by_sum.items() if item[1] & mask] if mask & tested else [(0, mask)]
        )
        for total, regions in touched:
            regions_by_sum[total] &= ~(regions & mask)
        for total, regions in touched:
            regions_by_sum[total + factor] = regions_by_sum.get(total + factor, 0) | (regions & mask)
        tested |= mask
    sums = sorted(total for total, regions in regions_by_sum.items() if regions)
    stairs, higher = [], full
    for lower, upper in pairwise(sums):
        higher &= ~regions_by_sum[lower]
        stairs.append((higher, upper - lower))
    return Share(slot, tuple(terms), sums[0], tuple(stairs))


def ways_to_fire(weighted: WeightedSum, most: int = 0) -> tuple[tuple[Test, ...], ...] | None:
    """A neurule as conjunctions, if it takes few. They are true, false and undecided just when it is."""
    shares, most = weighted.shares, most or MOST_WAYS
    if len(shares) > most:
        return None
    lacking = -weighted.bias - sum([share.floor for share in shares])
    steps = _enough(most, lacking, tuple([tuple([rise for _, rise in share.stairs]) for share in shares]))
    if steps is None:
        return None
    tests = [[Test(share.slot, mask) for mask, _ in share.stairs] for share in shares]
    return tuple([tuple([tests[at][step] for at, step in way]) for way in steps])


@lru_cache(maxsize=4096)
def _enough(
    most: int, lacking: int, rises: tuple[tuple[int, ...], ...]
) -> list[tuple[tuple[int, int], ...]] | None:
    """The ways to climb more than `lacking`, each as the step to reach on some of the staircases."""
    order = sorted(((sum(stairs), at) for at, stairs in enumerate(rises)), reverse=True)
    left = sum(height for height, _ in order)
    if lacking < 0:
        return [()]
    found: list[tuple[tuple[int, int], ...]] = []
    partial: list[tuple[int, tuple[tuple[int, int], ...]]] = [(lacking, ())]
    for height, at in order:
        left -= height
        hopeful = []
        for still, way in partial:
            if still < left:
                hopeful.append((still, way))
            for step, climbed in enumerate(accumulate(rises[at])):
                if climbed > still:
                    found.append((*way, (at, step)))
                    break
                if still - climbed < left:
                    hopeful.append((still - climbed, (*way, (at, step))))
        partial = hopeful
        if len(found) + len(partial) > most:
            return None
    return found
