"""Finds the slivers between bands, such as 38.05 between `<= 38.0` and `>= 38.1`.

A default or a score hides them: the case gets a confident result that nobody meant.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from operator import or_

from neurules.engine.checks.examples import Finder
from neurules.engine.plan import Clause, Decision, Points, Slot, Test, runs_in
from neurules.engine.search import gap_in
from neurules.engine.wording import figure
from neurules.kb.errors import Problem
from neurules.kb.mentions import locate
from neurules.kb.statements import Declaration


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
        for first, past in (
            runs_in(number.full & ~reduce(or_, bands)) if number.cuts and number.subject else ()
        ):
            sides = (1 << first >> 1) | 1 << past
            if not (where := _sliver(number, first, past)) or any(band & sides == sides for band in bands):
                continue
            inside = (Clause((Test(read, (1 << past) - (1 << first)),), 0), True)
            case = finder.example([inside, *(gap_in(slot) if isinstance(slot, Decision) else ())])
            if case is not None:
                outcome = "scores nothing in" if isinstance(slot, Points) else "falls to the default of"
                message = (
                    f"There is a gap between bands: {number.subject} {where} {outcome} '{declared.name}'."
                )
                hint = " Make the bands meet, or declare it a 'whole number' if it is one."
                yield Problem("gap", message + hint, locate(declared, declared.name), case)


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
