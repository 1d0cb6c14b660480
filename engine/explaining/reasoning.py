"""A case with everything worked out, and how each rule stood in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from neurules.engine.compiling.compiler import Plan
from neurules.engine.compiling.logic import Truth, truth
from neurules.engine.compiling.plan import (
    TRUE,
    Clause,
    Decision,
    Forecast,
    Pick,
    Slot,
    WeightedSum,
)
from neurules.engine.explaining.wording import rule_name, stretch, value_text
from neurules.engine.single.memory import WorkingMemory
from neurules.engine.single.program import known_inputs
from neurules.engine.single.relevance import masks_of
from neurules.engine.verdicts import Status, plain_value, status_of, values_by_cell
from neurules.kb.conditions import Is
from neurules.kb.graph import Subject
from neurules.kb.printer import print_condition
from neurules.kb.statements import AnyRule


class Activation(NamedTuple):
    """Where the sum of a neurule for `value` can still lie, and where it could before any fact."""

    rule: str
    value: str
    low: float
    high: float
    lowest: float
    highest: float


class Standing(NamedTuple):
    """A rule of a decision, and whether it fired. A model has one for each value."""

    rule: AnyRule
    cell: int
    fired: Truth
    weighted: WeightedSum | None


class Reasoning:
    def __init__(
        self, plan: Plan, sound: WorkingMemory, estimated: WorkingMemory, unlisted: dict[str, object]
    ) -> None:
        self.plan = plan
        self.sound = sound
        self.estimated = estimated
        self.unlisted = unlisted
        self.sound_masks = masks_of(plan, sound)
        self.estimated_masks = masks_of(plan, estimated)
        self.known = known_inputs(plan, sound)

    def status(self, slot: Slot) -> Status:
        return status_of(slot, self.sound, self.estimated)

    def probabilities(self, name: str) -> dict[Any, float] | None:
        forecast = self.plan.slot_of.get(Subject(name, model=True))
        if (
            not isinstance(forecast, Forecast)
            or forecast.clusters
            or self.estimated.states[forecast.index] != TRUE
        ):
            return None
        values = values_by_cell(self.plan.declarations[name])
        chances = self.estimated.predictions[forecast.index].probabilities[0].tolist()
        return {values[cell]: chance for cell, chance in zip(forecast.cells, chances, strict=True)}

    def activations(self, slot: Slot) -> Iterable[Activation]:
        for clause in slot.clauses if isinstance(slot, Decision) and slot.subject else ():
            if clause.weighted and clause.rule and slot.subject:
                full = {read: self.plan.slots[read].full for read in clause.reads()}
                sums = [*clause.weighted.bounds(self.sound_masks), *clause.weighted.bounds(full)]
                value = slot.subject.value or value_text(self.values(slot)[clause.cell])
                yield Activation(
                    rule_name(clause.rule), value, *(end / clause.weighted.scale for end in sums)
                )

    def values(self, slot: Slot) -> tuple[Any, ...]:
        assert slot.subject
        return values_by_cell(self.plan.declarations[slot.subject.name])

    def standings(self, decision: Decision) -> list[Standing]:
        """A decision's rules, as the pass that gave its value saw them."""
        masks, guessing = self.masks(decision), self.guessed(decision)
        standings: list[Standing] = []
        for clause in decision.clauses:
            assert clause.rule
            fired = _fires(clause, masks, guessing)
            if standings and standings[-1].rule is clause.rule and standings[-1].cell == clause.cell:
                either = {standings.pop().fired, fired}  # branches of an `or`
                fired = True if True in either else None if None in either else False
            standings.append(Standing(clause.rule, clause.cell, fired, clause.weighted))
        return standings

    def masks(self, slot: Slot) -> list[int]:
        return self.sound_masks if self.sound.is_settled(slot) else self.estimated_masks

    def guessed(self, decision: Decision) -> bool:
        informed = self.known & self.plan.behind[decision.index]
        return bool(informed) and not decision.strict and not self.sound.is_settled(decision)

    def statement(self, slot: Slot) -> str:
        """What is known of a slot, as a clause of a sentence."""
        assert slot.subject
        name, member, _ = slot.subject
        value = plain_value(self.plan, slot, self.estimated)
        if self.status(slot) is Status.NONE:
            return f"{name} has no conclusion"
        if member is not None:
            return (
                f"whether {name} is {member} is unknown"
                if value is None
                else print_condition(Is(name, member, not value))
            )
        if value is not None:
            unit = getattr(self.plan.declarations[name], "unit", "")
            return f"{name} is {value_text(value)} {unit}".rstrip()
        if span := self.estimated.spans.get(slot.index):
            return f"{name} is {stretch(*span)}"
        unlisted = f" ('{self.unlisted[name]}' is not a listed value)" if name in self.unlisted else ""
        return f"{name} is unknown{unlisted}"

    def fired_rules(self) -> Iterable[AnyRule]:
        """The rules that gave a value in this case. All that fire for an `any of` value do."""
        for slot in self.plan.slots:
            decision = self.plan.slots[slot.reads[0]] if type(slot) is Pick else slot
            if slot.subject and isinstance(decision, Decision):
                fired = [standing.rule for standing in self.standings(decision) if standing.fired]
                yield from fired if slot.subject.value is not None else fired[:1]


def _fires(clause: Clause, masks: Sequence[int], guessing: bool) -> Truth:
    if not clause.weighted:
        truths = {truth(test, masks) for test in clause.tests}
        return False if False in truths else None if None in truths else True
    if guessing:
        return estimate_of(clause.weighted, masks) > 0
    low, high = clause.weighted.bounds(masks)
    return None if low <= 0 < high else low > 0


def estimate_of(weighted: WeightedSum, masks: Sequence[int]) -> int:
    return weighted.bias + sum(share.estimate(masks[share.slot]) for share in weighted.shares)
