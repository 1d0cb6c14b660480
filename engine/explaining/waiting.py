"""Says in one line what an open result waits for, or which hole it met."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from neurules.engine.consulting.relevance import Pull, Relevance, known_members, missing_in
from neurules.engine.explaining.reasoning import Reasoning
from neurules.engine.plan.slots import Aggregate, Decision, Forecast, Operation, Pick, Slot
from neurules.kb.errors import listing

MOST_FACTS = 3


def needs_of(
    case: Reasoning, slots: Sequence[Slot], relevance: Relevance
) -> tuple[list[tuple[str, int]], Pull]:
    """The missing inputs of some slots, as `missing_in` gives them, and all that bears on those slots."""
    whole = case.case.sound
    if case.home and not whole.is_settled(case.plan.size_of(case.home)):
        return [(case.home, 0)], Pull()
    pull = relevance.pull(whole, slots, case.sound if case.home else None)
    return missing_in(case.plan, whole, pull), pull


def waiting_for(case: Reasoning, slots: Sequence[Slot], relevance: Relevance, lead: str) -> str:
    needs, pull = needs_of(case, slots, relevance)
    waits = [f"{lead} {listing(needs, lambda pair: case.labels.name(*pair))}."] * bool(needs)
    return (
        " ".join([*waits, next(_faults(case.case, pull), "")]).strip() or "No further answer would settle it."
    )


def _faults(whole: Reasoning, pull: Pull) -> Iterator[str]:
    plan = whole.plan
    yield from _faults_among(whole, [plan.slots[index] for index in sorted(pull)])
    totals = [slot for slot in map(plan.slots.__getitem__, pull) if type(slot) is Aggregate]
    distinct = {
        member: (home, number) for home, number, member in reversed([*known_members(plan, whole.sound)])
    }
    for member, (home, number) in reversed(distinct.items()):
        terms = [plan.slots[total.term] for total in totals if total.source.over == home and not total.where]
        slots = [
            *map(plan.slots.__getitem__, sorted(pull.members[member])),
            *filter(member.has_no_conclusion, terms),
        ]
        if slots:
            yield from _faults_among(whole.member(home, number), [slot for slot in slots if slot.home])


def _faults_among(case: Reasoning, slots: list[Slot]) -> Iterator[str]:
    plan, memory = case.plan, case.sound
    for slot in slots:
        reads = slot.reads if type(slot) is Operation else ()
        if type(slot) is Pick:
            reads = tuple(read for _, read in slot.formulas(case.sound_masks[slot.reads[0]]))
        for one in [slot, *map(plan.slots.__getitem__, reads)]:
            if one.cuts is not None and memory.has_no_conclusion(one):
                yield _hole(case.of(one), one)
        if cause := case.fault(slot):
            yield f"A formula meets {cause}."
        if (
            type(slot) is Forecast
            and slot.index in case.estimated.predictions
            and not case.estimated.is_settled(slot)
        ):
            yield "The case lies far outside what the model was trained on."


def _hole(case: Reasoning, slot: Slot) -> str:
    name = case.labels.name(slot.subject.name, case.number) if slot.subject else "A lowest or highest value"
    if case.applies(slot) is False:
        return f"It needs {name}, which does not apply."
    if not slot.subject or slot.subject not in case.plan.graph.rules:
        is_total = not slot.subject or not hasattr(case.plan.declarations[slot.subject.name], "type")
        return f"{name} has no member to come from." if is_total else f"No rule gives {name}."
    facts = list(dict.fromkeys(_behind(case, case.plan.decision_of(slot))))[:MOST_FACTS]
    return f"No rule gives {name} where {' and '.join(facts)}." if facts else f"No rule gives {name}."


def _behind(case: Reasoning, slot: Slot) -> Iterator[str]:
    """What the rules for a slot read. For what has no conclusion either, what its rules read."""

    def reads_of(slot: Slot) -> list[int]:
        lacking = [
            r
            for r in slot.reads
            if type(one := case.plan.slots[r]) is Decision and case.sound.has_no_conclusion(one)
        ]
        return (lacking or list(slot.reads))[::-1] * (type(slot) is not Aggregate)

    stack, seen = reads_of(slot), set[int]()
    while stack:
        if (read := case.plan.slots[stack.pop()]).index in seen:
            continue
        seen.add(read.index)
        if not read.subject or (type(read) is Decision and case.sound.has_no_conclusion(read)):
            stack += reads_of(read)
        elif case.sound.is_settled(read) and not read.subject.model:
            yield case.of(read).statement(read, exactly=False)
