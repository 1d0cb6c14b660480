"""Reads a slot's value and status out of working memory."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Gated, Input, Operation, Slot
from neurules.kb.analysis.graph import Subject
from neurules.kb.statements import Declaration, Kind, Variable


class Status(StrEnum):
    """From the strongest to the weakest."""

    CERTAIN = "certain"
    NONE = "none"
    PROVISIONAL = "provisional"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return repr(self.value)


STATUSES = tuple(Status)


def weakest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index)


def status_of(slot: Slot, sound: WorkingMemory, estimated: WorkingMemory) -> Status:
    if sound.is_settled(slot):
        return Status.NONE if sound.has_no_conclusion(slot) else Status.CERTAIN
    if estimated.is_settled(slot) and not estimated.has_no_conclusion(slot):
        return Status.PROVISIONAL
    return Status.UNKNOWN


def values_by_region(declared: Declaration) -> tuple[Any, ...]:
    """What callers get for each region of a category, ending with None for no conclusion."""
    if isinstance(declared, Variable) and declared.kind is Kind.ONE_OF:
        return (*declared.offered, None)
    return True, False, None


def is_date(plan: Plan, slot: Slot) -> bool:
    while type(slot) is Operation and slot.operator in ("same", "min", "max"):
        slot = plan.slots[slot.reads[0]]
    if type(slot) is Operation:
        return slot.operator == "date"
    return type(slot) in (Input, Gated) and plan.variable_of(slot).kind is Kind.DATE


def kind_of(plan: Plan, name: str) -> Kind:
    declared = plan.declarations[name]
    if isinstance(declared, Variable):
        return declared.kind
    return Kind.DATE if is_date(plan, plan.slot_of[Subject(name)]) else Kind.NUMBER


def plain_number(number: float, dated: bool = False) -> int | float | datetime.date:
    if dated:
        return datetime.date.fromordinal(int(number))
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


def plain_value(plan: Plan, slot: Slot, memory: WorkingMemory) -> Any:
    if not memory.is_settled(slot) or slot.subject is None:
        return None
    if slot.subject.name in memory.unlisted:
        return memory.text(slot, plan.variable_of(slot))
    if slot.cuts is None:
        return values_by_region(plan.declarations[slot.subject.name])[memory.states[slot.index]]
    span = memory.spans.get(slot.index)
    return span and plain_number(span[0], is_date(plan, slot))
