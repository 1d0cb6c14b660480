"""The estimating pass for one case, a slot at a time. It serves the cases in which doubt has to be traced."""

from __future__ import annotations

from collections.abc import Sequence
from operator import lt

from neurules.engine.doubts import Causes, Doubts
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import ZERO
from neurules.engine.plan.rounds import rounds
from neurules.engine.plan.slots import Aggregate, Clause, Decision, Forecast, Input, Slot, Test
from neurules.engine.single.steps import Steps

_DIGITS = bytes.maketrans(b"\0\1", b"01")


class OneCase:
    """Working memory as a batch of one row."""

    every = 1

    def __init__(self, plan: Plan, memory: WorkingMemory) -> None:
        self._slots = plan.slots
        self._memory = memory

    def __getitem__(self, slot: int) -> int:
        return self._memory.mask(self._slots[slot])

    def test(self, test: Test) -> tuple[int, int]:
        regions = self[test.slot]
        return not regions & ~test.mask, bool(regions & test.mask)

    def all_hold(self, tests: Sequence[Test]) -> tuple[int, int]:
        truths = list(map(self.test, tests))
        return all(sure for sure, _ in truths), all(perhaps for _, perhaps in truths)

    def holds(self, clause: Clause, guessing: int = 0) -> tuple[int, int]:
        if clause.weighted is None:
            return self.all_hold(clause.tests)
        low, high = (clause.weighted.estimate(self),) * 2 if guessing else clause.weighted.bounds(self)
        return low > 0, high > 0

    def unsettled(self, slot: int) -> int:
        return not self._memory.is_settled(self._slots[slot])

    def lacking(self, slot: int) -> int:
        return self._memory.has_no_conclusion(self._slots[slot])

    def zero(self, slot: int) -> int:
        return self._memory.spans.get(slot) == (ZERO, ZERO)


def known_inputs(plan: Plan, memory: WorkingMemory) -> int:
    """A bit for each input that is known, and known to apply, to go with `Plan.behind`."""
    flags = bytearray(map(lt, memory.states, plan.input_sizes))
    for slot in plan.gated_inputs:
        flags[slot.given] &= OneCase(plan, memory).test(slot.gate)[0]
    return int(flags[::-1].translate(_DIGITS) or b"0", 2)


def estimate_plainly(plan: Plan, slots: Sequence[Slot], sound: WorkingMemory) -> WorkingMemory:
    memory, steps = sound.copy(), Steps(plan, ())
    case = Doubts(plan, OneCase(plan, memory), OneCase(plan, sound))
    members = {
        home: {
            member: (
                known_inputs(plan, before),
                case.within(home, OneCase(plan, member), OneCase(plan, before)),
            )
            for member, before in memory.paired_members(sound, home)
        }
        for home in sound.members
    }

    def run(memory: WorkingMemory, slots: Sequence[Slot], known: int, doubts: Doubts) -> None:
        for slot in slots:
            if type(slot) is not Input and not memory.is_settled(slot):
                informed = bool(known & plan.behind[slot.index])
                if type(slot) is Decision:
                    _decide(plan, slot, memory, doubts, informed and not slot.strict)
                else:
                    spoiled = type(slot) is Forecast and doubts.spoiled(slot)
                    steps.estimate_slot(slot, memory, informed and not spoiled)
            brought: Causes = {}
            for _, own in members[slot.source.over].values() if type(slot) is Aggregate else ():
                brought |= own.brought_to(slot)  # type: ignore[arg-type]
            doubts.note(slot, brought)
        memory.judged = case.judged if doubts is case else case.judged | doubts.judged

    for home, own in rounds(slots, members):
        if not home:
            run(memory, own, known_inputs(plan, sound), case)
        for member, (known, doubts) in members.get(home, {}).items():
            member.follow(memory, plan.own_slots[home])
            run(member, own, known, doubts)
    return memory


def _decide(plan: Plan, decision: Decision, memory: WorkingMemory, doubts: Doubts, guessing: bool) -> None:
    mask = 0
    for clause, (sure, perhaps, _) in zip(decision.clauses, doubts.judge(decision, guessing), strict=True):
        mask |= perhaps << clause.region
        if sure:
            break
    else:
        mask = plan.outcome(decision, mask, may_all_fail=True)
    if mask:  # estimates that fit no rule leave what the sound pass found
        memory.states[decision.index] = decision.state(mask)
