"""Works out, for one case, the slots that are not decisions: arithmetic, totals, scores and models."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, assert_never

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from neurules.engine.facts.values import text_of
from neurules.engine.memory import WorkingMemory, doubt_test
from neurules.engine.plan.arithmetic import aggregated, calculate, hull
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.exact import ONE, ZERO, Span, exact
from neurules.engine.plan.forecasts import expected_costs, predict
from neurules.engine.plan.slots import (
    FALSE,
    TRUE,
    Absence,
    Aggregate,
    Chance,
    Decision,
    Forecast,
    Gated,
    Input,
    LeastCost,
    Operation,
    Pick,
    Points,
    Slot,
    regions_in,
)
from neurules.engine.verdicts import plain_value, stored
from neurules.kb.conditions import SUM


def case_for(forecast: Forecast, slots: Sequence[Slot], memory: WorkingMemory) -> NDArray[np.float64]:
    """What a model is given: NaN for whatever is not settled."""
    case = []
    for read, codes in zip(forecast.reads, forecast.codes, strict=True):
        span = memory.spans.get(read)
        if not memory.is_settled(slots[read]):
            case.append(math.nan)
        else:
            case.append(
                codes[memory.states[read]] if codes else stored(slots[read], span[0]) if span else math.nan
            )
    return np.array(case)


class Steps:
    """A run of such slots. A forecast is made only if `memory.wanted` lets it, since it can take long."""

    def __init__(self, plan: Plan, slots: Sequence[Slot]) -> None:
        self._plan = plan
        self._slots = plan.slots
        # What each step last gave. Ranges recur from case to case, and most facts within a consultation.
        self._last: dict[int, tuple[list[Span | None], Span | None]] = {}
        self._has_doubt = doubt_test(slots)
        self._constants = {
            s.index: s.constant for s in slots if type(s) is Operation and s.constant and s.size == 1
        }
        self._steps = [(self._method(s), s) for s in slots if s.index not in self._constants]

    def _method(self, slot: Slot) -> Callable[[Any, WorkingMemory], None]:
        match slot:
            case Operation():
                return self._operation
            case Points():
                return self._points
            case Pick():
                return self._pick
            case Aggregate():
                return self._aggregate
            case Gated():
                return self._gated
            case Absence():
                return self._absence
            case Forecast():
                return self._forecast
            case Chance():
                return self._chance
            case LeastCost():
                return self._choice
            case Input() | Decision():
                raise TypeError("Inputs are read, and decisions are matched.")
        assert_never(slot)

    def run(self, memory: WorkingMemory) -> None:
        memory.spans.update(self._constants)
        for work_out, slot in self._steps:
            work_out(slot, memory)
        memory.in_doubt = memory.in_doubt or self._has_doubt(memory.states)

    def estimate(self, memory: WorkingMemory, sound: WorkingMemory, known: int) -> None:
        for _, slot in self._steps:
            if not memory.is_settled(slot):
                self.estimate_slot(slot, memory, bool(known & self._plan.behind[slot.index]))

    def estimate_slot(self, slot: Slot, memory: WorkingMemory, informed: bool) -> None:
        if type(slot) is Forecast:
            self._forecast(slot, memory, informed and not slot.strict)
            return
        if type(slot) is Absence:
            memory.states[slot.index] = TRUE
        self._method(slot)(slot, memory)

    def _gated(self, slot: Gated, memory: WorkingMemory) -> None:
        gate = memory.mask(self._slots[slot.gate.slot])
        if not gate & ~slot.gate.mask:
            mask, span = memory.mask(self._slots[slot.given]), memory.spans.get(slot.given)
        elif not gate & slot.gate.mask:
            mask, span = 1 << slot.fallback, slot.default
        else:
            mask, span = slot.full, slot.anything
        memory.states[slot.index], memory.spans[slot.index] = slot.state(mask), span

    def _store(self, slot: Slot, memory: WorkingMemory, span: Span | None) -> None:
        memory.spans[slot.index] = span
        if slot.size > 1:
            memory.states[slot.index] = slot.state(slot.mask_of_span(span))

    def _operation(self, slot: Operation, memory: WorkingMemory) -> None:
        spans = memory.spans
        if slot.operator == "same":
            self._store(slot, memory, spans.get(slot.reads[0]))
        elif slot.operator == "text":
            value = plain_value(self._slots[slot.reads[0]], memory)
            spans[slot.index] = None if value is None else (text_of(value),) * 2
        else:  # a step on the way, which nothing compares
            operands, last = [*map(spans.get, slot.reads)], self._last.get(slot.index)
            if last is None or last[0] != operands:
                last = self._last[slot.index] = operands, calculate(slot.operator, operands)
            spans[slot.index] = last[1]

    def _points(self, slot: Points, memory: WorkingMemory) -> None:
        low, high = slot.weighted.bounds({read: memory.mask(self._slots[read]) for read in slot.reads})
        least = mpq(low, slot.weighted.scale)
        self._store(slot, memory, (least, least if low == high else mpq(high, slot.weighted.scale)))

    def _pick(self, slot: Pick, memory: WorkingMemory) -> None:
        constants, state = slot.constants, memory.states[slot.reads[0]]
        if state < slot.hole:
            formula = state - len(constants)
            span = (constants[state],) * 2 if formula < 0 else memory.spans.get(slot.reads[formula + 1])
            memory.spans[slot.index], memory.states[slot.index] = span, slot.state(slot.mask_of_span(span))
            return
        regions = memory.mask(self._slots[slot.reads[0]])
        spans = [memory.spans.get(read) for _, read in slot.formulas(regions)]
        mask = reduce(or_, map(slot.mask_of_span, spans), 0)
        if among := regions & (1 << len(constants)) - 1:
            spans += [(constants[end.bit_length() - 1],) * 2 for end in (among & -among, among)]
            mask |= sum(1 << region for region, places in slot.by_region if among & places)
        if lacking := regions >> slot.hole:
            spans.append(None)
            mask |= slot.full if lacking & 1 else 1 << slot.size - 1
        memory.spans[slot.index] = spans[0] if len(spans) == 1 else hull(spans)
        memory.states[slot.index] = slot.state(mask)

    def _aggregate(self, slot: Aggregate, memory: WorkingMemory) -> None:
        members, size = memory.members[slot.source.over], self._plan.inputs[slot.reads[0]]
        sure = [True] * len(members)
        if slot.where:
            tested, mask = self._slots[slot.where.slot], slot.where.mask
            members = [member for member in members if member.mask(tested) & mask]
            sure = [not member.mask(tested) & ~mask for member in members]
        span = aggregated(slot.operator, [member.spans.get(slot.term) for member in members], sure)
        is_stand_in = slot.operator == SUM and not memory.is_settled(size)
        memory.spans[slot.index] = calculate("*", [span, size.span]) if is_stand_in else span

    def _absence(self, slot: Absence, memory: WorkingMemory) -> None:
        if any(memory.is_settled(self._slots[read]) for read in slot.reads):
            memory.states[slot.index] = FALSE

    def _forecast(self, slot: Forecast, memory: WorkingMemory, guess: bool = False) -> None:
        if slot.index in memory.predictions or slot.index not in memory.wanted:
            return
        case = case_for(slot, self._slots, memory)
        unknown = np.isnan(case)
        if not unknown.any() or (guess and not unknown.all()):
            prediction = predict(slot, case[None])
            memory.predictions = {**memory.predictions, slot.index: prediction}
            if slot.clusters or not prediction.unfamiliar[0]:
                memory.states[slot.index] = FALSE if prediction.unfamiliar[0] else TRUE

    def _chance(self, slot: Chance, memory: WorkingMemory) -> None:
        span: Span = ZERO, ZERO if slot.column is None else ONE
        if slot.column is not None and memory.states[slot.reads[0]] == TRUE:
            span = (exact(float(memory.predictions[slot.reads[0]].probabilities[0, slot.column])),) * 2
        self._store(slot, memory, span)

    def _choice(self, slot: LeastCost, memory: WorkingMemory) -> None:
        forecast, which = (self._slots[read] for read in slot.reads)
        assert isinstance(forecast, Forecast)
        mask = 1 << slot.size - 1 if memory.states[forecast.index] == FALSE else slot.full
        if memory.states[forecast.index] == TRUE:
            probabilities = memory.predictions[forecast.index].probabilities
            costs = [
                expected_costs(probabilities, slot.costs[table]) for table in regions_in(memory.mask(which))
            ]
            mask = sum({1 << forecast.regions[int(cost.argmin())] for cost in costs})
        memory.states[slot.index] = slot.state(mask)
