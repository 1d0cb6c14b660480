"""Reads a slot's value and status out of working memory."""

from __future__ import annotations

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.exact import LARGEST, Exact, Span, as_float, shown
from neurules.engine.plan.slots import Input, Slot
from neurules.kb.types import DATE, Date


class Status(StrEnum):
    """From the strongest to the weakest."""

    CERTAIN = "certain"
    NONE = "none"
    PROVISIONAL = "provisional"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return repr(self.value)


STATUSES = tuple(Status)
CERTAIN, NONE, PROVISIONAL, UNKNOWN = range(len(STATUSES))  # as columns hold them


def weakest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=STATUSES.index)


def status_of(slot: Slot, sound: WorkingMemory, estimated: WorkingMemory) -> Status:
    if sound.is_settled(slot):
        return Status.NONE if sound.has_no_conclusion(slot) else Status.CERTAIN
    if estimated.is_settled(slot) and not estimated.has_no_conclusion(slot):
        return Status.PROVISIONAL
    return Status.UNKNOWN


def stored(slot: Slot, value: Exact) -> Any:
    """An exact value in the form of a fact. What was worked out is rounded as it is shown."""
    return value if type(value) is str else float(value) if slot.is_copy else shown(value)


def interval_of(slot: Slot, memory: WorkingMemory) -> tuple[Any, Any] | None:
    """The lowest and highest that a number or date can be, if anything bounds it."""
    return span_shown(slot, memory.spans.get(slot.index) or (slot.span if isinstance(slot, Input) else None))


def span_shown(slot: Slot, span: Span | None) -> tuple[Any, Any] | None:
    if not (span and slot.type.ordered):
        return None
    low, high = (stored(slot, end) if abs(end) <= LARGEST else as_float(end) for end in span)
    if isinstance(slot.type, Date):
        return None if (low, high) == DATE.bounds() else (DATE.decode(low), DATE.decode(high))
    return None if math.isinf(low) and math.isinf(high) else (low, high)


def plain_value(slot: Slot, memory: WorkingMemory) -> Any:
    if not memory.is_settled(slot) or memory.has_no_conclusion(slot):
        return None
    if not slot.type.choices:
        span = memory.spans.get(slot.index)
        return span and slot.type.decode(stored(slot, span[0]))
    state = memory.states[slot.index]
    is_unlisted = state == len(slot.type.choices) and slot.subject
    return memory.unlisted.get(is_unlisted.name) if is_unlisted else slot.type.decode(state)
