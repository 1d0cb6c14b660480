"""Finds the slivers between bands, such as 38.05 between `<= 38.0` and `>= 38.1`.

A default or a score hides them: the case gets a confident result that nobody meant.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from itertools import islice, pairwise
from operator import or_

from neurules.engine.checks.examples import Finder
from neurules.engine.explaining.wording import figure
from neurules.engine.plan.search import gap_in
from neurules.engine.plan.slots import Clause, Decision, Points, Slot, Test, runs_in
from neurules.kb.errors import Problem
from neurules.kb.statements import Declaration
from neurules.kb.syntax.mentions import locate
from neurules.kb.types import Number

MOST_SLIVERS = 10  # tried for one number in one variable


def slivers(finder: Finder, slot: Decision | Points, declared: Declaration) -> Iterator[Problem]:
    masks: dict[int, list[int]] = defaultdict(list)
    if isinstance(slot, Points):
        tests = [(share.slot, mask) for share in slot.weighted.shares for mask, _ in share.terms]
    else:
        tests = [test for clause in slot.clauses for test in clause.tests]
    for read, mask in tests:
        masks[read].append(mask)
    for read, bands in masks.items():
        number = finder.plan.slots[read]
        for first, past, where in islice(_holes(number, bands), MOST_SLIVERS):
            inside = (Clause((Test(read, (1 << past) - (1 << first)),), 0), True)
            case = finder.example([inside, *(gap_in(slot) if isinstance(slot, Decision) else ())])
            if case is not None:
                outcome = "scores nothing in" if isinstance(slot, Points) else "falls to the default of"
                message = (
                    f"There is a gap between bands: {number.subject} {where} {outcome} '{declared.name}'."
                )
                hint = " Make the bands meet, or declare it a 'whole number' if it is one."
                yield Problem("gap", message + hint, locate(declared, declared.name), case)


def _holes(number: Slot, bands: list[int]) -> Iterator[tuple[int, int, str]]:
    """The runs of regions that look left out by mistake, each with its place in words."""
    if not (number.cuts and number.subject and isinstance(number.type, Number)):
        return
    neighbours = enumerate(pairwise(number.cuts))
    points = sum(
        2 << region for region, (start, stop) in neighbours if stop == math.nextafter(start, math.inf)
    )
    wide = reduce(or_, (band for band in bands if band & ~points), 0)  # `= 1` and `= 2` are not bands
    for first, past in runs_in(number.full & ~reduce(or_, bands)):
        sides = (1 << first >> 1) | 1 << past
        where = _sliver(number, first, past) if sides & wide else ""
        if where and not any(band & sides == sides for band in bands):  # the hole in `x != 38` is meant
            yield first, past, where


def _sliver(number: Slot, first: int, past: int) -> str:
    """In words, a hole that is one point, or that lies between neighbours in the last decimal place."""
    cuts = number.cuts or []
    if first == 0 or past > len(cuts) or not number.full >> past & number.full >> (first - 1) & 1:
        return ""
    start, stop = cuts[first - 1], cuts[past - 1]
    if stop == math.nextafter(start, math.inf):
        return f"of exactly {figure(start)}"
    below, above = (Decimal(repr(end)).normalize() for end in (math.nextafter(start, -math.inf), stop))
    last_place = min(int(below.as_tuple().exponent), int(above.as_tuple().exponent), 0)
    neighbours = above - below == Decimal(1).scaleb(last_place)
    return f"between {figure(start)} and {figure(stop)}" if neighbours else ""
