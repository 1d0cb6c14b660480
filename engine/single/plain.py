"""The estimating pass for one case, a slot at a time. It serves the cases in which doubt has to be traced."""

from __future__ import annotations

from collections.abc import Sequence

from neurules.engine.doubts import Doubts
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import ZERO
from neurules.engine.plan.slots import Clause, Decision, Forecast, Input, Slot, Test
from neurules.engine.single.steps import Steps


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


def estimate_plainly(plan: Plan, slots: Sequence[Slot], sound: WorkingMemory, known: int) -> WorkingMemory:
    memory, steps = sound.copy(), Steps(plan, ())
    doubts = Doubts(plan, OneCase(plan, memory), OneCase(plan, sound))
    for slot in slots:
        if type(slot) is not Input and not memory.is_settled(slot):
            informed = bool(known & plan.behind[slot.index])
            if type(slot) is Decision:
                _decide(plan, slot, memory, doubts, informed and not slot.strict)
            else:
                spoiled = type(slot) is Forecast and doubts.spoiled(slot)
                steps.estimate_slot(slot, memory, informed and not spoiled)
        doubts.note(slot)
    memory.judged = doubts.judged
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
