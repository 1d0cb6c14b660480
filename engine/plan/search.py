"""Looks for a case in which given clauses hold or fail, or proves that there is none.

The search splits the possible regions of the slots that the clauses read. Once they are satisfied, it
chains backward: each worked-out slot that was narrowed must be able to come out that way. Arithmetic and
models are taken as free to give anything, so `IMPOSSIBLE` is a proof and a found case is only likely.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from neurules.engine.plan.keyed import Keyed, rows_of
from neurules.engine.plan.slots import (
    AT,
    Clause,
    Decision,
    Edge,
    Gated,
    Points,
    Slot,
    Test,
    WeightedSum,
    mask_of,
    regions_in,
    runs_in,
)

# Budgets count tests looked at, not time, so that a base means the same on every machine.
BASE_BUDGET = 5000
BUDGET_A_TEST = 40
BACKWARD_BUDGET = 600
SEEN_THROUGH = (Gated, Decision, Points)  # the slots that the search chains backward through

Demand = tuple[Clause, bool]
"""A clause, and whether it must hold."""


class Outcome(Enum):
    IMPOSSIBLE = "impossible"
    GAVE_UP = "gave up"


class Possible(dict[int, int]):
    """The slots that a search has narrowed, over the regions that each can have at all."""

    def __init__(self, start: Sequence[int], narrowed: dict[int, int]) -> None:
        super().__init__(narrowed)
        self.start = start

    def __missing__(self, slot: int) -> int:
        return self.start[slot]


class _Branch(NamedTuple):
    possible: Possible
    demands: list[Demand]
    explained: int  # the slots from this one up can come out as they were narrowed


def starting_regions(slots: Sequence[Slot], covered: frozenset[int] = frozenset()) -> list[int]:
    """For each slot, the regions that anything concludes."""
    return [
        _concluded(slot) | (slot.index not in covered) << slot.fallback
        if isinstance(slot, Decision)
        else slot.full
        for slot in slots
    ]


def _concluded(decision: Decision) -> int:
    return mask_of({clause.region for clause in rows_of(decision)})


def covered_decisions(slots: Sequence[Slot]) -> frozenset[int]:
    start, covered = starting_regions(slots), set()
    for slot in slots:
        if not (isinstance(slot, Decision) and slot.open_ended):
            continue
        if Search(slots, start).run(gap_in(slot)) is Outcome.IMPOSSIBLE:
            covered.add(slot.index)
            start[slot.index] = _concluded(slot)
    return frozenset(covered)


def gap_in(decision: Decision) -> list[Demand]:
    clauses = decision.clauses
    return [
        (clause, False) for clause in (clauses.merged(lambda _: 0) if type(clauses) is Keyed else clauses)
    ]


class Search:
    """One search. `backward` bounds the work on named variables behind those that the demands read."""

    def __init__(self, slots: Sequence[Slot], start: Sequence[int], backward: int = BACKWARD_BUDGET) -> None:
        self.slots = slots
        self.start = start
        self.backward = backward
        self.budget = 0
        self.spent = 0

    def run(self, demands: list[Demand]) -> Possible | Outcome:
        size = sum(
            len(clause.weighted.shares if clause.weighted else clause.tests) + 1 for clause, _ in demands
        )
        self.budget = BASE_BUDGET + BUDGET_A_TEST * size
        stack = [iter([_Branch(Possible(self.start, {}), demands, len(self.slots))])]
        gone_back = False
        while stack:
            if self.spent > self.budget:
                return Outcome.GAVE_UP
            branch = next(stack[-1], None)
            if branch is None:
                stack.pop()
                continue
            possible, still_open = branch.possible, self._propagate(branch.possible, branch.demands)
            self.spent += 1 + len(possible) // 8
            if still_open:
                stack.append(self._split(_Branch(possible, still_open, branch.explained)))
            elif still_open is not None:
                behind = [s for s in possible if s < branch.explained and type(self.slots[s]) in SEEN_THROUGH]
                if not behind:
                    return possible
                slot = self.slots[max(behind)]
                if isinstance(slot, Decision) and slot.subject and not gone_back:
                    gone_back, self.budget = True, self.spent + self.backward
                stack.append(self._each(possible, slot))
        return Outcome.IMPOSSIBLE

    def _each(self, possible: Possible, slot: Slot) -> Iterator[_Branch]:
        for way in _ways(slot, possible[slot.index]):
            yield _Branch(Possible(self.start, possible), way, slot.index)

    def _propagate(self, possible: Possible, demands: list[Demand]) -> list[Demand] | None:
        """Narrows what the demands force. Returns those still open, or None if one cannot be met."""
        while True:
            still_open, narrowed = [], False
            for demand in demands:
                clause, must_hold = demand
                if clause.weighted:
                    self.spent += len(clause.weighted.shares)
                    low, high = clause.weighted.bounds(possible)
                    if low <= 0 < high:
                        still_open.append(demand)
                    elif (low > 0) != must_hold:
                        return None
                    continue
                self.spent += len(clause.tests) + 1
                undecided = []
                for slot, mask in clause.tests:
                    regions = possible[slot]
                    if not regions & mask:
                        if must_hold:
                            return None
                        break
                    if regions & ~mask:
                        undecided.append((slot, regions & mask if must_hold else regions & ~mask))
                else:
                    if must_hold or len(undecided) == 1:
                        possible.update(undecided)
                        narrowed = narrowed or bool(undecided)
                    elif undecided:
                        still_open.append(demand)
                    else:
                        return None
            if not (narrowed and still_open):
                return still_open
            demands = still_open

    def _split(self, branch: _Branch) -> Iterator[_Branch]:
        """Halves the slot that the open demands turn on most, the more promising half first."""
        possible = branch.possible
        pull: Counter[int] = Counter()
        halves = {}
        for clause, must_hold in branch.demands:
            if clause.weighted:
                widths = [(*share.bounds(possible[share.slot]), share) for share in clause.weighted.shares]
                *_, share = max(widths, key=lambda width: width[1] - width[0])
                regions = possible[share.slot]
                upper = next(mask for mask, _ in share.stairs if regions & mask and regions & ~mask)
                pull[share.slot] += 1
                halves[share.slot] = upper if must_hold else ~upper
            for slot, mask in clause.tests:
                if possible[slot] & ~mask:
                    pull[slot] += 1
                    halves[slot] = ~mask
        slot = max(pull, key=pull.__getitem__)
        for half in (halves[slot], ~halves[slot]):
            yield branch._replace(possible=Possible(self.start, {**possible, slot: possible[slot] & half}))


def _ways(slot: Slot, regions: int) -> Iterator[list[Demand]]:
    """The sets of demands, any of which puts a slot in one of these regions."""
    if isinstance(slot, Decision):
        others: list[Demand] = []
        wanted, clauses = set(regions_in(regions)), slot.clauses
        if type(clauses) is Keyed:
            wanted, clauses = {True}, clauses.merged(wanted.__contains__)
        for clause in clauses:
            if clause.region in wanted:
                yield [(clause, True), *others]
            else:
                others.append((clause, False))
        if regions >> slot.fallback & 1:
            yield others
    elif isinstance(slot, Gated):
        yield [(Clause((slot.gate, Test(slot.given, regions)), 0), True)]
        if regions >> slot.fallback & 1:
            yield [(Clause((slot.gate,), 0), False)]
    elif isinstance(slot, Points):
        for first, past in runs_in(regions):
            ends = [
                (at, holds)
                for at, holds in ((first - 1, True), (past - 1, False))
                if 0 <= at < len(slot.edges)
            ]
            yield [(_at_least(slot.weighted, slot.edges[at]), holds) for at, holds in ends]
    else:
        yield []


def _at_least(weighted: WeightedSum, edge: Edge) -> Clause:
    scaled = edge[0] * weighted.scale
    least = int(math.ceil(scaled) if edge[1] == AT else math.floor(scaled) + 1)
    return Clause((), 0, None, weighted._replace(bias=weighted.bias - least + 1))
