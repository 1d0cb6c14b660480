"""Runs the two passes over one case, for the slots that some goals lead back to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from neurules.engine.doubts import faulty
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.rounds import rounds
from neurules.engine.plan.slots import Absence, Decision, Forecast, Input, Slot, makes_estimates
from neurules.engine.single.indexing import Indexer
from neurules.engine.single.matching import Matcher
from neurules.engine.single.members import ForEach, Stage
from neurules.engine.single.plain import OneCase, estimate_plainly, known_inputs
from neurules.engine.single.steps import Steps
from neurules.engine.single.summing import Summer

MATCHER_WIDTHS = (32_000, 12_000, 4_000, 1_200, 400)  # bits
DOUBLING_WIDTH = 4_000  # matching a slot against this many bits takes twice as long as against a few
CACHED_BITS = 40_000  # past this many in all, the tables outgrow the CPU's cache
UNCACHED_DOUBLING_WIDTH = 500
COST_OF_A_MATCHER = 10  # in slots matched


class Program:
    """With `relevant`, which names the slots that bear on an open goal, only such models are asked."""

    def __init__(
        self,
        plan: Plan,
        goals: Sequence[Slot],
        relevant: Callable[[WorkingMemory], Iterable[int]] | None = None,
    ) -> None:
        self._plan = plan
        self._goals = goals
        self._relevant = relevant
        self._slots = plan.leading_to(goals)
        slots = [slot for slot in self._slots if type(slot) is not Input]
        self._stages = list((_stages_with_lists if plan.base.lists else _stages)(plan, slots))
        self._runs = [stage.run for stage in self._stages]
        self._forecasts = {slot.index for slot in slots if type(slot) is Forecast}
        self._estimates = any(map(makes_estimates, slots))
        self._matchers = [stage for stage in self._stages if type(stage) is Matcher]
        self.may_estimate_alone = self._estimates and len(self._matchers) == len(self._stages)

    def settle(self, memory: WorkingMemory) -> WorkingMemory:
        """The sound pass. It fills `memory`, and returns it."""
        for run in self._runs:
            run(memory)
        if self._forecasts and not memory.has_settled(self._goals):
            open_slots = self._relevant(memory) if self._relevant and not memory.members else self._forecasts
            memory.wanted = self._forecasts.intersection(open_slots)
            for run in self._runs if memory.wanted else ():
                run(memory)
        return memory

    def estimate(self, memory: WorkingMemory, *, everything: bool = False) -> WorkingMemory:
        """The memory of the estimating pass. Unless `everything` is wanted, it runs only for an open goal."""
        if not self._estimates or (not everything and memory.has_settled(self._goals)):
            return memory
        estimated, known = memory.copy(), known_inputs(self._plan, memory)
        for stage in self._stages:
            stage.estimate(estimated, memory, known)
        if self._troubles and (memory.members or self._is_troubled(memory, estimated)):
            return estimate_plainly(self._plan, self._slots, memory)
        return estimated

    def estimate_alone(self, inputs: WorkingMemory) -> WorkingMemory | None:
        """Estimates only narrow what the sound pass leaves open, so the values need no sound pass.

        None in the rare case that they do.
        """
        memory = WorkingMemory(inputs.states.copy(), inputs.spans)
        memory.unlisted = inputs.unlisted
        known = known_inputs(self._plan, inputs)
        for matcher in self._matchers:
            if not matcher.estimate_alone(memory, known):
                return None
        inputs.last_match = memory.last_match
        return memory

    @cached_property
    def _troubles(self) -> list[Slot]:
        """The slots in which a fault or an `is unknown` can arise that a wary slot would have to heed."""
        traced = (slot for slot in self._slots if slot.index in self._plan.traced)
        return [slot for slot in traced if type(slot) is Absence or self._plan.may_fail(slot)]

    def _is_troubled(self, sound: WorkingMemory, estimated: WorkingMemory) -> bool:
        case = OneCase(self._plan, estimated)
        return any(
            not sound.is_settled(slot) if type(slot) is Absence else faulty(slot, case)
            for slot in self._troubles
        )


def _stages_with_lists(plan: Plan, slots: Sequence[Slot]) -> Iterator[Stage]:
    for home, own in rounds(slots, plan.base.lists):
        yield from [ForEach(plan, home, list(_stages(plan, own)))] if home else _stages(plan, own)


def _stages(plan: Plan, slots: Sequence[Slot]) -> Iterator[Stage]:
    """Puts slots in layers, so that as many decisions as possible share a matcher.

    Those have the even layers, and all else the odd ones.
    """
    layers = [0] * len(plan.slots)
    widths = {s.index: s.width() for s in slots if type(s) is Decision and type(s.clauses) is not Keyed}
    for slot in slots:
        latest = max(map(layers.__getitem__, slot.reads), default=0)
        layers[slot.index] = latest + (latest % 2 == bool(widths.get(slot.index)))
    in_order = sorted(slots, key=lambda slot: layers[slot.index])
    for (_, decides), group in groupby(in_order, lambda slot: (layers[slot.index], type(slot) is Decision)):
        if not decides:
            yield Steps(plan, list(group))
            continue
        decisions = [slot for slot in group if isinstance(slot, Decision)]
        if not widths.get(decisions[0].index):
            yield from (
                Indexer(plan, d, d.clauses) if type(d.clauses) is Keyed else Summer(plan, d)
                for d in decisions
            )
            continue
        cheapest = min(
            (_in_blocks(decisions, widths, widest) for widest in MATCHER_WIDTHS), key=itemgetter(0)
        )
        yield from (Matcher(plan, block) for block in cheapest[1])


def _in_blocks(
    decisions: list[Decision], widths: dict[int, int | None], widest: int
) -> tuple[float, list[list[Decision]]]:
    """Cuts decisions into blocks for matchers, and estimates what a case then costs.

    Wide blocks pay where decisions read the same slots, because each slot is then matched once for all.
    """
    blocks: list[list[Decision]] = []
    sizes: list[int] = []
    for decision in decisions:
        width = widths[decision.index] or 0
        if not blocks or sizes[-1] + width > widest:
            blocks.append([])
            sizes.append(0)
        blocks[-1].append(decision)
        sizes[-1] += width
    doubling = DOUBLING_WIDTH if sum(sizes) <= CACHED_BITS else UNCACHED_DOUBLING_WIDTH
    slots = (len({slot for d in block for slot in (d.index, *d.reads)}) for block in blocks)
    return sum(
        COST_OF_A_MATCHER + n * (1 + size / doubling) for n, size in zip(slots, sizes, strict=True)
    ), blocks
