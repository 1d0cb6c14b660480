"""Reads a slot's value and status out of working memory."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.slots import Slot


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


def plain_value(slot: Slot, memory: WorkingMemory) -> Any:
    if not memory.is_settled(slot) or memory.has_no_conclusion(slot):
        return None
    if not slot.type.choices:
        span = memory.spans.get(slot.index)
        return span and slot.type.decode(span[0])
    state = memory.states[slot.index]
    is_unlisted = state == len(slot.type.choices) and slot.subject
    return memory.unlisted.get(is_unlisted.name) if is_unlisted else slot.type.decode(state)
