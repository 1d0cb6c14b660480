"""Finds the gates of a follow-up: the slots of which one value would make the question needless."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import groupby

from neurules.engine.consulting.relevance import OpenClause, Relevance, masks_of
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import Decision, Gated, Pick, Slot

BUDGET = 400  # tests looked at for one question. A gate that takes more to find is missed
CLAUSES_A_TEST = 4  # passing over these takes as long as looking at one test
DEEPEST = 60

Enough = dict[int, int]
"""Slots, each with the regions that would alone be enough to bring something about."""


def _either(ways: Iterable[Enough]) -> Enough:
    found: Enough = {}
    for way in ways:
        for slot, mask in way.items():
            found[slot] = found.get(slot, 0) | mask
    return found


def _all(ways: Iterable[Enough]) -> Enough:
    """Stops as soon as nothing is left."""
    found: Enough | None = None
    for way in ways:
        found = (
            way if found is None else {s: both for s, mask in found.items() if (both := mask & way.get(s, 0))}
        )
        if not found:
            break
    return found or {}


class Gates:
    """For the case, or for one member. `open_slots` can still change a goal, and `held` ones do so anyway."""

    def __init__(
        self,
        plan: Plan,
        relevance: Relevance,
        memory: WorkingMemory,
        open_slots: Container[int],
        held: Container[int],
    ) -> None:
        self._plan, self._relevance, self._memory = plan, relevance, memory
        self._open, self._held, self._possible = open_slots, held, masks_of(plan, memory)
        self._needless: dict[int, Enough] = {}
        self._forcing: dict[tuple[int, int], Enough] = {}
        self._left = BUDGET

    def of(self, question: Sequence[Slot]) -> list[int]:
        return list(_all(self._makes_needless(slot.index, 0) for slot in question))

    def _makes_needless(self, slot: int, depth: int) -> Enough:
        if slot in self._held or depth > DEEPEST or self._left < 0:
            return {}
        if slot not in self._needless:
            readers = (reader for reader in self._plan.readers[slot] if reader.index in self._open)
            uses = ((reader, use) for reader in readers for use in self._uses(slot, reader, depth + 1))
            self._needless[slot] = _all(
                _either([use, self._makes_needless(r.index, depth + 1)]) for r, use in uses
            )
        return self._needless[slot]

    def _uses(self, read: int, reader: Slot, depth: int) -> Iterator[Enough]:
        """For each way in which a reader still needs a slot, what would close that way."""
        possible = self._possible
        if type(reader) is Decision and type(reader.clauses) is not Keyed:
            yield from self._clauses_with(read, reader, depth)
        elif type(reader) is Pick and read != (which := reader.reads[0]):
            if chosen := sum(1 << region for region, one in reader.formulas(possible[which]) if one == read):
                yield self._forces(which, ~chosen, depth)
        elif type(reader) is Gated and read == reader.given:
            yield self._forces(reader.gate.slot, ~reader.gate.mask, depth)
        else:
            yield {}

    def _clauses_with(self, read: int, decision: Decision, depth: int) -> Iterator[Enough]:
        """A clause is closed if it fails, or if an earlier one fires, or a neighbour with the same value."""
        standing = self._relevance.open_clauses(decision, self._possible)
        self._left -= min(len(standing) // CLAUSES_A_TEST, BUDGET // 2)
        firing, single = dict[int, int](), list[OpenClause]()
        for _, group in groupby(standing, lambda prospect: prospect[0].region):
            run = list(group)
            single += [one for one in run if len(one[2]) == 1]
            for prospect in (one for one in run if read in dict(one[2])):
                firing, single = _either([firing, *(self._fires(one, depth) for one in single)]), []
                yield _either([firing, self._fails(prospect, depth)])

    def _fires(self, prospect: OpenClause, depth: int) -> Enough:
        """Of a clause that only one slot leaves undecided."""
        clause, _, ((undecided, _),) = prospect
        return _either(self._forces(slot, mask, depth) for slot, mask in clause.tests if slot == undecided)

    def _fails(self, prospect: OpenClause, depth: int) -> Enough:
        return _either(self._forces(slot, ~mask, depth) for slot, mask in prospect[0].tests)

    def _forces(self, slot: int, mask: int, depth: int) -> Enough:
        """What would put a slot within these regions."""
        self._left -= 1
        if self._left < 0 or not (mask := mask & self._possible[slot]):
            return {}
        decision = self._plan.slots[slot]
        if type(decision) is not Decision or type(decision.clauses) is Keyed or depth > DEEPEST:
            return {slot: mask}
        if (slot, mask) not in self._forcing:
            self._forcing[slot, mask] = _either([{slot: mask}, *self._concludes(decision, mask, depth + 1)])
        return self._forcing[slot, mask]

    def _concludes(self, decision: Decision, mask: int, depth: int) -> Iterator[Enough]:
        """A clause for one of the regions fires before any other can, or else all the others fail."""
        rivals: list[OpenClause] = []
        self._left -= len(decision.clauses) // CLAUSES_A_TEST
        for prospect in filter(None, self._relevance.prospects(decision, self._possible)):
            is_wanted, is_sure = mask >> prospect[0].region & 1, not prospect[2]
            if is_wanted and not rivals and len(prospect[2]) == 1:
                yield self._fires(prospect, depth)
            rivals += [prospect] * (not is_wanted)
            if is_sure:
                break
        else:
            is_wanted = mask >> decision.fallback & 1 or self._plan.is_covered(decision)
        if is_wanted:
            yield _all(self._fails(rival, depth) for rival in rivals)
