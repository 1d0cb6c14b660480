"""Settles many decisions at once.

Every conjunction is one bit of a long integer. A decision has a *field* of such bits: its first
conjunction on top, and at the bottom one for its fallback. The first decision has the top field. For each
region of each slot, a *table* has the conjunctions that the region leaves alive, so one `&` matches a fact
against every rule.

    if a is yes and b is yes then y is p     bit 2      a is yes: 111    b is yes: 111
    if a is yes then y is q                  bit 1      a is no:  001    b is no:  011
    the fallback                             bit 0

With `a` yes and `b` no, 011 is left. The top bit that is left is the rule that fires, so `y` is q. The table
of a decision's own value then clears its field, and the next decision's rule is on top.

With unknowns there are two such integers: the conjunctions that are `alive`, and those that are `sure`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial, reduce
from itertools import chain, islice
from operator import and_, getitem, lt, or_
from typing import Any, NamedTuple

from neurules.engine.memory import Memo, WorkingMemory, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import (
    Clause,
    Decision,
    Input,
    Share,
    Slot,
    WeightedSum,
    regions_in,
    sums_by_region,
)

MOST_REGIONS_LISTED = 6  # of a slot, for a table to list every mask

Table = list[int]


_Neurule = tuple[int, Callable[[list[int]], bool]]
"""The bits of its field that are not its own, and whether its estimate from some states is above zero."""


class _Field(NamedTuple):
    slot: int
    lowest: int  # the place of its fallback's bit
    concluding: list[tuple[int, int]]  # the mask of each region, and the bits within the field that give it
    after: Memo[tuple[int, int, int]]  # for the decision's mask: its state, and what it leaves alive and sure
    informants: int  # the inputs of which one must be known for an estimate; 0 if none is ever made
    neurules: list[_Neurule | None]  # by bit


def _alive_and_sure(table: Table, mask: int) -> tuple[int, int]:
    rows = {id(table[region]): table[region] for region in regions_in(mask)}.values()
    return reduce(or_, rows), reduce(and_, rows)


def bits_by_region(plan: Plan, decision: Decision, bits: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Gathers bits by their region. The first is the fallback's, which covering rules never come to."""
    gathered: dict[int, int] = defaultdict(int)
    for region, bit in islice(bits, plan.is_covered(decision), None):
        gathered[1 << region] |= bit
    return list(gathered.items())


def _clause_of_each_bit(decision: Decision) -> list[Clause]:
    return [Clause((), decision.fallback), *(c for c in reversed(decision.clauses) for _ in c.conjunctions())]


class Matcher:
    """Takes decisions whose `width` is known."""

    def __init__(self, plan: Plan, decisions: Sequence[Decision]) -> None:
        self._plan = plan
        self._decisions = decisions
        self._has_neurules = any(decision.weighted for decision in decisions)
        self._lowest: dict[int, int] = {}
        testing: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))  # by slot and mask
        width = 0
        for decision in reversed(decisions):
            self._lowest[decision.index] = width
            within_field: dict[tuple[int, int], int] = defaultdict(int)
            bit = 1
            for clause in reversed(decision.clauses):
                for tests in clause.conjunctions():
                    bit <<= 1
                    for test in tests:
                        within_field[test] |= bit
            for (slot, mask), bits in within_field.items():
                testing[slot][mask] |= bits << width
            width += bit.bit_length()
        self._everything = (1 << width) - 1

        def table(slot: int) -> Table:
            pending = (1 << self._lowest.get(slot, width)) - 1  # for a decision, the fields below its own
            untested = pending ^ reduce(or_, testing[slot].values(), 0)
            return sums_by_region(plan.slots[slot].size, untested, testing[slot].items())

        reads = sorted(slot for slot in testing if slot not in self._lowest)
        self._read = getter(reads)
        self._tables = [table(slot) for slot in reads]
        self._sizes = list(map(len, self._tables))
        self._own_tables = {slot: table(slot) for slot in self._lowest}
        self._on_top = [(0, 0, 0)]  # by bit length: the decision, its region, and what that leaves alive
        for decision in reversed(decisions):
            outcomes = [(decision.index, *item) for item in enumerate(self._own_tables[decision.index])]
            self._on_top += [outcomes[clause.region] for clause in _clause_of_each_bit(decision)]

    def run(self, memory: WorkingMemory) -> None:
        states, on_top = memory.states, self._on_top
        read = self._read(states)
        if memory.in_doubt and not all(map(lt, read, self._sizes)):
            self._run_with_unknowns(memory, read, 0)
            return
        alive = reduce(and_, map(getitem, self._tables, read), self._everything)
        while alive:
            slot, states[slot], left = on_top[alive.bit_length()]
            alive &= left

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        read = self._read(memory.states)
        if self._has_neurules or read != self._read(sound.states):
            self._run_with_unknowns(memory, read, known)

    def estimate_alone(self, memory: WorkingMemory, known: int) -> bool:
        """With no sound pass before it. False if estimates fit no rule, as then that pass is needed."""
        return self._run_with_unknowns(memory, self._read(memory.states), known)

    def _match(self, memory: WorkingMemory, read: tuple[int, ...]) -> tuple[int, int]:
        """The bits that what is read leaves alive, and sure. Both passes often start alike."""
        last = memory.last_match
        if last is None or last[0] is not self or last[1] != read:
            alive = sure = self._everything
            for (table, size, by_mask), state in zip(self._doubts, read):  # noqa: B905
                if state < size:
                    alive &= table[state]
                else:
                    perhaps, surely = by_mask[state - size]
                    alive &= perhaps
                    sure &= surely
            last = memory.last_match = self, read, alive, sure & alive
        return last[2], last[3]

    def _run_with_unknowns(self, memory: WorkingMemory, read: tuple[int, ...], known: int) -> bool:
        """`known` has the known inputs in the estimating pass, and is 0 in the sound one."""
        states, (alive, sure) = memory.states, self._match(memory, read)
        on_top, fields, gaps, all_fit = self._on_top, self._fields, self._gaps, True
        while alive:
            top = alive.bit_length()  # of the first conjunction that may hold
            fired = sure.bit_length()  # and of the first that does, if only the fallback
            if top != fired or top in gaps:
                slot, lowest, concluding, after, informants, neurules = fields[top]
                down_to_fired = alive >> fired - 1
                standing = down_to_fired << fired - 1 - lowest  # counted within the field
                if known & informants:
                    standing = _after_estimates(standing, neurules, states)
                if standing & (standing - 1) or (top := lowest + standing.bit_length()) in gaps:
                    mask = 0
                    for region, bits in concluding:
                        if standing & bits:
                            mask |= region
                    if not mask:  # estimates that fit no rule leave what the sound pass found
                        mask, all_fit = memory.mask(self._plan.slots[slot]), False
                    states[slot], perhaps, surely = after[mask]
                    alive &= perhaps
                    sure &= surely
                    continue
            slot, states[slot], left = on_top[top]
            alive &= left
            sure &= left
        return all_fit

    @cached_property
    def _doubts(self) -> list[tuple[Table, int, Memo[tuple[int, int]]]]:
        return [(table, len(table), Memo(partial(_alive_and_sure, table))) for table in self._tables]

    @cached_property
    def _fields(self) -> list[_Field]:
        """By bit length."""
        fields = [(self._field(decision), decision.width() or 0) for decision in reversed(self._decisions)]
        return [fields[0][0], *(field for field, width in fields for _ in range(width))]

    @cached_property
    def _gaps(self) -> frozenset[int]:
        """The bit lengths of the fallbacks that covering rules never come to."""
        return frozenset(self._lowest[d.index] + 1 for d in self._decisions if self._plan.is_covered(d))

    def _field(self, decision: Decision) -> _Field:
        plan, table = self._plan, self._own_tables[decision.index]
        bits = ((clause.region, 1 << place) for place, clause in enumerate(_clause_of_each_bit(decision)))
        return _Field(
            decision.index,
            self._lowest[decision.index],
            bits_by_region(plan, decision, bits),
            Memo(lambda mask: (decision.state(mask), *_alive_and_sure(table, mask))),
            plan.behind[decision.index] if decision.weighted and not decision.strict else 0,
            self._neurules.get(decision.index, []),
        )

    @cached_property
    def _neurules(self) -> dict[int, list[_Neurule | None]]:
        """For each decision with neurules, the neurule of each bit of its field."""
        amounts = cache(lambda share: _amounts(share, self._plan.slots[share.slot]))
        found: dict[int, list[_Neurule | None]] = {}
        for decision in filter(lambda decision: decision.weighted, self._decisions):
            by_bit, field = found.setdefault(decision.index, [None]), (1 << (decision.width() or 0)) - 1
            for clause in reversed(decision.clauses):
                count, neurule = len(clause.conjunctions()), None
                if weighted := clause.weighted:
                    others = field ^ (1 << count) - 1 << len(by_bit)
                    neurule = others, _above_zero(weighted, self._plan.slots, amounts)
                by_bit += [neurule] * count
        return found


def _amounts(share: Share, slot: Slot) -> Any:
    """What a share adds to an estimate, by the state of its slot."""
    if slot.size <= MOST_REGIONS_LISTED:
        return [
            share.estimate(slot.mask(state) or slot.full) for state in range(slot.size + (1 << slot.size))
        ]
    return Memo(lambda state: share.estimate(slot.mask(state)))


def _above_zero(weighted: WeightedSum, slots: Sequence[Slot], amounts: Callable[[Share], Any]) -> Any:
    """A lone condition on an input with many regions needs no table."""
    tabled, lone = [], []
    for share in weighted.shares:
        slot = slots[share.slot]
        if type(slot) is Input and slot.size > MOST_REGIONS_LISTED and len(share.terms) == 1:
            lone.append((share.slot, slot.size, *share.terms[0], share.estimate(slot.full)))
        else:
            tabled.append((share.slot, amounts(share)))
    return _adder(len(tabled), len(lone))(-weighted.bias, *chain(*tabled, *lone))


@cache
def _adder(tabled: int, lone: int) -> Any:
    """Written out for this many terms, a sum takes a third of the time of a loop."""
    forms = [("slot#, table#", "table#[states[slot#]]")] * tabled
    of_one = "(half# if (s := states[slot#]) >= size# else factor# if mask# >> s & 1 else 0)"
    forms += [("slot#, size#, mask#, factor#, half#", of_one)] * lone
    parameters, terms = ([form[side].replace("#", str(n)) for n, form in enumerate(forms)] for side in (0, 1))
    return eval(
        f"lambda {', '.join(['least', *parameters])}: lambda states: {' + '.join(terms) or 0} > least"
    )


def _after_estimates(standing: int, neurules: list[_Neurule | None], states: list[int]) -> int:
    """Estimates the undecided neurules in order, until one fires. Returns the bits that still stand."""
    undecided = standing & (standing - 1)  # all but the lowest, which holds
    while undecided:
        top = undecided.bit_length() - 1
        if (neurule := neurules[top]) is None:
            undecided ^= 1 << top
            continue
        others, fires = neurule
        if fires(states):
            return standing >> top << top
        standing &= others
        undecided &= others
    return standing
