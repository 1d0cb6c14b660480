"""Settles a decision whose clauses are keyed, through their index."""

from __future__ import annotations

from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.slots import Decision
from neurules.engine.single.plain import OneCase


class Indexer:
    def __init__(self, plan: Plan, decision: Decision, keyed: Keyed) -> None:
        self._plan, self._decision, self._keyed = plan, decision, keyed

    def run(self, memory: WorkingMemory) -> None:
        decision, keyed, states = self._decision, self._keyed, memory.states
        key = states[keyed.key] if states[keyed.key] < self._plan.input_sizes[keyed.key] else None
        if key in keyed.at_once:
            states[decision.index] = keyed.at_once[key]
        elif mask := self._plan.outcome(decision, *keyed.outcome(key, OneCase(self._plan, memory).all_hold)):
            states[decision.index] = decision.state(mask)

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        """Estimates that fit no rule leave what the sound pass found."""
        self.run(memory)
