"""Settles many decisions at once.

Every conjunction is one bit of a long integer, with the first of the first decision on top. Each region of
each slot has the integer of the conjunctions that it leaves alive, so one `&` matches a fact against every
rule. The top bit that is left is the rule that fires next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial, reduce
from itertools import islice
from operator import and_, getitem, or_
from typing import NamedTuple

from neurules.engine.memory import Memo, WorkingMemory, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Clause, Decision, Share, regions_in, sums_by_region


class _Guess(NamedTuple):
    """A neurule's bits, counted from the lowest of its decision, and what its estimate is made of."""

    bits: int
    bias: int
    shares: list[tuple[int, int, tuple[tuple[int, int], ...], Memo[int]]]  # slot, size, terms, by state


class _Field(NamedTuple):
    """The bits of one decision, for cases with unknowns."""

    slot: int
    lowest: int
    regions: list[tuple[int, int]]  # each allowed region's bit in a mask, and its bits counted from `lowest`
    after: Memo[tuple[int, int, int]]  # for a mask: its state, and the bits that it leaves alive and sure
    informants: int  # the inputs of which one must be known for an estimate; 0 if none is ever made


def _alive_and_sure(table: list[int], mask: int) -> tuple[int, int]:
    rows = {id(table[region]): table[region] for region in regions_in(mask)}.values()
    return reduce(or_, rows), reduce(and_, rows)


def _after(decision: Decision, table: list[int], mask: int) -> tuple[int, int, int]:
    return decision.state(mask), *_alive_and_sure(table, mask)


def _doubt(table: list[int], state: int) -> tuple[int, int]:
    return _alive_and_sure(table, state - len(table))


def _estimate(share: Share, size: int, state: int) -> int:
    return share.estimate(state - size)


def bits_by_region(plan: Plan, decision: Decision, bits: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Gathers bits by their region. The first is the fallback's, which covering rules never come to."""
    gathered: dict[int, int] = defaultdict(int)
    for region, bit in islice(bits, plan.is_covered(decision), None):
        gathered[1 << region] |= bit
    return list(gathered.items())


def _from_lowest(decision: Decision) -> list[Clause]:
    """The clause of each bit."""
    return [Clause((), decision.fallback), *(c for c in reversed(decision.clauses) for _ in c.conjunctions())]


class Matcher:
    """Takes decisions whose `width` is known."""

    def __init__(self, plan: Plan, decisions: Sequence[Decision]) -> None:
        self._plan = plan
        self._decisions = decisions
        self._guesses_anything = any(decision.weighted for decision in decisions)
        self._lowest: dict[int, int] = {}
        testing: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        width = 0
        for decision in reversed(decisions):
            self._lowest[decision.index] = width
            local: dict[tuple[int, int], int] = defaultdict(int)
            bit = 1  # the fallback's
            for clause in reversed(decision.clauses):
                for tests in clause.conjunctions():
                    bit <<= 1
                    for test in tests:
                        local[test] |= bit
            for (slot, mask), bits in local.items():
                testing[slot][mask] |= bits << width
            width += bit.bit_length()
        self._everything = (1 << width) - 1

        def table(slot: int) -> list[int]:
            pending = (1 << self._lowest.get(slot, width)) - 1  # a decision also clears its own bits
            untested = pending ^ reduce(or_, testing[slot].values(), 0)
            return sums_by_region(plan.slots[slot].size, untested, testing[slot].items())

        reads = sorted(slot for slot in testing if slot not in self._lowest)
        self._read = getter(reads)
        self._tables = [table(slot) for slot in reads]
        self._own_tables = {slot: table(slot) for slot in self._lowest}
        self._outcomes = [(0, 0, 0)]
        for decision in reversed(decisions):
            outcomes = [(decision.index, *item) for item in enumerate(self._own_tables[decision.index])]
            self._outcomes += [outcomes[clause.region] for clause in _from_lowest(decision)]

    def run(self, memory: WorkingMemory) -> None:
        states = memory.states
        read = self._read(states)
        try:
            alive = reduce(and_, map(getitem, self._tables, read), self._everything)
        except IndexError:  # a state that is not one region
            self._run_with_unknowns(memory, read, 0)
            return
        outcomes = self._outcomes
        while alive:
            slot, states[slot], after = outcomes[alive.bit_length()]
            alive &= after

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        read = self._read(memory.states)
        if self._guesses_anything or read != self._read(sound.states):
            self._run_with_unknowns(memory, read, known)

    def _start(self, memory: WorkingMemory, read: tuple[int, ...]) -> tuple[int, int]:
        """The bits that what is read leaves alive, and sure. Both passes often start alike."""
        if memory.last_start is None or memory.last_start[:2] != (self, read):
            alive = sure = self._everything
            for (table, size, doubts), state in zip(self._doubts, read):  # noqa: B905
                if state < size:
                    alive &= table[state]
                else:
                    perhaps, surely = doubts[state]
                    alive &= perhaps
                    sure &= surely
            memory.last_start = self, read, alive, sure & alive
        return memory.last_start[2:]

    def _run_with_unknowns(self, memory: WorkingMemory, read: tuple[int, ...], known: int) -> None:
        """`known` has the known inputs in the estimating pass, and is 0 in the sound one."""
        states, outcomes, (alive, sure) = memory.states, self._outcomes, self._start(memory, read)
        for slot, lowest, regions, after, informants in self._fields:
            fired = sure.bit_length()
            if fired == alive.bit_length() != lowest + 1:  # a rule fired, with none undecided before it
                _, states[slot], surely = outcomes[fired]
                alive &= surely
                sure &= surely
                continue
            standing = alive >> (fired - 1) << (fired - 1 - lowest)
            if known and known & informants:
                standing = self._after_guessing(standing, self._guesses[slot], states)
            mask = 0
            for region, bits in regions:
                if standing & bits:
                    mask |= region
            # Estimates that fit no rule leave what the sound pass found.
            states[slot], perhaps, surely = after[mask or memory.mask(self._plan.slots[slot])]
            alive &= perhaps
            sure &= surely

    @staticmethod
    def _after_guessing(standing: int, guesses: list[_Guess | None], states: list[int]) -> int:
        """Decides the undecided neurules in order, until one fires."""
        undecided = standing & (standing - 1)
        while undecided:
            top = undecided.bit_length() - 1
            if (guess := guesses[top]) is None:
                undecided ^= 1 << top
                continue
            bits, total, shares = guess
            for slot, size, terms, doubts in shares:
                state = states[slot]
                if state >= size:
                    total += doubts[state]
                    continue
                for mask, factor in terms:
                    if mask >> state & 1:
                        total += factor
            if total > 0:
                return standing >> top << top
            standing &= ~bits
            undecided &= ~bits
        return standing

    @cached_property
    def _doubts(self) -> list[tuple[list[int], int, Memo[tuple[int, int]]]]:
        return [(table, len(table), Memo(partial(_doubt, table))) for table in self._tables]

    @cached_property
    def _fields(self) -> list[_Field]:
        plan = self._plan
        return [
            _Field(
                decision.index,
                self._lowest[decision.index],
                bits_by_region(
                    plan, decision, ((c.region, 1 << at) for at, c in enumerate(_from_lowest(decision)))
                ),
                Memo(partial(_after, decision, self._own_tables[decision.index])),
                plan.behind[decision.index] if decision.weighted and not decision.strict else 0,
            )
            for decision in self._decisions
        ]

    @cached_property
    def _guesses(self) -> dict[int, list[_Guess | None]]:
        """For each decision with neurules, the neurule of each bit."""
        parts: dict[int, tuple[int, int, tuple[tuple[int, int], ...], Memo[int]]] = {}  # equal shares are one
        guesses: dict[int, list[_Guess | None]] = {}
        for decision in filter(lambda decision: decision.weighted, self._decisions):
            by_bit = guesses[decision.index] = [None]
            for clause in reversed(decision.clauses):
                count, guess = len(clause.conjunctions()), None
                if clause.weighted:
                    for share in clause.weighted.shares:
                        size = self._plan.slots[share.slot].size
                        if id(share) not in parts:
                            parts[id(share)] = (
                                share.slot,
                                size,
                                share.terms,
                                Memo(partial(_estimate, share, size)),
                            )
                    shares = [parts[id(share)] for share in clause.weighted.shares]
                    guess = _Guess((1 << count) - 1 << len(by_bit), clause.weighted.bias, shares)
                by_bit += [guess] * count
        return guesses
