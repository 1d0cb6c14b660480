"""Chains backward from the unsettled goals, through the rules still open, to the inputs that matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import compress, dropwhile, takewhile
from operator import ne
from typing import NamedTuple

from neurules.engine.memory import WorkingMemory, getter
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import (
    Aggregate,
    Clause,
    Decision,
    Gated,
    Input,
    Pick,
    Points,
    Slot,
    WeightedSum,
)

Pulls = list[tuple[int, float]]
"""Unsettled slots, each with how much it is likely to matter, above 0 and up to 1."""
OpenClause = tuple[Clause, float, Pulls]
"""A clause that has not failed, its chance of holding, and the slots that leave it undecided."""

MOST_CLAUSES_SPLIT = 6  # past this, it is taken that they can all fail
FAINTEST = 1e-12  # a pull may be faint, but must not vanish down a long chain


def masks_of(plan: Plan, memory: WorkingMemory) -> list[int]:
    return [
        1 << state if state < slot.size else state - slot.size
        for slot, state in zip(plan.slots, memory.states, strict=True)
    ]


def _widths(weighted: WeightedSum, possible: Sequence[int]) -> tuple[int, int, list[tuple[int, int]]]:
    low = high = weighted.bias
    widths = []
    for share in weighted.shares:
        least, most = share.bounds(possible[share.slot])
        low, high = low + least, high + most
        if most > least:
            widths.append((share.slot, most - least))
    return low, high, widths


def _prospect(clause: Clause, possible: Sequence[int]) -> OpenClause | None:
    """None if the clause has failed. One that is sure to hold pulls at nothing."""
    if clause.weighted:
        low, high, widths = _widths(clause.weighted, possible)
        if high <= 0 or low > 0:
            return (clause, 1.0, []) if low > 0 else None
        return clause, high / (high - low + 1), [(slot, width / (high - low)) for slot, width in widths]
    chance, pulls = 1.0, []
    for slot, mask in clause.tests:
        regions = possible[slot]
        holding = regions & mask
        if not holding:
            return None
        if holding != regions:
            chance *= holding.bit_count() / regions.bit_count()
            pulls.append((slot, 1.0))
    return clause, chance, pulls


class Pull(dict[int, float]):
    """Every slot of the case that could still change a goal, with a rough chance that it has to be known.

    `members` has the same for each member's memory, with the slots of the case that the member reads.
    """

    def __init__(self) -> None:
        self.members: dict[WorkingMemory, dict[int, float]] = defaultdict(dict)


def _either(pull: dict[int, float], slot: int, need: float) -> None:
    pull[slot] = (so_far := pull.get(slot, 0.0)) + need * (1 - so_far)


class _Remembered(NamedTuple):
    seen: tuple[int, ...]  # the masks of what the decision reads
    prospects: list[OpenClause | None]
    pulls: Pulls


class Relevance:
    """Remembers each clause until something that it reads changes, so keep one for a consultation."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._remembered: dict[int, _Remembered] = {}
        self._readers: dict[int, dict[int, list[int]]] = {}

    def copy(self) -> Relevance:
        twin = Relevance(self._plan)
        twin._remembered, twin._readers = self._remembered.copy(), self._readers
        return twin

    def pull(self, memory: WorkingMemory, goals: Sequence[Slot], only: WorkingMemory | None = None) -> Pull:
        """A goal in a list is one for every member, or `only` for one."""
        pull = Pull()
        pull.update({goal.index: 1.0 for goal in goals if not goal.home and not memory.is_settled(goal)})
        for home, members in memory.members.items():
            own = [goal for goal in goals if goal.home == home]
            for member in dict.fromkeys([only] if only else members) if own else ():
                unsettled = [(goal.index, 1.0) for goal in own if not member.is_settled(goal)]
                for read, need in self._through(member, home, unsettled, 1.0, pull):
                    _either(pull, read, need)
        self._chain(memory, "", pull, pull)
        return pull

    def _chain(self, memory: WorkingMemory, home: str, pull: dict[int, float], whole: Pull) -> None:
        """Goes back from the slots in `pull`, through those of the case or of one member."""
        slots, possible = self._plan.slots, masks_of(self._plan, memory)
        agenda = [-index for index in pull]
        heapify(agenda)
        while agenda and -agenda[0] >= len(self._plan.inputs):
            slot = slots[-heappop(agenda)]
            if slot.home != home:
                continue
            need, pulls = pull[slot.index], self.pulls_of(slot, memory, possible)
            if type(slot) is Aggregate:
                for member in dict.fromkeys(memory.members[over := slot.source.over]):
                    pulls += self._through(member, over, self.pulls_on(member, slot), need, whole)
            for read, share in pulls:
                so_far = pull.get(read)
                if so_far is None:
                    pull[read] = need * share + FAINTEST
                    heappush(agenda, -read)
                else:
                    pull[read] = so_far + need * share * (1 - so_far)

    def _through(self, member: WorkingMemory, home: str, start: Pulls, need: float, whole: Pull) -> Pulls:
        """Notes what matters in one member, and returns the slots of the case that this leads back to."""
        if not (pull := dict(start)):
            return []
        self._chain(member, home, pull, whole)
        for slot, share in pull.items():
            _either(whole.members[member], slot, need * share)
        return [(slot, share) for slot, share in pull.items() if not self._plan.slots[slot].home]

    def pulls_on(self, member: WorkingMemory, total: Aggregate) -> Pulls:
        """What a total still needs of one member."""
        slots, where = self._plan.slots, total.where
        regions = member.mask(slots[where.slot]) if where else 0
        if where and not regions & where.mask:
            return []
        pulls = [(where.slot, 1.0)] if where and regions & ~where.mask else []
        return pulls + [(total.term, 1.0)] * (not member.is_settled(slots[total.term]))

    def pulls_of(self, slot: Slot, memory: WorkingMemory, possible: Sequence[int]) -> Pulls:
        if (
            type(slot) is Decision
            and type(slot.clauses) is Keyed
            and possible[slot.clauses.key].bit_count() > 1
        ):
            tests = (test for others in slot.clauses.other_tests for test in others)
            undecided = {read for read, mask in tests if possible[read] & mask and possible[read] & ~mask}
            return [*(dict.fromkeys(sorted(undecided), 0.5) | {slot.clauses.key: 1.0}).items()]
        if type(slot) is Decision:
            return self._up_to_date(slot, possible).pulls
        if type(slot) is Points:
            low, high, widths = _widths(slot.weighted, possible)
            return [(read, (1 + width / (high - low)) / 2) for read, width in widths]
        if type(slot) is Gated:
            is_open = possible[slot.gate.slot] & ~slot.gate.mask
            unknown = not memory.is_settled(self._plan.slots[slot.given])
            return [(slot.gate.slot, 1.0)] * bool(is_open) + [(slot.given, 0.5 if is_open else 1.0)] * unknown
        reads = (self._plan.slots[read] for read in _reads(slot, possible))
        return [(read.index, 1.0) for read in reads if not memory.is_settled(read)]

    def prospects(self, decision: Decision, possible: Sequence[int]) -> list[OpenClause | None]:
        """Of each clause. None for one that has failed."""
        return self._up_to_date(decision, possible).prospects

    def open_clauses(self, decision: Decision, possible: Sequence[int]) -> list[OpenClause]:
        """The undecided clauses that can still change a decision."""
        return self._open(decision, self.prospects(decision, possible), possible)

    def _up_to_date(self, decision: Decision, possible: Sequence[int]) -> _Remembered:
        if type(decision.clauses) is Keyed:
            clauses = map(
                decision.clauses.__getitem__, decision.clauses.sample(possible[decision.clauses.key])
            )
            prospects = [_prospect(clause, possible) for clause in clauses]
            return _Remembered((), prospects, self._weighed(decision, prospects, possible))
        seen, before = getter(decision.reads)(possible), self._remembered.get(decision.index)
        if before is None:
            prospects = [_prospect(clause, possible) for clause in decision.clauses]
        elif before.seen == seen:
            return before
        else:
            prospects, readers = before.prospects.copy(), self._readers_in(decision)
            changed = compress(decision.reads, map(ne, seen, before.seen))
            for place in {place for read in changed for place in readers[read]}:
                prospects[place] = _prospect(decision.clauses[place], possible)
        now = self._remembered[decision.index] = _Remembered(
            seen, prospects, self._weighed(decision, prospects, possible)
        )
        return now

    def _readers_in(self, decision: Decision) -> dict[int, list[int]]:
        if decision.index not in self._readers:
            readers = defaultdict(list)
            for place, clause in enumerate(decision.clauses):
                for read in clause.reads():
                    readers[read].append(place)
            self._readers[decision.index] = readers
        return self._readers[decision.index]

    def _open(
        self, decision: Decision, prospects: list[OpenClause | None], possible: Sequence[int]
    ) -> list[OpenClause]:
        standing: list[OpenClause] = []
        last = decision.fallback
        for prospect in filter(None, prospects):
            if not prospect[2]:
                last = prospect[0].region
                break
            standing.append(prospect)
        else:
            # Covering rules leave no other way out. Estimates of neurules can, so those stay open.
            if standing and not decision.weighted and self._plan.is_covered(decision):
                last = (
                    decision.fallback
                    if _can_rule_out_the_last(standing, possible)
                    else standing[-1][0].region
                )
        while standing and standing[-1][0].region == last:
            standing.pop()
        if standing and self._plan.may_be_absent:  # a rule for "don't know" works wherever it stands
            later = dropwhile(lambda prospect: prospect is not standing[-1], prospects)
            standing += [p for p in list(later)[1:] if p and p[2] and p[0].absences]
        return standing

    def _weighed(
        self, decision: Decision, prospects: list[OpenClause | None], possible: Sequence[int]
    ) -> Pulls:
        """Weighs each slot by the chance that the rule which fires tests it."""
        weights: dict[int, float] = defaultdict(float)
        reached, exclusive = 1.0, not decision.weighted and self._plan.is_covered(decision)
        for _, chance, pulls in self._open(decision, prospects, possible):
            for slot, pull in pulls:
                weights[slot] += reached * chance * pull + FAINTEST
            reached *= 1 if exclusive else 1 - chance
        heaviest = max(weights.values(), default=1.0)
        # Squared, so that one slot that is surely needed outweighs several that may be.
        return [(slot, (weight / heaviest) ** 2) for slot, weight in weights.items()]


def _can_rule_out_the_last(standing: list[OpenClause], possible: Sequence[int]) -> bool:
    """Whether the slots that only they read can fail all the last clauses that share a region."""
    region = standing[-1][0].region
    last = list(takewhile(lambda prospect: prospect[0].region == region, reversed(standing)))
    earlier = {slot for _, _, pulls in standing[: -len(last)] for slot, _ in pulls}
    own = [
        {slot: mask for slot, mask in clause.tests if slot not in earlier and possible[slot] & ~mask}
        for clause, _, _ in last
    ]
    if not all(own):
        return False
    return len(own) > MOST_CLAUSES_SPLIT or _can_all_fail(
        own, {s: possible[s] for tests in own for s in tests}
    )


def _can_all_fail(clauses: list[dict[int, int]], possible: dict[int, int]) -> bool:
    """Each clause has the mask that it needs of each slot."""
    alive = [tests for tests in clauses if all(possible[slot] & mask for slot, mask in tests.items())]
    if not alive:
        return True
    failing = ((slot, possible[slot] & ~mask) for slot, mask in alive[0].items())
    return any(regions and _can_all_fail(alive[1:], possible | {slot: regions}) for slot, regions in failing)


def _reads(slot: Slot, possible: Sequence[int]) -> Iterator[int]:
    if type(slot) is Pick:
        yield slot.reads[0]
        yield from (formula for _, formula in slot.formulas(possible[slot.reads[0]]))
    else:
        yield from slot.reads[:1] if type(slot) is Aggregate else slot.reads


def missing_inputs(plan: Plan, pull: dict[int, float], home: str = "") -> list[Input]:
    return [slot for slot in plan.inputs if slot.index in pull and slot.home == home]


def missing_in(plan: Plan, memory: WorkingMemory, pull: Pull) -> list[tuple[str, int]]:
    """The declared name of each missing input, with its member's number, in the order to be read in."""
    places = {
        (s.variable.name, 0): (plan.positions[s.variable.name], 0, 0) for s in missing_inputs(plan, pull)
    }
    for home, number, member in known_members(plan, memory):
        for name in (slot.variable.name for slot in missing_inputs(plan, pull.members[member], home)):
            places[name, number] = plan.positions[home], number, plan.positions[name]
    return sorted(places, key=places.__getitem__)


def known_members(plan: Plan, memory: WorkingMemory) -> Iterator[tuple[str, int, WorkingMemory]]:
    """Each member's list, number and memory. The stand-in of an unknown list is no member."""
    for home, members in memory.members.items():
        if memory.is_settled(plan.size_of(home)):
            yield from ((home, number, member) for number, member in enumerate(members, 1))
