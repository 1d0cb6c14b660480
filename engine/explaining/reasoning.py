"""A case with everything worked out, and how each rule stood in it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from neurules.engine.consulting.relevance import masks_of
from neurules.engine.explaining.wording import rule_name, stretch, value_text
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.logic import Truth, truth
from neurules.engine.plan.slots import TRUE, Decision, Gated, Input, Pick, Slot, WeightedSum
from neurules.engine.single.plain import OneCase
from neurules.engine.single.program import known_inputs
from neurules.engine.verdicts import Status, interval_of, plain_value, status_of
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Is
from neurules.kb.spelling import quoted
from neurules.kb.statements import AnyRule
from neurules.kb.syntax.printer import print_condition
from neurules.kb.types import TEXT


class Activation(NamedTuple):
    """Where the sum of a neurule for `value` can still lie, and where it could before any fact."""

    rule: str
    value: str
    low: float
    high: float
    lowest: float
    highest: float


class RuleState(NamedTuple):
    """A rule of a decision, and whether it fired. A model has one for each value."""

    rule: AnyRule
    region: int
    fired: Truth
    weighted: WeightedSum | None
    overruled: bool = False  # by a later rule for "don't know"


class Reasoning:
    def __init__(self, plan: Plan, sound: WorkingMemory, estimated: WorkingMemory) -> None:
        self.plan = plan
        self.sound = sound
        self.estimated = estimated
        self.sound_masks = masks_of(plan, sound)
        self.estimated_masks = masks_of(plan, estimated)
        self.known = known_inputs(plan, sound)

    def status(self, slot: Slot) -> Status:
        return status_of(slot, self.sound, self.estimated)

    def probabilities(self, name: str) -> dict[Any, float] | None:
        forecast = self.plan.model_of(name)
        if not forecast or self.estimated.states[forecast.index] != TRUE:
            return None
        values = self.plan.slot_of[Subject(name)].values
        chances = self.estimated.predictions[forecast.index].probabilities[0].tolist()
        return {values[region]: chance for region, chance in zip(forecast.regions, chances, strict=True)}

    def activations(self, slot: Slot) -> Iterable[Activation]:
        for clause in slot.clauses if isinstance(slot, Decision) and slot.weighted else ():
            if clause.weighted and clause.rule and slot.subject:
                full = {read: self.plan.slots[read].full for read in clause.reads()}
                sums = [*clause.weighted.bounds(self.sound_masks), *clause.weighted.bounds(full)]
                value = slot.subject.value or value_text(slot.values[clause.region])
                yield Activation(
                    rule_name(clause.rule), value, *(end / clause.weighted.scale for end in sums)
                )

    def rule_states(self, decision: Decision) -> list[RuleState]:
        """A decision's rules, as the pass that gave its value saw them. Of keyed ones, only a sample."""
        case = OneCase(self.plan, self.sound if self.sound.is_settled(decision) else self.estimated)
        guessing = self.guessed(decision)
        keyed, traced = decision.clauses, self.estimated.judged.get(decision.index)
        places = keyed.sample(case[keyed.key]) if type(keyed) is Keyed else range(len(keyed))
        clauses = [decision.clauses[place] for place in places]
        judged = (
            [traced[place] for place in places]
            if traced
            else [(*case.holds(c, guessing), 0) for c in clauses]
        )
        rule_states = []
        paired = zip(clauses, judged, strict=True)
        for _, branches in groupby(paired, lambda pair: (id(pair[0].rule), pair[0].region)):  # of one `or`
            (clause, *_), verdicts = zip(*branches, strict=True)
            sure, perhaps, overruled = map(any, zip(*verdicts, strict=True))
            fired = True if sure else None if perhaps else False
            state = RuleState(clause.rule, clause.region, fired, clause.weighted, overruled and not perhaps)
            rule_states += [state] * (clause.rule is not None)
        return rule_states

    def applies(self, slot: Slot) -> Truth:
        gate = self.plan.gates.get(slot.subject.name) if slot.subject else None
        return True if gate is None else truth(gate, self.masks(slot))

    def ignored(self) -> dict[str, Any]:
        """The facts given for inputs that do not apply."""
        facts: dict[str, Any] = {}
        for slot in self.plan.gated_inputs:
            given = self.plan.inputs[slot.given]
            fails = truth(slot.gate, self.estimated_masks) is False
            if fails and given.subject and self.sound.is_settled(given):
                name, member, _ = given.subject
                value = plain_value(given, self.sound)
                facts[name] = value if member is None else facts.get(name, {}) | {member: value}
        return facts

    def masks(self, slot: Slot) -> list[int]:
        return self.sound_masks if self.sound.is_settled(slot) else self.estimated_masks

    def guessed(self, decision: Decision) -> bool:
        informed = self.known & self.plan.behind[decision.index]
        return bool(informed) and not decision.strict and not self.sound.is_settled(decision)

    def statement(self, slot: Slot) -> str:
        """What is known of a slot, as a clause of a sentence."""
        assert slot.subject
        name, member, _ = slot.subject
        value = plain_value(slot, self.estimated)
        if value is None and self.applies(slot) is False:
            return f"{name} does not apply"
        if self.status(slot) is Status.NONE:
            return f"{name} has no conclusion"
        if member is not None:
            fact = print_condition(Is(name, member, not value))
            return f"whether {name} is {member} is unknown" if value is None else fact
        if value is not None:
            unit = getattr(self.plan.declarations[name], "unit", "")
            unlisted = value == self.sound.unlisted.get(name) and value not in slot.values
            words = quoted(value) if slot.type == TEXT else value_text(value)
            return f"{name} is {words} {unit}".rstrip() + ", which is not listed" * unlisted
        if not isinstance(slot, Input | Gated) and (span := interval_of(slot, self.estimated)):
            return f"{name} is {stretch(*span)}"
        return f"{name} is unknown"

    def gave_a_value(self, slot: Slot) -> bool:
        return self.status(slot) in (Status.CERTAIN, Status.PROVISIONAL) and self.applies(slot) is True

    def fired_rules(self) -> Iterable[AnyRule]:
        """The rules that gave a value in this case. All that fire for an `any of` value do."""
        for slot in self.plan.slots:
            if slot.subject and isinstance(slot, Decision | Pick) and self.gave_a_value(slot):
                fired = [one.rule for one in self.rule_states(self.plan.decision_of(slot)) if one.fired]
                yield from fired if slot.subject.value is not None else fired[:1]
