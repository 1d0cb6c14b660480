"""Chooses the next question. The choice never changes a result, only how soon it is reached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from functools import cache
from math import prod
from typing import NamedTuple

from neurules.engine.consulting.gates import Gates
from neurules.engine.consulting.relevance import Pull, Relevance, missing_inputs
from neurules.engine.consulting.sections import Part
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import (
    Aggregate,
    Decision,
    Forecast,
    Input,
    Points,
    makes_estimates,
    regions_in,
)
from neurules.engine.single.plain import OneCase, known_inputs
from neurules.engine.single.program import Program

# Near the end, every order of the remaining questions is tried: up to this many part-answered cases,
# times the number of slots that each takes to work out.
LOOK_AHEAD = 1500


def cost_of(slot: Input) -> float:
    return float(slot.variable.cost or 1)


class Next(NamedTuple):
    """The slots of an input: one, or the needed values of an `any of`. `number` is the member's, or 0.

    `left` counts the inputs that may still be needed, with this one.
    """

    slots: list[Input]
    number: int
    left: int


class _Scope(NamedTuple):
    """The case, or one member. A stand-in has the number 0, and is never asked."""

    home: str
    number: int
    memory: WorkingMemory
    pull: dict[int, float]


_Wanted = list[tuple[_Scope, Input]]
Asked = Container[tuple[int, int]]
"""Each slot that has been asked for, with the member's number."""


def _is_open(scope: _Scope, slot: Input, asked: Asked) -> bool:
    return (slot.index, scope.number) not in asked and bool(scope.number or not scope.home)


class Chooser:
    def __init__(self, plan: Plan, program: Program, relevance: Relevance, parts: Mapping[str, Part]) -> None:
        self._plan = plan
        self._program = program
        self._parts = parts
        self.relevance = relevance
        naming = plan.base.naming
        self._naming = {
            h: [s for s in plan.inputs if s.variable.name == naming.get(h)] for h in ("", *plan.base.lists)
        }
        self._only_rules = all(type(slot) in (Input, Decision, Points) for slot in plan.needed)

    def choose(self, memory: WorkingMemory, asked: Asked) -> Next | None:
        plan, pull = self._plan, self.relevance.pull(memory, self._plan.goals)
        scopes = [_Scope("", 0, memory, pull)]
        for home, members in memory.members.items():
            is_known = memory.is_settled(plan.size_of(home))
            scopes += [_Scope(home, n * is_known, m, pull.members[m]) for n, m in enumerate(members, 1)]
        unasked = [
            (s, slot)
            for s in scopes
            for slot in missing_inputs(plan, s.pull, s.home)
            if _is_open(s, slot, asked)
        ]
        open_inputs = self._applying(unasked, memory)
        wanted = open_inputs or self._for_estimates(scopes, asked)
        if unasked and not wanted:  # their gates stay undecided, but may hold by estimate
            wanted = self._applying(unasked, self._program.estimate(memory))
        if not wanted:
            return None
        scope, questions = self._in_turn(wanted)
        names = {(s.number, slot.variable.name) for s, slot in unasked}
        names |= {
            (s.number, slot.variable.name)
            for s, _ in unasked
            for slot in self._naming[s.home]
            if _is_open(s, slot, asked)
        }
        may_look_ahead = len(questions) == len(open_inputs) and not self._parts
        return Next(self._best_of(questions, scope, pull, may_look_ahead), scope.number, max(len(names), 1))

    def _in_turn(self, wanted: _Wanted) -> tuple[_Scope, list[list[Input]]]:
        """The questions of the first part, or member, that has any, in their declared order."""

        def turn(scope: _Scope, slot: Input) -> tuple[int, int]:
            part = self._parts.get(slot.variable.name, Part())
            is_first = slot.variable.first and not (scope.home or part.section)
            return -1 if is_first else part.rank, scope.number

        due = wanted
        if self._parts:
            first = min(turn(*pair) for pair in wanted)
            due = [pair for pair in wanted if turn(*pair) == first]
        by_name: dict[str, list[Input]] = defaultdict(list)
        for slot in dict.fromkeys(slot for _, slot in due):
            by_name[slot.variable.name].append(slot)
        return due[0][0], [by_name[name] for name in sorted(by_name, key=self._plan.positions.__getitem__)]

    def _best_of(
        self, questions: list[list[Input]], scope: _Scope, whole: Pull, may_look_ahead: bool
    ) -> list[Input]:
        is_in_section = self._parts.get(questions[-1][0].variable.name, Part()).section
        for slots in questions:
            if slots[0].variable.first or is_in_section or len(questions) == 1:
                return slots
        ranked = sorted(
            questions, key=lambda slots: -sum(scope.pull.get(s.index, 0) for s in slots) / cost_of(slots[0])
        )
        inputs = [slots[0] for slots in ranked]
        best = (
            [self._best(scope.memory, inputs)]
            if may_look_ahead and self._can_look_ahead(inputs)
            else ranked[0]
        )
        if best == questions[0]:
            return best
        held = {goal.index for goal in self._plan.goals}
        if scope.home:
            held.update(
                read
                for index in whole
                if type(self._plan.slots[index]) is Aggregate
                for read in self._plan.slots[index].reads
            )
        else:
            held.update(*whole.members.values())
        gates = Gates(self._plan, self.relevance, scope.memory, scope.pull, held)
        while best != questions[0] and (earlier := self._gate_first(best, questions, gates)):
            best = earlier
        return best

    def _gate_first(self, follow_up: list[Input], questions: list[list[Input]], gates: Gates) -> list[Input]:
        """The first question behind a gate whose inputs are all declared earlier, and cost no more."""
        plan, own = self._plan, follow_up[0]
        position, behind = plan.positions[own.variable.name], 0
        for gate in gates.of(follow_up):
            inputs = [slot for slot in plan.inputs_behind(plan.slots[gate]) if slot.home == own.home]
            if all(plan.positions[slot.variable.name] < position for slot in inputs):
                behind |= plan.behind[gate]
        gating = (slots for slots in questions if any(behind >> slot.index & 1 for slot in slots))
        return next((slots for slots in gating if cost_of(slots[0]) <= cost_of(own)), [])

    def _applying(self, inputs: _Wanted, case: WorkingMemory) -> _Wanted:
        """Leaves out those whose `only if` is undecided, or fails."""

        def applies(scope: _Scope, slot: Input) -> bool:
            gate = self._plan.gates.get(slot.variable.name)
            memory = case.members[scope.home][scope.number - 1] if scope.home else case
            return gate is None or bool(OneCase(self._plan, memory).test(gate)[0])

        return [pair for pair in inputs if applies(*pair)] if self._plan.gates else inputs

    def _for_estimates(self, scopes: list[_Scope], asked: Asked) -> _Wanted:
        """An estimate needs one known input behind it, even one that cannot move the sum."""
        for scope in (scope for scope in scopes if scope.pull):
            known = known_inputs(self._plan, scope.memory)
            for slot in (self._plan.slots[index] for index in scope.pull):
                estimates = (
                    isinstance(slot, Decision | Forecast) and makes_estimates(slot) and not slot.strict
                )
                uninformed = estimates and not known & self._plan.behind[slot.index]
                behind = self._plan.inputs_behind(slot) if uninformed else []
                pairs = [
                    (scope if one.home else scopes[0], one) for one in behind if one.home in ("", slot.home)
                ]
                if unasked := self._applying(
                    [pair for pair in pairs if _is_open(*pair, asked)], scopes[0].memory
                ):
                    return unasked
        return []

    def _can_look_ahead(self, inputs: list[Input]) -> bool:
        if not self._only_rules or len(inputs) > 8 or any(s.variable.type.several for s in inputs):
            return False
        work = sum(type(slot) is not Input for slot in self._plan.needed) + len(self._plan.base.rules) // 10
        return prod(slot.full.bit_count() + 1 for slot in inputs) * work <= LOOK_AHEAD

    def _best(self, memory: WorkingMemory, inputs: list[Input]) -> Input:
        """The first question of the cheapest strategy, if every answer is as likely as any other."""
        trial = memory.copy()

        @cache
        def expected(states: tuple[int, ...]) -> list[tuple[float, int]]:
            for slot, state in zip(inputs, states, strict=True):
                trial.states[slot.index] = state
            self._program.settle(trial)
            if all(map(trial.is_settled, self._plan.goals)):
                return []
            options = []
            for place, slot in enumerate(inputs):
                if states[place] == slot.unknown:
                    answers = [
                        (*states[:place], region, *states[place + 1 :]) for region in regions_in(slot.full)
                    ]
                    rest = sum(min(expected(answer), default=(0.0,))[0] for answer in answers) / len(answers)
                    options.append((round(cost_of(slot) + rest, 9), place))
            return options

        return inputs[min(expected(tuple(slot.unknown for slot in inputs)))[1]]
