"""Settles many decisions of ordinary rules at once.

Every clause is one bit of a long integer, with the first clause of the first decision on top. Each cell
of each slot has the integer of the clauses that it leaves alive, so one `&` matches a fact against every
rule. The top bit that is left is the rule that fires next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial, reduce
from operator import and_, getitem, or_
from typing import NamedTuple

from neurules.engine.compiler import Plan
from neurules.engine.memory import Memo, WorkingMemory, getter
from neurules.engine.plan import Decision, cells_in, sums_by_cell


class _Field(NamedTuple):
    """The bits of one decision, for cases with unknowns."""

    slot: int
    size: int
    lowest: int
    cells: list[tuple[int, int]]  # each cell's bit in a mask, and its clauses counted from `lowest`
    allowed: int
    after: Memo[tuple[int, int, int]]  # for a mask: its state, and the clauses it leaves alive and sure


def _alive_and_sure(table: list[int], mask: int) -> tuple[int, int]:
    rows = {id(table[cell]): table[cell] for cell in cells_in(mask)}.values()
    return reduce(or_, rows), reduce(and_, rows)


def _after(decision: Decision, table: list[int], mask: int) -> tuple[int, int, int]:
    return decision.state(mask), *_alive_and_sure(table, mask)


def _doubt(table: list[int], state: int) -> tuple[int, int]:
    return _alive_and_sure(table, state - len(table))


def allowed_cells(plan: Plan, decision: Decision) -> int:
    """A decision whose rules cover every case cannot end without a conclusion."""
    covered = decision.may_not_conclude and decision.index in plan.covered
    return decision.full >> covered


class Matcher:
    def __init__(self, plan: Plan, decisions: Sequence[Decision]) -> None:
        self._plan = plan
        self._decisions = decisions
        self._lowest: dict[int, int] = {}
        testing: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        width = 0
        for decision in reversed(decisions):
            self._lowest[decision.index] = width
            local: dict[tuple[int, int], int] = defaultdict(int)
            for position, clause in enumerate(reversed(decision.clauses), 1):  # bit 0 is the fallback
                for test in clause.tests:
                    local[test] |= 1 << position
            for (slot, mask), clauses in local.items():
                testing[slot][mask] |= clauses << width
            width += len(decision.clauses) + 1
        self._everything = (1 << width) - 1

        def table(slot: int) -> list[int]:
            pending = (1 << self._lowest.get(slot, width)) - 1  # a decision also clears its own clauses
            untested = pending ^ reduce(or_, testing[slot].values(), 0)
            return sums_by_cell(plan.slots[slot].size, untested, testing[slot].items())

        reads = sorted(slot for slot in testing if slot not in self._lowest)
        self._read = getter(reads)
        self._tables = [table(slot) for slot in reads]
        self._own_tables = {slot: table(slot) for slot in self._lowest}
        self._outcomes = [(0, 0, 0)]
        for decision in reversed(decisions):
            outcomes = [(decision.index, *item) for item in enumerate(self._own_tables[decision.index])]
            self._outcomes.append(outcomes[decision.fallback])
            self._outcomes += [outcomes[clause.cell] for clause in reversed(decision.clauses)]

    def run(self, memory: WorkingMemory) -> None:
        states = memory.states
        try:
            alive = reduce(and_, map(getitem, self._tables, self._read(states)), self._everything)
        except IndexError:  # a state that is not one cell
            self._run_with_unknowns(states)
            return
        outcomes = self._outcomes
        while alive:
            slot, cell, after = outcomes[alive.bit_length()]
            states[slot] = cell
            alive &= after

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        if self._read(memory.states) != self._read(sound.states):
            self._run_with_unknowns(memory.states)

    def _run_with_unknowns(self, states: list[int]) -> None:
        alive = sure = self._everything
        for (table, size, doubts), state in zip(self._doubts, self._read(states), strict=True):
            if state < size:
                alive &= table[state]
            else:
                perhaps, surely = doubts[state]
                alive &= perhaps
                sure &= surely
        sure &= alive
        for slot, size, lowest, cells, allowed, after in self._fields:
            fired = sure.bit_length() - 1
            standing = alive >> fired << (fired - lowest)
            mask = 0
            for cell, clauses in cells:
                if standing & clauses:
                    mask |= cell
            mask &= allowed
            if not mask:  # estimates that fit no rule leave what the sound pass found
                mask = 1 << states[slot] if states[slot] < size else states[slot] - size
            states[slot], perhaps, surely = after[mask]
            alive &= perhaps
            sure &= surely

    @cached_property
    def _doubts(self) -> list[tuple[list[int], int, Memo[tuple[int, int]]]]:
        return [(table, len(table), Memo(partial(_doubt, table))) for table in self._tables]

    @cached_property
    def _fields(self) -> list[_Field]:
        return [
            _Field(
                decision.index,
                decision.size,
                self._lowest[decision.index],
                clauses_by_cell(decision, 1, 0),
                allowed_cells(self._plan, decision),
                Memo(partial(_after, decision, self._own_tables[decision.index])),
            )
            for decision in self._decisions
        ]


def clauses_by_cell(decision: Decision, stride: int, offset: int) -> list[tuple[int, int]]:
    """Each cell's bit, with the bits of the clauses that give it. The fallback has the lowest."""
    clauses: dict[int, int] = defaultdict(int)
    for position, cell in enumerate([decision.fallback, *(c.cell for c in reversed(decision.clauses))]):
        clauses[1 << cell] |= 1 << (position * stride + offset)
    return list(clauses.items())
