"""Chooses the next question. The choice never changes a result, only how soon it is reached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from functools import cache
from math import prod

from neurules.engine.consulting.relevance import Relevance, missing_inputs
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Decision, Forecast, Input, Points, makes_estimates, regions_in
from neurules.engine.single.plain import OneCase
from neurules.engine.single.program import Program, known_inputs

# Near the end, every order of the remaining questions is tried: up to this many part-answered cases,
# times the number of slots that each takes to work out.
LOOK_AHEAD = 1500


def cost_of(slot: Input) -> float:
    return float(slot.variable.cost or 1)


class Chooser:
    def __init__(self, plan: Plan, program: Program, relevance: Relevance) -> None:
        self._plan = plan
        self._program = program
        self.relevance = relevance
        self._only_rules = all(type(slot) in (Input, Decision, Points) for slot in plan.needed)

    def choose(self, memory: WorkingMemory, asked: Container[int]) -> list[Input]:
        """The slots of the input to ask for: one, or the needed values of an `any of`. Empty at the end."""
        pull = self.relevance.pull(memory, self._plan.goals)
        unasked = [slot for slot in missing_inputs(self._plan, pull) if slot.index not in asked]
        open_inputs = self._applying(unasked, memory)
        wanted = open_inputs or self._for_estimates(memory, pull, asked)
        if unasked and not wanted:  # their gates stay undecided, but may hold by estimate
            wanted = self._applying(unasked, self._program.estimate(memory))
        by_name: dict[str, list[Input]] = defaultdict(list)
        for slot in wanted:
            by_name[slot.variable.name].append(slot)
        questions = sorted(by_name.values(), key=lambda slots: self._plan.positions[slots[0].variable.name])
        for slots in questions:
            if slots[0].variable.first:
                return slots
        questions.sort(key=lambda slots: -sum(pull.get(s.index, 0) for s in slots) / cost_of(slots[0]))
        if len(questions) > 1 and open_inputs and self._can_look_ahead(open_inputs):
            return [self._best(memory, [slots[0] for slots in questions])]
        return questions[0] if questions else []

    def _applying(self, inputs: list[Input], memory: WorkingMemory) -> list[Input]:
        """Leaves out those whose `only if` is undecided, or fails."""
        gates, case = self._plan.gates, OneCase(self._plan, memory)
        return [s for s in inputs if s.variable.name not in gates or case.test(gates[s.variable.name])[0]]

    def _for_estimates(
        self, memory: WorkingMemory, pull: dict[int, float], asked: Container[int]
    ) -> list[Input]:
        """An estimate needs one known input behind it, even one that cannot move the sum."""
        known = known_inputs(self._plan, memory)
        for slot in (self._plan.slots[index] for index in pull):
            estimates = isinstance(slot, Decision | Forecast) and makes_estimates(slot) and not slot.strict
            uninformed = estimates and not known & self._plan.behind[slot.index]
            behind = self._plan.inputs_behind(slot) if uninformed else []
            if unasked := self._applying([given for given in behind if given.index not in asked], memory):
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
