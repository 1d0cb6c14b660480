"""Runs the stages of a list for each of its members."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.single.plain import known_inputs


class Stage(Protocol):
    def run(self, memory: WorkingMemory) -> None: ...

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None: ...


class ForEach:
    def __init__(self, plan: Plan, home: str, stages: Sequence[Stage]) -> None:
        self._plan, self._home, self._stages = plan, home, stages

    def run(self, memory: WorkingMemory) -> None:
        for member in dict.fromkeys(memory.members[self._home]):
            member.follow(memory, self._plan.own_slots[self._home])
            for stage in self._stages:
                stage.run(member)

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        for member, before in memory.paired_members(sound, self._home):
            member.follow(memory, self._plan.own_slots[self._home])
            own = known_inputs(self._plan, before)
            for stage in self._stages:
                stage.estimate(member, before, own)
