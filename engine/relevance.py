"""Chains backward from the unsettled goals, through the rules still open, to the inputs that matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from operator import itemgetter

from neurules.engine.compiler import Plan
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan import Clause, Decision, Input, Pick, Points, Slot, WeightedSum, cells_in

Pulls = list[tuple[int, float]]
"""Unsettled slots, each with how much it is likely to matter, above 0 and up to 1."""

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


def open_clauses(
    plan: Plan, decision: Decision, possible: Sequence[int]
) -> list[tuple[Clause, float, Pulls]]:
    """The undecided clauses that can still change a decision, each with its chance of holding."""
    standing: list[tuple[Clause, float, Pulls]] = []
    last = decision.fallback
    for clause in decision.clauses:
        pulls: Pulls = []
        chance = 1.0
        if clause.weighted:
            low, high, widths = _widths(clause.weighted, possible)
            if high <= 0:
                continue
            if low <= 0:
                chance = high / (high - low + 1)
                pulls = [(slot, width / (high - low)) for slot, width in widths]
        for slot, mask in clause.tests:
            cells = possible[slot]
            holding = cells & mask
            if not holding:
                break
            if holding != cells:
                chance *= holding.bit_count() / cells.bit_count()
                pulls.append((slot, 1.0))
        else:
            if not pulls:
                last = clause.cell
                break
            standing.append((clause, chance, pulls))
    else:
        # Covering rules leave no other way out. Estimates of neurules can, so those stay open.
        if standing and not decision.weighted and plan.is_covered(decision):
            last = standing[-1][0].cell
    while standing and standing[-1][0].cell == last:
        standing.pop()
    return standing


class Relevance:
    """Remembers each decision's pulls until something that it reads changes, so keep one a consultation."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._remembered: dict[int, tuple[object, Pulls]] = {}

    def pull(self, memory: WorkingMemory, goals: Sequence[Slot]) -> dict[int, float]:
        """Every slot that could still change a goal, with a rough chance that it has to be known."""
        slots, possible = self._plan.slots, masks_of(self._plan, memory)
        pull = {goal.index: 1.0 for goal in goals if not memory.is_settled(goal)}
        agenda = [-index for index in pull]
        heapify(agenda)
        while agenda and -agenda[0] >= len(self._plan.inputs):
            slot = slots[-heappop(agenda)]
            need = pull[slot.index]
            for read, share in self.pulls_of(slot, memory, possible):
                so_far = pull.get(read)
                if so_far is None:
                    pull[read] = need * share + FAINTEST
                    heappush(agenda, -read)
                else:
                    pull[read] = so_far + need * share * (1 - so_far)
        return pull

    def pulls_of(self, slot: Slot, memory: WorkingMemory, possible: Sequence[int]) -> Pulls:
        if type(slot) is Decision:
            seen = itemgetter(*slot.reads)(possible)
            remembered = self._remembered.get(slot.index)
            if remembered is None or remembered[0] != seen:
                remembered = self._remembered[slot.index] = seen, self._of_decision(slot, possible)
            return remembered[1]
        if type(slot) is Points:
            low, high, widths = _widths(slot.weighted, possible)
            return [(read, (1 + width / (high - low)) / 2) for read, width in widths]
        reads = (self._plan.slots[read] for read in _reads(slot, possible))
        return [(read.index, 1.0) for read in reads if not memory.is_settled(read)]

    def _of_decision(self, decision: Decision, possible: Sequence[int]) -> Pulls:
        """Weighs each slot by the chance that the rule which fires tests it."""
        weights: dict[int, float] = defaultdict(float)
        reached, exclusive = 1.0, not decision.weighted and self._plan.is_covered(decision)
        for _, chance, pulls in open_clauses(self._plan, decision, possible):
            for slot, pull in pulls:
                weights[slot] += reached * chance * pull + FAINTEST
            reached *= 1 if exclusive else 1 - chance
        heaviest = max(weights.values(), default=1.0)
        # Squared, so that one slot that is surely needed outweighs several that may be.
        return [(slot, (weight / heaviest) ** 2) for slot, weight in weights.items()]


def _reads(slot: Slot, possible: Sequence[int]) -> Iterator[int]:
    if type(slot) is Pick:
        which, *options = slot.reads
        yield which
        yield from (options[cell] for cell in cells_in(possible[which]) if cell < len(options))
    else:
        yield from slot.reads


def missing_inputs(plan: Plan, pull: dict[int, float]) -> list[Input]:
    return [slot for slot in plan.inputs if slot.index in pull]
