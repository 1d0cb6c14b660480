"""A case with everything worked out, and how each rule stood in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from neurules.engine.consulting.relevance import known_members, masks_of
from neurules.engine.explaining.labels import Labels
from neurules.engine.explaining.wording import rule_name, value_text
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.logic import Truth, truth
from neurules.engine.plan.slots import TRUE, Decision, Gated, Input, Operation, Pick, Slot, WeightedSum
from neurules.engine.single.plain import OneCase, known_inputs
from neurules.engine.verdicts import Status, interval_of, plain_value, status_of
from neurules.kb.analysis.graph import Subject
from neurules.kb.functions import FUNCTIONS
from neurules.kb.spelling import numbered, quoted
from neurules.kb.statements import AnyRule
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
    """Of a case, or of the member `number` of the list `home`. `case` is the whole case's."""

    def __init__(self, plan: Plan, sound: WorkingMemory, estimated: WorkingMemory, labels: Labels) -> None:
        self.plan = plan
        self.labels = labels
        self.sound = sound
        self.estimated = estimated
        self.sound_masks = masks_of(plan, sound)
        self.estimated_masks = masks_of(plan, estimated)
        self.known = known_inputs(plan, sound)
        self.case, self.home, self.number = self, "", 0

    def member(self, home: str, number: int, blank: WorkingMemory | None = None) -> Reasoning:
        """A member of an unknown list, which may not exist, has a `blank` memory."""
        sound, estimated = (
            blank or memory.members[home][number - 1] for memory in (self.case.sound, self.case.estimated)
        )
        own = Reasoning(self.plan, sound, estimated, self.labels)
        own.case, own.home, own.number = self.case, home, number
        return own

    def members(self) -> Iterator[Reasoning]:
        return (self.member(home, number) for home, number, _ in known_members(self.plan, self.sound))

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
        rule_states: list[RuleState] = []
        for clause, (sure, perhaps, overruled) in zip(clauses, judged, strict=True):
            if rule_states and (last := rule_states[-1]).rule is clause.rule and last.region == clause.region:
                rule_states.pop()  # the branch before, of one `or`
                sure, perhaps = sure or last.fired is True, perhaps or last.fired is not False
                overruled = overruled or last.overruled
            if clause.rule is not None:
                fired = True if sure else None if perhaps else False
                is_overruled = bool(overruled and not perhaps)
                rule_states.append(
                    RuleState(clause.rule, clause.region, fired, clause.weighted, is_overruled)
                )
        return rule_states

    def applies(self, slot: Slot) -> Truth:
        gate = self.plan.gates.get(slot.subject.name) if slot.subject else None
        return True if gate is None else truth(gate, self.masks(slot))

    def ignored(self) -> dict[str, Any]:
        """The facts given for inputs that do not apply."""
        facts: dict[str, Any] = {}
        for slot in (slot for slot in self.plan.gated_inputs if slot.home == self.home):
            given = self.plan.inputs[slot.given]
            fails = truth(slot.gate, self.estimated_masks) is False
            if fails and given.subject and self.sound.is_settled(given):
                name, member = numbered(given.variable.name, self.number), given.subject.value
                value = plain_value(given, self.sound)
                facts[name] = value if member is None else facts.get(name, {}) | {member: value}
        for own in () if self.home else self.members():
            facts |= own.ignored()
        return facts

    def masks(self, slot: Slot) -> list[int]:
        return self.sound_masks if self.sound.is_settled(slot) else self.estimated_masks

    def guessed(self, decision: Decision) -> bool:
        informed = self.known & self.plan.behind[decision.index]
        return bool(informed) and not decision.strict and not self.sound.is_settled(decision)

    def of(self, slot: Slot) -> Reasoning:
        """This, or the case's for a slot of the case."""
        return self if slot.home else self.case

    def address(self, name: str) -> str:
        return numbered(self.plan.declarations[name].name, self.number)

    def filled(self, text: str) -> str:
        return self.labels.filled(text, self.home, self.number)

    def statement(self, slot: Slot, *, exactly: bool = True) -> str:
        """What is known of a slot, as a clause of a sentence."""
        assert slot.subject
        (own, one_of, _), labels = slot.subject, self.labels
        name, value = labels.name(own, self.number), plain_value(slot, self.estimated)
        if value is None and self.applies(slot) is False:
            return f"{name} does not apply"
        if self.status(slot) is Status.NONE:
            return f"{name} has no conclusion"
        if one_of is not None:
            fact = f"{name} {'isnot' if value is False else 'is'} {labels.in_a_sentence(own, one_of)}"
            return f"whether {fact} is unknown" if value is None else fact
        if value is not None:
            unlisted = value == self.sound.unlisted.get(own) and value not in slot.values
            words = quoted(value) if slot.type == TEXT else labels.in_a_sentence(own, value, exactly=exactly)
            return f"{name} is {words}" + ", which is not listed" * unlisted
        if not isinstance(slot, Input | Gated) and (span := interval_of(slot, self.estimated)):
            return f"{name} is {labels.span(own, span, exactly=exactly)}"
        return f"{name} is unknown"

    def fault(self, slot: Slot) -> str:
        """Why a step of a formula fails, though its operands are known. Empty if it does not."""
        memory = self.estimated
        if not isinstance(slot, Operation) or slot.operator in ("same", "text") or memory.is_settled(slot):
            return ""
        if not all(
            memory.is_settled(self.plan.slots[read]) and memory.spans.get(read) for read in slot.reads
        ):
            return ""
        function = FUNCTIONS.get(slot.operator)
        cause = {"whole": "a count that is not whole", "join": "a text too long to hold"}.get(slot.operator)
        if memory.spans.get(slot.index) or (function and not function.fails):
            cause = FUNCTIONS["*"].fails
        return cause or (function.fails if function else "")

    def facts(self) -> dict[str, Any]:
        """All that was given, by name, in plain form. An `any of` is a dict of its known values."""
        facts: dict[str, Any] = {}
        for own, number, memory in [("", 0, self.sound), *known_members(self.plan, self.sound)]:
            for slot in (slot for slot in self.plan.inputs if slot.home == own and memory.is_settled(slot)):
                name, value = numbered(slot.variable.name, number), plain_value(slot, memory)
                one_of = slot.subject and slot.subject.value
                facts[name] = value if one_of is None else facts.get(name, {}) | {one_of: value}
        return facts

    def gave_a_value(self, slot: Slot) -> bool:
        return self.status(slot) in (Status.CERTAIN, Status.PROVISIONAL) and self.applies(slot) is True

    def fired_rules(self) -> Iterable[AnyRule]:
        """The rules that gave a value in this case. All that fire for an `any of` value do."""
        for slot in self.plan.slots:
            is_own = slot.home == self.home and isinstance(slot, Decision | Pick)
            if slot.subject and is_own and self.gave_a_value(slot):
                fired = [one.rule for one in self.rule_states(self.plan.decision_of(slot)) if one.fired]
                yield from fired if slot.subject.value is not None else fired[:1]
        of_members = () if self.home else (rule for own in self.members() for rule in own.fired_rules())
        yield from {id(rule): rule for rule in of_members}.values()
